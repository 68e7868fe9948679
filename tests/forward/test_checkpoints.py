"""A checkpoint falls between calls, and a run goes on from it without repeating one."""

import json
import subprocess
import sys
import threading
from typing import Annotated

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from railgraph import (
    ChangedError,
    Construct,
    ForwardConstruct,
    FromContext,
    Node,
    NodeError,
    compile,
    run,
)

THREAD = {"configurable": {"thread_id": "t"}}

PROGRAM = """
import dataclasses, decimal, json, os, sqlite3, sys
from langgraph.checkpoint.sqlite import SqliteSaver
from railgraph import ForwardConstruct, Node, compile

@dataclasses.dataclass
class Tally:
    seen: list
    pair: tuple

class Refused(Exception):
    def __init__(self, code, *, why):
        self.code, self.why = code, why

def work(n: int) -> int:
    if str(n) == sys.argv[1]:
        os._exit(9)
    print(n, flush=True)
    if n == 2:
        raise Refused(n, why="even")
    return n * 10

class Flow(ForwardConstruct):
    step = Node(fn=work)

    def __init__(self):
        self.log, self.last = [], None

    def forward(self, count: int):
        from colorsys import rgb_to_hsv
        tally = Tally([], (decimal.Decimal("1.5"), {3}))
        alias, show = tally.seen, lambda: repr(tally)
        for n in range(count):
            try:
                alias.append(self.step(n + len(alias) * 0))
            except Refused as error:
                self.last = self.step(20)
                self.log.append((error.code, error.why))
        return show(), self.log, self.last, rgb_to_hsv(0, 0, 0)

saver = SqliteSaver(sqlite3.connect("runs.db", check_same_thread=False))
given = None if sys.argv[2:] else {"count": 5}
config = {"configurable": {"thread_id": "t"}}
graph = compile(Flow(), checkpointer=saver)
print(json.dumps(graph.invoke(given, config, durability="sync")["output"]))
"""


def test_a_killed_run_goes_on_in_other_processes(tmp_path):
    (tmp_path / "flow.py").write_text(PROGRAM)

    def start(*arguments):
        command = [sys.executable, "flow.py", *arguments]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ended.returncode in (0, 9), ended.stderr
        return ended.stdout.splitlines()

    *calls, output = start("20") + start("4", "again") + start("-", "again")
    assert calls == ["0", "1", "2", "20", "3", "4"]
    tally = "Tally(seen=[0, 10, 30, 40], pair=(Decimal('1.5'), {3}))"
    assert json.loads(output) == [tally, [[2, "even"]], 200, [0, 0, 0]]


def saved(flow):
    return compile(flow, checkpointer=InMemorySaver())


def test_a_local_that_cannot_be_stored_is_named(go):
    class Holding(ForwardConstruct):
        step = Node(fn=abs)

        def forward(self, n: int):
            brief, guard = threading.Lock(), threading.Lock()
            n = self.step(n + brief.locked())
            return self.step(n), guard.locked()

    assert go(compile(Holding()), -1)["output"] == (1, False)
    with pytest.raises(NodeError, match=r": `guard` cannot be stored in the checkpoint"):
        go(saved(Holding()), -1)


def test_resources_and_attributes_are_not_stored_but_found_again():
    class Holding(ForwardConstruct):
        step = Node(fn=abs)
        lock = threading.Lock()

        def forward(self, n: int, other: Annotated[object, FromContext]):
            mine = self.lock
            return self.step(self.step(n)), mine is self.lock, id(other)

    graph, first, second = saved(Holding()), threading.Lock(), threading.Lock()
    graph.invoke({"n": -1}, THREAD, context={"other": first}, interrupt_after=["step"])
    assert graph.invoke(None, THREAD, context={"other": second})["output"] == (1, True, id(second))


def test_a_call_is_kept_when_the_code_after_it_fails():
    calls, table = [], {}

    class Fragile(ForwardConstruct):
        paid = Node(fn=lambda n: calls.append(n) or n)

        def forward(self, n: int):
            return table[self.paid(n)]

    graph = saved(Fragile())
    with pytest.raises(NodeError, match="KeyError"):
        run(graph, 1, run_id="t")
    table[1] = "mended"
    assert graph.invoke(None, THREAD)["output"] == "mended"
    assert calls == [1]


def test_a_parallel_loop_repeats_only_the_call_that_failed():
    calls, broken, together = [], {2}, threading.Barrier(4, timeout=20)

    def work(n: int) -> int:
        calls.append(n)
        if broken:
            together.wait()
        return 1 // (n not in broken) + n

    class Fan(ForwardConstruct):
        step = Node(fn=work)

        def forward(self):
            return [self.step(n) for n in range(4)]

    graph = saved(Fan())
    with pytest.raises(NodeError, match="ZeroDivisionError"):
        run(graph, run_id="t")
    broken.clear()
    assert graph.invoke(None, THREAD)["output"] == [1, 2, 3, 4]
    assert sorted(calls) == [0, 1, 2, 2, 3]


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_pause_in_a_node_or_between_calls_repeats_no_call(is_nested):
    calls = []

    class Asking(ForwardConstruct, name="output"):
        paid = Node(fn=lambda n: calls.append(n) or n + 1)
        review = Node(fn=lambda n: interrupt(f"keep {n}?"))

        def forward(self, n: int):
            try:
                kept = self.review(self.paid(n))
                return kept, self.paid(n + 1), interrupt("and then?")
            except BaseException:
                return "a pause is no exception"

    graph = saved(Construct("outer", nodes=[Asking()]) if is_nested else Asking())
    assert [one.payload for one in run(graph, 1, run_id="t").pending] == ["keep 2?"]
    [question] = graph.invoke(Command(resume="yes"), THREAD)["__interrupt__"]
    assert question.value == "and then?"
    assert graph.invoke(Command(resume="stop"), THREAD)["output"] == ("yes", 3, "stop")
    assert calls == [1, 2]


def test_a_thread_can_be_run_again_and_replayed_from_its_history():
    class Sum(ForwardConstruct):
        step = Node(fn=lambda n: n + 1)

        def forward(self, n: int):
            seen = []
            while n < 3:
                seen.append(n := self.step(n))
            return seen

    graph = saved(Sum())
    assert graph.invoke({"n": 0}, THREAD)["output"] == [1, 2, 3]
    for state in list(graph.get_state_history(THREAD))[1:-1]:
        assert graph.invoke(None, state.config)["output"] == [1, 2, 3]
    assert graph.invoke({"n": 2}, THREAD)["output"] == [3]


def test_a_checkpoint_of_another_shape_is_refused():
    class Before(ForwardConstruct):
        step = Node(fn=abs)

        def forward(self, n: int):
            return self.step(self.step(n))

    class After(Before):
        def forward(self, n: int):
            n = self.step(n)
            return self.step(n) if n else 0

    saver = InMemorySaver()
    compile(Before(), checkpointer=saver).invoke({"n": 1}, THREAD, interrupt_after=["step"])
    with pytest.raises(ChangedError, match="its calls, branches or loops"):
        compile(After(), checkpointer=saver).invoke(None, THREAD)
