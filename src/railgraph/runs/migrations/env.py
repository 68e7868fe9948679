"""Alembic runs this on the connection, and in the transaction, that `upgrading` hands it."""

from alembic import context

from railgraph.runs.tables import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
