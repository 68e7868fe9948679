"""Reads the version of a run database, and brings it up to date."""

from __future__ import annotations

from pathlib import Path

import sqlalchemy as sa

from railgraph.core.errors import StorageError
from railgraph.runs import tables

_LOCK = 0x7261696C  # of PostgreSQL's advisory locks


def is_current(connection: sa.Connection, name: str) -> bool:
    """Raises for a database of a later version, of which nothing is known."""
    if not sa.inspect(connection).has_table(tables.VERSION_TABLE):
        return False
    query = sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(tables.VERSION_TABLE))
    found = connection.scalar(query)
    if found is not None and (len(found), found) > (len(tables.VERSION), tables.VERSION):
        raise StorageError(
            f"{name} was written by a newer railgraph: its schema has version {found}, and this "
            f"one knows up to {tables.VERSION}. Upgrade railgraph; the database was not changed."
        )
    return bool(found == tables.VERSION)


def upgrade(connection: sa.Connection, name: str, version: str = tables.VERSION) -> None:
    """In one write transaction, so that one of several processes does it, whole or not at all."""
    from alembic import command, config, util

    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
    if is_current(connection, name):
        return
    settings = config.Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    settings.set_main_option("script_location", folder.replace("%", "%%"))
    try:
        command.upgrade(settings, version)
    except util.CommandError as error:
        raise StorageError(f"{name} has a schema of an unknown version: {error}") from None
