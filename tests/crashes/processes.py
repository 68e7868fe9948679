"""Real processes that start in milliseconds: each is forked from one that has done the imports."""

import contextlib
import gc
import importlib
import itertools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

LONGEST_WAIT = 90
"""Seconds. Only a test that has failed waits for this long."""


def until(condition, every=0.005):
    deadline = time.monotonic() + LONGEST_WAIT
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition}"
        time.sleep(every)
    return found


def environment(**more):
    """With the tests on the path, and without the developer's models, keys and tracing."""
    theirs = ("RAILGRAPH_", "OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    paths = filter(None, [str(Path(__file__).parents[1]), kept.get("PYTHONPATH")])
    return kept | {"PYTHONPATH": os.pathsep.join(paths)} | more


class Nursery:
    """The warm parent. It has one thread, which pytest has not, and so it is safe to fork."""

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="railgraph-children-")
        self._numbers = itertools.count()
        self._process = subprocess.Popen(
            [sys.executable, "-c", "from crashes.processes import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment(PYTHONHASHSEED="2"),
            start_new_session=True,  # it outlives a Ctrl-C, so as to end its children
        )
        return self

    def __exit__(self, *details):
        self._process.communicate(timeout=LONGEST_WAIT)
        self._folder.cleanup()

    def start(self, function, *args, **kwargs):
        """Call a function of a module in this folder, in a new process."""
        outcome = Path(self._folder.name, str(next(self._numbers)))
        # pytest has a name of its own for a test's module.
        module = f"crashes.{Path(function.__code__.co_filename).stem}"
        pid = self.ask("start", module, function.__name__, args, kwargs, outcome)
        return Child(self, pid, outcome)

    def call(self, function, *args, **kwargs):
        return self.start(function, *args, **kwargs).result()

    def ask(self, *request):
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


class Child:
    """Once it has ended, it is a zombie until it is waited for."""

    def __init__(self, nursery, pid, outcome):
        self._nursery, self.pid, self._outcome = nursery, pid, outcome
        self._code = None

    def signal(self, number):
        if self._code is None:
            os.kill(self.pid, number)

    def has_ended(self):
        if self._code is None:
            self._code = self._nursery.ask("poll", self.pid)
        return self._code is not None

    def was_killed(self):
        until(self.has_ended)
        return self._code == -signal.SIGKILL

    def outcome(self):
        """What the function returned or raised."""
        until(self.has_ended)
        assert self._code == 0, f"the process ended with {self._code}"
        return pickle.loads(self._outcome.read_bytes())

    def result(self):
        if isinstance(outcome := self.outcome(), BaseException):
            raise outcome
        return outcome


def serve():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    _warm_up()
    children = set()

    def start(module, name, args, kwargs, outcome):
        function = getattr(importlib.import_module(module), name)
        if not (pid := os.fork()):
            replies.close()
            _be_child(lambda: function(*args, **kwargs), outcome)
        children.add(pid)
        return pid

    def poll(pid):
        found, status = os.waitpid(pid, os.WNOHANG)
        children.discard(found)
        return os.waitstatus_to_exitcode(status) if found else None

    def clear():
        while children:
            os.kill(pid := children.pop(), signal.SIGKILL)
            os.waitpid(pid, 0)

    actions = {"start": start, "poll": poll, "clear": clear}
    try:
        with contextlib.suppress(EOFError):
            while True:
                action, *given = pickle.load(sys.stdin.buffer)
                pickle.dump(actions[action](*given), replies)
                replies.flush()
    finally:
        clear()


def _be_child(work, outcome):
    try:
        try:
            found = work()
        except BaseException as error:
            found = error
            error.add_note(traceback.format_exc())
        try:
            data = pickle.dumps(found)
        except pickle.PicklingError:  # as for pytest's own exceptions
            data = pickle.dumps(AssertionError(repr(found)))
        outcome.write_bytes(data)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _warm_up():
    from crashes.shop import Shop

    for name in ("psycopg", "sqlalchemy.dialects.postgresql.psycopg", "psutil"):
        importlib.import_module(name)
    with tempfile.TemporaryDirectory() as folder:
        Shop(Path(folder), f"{folder}/runs.db", lease=1).finish()
        until(lambda: threading.active_count() == 1)
        gc.collect()
    gc.freeze()  # or each child would copy every page, to collect nothing
