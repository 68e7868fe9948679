import pytest
from crashes.processes import Nursery
from crashes.shop import Shop


@pytest.fixture(scope="session")
def warm():
    with Nursery() as nursery:
        yield nursery


@pytest.fixture
def nursery(warm):
    yield warm
    warm.ask("clear")


@pytest.fixture(scope="session")
def expected(tmp_path_factory):
    """How an uninterrupted run ends, by whether its pipeline is the short one."""

    def finish(is_short):
        folder = tmp_path_factory.mktemp("uninterrupted")
        return Shop(folder, str(folder / "runs.db"), is_short=is_short).finish()

    return {is_short: finish(is_short) for is_short in (False, True)}


@pytest.fixture
def ended_well(expected):
    from crashes.harness import audit

    def check(shop, outcome):
        assert audit(shop, outcome, expected[shop.is_short])[0] == []

    return check
