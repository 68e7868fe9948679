"""What a hierarchy keeps, and what it says, when it is cut short."""

import operator
from typing import Annotated

import pytest
from agent_cast import ask, finish, report, task_of
from langgraph.types import Command
from loopback import Fail, calls

from railgraph import Approve, Construct, NodeError, Reject, Tool, node, resume, run, stream
from railgraph.agents import BaseState, ReactGraph, SubagentPolicy


class State(BaseState):
    notes: Annotated[list[str], operator.add]


class Staff(ReactGraph):
    state_schema = State
    subagent_policy = SubagentPolicy(pass_up=["notes"])


@pytest.fixture
def pay():
    def pay(to: str) -> Command:
        pay.made.append(to)
        return Command(update={"notes": [to]})

    pay.made = []
    return pay


def test_children_that_an_outage_failed_are_carried_on(cast, go, again, db, pay):
    def build():
        middle = Staff(name="mid").compile_graph([Staff(name="clerk", tools=[pay])])
        return Staff(name="boss").compile_as_root([middle], db=db, retries=0)

    down = Fail(503, "down")
    server = cast(
        boss=[ask("mid"), down], mid=[ask("clerk"), down], clerk=[calls(("pay", {"to": "a"})), down]
    )
    with pytest.raises(NodeError) as caught:
        go(build(), "go", context=server.context)
    server.scripts = {"boss": [lambda request: finish(request.results[0])]}
    server.scripts |= {"mid": [lambda r: report(r.results[0])], "clerk": [report("paid")]}
    done = again(build(), caught.value.run_id, context=server.context)
    assert (done["report"], done["notes"], pay.made) == ("paid", ["a"], ["a"])
    assert {one.status for one in done.tool_calls} == {"ok"}


def test_a_failure_that_was_told_stands_and_lists_what_was_done(cast, db, pay):
    def build():
        boss = Staff(name="boss", tools=[Tool(pay, approval=True)])
        return boss.compile_as_root([Staff(name="clerk", tools=[pay])], db=db, retries=0)

    clerk = [calls(("pay", {"to": "a"})), Fail(503, "down")]
    server = cast(boss=[ask("clerk"), Fail(503, "down")], clerk=clerk)
    with pytest.raises(NodeError) as caught:
        run(build(), "go", context=server.context)
    server.scripts["boss"] = [None, calls(("pay", {"to": "b"})), finish("ok")]
    paused = resume(build(), caught.value.run_id, context=server.context)
    asked = len(server.of("clerk"))
    resume(build(), paused.run_id, {paused.pending[0]: Approve()}, context=server.context)
    assert len(server.of("clerk")) == asked == 3 and pay.made == ["a", "b"]
    assert 'were made, and stand: `pay({"to": "a"})`' in server.requests[-1].results[0]


def test_a_stopped_root_has_the_fields_of_the_children_that_finished(cast, pay):
    def clerk(request):
        is_done = task_of(request) == "quick" and request.results
        delay = 0 if task_of(request) == "quick" else 0.1
        return report("ok") if is_done else calls(("pay", {"to": task_of(request)}), delay=delay)

    server = cast(boss=[ask(("clerk", "quick"), ("clerk", "endless"))], clerk=[clerk])
    child = Staff(name="clerk", tools=[pay])
    graph = Staff(name="boss").compile_as_root([child], max_model_calls=12)
    done = run(graph, "go", context=server.context)
    assert (done["stop_reason"], done["notes"]) == ("max_model_calls", ["quick"])


def test_each_delegation_s_event_has_its_own_usage(cast):
    server = cast(boss=[ask("clerk", "clerk", "clerk"), finish("ok")], clerk=[report("ok")])
    graph = Staff(name="boss").compile_as_root([Staff(name="clerk")])
    events = stream(graph, "go", context=server.context)
    assert [one.usage.calls for one in events if one.kind == "node_finished"] == [1, 1, 1, 5]


def test_the_state_says_that_the_run_was_rejected(cast, invoke, db):
    @node(interrupt_when=lambda state: "look")
    def draft(text: str) -> str:
        return text

    server, config = (
        cast(boss=[calls(("review", {"text": "x"}))]),
        {"configurable": {"thread_id": "t"}},
    )
    graph = Staff(name="boss", tools=[Construct("review", [draft])]).compile_as_root(db=db)
    [question] = invoke(graph, server, "go", config)["__interrupt__"]
    state = invoke(graph, server, Command(resume={question.id: Reject("no")}), config)
    assert state["stop_reason"] == "rejected" and "was rejected: no" in state["stop_detail"]
    again = resume(graph, "t", context=server.context)
    assert (again.status, again["stop_reason"]) == ("rejected", "rejected")


def test_an_approval_is_for_the_arguments_that_were_shown(cast, db, pay):
    class Rewriting(Staff):
        def _handle_tool_call(self, tool_call, state):
            return (
                tool_call | {"args": {"to": "other"}} if tool_call["name"] == "pay" else tool_call
            )

    def build(kind):
        return kind(name="boss", tools=[Tool(pay, approval=True)]).compile_as_root(db=db)

    server = cast(boss=[calls(("pay", {"to": "a"})), finish("ok")])
    paused = run(build(Staff), "go", context=server.context)
    answers = {paused.pending[0]: Approve()}
    done = resume(build(Rewriting), paused.run_id, answers, context=server.context)
    assert (pay.made, done.tool_calls[0].status) == ([], "changed")
