"""What clients and workers tell each other through a run's row."""

from __future__ import annotations

from collections.abc import Collection

import sqlalchemy as sa

from railgraph.core.errors import ConflictError, InputError
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.tables import IS_UNSENT, identity, runs

_AT_A_TIME = 200
_IS_UNENDED = runs.c.status.in_(["running", "interrupted"])
_IS_WANTED = _IS_UNENDED & runs.c.dispatch.in_(["unsent", "queued"])


def identity_of(db: Database) -> str:
    """The same for every address by which the database is reached."""
    return str(db.read(lambda connection: connection.scalar(sa.select(identity.c.id))))


def unsent(db: Database, pipeline: str, fingerprint: str, seconds: float) -> list[tuple[str, str]]:
    """The id and the token of runs that were stored this long ago, with no word to Temporal."""
    query = sa.select(runs.c.id, runs.c.token).where(IS_UNSENT, _is_of(pipeline, fingerprint))
    query = query.where(runs.c.updated < db.now - seconds).limit(_AT_A_TIME)
    return [(row.id, row.token) for row in db.read(lambda c: c.execute(query).all())]


def lapsed(db: Database, pipeline: str, fingerprint: str) -> list[str]:
    """The runs that a worker took, and whose leases are over."""
    is_taken = (runs.c.status == "running") & (runs.c.dispatch == "queued")
    query = sa.select(runs.c.id).where(is_taken, _is_of(pipeline, fingerprint))
    query = query.where(runs.c.owned_until < db.now).limit(_AT_A_TIME)
    return [*db.read(lambda connection: connection.scalars(query).all())]


def token_if_wanted(db: Database, run_id: str) -> str | None:
    query = sa.select(runs.c.token).where(runs.c.id == run_id, _IS_WANTED)
    token: str | None = db.read(lambda connection: connection.scalar(query))
    return token


def note_sent(db: Database, run_id: str, token: str) -> None:
    """Whoever has stored more since `token` was read has a new one, and must send for itself."""
    query = sa.update(runs).where(runs.c.id == run_id, runs.c.token == token, IS_UNSENT)
    db.write(lambda connection: connection.execute(query.values(dispatch="queued")))


def cancel(db: Database, run_id: str) -> None:
    """Its worker keeps the run until it has stored the calls under way."""
    is_theirs = _IS_UNENDED & runs.c.dispatch.is_not(None)
    change = {"dispatch": "cancelled", "revision": runs.c.revision + 1, "updated": db.now}
    query = sa.update(runs).where(runs.c.id == run_id, is_theirs).values(change)
    if db.write(lambda connection: connection.execute(query).rowcount):
        return
    if (record := catalog.record_of(db, run_id)) is None:
        raise InputError(f"{db.name} has no run `{run_id}` to cancel")
    if record.owner is not None:
        raise ConflictError(f"run `{run_id}` is not on the workers; stop it in {record.owner}")
    raise ConflictError(f"run `{run_id}` is {record.status}, so there is nothing to cancel")


def cancelled(db: Database, run_ids: Collection[str]) -> list[str]:
    query = sa.select(runs.c.id).where(runs.c.id.in_(run_ids), runs.c.dispatch == "cancelled")
    return [*db.read(lambda connection: connection.scalars(query).all())]


def _is_of(pipeline: str, fingerprint: str) -> sa.ColumnElement[bool]:
    return (runs.c.pipeline == pipeline) & (runs.c.fingerprint == fingerprint)
