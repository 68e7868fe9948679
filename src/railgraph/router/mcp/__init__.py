"""MCP servers as a source of tools. Only `loading` and `targets` import without the SDK."""
