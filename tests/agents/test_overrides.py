"""Each hook and override point changes what the agent does, in both kinds of run."""

import asyncio
import operator
from dataclasses import dataclass
from typing import Annotated

import pytest
from agent_cast import ask, finish, report
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import END, START
from langgraph.types import Command, Send, interrupt
from loopback import Say, calls
from pydantic import BaseModel

from railgraph import NodeError
from railgraph.agents import BaseContext, BaseGraph, BaseState, ReactGraph, SimpleGraph


class State(BaseState):
    log: Annotated[list[str], operator.add]
    count: int


class Boss(ReactGraph):
    name = "boss"
    state_schema = State


def echo(text: str) -> str:
    return text


def test_name_and_description_are_what_a_parent_s_model_sees(cast):
    class FactChecker(ReactGraph):
        description = "Checks facts."

    server = cast(boss=[finish("ok")])
    children = [FactChecker(), FactChecker(name="second", description="Checks again.")]
    Boss().compile_as_root(children).invoke("go", context=server.context)
    offered = [one["function"] for one in server.requests[0].body["tools"][:2]]
    assert [(one["name"], one["description"]) for one in offered] == [
        ("fact_checker", "Checks facts."),
        ("second", "Checks again."),
    ]


def test_args_schema_is_the_child_s_tool_and_reaches_its_state(cast, invoke):
    class Trip(BaseModel):
        city: str
        days: int = 1

    class Planner(ReactGraph):
        args_schema = Trip

        def message_system(self, state):
            return f"You are planner, for {state['days']} days."

    turn = calls(("planner", {"task": "x"}), ("planner", {"city": "Oslo", "days": 3}))
    server = cast(boss=[turn, finish("ok")], planner=[report("planned")])
    invoke(Boss().compile_as_root([Planner().compile_graph()]), server)
    [asked] = server.of("planner")
    assert asked.messages == [
        ("system", "You are planner, for 3 days."),
        ("user", "city:\nOslo\n\ndays:\n3"),
    ]
    refused, planned = server.of("boss")[1].results
    assert "city" in refused and planned == "planned"


def test_sync_hooks_run_in_both_kinds_of_run(cast, invoke):
    class Hooked(Boss):
        def entry_hook(self, state):
            return {"log": ["in"], "messages": [("user", "and hurry")]}

        def exit_hook(self, state, config):
            return {"log": [config["configurable"]["who"]], "report": state["report"].upper()}

    server = cast(boss=[finish("done")])
    state = invoke(Hooked().compile_as_root(), server, config={"configurable": {"who": "me"}})
    assert (state["log"], state["report"]) == (["in", "me"], "DONE")
    assert server.requests[0].prompt == "and hurry"


def test_async_hooks_run_in_both_kinds_of_run(cast, invoke):
    class Hooked(Boss):
        async def aentry_hook(self, state):
            await asyncio.sleep(0)
            return {"log": ["in"]}

        async def aexit_hook(self, state):
            return {"log": ["out"]}

    assert invoke(Hooked().compile_as_root(), cast(boss=[finish("")]))["log"] == ["in", "out"]


def test_with_both_forms_of_a_hook_each_run_takes_its_own(cast):
    class Hooked(Boss):
        def entry_hook(self, state):
            return {"log": ["sync"]}

        async def aentry_hook(self, state, config):
            inherited = await super().aentry_hook(state, config)
            return {"log": ["async", *inherited["log"]]}

    root, server = Hooked().compile_as_root(), cast(boss=[finish("")])
    assert root.invoke("go", context=server.context)["log"] == ["sync"]
    assert asyncio.run(root.ainvoke("go", context=server.context))["log"] == ["async", "sync"]


@pytest.mark.parametrize("in_place", [True, False])
def test_a_hook_that_gives_the_whole_state_back_adds_nothing_twice(cast, invoke, in_place):
    class Hooked(Boss):
        def exit_hook(self, state):
            state["count"] = 1
            return state if in_place else {**state}

    state = invoke(Hooked().compile_as_root(), cast(boss=[Say("hi")]), {"task": "go", "log": ["a"]})
    assert (state["log"], state["count"], len(state["messages"])) == (["a"], 1, 2)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (lambda: {"cuont": 1}, "wrote `cuont`, which is no field: did you mean `count`"),
        (lambda: {"stop_reason": "completed"}, "only railgraph sets"),
        (lambda: "text", "must give a dict"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: interrupt("?"), "Tool\\(approval=True\\)"),
    ],
)
def test_what_a_hook_gets_wrong_is_an_error(cast, invoke, given, cause):
    class Hooked(Boss):
        def entry_hook(self, state):
            return given()

    with pytest.raises(NodeError, match=cause):
        invoke(Hooked().compile_as_root(), cast())


def test_code_gets_the_context_in_the_form_of_its_schema(invoke):
    @dataclass
    class Context(BaseContext):
        tenant: str = "nobody"

    class Who(SimpleGraph):
        context_schema = Context

        def entry_hook(self, state, runtime):
            return {"task": runtime.context.tenant}

        def computation_node(self, state, settings, runtime):
            return {"report": (state["task"], runtime.context.tenant)}

    graph = Who().compile_graph()
    for context, tenant in [(None, "nobody"), ({"tenant": "a"}, "a"), (Context("b"), "b")]:
        assert invoke(graph, context=context)["report"] == (tenant, tenant)


def test_message_system_leads_each_request_and_message_reasoning_ends_it(cast, invoke):
    class Told(Boss):
        message_system = "You are boss, and terse."

        def message_reasoning(self, state):
            return f"You have had {state['iteration']} turns."

    server = cast(boss=[calls(("echo", {"text": "a"})), finish("ok")])
    state = invoke(Told(tools=[echo]).compile_as_root(), server)
    assert {request.messages[0] for request in server.requests} == {("system", Told.message_system)}
    assert [request.prompt for request in server.requests] == [
        "You have had 0 turns.",
        "You have had 1 turns.",
    ]
    assert not any("turns" in one.text for one in state["messages"])
    invoke(Boss(message_reasoning="Think.").compile_as_root(), server := cast(boss=[finish("")]))
    assert server.requests[0].prompt == "Think."


def test_system_gives_the_instructions(cast, invoke):
    class Told(Boss):
        def system(self, state, config):
            inherited = super().system(state, config)["messages"]
            return {"messages": [*inherited, SystemMessage(state["task"].upper())], "count": 7}

    server = cast(boss=[finish("ok")])
    state = invoke(Told().compile_as_root(), server, "mind")
    assert server.requests[0].messages == [("system", "You are boss.\n\nMIND"), ("user", "mind")]
    assert state["count"] == 7 and state["messages"][0].type == "human"


class Wrapping(Boss):
    def reasoning(self, state):
        asked = {**state, "messages": [*state["messages"], HumanMessage("be sure")]}
        super().reasoning(asked)
        return {**super().reasoning(asked), "log": ["twice"]}


class Awaiting(Boss):
    async def areasoning(self, state):
        asked = {**state, "messages": [*state["messages"], HumanMessage("be sure")]}
        await super().areasoning(asked)
        return {**await super().areasoning(asked), "log": ["twice"]}


@pytest.mark.parametrize("agent", [Wrapping, Awaiting])
def test_reasoning_can_wrap_the_model_call(cast, go, agent):
    server = cast(boss=[finish("sure")])
    result = go(agent().compile_as_root(max_concurrency=1), "go", context=server.context)
    assert (result["report"], result["log"], result.usage.calls) == ("sure", ["twice"], 2)
    assert [request.prompt for request in server.requests] == ["be sure"] * 2


def test_reasoning_can_do_without_a_model(invoke):
    class Ruled(Boss):
        def reasoning(self, state):
            if state["iteration"]:
                return AIMessage(f"it said {state['messages'][-1].text}")
            return AIMessage("", tool_calls=[{"name": "echo", "args": {"text": "hi"}, "id": None}])

    assert invoke(Ruled(tools=[echo]).compile_as_root())["report"] == "it said hi"


def test_reasoning_must_give_a_reply(invoke):
    class Mute(Boss):
        def reasoning(self, state):
            return None

    with pytest.raises(NodeError, match="must add an AIMessage"):
        invoke(Mute().compile_as_root())


def test_an_async_reasoning_is_told_not_to_block_its_loop(cast):
    class Blocking(Boss):
        async def reasoning(self, state):
            return super().reasoning(state)

    with pytest.raises(NodeError, match="areasoning"):
        asyncio.run(Blocking().compile_as_root().ainvoke("go", context=cast().context))


def test_handle_tool_call_changes_or_answers_a_call_before_the_gate(cast, go):
    class Handling(Boss):
        def _handle_tool_call(self, tool_call, state):
            text = tool_call["args"].get("text")
            if text == "known":
                return "from the cache"
            changed = {"loud": "LOUD", "bad": 3}
            tool_call["args"] |= {"text": changed[text]} if text in changed else {}
            return super()._handle_tool_call(tool_call, state)

    turn = calls(*(("echo", {"text": text}) for text in ("known", "loud", "bad")))
    server = cast(boss=[turn, finish("ok")])
    result = go(Handling(tools=[echo]).compile_as_root(), "go", context=server.context)
    assert [one.status for one in result.tool_calls] == ["answered", "ok", "invalid", "ok"]
    assert server.requests[1].results[:2] == ["from the cache", "LOUD"]


def test_build_topology_adds_nodes_and_edges(cast, invoke):
    class Audited(Boss):
        def build_topology(self):
            super().build_topology()
            self.insert_node("guard", self.guard, before="tool")
            self.add_node("audit", lambda state: {"log": [f"audit {state['report']}"]})
            self.add_edge("empty_back", "audit")

        def guard(self, state):
            first = state["messages"][-1].tool_calls[0]
            refusal = [ToolMessage("not now", tool_call_id=first["id"])]
            return {"log": ["guard"], "messages": refusal if first["name"] == "echo" else []}

    server = cast(boss=[calls(("echo", {"text": "a"}), ("echo", {"text": "b"})), finish("ok")])
    state = invoke(Audited(tools=[echo]).compile_as_root(), server)
    assert state["log"] == ["guard", "guard", "audit ok"]
    assert server.requests[1].results == ["not now", "b"]


class Custom(BaseGraph):
    state_schema = State

    def build_topology(self):
        self.add_node("count_up", lambda state: {"count": state.get("count", 0) + 1})
        self.add_node(self.spread)
        self.add_node("note", lambda item: {"log": [item["text"]]})
        self.add_edge(START, "count_up")
        ways = {True: "spread", False: "count_up"}
        self.add_conditional_edges("count_up", lambda state: state["count"] >= 3, ways)
        self.add_edge("note", END)

    async def spread(self, state):
        return Command(update={"report": "spread"}, goto=[Send("note", {"text": t}) for t in "abc"])


def test_a_base_graph_has_any_topology(cast, invoke):
    state = invoke(Custom().compile_graph())
    assert (state["count"], state["log"], state["report"]) == (3, ["a", "b", "c"], "spread")
    server = cast(boss=[ask("custom"), finish("ok")])
    invoke(Boss().compile_as_root([Custom()]), server)
    assert server.requests[1].results == ["spread"]


def test_max_iterations_bounds_a_topology_s_own_loop(invoke):
    state = invoke(Custom(max_iterations=2).compile_graph())
    assert (state["count"], state["stop_reason"]) == (2, "max_iterations")


def test_a_branch_that_leads_nowhere_is_an_error(invoke):
    class Lost(BaseGraph):
        def build_topology(self):
            self.add_node("start", lambda state: None)
            self.set_entry_point("start")
            self.add_conditional_edges("start", lambda state: "strat")

    with pytest.raises(NodeError, match="chose 'strat', which leads nowhere: did you mean `start`"):
        invoke(Lost().compile_graph())


def test_include_in_progress_keeps_a_class_s_default_until_it_is_given():
    class Quiet(ReactGraph):
        include_in_progress = False

    assert ReactGraph().include_in_progress is True and Quiet().include_in_progress is False
    assert Quiet(include_in_progress=True).include_in_progress is True
    assert ReactGraph(include_in_progress=None).include_in_progress is None


@pytest.mark.parametrize("is_shown", [True, False])
def test_include_in_progress_decides_whether_there_are_events(cast, events_of, is_shown):
    server = cast(boss=[ask("helper"), finish("ok")], helper=[Say("fine")])
    root = Boss().compile_as_root([ReactGraph(name="helper", include_in_progress=is_shown)])
    *events, last = events_of(root, "go", context=server.context)
    its = {event.kind for event in events if "helper" in (*event.path, event.text)}
    kinds = {"node_started", "token", "model_replied", "node_finished", "tool_called"}
    assert its == (kinds if is_shown else set())
    assert last.value.usage.by_node["boss.helper"].calls == 1
