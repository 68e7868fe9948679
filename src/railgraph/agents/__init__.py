"""Agents as classes, which delegate to one another in parallel and survive a restart."""

from railgraph.agents.base import BaseGraph, SimpleGraph
from railgraph.agents.react import ReactGraph
from railgraph.agents.state import BaseContext, BaseState, ReactArgsSchema, SubagentPolicy
from railgraph.agents.todo import TodoGraph, todo_toolkit
from railgraph.engine.agents.compiled import CompiledGraph

__all__ = [
    "BaseContext",
    "BaseGraph",
    "BaseState",
    "CompiledGraph",
    "ReactArgsSchema",
    "ReactGraph",
    "SimpleGraph",
    "SubagentPolicy",
    "TodoGraph",
    "todo_toolkit",
]
