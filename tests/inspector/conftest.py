import contextlib
import sqlite3

import pytest
from inspector.demo import Provider, fill, graphs_for
from inspector.serving import Inspector
from loopback import Loopback


@contextlib.contextmanager
def providing():
    with Loopback(Provider()) as provider, pytest.MonkeyPatch.context() as patch:
        for name, value in provider.env.items():
            patch.setenv(name, value)
        yield provider


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """The demo's database, which no test changes."""
    file = tmp_path_factory.mktemp("demo") / "runs.db"
    with providing():
        fill(graphs_for(file))
    return file


@pytest.fixture(scope="session")
def reader(filled):
    """An inspector of it, with no target."""
    with Inspector(filled) as inspector:
        yield inspector


@pytest.fixture
def copy(filled, tmp_path):
    file = tmp_path / "runs.db"
    with contextlib.closing(sqlite3.connect(filled)) as old:
        old.execute("VACUUM INTO ?", [str(file)])
    return file


@pytest.fixture
def demo(copy):
    """An inspector of a copy, with every target."""
    with providing() as provider, Inspector(copy, graphs_for(copy).values()) as inspector:
        inspector.provider = provider
        yield inspector


@pytest.fixture
def serve(tmp_path):
    """Starts an inspector of an empty database, or of that of the graphs."""
    with contextlib.ExitStack() as stack:

        def start(*graphs, db=None):
            db = db or (graphs[0].plan.db.address if graphs else tmp_path / "runs.db")
            return stack.enter_context(Inspector(db, graphs))

        yield start
