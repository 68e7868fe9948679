"""An MCP server with one tool."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("sums")


@server.tool(description="Add two numbers.")
def add(a: int, b: int) -> int:
    return a + b


server.run()
