import pytest

from railgraph import Construct, Node, compile


@pytest.fixture
def agent():
    """A graph of one node, `work`, that has these tools."""

    def make(model, *tools, mode="act", outputs=str, **options):
        work = Node("work", mode=mode, outputs=outputs, prompt="Do it.", tools=list(tools))
        return compile(Construct("p", nodes=[work]), models=model, **options)

    return make
