"""Stores values as JSON from which they come back equal in value and type."""

from railgraph.core.codec.codec import Codec
from railgraph.core.codec.display import readable
from railgraph.core.codec.errors import UnreadableError, UnstorableError

__all__ = ["Codec", "UnreadableError", "UnstorableError", "readable"]
