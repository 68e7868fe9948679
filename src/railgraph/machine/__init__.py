"""Guarded state machines: a node proposes, a gate decides, and only then is a step committed."""

from railgraph.core.errors import AuditError, ControlError
from railgraph.engine.machines.proposals import Propose
from railgraph.ir.machines import END
from railgraph.machine.gates import Axiom, Edge, MustPass, NoModelWrites
from railgraph.machine.machine import Machine
from railgraph.machine.manager import ControlManager
from railgraph.machine.nodes import Handler, PipelineNode, ReasoningNode, SchemaNode
from railgraph.machine.outcomes import Outcome
from railgraph.machine.routers import DeterministicRouter, SemanticRouter
from railgraph.runs.audit import Audit, AuditEntry
from railgraph.search.classifier import Route

__all__ = [
    "END",
    "Audit",
    "AuditEntry",
    "AuditError",
    "Axiom",
    "ControlError",
    "ControlManager",
    "DeterministicRouter",
    "Edge",
    "Handler",
    "Machine",
    "MustPass",
    "NoModelWrites",
    "Outcome",
    "PipelineNode",
    "Propose",
    "ReasoningNode",
    "Route",
    "SchemaNode",
    "SemanticRouter",
]
