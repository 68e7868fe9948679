"""The command line."""

from railgraph.cli.app import main

__all__ = ["main"]
