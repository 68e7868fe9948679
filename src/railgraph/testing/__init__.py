"""Chat models for testing a pipeline offline."""

from railgraph.testing.filling import FillingModel
from railgraph.testing.scripted import ScriptedModel, ScriptError

__all__ = ["FillingModel", "ScriptError", "ScriptedModel"]
