"""`runs RUN_ID --steps`: each step of a stored run, under the name that `fork` takes."""

from __future__ import annotations

from typing import Any

from railgraph.cli.layout import table
from railgraph.cli.listing import Shelf
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal
from railgraph.core.usage import dollars, usage_record
from railgraph.runs.addresses import addresses_of
from railgraph.runs.history import Step, read_history


def list_steps(terminal: Terminal, shelf: Shelf, run_id: str, *, as_json: bool) -> Status:
    if (history := read_history(shelf.db, run_id) if shelf.is_set_up else None) is None:
        raise shelf.lacks(run_id)
    steps = addresses_of(history).items()
    if as_json:
        terminal.record([_record(*one) for one in steps])
    elif steps:
        head = ("STEP", "STATUS", "SECONDS", "TOKENS", "COST")
        terminal.say(table([head, *(_row(*one) for one in steps)]))
    else:
        terminal.note(f"run {run_id} has no recorded step")
    return Status.COMPLETED


def _row(address: str, step: Step) -> tuple[str, ...]:
    if marks := [one for one in ("edited", "reused") if one in step.facts]:
        return address, marks[0], "", "", ""
    spent = (f"{step.usage.total_tokens:,}", dollars(step.usage.cost))
    return address, step.status, f"{_seconds(step):.2f}", *(spent if step.usage.calls else ("", ""))


def _record(address: str, step: Step) -> dict[str, Any]:
    about = {"step": address, "id": step.id, "kind": step.kind, "status": step.status}
    marks = {one: one in step.facts for one in ("reused", "edited")}
    usage = {k: v for k, v in usage_record(step.usage).items() if k != "by_node"}
    return {
        **about,
        **marks,
        "seconds": _seconds(step),
        "usage": usage,
        "error": step.error or None,
    }


def _seconds(step: Step) -> float:
    """At work, and not waiting for a person."""
    return sum(one.end - one.start for one in step.spells if one.end is not None)
