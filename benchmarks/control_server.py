"""Has 32 clients make 1,000 runs on `railgraph serve`, and counts what was lost or doubled.

Each run has three commits, two of them a handler's. Both databases sync every commit to disk.
"""

import sys
import tempfile
from pathlib import Path

from control import ledger
from postgres import Postgres
from serving import Process

from railgraph.control.keys import create_key
from railgraph.runs.database import Database

RUNS, CLIENTS = 1_000, 32


def measure(name: str, db: str, folder: Path) -> bool:
    key, log = create_key(Database(db), "crowd")[1], folder / f"{name}.effects"
    with Process(ledger.__file__, db, folder / "log", "--rate", "10000") as server:
        seconds = ledger.crowd(server.url, key, log, RUNS, CLIENTS)
    found = ledger.tally(db, log, RUNS)
    print(
        f"{name}: {found['commits']:,} commits in {seconds:.1f} s, "
        f"{found['commits'] / seconds:.0f} a second; {found['lost']} lost, "
        f"{found['doubled']} doubled"
    )
    return not found["lost"] and not found["doubled"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Postgres(syncs=True) as postgres:
        folder = Path(name)
        databases = {"SQLite": str(folder / "runs.db"), "PostgreSQL": postgres.fresh()}
        results = [measure(kind, db, folder) for kind, db in databases.items()]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
