"""The tables as they are today. A change to them needs a migration."""

from __future__ import annotations

from sqlalchemy import BigInteger, Column, Double, Index, Integer, MetaData, Table, Text, text

VERSION = "0004"
"""The last revision in `migrations/versions`."""
VERSION_TABLE = "railgraph_version"

metadata = MetaData()
_IS_FORK = text("origin IS NOT NULL")
IS_UNSENT = text("dispatch = 'unsent'")


def _key(name: str) -> Column[str]:
    return Column(name, Text, primary_key=True)


def _text(name: str) -> Column[str]:
    return Column(name, Text, nullable=False)


# Every write of a run updates its row, so what is large is in the journal.
runs = Table(
    "railgraph_runs",
    metadata,
    _key("id"),
    _text("pipeline"),
    _text("fingerprint"),
    _text("status"),
    _text("reason"),
    _text("usage"),
    Column("token_budget", BigInteger),
    Column("created", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    _text("token"),
    Column("owner", Text),
    Column("owned_until", Double, nullable=False),
    Column("origin", Text),
    Column("dispatch", Text),
    Index("railgraph_runs_by_time", "created"),
    Index("railgraph_runs_by_status", "status", "created"),
    Index("railgraph_runs_by_pipeline", "pipeline", "created"),
    Index("railgraph_runs_by_origin", "origin", sqlite_where=_IS_FORK, postgresql_where=_IS_FORK),
    Index("railgraph_runs_unsent", "dispatch", sqlite_where=IS_UNSENT, postgresql_where=IS_UNSENT),
)

# One row, with a random name by which workers and clients know that they share a database.
identity = Table("railgraph_identity", metadata, _key("id"))

journal = Table(
    "railgraph_journal",
    metadata,
    _key("run_id"),
    _key("key"),
    _text("kind"),
    _text("path"),
    _text("data"),
    Column("time", Double, nullable=False),
    Column("step", Text, nullable=False, server_default=""),
)

# `head` is small, and `content` names the texts of what the step was given.
spans = Table(
    "railgraph_spans",
    metadata,
    _key("run_id"),
    Column("start", Double, primary_key=True),
    _key("step"),
    _text("head"),
    _text("content"),
    sqlite_with_rowid=False,
)

checkpoints = Table(
    "railgraph_checkpoints",
    metadata,
    _key("run_id"),
    _key("namespace"),
    _key("id"),
    Column("parent", Text),
    _text("changes"),
    _text("about"),
)

writes = Table(
    "railgraph_writes",
    metadata,
    _key("run_id"),
    _key("namespace"),
    _key("checkpoint"),
    _key("task"),
    Column("number", Integer, primary_key=True, autoincrement=False),
    _text("task_path"),
    _text("channel"),
    _text("data"),
)

# A long text is stored once for its run, however many of the rows above refer to it.
texts = Table("railgraph_texts", metadata, _key("run_id"), _key("hash"), _text("data"))

# What the control server answered to a submission, by the hash of that.
receipts = Table("railgraph_receipts", metadata, _key("run_id"), _key("request"), _text("answer"))

PARTS = (journal, spans, checkpoints, writes, texts, receipts)

keys = Table(
    "railgraph_keys",
    metadata,
    _key("id"),
    _text("name"),
    _text("hash"),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
)

# An entry belongs to no run, and outlives the one that made it.
cache = Table(
    "railgraph_cache",
    metadata,
    _key("key"),
    _text("node"),
    Column("size", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("hits", BigInteger, nullable=False),
    Column("created", Double, nullable=False),
    Column("used", Double, nullable=False),
    _text("data"),
    Index("railgraph_cache_by_use", "used"),
)

# One row, with the sum of the entries' sizes and the limit on it.
cache_size = Table(
    "railgraph_cache_size",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("size", BigInteger, nullable=False),
    Column("most", BigInteger, nullable=False),
)
