"""Finds the right tool among many, and runs it through the gate."""

from railgraph.core.errors import ToolError
from railgraph.router.errors import (
    ArgumentError,
    DeniedError,
    DriftError,
    InvalidResultError,
    NoMatchError,
)
from railgraph.router.policy import ExecutionPolicy, ProposedCall, Rule
from railgraph.router.records import Match, Plan, PlanRequest, RunConfig, ToolResult
from railgraph.router.registry import Endpoint
from railgraph.router.router import SchemaRouter
from railgraph.tools.budgets import Budget

__all__ = [
    "ArgumentError",
    "Budget",
    "DeniedError",
    "DriftError",
    "Endpoint",
    "ExecutionPolicy",
    "InvalidResultError",
    "Match",
    "NoMatchError",
    "Plan",
    "PlanRequest",
    "ProposedCall",
    "Rule",
    "RunConfig",
    "SchemaRouter",
    "ToolError",
    "ToolResult",
]
