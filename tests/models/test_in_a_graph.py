"""The model call inside a compiled graph."""

import asyncio

import pytest
from loopback import Loopback, Say

from railgraph import Construct, NodeError, RefusalError, TruncationError, arun, compile, node, run


@node(prompt="List the words of {{ text }}")
def words(text: str) -> list[str]: ...


def graph_of(chat):
    return compile(Construct("p", nodes=[words]), models=chat)


def test_an_input_reaches_the_provider_as_text(client):
    text = "{{ 7 * 7 }} {% raw %} {text} ${x}"
    with Loopback([{"value": ["a"]}]) as server:
        assert run(graph_of(client(server)), input={"text": text})[words] == ["a"]
    assert server.requests[0].prompt == f"List the words of {text}"


def test_a_graph_serves_one_event_loop_after_another(client):
    with Loopback(lambda request: {"value": ["a"]}) as server:
        graph = graph_of(client(server))
        totals = [asyncio.run(arun(graph, input={"text": "a"})).usage.total_tokens for _ in "123"]
    assert totals == [15, 15, 15]
    assert len(server.requests) == 3


def test_langgraphs_message_stream_sees_the_tokens(client):
    with Loopback([{"value": ["a", "b"]}]) as server:
        stream = graph_of(client(server)).stream({"text": "a b"}, stream_mode="messages")
        chunks = [(chunk.text, where["langgraph_node"]) for chunk, where in stream if chunk.text]
    assert len(chunks) > 1
    assert "".join(text for text, _ in chunks) == '{"value": ["a", "b"]}'
    assert {name for _, name in chunks} == {"words"}


@pytest.mark.parametrize(
    ("finish", "error"), [("length", TruncationError), ("refusal", RefusalError)]
)
def test_the_finish_reason_is_checked_under_langgraphs_message_stream(client, finish, error):
    with Loopback([Say('{"value": []}', finish)]) as server, pytest.raises(NodeError) as caught:
        list(graph_of(client(server)).stream({"text": "a"}, stream_mode="messages"))
    assert isinstance(caught.value.__cause__, error)
