"""A machine whose handlers log each time they run, and a crowd of clients for it.

As a program, it is one client, which kills itself within the handler that `DIE_IN` names.
"""

import collections
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import BaseModel

from railgraph.machine import (
    END,
    Axiom,
    ControlManager,
    DeterministicRouter,
    Edge,
    Handler,
    Machine,
)
from railgraph.runs import catalog
from railgraph.runs.audit import audit_in
from railgraph.runs.database import Database

PATH = ["reserve", "policy", "pay"]


class Order(BaseModel):
    number: int
    log: str
    reserved: int = 0
    paid: int = 0


def logged(name, field):
    def handler(order, idempotency_key):
        with open(order.log, "a") as log:
            log.write(f"{order.number} {name} {idempotency_key}\n")
        if os.environ.get("DIE_IN") == name:
            os.kill(os.getpid(), signal.SIGKILL)
        return {field: getattr(order, field) + order.number}

    return Handler(name, handler, writes=field)


machine = Machine(
    "ledger",
    state=Order,
    entry="reserve",
    nodes=[
        logged("reserve", "reserved"),
        DeterministicRouter("policy", rules=[(lambda s: s.reserved == s.number, "pay")]),
        logged("pay", "paid"),
    ],
    edges=[Edge("reserve", "policy"), Edge("pay", END)],
    axioms=[Axiom("only what was reserved", lambda s: s.paid <= s.reserved)],
)


def crowd(url, key, log, runs, clients):
    """The seconds that the runs took. Each client has its own connection."""

    def client(first):
        manager = ControlManager(machine, url=url, api_key=key)
        for number in range(first, runs + 1, clients):
            outcome = manager.run({"number": number, "log": str(log)}, run_id=f"order-{number}")
            assert (outcome.path, outcome.state.paid) == (PATH, number)

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(1, clients + 1)))
    return time.perf_counter() - began


def tally(db, log, runs):
    """What is lost and what is doubled, of the commits in the database and of the effects."""
    database, commits = Database(db), collections.Counter()
    for record in catalog.list_runs(database, ["completed"]):
        (audit := audit_in(catalog.read_run(database, record.id).entries)).verify()
        commits.update((int(record.id.rpartition("-")[2]), node) for node in audit.path)
    lines = map(str.split, Path(log).read_text().splitlines())
    effects = collections.Counter((int(number), name) for number, name, _ in lines)
    due = collections.Counter((number, node) for number in range(1, runs + 1) for node in PATH)
    handled = collections.Counter(step for step in due if step[1] != "policy")
    return {
        "commits": commits.total(),
        "lost": (due - commits).total() + (handled - effects).total(),
        "doubled": (commits - due).total() + (effects - handled).total(),
    }


if __name__ == "__main__":
    ControlManager(machine).run({"number": 1, "log": sys.argv[1]}, run_id="order-1")
