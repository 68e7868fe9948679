import asyncio
import contextvars
import logging
import pickle
import random
import signal
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from gauge import PATIENCE, Gauge
from pydantic import BaseModel, ConfigDict

from railgraph import (
    ConfigError,
    Construct,
    Each,
    FromContext,
    FromInput,
    InputError,
    Node,
    NodeError,
    OutputError,
    arun,
    astream,
    compile,
    node,
    run,
    stream,
)
from railgraph.core.drivers import in_thread
from railgraph.testing import ScriptedModel


def graph_of(*nodes, **options):
    return compile(Construct("p", nodes=nodes), **options)


class Doc(BaseModel):
    model_config = ConfigDict(extra="forbid")
    text: str


@dataclass
class Point:
    x: int


class Pair(TypedDict):
    left: int


@node
def size(doc: Doc, times: int = 1) -> int:
    return len(doc.text) * times


def test_a_result_is_read_by_name_or_by_node(go):
    result = go(graph_of(size), {"doc": {"text": "abc"}, "node_id": "label"}, run_id="r")
    assert result["size"] == result[size] == 3
    assert (result.status, result.run_id, result.pending) == ("completed", "r", [])
    assert "other" not in result
    with pytest.raises(KeyError, match="did you mean `size`"):
        result["sise"]


def test_every_flaw_of_the_input_is_reported_before_a_node_runs(go):
    seen = []

    def first(doc: Doc, limit: int) -> None:
        seen.append(doc)

    def second(first: None, lang: Annotated[str, FromInput]) -> None: ...

    with pytest.raises(InputError) as caught:
        go(graph_of(first, second), {"doc": {"text": 3}, "limt": 1})
    for part in ("`doc` is no `Doc`", "`limit: int` is missing", "`lang: str`", "mean `limit`"):
        assert part in str(caught.value)
    assert seen == []


def test_a_sole_input_needs_no_dict(go):
    assert go(graph_of(size), Doc(text="ab"))[size] == 2
    with pytest.raises(InputError, match="is a dict"):
        go(graph_of(node(lambda a, b: a, name="two")), "text")


@pytest.mark.parametrize("given", [{"text": "ab", "node_id": "x"}, {"doc": {"text": "ab"}}])
def test_a_first_node_takes_the_whole_input_or_its_own_key(go, given):
    def read(doc: Doc) -> str:
        return doc.text

    assert go(graph_of(Node("read", fn=read)), given)["read"] == "ab"


def test_a_later_node_shares_the_first_nodes_default_unless_it_has_its_own(go):
    def shared(size: int, times: int) -> int:
        return times

    def own(size: int, times: int = 5) -> int:
        return times

    graph = graph_of(size, shared, own)
    assert dict(go(graph, Doc(text="a"))) == {"size": 1, "shared": 1, "own": 5}
    assert dict(go(graph, {"doc": Doc(text="a"), "times": 2})) == {"size": 2, "shared": 2, "own": 2}


def test_a_missing_resource_is_named_before_a_node_runs(go):
    def query(db: Annotated[object, FromContext]) -> None: ...

    with pytest.raises(InputError, match=r"context=\{'db': "):
        go(graph_of(query))


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (int, "3"),
        (int, True),
        (Doc, None),
        (list[str], ["a", 1]),
        (Point, Point("1")),
        (Pair, {"left": "1"}),
        (dict[str, list[int]], {"a": [1.5]}),
        (object, (letter for letter in "read once")),
    ],
)
def test_a_scripted_result_of_the_wrong_type_fails_its_own_node(hint, value):
    graph = graph_of(Node("bad", fn=lambda: value, outputs=hint), Node("next", fn=str))
    with pytest.raises(NodeError, match="`bad`") as caught:
        run(graph)
    assert isinstance(caught.value.__cause__, OutputError)


def test_a_value_of_an_untyped_node_is_checked_where_a_type_is_stated(go):
    def takes(number: int) -> int:
        return number

    with pytest.raises(NodeError, match="its input `number` is no `int`"):
        go(graph_of(Node("untyped", fn=lambda: "many"), Node("takes", fn=takes)))


def streamed(*args, **kwargs):
    return list(stream(*args, **kwargs))


@pytest.mark.parametrize("go", [run, streamed, lambda *a, **k: asyncio.run(arun(*a, **k))])
def test_a_failure_keeps_what_was_done_and_paid_for(go):
    asked = threading.Event()
    failed = threading.Event()

    def reply(prompt):
        asked.set()
        assert failed.wait(PATIENCE)
        threading.Event().wait(0.05)  # arrives after the failure has been noticed
        return "paid for"

    def broken() -> None:
        assert asked.wait(PATIENCE)
        failed.set()
        raise KeyError("gone")

    ask = Node("ask", prompt="Say something", outputs=str, inputs=[])
    graph = graph_of(ask, broken, models=ScriptedModel([reply]))
    with pytest.raises(NodeError, match="`broken` failed in run `r`: KeyError: 'gone'") as caught:
        go(graph, run_id="r")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.node, error.run_id, error.usage.calls) == ("broken", "r", 1)
        assert error.outputs == {"ask": "paid for"}


@pytest.mark.parametrize("raised", [StopIteration, TimeoutError])
def test_exceptions_that_python_treats_specially_fail_the_node_too(go, raised):
    def broken() -> None:
        raise raised

    with pytest.raises(NodeError, match=raised.__name__):
        go(graph_of(broken))


def test_async_nodes_run_in_parallel_even_from_inside_a_running_loop():
    for how in (run, arun):
        barrier = asyncio.Barrier(3)

        @node(map_over="items")
        async def meet(item: int, barrier: Annotated[object, FromContext]) -> int:
            await asyncio.wait_for(barrier.wait(), PATIENCE)
            return item

        async def main(how=how, barrier=barrier, meet=meet):
            result = how(graph_of(meet), {"items": [1, 2, 3]}, context={"barrier": barrier})
            return (await result if how is arun else result)[meet]

        assert asyncio.run(main()) == [1, 2, 3]


def test_the_callers_context_variables_reach_every_item(go):
    user = contextvars.ContextVar("user")
    user.set("someone")
    gauge = Gauge(3)
    steps = [Node(name, fn=lambda _: gauge(user.get())) | Each("items") for name in "ab"]
    assert go(graph_of(*steps), {"items": [1, 2]})["b"] == ["someone", "someone"]


def test_events_come_in_order_and_end_with_the_result(events_of):
    ask = Node("ask", prompt="Say {{ item }}", outputs=list[int]) | Each("items")
    graph = graph_of(ask, models=ScriptedModel(["prose", [1]]))
    events = events_of(graph, {"items": ["x"]}, run_id="r")
    assert [event.kind for event in events if event.kind != "token"] == [
        *("run_started", "node_started", "fan_out", "model_replied", "model_retry"),
        *("model_replied", "item_finished", "node_finished", "run_finished"),
    ]
    assert {event.run_id for event in events} == {"r"}
    assert events[-2].value == events[-1].value["ask"] == [[1]]
    assert events[-2].usage == events[-1].usage == events[-1].value.usage.by_node["ask"]


def test_an_event_arrives_while_the_run_is_still_going():
    seen = threading.Event()
    graph = graph_of(Node("wait", fn=lambda: seen.wait(PATIENCE)))
    for event in stream(graph):
        if event.kind == "node_started":
            seen.set()
    assert event.value["wait"] is True


def test_a_failing_stream_reports_the_node_and_then_raises():
    kinds = []
    with pytest.raises(NodeError):
        kinds.extend(event.kind for event in stream(graph_of(Node("bad", fn=lambda: 1 / 0))))
    assert kinds == ["run_started", "node_started", "node_failed"]


@pytest.mark.parametrize("how", ["stream", "astream", "cancel"])
def test_no_item_starts_after_the_caller_has_left(how):
    started, left, calls = threading.Event(), threading.Event(), []

    def item(number: int) -> None:
        calls.append(number)
        started.set()
        assert left.wait(PATIENCE)

    graph, given = graph_of(node(item) | Each("items"), max_concurrency=1), {"items": [1, 2, 3]}

    async def leave():
        if how == "astream":
            events = astream(graph, given)
            await anext(events)
            await asyncio.to_thread(started.wait, PATIENCE)
            await events.aclose()
        else:
            task = asyncio.create_task(arun(graph, given))
            await asyncio.to_thread(started.wait, PATIENCE)
            task.cancel()
            await asyncio.wait([task])

    before = set(threading.enumerate())
    if how == "stream":
        events = stream(graph, given)
        next(events)
        assert started.wait(PATIENCE)
        events.close()
    else:
        asyncio.run(leave())
    left.set()
    for thread in set(threading.enumerate()) - before:
        thread.join(PATIENCE)
        assert not thread.is_alive()
    assert calls == [1]


INTERRUPTED = """
import sys, time
from railgraph import Construct, Each, Node, compile, run

def item(number):
    print(number, flush=True)
    time.sleep(0.05)

nodes = [Node(name, fn=item) | Each("items") for name in sys.argv[1]]
run(compile(Construct("p", nodes=nodes), max_concurrency=2), {"items": list(range(400))})
"""


def test_ctrl_c_stops_a_run_whose_thread_is_still_being_started(monkeypatch):
    started, left, calls, outcomes = threading.Event(), threading.Event(), [], []

    def item(number):
        calls.append(number)
        started.set()
        left.wait(PATIENCE)

    def interrupted(work):
        outcomes.append(in_thread(work))
        started.wait(PATIENCE)
        raise KeyboardInterrupt

    monkeypatch.setattr("railgraph.engine.running.in_thread", interrupted)
    nodes = [Node(name, fn=item) | Each("items") for name in "ab"]
    with pytest.raises(KeyboardInterrupt):
        run(compile(Construct("p", nodes=nodes), max_concurrency=2), {"items": list(range(50))})
    left.set()
    outcomes[0].exception(PATIENCE)
    assert len(calls) <= 2


@pytest.mark.parametrize("names", ["a", "ab"])
def test_ctrl_c_stops_a_fan_out(names):
    command = [sys.executable, "-c", INTERRUPTED, names]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        printed, errors = process.communicate()
    assert b"KeyboardInterrupt" in errors
    assert len(printed.split()) < 200


@pytest.mark.parametrize("seed", range(15))
def test_a_random_graph_gives_what_plain_python_does_with_one_call_a_node(go, seed):
    chance, calls, expected, steps = random.Random(seed), Counter(), {}, []
    for name in (f"n{number}" for number in range(chance.randint(1, 14))):
        needs = chance.sample(list(expected), chance.randint(0, min(3, len(expected))))

        def make(name):
            def work(**given):
                calls[name] += 1
                return hash((name, *given.values()))

            return work

        expected[name] = hash((name, *(expected[need] for need in needs)))
        steps.append(Node(name, fn=make(name), inputs=needs))
    chance.shuffle(steps)
    assert dict(go(graph_of(*steps, max_concurrency=chance.randint(1, 4)))) == expected
    assert calls == dict.fromkeys(expected, 1)


def test_a_long_chain_needs_no_config():
    steps = [Node(f"n{number}", fn=lambda n: n + 1) for number in range(300)]
    assert run(graph_of(*steps), {"n": 0})["n299"] == 300


def test_the_library_prints_and_logs_nothing(go, capfd, caplog):
    caplog.set_level(logging.INFO)
    ask = Node("ask", prompt="Say {{ input }}", outputs=int)
    assert go(graph_of(size, ask, models=ScriptedModel(["no", 7])), Doc(text="a"))["ask"] == 7
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: compile([size]), ConfigError, "Construct"),
        (lambda: graph_of(size, max_concurrency=0), ConfigError, "max_concurrency"),
        (lambda: graph_of(size, prompts="no/such/folder"), ConfigError, "does not exist"),
        (lambda: graph_of(size, checkpointer="runs.db"), ConfigError, "saver"),
        (lambda: graph_of(size, modles={}), TypeError, "modles"),
        (lambda: run(Construct("p", nodes=[size])), ConfigError, "`compile`"),
        (lambda: run(graph_of(size), inputs={}), TypeError, "did you mean `input`"),
        (lambda: run(graph_of(size), run_id=7), ConfigError, "run_id"),
        (lambda: run(graph_of(size), token_budget=-1), ConfigError, "token_budget"),
    ],
)
def test_a_wrong_argument_is_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
