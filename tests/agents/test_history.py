import random

import pytest
from agent_cast import finish, task_of
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from loopback import calls

from railgraph import InputError, NodeError
from railgraph.agents import BaseContext, ReactGraph
from railgraph.models.history import History, size


def page(length: int) -> str:
    return "é" * length


@pytest.mark.parametrize("client", ["openai", "anthropic", "responses"])
def test_a_long_history_is_sent_within_its_limit_and_kept_whole(cast, client):
    lengths = [300] * 14 + [9000] + [300] * 3
    turns = [calls(("page", {"length": n}), ("page", {"length": 10})) for n in lengths]
    replies = iter([*turns, finish("read")])
    server = cast(reader=[lambda request: next(replies)])
    root = ReactGraph(name="reader", tools=[page], max_history_tokens=1500).compile_as_root()
    state = root.invoke("the task", context=BaseContext(model=getattr(server, client)()))
    assert state["report"] == "read"  # the server refuses a call with no result, and the reverse
    assert len(state["messages"]) == 3 * len(lengths) + 3
    assert all(task_of(request).startswith("the task") for request in server.requests)
    assert max(len("".join(one.results).encode()) for one in server.requests) <= 4 * 1500
    assert server.requests[15].results[0].endswith("[cut, to save room]")
    assert "left out" in str(server.requests[-1].body)


def test_a_task_that_cannot_fit_is_refused_before_it_is_sent(cast):
    server, root = cast(), ReactGraph(max_history_tokens=100).compile_as_root()
    with pytest.raises(NodeError, match="max_history_tokens is 100"):
        root.invoke("long " * 200, context=server.context)
    assert not server.requests


def test_an_image_counts_as_an_image_and_not_as_its_bytes():
    block = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{'A' * 10**6}"}}
    assert size(HumanMessage([block])) < 2000


def exchange(chance, number):
    asked = [{"name": "t", "args": {}, "id": f"{number}-{n}"} for n in range(chance.randint(0, 3))]
    text = chance.choice(["x", "é", "字"])
    results = [ToolMessage(text * chance.randint(0, 900), tool_call_id=one["id"]) for one in asked]
    return [AIMessage("so", tool_calls=asked), *(results or [HumanMessage("go on")])]


@pytest.mark.parametrize("seed", range(30))
def test_any_history_fits_with_its_task_its_last_turn_and_whole_exchanges(seed):
    chance = random.Random(seed)
    limit, besides = chance.randint(200, 3000), chance.randint(0, 50)
    history, task = History(limit), HumanMessage("task", id="task")
    messages = [HumanMessage("hello"), *exchange(chance, "before")] * (seed % 2) + [task]
    for number in range(25):
        messages += exchange(chance, number)
        sent = history.fitted(messages, {"task"}, besides)
        assert sum(map(size, sent)) + besides <= limit
        assert task in sent and sent[0].type == "human" and sent[-1].id == messages[-1].id
        asked = [call["id"] for one in sent if one.type == "ai" for call in one.tool_calls]
        assert asked == [one.tool_call_id for one in sent if one.type == "tool"]


def test_the_start_of_a_request_changes_seldom():
    history, messages, starts = History(4000), [HumanMessage("task", id="task")], set()
    for number in range(200):
        messages += [AIMessage("x" * 200, id=f"{number}"), HumanMessage("y" * 200)]
        starts.add(history.fitted(messages, {"task"}, 0)[2].id)
    assert 10 < len(starts) < 40


def test_calls_too_long_to_send_are_an_error_that_names_the_limit():
    asked = [{"name": "t", "args": {"text": "x" * 4000}, "id": "1"}]
    messages = [
        HumanMessage("t"),
        AIMessage("", tool_calls=asked),
        ToolMessage("", tool_call_id="1"),
    ]
    with pytest.raises(InputError, match="max_history_tokens is 500"):
        History(500).fitted(messages, {messages[0].id}, 0)
