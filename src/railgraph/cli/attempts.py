"""Names the rows of a batch so that the same command finds them again."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from railgraph.cli.layout import plain
from railgraph.cli.storage import Storage
from railgraph.core.errors import ChangedError, InputError
from railgraph.engine.plans import Plan
from railgraph.ir import fingerprint
from railgraph.rows.splitting import Row
from railgraph.runs.records import OUTLINE, Record


@dataclass(frozen=True, slots=True)
class Attempt:
    """One pass over a file, however many commands it takes. Both maps are by row number."""

    name: str
    ids: Mapping[int, str]
    known: Mapping[int, Record]


def name_for(origin: Iterable[str], file: str) -> str:
    digest = _digest([*origin, _whole(file)], 4)
    stem = re.sub(r"\W+", "_", Path(file).stem, flags=re.ASCII).strip("_")[:20]
    return f"{stem or 'batch'}-{digest}"


def attempt_at(
    storage: Storage, rows: Iterable[Row], run_id: str | None, name: str, *, is_fresh: bool
) -> Attempt:
    """The newest attempt, or the one after it. The second is named `NAME@2`, and so on."""
    is_by_content = run_id is None and storage.is_lasting
    base = run_id or (name if storage.is_lasting else uuid.uuid4().hex[:12])
    ends = _by_content(rows) if is_by_content else {row.number: str(row.number) for row in rows}

    def numbered(number: int) -> Attempt:
        name = base if number == 1 else f"{base}@{number}"
        ids = {row: f"{name}-{end}" for row, end in ends.items()}
        found = storage.records(f"{name}-", ids.values())
        return Attempt(name, ids, {row: found[one] for row, one in ids.items() if one in found})

    later = (re.match(r"@(\d+)-", one[len(base) :]) for one in storage.records(f"{base}@", ()))
    last = max((int(found[1]) for found in later if found), default=1)
    newest = numbered(last)
    for attempt in map(numbered, itertools.count(last + 1)):  # a checkpointer cannot list them
        if not attempt.known:
            break
        newest = attempt
    return attempt if is_fresh and (newest.known or last > 1) else newest


def require_same_form(storage: Storage, attempt: Attempt, plan: Plan) -> None:
    """One error for the batch, in place of the same one for each row."""
    others = (one for one in attempt.known.values() if one.fingerprint != plan.fingerprint)
    if (record := next(others, None)) and (stored := storage.read(record.id)):
        old = json.loads(stored.entries[OUTLINE].data)
        changes = fingerprint.changes(old, json.loads(plan.outline_text))
        raise ChangedError(
            f"this batch began with another form of `{record.pipeline}`: "
            f"{fingerprint.summary_of(changes, 4)}. Add --again to run every row afresh.",
            changes,
        )


def _by_content(rows: Iterable[Row]) -> dict[int, str]:
    ends, seen = {}, Counter[str]()
    for row in rows:
        try:
            digest = _digest(row.read(), 6)
        except InputError:  # it is reported in its turn, and never stored
            ends[row.number] = str(row.number)
        else:
            seen[digest] += 1
            ends[row.number] = digest if seen[digest] == 1 else f"{digest}-{seen[digest]}"
    return ends


def _digest(value: object, size: int) -> str:
    text = json.dumps(value, sort_keys=True, default=plain)
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()


def _whole(name: str) -> str:
    """A file's path from the root. Links stay, or a pipe's name would differ each time."""
    path = os.path.expanduser(name)
    return os.path.abspath(path) if os.path.exists(path) else name
