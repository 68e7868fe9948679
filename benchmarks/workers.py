"""Workers on one machine: 2,000 runs while they are killed, and throughput on 1, 2 and 4 of them.

It needs `temporal` and PostgreSQL. For throughput the model is OpenAI's client, on loopback.
"""

import argparse
import contextlib
import multiprocessing
import os
import random
import re
import socket
import statistics
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import psycopg
from loopback import Loopback, Say
from postgres import Postgres
from temporal import Temporal

from railgraph import Construct, Edit, Reject, compile, node
from railgraph.runs.history import read_history
from railgraph.testing import Call, ScriptedModel
from railgraph.workers import Client, Worker

SPAWN = multiprocessing.get_context("forkserver")
SPAWN.set_forkserver_preload(
    ["psycopg", "sqlalchemy.dialects.postgresql", "genai_prices.data", "langchain_openai"]
    + [
        f"railgraph.{name}"
        for name in (
            "workers",
            "testing",
            "engine.compiler",
            "runs.checkpoints",
            "pipeline.decorator",
        )
    ]
)


def note(line):
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(f"{line}\n")


def pay(order: int) -> str:
    """Pay an order. To do so twice pays twice."""
    note(f"paid {order}")
    time.sleep(0.05)
    return "a receipt"


@node
def check(order: int) -> int:
    note(f"check {order}")
    return order


@node(mode="act", prompt="Pay {{ check }}", tools=[pay])
def settle(check: int) -> str: ...


@node
def close(order: int, settle: str) -> int:
    note(f"close {order}")
    return order


@node(prompt="Sum up {{ order }}")
def summary(order: int) -> str: ...


def reply(prompt):
    time.sleep(0.2)
    order = int(re.search(r"Pay (\d+)", prompt)[1])
    return "done" if "receipt" in prompt else Call("pay", order=order)


PIPELINES = {"payments": [check, settle, close], "summaries": [summary]}


def graph_of(name, url, model):
    return compile(Construct(name, nodes=PIPELINES[name]), models=model, db=url)


def serve(name, address, url, jobs, environment, ready):
    os.environ.update(environment)
    # As on machines of their own, of whose deaths the others know only from the lease.
    socket.gethostname = lambda: f"machine-{os.getpid()}"
    graph = graph_of(name, url, ScriptedModel({"": reply}) if name == "payments" else "openai:x")
    Worker(graph, address, jobs=jobs, log=lambda _: ready and ready.set()).serve()


@contextlib.contextmanager
def fleet(name, temporal, url, jobs, environment, count):
    def add(ready=None):
        given = name, temporal.address, url, jobs, environment, ready
        (process := SPAWN.Process(target=serve, args=given)).start()
        return process

    signs = [SPAWN.Event() for _ in range(count)]
    processes = [*map(add, signs)]
    try:
        assert all(sign.wait(300) for sign in signs)
        yield processes, add
    finally:
        for process in processes:
            process.kill()
            process.join()


def start_all(client, orders, prefix):
    with ThreadPoolExecutor(4) as pool:
        return [*pool.map(lambda n: client.start({"order": n}, run_id=f"{prefix}{n}"), orders)]


def under_fire(temporal, postgres, count, every):
    url, chance, kills, is_over = postgres.fresh(), random.Random(0), [], threading.Event()
    graph = graph_of("payments", url, ScriptedModel({}))
    client, doubts = Client(graph, temporal.address, log=print), Counter()
    with tempfile.NamedTemporaryFile() as file:
        ledger, environment = Path(file.name), {"LEDGER": file.name}
        with fleet("payments", temporal, url, 8, environment, 4) as (processes, add):

            def kill():
                while not is_over.wait(every):
                    processes[at := chance.randrange(4)].kill()
                    kills.append(time.time())
                    processes[at].join()
                    processes[at] = add()

            began = time.monotonic()
            (killer := threading.Thread(target=kill)).start()
            try:
                left, ended, outage = start_all(client, range(count), ""), Counter(), None
                while left:
                    waiting, left = left, []
                    for run_id in client.as_ended(waiting):
                        result = client.result(run_id)
                        for question in result.pending:  # the ledger knows what the journal cannot
                            is_paid = f"paid {run_id}" in ledger.read_text().splitlines()
                            doubts[is_paid] += 1
                            client.resume(
                                run_id, {question: Edit("a receipt") if is_paid else Reject()}
                            )
                            left.append(run_id)
                        if not result.pending:
                            ended[result.status, result.get("close") == int(run_id)] += 1
                        if outage is None and ended.total() >= count // 3:
                            down, behind = time.time(), ledger.read_text().count("close")
                            with temporal.killed():
                                time.sleep(3)
                            outage = down, time.time()
            finally:
                is_over.set()
                killer.join()
        seconds, lines = time.monotonic() - began, ledger.read_text().splitlines()
    steps = defaultdict(list)
    for name, order in map(str.split, lines):
        steps[order].append(["check", "paid", "close"].index(name))
    paid = Counter(steps[str(order)].count(1) for order in range(count))
    takeovers = [*_takeovers(graph.plan.db, count, kills)]
    calm = [b - a for a, b in takeovers if b < outage[0] or a > outage[1]]
    figures = {
        "runs that completed with the right output": f"{ended['completed', True]} of {count}",
        "seconds": round(seconds),
        "workers killed": len(kills),
        "seconds without Temporal": f"{outage[1] - outage[0]:.0f}, after {behind} runs",
        "orders by how often they were paid": dict(paid),
        "runs that went back to a finished step": sum(one != sorted(one) for one in steps.values()),
        "writes in doubt, made and not made": (doubts[True], doubts[False]),
        "takeovers": len(takeovers),
        "seconds to a takeover, median and most": (
            round(statistics.median(calm), 1),
            round(max(calm), 1),
        ),
        "the most, across Temporal's restart too": round(max(b - a for a, b in takeovers), 1),
    }
    for name, figure in figures.items():
        print(f"{name}: {figure}")
    assert paid == {1: count} and ended["completed", True] == count


def _takeovers(db, count, kills):
    """From the first kill after a lost spell's last sign of life, to the spell after it."""
    for order in range(count):
        root = read_history(db, str(order)).root
        for lost, taken in zip(root.spells, root.spells[1:], strict=False):
            if lost.status == "interrupted":
                starts = (one.start for step in root.walk() for one in step.spells)
                last = max(start for start in starts if start < taken.start)
                yield next((at for at in kills if last - 0.1 < at < taken.start), last), taken.start


def takeover(temporal, postgres, count=160, every=12.0):
    """The queue is long, but the processors are not busy."""
    url, kills = postgres.fresh(), []
    client = Client(graph := graph_of("summaries", url, ScriptedModel({})), temporal.address)
    with (
        Loopback(lambda request: Say("fine", delay=6.0)) as model,
        fleet("summaries", temporal, url, 4, model.env, 4) as (processes, add),
    ):
        ids = start_all(client, range(count), "")
        for at in range(4):
            time.sleep(every if kills else 2)
            processes[at].kill()
            kills.append(time.time())
            processes[at].join()
            processes[at] = add()
        assert all(client.result(one)["summary"] == "fine" for one in ids)
    waits = [taken - lost for lost, taken in _takeovers(graph.plan.db, count, kills)]
    middle, most = statistics.median(waits), max(waits)
    print(f"{len(waits)} takeovers after 4 kills: median {middle:.1f} s, at most {most:.1f} s")
    assert most <= 30


def throughput(temporal, postgres, count=48, jobs=4, wait=6.0):
    def used(url, processes):
        with psycopg.connect(url) as connection:
            [checkpointer] = connection.execute(
                "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
            ).fetchone()
            [writes] = connection.execute("SELECT txid_current()").fetchone()
        server = psutil.Process(checkpointer).parent()
        groups = {
            "workers": [psutil.Process(one.pid) for one in processes],
            "Temporal": [psutil.Process(temporal.process.pid)],
            "PostgreSQL": [server, *server.children()],
        }
        spent = Counter({"commits": writes})
        for name, group in groups.items():
            for one in group:
                with contextlib.suppress(psutil.NoSuchProcess):
                    spent[f"ms of CPU in {name}"] += 1000 * sum(one.cpu_times()[:4])
        return spent

    rates = {}
    with Loopback(lambda request: Say("fine", delay=wait)) as model:
        for size in (1, 2, 4):
            url = postgres.fresh()
            client = Client(graph_of("summaries", url, ScriptedModel({})), temporal.address)
            with fleet("summaries", temporal, url, jobs, model.env, size) as (processes, _):
                [*client.as_ended(start_all(client, range(size * jobs), "warm-"))]
                before, began = used(url, processes), time.monotonic()
                ids = [*client.as_ended(start_all(client, range(count), ""))]
                rates[size] = count / (time.monotonic() - began)
                spent = used(url, processes) - before
            assert all(client.result(one)["summary"] == "fine" for one in ids)
            each = ", ".join(f"{total / count:.1f} {name}" for name, total in spent.items())
            print(
                f"{size} workers: {rates[size]:.2f} runs a second of {size * jobs / wait:.2f}, "
                f"{rates[size] / rates[1]:.2f} times one worker; a run took {each}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["kills", "takeover", "throughput"])
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--kill-every", type=float, default=4.0, metavar="SECONDS")
    asked = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        del os.environ[name]
    os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull
    with Temporal() as temporal_server, Postgres() as postgres_server:
        if asked.only in (None, "throughput"):
            throughput(temporal_server, postgres_server)
        if asked.only in (None, "takeover"):
            takeover(temporal_server, postgres_server)
        if asked.only in (None, "kills"):
            under_fire(temporal_server, postgres_server, asked.runs, asked.kill_every)
