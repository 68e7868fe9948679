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
        query = sa.select(texts).where(texts.c.run_id == run_id, texts.c.hash.in_(some))
        found |= {f"#{row.hash}": row.data for row in connection.execute(query)}
    return found
