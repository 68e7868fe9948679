"""A fork of a flow goes through forward() again, and takes its calls from the origin."""

import itertools
import os
import threading
from collections import Counter
from typing import Annotated

import pytest
from forward_grammar import bodies
from forward_twins import INPUTS, Twins
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from recorded import Recorded

from railgraph import (
    Approve,
    CompileError,
    Construct,
    EffectError,
    ForwardConstruct,
    FromContext,
    Node,
    NodeError,
    Operator,
    compile,
    fork,
    resume,
    run,
)
from railgraph.engine.forks.plans import plan_fork

COUNT = int(os.environ.get("FORKED_FLOWS", 25))
made = []


@pytest.fixture
def file(tmp_path):
    made.clear()
    return tmp_path / "runs.db"


def step(x: int) -> int:
    made.append(x)
    return x + 1


def test_one_pass_of_a_while_is_edited_and_the_fork_can_pause_and_go_on(file):
    class Counting(ForwardConstruct):
        up = Node(fn=step, pure=True)
        check = Node(fn=lambda x: x, outputs=int) | Operator()

        def forward(self, x: int) -> int:
            x = self.check(x)
            while x < 5:
                x = self.up(x)
            x = self.check(x)
            return self.up(x * 10)

    graph = compile(Counting(), db=file)
    result = run(graph, {"x": 0}, run_id="a")
    while result.pending:
        result = resume(graph, "a", {result.pending[0]: Approve()})
    made.clear()
    [question] = fork(graph, "a", "up@2", value=4, fork_id="b", repeat_effects=True).pending
    assert resume(graph, "b", {question: Approve()})["output"] == 51
    assert made == [4, 50]


def test_one_call_of_a_parallel_loop_is_edited(file):
    class Twice(ForwardConstruct):
        one, two = Node(fn=step), Node(fn=step)

        def forward(self, xs: list[int]) -> list[int]:
            return [self.two(self.one(x) * 10) for x in xs]

    graph = compile(Twice(), db=file)
    assert run(graph, {"xs": [1, 2, 3]}, run_id="a", max_concurrency=1)["output"] == [21, 31, 41]
    made.clear()
    with pytest.raises(EffectError) as caught:
        fork(graph, "a", "one[1]", value=7)
    assert caught.value.effects == ["`two[1]` is Python code that is not declared pure"]
    assert fork(graph, "a", "one[1]", value=7, repeat_effects=True)["output"] == [21, 71, 41]
    assert made == [70]


def test_an_effect_of_the_methods_own_code_is_named(file):
    class Mailing(ForwardConstruct):
        up = Node(fn=step, pure=True)

        def forward(self, x: int) -> int:
            step(len(str(x)))
            return self.up(x)

    graph = compile(Mailing(), db=file)
    run(graph, {"x": 1}, run_id="a")
    with pytest.raises(EffectError, match=r"forward\(\) of `\w+` calls `step`"):
        fork(graph, "a", "up", value=1)


@pytest.mark.parametrize("way", ["argument", "branch", "items"])
def test_a_method_that_does_not_do_the_same_again_fails_the_fork_and_repeats_nothing(file, way):
    draws = itertools.count()

    class Restless(ForwardConstruct):
        first, other, last = Node(fn=step), Node(fn=step), Node(fn=step)

        def forward(self, way: str) -> int:
            drawn = next(draws)
            try:
                if way == "branch" and drawn:
                    self.other(1)
                self.first(drawn if way == "argument" else 0)
            except Exception:
                self.other(2)
            return sum([self.last(x) for x in range(2 - drawn * (way == "items"))])

    graph = compile(Restless(), db=file)
    run(graph, {"way": way}, run_id="a")
    made.clear()
    with pytest.raises(NodeError, match=r"than (in )?the run that was forked"):
        fork(graph, "a", "last[1]", value=5, repeat_effects=True)
    assert made == []


def test_a_call_that_changed_its_argument_is_made_again_and_said_to_be(file):
    def push(xs: list[int]) -> int:
        xs.append(len(xs))
        return len(xs)

    class Growing(ForwardConstruct):
        grow, up = Node(fn=push), Node(fn=step)

        def forward(self) -> list[int]:
            xs = [0]
            self.grow(xs)
            return [*xs, self.up(5)]

    graph = compile(Growing(), db=file)
    run(graph, run_id="a")
    assert plan_fork(graph, "a", "up", 9).effects == [
        "`grow` is Python code that is not declared pure"
    ]
    assert fork(graph, "a", "up", value=9, repeat_effects=True)["output"] == [0, 1, 9]


@pytest.mark.parametrize("is_storable", [True, False])
def test_an_error_that_was_caught_is_caught_again_also_in_a_fork_of_the_fork(
    file, is_storable, monkeypatch
):
    monkeypatch.setenv("SHOP_API_KEY", "0123456789")

    def flaky(x: int) -> int:
        made.append("flaky")
        raise TimeoutError("down" if is_storable else "no such key: 0123456789")

    class Patient(ForwardConstruct):
        risky, spare, last = Node(fn=flaky), Node(fn=step), Node(fn=step)

        def forward(self) -> list[int]:
            try:
                x = self.risky(1)
            except TimeoutError:
                x = self.spare(1)
            return [x, self.last(x)]

    graph = compile(Patient(), db=file)
    run(graph, run_id="a")
    made.clear()
    assert len(plan_fork(graph, "a", "last", 9).effects) == (not is_storable)
    assert fork(graph, "a", "last", value=9, fork_id="b", repeat_effects=True)["output"] == [2, 9]
    assert fork(graph, "b", "spare", value=4, repeat_effects=True)["output"] == [4, 5]
    assert made == ([4] if is_storable else ["flaky", "flaky", 4])


def test_a_change_to_a_resource_and_the_code_of_a_flow_that_called_nothing_are_named(file):
    class Inner(ForwardConstruct):
        up = Node(fn=step, pure=True)

        def forward(self, x: int) -> int:
            return self.up(x) if x > 99 else step(x)

    class Paying(ForwardConstruct):
        price, inner = Node(fn=step, pure=True), Construct("inner", nodes=[Inner()])

        def forward(self, log: Annotated[list, FromContext]) -> int:
            own = [self.price(1)]
            own.append(0)
            log.append(own[0])
            return self.inner(own[0])

    graph = compile(Paying(), db=file)
    run(graph, run_id="a", context={"log": []})
    said = [effect.partition(" calls ")[2] for effect in plan_fork(graph, "a", "price", 5).effects]
    assert said == ["`log.append`", "`step`"]


def test_the_order_of_a_list_counts_among_a_calls_arguments(file):
    words = ["go", "reset"]

    class Turning(ForwardConstruct):
        join, last = Node(fn=lambda xs: " ".join(xs), outputs=str), Node(fn=step)

        def forward(self) -> str:
            return f"{self.join(list(words))} {self.last(1)}"

    run(graph := compile(Turning(), db=file), run_id="a")
    words.reverse()
    with pytest.raises(NodeError, match="another `xs`"):
        fork(graph, "a", "last", value=1, repeat_effects=True)


def test_a_field_of_a_resource_is_not_stored_as_a_calls_input(file):
    class Fetching(ForwardConstruct):
        fetch = Node(fn=lambda dsn: len(dsn), outputs=int)

        def forward(self, conf: Annotated[dict, FromContext]) -> int:
            return self.fetch(conf["dsn"])

    context = {"conf": {"dsn": "password=hunter2hunter2"}}
    run(compile(Fetching(), db=file), run_id="a", context=context)
    assert Recorded(file, "a").content("fetch").inputs == {"dsn": "[context: conf]"}
    assert not any(b"hunter2" in path.read_bytes() for path in file.parent.iterdir())


def test_calls_of_one_node_that_ran_at_once_keep_their_own_outputs(file):
    together = threading.Barrier(2, timeout=30)

    def slow(x: int) -> int:
        together.wait()
        return x + 1

    class Both(ForwardConstruct):
        up = Node(fn=slow, pure=True)

        def forward(self) -> list[int]:
            one = self.up(1)
            two = self.up(10)
            return [one, two]

    graph = compile(Both(), db=file)
    run(graph, run_id="a")
    assert fork(graph, "a", "up#2", value=0)["output"] == [2, 0]


def test_a_fork_of_a_generated_flow_ends_as_its_origin_did_and_repeats_only_what_it_names(file):
    counts = Counter()

    @seed(9)
    @settings(
        max_examples=COUNT,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(bodies())
    def compare(drawn):
        twins, (n, items) = Twins(*drawn), INPUTS[1]
        note(drawn[0])
        if len(twins.in_python(twins.plain, n, items).calls) > 60:
            return
        try:
            graph = compile(instance := twins.ours(), db=file)
        except CompileError:
            return
        counts["runs"] += 1
        name = f"run {counts['runs']}"
        origin = twins.observed(lambda: run(graph, {"n": n, "items": items}, run_id=name)["output"])
        seen = Recorded(file, name)
        if "cannot be stored" in origin.ending or not seen.steps:
            return
        for address in {[*seen.steps][at] for at in (0, len(seen.steps) // 2, -1)}:
            instance.__init__()
            planned = plan_fork(graph, name, address)
            found = twins.observed(lambda: resume(graph, planned.store())["output"])  # noqa: B023
            assert found.ending == origin.ending, address
            repeated = [call for call in found.calls if call in origin.calls and call[0] != "note"]
            assert len(repeated) <= len(planned.again) or origin.ending.startswith("raises")
            assert planned.effects or not found.calls
            counts.update(forks=1, saved=len(found.calls) < len(origin.calls))

    compare()
    assert counts["forks"] > COUNT and counts["saved"] > COUNT / 2
