"""Calls the tool of an MCP server through a router."""

import sys

from railgraph.router import SchemaRouter

with SchemaRouter() as router:
    router.add_mcp([sys.executable, "sums_server.py"], "sums", effects={"add": "read"})
    print(router.invoke({"query": "add numbers", "arguments": {"a": 2, "b": 3}})[0].data)
