"""Asks the person at the terminal a paused run's questions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass

from railgraph.cli.layout import plain
from railgraph.cli.outcomes import Outcome
from railgraph.cli.questions import described
from railgraph.cli.reading import read_json
from railgraph.cli.terminal import Terminal, as_json
from railgraph.core.answers import Answer, Approve, Edit, Pending, QuestionKind, Reject
from railgraph.core.errors import InputError

GoOn = Callable[[dict[str, Answer]], Outcome]
"""Resumes the run, or raises an `InputError` for an answer that does not fit."""


@dataclass(frozen=True, slots=True)
class _Wording:
    choices: str
    edited: str
    yes: tuple[str, ...] = ("a", "approve")
    no: tuple[str, ...] = ("r", "reject")
    reason: str = "Reason"


_WORDING: dict[QuestionKind, _Wording] = {
    "review": _Wording("[a]pprove, [r]eject and end the run, [e]dit the output", "The output"),
    "approval": _Wording(
        "[a]pprove the call, [r]eject it, [e]dit its arguments",
        "The arguments",
        reason="Reason, which the model is told",
    ),
    # Other keys than an approval's: out of habit, "approve" would be read as "make the call".
    "in_doubt": _Wording(
        "[y]es, it happened; [n]o, it did not; [e]nter its result",
        "Its result",
        ("y", "yes"),
        ("n", "no"),
        "A note for the model",
    ),
    "transition": _Wording(
        "[a]pprove the step, [r]eject it and end the run, [e]dit what it writes", "What it writes"
    ),
    "interrupt": _Wording(
        "[a]pprove (answer true), [r]eject and end the run, [e]nter an answer", "The answer"
    ),
}


def has_person() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def converse(terminal: Terminal, outcome: Outcome, go_on: GoOn) -> Outcome:
    """Each answer is stored before the next question, so leaving loses none."""
    later: set[str] = set()
    while waiting := [one for one in outcome.pending if one.id not in later]:
        more = f"({len(waiting) - 1:,} more after this)\n" if len(waiting) > 1 else ""
        terminal.note(f"\n{described(waiting[0], is_prompted=True)}{more}")
        try:
            answered = _settle(terminal, waiting[0], go_on)
        except EOFError:
            terminal.note("\n")
            break
        if answered is None:
            later.add(waiting[0].id)
        outcome = answered or outcome
    return outcome


def _settle(terminal: Terminal, question: Pending, go_on: GoOn) -> Outcome | None:
    words = _WORDING[question.kind]
    while True:
        choice = _ask(terminal, f"{words.choices}, or [l]eave it for later? ").lower()
        if choice in words.yes:
            return go_on({question.id: Approve()})
        if choice in words.no:
            return go_on({question.id: Reject(_ask(terminal, f"{words.reason} (optional): "))})
        if choice in ("l", "leave", "later"):
            return None
        if choice not in ("e", "edit", "enter"):
            terminal.note(f"Type {words.yes[0]}, {words.no[0]}, e or l.")
        elif (outcome := _edit(terminal, question, go_on)) is not None:
            return outcome


def _edit(terminal: Terminal, question: Pending, go_on: GoOn) -> Outcome | None:
    if question.kind in ("review", "approval", "transition"):
        terminal.note(f"Now: {as_json(plain(question.value))}")
    prompt = f"{_WORDING[question.kind].edited}, as a line of JSON or @FILE (empty to go back): "
    while text := _ask(terminal, prompt):
        try:
            return go_on({question.id: Edit(read_json(text, "that"))})
        except InputError as error:
            terminal.note(f"error: {error}")
    return None


def _ask(terminal: Terminal, prompt: str) -> str:
    """Raises `EOFError` for Ctrl-C too, which here has no work to interrupt."""
    try:
        terminal.note(prompt, end="")
        line = sys.stdin.buffer.readline()
    except (KeyboardInterrupt, OSError):
        raise EOFError from None
    if not line.endswith(b"\n"):
        raise EOFError
    return line.decode(sys.stdin.encoding, "replace").strip()
