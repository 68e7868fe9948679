"""Faults of hand-wired LangGraph graphs that a compiled one must not have."""

import asyncio
import operator
import threading
from collections import Counter
from typing import Annotated, TypedDict

import pytest
from gauge import PATIENCE, Gauge
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from railgraph import Construct, Each, FromInput, If, Node, Oracle, compile, node
from railgraph.testing import ScriptedModel


def test_g1_chained_joins_of_uneven_branches_run_once(go):
    calls = Counter()

    def step(name, *inputs):
        def count(**given):
            calls[name] += 1
            return f"{name}({','.join(given.values())})"

        return Node(name, fn=count, inputs=list(inputs))

    steps = [step("a"), step("b"), step("b2", "b"), step("j", "a", "b2")]
    steps += [step("c", "j"), step("c2", "c"), step("k", "j", "c2", "a")]
    result = go(compile(Construct("joins", nodes=steps)))
    assert result["k"] == "k(j(a(),b2(b())),c2(c(j(a(),b2(b())))),a())"
    assert set(calls.values()) == {1}


@pytest.mark.parametrize("wanted", [True, False])
def test_g2_a_join_runs_once_when_a_branch_is_skipped(go, wanted):
    calls = []

    @node
    def a(deep: bool) -> str:
        return "a"

    @node
    def b(deep: bool) -> str:
        calls.append("b")
        return "b"

    @node
    def j(a: str, b: str | None) -> list[str | None]:
        calls.append("j")
        return [a, b]

    graph = compile(Construct("branch", nodes=[a, b | If(lambda s: s.deep), j]))
    assert go(graph, {"deep": wanted})[j] == ["a", "b" if wanted else None]
    assert calls == (["b", "j"] if wanted else ["j"])


@pytest.mark.parametrize(("key", "empty"), [(None, []), (str, {})])
def test_g3_a_fan_out_over_nothing_is_empty_and_the_run_goes_on(go, key, empty):
    steps = [Node("none", fn=list, inputs=[]), Node("each", fn=abs) | Each("none", key)]
    result = go(compile(Construct("empty", nodes=[*steps, Node("count", fn=len)])))
    assert dict(result) == {"none": [], "each": empty, "count": 0}


def upper(topic: str) -> str:
    return topic.upper()


def length(topic: str) -> int:
    return len(topic)


def test_g4_parallel_subgraphs_of_a_hand_written_graph_both_write():
    class State(TypedDict, total=False):
        topic: str
        other: str
        upper: str
        length: int

    parent = StateGraph(State)
    for function in (upper, length):
        parent.add_node(f"sub_{function.__name__}", compile(Construct("sub", nodes=[function])))
        parent.add_edge(START, f"sub_{function.__name__}")
    given = {"topic": "rail", "other": "kept"}
    expected = {**given, "upper": "RAIL", "length": 4}
    assert parent.compile().invoke(given) == expected
    assert asyncio.run(parent.compile().ainvoke(given)) == expected


def test_g4_nested_constructs_run_in_parallel_and_both_write(go):
    gauge = Gauge(2)

    def side(name):
        return Construct(name, nodes=[upper, Node("tag", fn=lambda text: gauge(f"{name} {text}"))])

    result = go(compile(Construct("both", nodes=[side("left"), side("right")])), {"topic": "x"})
    assert dict(result) == {"left": "left X", "right": "right X"}


@pytest.mark.parametrize(("name", "expected"), [("log", ["in", "c"]), ("other", ["in"])])
def test_g5_a_subgraph_adds_only_its_own_items_to_a_parents_list(name, expected):
    class State(TypedDict, total=False):
        log: Annotated[list[str], operator.add]
        other: list[str]

    @node(name=name)
    def add(log: Annotated[list[str], FromInput]) -> list[str]:
        assert log == ["in"]
        return ["c"]

    parent = StateGraph(State)
    parent.add_node("sub", compile(Construct("sub", nodes=[add]))).add_edge(START, "sub")
    assert parent.compile().invoke({"log": ["in"]})["log"] == expected


def test_g6_a_mutated_input_is_seen_by_no_one_else(go):
    class Doc(BaseModel):
        tags: list[str]

    changed = threading.Event()

    def load(doc: Doc) -> Doc:
        doc.tags.append("loaded")
        return doc

    def vandal(load: Doc) -> None:
        load.tags.clear()
        changed.set()

    def reader(load: Doc) -> list[str]:
        assert changed.wait(PATIENCE)
        return load.tags

    @node(map_over="load.tags")
    def items(tag: str, load: Doc) -> str:
        return load.tags.pop()

    doc = Doc(tags=["a"])
    result = go(compile(Construct("copies", nodes=[load, vandal, reader, items])), {"doc": doc})
    assert result[reader] == result[load].tags == ["a", "loaded"]
    assert result[items] == ["loaded", "loaded"]
    assert doc.tags == ["a"]


@pytest.mark.parametrize(("limit", "expected"), [(None, 32), (40, 40), (3, 3)])
def test_g7_sync_items_run_at_the_stated_limit(go, limit, expected):
    gauge = Gauge(expected)
    graph = compile(Construct("wide", nodes=[Node("wait", fn=gauge) | Each("items")]))
    result = go(graph, {"items": list(range(40))}, max_concurrency=limit)
    assert result["wait"] == list(range(40))
    assert gauge.peak == expected


def test_g7_parallel_nodes_run_at_the_stated_limit(go):
    gauge = Gauge(20)
    steps = [Node(f"n{number}", fn=lambda: gauge(), inputs=[]) for number in range(30)]
    go(compile(Construct("wide", nodes=steps), max_concurrency=20))
    assert (gauge.peak, gauge.calls) == (20, 30)


@pytest.mark.parametrize("limit", [1, 5])
def test_g7_nested_limits_do_not_multiply(go, limit):
    gauge = Gauge(limit)
    leaf = Node("leaf", fn=gauge) | Oracle(2, merge_fn=max) | Each("row")
    rows = Construct("rows", nodes=[leaf]) | Each("table")
    graph = compile(Construct("deep", nodes=[rows]), max_concurrency=limit)
    table = [[1, 2, 3, 4]] * 6
    assert go(graph, {"table": table})["rows"] == table
    assert (gauge.peak, gauge.calls) == (limit, 48)


def test_g7_a_models_limit_holds_across_nodes_and_runs():
    gauge = Gauge(3)
    asks = [Node(name, prompt="Say {{ item }}", outputs=str) | Each("words") for name in ("a", "b")]
    model = ScriptedModel({"Say": gauge})
    graph = compile(Construct("shared", nodes=asks), models=model, model_concurrency=3)
    outputs = graph.batch([{"words": ["x", "y", "z"]}] * 3)
    assert [output["b"] for output in outputs] == [["Say x", "Say y", "Say z"]] * 3
    assert (gauge.peak, gauge.calls) == (3, 18)


def noisy(word: str) -> str:
    get_stream_writer()({"saw": word})
    return word


def deep_graph():
    inner = Construct("inner", nodes=[noisy, Node("ask", prompt="Echo {{ input }}", outputs=str)])
    middle = Construct("middle", nodes=[inner]) | Each("words", key=str)
    return compile(Construct("outer", nodes=[middle]), models=ScriptedModel({"Echo": "one two"}))


def test_g8_events_of_nested_constructs_arrive_with_their_path(events_of):
    events = events_of(deep_graph(), {"words": ["w"]})
    inside = ("middle", "[w]", "inner")
    assert [(e.path, e.value) for e in events if e.kind == "custom"] == [
        ((*inside, "noisy"), {"saw": "w"})
    ]
    tokens = [event for event in events if event.kind == "token"]
    assert "".join(token.text for token in tokens) == "one two"
    assert {(token.path, token.node) for token in tokens} == {
        ((*inside, "ask"), "middle.inner.ask")
    }


def test_g8_langgraphs_own_custom_stream_needs_no_subgraphs_flag():
    assert list(deep_graph().stream({"words": ["w"]}, stream_mode="custom")) == [{"saw": "w"}]


def test_g8_an_event_of_a_hand_written_graph_inside_a_node_arrives(events_of):
    class State(TypedDict):
        word: str

    by_hand = StateGraph(State).add_node("n", lambda s: {"word": noisy(s["word"])})
    by_hand = by_hand.add_edge(START, "n").compile()

    def wrap(word: str) -> str:
        return by_hand.invoke({"word": word})["word"]

    events = events_of(compile(Construct("outer", nodes=[wrap])), {"word": "w"})
    assert [(e.path, e.value) for e in events if e.kind == "custom"] == [(("wrap",), {"saw": "w"})]
