"""Compile typed Python functions into checked LangGraph graphs.

Names load on first use, so that importing this package does not import LangGraph.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from railgraph.core.answers import Approve, Edit, Pending, Reject
    from railgraph.core.diagnostics import Diagnostic
    from railgraph.core.errors import (
        BudgetError,
        ChangedError,
        CompileError,
        ConfigError,
        ConflictError,
        EffectError,
        Failure,
        InputError,
        InvalidReplyError,
        LoopLimitError,
        ModelError,
        NodeError,
        OutputError,
        ProviderError,
        RailgraphError,
        RefusalError,
        RejectedError,
        StorageError,
        ToolError,
        TruncationError,
    )
    from railgraph.core.events import Event
    from railgraph.core.markers import FromContext, FromInput
    from railgraph.core.usage import Usage
    from railgraph.engine.compiler import compile
    from railgraph.engine.forks.forking import afork, fork
    from railgraph.engine.results import Result
    from railgraph.engine.running import aresume, arun, astream, resume, run, stream
    from railgraph.models.local import LocalModel
    from railgraph.pipeline.construct import Construct
    from railgraph.pipeline.decorator import node
    from railgraph.pipeline.forward.construct import ForwardConstruct
    from railgraph.pipeline.modifiers import Each, If, Loop, Operator, Oracle
    from railgraph.pipeline.modules import construct_from_module
    from railgraph.pipeline.nodes import Node
    from railgraph.pipeline.spec.dumping import dump_spec
    from railgraph.pipeline.spec.keys import spec_schema
    from railgraph.pipeline.spec.loading import load_spec
    from railgraph.tools.declaring import Tool
    from railgraph.tools.records import ToolCall

__all__ = [
    "Approve",
    "BudgetError",
    "ChangedError",
    "CompileError",
    "ConfigError",
    "ConflictError",
    "Construct",
    "Diagnostic",
    "Each",
    "Edit",
    "EffectError",
    "Event",
    "Failure",
    "ForwardConstruct",
    "FromContext",
    "FromInput",
    "If",
    "InputError",
    "InvalidReplyError",
    "LocalModel",
    "Loop",
    "LoopLimitError",
    "ModelError",
    "Node",
    "NodeError",
    "Operator",
    "Oracle",
    "OutputError",
    "Pending",
    "ProviderError",
    "RailgraphError",
    "RefusalError",
    "Reject",
    "RejectedError",
    "Result",
    "StorageError",
    "Tool",
    "ToolCall",
    "ToolError",
    "TruncationError",
    "Usage",
    "afork",
    "aresume",
    "arun",
    "astream",
    "compile",
    "construct_from_module",
    "dump_spec",
    "fork",
    "load_spec",
    "node",
    "resume",
    "run",
    "spec_schema",
    "stream",
]

_HOMES = {
    "core.answers": ["Approve", "Edit", "Pending", "Reject"],
    "core.diagnostics": ["Diagnostic"],
    "core.errors": ["Failure", *(name for name in __all__ if name.endswith("Error"))],
    "core.events": ["Event"],
    "core.markers": ["FromContext", "FromInput"],
    "core.usage": ["Usage"],
    "engine.compiler": ["compile"],
    "engine.forks.forking": ["afork", "fork"],
    "engine.results": ["Result"],
    "engine.running": ["aresume", "arun", "astream", "resume", "run", "stream"],
    "models.local": ["LocalModel"],
    "pipeline.construct": ["Construct"],
    "pipeline.decorator": ["node"],
    "pipeline.forward.construct": ["ForwardConstruct"],
    "pipeline.modifiers": ["Each", "If", "Loop", "Operator", "Oracle"],
    "pipeline.modules": ["construct_from_module"],
    "pipeline.nodes": ["Node"],
    "pipeline.spec.dumping": ["dump_spec"],
    "pipeline.spec.keys": ["spec_schema"],
    "pipeline.spec.loading": ["load_spec"],
    "tools.declaring": ["Tool"],
    "tools.records": ["ToolCall"],
}

if not TYPE_CHECKING:  # a checker that saw this would accept any misspelt import

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"railgraph.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'railgraph' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
