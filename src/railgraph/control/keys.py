"""API keys. Only a hash of each is stored."""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from railgraph.core.contracts import brief
from railgraph.core.errors import InputError
from railgraph.runs.database import Database
from railgraph.runs.leases import insert_into
from railgraph.runs.tables import keys

_FORM = re.compile(r"rg_([0-9a-f]{12})_[0-9a-f]{64}")
_IN_FORCE = sa.select(keys.c.hash).where(keys.c.id == sa.bindparam("id"), keys.c.revoked.is_(None))


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    name: str
    created: float
    revoked: float | None


def create_key(db: Database, name: str) -> tuple[str, str]:
    """Its id, and the key itself, which cannot be had again."""
    if not name.strip() or not name.isprintable() or len(name) > 100:
        raise InputError(f"a key's name has 1 to 100 printable characters, unlike {brief(name)}")
    key_id = secrets.token_hex(6)
    key = f"rg_{key_id}_{secrets.token_hex(32)}"
    row = {"id": key_id, "name": name, "hash": _hashed(key), "created": db.now}
    query = insert_into(db.is_sqlite, keys).values(row).on_conflict_do_nothing()
    db.write(lambda connection: connection.execute(query))
    return key_id, key


def list_keys(db: Database) -> list[Key]:
    query = sa.select(keys.c.id, keys.c.name, keys.c.created, keys.c.revoked)
    rows = db.read(lambda connection: connection.execute(query.order_by(keys.c.created)).all())
    return [Key(*row) for row in rows]


def revoke_key(db: Database, named: str) -> Key:
    """`named` is its id, its name or the key itself."""
    named = found[1] if (found := _FORM.fullmatch(named.strip())) else named
    known = list_keys(db)
    called = [one for one in known if one.name == named]
    fitting = [one for one in known if one.id == named]
    fitting = fitting or [one for one in called if one.revoked is None] or called[-1:]
    if len(fitting) != 1:
        problem = "several keys have the name" if fitting else "no key has the id or name"
        shown = brief(named[:15] + "..." if named.startswith("rg_") else named)
        raise InputError(f"{problem} {shown}; `railgraph keys list` shows their ids")
    is_open = (keys.c.id == fitting[0].id) & keys.c.revoked.is_(None)
    db.write(lambda c: c.execute(sa.update(keys).where(is_open).values(revoked=db.now)))
    return fitting[0]


def holder_of(db: Database, key: str) -> str | None:
    """The id of a key that is in force."""
    if (found := _FORM.fullmatch(key)) is None:
        return None
    stored = db.read(lambda connection: connection.scalar(_IN_FORCE, {"id": found[1]}))
    return found[1] if stored and hmac.compare_digest(stored, _hashed(key)) else None


def _hashed(key: str) -> str:
    # A key has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
