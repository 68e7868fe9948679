"""Makes one method twice, as a `ForwardConstruct` and as a class that owes nothing to railgraph."""

import ast
import asyncio
import builtins
import contextlib
import itertools
import linecache
import sys
import textwrap
import warnings
from collections import Counter
from dataclasses import dataclass, field

from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from railgraph import Construct, Each, ForwardConstruct, Node, NodeError, Oracle, arun, compile, run
from railgraph.ir.printer import to_text


class Box(BaseModel):
    value: int
    tags: list[int]


class Oops(ValueError):
    def __init__(self, code):
        super().__init__(f"oops {code}")
        self.code = code


SOURCE = """
def inc(x: int) -> int:
    log("inc", x)
    return (x + 1) % 9

def risky(x: int) -> int:
    log("risky", x)
    if x % 4 == 3:
        raise Oops(x)
    return x // 2

def mix(x: int, y: int = 5) -> int:
    log("mix", x, y)
    return (2 * x + y) % 7

def even(x: int) -> bool:
    log("even", x)
    return x % 2 == 0

def maybe(x: int) -> int | None:
    log("maybe", x)
    return x if x % 3 else None

def split(x: int) -> list[int]:
    log("split", x)
    return [(x + i) % 5 for i in range(x % 4)]

def box(x: int) -> Box:
    log("box", x)
    return Box(value=x, tags=[x % 3] * (x % 3))

def say(x: int) -> str:
    log("say", x)
    return f"n{x}"

def total(xs: list[int]) -> int:
    log("total", *xs)
    return sum(xs) % 6

def push(xs: list[int], x: int) -> int:
    log("push", *xs, x)
    if len(xs) < 5:
        xs.append(x)
    return len(xs)

def square(x: int) -> int:
    return x * x % 5

def grow(xs, x):
    if len(xs) < 5:
        xs.append(x)

def note(x):
    log("note", x)

def give_up(x):
    raise Oops(x)

def apply(step, x):
    return step(step(x))

class Inner(Base):
    inc, even = made(inc), made(even)

    def forward(self, x: int) -> int:
        return self.inc(x) if self.even(x) else x

class Flow(Base):
    inc, risky, mix, even, maybe = map(made, (inc, risky, mix, even, maybe))
    split, box, say, total, push = map(made, (split, box, say, total, push))
    inner = Inner()
    each, best, piped = modified(square)

    def __init__(self):
        self.base, self.count, self.seen = 3, 0, [1]
        self.table = {0: self.inc, 1: self.risky, 2: self.helper}

    def pure(self, x):
        return (x + self.base) % 5

    def helper(self, x, step=1):
        for i in range(step % 3):
            if self.even(x + i):
                return self.risky(x + i + 1)
        return self.inc(x)

    def forward(self, n: int, items: list[int]):
"""
NODES = {"inc", "risky", "mix", "even", "maybe", "split", "box", "say", "total", "push"}
NODES |= {"inner", "each", "best", "piped", "step"}
HELPERS = {"forward", "helper", "local", "apply"}
INPUTS = [(0, []), (2, [1, 2, 4]), (5, [0, 3, 2])]

_numbers = itertools.count()


class _Awaiting(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        return ast.AsyncFunctionDef(**vars(node)) if node.name in HELPERS else node

    def visit_Call(self, node):
        self.generic_visit(node)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if name in NODES:
            node.func = ast.Attribute(node.func, "acall")
        return ast.Await(node) if name in NODES | HELPERS else node


class _Plain:
    def __init__(self, function):
        self.forward = function

    def __call__(self, *args, **kwargs):
        return self.forward(*args, **kwargs)

    async def acall(self, *args, **kwargs):
        result = self.forward(*args, **kwargs)
        return await result if asyncio.iscoroutine(result) else result


class _PlainBase(_Plain):
    def __init__(self):
        pass


def _plainly_modified(square):
    bodies = (lambda xs: [square(x) for x in xs], square, lambda x: square(square(x)))
    return [_Plain(body) for body in bodies]


def _modified(square):
    return (
        Node(fn=square) | Each(over="xs"),
        Node(fn=square) | Oracle(n=2, merge_fn=max),
        Construct("piped", nodes=[Node("once", fn=square), Node("again", fn=square)]),
    )


@dataclass
class Outcome:
    ending: str
    calls: list
    has_raised: bool = field(compare=False)
    """Whether anything was raised in the method, even if it was caught."""


class Twins:
    def __init__(self, body, is_async=False):
        self.is_async = is_async
        self.source = SOURCE + textwrap.indent(textwrap.dedent(body), " " * 8)
        if is_async:
            self.source = ast.unparse(_Awaiting().visit(ast.parse(self.source)))
        file = f"<twins {next(_numbers)}>"
        linecache.cache[file] = (0, None, self.source.splitlines(keepends=True), file)
        self.calls = []
        with warnings.catch_warnings(action="ignore"):
            code = builtins.compile(self.source, file, "exec")
        shared = {"Box": Box, "Oops": Oops, "suppress": contextlib.suppress, "__name__": __name__}
        shared["log"] = lambda *call: self.calls.append(call)
        plain = {**shared, "Base": _PlainBase, "made": _Plain, "modified": _plainly_modified}
        ours = {**shared, "Base": ForwardConstruct, "modified": _modified}
        ours["made"] = lambda function: Node(fn=function)
        exec(code, plain)
        exec(code, ours)
        self.plain, self.ours = plain["Flow"], ours["Flow"]

    def observed(self, work):
        self.calls, self._has_raised = [], False
        try:
            ending = f"returns {work()!r}"
        except Exception as error:
            cause = error.__cause__ if isinstance(error, NodeError) else error
            ending = f"raises {cause!r}"
        return Outcome(ending, self.calls, self._has_raised)

    def in_python(self, cls, n, items):
        wait = asyncio.run if self.is_async else lambda value: value

        def trace(frame, event, argument):
            if event == "exception" and argument[0] is not StopIteration:
                self._has_raised = True
            return trace if frame.f_code.co_filename.startswith("<twins") else None

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            return self.observed(lambda: wait(cls().forward(n, list(items))))
        finally:
            sys.settrace(before)

    def compile(self):
        self.instance = self.ours()
        self.graph = compile(self.instance)
        self.outline = to_text(self.graph.plan.program)

    def in_graph(self, n, items, *, on_loop=False):
        self.instance.__init__()  # the method may have changed its attributes
        graph, given = self.graph, {"n": n, "items": list(items)}
        go = (lambda: asyncio.run(arun(graph, given))) if on_loop else lambda: run(graph, given)
        return self.observed(lambda: go()["output"])

    def step_by_step(self, n, items):
        """Each step is run from the checkpoint before it, and from nothing else."""
        self.instance.__init__()
        graph = self.graph.builder.compile(InMemorySaver())
        config = {"configurable": {"thread_id": "t"}}

        def work():
            given = {"n": n, "items": list(items)}
            for _ in range(1000):
                for update in graph.stream(given, config, interrupt_after="*"):
                    if "output" in update:
                        return update["output"]["output"]
                given = None
            raise AssertionError("the run makes no progress")

        return self.observed(work)

    def compare(self, inputs=INPUTS):
        """Assert that every way of running it does what Python does, and count what was tried."""
        self.compile()
        counts = Counter(parallel=", in parallel" in self.outline)
        for place, given in enumerate(inputs):
            wanted = self.in_python(self.plain, *given)
            found = self.in_graph(*given, on_loop=place == 1)
            assert_same(found, wanted, counts["parallel"])
            counts.update(runs=1, calls=len(wanted.calls), raised="raises" in wanted.ending[:6])
        assert_same(self.in_python(self.ours, *given), wanted, False)
        found = self.step_by_step(*given)
        if "cannot be stored in the checkpoint" in found.ending:
            return counts + Counter(unstorable=1)
        if wanted.ending.startswith("raises"):  # code that fails between calls is tried again
            for one in (found, wanted):
                one.calls = [call for call in one.calls if call[0] != "note"]
        assert_same(found, wanted, counts["parallel"])
        return counts + Counter(resumed=1)


def assert_same(found, wanted, is_parallel):
    assert found.ending == wanted.ending
    if not is_parallel:
        assert found.calls == wanted.calls
        return
    made, needed = Counter(found.calls), Counter(wanted.calls)
    assert made >= needed if wanted.has_raised else made == needed
    one, other = ([c for c in them.calls if c[0] in ("note", "push")] for them in (found, wanted))
    assert one == other
