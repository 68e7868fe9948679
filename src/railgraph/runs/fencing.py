"""Writes rows only if their run is still its writer's, in as few statements as a database allows.

Every step passes through here, so the SQL is made once for each shape and goes straight to the
driver.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from railgraph.runs import tables
from railgraph.runs.database import Database
from railgraph.runs.texts import Row

_ROWS_A_STATEMENT = 8
"""Few enough that shapes recur, and stay prepared on the server."""


@dataclass(frozen=True, slots=True)
class Fence:
    db: Database
    run_id: str
    token: str

    def write(
        self, connection: sa.Connection, rows: Sequence[Row], columns: Mapping[str, Any]
    ) -> bool:
        """Renew the lease, set the run's `columns` and write the rows, or else change nothing."""
        by_table: dict[sa.Table, dict[tuple[Any, ...], tuple[Any, ...]]] = {}
        for (
            table,
            row,
        ) in rows:  # the later of two with one key stands; PostgreSQL refuses both
            names, keys = _layout(table)
            values = tuple(row[name] for name in names)
            by_table.setdefault(table, {})[values[:keys]] = values
        given = (self.db.lease, *columns.values(), self.run_id, self.token)
        if self.db.is_sqlite:
            if not connection.exec_driver_sql(_renewal(True, tuple(columns)), given).rowcount:
                return False
            for table, some in by_table.items():
                whole = [(self.run_id, *values) for values in some.values()]
                connection.exec_driver_sql(_upsert(table, "VALUES (?, {})", "?"), whole)
            return True
        # Each statement is a round trip. The first locks the run's row, so the rest fare alike.
        flat = [(table, values) for table, some in by_table.items() for values in some.values()]
        for start in range(0, len(flat) or 1, _ROWS_A_STATEMENT):
            part = flat[start : start + _ROWS_A_STATEMENT]
            statement = _joined(tuple(columns), tuple(table for table, _ in part))
            held = (one for _, values in part for one in values)
            if not connection.exec_driver_sql(statement, (*given, *held)).rowcount:
                return False
        return True


@functools.cache
def _layout(table: sa.Table) -> tuple[tuple[str, ...], int]:
    """Its columns but the run's id, those of the key first, and how many of them there are."""
    keys = [one.name for one in table.primary_key if one.name != "run_id"]
    return (*keys, *(one.name for one in table.c if not one.primary_key)), len(keys)


@functools.cache
def _renewal(is_sqlite: bool, columns: tuple[str, ...]) -> str:
    now, mark = Database.clock(is_sqlite), "?" if is_sqlite else "%s"
    changes = ["revision = revision + 1", f"updated = {now}", f"owned_until = {now} + {mark}"]
    changes += [f'"{name}" = {mark}' for name in columns]
    return f"UPDATE {tables.runs} SET {', '.join(changes)} WHERE id = {mark} AND token = {mark}"


@functools.cache
def _upsert(table: sa.Table, source: str, mark: str) -> str:
    names, keys = _layout(table)
    quoted = [f'"{name}"' for name in names]
    changes = ", ".join(f"{name} = excluded.{name}" for name in quoted[keys:])
    return (
        f"INSERT INTO {table} (run_id, {', '.join(quoted)}) "
        f"{source.format(', '.join(mark for _ in names))} "
        f"ON CONFLICT (run_id, {', '.join(quoted[:keys])}) "
        f"DO {'NOTHING' if table is tables.texts else f'UPDATE SET {changes}'}"
    )


@functools.lru_cache(512)
def _joined(columns: tuple[str, ...], shape: tuple[sa.Table, ...]) -> str:
    """Each row is selected from the renewal's result, which is empty unless the run is ours."""
    parts = [f"ours AS ({_renewal(False, columns)} RETURNING id)"]
    for number, table in enumerate(shape):
        parts.append(f"row_{number} AS ({_upsert(table, 'SELECT id, {} FROM ours', '%s')})")
    return f"WITH {', '.join(parts)} SELECT FROM ours"
