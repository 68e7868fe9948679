"""Workers in processes of their own, on a pipeline whose steps can be held and counted."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

from langgraph.types import interrupt

from railgraph import Construct, compile, node
from railgraph.workers import Worker, queues, tries

LONGEST = 120
"""The seconds after which any wait fails its test."""


def until(condition, seconds=LONGEST):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def started(command, **options):
    """It is killed with its children at the end, or when its time is up, which ends any read."""

    def kill():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    options |= {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        (timer := threading.Timer(2 * LONGEST, kill)).start()
        try:
            yield process
        finally:
            timer.cancel()
            kill()


def hastened(self, *given, init=queues.Queue.__init__):
    """Temporal gives a try up soon, but the lease is too long for a busy machine to lose it."""
    init(self, *given)
    self.heartbeat_seconds = 2.0


def graph_in(folder, url, lease=60):
    """Each step logs that it began, and waits while a file holds it."""

    def step(name, tag):
        with (folder / "log").open("a") as log:
            log.write(f"{name} {tag}\n")
        until(lambda: not (folder / f"hold {name} {tag}").exists(), 2 * LONGEST)
        return os.getpid()

    @node
    def first(tag: str) -> int:
        return step("first", tag)

    @node
    def second(tag: str, first: int) -> list[int | str]:
        said = [interrupt("a?")] if tag == "asks" else []
        pid = step("second", tag)
        if tag == "killer":
            os.kill(pid, signal.SIGKILL)
        return [pid, *said, *([interrupt("b?")] if said else [])]

    @node
    def third(tag: str, second: list[int | str]) -> int:
        return step("third", tag)

    return compile(Construct("steps", nodes=[first, second, third]), db=url, lease=lease)


def _serve(address, url, folder, lease):
    queues.Queue.__init__ = hastened
    tries._SUSPECT, tries._MOST = 1, 2
    Worker(graph_in(Path(folder), url, lease), address, grace=0).serve()


class Fleet:
    def __init__(self, address, url, folder):
        self._given, self._folder, self._processes = (address, url, str(folder)), folder, []
        self.graph = graph_in(folder, url)
        (folder / "log").touch()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        for process in self._processes:
            process.kill()
            process.join(LONGEST)

    def add(self, lease=60):
        """Forked from a server that has done the imports, which take seconds."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(
            ["railgraph.workers", "railgraph.engine.compiler", "psycopg"]
        )
        process = context.Process(target=_serve, args=(*self._given, lease))
        self._processes.append(process)
        process.start()
        return process

    def hold(self, step):
        (file := self._folder / f"hold {step}").touch()
        return file.unlink

    def began(self):
        return Counter((self._folder / "log").read_text().splitlines())
