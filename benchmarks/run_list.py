"""Times the inspector's list over HTTP at 100,000 runs, as a ratio to the same at 1,000.

Of the runs, 80% are completed, and 5% each are failed, rejected, paused on a question, and left by
a process that died. They are of five pipelines and ten days. Requests to the two take turns.
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa
from inspector.serving import Inspector
from postgres import Postgres

from railgraph import Construct, Node, Operator, compile, run
from railgraph.runs.database import Database
from railgraph.runs.tables import PARTS, journal, runs, texts

FEW, MANY, ROUNDS, AIM = 1_000, 100_000, 21, 3.0
NOW, SPAN = time.time(), 10 * 86_400
STATUSES = ["completed"] * 16 + ["failed", "rejected", "paused", "running"]
REQUESTS = {
    "the first page": ("runs", {}),
    "a page near the end": ("runs", {"after_time": NOW - 0.9 * SPAN}),
    "failed": ("runs", {"status": "failed"}),
    "interrupted": ("runs", {"status": "interrupted"}),
    "one pipeline": ("runs", {"pipeline": "p3"}),
    "the last day": ("runs", {"age": 86_400}),
    "status, pipeline and age": ("runs", {"status": "completed", "pipeline": "p3", "age": SPAN}),
    "the inbox": ("inbox", {}),
}
SCANS = {
    "an id that no run has": ("runs", {"id": "absent"}),
    "running, with none alive": ("runs", {"status": "running"}),
}
"""No index serves these, so they have no aim."""


def fill(address: str, count: int) -> str:
    """The rows are copies of those of a real run."""
    asking = Construct("p", nodes=[Node("shout", fn=str.upper, outputs=str) | Operator()])
    run(compile(asking, db=address), "a", run_id="model")
    db, rng = Database(address), random.Random(0)

    def work(connection: sa.Connection) -> None:
        held = {
            t: connection.execute(sa.select(t)).mappings().all() for t in (runs, journal, texts)
        }
        for table in (runs, *PARTS):
            connection.execute(sa.delete(table))
        rows = [
            {
                **held[runs][0],
                "id": f"{rng.getrandbits(48):012x}",
                "pipeline": f"p{rng.randrange(5)}",
                "status": rng.choice(STATUSES),
                "owned_until": 0.0,
                "created": NOW - SPAN * (1 - number / count),
                "usage": '{"a": [900, 80, 1, 0, 0, 0.0004], "b": [2000, 300, 2, 0, 0, 0.01]}',
            }
            for number in range(count)
        ]
        # With `returning`, rows are sent many to a statement.
        connection.execute(sa.insert(runs).returning(runs.c.id), rows)
        paused = [one["id"] for one in rows if one["status"] == "paused"]
        for table in (journal, texts):
            parts = [{**one, "run_id": name} for name in paused for one in held[table]]
            connection.execute(sa.insert(table).returning(table.c.run_id), parts)
        if not db.is_sqlite:  # as its autovacuum would
            connection.exec_driver_sql("ANALYZE")

    db.write(work)
    return address


def measure(kind: str, few: str, many: str) -> bool:
    is_met = True
    with Inspector(fill(few, FEW)) as small, Inspector(fill(many, MANY)) as large:
        for name, (route, params) in (REQUESTS | SCANS).items():
            times: list[list[float]] = [[], []]
            for _ in range(ROUNDS):
                for taken, inspector in zip(times, (small, large), strict=True):
                    began = time.perf_counter()
                    found = inspector.get(route, **params)["runs"]
                    taken.append(time.perf_counter() - began)
                    assert bool(found) == (name in REQUESTS)
            base, scaled = map(statistics.median, times)
            is_met &= name in SCANS or scaled / base <= AIM
            print(f"{kind}, {name}: {scaled * 1000:.0f} ms, {scaled / base:.1f} times")
    return is_met


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres:
        results = [
            measure("SQLite", str(Path(name, "few.db")), str(Path(name, "many.db"))),
            measure("PostgreSQL", postgres.fresh(), postgres.fresh()),
        ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
