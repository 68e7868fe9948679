"""Steps that log their calls and wait for one another, so that no test needs a clock."""

import collections
import inspect
import threading

from railgraph import Construct, Node

GLANCE, PATIENCE = 0.15, 20


class Stage:
    def __init__(self):
        self.calls = []
        self._seen = collections.defaultdict(threading.Event)

    def log(self, name):
        self.calls.append(name)
        self._seen.setdefault(name, threading.Event()).set()

    def sees(self, name, seconds=PATIENCE):
        return self._seen.setdefault(name, threading.Event()).wait(seconds)

    def step(self, name, *inputs, does=None, pure=True):
        """Its output is that of `does`, or else a text that holds its inputs."""

        def fn(**given):
            self.log(name)
            return does() if does else f"{name}({','.join(map(str, given.values()))})"

        kind = inspect.Parameter.KEYWORD_ONLY
        fn.__signature__ = inspect.Signature([inspect.Parameter(one, kind) for one in inputs])
        return Node(name, fn=fn, inputs=list(inputs), pure=pure)

    def race(self, slow, *, quick=None, later=None):
        """`slow` is beside `quick`, and `later` needs only `quick`."""
        nodes = [
            self.step("slow", "x", does=slow, pure=False),
            quick or self.step("quick", "x"),
            later or self.step("later", "quick"),
        ]
        return Construct("race", nodes=nodes)
