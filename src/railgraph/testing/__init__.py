"""Chat models for testing a pipeline offline."""

from railgraph.testing.filling import FillingModel
from railgraph.testing.scripted import Call, ScriptedModel, ScriptError

__all__ = ["Call", "FillingModel", "ScriptError", "ScriptedModel"]
