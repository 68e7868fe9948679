"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "railgraph_runs",
        *_keys("id"),
        *_texts("pipeline", "fingerprint", "status", "reason", "usage"),
        sa.Column("token_budget", sa.BigInteger),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("updated", sa.Double, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        *_texts("token"),
        sa.Column("owner", sa.Text),
        sa.Column("owned_until", sa.Double, nullable=False),
    )
    op.create_index("railgraph_runs_by_time", "railgraph_runs", ["created"])
    op.create_index("railgraph_runs_by_status", "railgraph_runs", ["status", "created"])
    op.create_table(
        "railgraph_journal",
        *_keys("run_id", "key"),
        *_texts("kind", "path", "data"),
        sa.Column("time", sa.Double, nullable=False),
    )
    op.create_table(
        "railgraph_checkpoints",
        *_keys("run_id", "namespace", "id"),
        sa.Column("parent", sa.Text),
        *_texts("changes", "about"),
    )
    op.create_table(
        "railgraph_writes",
        *_keys("run_id", "namespace", "checkpoint", "task"),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *_texts("task_path", "channel", "data"),
    )
    op.create_table("railgraph_texts", *_keys("run_id", "hash"), *_texts("data"))
