"""What people write out of habit from LangGraph does what they mean."""

import operator
from typing import Annotated, Literal

import pytest
from agent_cast import ask, finish, report, task_of
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.types import Command, Send
from loopback import calls
from pydantic import BaseModel
from typing_extensions import TypedDict

from railgraph import CompileError, ConfigError, Construct, node, run
from railgraph.agents import (
    BaseGraph,
    BaseState,
    ReactArgsSchema,
    ReactGraph,
    SimpleGraph,
    SubagentPolicy,
    TodoGraph,
)


class State(BaseState):
    log: Annotated[list[str], operator.add]
    total: Annotated[int, operator.add]
    owner: str


class Boss(ReactGraph):
    state_schema = State


def side_by_side(*works):
    class Drawn(BaseGraph):
        state_schema = State

        def build_topology(self):
            for number, work in enumerate(works):
                self.add_node(f"n{number}", work)
                self.add_edge(START, f"n{number}")

    return Drawn().compile_as_root()


def in_place(state):
    state["log"].append("x")
    state["total"] += 5
    return state


def subgraph():
    graph = StateGraph(TypedDict("Own", {"log": Annotated[list, operator.add], "total": int}))
    graph.add_node("add", lambda state: {"log": ["x"], "total": state["total"] + 5})
    return graph.set_entry_point("add").compile()


@pytest.mark.parametrize(
    "work",
    [
        lambda state: {**state, "log": ["x"], "total": 5},
        lambda state: {**state, "log": [*state["log"], "x"], "total": 5},
        in_place,
        subgraph(),
    ],
)
def test_a_whole_state_neither_doubles_a_field_nor_undoes_a_sibling(invoke, work):
    graph = side_by_side(work, lambda state: {"log": ["y"], "total": 100})
    state = invoke(graph, input={"log": ["in"], "total": 1})
    assert (state["log"], state["total"]) == (["in", "x", "y"], 106)


@pytest.mark.parametrize("task", ["second", "first"])
def test_a_result_can_be_given_again_with_a_task(cast, task):
    server = cast(boss=[lambda request: finish(request.messages[-1][1])])
    graph = Boss().compile_as_root()
    first = graph.invoke("first", context=server.context)
    second = graph.invoke({**first, "task": task, "todos": ["new"]}, context=server.context)
    assert (second["report"], second["task"], second["todos"]) == (task, task, {"new": False})


def test_a_root_s_arguments_have_their_defaults_and_may_come_with_messages(cast):
    class Arguments(ReactArgsSchema):
        city: str = "Oslo"

    server, graph = cast(boss=[finish("ok")]), Boss(args_schema=Arguments).compile_as_root()
    assert graph.invoke("go", context=server.context)["city"] == "Oslo"
    state = graph.invoke({"messages": [("user", "go")], "city": "Bern"}, context=server.context)
    assert (state["task"], state["city"]) == ("go", "Bern")


def test_a_stage_with_no_schema_has_its_agent_s_and_can_rewrite_the_task(cast, invoke):
    class Redact(SimpleGraph):
        def computation_node(self, state, config):
            return {"task": state["task"].replace(state["owner"], "[name]"), "log": ["redacted"]}

    server = cast(boss=[finish("ok")])
    state = invoke(
        Boss().compile_as_root(None, [Redact()]), server, {"task": "Ask ops", "owner": "ops"}
    )
    assert (task_of(server.requests[0]), state["log"]) == ("Ask [name]", ["redacted"])


def test_a_plan_and_a_replaced_task_outlast_a_long_history(cast):
    class Rewriting(Boss):
        name = "boss"

        def entry_hook(self, state):
            state["messages"] = [HumanMessage("the real task")]
            return state

    def read() -> str:
        return "word " * 100

    server = cast(boss=[*[calls(("read", {}))] * 8, finish("ok")], planner=[report("the plan")])
    agent = Rewriting(tools=[read], max_history_tokens=500)
    run(agent.compile_as_root(None, [ReactGraph(name="planner")]), "go", context=server.context)
    said = [text for role, text in server.requests[-1].messages if role == "user"]
    assert said[:2] == ["the real task", "planner reports:\nthe plan"] and "left out" in said[2]


def test_a_stage_that_gives_nothing_leaves_the_report(cast):
    @node
    def save(report: str) -> None:
        return None

    server = cast(boss=[finish("kept")])
    graph = Boss().compile_as_root(None, None, [Construct("saving", [save])])
    assert graph.invoke("go", context=server.context)["report"] == "kept"


def test_agents_as_nodes_hand_their_reports_on(cast, invoke):
    class Chain(BaseGraph):
        def build_topology(self):
            self.add_node("writer", ReactGraph(name="writer"))
            self.add_node("critic", ReactGraph(name="critic"))
            self.add_conditional_edges(START, lambda s: [Send("writer", {"task": t}) for t in "ab"])
            self.add_edge("writer", "critic")

    echo = [lambda request: report(task_of(request).upper())]
    state = invoke(Chain().compile_as_root(), cast(writer=echo, critic=echo))
    assert state["report"] == "GO\n\nREPORT:\nA\n\nB"


def test_a_command_may_come_from_a_helper():
    def onward():
        return Command(goto="last")

    def first(state) -> Command[Literal["last"]]:
        return onward()

    class Drawn(BaseGraph):
        def build_topology(self):
            self.add_node("first", first)
            self.add_node("last", lambda state: {"report": "reached"})
            self.set_entry_point("first")
            self.add_edge("last", END)

    assert Drawn().compile_as_root().invoke("go")["report"] == "reached"


class Little(BaseModel):
    depth: int = 1


@tool("probe", args_schema=Little)
def with_schema(runtime: ToolRuntime, depth: int) -> str:
    """Probes."""
    return runtime.state["owner"]


class Subclass(BaseTool):
    name: str = "probe"
    description: str = "Probes."

    def _run(self, state: Annotated[dict, InjectedState]) -> str:
        return state["owner"]


def optional():
    def probe(owner: Annotated[str, InjectedState("owner")] | None = None) -> str:
        return owner

    return probe


def configured():
    def probe(config: RunnableConfig) -> str:
        return config["configurable"]["owner"]

    return probe


def in_a_list():
    def probe():
        return [Command(update={"log": ["x"]}), ToolMessage("ops", tool_call_id="")]

    return probe


@pytest.mark.parametrize("probe", [with_schema, Subclass(), optional(), configured(), in_a_list()])
def test_each_way_to_write_a_tool_works(cast, invoke, probe):
    server, config = cast(boss=[calls(("probe", {})), finish("ok")]), {"owner": "ops"}
    graph = Boss(tools=[probe]).compile_as_root()
    invoke(graph, server, {"task": "go", **config}, {"configurable": config})
    assert server.requests[1].results == ["ops"]
    shown = server.requests[0].body["tools"][0]["function"]["parameters"]
    assert {*shown.get("properties", ())} <= {"depth"}


def test_a_function_s_failed_message_is_a_failed_call(cast):
    def probe():
        return ToolMessage("no luck", tool_call_id="", status="error")

    server = cast(boss=[calls(("probe", {})), finish("ok")])
    done = run(Boss(tools=[probe]).compile_as_root(), "go", context=server.context)
    assert done.tool_calls[0].status == "error" and "no luck" in done.tool_calls[0].result


def test_instructions_may_be_messages_but_no_template(cast):
    server = cast(boss=[finish("ok")])
    agent = Boss(
        message_system=["You are boss.", HumanMessage("Be brief.")],
        message_reasoning=lambda state: HumanMessage("Go on."),
    )
    agent.compile_as_root().invoke("go", context=server.context)
    said = [text for _, text in server.requests[0].messages]
    assert said == ["You are boss.\n\nBe brief.", "go", "Go on."]
    with pytest.raises(CompileError, match="not a `PromptTemplate`"):
        Boss(message_system=PromptTemplate.from_template("You are {x}")).compile_as_root()


@pytest.mark.parametrize(
    ("attribute", "words"),
    [("max_iteration", "did you mean `max_iterations`"), ("todo_check", "from TodoGraph")],
)
def test_an_attribute_that_would_do_nothing_is_an_error(attribute, words):
    with pytest.raises(CompileError, match=words):
        type("Odd", (ReactGraph,), {attribute: 3})().compile_graph()


def test_options_cannot_change_while_the_topology_is_drawn():
    class Late(ReactGraph):
        def build_topology(self):
            self.tools = [optional()]
            super().build_topology()

    with pytest.raises(ConfigError, match="changed `tools`"):
        Late().compile_graph()


def test_a_field_has_one_source():
    class Arguments(ReactArgsSchema):
        owner: str

    child = Boss(
        name="c", args_schema=Arguments, subagent_policy=SubagentPolicy(pass_down=["owner"])
    )
    with pytest.raises(CompileError, match="both from a model and"):
        Boss().compile_as_root([child])


def test_a_typed_node_cannot_end_with_a_stage_that_talks():
    agent = Boss(compiled_subgraphs_back=[ReactGraph(name="editor")]).as_node(outputs=int)
    with pytest.raises(CompileError, match="would replace that with a text"):
        Construct("p", [agent])


def test_items_that_could_not_be_read_hold_the_report_back(cast):
    bad = ("todo_write", {"items": "b"})
    turn = calls(("todo_complete", {"item": "a"}), bad, ("finish_task", {"result": "early"}))
    server, given = cast(boss=[turn, finish("late")]), {"task": "go", "todos": ["a"]}
    done = run(TodoGraph(name="boss").compile_as_root(), given, context=server.context)
    assert done["report"] == "late"


def test_a_child_s_list_does_not_replace_its_parent_s(cast):
    child = TodoGraph(name="child", subagent_policy=SubagentPolicy(pass_up=["todos"]))
    turn = calls(("todo_write", {"items": ["b"]}), ("todo_complete", {"item": "b"}))
    server = cast(boss=[ask("child"), finish("early")], child=[turn, report("ok")])
    graph = TodoGraph(name="boss", max_iterations=2).compile_as_root([child])
    done = run(graph, {"task": "go", "todos": ["a"]}, context=server.context)
    assert (done.status, done["todos"]) == ("stopped", {"a": False, "b": True})
