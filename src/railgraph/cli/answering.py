"""Which of a run's open questions the options of `resume` answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from railgraph.cli.failures import UsageError
from railgraph.cli.questions import title
from railgraph.cli.reading import read_json
from railgraph.cli.terminal import Terminal, counted
from railgraph.core.answers import Answer, Approve, Edit, Pending, Reject
from railgraph.core.errors import InputError
from railgraph.runs import catalog
from railgraph.runs.records import Stored

_VERBS = {Approve: "approving", Reject: "rejecting", Edit: "editing"}


@dataclass(frozen=True, slots=True)
class Reply:
    """The options as they were given."""

    approve: bool
    reject: str | None
    edit: str | None
    questions: Sequence[str]

    def answer(self) -> Answer | None:
        if self.edit is not None:
            return Edit(read_json(self.edit, "--edit"))
        if self.reject is not None:
            return Reject(self.reject)
        return Approve() if self.approve else None


def answers_for(
    terminal: Terminal, stored: Stored, answer: Answer, prefixes: Sequence[str]
) -> dict[str, Answer]:
    record, waiting = stored.record, catalog.questions_of(stored)
    if not waiting:
        is_over = record.status in ("completed", "rejected", "running", "queued")
        hint = "" if is_over else " To carry it on, resume it with no answer."
        raise InputError(f"run `{record.id}` is {record.status}, and has no open question.{hint}")
    chosen = [_named(prefix, waiting, stored) for prefix in prefixes] or waiting
    chosen = list(dict.fromkeys(chosen))
    if isinstance(answer, Edit) and len(chosen) > 1:
        raise UsageError(f"--edit answers one question; pick it with --question:{_lines(chosen)}")
    doubts = [one for one in chosen if one.kind == "in_doubt" and len(chosen) > 1 and not prefixes]
    why = "a write in doubt is not answered with other questions"
    if len(doubts) == len(chosen):
        raise UsageError(f"{why}; pick one with --question:{_lines(doubts)}")
    chosen = [one for one in chosen if one not in doubts]
    share = "" if len(chosen) == len(waiting) else f"{len(chosen):,} of "
    terminal.note(f"{_VERBS[type(answer)]} {share}{counted(len(waiting), 'open question')}")
    if doubts:
        terminal.note(f"{why}, so this stays open:{_lines(doubts)}")
    return {one.id: answer for one in chosen}


def _named(prefix: str, waiting: Sequence[Pending], stored: Stored) -> Pending:
    found = [one for one in waiting if one.id.startswith(prefix)]
    if len(found) > 1:
        raise UsageError(f"--question {prefix} fits several questions:{_lines(found)}")
    if found:
        return found[0]
    if any(one.question.startswith(prefix) for one in catalog.answers_of(stored)):
        problem = f"the question `{prefix}` has been answered already"
    else:
        problem = f"run `{stored.record.id}` has no question `{prefix}`"
    raise InputError(f"{problem}, so nothing was done. The run waits for:{_lines(waiting)}")


def _lines(questions: Sequence[Pending]) -> str:
    return "".join(f"\n  {title(one)}" for one in questions)
