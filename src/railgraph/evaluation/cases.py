"""Reads cases from a file or from Python data, and checks all of them before any runs."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any, TypeAlias

from railgraph.core import hints
from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import InputError
from railgraph.core.hints import Hint
from railgraph.core.journaling import ABSENT
from railgraph.core.names import listed, near_misses
from railgraph.core.showing import counted, plain
from railgraph.core.values import isolated
from railgraph.engine.plans import Plan
from railgraph.evaluation.matching import Untyped, part_of
from railgraph.evaluation.scorers import Case, Equality, Scoring
from railgraph.evaluation.subjects import Shape, Subject
from railgraph.rows.reading import parse_json, read_text
from railgraph.rows.splitting import Warn, rows_of

_EXPECTED = re.compile(r"expected(?:[ _-]output)?(?:[ _.-](.+))?", re.IGNORECASE)
"""However it is spelt. Taken for a tag, it would let a case pass without that check."""
_STATUS, _STATUSES = "run_status", ("completed", "paused", "rejected", "stopped")
_MOST_SHOWN = 10


@dataclass(frozen=True, slots=True)
class File:
    """Read once, since standard input cannot be read for each side of a comparison."""

    name: str
    text: str

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> File:
        return cls(os.fspath(path), read_text(os.fspath(path)))


Cases: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]]


def cases_of(
    given: Cases | File, plan: Plan, subject: Subject, scoring: Scoring, warn: Warn
) -> list[Case]:
    reader = _Reader(plan, subject, scoring)
    if isinstance(given, str | os.PathLike):
        given = File.read(given)
    source = given.name if isinstance(given, File) else "the list"
    rows = _rows(given, plan, reader, warn)
    cases, problems, places = [], [], dict[str, str]()
    for number, (place, read) in enumerate(rows, 1):
        try:
            cases.append(case := reader.case(read(), number))
            if places.setdefault(case.id, place) != place:
                raise InputError(f"its id, {brief(case.id, 80)}, is that of {places[case.id]} too")
        except (InputError, MismatchError) as error:
            problems.append(f"\n  {place}: {error}")
    if problems:
        more = f"\n  and {len(problems) - _MOST_SHOWN:,} more" * (len(problems) > _MOST_SHOWN)
        lead = f"{source} has {counted(len(problems), 'bad case')}, so none was run:"
        raise InputError(lead + "".join(problems[:_MOST_SHOWN]) + more)
    if not cases:
        raise InputError(f"{source} has no cases")
    return cases


def _rows(
    given: object, plan: Plan, reader: _Reader, warn: Warn
) -> Iterator[tuple[str, Callable[[], object]]]:
    if isinstance(given, File):
        for row in rows_of(given.text, given.name, plan.program, warn, reader):
            yield f"line {row.line}", row.read
    elif isinstance(given, Iterable) and not isinstance(given, Mapping | bytes):
        for number, one in enumerate(given, 1):
            yield f"case {number}", functools.partial(isolated, one)
    else:
        raise InputError(f"the cases are a file's path or a list of dicts, not {brief(given)}")


class _Reader:
    """Also the `Extras` of a CSV header."""

    all_inputs = "input"

    def __init__(self, plan: Plan, subject: Subject, scoring: Scoring) -> None:
        self._intake, self._shape, self._scoring = (
            plan.intake,
            scoring.shape or subject.shape,
            scoring,
        )
        inputs = plan.program.inputs
        self._inputs = {one.name for one in inputs}
        for whole in (one for one in inputs if one.whole and hints.is_record(one.hint)):
            self._inputs |= hints.fields(whole.hint, whole.names).keys()
        sole = [one.name for one in inputs if one.required or one.whole] or [*self._inputs]
        sole = ["task"] if plan.program.state is not None else sole
        self._sole = sole[0] if len(sole) == 1 else None
        shapes = (Shape(x.hint, x.names) for x in inputs if x.name == self._sole and not x.whole)
        self._sole_has_keys = any(one.is_record or one.has_keys for one in shapes)
        self._has_header = self._has_input_column = False

    def case(self, row: object, number: int) -> Case:
        if not isinstance(row, Mapping):
            raise InputError(
                f'it is no dict; write {{"input": ..., "expected": ...}}: {brief(row)}'
            )
        named = {self._spelt(str(key)): value for key, value in row.items()}
        if len(named) < len(row):
            raise InputError(f"two of its keys mean the same: {listed(row)}")
        name = named.get("id") if "id" in self._inputs else named.pop("id", None)
        parts = {key: named.pop(key) for key in [*named] if key.partition(".")[0] == "expected"}
        parts = {key: one for key, one in parts.items() if not self._is_blank(key, parts)}
        status = None if _STATUS in self._inputs else named.pop(_STATUS, None)
        status = "completed" if status in (None, "") else status
        if status not in _STATUSES:
            raise InputError(f"`{_STATUS}` is one of {listed(_STATUSES)}, not {brief(status, 80)}")
        given = self._input(named, is_expecting=bool(parts) or status != "completed")
        shown = self._typed(given, self._intake.check(given))
        name = str(number if name in (None, "") else name)
        if status != "completed" and all(one in (None, "") for one in parts.values()):
            return Case(name, given, shown, ABSENT, {}, status)
        if "expected" in parts and len(parts) > 1:
            raise InputError("it has both `expected` and fields of it; give one or the other")
        expected = parts["expected"] if "expected" in parts else _nested(parts) or ABSENT
        if expected is ABSENT and self._scoring.needs_expected:
            raise InputError("it has no `expected` value")
        wanted = self._scoring.wanted(expected, [tuple(key.split(".")[1:]) for key in parts])
        if isinstance(self._scoring, Equality):  # shown as it is compared
            leaves = {".".join(("expected", *path)): one for path, one in wanted.items()}
            expected = wanted[()] if () in wanted else _nested(leaves)
        return Case(name, given, shown, expected, wanted, status)

    def _is_blank(self, key: str, parts: Mapping[str, Any]) -> bool:
        """An empty cell does not expect a record to be `None` if another expects a field of it."""
        outer, _, last = key.rpartition(".")
        if parts[key] is not None or not (outer and self._has_header):
            return parts[key] is ABSENT
        if all(one is None for name, one in parts.items() if name.startswith(f"{outer}.")):
            return False
        with contextlib.suppress(MismatchError):
            record = self._shape.at(tuple(outer.split(".")[1:]))
            own = Shape(hints.union(record.kinds), record.names).at((last,))
            return not own.is_open and hints.NoneType not in hints.members(own.hint)
        return False

    def name_of(self, written: str) -> str:
        self._has_header = True
        if written.lower() in self._inputs or written in self._inputs:
            return written
        head, dot, rest = written.partition(".")
        name = self._spelt(head.lower() + dot + rest)
        name = self._spelt(written) if name.startswith("expected.") else name  # a key has its case
        if name == "input":
            self._has_input_column = True
            return self._sole or name
        if name in ("id", _STATUS):
            return name
        if name.partition(".")[0] == "expected":
            return ".".join(("expected", *self._shape.spelt(tuple(name.split(".")[1:]))))
        if dot and any(near_misses(head, ["expected"])):
            raise InputError(f"`{written[:80]}` is no input: did you mean `expected.{rest[:80]}`?")
        return rest if head.lower() in ("input", "inputs") else written

    def hint_of(self, name: str) -> Hint | None:
        first, *path = name.split(".")
        if first != "expected":
            own = {"id": str, _STATUS: str, "input": dict}
            return None if name in self._inputs else own.get(name)
        try:
            return self._shape.at(tuple(path)).hint
        except MismatchError as error:
            if self._scoring.shape is not None:
                hint = "" if self._shape.is_record else "; name the column `expected`"
                raise InputError(f"`{name[:80]}` can never be met: {error}{hint}") from None
            return str

    def value_of(self, name: str, cell: str, read: Callable[[], Any]) -> Any:
        first, *path = name.split(".")
        if first != "expected":
            return read()
        if not (path or cell.strip() or isinstance(self._scoring, Equality)):
            return ABSENT  # nobody has labelled the row, and every output contains ""
        if self._scoring.shape is not None:
            shape, value = self._shape.at(tuple(path)), read()
            return Untyped(value) if shape.is_loose and isinstance(value, str) else value
        # A scorer of the user's own gets what JSON Lines would have held.
        with contextlib.suppress(InputError, MismatchError):
            shape, value = self._shape.at(tuple(path)), read()
            if shape.is_loose and isinstance(value, str):
                return Untyped(value)
            return plain(shape.value_of(value)) if isinstance(value, str) else plain(value)
        with contextlib.suppress(InputError):
            return parse_json(cell, "") if cell.lstrip().startswith(("[", "{")) else cell
        return cell

    def _typed(self, given: object, checked: Mapping[str, Any]) -> object:
        def typed(name: str, value: object) -> object:
            held = checked[name] if name in checked else part_of(checked, (self._sole or "", name))
            return held if isinstance(value, str) and isinstance(held, Number) else value

        return {k: typed(k, v) for k, v in given.items()} if isinstance(given, dict) else given

    def _spelt(self, key: str) -> str:
        if key in self._inputs:
            return key
        if found := _EXPECTED.fullmatch(key):
            return f"expected.{found[1]}" if found[1] else "expected"
        return re.sub(r"^inputs(?=\.|$)", "input", key)

    def _input(self, named: dict[str, Any], *, is_expecting: bool) -> object:
        if self._has_input_column and [*named] == [self._sole]:
            # The cell holds the one input, unless it is an object that names it, as in an export.
            [held] = named.values()
            with contextlib.suppress(InputError):
                held = parse_json(held, "") if isinstance(held, str) else held
            if isinstance(held, dict) and self._sole in held and held.keys() <= self._inputs:
                return held
        given = named.get("input")
        is_inner = isinstance(given, Mapping) and "input" in given
        if "input" not in named or ("input" in self._inputs and not is_inner):
            if "expected" in self._inputs:
                raise InputError('`expected` is also an input; put the inputs in {"input": {...}}')
            flat = {key.removeprefix("input."): value for key, value in named.items()}
            if len(flat) < len(named):
                raise InputError(f"two of its keys mean the same: {listed(named)}")
            return flat
        others = [key for key in named if key not in ("input", "id")]
        absent = self._inputs - (given.keys() if isinstance(given, Mapping) else {self._sole})
        if astray := [
            key
            for key in others
            if key in self._inputs or key.startswith("input.") or any(near_misses(key, absent))
        ]:
            raise InputError(f"{listed(astray)} is beside `input`; put it inside")
        for key in others:
            if any(near_misses(key.partition(".")[0], ["expected"])):
                raise InputError(f"it has the key `{key[:80]}`: did you mean `expected`?")
        if others and not is_expecting and self._scoring.needs_expected:
            raise InputError(f"it has no `expected` value, only {listed(others)}")
        return {self._sole: given} if self._sole and self._is_sole(given) else given

    def _is_sole(self, given: object) -> bool:
        """Whether it is the value of the only input, and not the inputs by name."""
        if not isinstance(given, Mapping):
            return True
        names = (name for key in given for name in near_misses(str(key), self._inputs))
        return self._sole_has_keys and not any(names)


def _nested(parts: Mapping[str, Any]) -> dict[str, Any]:
    """`expected.a.b` as `{"a": {"b": ...}}`."""
    found: dict[str, Any] = {}
    for key, value in parts.items():
        if inner := next((other for other in parts if other.startswith(f"{key}.")), None):
            raise InputError(f"it has both `{key}` and `{inner}`; give one or the other")
        *outer, last = key.split(".")[1:]
        functools.reduce(lambda held, name: held.setdefault(name, {}), outer, found)[last] = value
    return found
