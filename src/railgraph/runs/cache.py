"""The cache's entries in the run database, and the limit on their size."""

from __future__ import annotations

from dataclasses import dataclass

import sqlalchemy as sa

from railgraph.runs.database import Database
from railgraph.runs.leases import insert_into
from railgraph.runs.tables import cache, cache_size

DEFAULT_LIMIT = 256 * 2**20

_ROW = 200  # about what a row and its indexes take, so that small values are limited too
_BATCH = 200


@dataclass(frozen=True, slots=True)
class Saved:
    """A value as the codec writes it, and what it cost."""

    data: str
    tokens: int


@dataclass(frozen=True, slots=True)
class Line:
    """An entry without its value. `node` is the one that stored it."""

    key: str
    node: str
    size: int
    tokens: int
    hits: int
    created: float
    used: float


@dataclass(frozen=True, slots=True)
class Totals:
    entries: int = 0
    size: int = 0
    limit: int = DEFAULT_LIMIT


def take(db: Database, key: str) -> Saved | None:
    """The entry, which now counts as used."""
    change = sa.update(cache).where(cache.c.key == key).values(used=db.now, hits=cache.c.hits + 1)
    row = db.write(lambda c: c.execute(change.returning(cache.c.data, cache.c.tokens)).first())
    return None if row is None else Saved(*row)


def put(db: Database, key: str, node: str, saved: Saved) -> None:
    size = len(saved.data.encode()) + _ROW
    row = {"key": key, "node": node, "size": size, "tokens": saved.tokens, "data": saved.data}

    def work(connection: sa.Connection) -> None:
        total, limit = _locked(db, connection)
        total -= _delete(connection, cache.c.key == key)[1]
        if size <= limit:
            total = _trim(connection, total, limit - size)[1] + size
            connection.execute(sa.insert(cache).values(**row, hits=0, created=db.now, used=db.now))
        connection.execute(sa.update(cache_size).values(size=total))

    db.write(work)


def lines(db: Database, node: str | None, most: int | None) -> list[Line]:
    """The most recently used come first."""
    query = sa.select(*(cache.c[name] for name in Line.__slots__)).where(_of(node))
    query = query.order_by(cache.c.used.desc(), cache.c.key).limit(most)
    return db.read(lambda connection: [Line(*row) for row in connection.execute(query)])


def totals(db: Database) -> Totals:
    def work(connection: sa.Connection) -> Totals:
        count = connection.execute(sa.select(sa.func.count()).select_from(cache)).scalar_one()
        row = connection.execute(sa.select(cache_size.c.size, cache_size.c.most)).first()
        return Totals(count, *(row or ()))

    return db.read(work)


def set_limit(db: Database, limit: int) -> int:
    """Gives the number of entries that had to go."""

    def work(connection: sa.Connection) -> int:
        count, total = _trim(connection, _locked(db, connection)[0], limit)
        connection.execute(sa.update(cache_size).values(size=total, most=limit))
        return count

    return db.write(work)


def clear(db: Database, node: str | None) -> int:
    """Gives the number of entries that it deleted."""

    def work(connection: sa.Connection) -> int:
        total, _ = _locked(db, connection)
        count, size = _delete(connection, _of(node))
        connection.execute(sa.update(cache_size).values(size=total - size))
        return count

    return db.write(work)


def _of(node: str | None) -> sa.ColumnElement[bool]:
    return sa.true() if node is None else cache.c.node == node


def _locked(db: Database, connection: sa.Connection) -> tuple[int, int]:
    """The size and the limit, which nobody else can change until this transaction ends."""
    first = insert_into(db.is_sqlite, cache_size).values(id=1, size=0, most=DEFAULT_LIMIT)
    again = first.on_conflict_do_update(index_elements=["id"], set_={"size": cache_size.c.size})
    size, limit = connection.execute(again.returning(cache_size.c.size, cache_size.c.most)).one()
    return size, limit


def _delete(connection: sa.Connection, which: sa.ColumnElement[bool]) -> tuple[int, int]:
    sizes = connection.scalars(sa.delete(cache).where(which).returning(cache.c.size)).all()
    return len(sizes), sum(sizes)


def _trim(connection: sa.Connection, total: int, room: int) -> tuple[int, int]:
    """Delete the least recently used until the rest fit. Gives their number, and the new size."""
    oldest = sa.select(cache.c.key, cache.c.size).order_by(cache.c.used).limit(_BATCH)
    count = 0
    while total > room:
        if not (rows := connection.execute(oldest).all()):  # some were deleted by hand
            return count, 0
        keys = []
        for key, size in rows:
            if total > room:
                keys.append(key)
                total -= size
        count += _delete(connection, cache.c.key.in_(keys))[0]
    return count, total
