import itertools

import pytest
from loopback import Loopback

from railgraph import Construct, compile


@pytest.fixture
def server():
    """No two of its replies are the same, so a reply that comes twice came from the cache."""
    numbers = itertools.count(1)

    def reply(request):
        text = f"answer {next(numbers)}"
        return {"text": text} if request.schema else text

    with Loopback(reply) as running:
        yield running


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "runs.db")


@pytest.fixture
def build(server, file):
    """Compiles nodes, or one pipeline, anew for the same database, with the cache on."""

    def graph(*nodes, pipeline=None, **options):
        options = {"models": server.openai(), "db": file, "cache": True, **options}
        return compile(pipeline or Construct("p", nodes=list(nodes)), **options)

    return graph
