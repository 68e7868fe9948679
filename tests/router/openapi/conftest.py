import asyncio
import contextlib

import pytest
from router.openapi.serving import Server

from railgraph.core import waits
from railgraph.router import ExecutionPolicy, PlanRequest, RunConfig, SchemaRouter


class Client:
    """A router with one document. Calling it calls an endpoint, and gives the data."""

    def __init__(self, router, is_async):
        self.router, self._is_async = router, is_async

    def __call__(self, endpoint="op", config=None, /, **arguments):
        request = PlanRequest(tool="api", endpoint=endpoint, arguments=arguments)
        config = config or RunConfig(timeout=20)
        if self._is_async:
            return asyncio.run(self.router.ainvoke(request, config=config))[0].data
        return self.router.invoke(request, config=config)[0].data

    @property
    def names(self):
        return [one.endpoint for one in self.router.endpoints]

    @property
    def schema(self):
        return self.router.endpoints[0].parameters


@pytest.fixture(scope="session")
def _servers():
    with Server() as first, Server() as second:
        yield first, second


@pytest.fixture
def server(_servers):
    _servers[0].reset()
    return _servers[0]


@pytest.fixture
def elsewhere(_servers):
    """A server of another origin."""
    _servers[1].reset()
    return _servers[1]


@pytest.fixture
def is_async():
    """A test that parametrises this name is run both ways."""
    return False


@pytest.fixture
def connect(server, is_async, monkeypatch):
    monkeypatch.setattr(waits, "FIRST_WAIT", 0.001)
    with contextlib.ExitStack() as stack:

        def connect(source, **options):
            router = stack.enter_context(SchemaRouter(policy=ExecutionPolicy(allow_writes=True)))
            router.add_openapi(source, **{"base_url": server.url} | options)
            return Client(router, is_async)

        yield connect
