"""Nodes and methods that keep state: a loop does not race on it, and a resume does not lose it."""

import functools
import random
import threading
import time
from collections import Counter, deque
from datetime import datetime
from types import SimpleNamespace
from typing import Annotated
from zoneinfo import ZoneInfo

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from railgraph import ForwardConstruct, FromContext, Node, NodeError, compile, run

THREAD = {"configurable": {"thread_id": "t"}}
ITEMS = [0, 1, 2]


def nap(item):
    """Later items end sooner, so that a race shows."""
    time.sleep(0.01 * (3 - item))


class Memory:
    def __init__(self):
        self.seen, self.dice = [], random.Random(1)

    def __call__(self, item):
        nap(item)
        self.add(item)
        return len(self.seen)

    def add(self, item):
        alias = self.seen
        alias.append(item)

    def recite(self, item):
        nap(item)
        self.add(item)
        said = []
        for one in self.seen:
            said.append(str(one))
        return said

    def roll(self, item):
        nap(item)
        return self.dice.random()

    def note(self, item):
        nap(item)
        self.add(item)


def ticket_machine():
    handed_out = 0

    def ticket(item):
        nonlocal handed_out
        nap(item)
        handed_out += 1
        return handed_out

    return ticket


def numbering(function):
    state = {"calls": 0}

    @functools.wraps(function)
    def wrapper(item):
        function(item)
        state["calls"] += 1
        match state["calls"]:
            case 1:
                return "first"
        return "later"

    return wrapper


def through_a_table():
    table = {"memory": Memory()}
    return lambda item: table["memory"].recite(item)


@pytest.mark.parametrize(
    "make",
    [
        lambda: numbering(nap),
        through_a_table,
        lambda: functools.partial(Memory.recite, Memory()),
        ticket_machine,
        Memory,
        lambda: Memory().recite,
        lambda: Memory().roll,
        lambda: functools.partial(Memory().recite),
    ],
)
def test_a_node_whose_output_depends_on_its_past_is_called_in_sequence(make):
    class Fan(ForwardConstruct):
        def __init__(self):
            self.step = Node(fn=make())

        def forward(self):
            return [self.step(item) for item in ITEMS]

    assert run(compile(Fan()))["output"] == Fan().forward()


def test_what_nodes_write_is_in_order_if_anything_reads_it_later():
    class Notes(ForwardConstruct):
        def __init__(self):
            self.memory = memory = Memory()
            self.note, self.report = Node(fn=memory.note), Node(fn=lambda: [*memory.seen])

    class ByANode(Notes):
        def forward(self):
            for item in ITEMS:
                self.note(item)
            return self.report()

    class ByTheMethod(Notes):
        def forward(self):
            for item in ITEMS:
                self.note(item)
            return self.memory.seen

    assert run(compile(ByANode()))["output"] == run(compile(ByTheMethod()))["output"] == ITEMS


def test_an_object_that_the_items_share_and_change_is_used_by_one_at_a_time():
    class InTheItems(ForwardConstruct):
        step = Node(fn=lambda pair: pair[0].recite(pair[1]))

        def forward(self):
            memory = Memory()
            return [self.step(pair) for pair in [(memory, item) for item in ITEMS]]

    class Shared(ForwardConstruct):
        step = Node(fn=lambda memory, item: memory.recite(item))

        def forward(self):
            memory = Memory()
            return [self.step(memory, item) for item in ITEMS]

    for flow in (Shared(), InTheItems()):
        assert run(compile(flow))["output"] == flow.forward()


def test_logs_and_gauges_do_not_keep_a_loop_in_sequence():
    together, lock = threading.Barrier(3, timeout=20), threading.Lock()
    state = {"calls": [], "now": 0, "peak": 0, "factor": 2}

    def step(item, options, log: Annotated[list, FromContext], memory=Memory()):  # noqa: B008
        options = dict(options)
        options["item"] = item
        state["calls"].append(item)
        log.append(item)
        memory.add(item)
        with lock:
            state["now"] += 1
            if state["now"] > state["peak"]:
                state["peak"] = state["now"]
        together.wait()
        return item * state["factor"]

    class Watched(ForwardConstruct):
        work = Node(fn=step)

        def forward(self):
            options = {}
            return [self.work(item, options) for item in ITEMS]

    assert run(compile(Watched()), context={"log": []})["output"] == [0, 2, 4]
    assert state["peak"] == 3


def flaky(on):
    """A node that fails the first time that it is given `on`."""
    failures = iter([ConnectionError("down")])

    def step(item):
        if item == on and (error := next(failures, None)):
            raise error
        return item

    return Node(fn=step)


def resumed(make):
    """The output of a run that fails, and is carried on by another instance."""
    saver = InMemorySaver()
    with pytest.raises(NodeError, match="ConnectionError"):
        run(compile(make(), checkpointer=saver), run_id="t")
    return compile(make(), checkpointer=saver).invoke(None, THREAD)["output"]


def test_attributes_are_restored_on_a_new_instance():
    class Keeping(ForwardConstruct):
        step = flaky(on=2)

        def __init__(self):
            self.memory, self.counts, self.recent = Memory(), Counter(), deque(maxlen=2)
            self.nested = {"log": []}

        def remember(self, item):
            self.memory.add(item)
            self.counts[item % 2] += 1
            self.recent.append(item)
            self.nested["log"].append(item)
            self.__sum = getattr(self, "_Keeping__sum", 0) + item

        def forward(self):
            for item in ITEMS:
                self.remember(self.step(item))
            return repr((self.memory.seen, self.counts, self.recent, self.nested, self.__sum))

    assert resumed(Keeping) == Keeping().forward()


def test_so_are_those_behind_an_alias_a_property_or_a_cache():
    class Hiding(ForwardConstruct):
        step = flaky(on=2)
        tiers = (Memory(), Memory())

        def __init__(self):
            self.state, self.dice, self._count = SimpleNamespace(sum=0), random.Random(1), 0

        @functools.cached_property
        def rolls(self):
            return []

        @property
        def count(self):
            return self._count

        @count.setter
        def count(self, value):
            self._count = value

        def forward(self):
            state, tier = self.state, self.tiers[0]
            for item in ITEMS:
                state.sum += self.step(item)
                self.count += 1
                self.rolls.append(self.dice.random())
            return [state.sum, self.count, self.rolls, tier in self.tiers]

    assert resumed(Hiding) == Hiding().forward()


def test_code_that_runs_again_after_a_pause_does_not_add_twice():
    class Asking(ForwardConstruct):
        step = Node(fn=abs)

        def __init__(self):
            self.log = []

        def forward(self):
            self.log.append(self.step(-1))
            self.log.append(interrupt("more?"))
            return self.log

    graph = compile(Asking(), checkpointer=InMemorySaver())
    assert run(graph, run_id="t").status == "paused"
    assert graph.invoke(Command(resume="no"), THREAD)["output"] == [1, "no"]


def test_a_resume_keeps_what_another_run_has_added_since():
    class Logging(ForwardConstruct):
        step = flaky(on=1)

        def __init__(self):
            self.log = []

        def forward(self, item: int):
            self.log.append(f"begun {item}")
            self.log.append(self.step(item))

    graph = compile(flow := Logging(), checkpointer=InMemorySaver())
    with pytest.raises(NodeError):
        run(graph, 1, run_id="t")
    run(graph, 2)
    graph.invoke(None, THREAD)
    assert flow.log == ["begun 1", "begun 2", 2, 1]


def test_iterators_views_and_zones_come_back_tied_to_what_they_were():
    class Walking(ForwardConstruct):
        step = flaky(on="b")

        def forward(self):
            notes, when = {"a": "", "b": "", "c": ""}, datetime(2026, 1, 1, tzinfo=ZoneInfo("UTC"))
            values = notes.values()
            for key, value in notes.items():
                notes["c"] += self.step(key) + value
            return [*values, when.tzname()]

    assert resumed(Walking) == ["", "", "abcab", "UTC"]


def test_a_call_that_changed_its_item_is_not_taken_from_the_journal():
    broken = {1}

    def finish(job):
        dict.update(job, done=1 // (job["id"] not in broken))

    class Jobs(ForwardConstruct):
        step = Node(fn=finish)

        def forward(self):
            jobs = [{"id": item} for item in ITEMS]
            for job in jobs:
                self.step(job)
            return [job.get("done") for job in jobs]

    graph = compile(Jobs(), checkpointer=InMemorySaver())
    with pytest.raises(NodeError):
        run(graph, run_id="t")
    broken.clear()
    assert graph.invoke(None, THREAD)["output"] == [1, 1, 1]


def test_a_failure_that_cleanup_has_seen_stays_the_nodes_own():
    class Tidy(ForwardConstruct):
        step, tidy = flaky(on=1), Node(fn=abs)

        def forward(self):
            try:
                return self.step(1)
            finally:
                self.tidy(0)

    with pytest.raises(NodeError, match="node `step` failed"):
        resumed(Tidy)


def test_a_plain_object_may_pass_between_calls_but_its_dice_cannot_be_the_stored_result():
    class Plain(ForwardConstruct):
        make, use = Node(fn=lambda: Memory()), Node(fn=lambda memory: memory(0))

        def forward(self, whole: bool):
            memory = self.make()
            return memory if whole else self.use(memory)

    graph = compile(Plain(), checkpointer=InMemorySaver())
    assert run(graph, False)["output"] == 1
    with pytest.raises(NodeError, match=r"its value cannot be stored: `.dice` is a `Random`"):
        run(graph, True)
