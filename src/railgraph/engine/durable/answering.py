"""Checks answers against a run's open questions, before anything is stored or run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from railgraph.core.answers import Approve, Edit, Pending, Reject
from railgraph.core.codec import Codec, UnstorableError
from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import ConflictError, InputError, reason_of, show_path
from railgraph.core.names import listed
from railgraph.core.records import check_records
from railgraph.runs.records import Entry

Editors = dict[str, Callable[..., Any]]
"""By name: what makes an `Edit`'s value one of its type, or raises."""

Open = dict[str, tuple[Pending, str]]
"""The open questions by their ids, each with the name of its editor."""


def answer_key(question: str) -> str:
    return f"answer {question}"


@dataclass(slots=True)
class Accepted:
    entries: list[Entry] = field(default_factory=list)
    passed_on: dict[str, Any] = field(default_factory=dict)
    """What LangGraph is given for each question."""
    rejection: str | None = None


@dataclass(frozen=True, slots=True)
class Answering:
    run_id: str
    questions: Open
    entries: Mapping[str, Entry]
    editors: Editors
    codec: Codec

    def accept(self, answers: Mapping[str, Any]) -> Accepted:
        """All of them, or an error."""
        accepted = Accepted()
        for name, given in answers.items():
            question, editor = self._question(name)
            is_plain = question.kind == "interrupt"
            answer = given if is_plain else self._checked(question, editor, given)
            try:
                data = self.codec.dumps(answer)
            except UnstorableError as error:
                raise InputError(f"the answer to `{name}` cannot be kept: {error}") from None
            accepted.entries.append(Entry(answer_key(name), data, "answer", question.path))
            if isinstance(answer, Reject) and (is_plain or question.kind == "review"):
                why = f": {answer.reason}" if answer.reason else ""
                rejection = f"`{show_path(question.path)}` was rejected{why}"
                accepted.rejection = accepted.rejection or rejection
            accepted.passed_on[name] = _plain(answer) if is_plain else given
        return accepted

    def _question(self, name: str) -> tuple[Pending, str]:
        if name in self.questions:
            return self.questions[name]
        waiting = f"It waits for {listed(self.questions) or 'no answer'}."
        if answer_key(name) in self.entries:
            raise ConflictError(
                f"the question `{name}` of run `{self.run_id}` has been answered already, so "
                f"nothing was done. {waiting}"
            )
        raise InputError(f"run `{self.run_id}` has no open question {brief(name)}. {waiting}")

    def _checked(self, question: Pending, editor: str, answer: object) -> object:
        lead = f"the answer for `{show_path(question.path)}`"
        if not isinstance(answer, Approve | Reject | Edit):
            raise InputError(
                f"{lead} must be Approve(), Reject(reason) or Edit(value), not {brief(answer)}"
            )
        if not isinstance(answer, Edit) or not editor:  # an inner pipeline checks its own
            return answer
        try:
            check_records(answer.value)
            name, *details = editor.split("\n")
            return Edit(self.editors[name](answer.value, *details))
        except Exception as error:  # a validator may raise anything
            problem = error if isinstance(error, MismatchError) else reason_of(error)
            raise InputError(f"{lead} does not fit, so the run still waits: {problem}") from None


def _plain(answer: object) -> object:
    """What `interrupt()` returns to a node."""
    return answer.value if isinstance(answer, Edit) else isinstance(answer, Approve) or answer
