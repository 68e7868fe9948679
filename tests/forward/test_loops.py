"""Which loops fan out, that they really do, and how they fail."""

import itertools
import threading
import time
from collections import defaultdict

import pytest
from forward_twins import Twins

from railgraph import ForwardConstruct, LoopLimitError, Node, NodeError, compile, run
from railgraph.ir.printer import to_text
from railgraph.testing import ScriptedModel

PARALLEL = [
    "out = []\nfor v in items:\n    out.append(self.inc(v))\nreturn out",
    "out = []\nfor v in items:\n    w = self.inc(v)\n    out.append(self.mix(w, n))\nreturn out",
    "out = []\nfor v in items:\n    if self.even(v):\n        out.append(self.inc(v))\nreturn out",
    "out = {}\nfor i, v in enumerate(items):\n    out[i] = self.inc(v)\nreturn out",
    "out = set()\nfor v in items:\n    out.add(self.inc(v))\nreturn sorted(out)",
    "total = 0\nfor v in items:\n    total += self.inc(v)\nreturn total",
    "out = []\nfor v in items:\n    out += self.split(v)\nreturn out",
    "best = 0\nfor v in items:\n    best = max(best, self.inc(v))\nreturn best",
    "out = []\nfor v in items:\n    try:\n        out.append(self.risky(v))\n"
    "    except Oops as error:\n        out.append(str(error))\nreturn out",
    "return [self.inc(v) for v in items if self.even(v)]",
    "return {v: self.inner(self.pure(v)) for v in self.split(n)}",
    "return [[self.mix(v, w) for w in items] for v in items]",
    "table = {0: self.inc, 1: self.mix}\nreturn [table[v % 2](v) for v in items]",
    "return [step(n) for step in (self.inc, self.mix, self.say)]",
    "return max(items, key=self.inc, default=None)",
    "a, b = {}, {}\nfor v in items:\n    a[v] = self.inc(v)\n    b[v] = self.say(v)\nreturn a, b",
    "g = {}\nfor v in items:\n    for w in items:\n        g[v, w] = self.mix(v, w)\nreturn g",
    "g = {}\nfor v in items:\n    g.setdefault(self.even(v), []).append(v)\nreturn g",
    "g = {True: 0, False: 0}\nfor v in items:\n    g[self.even(v)] += v\nreturn g",
    "h = []\ng = {0: h}\nfor v in items:\n    r = self.total(h)\n    g[0] += [r + v]\nreturn g",
    "return sum(self.box(v).value for v in items)",
]
IN_SEQUENCE = {
    "for v in items:\n    n = self.mix(v, n)": "`n` is carried from one iteration to the next",
    "for v in items:\n    if self.even(v):\n        break": "it can end early",
    "out = []\nfor v in items:\n    out.append(self.inc(len(out)))": "changes `out`, and uses it",
    "for v in items:\n    note(self.inc(v))": "`note()` may affect a later iteration",
    "for v in items:\n    self.count += self.inc(v)": "it changes `self.count`, which may be",
    "return [self.push(items, v) for v in (1, 2)]": "`push` changes its argument `xs`",
    "out = items\nfor v in (1, 2):\n    out.append(self.total(items))": "it changes `out`, which",
}


@pytest.mark.parametrize("body", PARALLEL)
def test_independent_iterations_are_planned_in_parallel(body):
    twins = Twins(body)
    assert twins.compare()["parallel"], twins.outline
    assert "in sequence" not in twins.outline


@pytest.mark.parametrize("body", IN_SEQUENCE)
def test_the_outline_says_why_others_are_not(body):
    twins = Twins(body)
    assert not twins.compare()["parallel"]
    assert IN_SEQUENCE[body] in twins.outline


def fan(step, **options):
    class Fan(ForwardConstruct, **options):
        work = step if isinstance(step, Node) else Node(fn=step)

        def forward(self, items: list[int]):
            out = []
            for item in items:
                out.append(self.work(item))
            return out

    return Fan()


def test_the_items_are_under_way_together_and_come_back_in_order(go):
    together, ended = threading.Barrier(4, timeout=20), [threading.Event() for _ in range(5)]
    ended[4].set()

    def last_ends_first(item: int) -> int:
        together.wait()
        assert ended[item + 1].wait(20)
        ended[item].set()
        return item * 10

    assert go(compile(fan(last_ends_first)), [0, 1, 2, 3])["output"] == [0, 10, 20, 30]


def test_the_pairs_of_a_tournament_are_under_way_together(go):
    together = threading.Barrier(3, timeout=20)

    class Tournament(ForwardConstruct):
        judge = Node(fn=lambda a, b: [together.wait(), a + b][1])

        def forward(self):
            return [self.judge(a, b) for a, b in itertools.combinations("abc", 2)]

    assert go(compile(Tournament()))["output"] == ["ab", "ac", "bc"]


def test_the_first_items_error_is_raised_though_a_later_one_came_sooner(go):
    failed = threading.Event()

    def work(item: int) -> int:
        if item == 2:
            failed.set()
            raise KeyError("later")
        assert failed.wait(20)
        return 1 // item

    with pytest.raises(NodeError) as caught:
        go(compile(fan(work)), [1, 0, 2])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert caught.value.path == ("work", "[1]")


def test_act_nodes_keep_their_order(go):
    order = []

    def reply(prompt):
        number = int(prompt.split()[-1])
        time.sleep(0.01 * (3 - number))
        order.append(number)
        return number

    graph = compile(
        fan(Node(mode="act", prompt="Send {{ item }}", outputs=int)),
        models=ScriptedModel({"Send": reply}),
    )
    assert go(graph, [0, 1, 2])["output"] == order == [0, 1, 2]
    assert "in sequence: `work` acts, so its calls keep their order" in to_text(graph.plan.program)


def test_a_class_can_forbid_parallel_loops():
    assert "in sequence" in to_text(compile(fan(abs, parallel=False)).plan.program)


def test_what_is_changed_by_being_read_is_taken_one_at_a_time(go):
    class Lazy(ForwardConstruct):
        size = Node(fn=lambda held, n: len(held) + n)

        def forward(self):
            seen = defaultdict(int)
            return [self.size(seen, seen[key]) for key in "abc"]

    assert go(compile(Lazy()))["output"] == Lazy().forward() == [1, 2, 3]


def test_a_node_that_changes_what_the_items_share_is_an_error_and_not_a_race(go):
    def record(seen: list, item: int) -> int:
        list.append(seen, item)
        return len(seen)

    class Hidden(ForwardConstruct):
        work = Node(fn=record)

        def forward(self):
            seen = []
            return [self.work(seen, item) for item in (1, 2)]

    with pytest.raises(NodeError, match=r"`seen` was changed while .* parallel=False"):
        go(compile(Hidden()))


def counter(**options):
    class Count(ForwardConstruct, **options):
        step = Node(fn=lambda n: n - 1)

        def forward(self, n: int):
            try:
                while n:
                    n = self.step(n)
            except Exception:
                return "caught"
            return n

    return compile(Count())


@pytest.mark.parametrize(("options", "limit"), [({}, 100), ({"max_iterations": 3}, 3)])
def test_a_while_has_a_limit_that_no_handler_hides(options, limit, go):
    graph = counter(**options)
    assert go(graph, limit)["output"] == 0
    with pytest.raises(NodeError, match=f"`while n` did not end within {limit} it") as caught:
        go(graph, limit + 1)
    assert isinstance(caught.value.__cause__, LoopLimitError)


def test_langgraphs_limit_on_steps_does_not_cut_a_loop_short():
    graph = counter(max_iterations=None)
    assert run(graph, 150)["output"] == 0
    assert graph.invoke({"n": 30}, {"recursion_limit": 5})["output"] == 0
