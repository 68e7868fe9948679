"""An MCP server as the SDK's manual would have it written."""

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

shop = MCPServer("shop")


class Item(BaseModel):
    name: str
    price: int


class Verdict(BaseModel):
    result: str


@shop.tool(title="Sum of two")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@shop.tool()
def stock() -> list[Item]:
    """List what is for sale."""
    return [Item(name="pen", price=2)]


@shop.tool()
def inspect() -> Verdict:
    """Check the shelves."""
    return Verdict(result="tidy")


@shop.tool()
def sweep() -> None:
    """Clean the floor."""


if __name__ == "__main__":
    shop.run()
