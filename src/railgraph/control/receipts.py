"""The answer that each submission got, for when it is sent again."""

from __future__ import annotations

import sqlalchemy as sa

from railgraph.runs.database import Database
from railgraph.runs.leases import insert_into
from railgraph.runs.tables import receipts

_ANSWER = sa.select(receipts.c.answer).where(
    receipts.c.run_id == sa.bindparam("run"), receipts.c.request == sa.bindparam("request")
)
_KEEP = {
    is_sqlite: insert_into(is_sqlite, receipts).on_conflict_do_nothing()
    for is_sqlite in (True, False)
}


def receipt_of(db: Database, run_id: str, request: str) -> str | None:
    return db.read(lambda connection: _answer(connection, run_id, request))


def keep_receipt(db: Database, run_id: str, request: str, answer: str) -> str:
    """The answer that stands, which is the first that was kept."""
    row = {"run_id": run_id, "request": request, "answer": answer}

    def work(connection: sa.Connection) -> str:
        connection.execute(_KEEP[db.is_sqlite], row)
        return _answer(connection, run_id, request) or answer

    return db.write(work)


def _answer(connection: sa.Connection, run_id: str, request: str) -> str | None:
    answer: str | None = connection.scalar(_ANSWER, {"run": run_id, "request": request})
    return answer
