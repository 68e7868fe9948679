"""Stores each long text of a run once. A row holds a short text itself, or `#` and a hash."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterable
from typing import Any, TypeAlias

import sqlalchemy as sa

from railgraph.runs.tables import texts

Row: TypeAlias = tuple[sa.Table, dict[str, Any]]

_SHORT = 200
_NAMED = sa.select(texts.c.hash, texts.c.data).where(
    texts.c.run_id == sa.bindparam("run"), texts.c.hash.in_(sa.bindparam("names"))
)


def stored(text: str, rows: list[Row]) -> str:
    """What a row holds for this JSON text. `rows` gets whatever else must be written."""
    if len(text) <= _SHORT:
        return text
    name = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
    rows.append((texts, {"hash": name, "data": text}))
    return f"#{name}"


def resolved(connection: sa.Connection, run_id: str, held: Iterable[str]) -> dict[str, str]:
    """The text for each thing that rows hold."""
    found = {one: one for one in held}
    names = (one[1:] for one in list(found) if one.startswith("#"))
    while some := list(itertools.islice(names, 500)):
        rows = connection.execute(_NAMED, {"run": run_id, "names": some}).all()
        found |= {f"#{name}": data for name, data in rows}
    return found
