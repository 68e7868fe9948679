import asyncio
import dataclasses
import datetime
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pet_shop import WRITES, pet, shop
from pydantic import BaseModel

from railgraph import BudgetError, ConfigError, InputError
from railgraph.integrations import to_langgraph_node
from railgraph.router import (
    Budget,
    DeniedError,
    DriftError,
    InvalidResultError,
    PlanRequest,
    RunConfig,
    SchemaRouter,
    ToolError,
    ToolResult,
)
from railgraph.testing import ScriptedModel

WEATHER = {"query": "current weather", "arguments": {"city": "Seoul"}}
SUNNY = [
    {"tool": "get_weather", "endpoint": "call", "data": "sunny in Seoul", "projected_fields": []}
]
THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict, total=False):
    query: str
    arguments: dict[str, Any]
    schemarouter_request: Any
    schemarouter_results: list[Any]
    found: list[Any]


class Model(BaseModel):
    query: str
    arguments: dict[str, Any]
    schemarouter_results: list[Any] = []


@dataclasses.dataclass
class Record:
    query: str
    arguments: dict[str, Any]
    schemarouter_results: Any = None


def graph_of(router, state=State, saver=None, **options):
    builder = StateGraph(state).add_node("route", to_langgraph_node(router, **options))
    return builder.add_edge(START, "route").compile(checkpointer=saver)


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda graph, *given: graph.invoke(*given)
    return lambda graph, *given: asyncio.run(graph.ainvoke(*given))


@pytest.mark.parametrize("state", [State, Model, Record])
def test_a_query_and_arguments_in_any_kind_of_state(state, invoke):
    assert invoke(graph_of(shop()[0], state), WEATHER)["schemarouter_results"] == SUNNY


@pytest.mark.parametrize("given", [WEATHER, PlanRequest(**WEATHER)])
def test_a_whole_request_comes_before_the_query(given, invoke):
    state = {"schemarouter_request": given, "query": "list pets"}
    assert invoke(graph_of(shop()[0]), state)["schemarouter_results"] == SUNNY


@pytest.mark.parametrize("key", ["query", "schemarouter_request"])
def test_a_request_may_be_text_alone(key, invoke):
    [result] = invoke(graph_of(shop()[0]), {key: "list pets"})["schemarouter_results"]
    assert result["data"] == [pet(0).model_dump(), pet(1).model_dump()]


def translate(state):
    return {"query": "weather", "arguments": {"city": state["query"]}}


async def atranslate(state):
    return translate(state)


@pytest.mark.parametrize("factory", [translate, atranslate])
def test_a_factory_and_a_key_of_ones_own(factory, invoke):
    graph = graph_of(shop()[0], request_factory=factory, result_key="found")
    assert invoke(graph, {"query": "Seoul"}) == {"query": "Seoul", "found": SUNNY}


def test_typed_results(invoke):
    graph = graph_of(shop()[0], serialize_results=False)
    assert invoke(graph, WEATHER)["schemarouter_results"] == [ToolResult(**SUNNY[0])]


def test_only_run_config_limits_the_router(invoke):
    graph = graph_of(shop()[0], run_config=RunConfig(budget=Budget(1)))
    invoke(graph, WEATHER, {"configurable": {"budget": 0, "timeout": 0}})
    with pytest.raises(BudgetError):
        invoke(graph, WEATHER)


def test_the_node_goes_through_the_gate(invoke):
    router, made = shop()
    with pytest.raises(DeniedError):
        invoke(graph_of(router), {"query": "delete the pet", "arguments": {"pet_id": 7}})
    assert made == []


def test_results_come_back_from_a_checkpoint_as_they_were():
    odd = [datetime.date(2025, 1, 2), Decimal("1.10"), {3}, 2**70, b"\xff", float("nan"), {1: ()}]
    router = SchemaRouter()
    router.add_tool("odd", "", None, lambda: odd, effect="read")
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = graph_of(router, saver=saver)
        results = graph.invoke({"query": "odd"}, THREAD)["schemarouter_results"]
        assert graph.get_state(THREAD).values["schemarouter_results"] == results
    assert json.loads(json.dumps(results, allow_nan=False)) == results
    plain = ["2025-01-02", "1.10", [3], str(2**70), {"base64": "/w=="}, "NaN", {"1": []}]
    assert results[0]["data"] == plain


def test_a_result_with_no_json_form_is_kept_in_the_error():
    router, handle = SchemaRouter(), object()
    router.add_tool("handle", "", None, lambda: handle, effect="read")
    with pytest.raises(InvalidResultError, match="serialize_results=False") as caught:
        graph_of(router).invoke({"query": "handle"})
    assert caught.value.data is handle


def asks_a_person(call):
    return interrupt(call.arguments)


def test_a_person_approves_the_very_plan_that_then_runs(invoke):
    model = ScriptedModel([{"pet_id": 7}, {"pet_id": 8}])
    router, made = shop(policy=WRITES, approve=asks_a_person, model=model)
    graph = graph_of(router, saver=InMemorySaver())
    [question] = invoke(graph, {"query": "delete the pet"}, THREAD)["__interrupt__"]
    assert (question.value, made) == ({"pet_id": 7}, [])
    assert invoke(graph, Command(resume=True), THREAD)["schemarouter_results"]
    assert made == [("delete_pet", 7)]


def test_an_approval_does_not_pass_to_a_tool_that_changed_during_the_pause(invoke):
    router, made = shop(policy=WRITES, approve=asks_a_person)
    graph = graph_of(router, saver=InMemorySaver())
    invoke(graph, {"query": "delete_pet", "arguments": {"pet_id": 7}}, THREAD)
    router.add_function(lambda pet_id: made.append("new"), "destructive", name="delete_pet")
    with pytest.raises(DriftError):
        invoke(graph, Command(resume=True), THREAD)
    assert made == []


def test_an_approval_does_not_pass_to_a_request_that_was_edited_during_the_pause(invoke):
    router, made = shop(policy=WRITES, approve=asks_a_person)
    graph = graph_of(router, saver=InMemorySaver())
    invoke(graph, {"query": "delete_pet", "arguments": {"pet_id": 7}}, THREAD)
    graph.update_state(THREAD, {"arguments": {"pet_id": 8}})
    [question] = invoke(graph, Command(resume=True), THREAD)["__interrupt__"]
    assert (question.value, made) == ({"pet_id": 8}, [])
    invoke(graph, Command(resume=True), THREAD)
    assert made == [("delete_pet", 8)]


@pytest.mark.parametrize(
    ("pay", "error"), [(lambda: "paid", InvalidResultError), (lambda: 1 / 0, ToolError)]
)
def test_langgraphs_default_retries_do_not_repeat_a_call(pay, error, invoke):
    router, made = SchemaRouter(WRITES), []
    router.add_tool("pay", "", None, lambda: made.append(1) or pay(), {"type": "integer"})
    retries = RetryPolicy(initial_interval=0, jitter=False)
    builder = StateGraph(State).add_node("route", to_langgraph_node(router), retry_policy=retries)
    with pytest.raises(error):
        invoke(builder.add_edge(START, "route").compile(), {"query": "pay"})
    assert made == [1]


def test_a_request_that_may_be_left_from_an_earlier_turn_is_pointed_out(invoke):
    graph = graph_of(shop()[0], saver=InMemorySaver())
    invoke(graph, {"schemarouter_request": WEATHER}, THREAD)
    with pytest.warns(UserWarning, match="left from an earlier turn"):
        invoke(graph, {"query": "list pets"}, THREAD)
    [result] = invoke(graph, {"schemarouter_request": None}, THREAD)["schemarouter_results"]
    assert result["tool"] == "list_pets"


def test_a_state_with_no_request_or_no_place_for_results_is_pointed_out(invoke):
    with pytest.raises(InputError, match="neither `schemarouter_request` nor `query`"):
        invoke(graph_of(shop()[0]), {"arguments": {}})
    with pytest.warns(UserWarning, match="state has no `fuond`"):
        invoke(graph_of(shop()[0], result_key="fuond"), WEATHER)


@pytest.mark.parametrize(
    "option", [{"result_key": ""}, {"request_factory": "query"}, {"run_config": {"tags": []}}]
)
def test_bad_options_are_refused_when_the_node_is_made(option):
    with pytest.raises(ConfigError):
        to_langgraph_node(SchemaRouter(), **option)


def test_the_quickstart_runs_both_ways():
    script = Path(__file__).parents[2] / "examples" / "langgraph_quickstart.py"
    said = subprocess.check_output([sys.executable, "-W", "error", script], text=True)
    lines = dict(line.split(maxsplit=1) for line in said.splitlines())
    assert lines["sync:"] == lines["async:"]
    assert "'city': 'Seoul', 'celsius': 3" in lines["sync:"]
