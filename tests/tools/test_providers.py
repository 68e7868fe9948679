"""The agent turn through the providers' real clients. The server refuses a broken transcript."""

import random

import pytest
from loopback import Loopback, Say, calls
from pydantic import BaseModel

from railgraph import (
    Approve,
    InvalidReplyError,
    NodeError,
    Tool,
    TruncationError,
    resume,
    run,
    stream,
)


class Found(BaseModel):
    city: str = "nowhere"


@pytest.fixture(params=["openai", "responses", "anthropic"])
def client(request):
    return lambda server, **options: getattr(server, request.param)(**options)


def streamed(graph):
    return list(stream(graph))[-1].value


def through_langgraph(graph):
    """Here LangChain would stream, and join the pieces, without being asked to."""
    return list(graph.stream({}, stream_mode="messages"))


either_way = pytest.mark.parametrize("how", [run, streamed])


def search(query: str, most: int = 3) -> list[str]:
    """Look something up.

    Args:
        query: The words to find.
    """
    return [query.upper()] * most


@either_way
def test_a_call_is_made_and_the_answer_is_typed(agent, client, how):
    script = [calls(("search", {"query": "a"}), ("search", {"query": "b", "most": 1}))]
    with Loopback([*script, {"city": "Oslo"}]) as server:
        result = how(agent(client(server), search, mode="agent", outputs=Found))
    first, second = server.requests
    assert first.tools["search"] == {
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "query": {"type": "string", "description": "The words to find."},
            "most": {"type": "integer", "default": 3},
        },
        "required": ["query"],
    }
    assert "Look something up." in str(first.body["tools"]) and '"city"' in first.prompt
    assert second.results == ['["A", "A", "A"]', '["B"]']
    assert (result["work"], result.usage.calls) == (Found(city="Oslo"), 2)
    assert [(one.node, one.name, one.arguments, one.status) for one in result.tool_calls] == [
        ("work", "search", {"query": "a"}, "ok"),
        ("work", "search", {"query": "b", "most": 1}, "ok"),
    ]


@pytest.mark.parametrize("how", [run, streamed, through_langgraph])
def test_m3_a_call_that_was_cut_off_never_runs(agent, client, how):
    paid = []

    def pay(to: str, amount: int) -> None:
        paid.append(amount)

    cut = calls(("pay", '{"to":"bob","amount":12'), finish="length")
    with Loopback([cut]) as server, pytest.raises(NodeError) as caught:
        how(agent(client(server), pay))
    assert isinstance(caught.value.__cause__, TruncationError)
    assert paid == []


@pytest.mark.parametrize("how", [streamed, through_langgraph, "streaming=True"])
def test_m3_nor_does_one_whose_stream_claims_to_be_whole(agent, client, how):
    paid = []

    def pay(to: str, amount: int) -> None:
        paid.append(amount)

    with Loopback([calls(("pay", '{"to":"bob","amount":12')), "gave up"]) as server:
        model = client(server, **({} if callable(how) else {"streaming": True}))
        (how if callable(how) else run)(agent(model, pay))
    assert paid == []
    assert "must be one whole JSON object" in server.requests[1].results[0]


@either_way
def test_m8_every_bad_call_gets_its_own_error_and_the_loop_goes_on(agent, client, how):
    def broken() -> str:
        raise OSError("the line is down")

    turn = calls(
        ("search", {"query": 1}, "same"),
        ("multi_tool_use.parallel", {}),
        ("broken", {}, "an id/with:marks"),
        ("search", {"query": "a", "limit": 2}),
    )
    with Loopback([turn, calls(("search", {"query": "a"}, "same")), "done"]) as server:
        result = how(agent(client(server), search, broken))
    told = server.requests[-1].results
    assert told == [one.result for one in result.tool_calls]
    assert told[:4] == [
        "Error: the arguments are not valid: query: Input should be a valid string (got 1)",
        "Error: there is no tool 'multi_tool_use.parallel'; the tools are `search`, `broken`.",
        "Error: OSError: the line is down",
        "Error: the arguments are not valid: limit: Extra inputs are not permitted (got 2)",
    ]
    assert (result["work"], result.tool_calls[-1].status) == ("done", "ok")


@either_way
@pytest.mark.parametrize("text", ["{query: a}", '["a"]', '{"query": NaN}', '{"query": "\\ud800"}'])
def test_m8_arguments_that_are_no_json_object(agent, how, text):
    with Loopback([calls(("search", text)), "done"]) as server:
        result = how(agent(server.openai(), search))
    assert [one.status for one in result.tool_calls] == ["invalid"]
    assert server.requests[1].results[0].startswith("Error: the arguments are not valid")


def test_m9_a_huge_result_is_cut_and_marked(agent, client):
    with Loopback([calls(("dump", {})), "done"]) as server:
        run(agent(client(server), "dump", tools={"dump": lambda: "x" * 2_000_000}))
    [told] = server.requests[1].results
    assert told == "x" * 20_000 + "\n[cut: this is the first 20,000 of 2,000,000 characters]"


@either_way
def test_m10_a_budget_of_five_gives_five_calls_and_then_the_answer(agent, client, how):
    def stubborn(request):
        return calls(("search", {"query": "a"})) if request.tools else {"city": "Oslo"}

    with Loopback(stubborn) as server:
        result = how(agent(client(server), Tool(search, budget=5), outputs=Found))
    assert (result["work"].city, len(result.tool_calls), len(server.requests)) == ("Oslo", 5, 6)
    assert [bool(request.schema) for request in server.requests] == [False] * 5 + [True]


def test_a_call_of_a_spent_tool_is_never_taken_for_the_answer(agent, client):
    with Loopback(lambda _: calls(("search", {"query": "a"}))) as server:
        graph = agent(client(server), Tool(search, budget=1), outputs=Found)
        with pytest.raises(NodeError, match="went on calling tools that were spent") as caught:
            run(graph)
    assert isinstance(caught.value.__cause__, InvalidReplyError)
    assert [one.status for one in caught.value.tool_calls] == ["ok"] + ["over_budget"] * 8


def test_prose_is_repaired_with_the_tools_and_then_by_the_providers_own_means(agent, client):
    with Loopback(["Let me see.", Say(""), {"city": "Oslo"}]) as server:
        assert run(agent(client(server), search, outputs=Found))["work"].city == "Oslo"
    asked = [(bool(request.tools), bool(request.schema)) for request in server.requests]
    assert asked == [(True, False), (True, False), (False, True)]


def test_a_wrapped_model_keeps_what_it_binds(agent):
    with Loopback([calls(("search", {"query": "a"})), "done"]) as server:
        model = server.openai().bind(seed=7).with_fallbacks([server.anthropic()])
        assert run(agent(model, search))["work"] == "done"
    assert [(one.body["seed"], [*one.tools]) for one in server.requests] == [(7, ["search"])] * 2


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_calls_and_pauses_leaves_a_valid_transcript(agent, client, seed, tmp_path):
    chance, sent = random.Random(seed), []

    def send(n: int) -> int:
        sent.append(n)
        return n

    def any_call():
        name = chance.choice(["search", "send", "send", "other tool"])
        arguments = chance.choice([{"query": "a"}, {"n": chance.randrange(10**6)}, {}])
        return name, arguments, chance.choice(["one", "two", "", f"id{chance.random()}"])

    turns = [[any_call() for _ in range(chance.randint(1, 6))] for _ in range(3)]
    tools = (Tool(search, budget=2), Tool(send, budget=3, approval=lambda a: a["n"] % 2))
    with Loopback([*(calls(*turn) for turn in turns), "done"]) as server:
        graph = agent(client(server), *tools, db=tmp_path / "runs.db")
        result = run(graph, run_id="t")
        while result.pending:
            result = resume(graph, "t", {chance.choice(result.pending).id: Approve()})
    asked = [call for turn in turns for call in turn]
    assert (len(server.requests), len(server.requests[-1].results)) == (4, len(asked))
    assert sent == [given["n"] for name, given, _ in asked if name == "send" and "n" in given][:3]
    assert [one.name for one in result.tool_calls] == [call[0] for call in asked]
