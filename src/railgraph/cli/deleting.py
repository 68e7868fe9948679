"""`runs --delete` and `--cancel`: ends one run by its id, or many by their age."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from railgraph.cli.layout import span
from railgraph.cli.listing import Shelf
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal, counted
from railgraph.core.errors import ConflictError
from railgraph.runs import catalog, dispatching
from railgraph.runs.records import OVER, Record, RunStatus


def delete_run(terminal: Terminal, shelf: Shelf, run_id: str, *, as_json: bool) -> Status:
    if (record := catalog.record_of(shelf.db, run_id) if shelf.is_set_up else None) is None:
        raise shelf.lacks(run_id)
    if not catalog.delete_runs(shelf.db, [record]):
        owner = record.owner or "another process"
        raise ConflictError(f"run `{run_id}` is under way in {owner}, so it was not deleted")
    if as_json:
        terminal.record({"deleted": _named([record]), "left": []})
    else:
        terminal.say(f"Deleted the {record.status} run {run_id} from {shelf.name}.")
    return Status.COMPLETED


def cancel_run(terminal: Terminal, shelf: Shelf, run_id: str, *, as_json: bool) -> Status:
    if not shelf.is_set_up:
        raise shelf.lacks(run_id)
    dispatching.cancel(shelf.db, run_id)
    if as_json:
        terminal.record({"cancelled": run_id})
    else:
        terminal.say(f"Cancelled the run {run_id}. Calls that are under way will end first.")
    return Status.COMPLETED


def delete_old(
    terminal: Terminal, shelf: Shelf, statuses: Sequence[RunStatus], age: float, *, as_json: bool
) -> Status:
    wanted, old = statuses or OVER, shelf.runs(age=age)
    if chosen := [one for one in old if one.status in wanted]:
        catalog.delete_runs(shelf.db, chosen)
    remaining = {one.id for one in shelf.runs()}
    deleted = [one for one in chosen if one.id not in remaining]
    left = [one for one in old if one.id in remaining]
    if as_json:
        terminal.record({"deleted": _named(deleted), "left": _named(left)})
        return Status.COMPLETED
    terminal.say(f"Deleted {_tally(deleted, f'older than {span(age)} from {shelf.name}')}.")
    if left:
        terminal.say(f"Left {_tally(left, 'of that age')}.")
    if newer := len(remaining) - len(left):
        terminal.say(f"Left {counted(newer, 'newer run')}.")
    if kept := sorted({one.status for one in left} - {*wanted, "running", "queued"}):
        options = " ".join(f"--status {status}" for status in kept)
        terminal.note(f"hint: to delete the old ones that were left, give {options}.")
    if any(one.status == "running" for one in left):
        terminal.note("A run that is under way is never deleted.")
    return Status.COMPLETED


def _tally(records: Sequence[Record], which: str) -> str:
    counts = sorted(Counter(one.status for one in records).items())
    shares = ", ".join(f"{count:,} {status}" for status, count in counts)
    return f"{counted(len(records), 'run')} {which}{shares and ': '}{shares}"


def _named(records: Sequence[Record]) -> list[dict[str, str]]:
    return [{"run_id": one.id, "status": one.status} for one in records]
