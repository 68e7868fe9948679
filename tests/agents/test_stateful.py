"""Tools that read an agent's state and write it, in the ways that LangGraph has for that."""

import operator
from dataclasses import dataclass
from typing import Annotated

import pytest
from agent_cast import ask, finish, report
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, tool
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.types import Command
from loopback import calls

from railgraph import Approve, CompileError, Construct, NodeError, Tool, compile, node, run
from railgraph.agents import BaseContext, BaseState, ReactGraph, SubagentPolicy, TodoGraph


class State(BaseState):
    owner: str
    notes: Annotated[list[str], operator.add]


@dataclass(kw_only=True)
class Context(BaseContext):
    region: str = "north"


def peek(
    word: str,
    state: Annotated[dict, InjectedState],
    owner: Annotated[str, InjectedState("owner")],
    runtime: ToolRuntime[Context, dict],
    call: Annotated[str, InjectedToolCallId],
) -> str:
    """Says what it can see."""
    state["notes"].append("changed in place")
    same = runtime.tool_call_id == call and bool(call)
    return (
        f"{word} {state['task']} {owner} {runtime.state['notes']} {runtime.context.region} {same}"
    )


def note(text: str) -> Command:
    """Keeps a note."""
    said = ToolMessage(f"noted {text}", tool_call_id="any")
    return Command(update={"notes": [text], "messages": [said]})


def claim(name: str) -> Command:
    return Command(update={"owner": name})


def boss(*tools, **options):
    return ReactGraph(State, Context, name="boss", tools=tools).compile_as_root(**options)


@pytest.mark.parametrize("form", [lambda function: function, tool])
def test_a_tool_sees_a_copy_of_the_state_which_no_model_can_forge(cast, invoke, form):
    turn = calls(("peek", {"word": "hi"}), ("peek", {"word": "hi", "owner": "forged"}))
    server = cast(boss=[turn, finish("ok")])
    context = Context(model=server.openai(), region="south")
    given = {"task": "go", "owner": "ops", "notes": ["a"]}
    state = invoke(boss(form(peek)), input=given, context=context)
    shown = server.requests[0].body["tools"][0]["function"]["parameters"]
    seen, forged = server.requests[1].results
    assert [*shown["properties"]] == ["word"] and state["notes"] == ["a"]
    assert seen == "hi go ops ['a'] south True"
    assert forged.startswith("Error: the arguments are not valid")


def test_an_async_tool_sees_the_state_too(cast, invoke):
    async def who(owner: Annotated[str, InjectedState("owner")], runtime: ToolRuntime) -> str:
        return f"{owner} {runtime.state['task']}"

    server = cast(boss=[calls(("who", {})), finish("ok")])
    invoke(boss(who), server, {"task": "go", "owner": "ops"})
    assert server.requests[1].results == ["ops go"]


def test_a_field_with_no_value_gives_the_default_or_an_error(cast):
    def strict(owner: Annotated[str, InjectedState("owner")]) -> str:
        return owner

    def lenient(
        owner: Annotated[str, InjectedState("owner")] = "nobody",
        most: Annotated[int, InjectedToolArg] = 3,
    ) -> str:
        return f"{owner} {most}"

    server = cast(boss=[calls(("strict", {}), ("lenient", {})), finish("ok")])
    run(boss(strict, lenient), "go", context=server.context)
    first, second = server.requests[1].results
    assert "needs the field `owner` of the state" in first and second == "nobody 3"


@pytest.mark.parametrize("form", [lambda function: function, tool])
def test_an_update_is_passed_up_and_outlasts_a_pause(cast, go, again, db, form):
    made = []

    def counted(text: str) -> Command:
        """Keeps a note."""
        made.append(text)
        return note(text)

    def build():
        tools = [form(counted), Tool(claim, approval=True)]
        policy = SubagentPolicy(pass_up=["notes", "owner"])
        child = ReactGraph(State, name="clerk", tools=tools, subagent_policy=policy)
        return ReactGraph(State, name="boss").compile_as_root([child], db=db)

    turn = calls(("counted", {"text": "a"}), ("counted", {"text": "b"}), ("claim", {"name": "x"}))
    server = cast(boss=[ask("clerk"), finish("ok")], clerk=[turn, report("done")])
    paused = go(build(), "go", context=server.context)
    done = again(build(), paused.run_id, {paused.pending[0]: Approve()}, context=server.context)
    assert (done["notes"], done["owner"], made) == (["a", "b"], "x", ["a", "b"])
    assert server.of("clerk")[1].results == ["noted a", "noted b", "Done."]


def test_two_calls_that_write_a_plain_field_are_both_named(cast):
    server = cast(boss=[calls(("claim", {"name": "x"}), ("claim", {"name": "y"})), finish("ok")])
    with pytest.raises(NodeError, match=r"`claim\[1.1\]` and `claim\[1.2\]` both wrote `owner`"):
        run(boss(claim), "go", context=server.context)


FAILED = ToolMessage("no such owner", tool_call_id="", status="error")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (Command(update={"owner": "x"}, goto="final_back"), "may have only `update`"),
        (Command(update={"owner": "x", "ownr": 1}), "`ownr`, which is no field"),
        (Command(update={"owner": "x", "stop_reason": "completed"}), "only railgraph sets"),
        (Command(update={"owner": "x", "messages": [HumanMessage("hi")]}), "one ToolMessage"),
        (Command(update={"owner": "x", "messages": [FAILED]}), "no such owner"),
        (Command(update={"owner": object()}), "cannot be stored"),
    ],
)
def test_a_bad_command_is_an_error_and_writes_nothing(cast, db, command, words):
    def odd():
        return command

    server = cast(boss=[calls(("odd", {})), finish("ok")])
    done = run(boss(odd, db=db), {"task": "go", "owner": "ops"}, context=server.context)
    assert done["owner"] == "ops" and done.tool_calls[0].status == "error"
    assert words in server.requests[1].results[0]


def test_a_tool_may_tick_off_an_item_and_the_gate_sees_it_in_that_turn(cast):
    def ship(todos: Annotated[dict, InjectedState("todos")]) -> Command:
        return Command(update={"todos": todos | {"ship": True}})

    server = cast(boss=[calls(("ship", {}), ("finish_task", {"result": "shipped"}))])
    graph = TodoGraph(name="boss", tools=[ship]).compile_as_root()
    done = run(graph, {"task": "go", "todos": ["ship"]}, context=server.context)
    assert (done["report"], len(server.requests)) == ("shipped", 1)


def test_what_cannot_be_injected_is_a_compile_error():
    def misspelt(owner: Annotated[str, InjectedState("ownr")]) -> str: ...

    def stored(store: Annotated[object, InjectedStore()]) -> str: ...

    with pytest.raises(CompileError) as caught:
        boss(misspelt, stored)
    assert sorted(one.code for one in caught.value.diagnostics) == ["bad-tool", "unknown-key"]
    assert "did you mean `owner`" in str(caught.value)


@pytest.mark.parametrize("form", [lambda function: function, tool])
def test_a_node_of_a_pipeline_has_no_state_to_lend_or_write(cast, form):
    def pipeline(function):
        @node(mode="act", prompt="You are clerk.", tools=[form(function)])
        def clerk() -> str: ...

        return Construct("p", nodes=[clerk])

    server = cast(clerk=[calls(("note", {"text": "a"})), "over"])
    with pytest.raises(CompileError, match="as only a tool of an agent class can"):
        compile(pipeline(peek), models=server.openai())
    done = run(compile(pipeline(note), models=server.openai()))
    assert "it gave a Command" in done.tool_calls[0].result
