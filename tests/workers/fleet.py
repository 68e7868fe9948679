"""Workers in processes of their own, on a pipeline whose steps can be held and counted."""

import multiprocessing
import os
import signal
import time
from collections import Counter
from pathlib import Path

from langgraph.types import interrupt

from railgraph import Construct, compile, node
from railgraph.workers import Worker, tries

LEASE = 2


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def graph_in(folder, url):
    """Each step logs that it began, and waits while a file holds it."""

    def step(name, tag):
        with (folder / "log").open("a") as log:
            log.write(f"{name} {tag}\n")
        while (folder / f"hold {name} {tag}").exists():
            time.sleep(0.02)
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

    return compile(Construct("steps", nodes=[first, second, third]), db=url, lease=LEASE)


def _serve(address, url, folder):
    tries._SUSPECT, tries._MOST = 1, 2
    Worker(graph_in(Path(folder), url), address, grace=0).serve()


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
            process.join()

    def add(self):
        """Forked from a server that has done the imports, which take seconds."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(
            ["railgraph.workers", "railgraph.engine.compiler", "psycopg"]
        )
        self._processes.append(process := context.Process(target=_serve, args=self._given))
        process.start()
        return process

    def hold(self, step):
        (file := self._folder / f"hold {step}").touch()
        return file.unlink

    def began(self):
        return Counter((self._folder / "log").read_text().splitlines())
