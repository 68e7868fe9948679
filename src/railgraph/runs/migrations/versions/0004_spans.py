"""A run's spans, the step that made each line of its journal, forks, and what workers need."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "railgraph_spans",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("start", sa.Double, primary_key=True),
        sa.Column("step", sa.Text, primary_key=True),
        sa.Column("head", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.add_column(
        "railgraph_journal", sa.Column("step", sa.Text, nullable=False, server_default="")
    )
    op.add_column("railgraph_runs", sa.Column("origin", sa.Text))
    op.create_index("railgraph_runs_by_pipeline", "railgraph_runs", ["pipeline", "created"])
    op.create_index(
        "railgraph_runs_by_origin",
        "railgraph_runs",
        ["origin"],
        sqlite_where=sa.text("origin IS NOT NULL"),
        postgresql_where=sa.text("origin IS NOT NULL"),
    )
    op.add_column("railgraph_runs", sa.Column("dispatch", sa.Text))
    op.create_index(
        "railgraph_runs_unsent",
        "railgraph_runs",
        ["dispatch"],
        sqlite_where=sa.text("dispatch = 'unsent'"),
        postgresql_where=sa.text("dispatch = 'unsent'"),
    )
    identity = op.create_table("railgraph_identity", sa.Column("id", sa.Text, primary_key=True))
    op.bulk_insert(identity, [{"id": secrets.token_hex(6)}])
