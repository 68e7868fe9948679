"""Puts parts of railgraph into graphs that are written by hand."""

from railgraph.integrations.router_node import to_langgraph_node

__all__ = ["to_langgraph_node"]
