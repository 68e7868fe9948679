import contextlib
import os
import sys
import threading
from concurrent.futures import InvalidStateError

import pytest
from temporal import MISSING, TEMPORAL, Temporal
from workers.fleet import LONGEST, Fleet, hastened

from railgraph.workers import Client, Worker, queues, watching


@pytest.fixture(scope="session")
def temporal():
    if TEMPORAL is None:
        pytest.skip(MISSING)
    with Temporal() as server:
        yield server


@pytest.fixture(autouse=True)
def no_profile(monkeypatch, tmp_path):
    """No test sees the developer's own Temporal."""
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    (tmp_path / "temporal.toml").touch()
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.fixture(autouse=True)
def no_endless_wait(monkeypatch):
    """`result`, `follow`, `as_ended` and the command line all wait here."""
    until = watching.Watch.until

    def bounded(self, run_id, holds):
        def give_up():
            with contextlib.suppress(InvalidStateError):
                future.set_exception(AssertionError(f"run `{run_id}` is stranded"))

        future, timer = until(self, run_id, holds), threading.Timer(LONGEST, give_up)
        timer.start()
        future.add_done_callback(lambda _: timer.cancel())
        return future

    monkeypatch.setattr(watching.Watch, "until", bounded)


@pytest.fixture
def url(postgres):
    return postgres.fresh()


@pytest.fixture
def notes():
    return []


@pytest.fixture
def connect(temporal, notes):
    return lambda graph: Client(graph, temporal.address, log=notes.append)


@pytest.fixture
def serving(temporal):
    """A worker in this process."""

    @contextlib.contextmanager
    def serve(graph, **options):
        worker = Worker(graph, temporal.address, **{"grace": 0, **options})
        thread = threading.Thread(target=worker.serve, daemon=True)
        thread.start()
        try:
            yield worker
        finally:
            worker.stop()
            thread.join(LONGEST)
            assert not thread.is_alive()

    return serve


@pytest.fixture
def fleet(temporal, url, tmp_path, monkeypatch):
    monkeypatch.setattr(queues.Queue, "__init__", hastened)
    with Fleet(temporal.address, url, tmp_path) as processes:
        yield processes
