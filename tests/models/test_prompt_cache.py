"""The order and the marks of what the real clients send."""

import threading
from typing import Annotated

import pytest
from agent_cast import finish
from langchain_core.messages import HumanMessage, SystemMessage
from loopback import Fail, Loopback, Say, calls

from railgraph import Construct, Each, FromInput, Node, compile, node, run
from railgraph.agents import BaseContext, ReactGraph
from railgraph.core.drivers import ThreadDriver
from railgraph.models import prefixes
from railgraph.testing import ScriptedModel

RULES = "Mind this rule.\n" * 400
OWN = {"type": "ephemeral", "ttl": "1h"}


def look(word: str) -> str:
    """Look a word up."""
    return f"found {word}"


def graph_of(chat, prompt=RULES + "Text: {{ text }}", outputs=str, node=(), **options):
    work = Node("work", outputs=outputs, prompt=prompt, **dict(node))
    return compile(Construct("p", nodes=[work]), models=chat, **options)


def sent(make, texts="abc", reply="ok", **options):
    with Loopback(lambda request: reply) as server:
        graph = graph_of(make(server), **options)
        for text in texts:
            run(graph, input={"text": text})
    return server.requests


@pytest.mark.parametrize(
    "make",
    [
        lambda server: server.anthropic(),
        lambda server: server.openai(model="gpt-5.6", use_responses_api=False),
        lambda server: server.responses(model="gpt-6"),
    ],
)
def test_a_fixed_lead_is_marked_once_it_recurs(make):
    requests = sent(make, "abb")
    assert [one.marked for one in requests] == [[], [RULES], [RULES]]
    assert [one.prompt for one in requests] == [f"{RULES}Text: {text}" for text in "abb"]


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda server: server.anthropic(), {"prompt_cache": False}),
        (lambda server: server.anthropic(), {"prompt": "Short. {{ text }}"}),
        (lambda server: server.anthropic(), {"prompt": "{{ text }}" + RULES}),
        (lambda server: server.anthropic(model="claude-haiku-4-5"), {}),
        (lambda server: server.anthropic().bind(cache_control=OWN), {}),
        (lambda server: server.anthropic().with_fallbacks([server.openai()]), {}),
        (lambda server: server.openai(model="gpt-5-mini"), {}),
        (lambda server: server.openai(model="gpt-35-turbo"), {}),
    ],
)
def test_otherwise_the_prompt_is_plain_text(make, options):
    contents = [one.body["messages"][0]["content"] for one in sent(make, **options)]
    assert [type(content) for content in contents] == [str] * 3


def test_an_offline_model_sees_plain_text():
    graph = graph_of(ScriptedModel({"": lambda prompt: prompt}))
    assert [run(graph, input={"text": t})["work"] for t in "ab"][1] == f"{RULES}Text: b"


def test_what_was_sent_long_ago_is_no_evidence(monkeypatch):
    times = iter(range(0, 10_000, 301))
    monkeypatch.setattr(prefixes, "monotonic", lambda: next(times))
    assert [one.marked for one in sent(Loopback.anthropic)] == [[], [], []]


def test_no_block_is_blank():
    requests = sent(Loopback.anthropic, ["a", "b", " "], prompt=RULES + "{{ text }}")
    assert [one.prompt for one in requests] == [RULES + text for text in "ab "]
    assert requests[1].marked == [RULES]


def test_a_schema_in_the_prompt_comes_first(client):
    with Loopback(lambda request: Fail(400, "no schema") if request.schema else [1]) as server:
        run(graph_of(client(server), "Count {{ text }}", list[int]), input={"text": "a"})
    assert server.requests[1].prompt.startswith("Reply with one JSON value")
    assert server.requests[1].prompt.endswith("\n\nCount a")


def test_an_input_that_all_items_share_is_in_the_marked_part():
    each = Node("each", outputs=str, prompt="Read:\n{{ paper }}\nAsk: {{ item }}") | Each("asks")
    with Loopback(lambda request: "ok") as server:
        graph = compile(Construct("p", nodes=[each]), models=server.anthropic())
        run(graph, input={"paper": RULES, "asks": list("abcd")})
    assert [one.marked for one in server.requests] == [[f"Read:\n{RULES}\n"]] * 4


def test_an_appended_item_follows_the_other_inputs():
    @node(prompt="Answer the question.", map_over="asks")
    def answer(ask: str, paper: Annotated[str, FromInput]) -> str: ...

    with Loopback(lambda request: "ok") as server:
        graph = compile(Construct("p", nodes=[answer]), models=server.anthropic())
        run(graph, input={"paper": RULES, "asks": ["why", "why"]})
    shared = f"Answer the question.\n\npaper:\n{RULES}"
    assert (server.requests[0].prompt, server.requests[0].marked) == (
        f"{shared}\n\nask:\nwhy",
        [shared],
    )


def test_calls_wait_for_the_one_that_writes_their_prefix(monkeypatch):
    waiting, wait = threading.Semaphore(0), ThreadDriver.wait

    async def noted(driver, future, seconds=None):
        if seconds == prefixes.HEAD_START:
            waiting.release()
        await wait(driver, future, seconds)

    def write(request):
        assert all(waiting.acquire(timeout=10) for _ in range(3))
        return str(len(server.requests))

    monkeypatch.setattr(prefixes, "HEAD_START", 33.0)
    monkeypatch.setattr(ThreadDriver, "wait", noted)
    with Loopback(["ok", write, "ok", "ok", "ok"]) as server:
        graph = graph_of(server.anthropic())
        run(graph, input={"text": "first"})
        ended = graph.batch([{"text": text} for text in "abcd"], {"max_concurrency": 4})
    assert sorted(one["work"] for one in ended) == ["2", "ok", "ok", "ok"]


def test_a_node_with_tools_marks_its_history_as_it_grows():
    turns = [calls(("look", {"word": "a"})), calls(("look", {"word": "b"})), [1]]
    with Loopback(turns) as server:
        graph = graph_of(
            server.anthropic(), outputs=list[int], node={"mode": "act", "tools": [look]}
        )
        run(graph, input={"text": "x"})
    opening = server.requests[0].prompt
    assert opening.startswith("Use the tools") and opening.endswith("Text: x")
    expected = [[opening], [opening, "found a"], ["found a", "found b"]]
    assert [one.marked for one in server.requests] == expected


class Clerk(ReactGraph):
    description = "Looks things up."


def talk(agent, messages):
    with Loopback([calls(("look", {"word": "a"})), finish("ok")]) as server:
        context = BaseContext(model=server.anthropic())
        state = agent.compile_as_root().invoke({"messages": messages}, context=context)
    return server.requests, state


def test_an_agent_marks_its_instructions_and_history_but_not_its_reminder():
    agent = Clerk(tools=[look], message_system=RULES, message_reasoning="Think.")
    requests, state = talk(agent, [HumanMessage("go")])
    marked = [[text.strip() for text in one.marked] for one in requests]
    assert marked == [[RULES.strip(), "go"], [RULES.strip(), "go", "found a"]]
    assert "cache_control" not in repr(state["messages"])


@pytest.mark.parametrize(("count", "ours"), [(1, ["go", "found a"]), (3, ["found a"]), (4, [])])
def test_the_users_own_marks_are_kept_and_counted(count, ours):
    texts = [f"{number} {RULES}" for number in range(count)]
    system = SystemMessage([{"type": "text", "text": one, "cache_control": OWN} for one in texts])
    (_, second), _ = talk(Clerk(tools=[look]), [system, HumanMessage("go")])
    assert second.marked == [*texts, *ours]
    assert second.body["system"][-1]["cache_control"] == OWN


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_cached_tokens_count_as_input_once(sync_asker, provider, tokens):
    with Loopback([Say("ok", usage=(3_000, 5), cached=(2_000, 900))]) as server:
        node = sync_asker(getattr(server, provider)(), tokens=tokens)
        node.ask()
    assert node.meter.usage().input_tokens == 3_000
