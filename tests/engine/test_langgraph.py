"""A compiled pipeline is an ordinary LangGraph graph."""

import asyncio
import json
import threading
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from gauge import PATIENCE
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from railgraph import (
    Construct,
    Each,
    FromContext,
    InputError,
    Node,
    NodeError,
    compile,
    node,
    run,
)
from railgraph.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "t"}}


def words(text: str, most: int = 9) -> tuple[str, ...]:
    return tuple(text.split()[:most])


def count(words: tuple[str, ...]) -> int:
    assert isinstance(words, tuple)
    return len(words)


def first(words: tuple[str, ...]) -> str:
    return words[0]


def line(count: int, first: str) -> str:
    return f"{count}: {first}"


PIPELINE = Construct("stats", nodes=[words, count, first, line])
OUTPUT = {"words": ("a", "b"), "count": 2, "first": "a", "line": "2: a"}


def test_invoke_and_batch_need_no_config():
    graph = compile(PIPELINE)
    assert isinstance(graph, CompiledStateGraph)
    assert graph.invoke({"text": "a b"}) == OUTPUT
    assert asyncio.run(graph.ainvoke({"text": "a b"})) == OUTPUT
    batch = [{"text": "a b"}, {"text": "c"}]
    assert [out["line"] for out in graph.batch(batch)] == ["2: a", "1: c"]
    assert [out["line"] for out in asyncio.run(graph.abatch(batch))] == ["2: a", "1: c"]
    assert graph.with_config(tags=["copy"]).invoke({"text": "a b"}) == OUTPUT


def test_a_batch_can_return_the_error_of_one_input():
    good, bad = compile(PIPELINE).batch([{"text": "a b"}, {"txt": "a"}], return_exceptions=True)
    assert good == OUTPUT
    assert isinstance(bad, InputError)


def test_stream_gives_one_update_for_each_node():
    async def updates():
        return [update async for update in compile(PIPELINE).astream({"text": "a b"})]

    for found in (list(compile(PIPELINE).stream({"text": "a b"})), asyncio.run(updates())):
        assert sorted(found, key=str) == sorted(({k: {k: v}} for k, v in OUTPUT.items()), key=str)


def test_the_drawn_graph_has_the_nodes_and_edges_that_were_written():
    drawn = compile(PIPELINE).get_graph()
    assert {(edge.source, edge.target) for edge in drawn.edges} == {
        ("__start__", "words"),
        ("words", "count"),
        ("words", "first"),
        ("count", "line"),
        ("first", "line"),
        ("line", "__end__"),
    }
    assert "words --> count" in drawn.draw_mermaid()
    assert len(drawn.to_json()["nodes"]) == 6


def test_a_nested_construct_is_a_subgraph():
    graph = compile(Construct("outer", nodes=[PIPELINE]))
    assert [name for name, _ in graph.get_subgraphs()] == ["stats"]
    assert "stats:line" in graph.get_graph(xray=True).nodes
    updates = list(graph.stream({"text": "a b"}, subgraphs=True))
    assert [u for space, u in updates if space][-1] == {"line": {"line": "2: a"}}
    assert updates[-1] == ((), {"stats": {"stats": "2: a"}})


def test_the_input_and_output_schemas_have_the_users_types():
    graph = compile(PIPELINE)
    assert graph.get_input_jsonschema()["properties"]["text"]["type"] == "string"
    assert graph.get_output_jsonschema()["properties"]["count"]["type"] == "integer"


def test_callbacks_and_the_messages_mode_see_model_calls_in_a_fan_out():
    class Spy(BaseCallbackHandler):
        def __init__(self):
            self.calls = 0

        def on_chat_model_start(self, *args, **kwargs):
            self.calls += 1

    ask = Node("ask", prompt="Say {{ item }}", outputs=str) | Each("items")
    graph = compile(Construct("p", nodes=[ask]), models=ScriptedModel({"Say": "ok"}))
    spy = Spy()
    chunks = list(graph.stream({"items": [1, 2]}, {"callbacks": [spy]}, stream_mode="messages"))
    assert "".join(chunk.text for chunk, _ in chunks) == "okok"
    assert {meta["langgraph_node"] for _, meta in chunks} == {"ask"}
    assert spy.calls == 2


def test_astream_events_names_each_node():
    async def names():
        events = compile(PIPELINE).astream_events({"text": "a b"}, version="v2")
        return {event["name"] async for event in events if event["event"] == "on_chain_end"}

    assert asyncio.run(names()) == {"stats", *OUTPUT}


def test_a_checkpointer_keeps_the_state_under_the_run_id(go):
    graph = compile(PIPELINE, checkpointer=InMemorySaver())
    go(graph, {"text": "a b"}, run_id="t")
    state = graph.get_state(THREAD)
    assert (state.values["text"], state.values["line"], state.next) == ("a b", "2: a", ())
    with pytest.raises(InputError, match="already has a run `t`"):
        go(graph, {"text": "c"}, run_id="t")
    assert graph.get_state(THREAD).values["text"] == "a b"


def test_the_builder_can_be_compiled_again_with_langgraphs_own_options():
    graph = compile(PIPELINE).builder.compile(InMemorySaver(), interrupt_before=["line"])
    assert run(graph, {"text": "a b"}, run_id="t").status == "paused"
    assert graph.invoke(None, THREAD)["line"] == "2: a"


def test_the_state_and_the_debug_stream_hold_nothing_of_the_engine():
    graph = compile(PIPELINE, checkpointer=InMemorySaver())
    *_, last = graph.stream({"text": "a b"}, THREAD, stream_mode="checkpoints")
    assert last["values"] == {"text": "a b", **OUTPUT}
    assert json.loads(json.dumps(last["config"]["configurable"]))["thread_id"] == "t"


def test_an_optional_input_of_an_earlier_invoke_does_not_linger():
    graph = compile(PIPELINE, checkpointer=InMemorySaver())
    assert graph.invoke({"text": "a b", "most": 1}, THREAD)["count"] == 1
    assert graph.invoke({"text": "a b"}, THREAD)["count"] == 2


def flaky_pipeline(calls, nested):
    started, failed = threading.Event(), threading.Event()

    def slow(words: tuple[str, ...]) -> str:
        calls["slow"] += 1
        started.set()
        assert failed.wait(PATIENCE)
        threading.Event().wait(0.05)  # ends after its sibling's failure has been noticed
        return "paid for"

    def flaky(words: tuple[str, ...]) -> int:
        calls["flaky"] += 1
        if not failed.is_set():
            assert started.wait(PATIENCE)
            failed.set()
            raise OSError("down")
        return count(words)

    def both(slow: str, flaky: int) -> str:
        return f"{slow} {flaky}"

    pipeline = Construct("both", nodes=[words, slow, flaky, both])
    return Construct("outer", nodes=[pipeline]) if nested else pipeline


@pytest.mark.parametrize("nested", [False, True])
def test_a_failed_run_carries_on_without_repeating_a_sibling(go, nested):
    class SlowTracer(BaseCallbackHandler):
        """Holds up a node between its end and the moment that LangGraph saves its output."""

        def on_chain_end(self, *args, **kwargs):
            threading.Event().wait(0.03)

    calls = Counter()
    graph = compile(flaky_pipeline(calls, nested), checkpointer=InMemorySaver())
    with pytest.raises(NodeError, match="down"):
        go(graph, {"text": "a b"}, run_id="t", config={"callbacks": [SlowTracer()]})
    assert graph.invoke(None, THREAD)["both"] == "paid for 2"
    assert calls == {"slow": 1, "flaky": 2}


def test_a_run_carries_on_from_a_sqlite_file(tmp_path):
    calls = Counter()
    pipeline, file = flaky_pipeline(calls, nested=False), str(tmp_path / "runs.db")
    with SqliteSaver.from_conn_string(file) as saver, pytest.raises(NodeError):
        run(compile(pipeline, checkpointer=saver), {"text": "a b"}, run_id="t")
    with SqliteSaver.from_conn_string(file) as saver:
        assert compile(pipeline, checkpointer=saver).invoke(None, THREAD)["both"] == "paid for 2"
    assert calls == {"slow": 1, "flaky": 2}


def test_a_resource_is_neither_copied_nor_stored():
    def note(text: str, seen: Annotated[list[str], FromContext]) -> str:
        seen.append(text)
        return text

    saver, seen = InMemorySaver(), ["a private thing"]
    graph = compile(Construct("p", nodes=[Construct("inner", nodes=[note])]), checkpointer=saver)
    run(graph, {"text": "a"}, context={"seen": seen})
    graph.invoke({"text": "b"}, THREAD, context={"seen": seen})
    assert seen == ["a private thing", "a", "b"]
    assert "private" not in repr((saver.storage, saver.blobs, saver.writes))


@pytest.mark.parametrize("nested", [False, True])
def test_langgraphs_interrupt_pauses_the_run(go, nested):
    def ask(first: str) -> str:
        return interrupt({"approve": first})

    pipeline = Construct("ask", nodes=[words, first, ask])
    pipeline = Construct("outer", nodes=[pipeline]) if nested else pipeline
    graph = compile(pipeline, checkpointer=InMemorySaver())
    result = go(graph, {"text": "a b"}, run_id="t")
    assert result.status == "paused"
    [pending] = result.pending
    assert (pending.node, pending.payload) == ("ask.ask" if nested else "ask", {"approve": "a"})
    assert graph.invoke(Command(resume={pending.id: "yes"}), THREAD)["ask"] == "yes"


@pytest.mark.parametrize("nested", [False, True])
def test_an_interrupt_in_a_fan_out_is_refused(go, nested):
    ask = Node("ask", fn=interrupt)
    ask = Construct("inner", nodes=[ask]) if nested else ask
    graph = compile(Construct("p", nodes=[ask | Each("items")]), checkpointer=InMemorySaver())
    with pytest.raises(NodeError, match="pause in a node of its own"):
        go(graph, {"items": [1, 2]})


class AsModel(BaseModel):
    text: str
    line: str = ""


@dataclass
class AsDataclass:
    text: str
    line: str = ""


class AsDict(TypedDict, total=False):
    text: str
    line: str


@pytest.mark.parametrize("state", [AsModel, AsDataclass, AsDict])
def test_it_is_a_subgraph_of_any_kind_of_state(state):
    parent = StateGraph(state).add_node("stats", compile(PIPELINE)).add_edge(START, "stats")
    parent = parent.compile(checkpointer=InMemorySaver())
    assert parent.invoke({"text": "a b"}, THREAD) == {"text": "a b", "line": "2: a"}


def test_a_subgraph_gets_its_parents_context():
    @dataclass
    class Context:
        suffix: str

    @node(name="line")
    def add(text: str, suffix: Annotated[str, FromContext]) -> str:
        return text + suffix

    parent = StateGraph(AsDict, context_schema=Context)
    parent.add_node("sub", compile(Construct("sub", nodes=[add]))).add_edge(START, "sub")
    assert parent.compile().invoke({"text": "a"}, context=Context("!"))["line"] == "a!"


def test_a_node_may_run_another_pipeline_even_at_a_limit_of_one(go):
    inner = compile(PIPELINE, max_concurrency=1)

    def outer(text: str) -> list[str]:
        return [run(inner, {"text": text})["line"], inner.invoke({"text": text})["line"]]

    graph = compile(Construct("p", nodes=[outer]), max_concurrency=1, checkpointer=InMemorySaver())
    assert go(graph, {"text": "a b"})[outer] == ["2: a", "2: a"]
