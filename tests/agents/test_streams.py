"""LangGraph's own `stream` shows the topology as if it were the graph."""

import asyncio

import pytest
from agent_cast import ask, finish
from langgraph.config import get_stream_writer
from loopback import Say, calls

from railgraph import Tool
from railgraph.agents import ReactGraph


class Worker(ReactGraph):
    def entry_hook(self, state):
        get_stream_writer()("hello from below")


@pytest.fixture(params=["sync", "async"])
def chunks(request, cast):
    def of(worker=None, boss=None, **options):
        server = cast(boss=boss or [ask("worker"), Say("top")], worker=[Say("below")])
        root = ReactGraph(name="boss", max_iterations=2).compile_as_root([worker or Worker()])
        options["context"] = server.context

        async def collect():
            return [chunk async for chunk in root.astream("go", **options)]

        return (
            [*root.stream("go", **options)] if request.param == "sync" else asyncio.run(collect())
        )

    return of


def test_updates_come_from_each_node_and_end_with_the_report(chunks):
    *steps, last = chunks()
    names = ["system", "reasoning", "tool", "reasoning", "empty_back", "final_back"]
    assert [name for step in steps for name in step] == names
    assert steps[2]["tool"]["messages"][0].text == "below"
    assert last == {"boss": {"report": "top", "stop_reason": "completed", "stop_detail": ""}}


def test_values_grow_and_end_with_the_final_state(chunks):
    states = chunks(stream_mode="values")
    assert sorted({len(state["messages"]) for state in states}) == [1, 2, 3, 4]
    assert states[-1]["stop_reason"] == "completed"


def test_a_child_s_tokens_come_with_subgraphs_and_its_custom_events_always(chunks):
    def tokens(seen):
        return "".join(one.text for *_, (one, _) in seen if one.type == "AIMessageChunk")

    own = chunks(stream_mode=["messages", "custom"])
    assert ("custom", "hello from below") in own
    assert tokens(one for one in own if one[0] == "messages") == "top"
    assert tokens(chunks(stream_mode="messages", subgraphs=True)) == "belowtop"


def test_a_hidden_child_is_in_no_stream(chunks):
    hidden = Worker(include_in_progress=False)
    modes = ["messages", "updates", "values"]
    assert {place for place, _, _ in chunks(hidden, stream_mode=modes, subgraphs=True)} == {()}
    assert chunks(hidden, stream_mode="custom") == []
    assert len({place for place, _, _ in chunks(stream_mode=modes, subgraphs=True)}) == 2


def test_a_pause_comes_once_and_last(chunks):
    seen = chunks(Tool(Worker(), approval=True))
    assert ["__interrupt__" in one for one in seen] == [False, False, True]


def test_a_stop_comes_last(chunks):
    *_, last = chunks(boss=[calls(("nothing", {})), ask("worker"), finish("late")])
    assert last["boss"]["stop_reason"] == "max_iterations"
