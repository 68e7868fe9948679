"""A machine's audit: a chain of entries, each of which holds the hash of the one before it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from railgraph.core.codec import Codec, UnreadableError
from railgraph.core.errors import AuditError
from railgraph.ir.machines import END, START
from railgraph.runs.records import Entry

Verdict = Literal["committed", "held", "rejected"]
Check = Literal["", "transition", "writes", "state", "rule", "guard", "axiom", "approval", "limit"]

_PLAIN = Codec()


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """One proposal and its verdict. Everything in it is plain JSON."""

    run_id: str
    number: int
    node: str
    """`"__start__"` for the first entry, whose `writes` are the initial state."""
    writes: Any
    next: str | None
    verdict: Verdict
    check: Check
    """The check that failed, or that waits for a person."""
    reason: str
    tool_calls: list[dict[str, Any]]
    model_calls: int
    time: float
    values: str = field(repr=False)
    """What was committed or held, as the codec writes it."""
    previous: str = field(repr=False)
    hash: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in dataclasses.fields(self)}

    def sealed(self) -> Self:
        text = json.dumps(self.to_dict() | {"hash": ""}, sort_keys=True, separators=(",", ":"))
        return dataclasses.replace(self, hash=hashlib.sha256(text.encode()).hexdigest())


class Audit(tuple[AuditEntry, ...]):
    """The entries of one run, oldest first."""

    __slots__ = ()

    @classmethod
    def from_dicts(cls, entries: Iterable[Mapping[str, Any]]) -> Self:
        """The audit whose entries `to_dict` gave, as `--json` prints them."""
        try:
            return cls(AuditEntry(**one) for one in entries)
        except TypeError as error:
            raise AuditError(f"an entry of the audit is malformed: {error}") from None

    @property
    def head(self) -> str:
        """The last hash, which stands for the whole audit."""
        return self[-1].hash if self else ""

    @property
    def path(self) -> list[str]:
        """The nodes whose steps were committed."""
        return [one.node for one in self[1:] if one.verdict == "committed"]

    @property
    def is_completed(self) -> bool:
        return bool(self) and (self[-1].verdict, self[-1].next) == ("committed", END)

    @property
    def rejection(self) -> str | None:
        if not self or self[-1].verdict != "rejected":
            return None
        what = "the initial state" if self[-1].node == START else f"the step of `{self[-1].node}`"
        return f"{what} was rejected: {self[-1].reason}"

    def verify(self, head: str | None = None) -> None:
        """Raise `AuditError` if an entry was changed, removed or moved.

        Only `head`, kept elsewhere, shows that the end was cut off or the whole chain made anew.
        """
        previous = ""
        for number, one in enumerate(self):
            if one.hash != one.sealed().hash:
                raise AuditError(f"entry {number} of the audit was changed after it was written")
            if (one.number, one.previous) != (number, previous):
                raise AuditError(f"entry {number} of the audit was removed, moved or replaced")
            previous = one.hash
        if head is not None and head != previous:
            raise AuditError("the audit does not end with the expected entry")


def audit_in(entries: Mapping[str, Entry]) -> Audit:
    """That of a run's journal. It is not verified."""
    try:
        found = [_PLAIN.loads(one.data) for one in entries.values() if one.kind == "audit"]
        return Audit.from_dicts(sorted(found, key=lambda one: one["number"]))
    except (UnreadableError, KeyError, TypeError) as error:
        raise AuditError(f"an entry of the audit cannot be read: {error}") from None
