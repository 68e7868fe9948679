"""A router with one MCP server, and short ways to call it."""

import threading

import psutil

from railgraph.router import ExecutionPolicy, PlanRequest, RunConfig, SchemaRouter


def request(endpoint, **arguments):
    return PlanRequest(tool="lab", endpoint=endpoint, arguments=arguments)


def leftovers():
    """The child processes, and the threads that sessions live on."""
    threads = {one for one in threading.enumerate() if one.name == "railgraph-mcp"}
    return threads | set(psutil.Process().children())


class Routed:
    def __init__(self, server, **options):
        self.router = SchemaRouter(policy=ExecutionPolicy(allow_writes=True))
        self.router.add_mcp(server, name="lab", **options)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.router.close()

    @property
    def names(self):
        return {one.endpoint for one in self.router.endpoints}

    def call(self, endpoint, timeout=30, **arguments):
        config = RunConfig(timeout=timeout)
        return self.router.invoke(request(endpoint, **arguments), config=config)[0].data

    async def acall(self, endpoint, timeout=30, **arguments):
        config = RunConfig(timeout=timeout)
        return (await self.router.ainvoke(request(endpoint, **arguments), config=config))[0].data
