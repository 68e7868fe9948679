import pytest
from langgraph.checkpoint.memory import InMemorySaver

from railgraph import compile


@pytest.fixture(params=["memory", "saver", "sqlite", "postgresql"])
def graphs(request, tmp_path):
    """Gives a function for each pipeline, which compiles it afresh wherever its runs would last."""
    kind = request.param
    where = {}
    if kind == "saver":
        where = {"checkpointer": InMemorySaver()}
    elif kind == "sqlite":
        where = {"db": tmp_path / "runs.db"}
    elif kind == "postgresql":
        where = {"db": request.getfixturevalue("postgres").fresh()}

    def of(pipeline, **options):
        first = compile(pipeline, **where, **options)
        return lambda: compile(pipeline, **where, **options) if where else first

    return of
