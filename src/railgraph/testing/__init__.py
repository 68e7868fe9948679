"""Tests a pipeline offline: chat models that need no network, and replays of recorded runs."""

import importlib
from typing import TYPE_CHECKING

from railgraph.testing.filling import FillingModel
from railgraph.testing.scripted import Call, ScriptedModel, ScriptError

if TYPE_CHECKING:
    from railgraph.testing.replays.differences import ReplayError
    from railgraph.testing.replays.recorder import record
    from railgraph.testing.replays.replaying import replay

__all__ = [
    "Call",
    "FillingModel",
    "ReplayError",
    "ScriptError",
    "ScriptedModel",
    "record",
    "replay",
]

# SQLAlchemy is slow to import.
_LAZY = {"ReplayError": "differences", "record": "recorder", "replay": "replaying"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.replays.{_LAZY[name]}"), name)
