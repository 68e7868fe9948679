"""`keys`: makes, lists and revokes the control server's API keys."""

from __future__ import annotations

from pathlib import Path

from railgraph.cli.layout import table
from railgraph.cli.listing import timestamp
from railgraph.cli.locating import locate, shown
from railgraph.cli.status import Status
from railgraph.cli.storage import prepare_default
from railgraph.cli.terminal import Terminal, one_line
from railgraph.control import keys
from railgraph.core.errors import InputError
from railgraph.runs.database import Database


def create(terminal: Terminal, db: str | None, name: str) -> Status:
    location = locate(db, Path.cwd())
    database = Database(location.text)
    if location.is_default:
        prepare_default(database)
    key_id, key = keys.create_key(database, name)
    terminal.say(key)
    terminal.note(f"made the key {key_id} in {shown(database)}; it will not be shown again")
    return Status.COMPLETED


def show(terminal: Terminal, db: str | None, *, as_json: bool) -> Status:
    database = Database(locate(db, Path.cwd()).text)
    rows = [
        {
            "id": one.id,
            "name": one.name,
            "created": timestamp(one.created),
            "revoked": None if one.revoked is None else timestamp(one.revoked),
        }
        for one in (keys.list_keys(database) if database.is_set_up() else [])
    ]
    if as_json:
        terminal.record({"keys": rows})
    elif rows:
        cells = [tuple(one_line(cell or "") for cell in row.values()) for row in rows]
        terminal.say(table([("ID", "NAME", "CREATED", "REVOKED"), *cells]))
    else:
        terminal.note(f"{shown(database)} has no keys")
    return Status.COMPLETED


def revoke(terminal: Terminal, db: str | None, named: str) -> Status:
    database = Database(locate(db, Path.cwd()).text)
    if not database.is_set_up():
        raise InputError(f"{shown(database)} has no keys; --db names another database")
    key = keys.revoke_key(database, named)
    terminal.note(f"revoked the key {key.id} ({one_line(key.name)})")
    return Status.COMPLETED
