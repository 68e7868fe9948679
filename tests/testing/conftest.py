import pytest

from railgraph.testing import record


@pytest.fixture
def runs(tmp_path):
    return str(tmp_path / "runs.db")


@pytest.fixture
def taped(runs, tmp_path):
    """Records a run of `runs`, and gives the file."""

    def make(run_id="r", **options):
        record(runs, run_id, path := tmp_path / f"{run_id}.json", **options)
        return path

    return make
