"""How a run ended, in the form that is printed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from railgraph.cli.failures import describe
from railgraph.cli.terminal import counted
from railgraph.core.answers import Pending
from railgraph.core.errors import NodeError
from railgraph.core.usage import Usage
from railgraph.core.values import jsonable
from railgraph.engine.results import Result
from railgraph.ir.steps import Program


@dataclass(frozen=True, slots=True)
class Outcome:
    """A `Result`, or a failure with the work that was done before it."""

    run_id: str
    status: str
    outputs: Mapping[str, Any] = field(default_factory=dict)
    pending: Sequence[Pending] = ()
    usage: Usage = field(default_factory=Usage)
    error: str | None = None

    @classmethod
    def of_result(cls, result: Result) -> Self:
        return cls(result.run_id, result.status, result.outputs, result.pending, result.usage)

    @classmethod
    def of_error(cls, run_id: str, error: BaseException, program: Program | None = None) -> Self:
        message = describe(error, program)
        if isinstance(error, NodeError):
            return cls(run_id, "failed", error.outputs, (), error.usage, message)
        return cls(run_id, "failed", error=message)

    def record(self) -> dict[str, Any]:
        by_node = {name: _counts(share) for name, share in self.usage.by_node.items()}
        return {
            "run_id": self.run_id,
            "status": self.status,
            "outputs": {name: plain(value) for name, value in self.outputs.items()},
            "pending": [
                {"id": one.id, "node": one.node, "payload": plain(one.payload)}
                for one in self.pending
            ],
            "usage": {**_counts(self.usage), "by_node": by_node},
            **({} if self.error is None else {"error": self.error}),
        }


def plain(value: object) -> Any:
    try:
        return jsonable(value)
    except (ValueError, TypeError):  # raw bytes or a cycle must not cost the run its other outputs
        return repr(value)


def spent(usage: Usage) -> str:
    if not usage.calls:
        return "0 tokens"
    return (
        f"{counted(usage.total_tokens, 'token')} ({usage.input_tokens:,} in, "
        f"{usage.output_tokens:,} out), {counted(usage.calls, 'model call')}"
    )


def _counts(usage: Usage) -> dict[str, int]:
    names = ("input_tokens", "output_tokens", "total_tokens", "calls")
    return {name: getattr(usage, name) for name in names}
