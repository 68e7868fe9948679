"""What starts before its round in a pipeline, and what does not."""

import asyncio
import collections
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from ahead.kit import GLANCE, Stage
from gauge import Gauge
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.types import Command, interrupt

from railgraph import (
    Approve,
    BudgetError,
    Construct,
    Each,
    If,
    Node,
    NodeError,
    Operator,
    Oracle,
    arun,
    compile,
    resume,
    run,
)
from railgraph.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "t"}}
X = {"x": 1}


@pytest.fixture
def stage():
    return Stage()


def test_a_step_starts_while_an_unrelated_one_is_at_work(stage, go):
    graph = compile(stage.race(lambda: stage.sees("later")))
    assert dict(go(graph, X)) == {"slow": True, "quick": "quick(1)", "later": "later(quick(1))"}
    assert sorted(stage.calls) == ["later", "quick", "slow"]


def test_invoke_and_a_nested_pipeline_run_ahead_too(stage):
    assert compile(stage.race(lambda: stage.sees("later"))).invoke(X)["slow"]
    inner = Stage()
    nodes = [*inner.race(lambda: inner.sees("later")).nodes, inner.step("end", "slow")]
    assert run(compile(Construct("outer", [Construct("in", nodes)])), X)["in"] == "end(True)"


@pytest.mark.parametrize("why", ["off", "off for the run", "impure", "act", "pause", "review"])
def test_what_waits_for_its_round(stage, why):
    model = ScriptedModel({"": lambda prompt: stage.log("later") or "done"})
    parts = {
        "impure": {"later": stage.step("later", "quick", pure=False)},
        "act": {"later": Node("later", mode="act", prompt="Do {{ quick }}", outputs=str)},
        "pause": {"quick": stage.step("quick", "x") | Operator(lambda s: False)},
    }.get(why, {})
    pipeline = stage.race(lambda: stage.sees("later", GLANCE), **parts)
    if why == "review":
        slow, *rest = pipeline.nodes
        pipeline = Construct("race", nodes=[slow | Operator(lambda s: False), *rest])
    graph = compile(pipeline, models=model, run_ahead=False if why == "off" else None)
    result = run(graph, X, run_ahead=False if why == "off for the run" else None)
    # Once a review has let its own node pass, what follows that is free to start.
    assert result["slow"] is (why == "pause")
    assert stage.calls.count("later") == 1


@pytest.mark.parametrize(
    "stop",
    [{"interrupt_before": ["later"]}, {"interrupt_after": ["slow"]}, {"interrupt_after": "*"}],
)
def test_nothing_starts_beyond_a_breakpoint(stage, stop):
    graph = compile(stage.race(lambda: stage.sees("later", GLANCE)), checkpointer=InMemorySaver())
    graph.invoke(X, THREAD, **stop)
    assert "later" not in stage.calls
    graph.update_state(THREAD, {"quick": "edited"}, as_node="quick")
    assert graph.invoke(None, THREAD)["later"] == "later(edited)"


def test_a_condition_is_decided_before_its_step(stage):
    later = stage.step("later", "quick") | If(lambda s: stage.log("asked"))
    result = run(compile(stage.race(lambda: stage.sees("asked"), later=later)), X)
    assert result["later"] is None and sorted(stage.calls) == ["asked", "quick", "slow"]


def failing_once(stage, after="later"):
    def slow():
        if stage.calls.count("slow") == 1:
            assert stage.sees(after)
            raise OSError("down")
        return "up"

    return slow


@pytest.mark.parametrize("store", ["saver", "db"])
@pytest.mark.parametrize("is_on", [True, False])
def test_an_early_result_is_not_paid_for_twice(stage, store, is_on, tmp_path, go):
    where = {"checkpointer": InMemorySaver()} if store == "saver" else {"db": tmp_path / "r.db"}
    later = stage.step("later", "quick", does=lambda: time.sleep(0.05) or "paid")
    pipeline = stage.race(failing_once(stage), later=later)
    with pytest.raises(NodeError, match="down") as caught:
        go(compile(pipeline, **where), X, run_id="t")
    assert caught.value.outputs["later"] == "paid"
    assert resume(compile(pipeline, **where), "t", run_ahead=is_on)["later"] == "paid"
    assert collections.Counter(stage.calls) == {"slow": 2, "quick": 1, "later": 1}


KILLED = """
import os, signal, sys, threading
from ahead.kit import Stage
from railgraph import compile, stream
pipeline = Stage().race(threading.Event().wait)
for event in stream(compile(pipeline, db=sys.argv[1]), {"x": 1}, run_id="r"):
    if (event.kind, event.node) == ("node_finished", "later"):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_an_early_result_survives_sigkill(stage, db):
    killed = subprocess.run([sys.executable, "-c", KILLED, db], cwd=Path(__file__).parents[1])
    assert killed.returncode == -9
    assert resume(compile(stage.race(lambda: "up"), db=db), "r")["later"] == "later(quick(1))"
    assert stage.calls == ["slow"]


@pytest.mark.parametrize("store", ["saver", "db"])
def test_a_fork_is_not_given_an_early_result_of_the_old_run(stage, store, tmp_path):
    where = {"checkpointer": InMemorySaver()} if store == "saver" else {"db": tmp_path / "r.db"}
    graph = compile(stage.race(lambda: stage.sees("later")), **where)
    graph.invoke(X, THREAD)
    before = next(one for one in graph.get_state_history(THREAD) if one.next == ("later",))
    fork = graph.update_state(before.config, {"quick": "edited"}, as_node="quick")
    assert graph.invoke(None, fork)["later"] == "later(edited)"
    assert graph.invoke(None, before.config)["later"] == "later(quick(1))"
    assert stage.calls.count("later") == 3


def test_an_early_failure_is_raised_in_its_turn_and_only_made_once(stage, go):
    later = stage.step("later", "quick", does=lambda: 1 / 0)
    with pytest.raises(NodeError, match=r"`later` failed.*ZeroDivisionError") as caught:
        go(compile(stage.race(lambda: stage.sees("later"), later=later)), X)
    assert caught.value.outputs["slow"] and stage.calls.count("later") == 1


@pytest.mark.parametrize("store", ["saver", "db"])
def test_an_edit_within_a_nested_pipeline_drops_its_early_results(stage, store, tmp_path):
    where = {"checkpointer": InMemorySaver()} if store == "saver" else {"db": tmp_path / "r.db"}
    nodes = [*stage.race(failing_once(stage, "last")).nodes, stage.step("last", "later")]
    graph = compile(Construct("outer", [Construct("in", nodes)]), **where)
    with pytest.raises(NodeError, match="down"):
        graph.invoke(X, THREAD)
    inner = graph.get_state(THREAD, subgraphs=True).tasks[0].state.config
    graph.update_state(inner, {"later": "edited"}, as_node="later")
    assert graph.invoke(None, THREAD)["in"] == "last(edited)"


def test_a_step_that_a_command_has_run_twice_is_done_twice(stage):
    draft = stage.step("quick", "x", does=lambda: stage.calls.count("quick"))
    nodes = [*stage.race(lambda: 0, quick=draft).nodes, stage.step("last", "later")]
    graph = compile(Construct("again", nodes), checkpointer=InMemorySaver())
    graph.invoke(X, THREAD, interrupt_before=["last"])
    assert graph.invoke(Command(goto="quick"), THREAD)["last"] == "last(later(2))"


def test_a_langgraph_task_is_left_to_its_own_node(stage):
    upper = task(lambda text: text.upper())
    later = stage.step("later", "quick", does=lambda: upper("q").result())
    graph = compile(stage.race(lambda: stage.sees("later"), later=later))
    assert run(graph, X)["later"] == "Q" and stage.calls.count("later") == 2


def test_nothing_runs_ahead_where_a_failure_would_not_end_the_run(stage):
    inner = stage.race(lambda: stage.sees("later", GLANCE) or 1 / 0)
    outer = Construct("outer", [inner | Each("items", on_error="collect")])
    assert run(compile(outer), {"items": [1]})["race"][0].error == "ZeroDivisionError"
    assert "later" not in stage.calls


def ask():
    return interrupt("go on?")


def test_a_pause_that_could_not_be_foreseen_is_asked_in_its_turn(stage, go):
    later = stage.step("later", "quick", does=ask)
    pipeline = stage.race(lambda: stage.sees("later"), later=later)
    paused = go(graph := compile(pipeline, checkpointer=InMemorySaver()), X)
    [question] = paused.pending
    assert question.node == "later"
    assert resume(graph, paused.run_id, {question.id: Approve()})["later"] is True


def test_a_cancelled_run_leaves_no_task():
    async def main():
        began, ended = asyncio.Event(), []

        async def slow(x):
            await asyncio.Event().wait()

        async def later(quick):
            began.set()
            try:
                await asyncio.Event().wait()
            finally:
                ended.append(1)

        nodes = [Node("slow", fn=slow, inputs="x"), Stage().step("quick", "x")]
        nodes.append(Node("later", fn=later, inputs="quick", pure=True))
        task = asyncio.create_task(arun(compile(Construct("race", nodes=nodes)), X))
        await began.wait()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        assert ended and asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


def thinking(stage):
    model = ScriptedModel({"": lambda prompt: stage.log(prompt.split()[0]) or "said"})
    later = Node("later", prompt="later {{ quick }}", outputs=str)
    return compile(stage.race(lambda: stage.sees("later"), later=later), models=model)


class Spans(BaseCallbackHandler):
    def __init__(self):
        self.runs, self.asked = {}, []

    def on_chain_start(self, serialized, inputs, *, run_id, parent_run_id, **kwargs):
        self.runs[run_id] = kwargs["name"], parent_run_id

    def on_chat_model_start(self, serialized, messages, *, parent_run_id, metadata, **kwargs):
        self.asked.append((metadata["langgraph_node"], metadata["langgraph_step"], parent_run_id))


def test_tokens_and_callbacks_belong_to_the_early_node(stage, go):
    spans = Spans()
    result = go(thinking(stage), X, config={"callbacks": [spans]})
    assert result["slow"] and [*result.usage.by_node] == ["later"]
    [(name, step, parent)] = spans.asked
    assert (name, step, spans.runs[parent][0]) == ("later", 2, "later")
    assert spans.runs[spans.runs[parent][1]] == ("race", None)


def test_streams_name_the_early_node_once(stage, events_of):
    chunks = thinking(stage).stream(X, stream_mode="messages")
    assert {about["langgraph_node"] for _, about in chunks} == {"later"}
    kinds = [one.kind for one in events_of(thinking(Stage()), X) if one.node == "later"]
    assert [kind for kind in kinds if kind != "token"] == [
        "node_started",
        "model_replied",
        "node_finished",
    ]


def test_limits_and_budgets_hold(go):
    gauge = Gauge(2)
    nodes = [Node(f"a{n}", prompt="Say {{ x }}", outputs=str, inputs="x") for n in range(6)]
    nodes += [Node(f"b{n}", prompt="Say it", outputs=str, inputs=f"a{n}") for n in range(6)]
    pipeline, model = Construct("wide", nodes=nodes), ScriptedModel({"": gauge})
    assert go(compile(pipeline, models=model, max_concurrency=2), X).usage.calls == 12
    assert gauge.peak == 2
    with pytest.raises(NodeError) as caught:
        go(compile(pipeline, models=model, max_model_calls=8), X)
    assert isinstance(caught.value.__cause__, BudgetError) and caught.value.usage.calls <= 8


def chained(stage, first, *, key=None, **options):
    def logged(name):
        return lambda item: stage.log(f"{name} {item}") or item

    nodes = [
        Node("a", fn=first, outputs=object) | Each("items", **options),
        Node("b", fn=logged("b"), pure=True) | Each("a", key=key),
        Node("c", fn=logged("c"), pure=True) | Each("b"),
    ]
    return Construct("chain", nodes=nodes)


def test_an_item_moves_on_without_its_siblings(stage, go):
    pipeline = chained(stage, lambda n: n if n else stage.sees("c 2") and 0, key=lambda n: f"k{n}")
    result = go(compile(pipeline), {"items": [0, 1, 2]})
    assert (result["b"], result["c"]) == ({"k0": 0, "k1": 1, "k2": 2}, [0, 1, 2])
    assert stage.calls.index("c 2") < stage.calls.index("b 0") and len(stage.calls) == 6


def test_items_that_moved_on_are_kept_when_a_sibling_fails(stage, db, go):
    def first(n):
        if not n and "a failed" not in stage.calls:
            assert stage.sees("c 1") and stage.sees("c 2")
            stage.log("a failed")
            raise OSError("down")
        return n

    graph = compile(chained(stage, first), db=db)
    with pytest.raises(NodeError, match=r"`a\[0\]` failed"):
        go(graph, {"items": [0, 1, 2]}, run_id="r")
    assert resume(graph, "r")["c"] == [0, 1, 2]
    assert len(stage.calls) == len(set(stage.calls)) == 7


def test_a_duplicate_key_or_a_collected_failure_is_as_it_would_be(stage, go):
    with pytest.raises(NodeError, match=r"`b` failed.*items 0 and 1 of `a` have the same key"):
        go(compile(chained(stage, abs, key=abs)), {"items": [1, 1]})
    result = go(compile(chained(stage, lambda n: 1 / n, on_error="collect")), {"items": [1, 0]})
    assert result["c"][0] == 1 and result["c"][1].error == "ZeroDivisionError"


def random_pipeline(chance, calls):
    def work(name, given):
        calls.append((name, given))
        time.sleep(random.random() * 0.002)
        return f"{name}{len(given) % 7}"

    def function(name):
        return lambda *given: work(name, repr(given))

    nodes, lists, texts = [], ["items"], ["x"]
    for name in (f"n{number}" for number in range(chance.randint(4, 12))):
        inputs, kind = chance.sample(texts, min(len(texts), chance.randint(1, 2))), chance.random()

        fn = function(name)
        if kind < 0.3:
            one = Node(name, fn=fn, outputs=str, pure=kind < 0.25)
            one |= Each(chance.choice(lists))
        elif kind < 0.6:
            one = Node(name, prompt=f"{name} says", outputs=str, inputs=inputs)
            one = one | Oracle(2, merge_fn=min) if kind < 0.35 else one
        else:
            one = Node(name, fn=fn, inputs=inputs, pure=kind < 0.9)
            one = (
                one | If(lambda s, at=inputs[0]: "3" not in str(getattr(s, at)))
                if kind < 0.7
                else one
            )
        nodes.append(one)
        texts.append(name)
        lists += [name] * (kind < 0.3)
    first = Node("first", fn=lambda x, items: x, inputs=["x", "items"])
    model = ScriptedModel({"": lambda prompt: work(prompt.split()[0], prompt)})
    return Construct("random", nodes=[first, *nodes]), model


@pytest.mark.parametrize("is_stored", [False, True])
def test_results_and_calls_are_the_same_with_it_on_and_off(go, is_stored, tmp_path):
    chance, early = random.Random(5), 0
    for _ in range(12 if is_stored else 40):
        pipeline, model = random_pipeline(chance, calls := [])
        graph = compile(pipeline, models=model, db=tmp_path / "r.db" if is_stored else None)
        given, seen = {"x": "x", "items": ["p", "qq", "rrr"][: chance.randint(0, 3)]}, []
        for is_on in (True, False):
            spans = Spans()
            result = go(graph, given, run_ahead=is_on, config={"callbacks": [spans]})
            seen.append((dict(result), sorted(calls), result.usage, len(spans.runs)))
            calls.clear()
        assert seen[0][:3] == seen[1][:3]
        early += seen[0][3] - seen[1][3]
    assert early > 10
