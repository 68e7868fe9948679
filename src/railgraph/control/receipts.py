"""The answer that each submission got, for when it is sent again."""

from __future__ import annotations

import sqlalchemy as sa

from railgraph.runs.database import Database
from railgraph.runs.leases import insert_into
from railgraph.runs.tables import receipts


def receipt_of(db: Database, run_id: str, request: str) -> str | None:
    return db.read(lambda connection: _answer(connection, run_id, request))


def keep_receipt(db: Database, run_id: str, request: str, answer: str) -> str:
    """The answer that stands, which is the first that was kept."""
    row = {"run_id": run_id, "request": request, "answer": answer}

    def work(connection: sa.Connection) -> str:
        connection.execute(insert_into(db.is_sqlite, receipts).on_conflict_do_nothing(), row)
        return _answer(connection, run_id, request) or answer

    return db.write(work)


def _answer(connection: sa.Connection, run_id: str, request: str) -> str | None:
    is_it = (receipts.c.run_id == run_id) & (receipts.c.request == request)
    answer: str | None = connection.scalar(sa.select(receipts.c.answer).where(is_it))
    return answer
