import asyncio
import contextlib

import pytest
from agent_cast import Cast


@pytest.fixture
def cast():
    with contextlib.ExitStack() as servers:
        yield lambda **scripts: servers.enter_context(Cast(**scripts))


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    """`invoke`, and `ainvoke` behind the same signature."""

    def call(graph, server=None, input="go", config=None, context=None):
        context = context or (server and server.context)
        if request.param == "sync":
            return graph.invoke(input, config, context=context)
        return asyncio.run(graph.ainvoke(input, config, context=context))

    return call
