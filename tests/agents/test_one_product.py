"""Agents as stages and nodes, and pipelines and routers as their stages and tools."""

import operator
from typing import Annotated

import pytest
from agent_cast import ask, finish, report, task_of
from loopback import Say, calls
from pydantic import BaseModel

from railgraph import (
    Approve,
    CompileError,
    Construct,
    Each,
    ForwardConstruct,
    FromContext,
    FromInput,
    LoopLimitError,
    Node,
    NodeError,
    Operator,
    Tool,
    compile,
    node,
)
from railgraph.agents import BaseState, ReactGraph, SimpleGraph, SubagentPolicy
from railgraph.router import SchemaRouter
from railgraph.testing import ScriptedModel


class State(BaseState):
    log: Annotated[list[str], operator.add]
    words: int


class Boss(ReactGraph):
    name = "boss"
    state_schema = State


class Mark(SimpleGraph):
    state_schema = State

    def computation_node(self, state, config):
        return {"log": [f"{self.name} saw {len(state['messages'])} and {state['report']!r}"]}


class Verdict(BaseModel):
    is_fine: bool


def test_stages_run_in_order_before_and_after_and_share_the_state(cast, invoke):
    class Shout(SimpleGraph):
        def computation_node(self, state, config):
            return {"report": state["report"].upper()}

    root = Boss(compiled_subgraphs_front=[Mark(name="one").compile_graph()]).compile_as_root(
        compiled_subgraphs_front=[Mark(name="two").compile_graph()],
        compiled_subgraphs_back=[Shout().compile_graph(), Mark(name="three").compile_graph()],
    )
    state = invoke(root, cast(boss=[finish("ok")]))
    assert state["log"] == ["one saw 1 and ''", "two saw 1 and ''", "three saw 3 and 'OK'"]


def test_a_stage_s_own_fields_join_the_state_and_a_policy_narrows_it(cast, invoke):
    narrow = Mark(name="narrow", subagent_policy=SubagentPolicy(pass_down=["log"]))
    root = ReactGraph(name="boss").compile_as_root(None, [Mark(), narrow])
    assert invoke(root, cast(boss=[finish("ok")]))["log"] == ["mark saw 1 and ''"]


def test_a_front_stage_that_fails_stops_the_agent_before_its_model(cast, invoke):
    class Check(SimpleGraph):
        def computation_node(self, state, config):
            raise ValueError("too short")

    server = cast()
    with pytest.raises(NodeError, match=r"`boss\.check` failed .* too short"):
        invoke(Boss().compile_as_root(None, [Check()]), server)
    assert not server.requests


def test_agents_as_stages_brief_the_model_and_rework_its_report(cast, invoke):
    server = cast(planner=[report("a plan")], boss=[finish("draft")], editor=[report("final")])
    root = Boss().compile_as_root(None, [ReactGraph(name="planner")], [ReactGraph(name="editor")])
    assert invoke(root, server, "write")["report"] == "final"
    assert [r.prompt for r in server.requests] == [
        "write",
        "planner reports:\na plan",
        "write\n\nreport:\ndraft",
    ]


def words(task: Annotated[str, FromInput]) -> int:
    return len(task.split())


def test_pipelines_as_stages_take_fields_by_name(cast, invoke):
    def signed(report: Annotated[str, FromInput], words: Annotated[int, FromInput]) -> str:
        return f"{report} ({words})"

    loud = Construct("loud", [Node("upper", fn=lambda input: input.upper())])
    root = Boss().compile_as_root(
        compiled_subgraphs_front=[Construct("count", [words]), loud],
        compiled_subgraphs_back=[Construct("sign", [signed])],
    )
    server = cast(boss=[finish("ok")])
    state = invoke(root, server, "two words")
    assert (state["words"], state["report"]) == (2, "ok (2)")
    assert server.requests[0].prompt == "loud reports:\nTWO WORDS"


def test_a_pipeline_is_a_typed_tool_within_the_run(cast, go):
    def price(
        item: Annotated[str, FromInput],
        prices: Annotated[dict, FromContext],
        count: Annotated[int, FromInput] = 2,
    ) -> int:
        return prices[item] * count

    @node(prompt="Is {{ price }} fair?", model="judge")
    def fair(price: int) -> Verdict: ...

    turn = calls(*(("quote", {"item": item}) for item in ("tea", "gold", 3)))
    server, judge = cast(boss=[turn, finish("")]), ScriptedModel({"Is 6": Verdict(is_fine=True)})
    root = Boss(tools=[Construct("quote", [price, fair])]).compile_as_root(models={"judge": judge})
    result = go(root, "go", context={"model": server.openai(), "prices": {"tea": 3}})
    assert server.requests[0].tools["quote"]["required"] == ["item"]
    good, failed, invalid = server.requests[1].results
    assert good == '{"is_fine": true}' and "not valid" in invalid
    assert "`quote.price` failed" in failed and "KeyError" in failed
    assert result.usage.by_node["boss.quote.fair"].calls == 1


def test_a_compiled_pipeline_keeps_its_own_models(cast, invoke):
    asking = Construct("oracle", [Node("say", prompt="Say {{ input }} back", outputs=str)])
    tool = compile(asking, models=ScriptedModel(["mine"]))
    server = cast(boss=[calls(("oracle", {"input": "x"})), finish("")])
    invoke(Boss(tools=[tool]).compile_as_root(), server)
    assert server.requests[1].results == ["mine"]


def test_forward_pipelines_in_parallel_pause_and_go_on_apart(cast, go, again, db):
    ran = []

    def draft(text: str) -> str:
        ran.append(text)
        return text.upper()

    class Publish(ForwardConstruct, name="publish"):
        """Publish a text, once it has been reviewed."""

        write = Node(fn=draft) | Operator()

        def forward(self, text: str) -> str:
            return self.write(text) + "!"

    server = cast(boss=[calls(*(("publish", {"text": t}) for t in "ab")), finish("ok")])
    root = Boss(tools=[Publish()]).compile_as_root(db=db)
    result = go(root, "go", context=server.context)
    assert "reviewed" in server.requests[0].body["tools"][0]["function"]["description"]
    assert [one.path[:3] for one in result.pending] == [
        ("boss", "publish", f"[1.{n}]") for n in (1, 2)
    ]
    while result.pending:
        result = again(root, result.run_id, {result.pending[-1]: Approve()}, context=server.context)
    assert (sorted(ran), server.requests[1].results) == (["a", "b"], ["A!", "B!"])


def topics(text: Annotated[str, FromInput]) -> list[str]:
    return text.split()


def test_an_agent_is_a_typed_node(cast, go):
    def tally(judge: list[Verdict]) -> int:
        return sum(one.is_fine for one in judge)

    def verdict(request):
        return finish({"is_fine": task_of(request) != "b"})

    server = cast(boss=[ask("helper"), Say("fine"), finish("?"), verdict], helper=[report("r")])
    judge = Boss().compile_graph([ReactGraph(name="helper")]).as_node("judge", outputs=Verdict)
    graph = compile(
        Construct("p", [topics, judge | Each(over="topics"), tally]), models=server.openai()
    )
    result = go(graph, "a b c")
    assert result["tally"] == 2 and result["judge"][1] == Verdict(is_fine=False)
    assert result.usage.by_node["judge.helper"].calls == 3


def test_an_agent_can_be_listed_as_it_is(cast, go):
    server = cast(boss=[lambda request: finish(f"got {request.prompt}")])
    for agent in (Boss(), Boss().compile_graph()):
        graph = compile(Construct("p", [topics, agent]))
        assert go(graph, "a b", context=server.context)["boss"] == 'got ["a", "b"]'
    assert go(compile(Construct("p", [Boss()])), "x", context=server.context)["boss"] == "got x"


def test_a_node_takes_its_arguments_and_its_policy_s_fields_by_name(cast, go):
    class Trip(BaseModel):
        city: str
        days: int = 1

    def city(task: Annotated[str, FromInput]) -> str:
        return task.title()

    agent = Boss(args_schema=Trip, subagent_policy=SubagentPolicy(pass_down=["words"]))
    server = cast(boss=[finish("ok")])
    go(compile(Construct("p", [city, words, agent])), "san remo", context=server.context)
    assert server.requests[0].prompt == "city:\nSan Remo\n\ndays:\n1\n\nwords:\n2"


def test_a_node_s_types_are_checked_before_it_runs():
    def after(boss: int) -> int:
        return boss

    with pytest.raises(CompileError) as caught:
        Construct("p", [topics, Boss().as_node(inputs=str, outputs=Verdict), after])
    assert [one.code for one in caught.value.diagnostics] == ["type-mismatch"] * 2


def test_a_node_that_does_not_finish_fails(cast, go):
    graph = compile(Construct("p", [Boss(max_iterations=1)]))
    with pytest.raises(NodeError, match="max_iterations=1") as caught:
        go(graph, "x", context=cast(boss=[Say("")]).context)
    assert isinstance(caught.value.__cause__, LoopLimitError)


def test_forward_calls_an_agent(cast, go):
    class Each(ForwardConstruct):
        judge = Boss().as_node(outputs=Verdict)

        def forward(self, items: list[str]) -> list[str]:
            return [item for item in items if self.judge(item).is_fine]

    server = cast(boss=[lambda request: finish({"is_fine": request.prompt == "b"})])
    assert go(compile(Each(), models=server.openai()), ["a", "b"])["output"] == ["b"]


def test_a_router_supplies_tools_which_are_still_known_after_a_pause(cast, go, again, db):
    asked = []

    def weather(city: str) -> str:
        """The weather forecast for a city."""
        asked.append(city)
        return "sunny"

    def sign() -> str:
        return "signed"

    router = SchemaRouter()
    router.add_function(weather, effect="read")
    turns = [
        ("search_tools", {"query": "weather forecast"}),
        ("sign", {}),
        ("weather", {"city": "Oslo"}),
    ]
    server = cast(boss=[*map(calls, turns), finish("ok")])

    def build():
        return Boss(tools=[router, Tool(sign, approval=True)]).compile_as_root(db=db)

    paused = go(build(), "go", context=server.context)
    done = again(build(), paused.run_id, {paused.pending[0]: Approve()}, context=server.context)
    assert (done["report"], asked, len(server.requests)) == ("ok", ["Oslo"], 4)
    assert "weather" not in server.requests[0].tools and "weather" in server.requests[2].tools
