"""Time of a durable step, times by hand

Both sides sync each step to disk before the next begins. The graph by hand has LangGraph's own
saver, and a state key for each node, as railgraph's does, or just one key.
"""

import contextlib
import functools
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from postgres import Postgres

from railgraph import run
from sides.chains import GIVEN, SERDE, chain_functions, hand_chain, our_chain, stored_by_hand
from sides.figures import Figure
from sides.timing import medians

ROUNDS = {5: 25, 100: 5}
"""By the length of the chain."""
SIZES = {"20 B": 20, "10 kB": 10_000}
_FULL = 2


@contextlib.contextmanager
def sqlite() -> Iterator[tuple[Any, Any]]:
    # The system's folder for temporary files may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        connection = sqlite3.connect(Path(folder, "hand.db"), check_same_thread=False)
        with contextlib.closing(connection):
            saver = SqliteSaver(connection, serde=SERDE)
            saver.setup()
            assert connection.execute("PRAGMA synchronous").fetchone() == (_FULL,)
            yield Path(folder, "ours.db"), saver


@contextlib.contextmanager
def postgresql() -> Iterator[tuple[Any, Any]]:
    with Postgres(syncs=True) as server:
        with psycopg.connect(url := server.fresh()) as connection:
            for setting in ("fsync", "synchronous_commit"):
                assert connection.execute(f"SHOW {setting}").fetchone() == ("on",)
        with PostgresSaver.from_conn_string(url) as saver:
            saver.serde = SERDE
            saver.setup()
            yield server.fresh(), saver


def compare(label: str, db: Any, saver: Any, steps: int, size: int) -> Figure:
    functions = chain_functions(steps, size)
    hands = (hand_chain(functions, saver, one_key=one_key) for one_key in (False, True))
    a, b, c = medians(
        ROUNDS[steps],
        time.perf_counter,
        functools.partial(run, our_chain(functions, db=db), GIVEN),
        *(functools.partial(stored_by_hand, graph) for graph in hands),
    )
    detail = (
        f"{steps / a:.0f} steps a second, by hand {steps / b:.0f}, with one key {steps / c:.0f}"
    )
    return Figure(label, a / b, 1, 1, detail)


def measure() -> Iterator[Figure]:
    for name, opened in (("SQLite", sqlite), ("PostgreSQL", postgresql)):
        with opened() as (db, saver):
            for steps in ROUNDS:
                for payload, size in SIZES.items():
                    yield compare(f"{name}, {steps} steps of {payload}", db, saver, steps, size)
