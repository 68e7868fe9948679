"""How a run ended, in the form that is printed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from railgraph.cli.failures import describe
from railgraph.cli.layout import plain
from railgraph.core.answers import Pending
from railgraph.core.codec import UnstorableError
from railgraph.core.errors import BudgetError, NodeError
from railgraph.core.usage import Usage, usage_record
from railgraph.engine.results import Result
from railgraph.ir.steps import Program
from railgraph.runs.audit import Audit
from railgraph.tools.records import ToolCall


@dataclass(frozen=True, slots=True)
class Outcome:
    """A `Result`, or a failure with the work that was done before it."""

    run_id: str
    status: str
    outputs: Mapping[str, Any] = field(default_factory=dict)
    pending: Sequence[Pending] = ()
    usage: Usage = field(default_factory=Usage)
    tool_calls: Sequence[ToolCall] = ()
    reason: str = ""
    error: str | None = None
    hint: str | None = None
    """The option that gets round the error."""
    audit: Audit = field(default_factory=Audit)

    @classmethod
    def of_result(cls, result: Result) -> Self:
        done = result.outputs, result.pending, result.usage, result.tool_calls
        return cls(result.run_id, result.status, *done, result.reason, audit=result.audit)

    @classmethod
    def of_error(cls, run_id: str, error: BaseException, program: Program | None = None) -> Self:
        failed = cls(run_id, "failed", error=describe(error, program), hint=_hint(error))
        if not isinstance(error, NodeError):
            return failed
        return replace(
            failed, outputs=error.outputs, usage=error.usage, tool_calls=error.tool_calls
        )

    def record(self) -> dict[str, Any]:
        return {
            "run_id": self.run_id,
            "status": self.status,
            "outputs": {name: plain(value) for name, value in self.outputs.items()},
            "pending": [*map(_question, self.pending)],
            "usage": usage_record(self.usage),
            "tool_calls": [*map(_call, self.tool_calls)],
            **(_of_a_machine(self.audit) if self.audit else {}),
            **({"reason": self.reason} if self.reason else {}),
            **({} if self.error is None else {"error": self.error}),
        }


def _of_a_machine(audit: Audit) -> dict[str, Any]:
    return {"path": audit.path, "audit": [one.to_dict() for one in audit]}


def _question(one: Pending) -> dict[str, Any]:
    return {
        "id": one.id,
        "node": one.node,
        "payload": plain(one.payload),
        "kind": one.kind,
        "value": plain(one.value),
        "path": [*one.path],
    }


def _call(one: ToolCall) -> dict[str, Any]:
    return {
        "name": one.name,
        "arguments": plain(one.arguments),
        "status": one.status,
        "result": one.result,
        "node": one.node,
        "path": [*one.path],
        "seconds": one.seconds,
    }


def _hint(error: BaseException | None) -> str | None:
    for _ in range(10):  # a chain of causes may be a cycle
        if isinstance(error, UnstorableError):
            return "`railgraph run --no-db` stores nothing, and so takes any value."
        if isinstance(error, BudgetError):
            return "a stored run keeps its budget; to go on, give a larger --token-budget."
        error = error and (error.__cause__ or error.__context__)
    return None
