"""A sample of the crash harness, and proof that it notices when a run is not durable."""

import pytest
from crashes.firm import Firm
from crashes.harness import Harness, Point, Report
from crashes.traps import Trap

from railgraph.core.journaling import ABSENT
from railgraph.engine.runs import Site
from railgraph.runs import leases, tables


@pytest.fixture(scope="module")
def on_sqlite(warm, tmp_path_factory):
    return Harness(warm, tmp_path_factory.mktemp("kills"))


@pytest.fixture
def harness(db, request, nursery, tmp_path):
    is_server = db.startswith("postgresql://")
    return Harness(nursery, tmp_path, db) if is_server else request.getfixturevalue("on_sqlite")


def test_a_seeded_sample_of_kills(harness):
    report = harness.run(4, "sample")
    assert (report.faults, report.counts["points"]) == ([], 4)
    # The write that had not happened is asked for again, and that time it has.
    twice = Point((Trap("within pay 30"), Trap("after pay 30")))
    harness.crash(twice, report := Report())
    assert (report.faults, report.counts["kills that left a write in doubt"]) == ([], 2)


def test_a_hierarchy_of_agents_survives_kills_three_levels_down(nursery, tmp_path, db):
    harness = Harness(nursery, tmp_path, db if db.startswith("postgresql://") else None, Firm)
    status, state, _ = harness.expected
    assert (status, state["todos"], len(state["notes"])) == ("completed", {"close": True}, 5)
    report = harness.run(4, "agents")
    assert (report.faults, report.counts["points"]) == ([], 4)
    deep = (Trap("after pay 30"), Trap("within examine y"), Trap("within sign"))
    harness.crash(Point(deep), report := Report())
    assert (report.faults, report.counts["kills"]) == ([], 3)
    harness.crash(Point((Trap("before pay 30"),)), report := Report(), live_without_recall)
    assert report.counts["recorded work done again"]


def live_without_a_journal(shop, trap):
    write = leases.Lease.write
    leases.Lease.write = lambda self, rows: write(
        self, [row for row in rows if row[0] is not tables.journal]
    )
    shop.watch(trap)
    return shop.go_on(shop.graph()) if trap is None else shop.finish()


def live_without_recall(shop, trap):
    recall = Site.recall
    Site.recall = lambda self, slot, *rest: ABSENT if "reply" in slot else recall(self, slot, *rest)
    shop.watch(trap)
    return shop.go_on(shop.graph()) if trap is None else shop.finish()


def test_the_harness_fails_without_the_journal(on_sqlite):
    on_sqlite.crash(Point((Trap("after pay 30"),)), report := Report(), live_without_a_journal)
    assert report.counts["effects that happened twice"] == 1
    assert report.counts["results that differ"] == 1


def test_the_harness_fails_if_what_was_stored_is_not_used(on_sqlite):
    on_sqlite.crash(Point((Trap("before pay 30"),)), report := Report(), live_without_recall)
    assert report.counts["recorded work done again"]
