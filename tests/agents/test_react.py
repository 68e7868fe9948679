import operator
from dataclasses import dataclass
from typing import Annotated

import pytest
from agent_cast import ask, finish, report
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from loopback import Say, calls

from railgraph import FromContext, InputError, NodeError, Tool, run
from railgraph.agents import BaseContext, BaseState, CompiledGraph, ReactGraph
from railgraph.testing import Call, ScriptedModel


class Boss(ReactGraph):
    description = "Gets things done."


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


ADD = calls(("add", {"a": 1, "b": 2}))


@pytest.mark.parametrize("client", ["openai", "anthropic", "responses"])
def test_a_root_delegates_and_finishes_with_each_provider(cast, invoke, client):
    server = cast(boss=[ask(("worker", "sum it")), finish("it is 3")], worker=[ADD, report("3")])
    worker = ReactGraph(BaseState, BaseContext, name="worker", description="Sums.", tools=[add])
    root = Boss().compile_as_root(compiled_subgraphs=[worker.compile_graph()])
    context = BaseContext(model=getattr(server, client)())
    state = invoke(root, input={"messages": [("user", "1 + 2?")]}, context=context)
    assert isinstance(root, CompiledGraph) and isinstance(root, CompiledStateGraph)
    assert (state["report"], state["stop_reason"], state["iteration"]) == (
        "it is 3",
        "completed",
        2,
    )
    assert [one.type for one in state["messages"]] == ["human", "ai", "tool", "ai", "tool"]
    assert [*server.of("boss")[0].tools] == ["worker", "finish_task"]
    assert [*server.of("boss")[0].tools["worker"]["properties"]] == [
        "task",
        "task_scope",
        "task_iterations",
    ]
    assert [*server.of("worker")[0].tools] == ["add", "report_to_supervisor"]
    assert [server.of(name)[1].results for name in ("worker", "boss")] == [["3"], ["3"]]


def test_the_topology_is_the_documented_one():
    drawn = Boss().compile_as_root().get_graph()
    assert {(edge.source, edge.target) for edge in drawn.edges} == {
        ("__start__", "system"),
        ("system", "reasoning"),
        *(("reasoning", to) for to in ("tool", "reasoning", "empty_back")),
        *(("tool", to) for to in ("reasoning", "empty_back")),
        ("empty_back", "final_back"),
        ("final_back", "__end__"),
    }


def test_a_plain_answer_is_the_report_but_silence_is_not(cast, invoke):
    server = cast(boss=[Say(" "), Say("forty-two")])
    assert invoke(Boss().compile_as_root(), server)["report"] == "forty-two"
    assert "call `finish_task`" in server.requests[1].prompt


def test_an_agent_s_own_model_comes_before_the_context_s(cast, invoke):
    shared, own = cast(boss=[ask("worker"), finish("ok")]), cast(worker=[report("mine")])
    worker = ReactGraph(name="worker", model=own.openai()).compile_graph()
    invoke(Boss().compile_as_root([worker]), shared)
    assert (len(shared.requests), len(own.requests)) == (2, 1)


def test_a_tier_of_a_child_is_given_to_the_root(cast, invoke):
    slow, fast = cast(boss=[ask("worker"), finish("ok")]), cast(worker=[report("quick")])
    worker = ReactGraph(name="worker", model="fast").compile_graph()
    root = Boss().compile_as_root(
        [worker], models={"default": slow.openai(), "fast": fast.openai()}
    )
    invoke(root)
    assert slow.requests[1].results == ["quick"]


def test_a_child_with_no_model_is_found_before_a_token_is_spent(cast, invoke):
    server = cast(boss=[finish("ok")])
    root = Boss(model=server.openai()).compile_as_root([ReactGraph(name="worker").compile_graph()])
    with pytest.raises(NodeError, match="`worker` has no model: pass context=BaseContext"):
        invoke(root)
    assert not server.requests


def test_models_of_past_contexts_are_let_go():
    root = Boss().compile_as_root()
    for _ in range(40):
        root.invoke(
            "go", context=BaseContext(model=ScriptedModel([Call("finish_task", result="")]))
        )
    assert len(root.plan.models._borrowed) == 16


def test_a_tool_that_raises_or_is_misused_is_a_result(cast, invoke):
    def broken() -> str:
        raise OSError("disk full")

    turn = calls(("broken", {}), ("add", '{"a": 1'), ("nope!", {}), ("report_to_supervisor", {}))
    server = cast(boss=[turn, finish("went on")])
    assert invoke(Boss(tools=[broken, add]).compile_as_root(), server)["report"] == "went on"
    causes = ["disk full", "no tool 'nope!'", "no tool 'report_to_supervisor'", "not valid"]
    assert all(
        cause in text for cause, text in zip(causes, server.requests[1].results, strict=True)
    )


def test_a_report_counts_only_if_the_rest_of_its_turn_worked(cast, invoke):
    ending = ("finish_task", {"result": "saved"})
    again = calls(ending, *ADD.calls, ("finish_task", {"result": "twice"}))
    server = cast(boss=[calls(ending, ("add", {})), again])
    state = invoke(Boss(tools=[add]).compile_as_root(), server)
    assert "`add` did not succeed in the same turn" in server.requests[1].results[0]
    assert state["report"] == "saved"
    assert [one.status for one in state["messages"][-3:]] == ["success", "success", "error"]


def test_tools_keep_their_budgets_policies_and_resources(cast, go):
    @dataclass
    class Shop(BaseContext):
        till: list

    def pay(amount: int, till: Annotated[list, FromContext]) -> str:
        till.append(amount)
        return "paid"

    server = cast(boss=[calls(*(("pay", {"amount": n}) for n in (500, 5, 6))), finish("ok")])
    tools = [Tool(pay, budget=1, policy=lambda call: call["amount"] < 100)]
    root = Boss(context_schema=Shop, tools=tools).compile_as_root()
    result = go(root, "go", context=Shop(till := [], model=server.openai()))
    assert [one.status for one in result.tool_calls] == ["denied", "ok", "over_budget", "ok"]
    assert till == [5] and "pay" not in server.requests[1].tools
    with pytest.raises(InputError, match="'till'"):
        go(root, "go", context=server.context)


def test_replies_that_share_an_id_are_all_kept(invoke):
    asked = [{"name": "add", "args": {"a": 1, "b": 1}, "id": "same"}]
    replies = [AIMessage("", tool_calls=asked, id="one") for _ in range(2)]
    model = ScriptedModel([*replies, AIMessage("done", id="one")])
    state = invoke(Boss(tools=[add], model=model).compile_as_root())
    assert [one.type for one in state["messages"]] == ["human", *["ai", "tool"] * 2, "ai"]


def test_there_is_one_system_message_and_it_comes_first(cast, invoke):
    server = cast(boss=[finish("ok")])
    given = [HumanMessage("hello"), SystemMessage("Be brief."), HumanMessage("go")]
    invoke(Boss().compile_as_root(), server, {"messages": given})
    assert server.requests[0].messages == [
        ("system", "You are boss. Gets things done.\n\nBe brief."),
        ("user", "hello"),
        ("user", "go"),
    ]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"mesages": []}, "did you mean `messages`"),
        ({"messages": [("robot", "hi")]}, "robot"),
        ({"messages": [3]}, "does not fit `boss`"),
        ({"task": 3}, "`task` is no `str`"),
        ({"task": "go", "task_iterations": 0}, "task_iterations"),
        ({"todos": "everything"}, "list of texts"),
        (7, "is a dict"),
    ],
)
def test_a_bad_input_is_refused_with_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        Boss().compile_as_root().invoke(given)


def test_a_thread_of_a_checkpointer_is_a_conversation(cast, invoke):
    class State(BaseState):
        seen: Annotated[list[str], operator.add]

    server = cast(boss=[Say("one"), Say("two")])
    root = Boss(State, max_iterations=1).compile_as_root(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "chat"}}
    invoke(root, server, {"task": "first", "seen": ["a"]}, config)
    state = invoke(root, server, {"messages": [("user", "second")], "seen": ["b"]}, config)
    assert [one.text for one in state["messages"]] == ["first", "one", "second", "two"]
    assert (state["task"], state["report"], state["seen"]) == ("second", "two", ["a", "b"])
    assert root.get_state(config).values["report"] == "two"


def test_a_result_can_be_given_back_with_a_new_message(cast):
    server, root = cast(boss=[Say("one"), Say("two")]), Boss().compile_as_root()
    state = root.invoke("first", context=server.context)
    state["messages"].append(HumanMessage("second"))
    state = root.invoke(state, context=server.context)
    assert [one.text for one in state["messages"]] == ["first", "one", "second", "two"]
    assert state["task"] == "second"


def test_an_agent_is_a_subgraph_of_a_hand_written_graph(cast, invoke):
    server, outer = cast(boss=[Say("hi")]), StateGraph(MessagesState, BaseContext)
    outer.add_node("agent", Boss().compile_as_root()).add_edge(START, "agent")
    config = {"configurable": {"thread_id": "t"}}
    state = invoke(outer.compile(InMemorySaver()), server, {"messages": "hello"}, config)
    assert [one.text for one in state["messages"]] == ["hello", "hi"]


def test_a_child_can_be_invoked_alone_and_in_a_batch(cast):
    server = cast(worker=[lambda request: report(request.prompt.upper())])
    worker = ReactGraph(name="worker").compile_graph()
    states = worker.batch(["a", {"task": "b"}], context=server.context)
    assert [state["report"] for state in states] == ["A", "B"]
    assert run(worker, "c", context={"model": server.openai()})["report"] == "C"
