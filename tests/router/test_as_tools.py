"""A router as the source of an agent's tools."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import Loopback, calls
from pet_shop import WRITES, shop
from public_data import data_path

from railgraph import (
    Approve,
    CompileError,
    Construct,
    Edit,
    InputError,
    Node,
    Tool,
    compile,
    dump_spec,
    load_spec,
    run,
)
from railgraph.router import ExecutionPolicy, Rule, SchemaRouter
from railgraph.testing import Call, ScriptedModel

ASKS = ExecutionPolicy(allow_writes=True, rules=[Rule("ask", effect="destructive")])
DELETES = [Call("search_tools", query="delete a pet"), Call("delete_pet", pet_id=7)]


def pipeline(*tools, mode="act"):
    work = Node("work", mode=mode, outputs=str, prompt="Do it.", tools=list(tools))
    return Construct("p", nodes=[work])


def agent(model, *tools, mode="act", **options):
    model = ScriptedModel(model) if isinstance(model, list) else model
    return compile(pipeline(*tools, mode=mode), models=model, **options)


def statuses(result):
    return [one.status for one in result.tool_calls]


def search(query):
    return calls(("search_tools", {"query": query}))


@pytest.mark.parametrize("client", ["openai", "responses", "anthropic"])
def test_the_model_sees_a_search_and_then_only_what_it_found(client, go):
    router, made = shop()
    script = [search("weather"), calls(("get_weather", {"city": "Lima"})), "Sunny."]
    with Loopback(script) as server:
        assert go(agent(getattr(server, client)(), router, mode="agent"))["work"] == "Sunny."
    first, second, third = server.requests
    assert list(first.tools) == ["search_tools"]
    assert list(second.tools) == ["search_tools", "get_weather"]
    assert second.tools["get_weather"]["required"] == ["city"]
    assert third.results[-1] == "sunny in Lima"
    assert made == [("get_weather", "Lima", "celsius")]


def test_a_tool_that_was_not_found_cannot_be_called():
    router, made = shop()
    result = run(agent([Call("get_pet", pet_id=1), "done"], router))
    assert (statuses(result), made) == (["unknown_tool"], [])


@pytest.mark.parametrize(("mode", "policy"), [("agent", WRITES), ("act", None)])
def test_a_write_is_not_offered_to_an_agent_node_or_against_the_policy(mode, policy):
    router, made = shop(policy=policy)
    result = run(agent([*DELETES, "done"], router, mode=mode))
    assert "`delete_pet`, but you are not allowed to call it" in result.tool_calls[0].result
    assert (statuses(result), made) == (["ok", "unknown_tool"], [])


def test_each_call_meets_the_routers_schema_rules_and_approval():
    policy = ExecutionPolicy(
        allow_writes=True, rules=[Rule("deny", when=lambda call: call.arguments["pet_id"] == 1)]
    )
    router, made = shop(policy=policy, approve=lambda call: call.arguments["pet_id"] == 3)
    tries = [Call("delete_pet", pet_id=number) for number in ("x", 1, 2, 3)]
    result = run(agent([DELETES[0], *tries, "done"], router))
    assert statuses(result) == ["ok", "invalid", "denied", "rejected", "ok"]
    assert made == [("delete_pet", 3)]


def test_a_budget_counts_the_calls_of_all_found_tools_and_no_search():
    router, made = shop()
    script = [Call("search_tools", query="pets"), Call("get_pet", pet_id=1)]
    script += [Call("search_tools", query="weather"), Call("get_weather", city="Lima")]
    result = run(agent([*script, Call("list_pets"), "done"], Tool(router, budget=2)))
    assert statuses(result) == ["ok"] * 4 + ["over_budget"]
    assert len(made) == 2


def test_an_approval_survives_a_rebuild_and_an_edit_is_checked(db, again):
    router, made = shop(policy=ASKS)
    paused = run(agent(DELETES, router, db=db), run_id="r")
    [question] = paused.pending
    assert question.payload == {"tool": "delete_pet", "arguments": {"pet_id": 7}}
    router, made_later = shop(policy=ASKS)
    graph = agent(["done"], router, db=db)
    with pytest.raises(InputError, match="pet_id"):
        again(graph, "r", answers={question.id: Edit({"pet_id": "all"})})
    result = again(graph, "r", answers={question.id: Edit({"pet_id": 8})})
    assert (result["work"], made, made_later) == ("done", [], [("delete_pet", 8)])


def test_a_tool_that_changes_during_a_pause_is_not_called(tmp_path, again):
    router, made = shop(policy=ASKS)
    graph = agent([*DELETES, "done"], router, db=str(tmp_path / "runs.db"))
    [question] = run(graph, run_id="r").pending
    router.add_function(lambda pet_id: made.append("new"), "destructive", name="delete_pet")
    result = again(graph, "r", answers={question.id: Approve()})
    assert (statuses(result), made) == (["ok", "changed"], [])
    assert "search for it again" in result.tool_calls[1].result


@pytest.mark.parametrize("agrees", [True, False])
def test_the_routers_approver_does_not_answer_for_a_person(agrees, again):
    router, made = shop(policy=WRITES, approve=lambda call: agrees)
    graph = agent([*DELETES, "done"], Tool(router, approval=True))
    result = run(graph, run_id="r")
    assert (result.status, made) == ("paused" if agrees else "completed", [])
    if agrees:
        again(graph, "r", answers={result.pending[0].id: Approve()})
        assert made == [("delete_pet", 7)]


def test_a_found_tool_never_takes_the_name_of_a_listed_one():
    def get_weather() -> str:
        return "the node's own"

    with Loopback([search("weather"), "done"]) as server:
        run(agent(server.openai(), shop()[0], get_weather))
    *listed, found = server.requests[1].tools
    assert listed == ["search_tools", "get_weather"]
    assert found.startswith("get_weather__")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.text("a_/é {", min_size=1).filter(str.strip), min_size=1, max_size=5, unique=True)
)
def test_any_names_become_callable_and_reach_their_own_tools(names):
    router = SchemaRouter()
    for name in names:
        router.add_tool(name, "Report tides.", None, lambda given, n=name: n, effect="read")

    def all_of_them(request):
        return calls(*((name, {}) for name in list(request.tools)[1:]))

    with Loopback([search("tides"), all_of_them, "done"]) as server:
        result = run(agent(server.openai(), router))
    assert sorted(one.result for one in result.tool_calls[1:]) == sorted(names)


def test_binary_data_is_described():
    router = SchemaRouter()
    router.add_tool("photo", "Get the photo.", None, lambda: b"\x89PNG", effect="read")
    result = run(agent([Call("search_tools", query="photo"), Call("photo"), "done"], router))
    assert result.tool_calls[1].result == "(binary data, 4 bytes)"


def test_of_a_large_catalogue_few_tools_are_ever_on_offer():
    router = SchemaRouter(WRITES)
    router.add_openapi(data_path("openapi", "openai.json"), "ai", base_url="http://127.0.0.1:9")
    queries = ["create a chat completion", "list files", "cancel a batch", "create a response"]
    with Loopback([*map(search, queries), "done"]) as server:
        run(agent(server.anthropic(), router))
    assert "ai__createChatCompletion" in server.requests[1].tools
    assert [len(one.tools) for one in server.requests] == [1, 6, 11, 11, 11]
    assert max(len(json.dumps(one.tools)) for one in server.requests) < 60_000


def test_a_spec_can_name_a_router():
    router, made = shop()
    spec = dump_spec(pipeline(Tool("pets", budget=1)))
    model = ScriptedModel([Call("pets", query="list pets"), Call("list_pets"), "done"])
    assert run(compile(load_spec(spec), models=model, tools={"pets": router}))["work"] == "done"
    assert made == [("list_pets", 2)]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        (lambda: [Tool(SchemaRouter(), effect="read")], "is a router, so it takes no `effect`"),
        (lambda: [SchemaRouter(), "other"], "is its second router"),
    ],
)
def test_what_a_router_cannot_do_is_a_compile_error(tools, message):
    with pytest.raises(CompileError, match=message):
        compile(pipeline(*tools()), models=ScriptedModel([]), tools={"other": SchemaRouter()})
