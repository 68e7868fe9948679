import operator
import os
import random
import sqlite3
from collections import Counter
from typing import Annotated

import pytest
from agent_cast import ask, finish, report, task_of
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START
from langgraph.types import Command
from loopback import Fail, calls

from railgraph import Approve, ChangedError, Edit, NodeError, Reject, Tool, resume, run
from railgraph.agents import (
    BaseGraph,
    BaseState,
    ReactGraph,
    SimpleGraph,
    SubagentPolicy,
    TodoGraph,
)
from railgraph.runs import catalog
from railgraph.runs.database import Database


class State(BaseState):
    notes: Annotated[list[str], operator.add]


class Office:
    """Three levels, built afresh each time, that count all that they do."""

    def __init__(self):
        self.did = did = Counter()

        def pay(to: str) -> str:
            did[f"pay {to}"] += 1
            return f"paid {to}"

        def look() -> str:
            did["look"] += 1
            return "seen"

        class Counted(ReactGraph):
            state_schema = State
            subagent_policy = SubagentPolicy(pass_up=["notes"])

            def entry_hook(self, state):
                did[f"entry {state['task']}"] += 1
                return {"notes": [state["task"]]}

            def reasoning(self, state):
                did[f"reasoning {state['task']} {state['iteration']}"] += 1
                return super().reasoning(state)

        self._tools, self._agent = [Tool(pay, approval=True), Tool(look, budget=1)], Counted

    def build(self, **options):
        clerk = self._agent(name="clerk", tools=self._tools).compile_graph()
        return self._agent(name="boss").compile_as_root(
            [self._agent(name="mid").compile_graph([clerk])], **options
        )


def scripts():
    def pay(request):
        return calls(("pay", {"to": task_of(request)}), ("look", {}))

    return {
        "boss": [ask(("mid", "m")), finish("all paid")],
        "mid": [ask(("clerk", "a"), ("clerk", "b")), lambda r: report(" ".join(r.results))],
        "clerk": [calls(("look", {})), pay, lambda request: report(request.results[1])],
    }


def test_approvals_three_levels_down_surface_together_and_are_answered_apart(cast, go, again, db):
    office, server = Office(), cast(**scripts())
    paused = go(office.build(db=db), "go", context=server.context)
    assert paused.status == "paused"
    assert [(one.node, one.path[2:], one.payload["arguments"]) for one in paused.pending] == [
        ("boss.mid.clerk", ("[1.1]", "clerk", f"[1.{n}]"), {"to": to})
        for n, to in ((1, "a"), (2, "b"))
    ]
    first, second = paused.pending
    half = again(
        office.build(db=db), paused.run_id, {second: Edit({"to": "c"})}, context=server.context
    )
    assert half.pending == [first] and office.did["pay c"] == 1
    done = again(office.build(db=db), paused.run_id, {first: Reject("no")}, context=server.context)
    assert (done.status, done["report"], done["notes"]) == (
        "completed",
        "all paid",
        [*["go", "m", "a", "b"]],
    )
    assert "rejected this call: no" in server.of("boss")[1].results[0]
    assert office.did.pop("look") == 2 and set(office.did.values()) == {1}
    assert done.usage.calls == len(server.requests) == 10
    stored = again(office.build(db=db), paused.run_id)
    assert dict(stored) == dict(done)


@pytest.mark.parametrize("store", ["none", "checkpointer", "db"])
def test_langgraph_s_own_command_answers_them(cast, invoke, store, tmp_path):
    options = {"checkpointer": {"checkpointer": InMemorySaver()}, "db": {"db": tmp_path / "r.db"}}
    office, server = Office(), cast(**scripts())
    root = office.build(**options.get(store, {}))
    config = None if store == "none" else {"configurable": {"thread_id": "t"}}
    asked = invoke(root, server, "go", config)["__interrupt__"]
    assert [one.value["arguments"]["to"] for one in asked] == ["a", "b"]
    state = invoke(root, server, Command(resume={one.id: Approve() for one in asked}), config)
    assert state["report"] == "all paid" and len(server.requests) == 10


def test_a_root_whose_model_failed_goes_on_from_there(cast, go, again, db):
    office, server = Office(), cast(**scripts() | {"clerk": [report("r")]})
    server.scripts["boss"][1] = Fail(400, "bad key")
    with pytest.raises(NodeError, match="bad key"):
        go(office.build(db=db), "go", run_id="r", context=server.context)
    server.scripts["boss"][1] = finish("mended")
    assert again(office.build(db=db), "r", context=server.context)["report"] == "mended"
    assert len(server.requests) == 7


@pytest.mark.parametrize("limit", [{"token_budget": 40}, {"max_model_calls": 3}])
def test_a_run_that_reached_a_limit_goes_on_with_a_larger_one(cast, go, again, db, limit):
    office, server = Office(), cast(**scripts() | {"clerk": [calls(("look", {})), report("r")]})
    stopped = go(office.build(db=db, **limit), "go", context=server.context)
    assert (stopped.status, stopped["stop_reason"]) == ("stopped", *limit)
    [listed] = catalog.list_runs(Database(db), ["stopped"])
    assert (listed.id, listed.reason) == (stopped.run_id, stopped.reason)
    same = again(office.build(db=db, **limit), stopped.run_id, context=server.context)
    assert (same.status, len(server.requests)) == ("stopped", 3)
    done = again(office.build(db=db), stopped.run_id, context=server.context)
    assert (done.status, done["report"], done["stop_detail"]) == ("completed", "all paid", "")
    assert (len(server.requests), len(done["messages"]), len(done["notes"])) == (8, 5, 4)


def test_a_root_that_ran_out_of_turns_goes_on_with_more(cast, go, again, db):
    write = ("todo_write", {"items": ["a", "b"]})
    ticks = [calls(("todo_complete", {"item": item})) for item in "ab"]
    server = cast(todo_graph=[calls(write), *ticks, finish("ok")])
    stopped = go(TodoGraph(max_iterations=2).compile_as_root(db=db), "go", context=server.context)
    assert stopped["todos"] == {"a": True, "b": False}
    done = again(TodoGraph().compile_as_root(db=db), stopped.run_id, context=server.context)
    assert (done["report"], len(server.requests)) == ("ok", 4)


def test_a_clash_is_mended_with_a_reducer_and_no_call_is_repeated(cast, db):
    class Plain(BaseState):
        notes: list[str]

    class Noting(ReactGraph):
        subagent_policy = SubagentPolicy(pass_up=["notes"])

        def exit_hook(self, state):
            return {"notes": [state["task"]]}

    def build(schema):
        return ReactGraph(schema, name="boss").compile_as_root([Noting(Plain)], db=db)

    server = cast(boss=[ask(("noting", "a"), ("noting", "b")), finish("")], noting=[report("")])
    with pytest.raises(NodeError, match="no reducer"):
        run(build(Plain), "go", run_id="r", context=server.context)
    assert resume(build(State), "r", context=server.context)["notes"] == ["a", "b"]
    assert len(server.requests) == 4


def test_code_that_is_left_to_chance_takes_the_same_way_again(go, again, db):
    seen = []

    class Dice(BaseGraph):
        state_schema = State

        def build_topology(self):
            self.add_node("roll", lambda state: {"notes": [str(random.random())]})
            self.add_node("end", self.end)
            self.add_edge(START, "roll")
            self.add_conditional_edges("roll", lambda s: "roll" if random.random() < 0.9 else "end")
            self.add_edge("end", END)

        def end(self, state):
            seen.append(state["notes"])
            assert len(seen) > 1

    with pytest.raises(NodeError):
        go(Dice().compile_as_root(db=db), run_id="r")
    assert again(Dice().compile_as_root(db=db), "r")["notes"] == seen[0] == seen[1]


def test_messages_have_the_same_ids_when_the_run_is_resumed(cast, go, again, db):
    failures = [ValueError("once")]

    class Forget(SimpleGraph):
        def computation_node(self, state, config):
            return {"messages": [RemoveMessage(id=one.id) for one in state["messages"]]}

    class Failing(ReactGraph):
        def exit_hook(self, state):
            if failures:
                raise failures.pop()

    def build():
        front = [ReactGraph(name="planner")]
        return Failing().compile_as_root(None, front, [Forget()], db=db)

    server = cast(failing=[calls(("nothing", {})), " ", finish("ok")], planner=[report("p")])
    with pytest.raises(NodeError):
        go(build(), "go", run_id="r", context=server.context)
    assert again(build(), "r", context=server.context)["messages"] == []


def test_a_hierarchy_that_has_changed_is_not_resumed(cast, db):
    server, office = cast(**scripts()), Office()
    paused = run(office.build(db=db), "go", context=server.context)
    office._tools.pop()
    with pytest.raises(ChangedError, match=r"the tool `look` of `boss\.mid\.clerk` is gone"):
        resume(office.build(db=db), paused.run_id, context=server.context)


def test_what_is_stored_grows_with_the_turns_and_not_their_square(cast, tmp_path):
    def page() -> str:
        return os.urandom(1000).hex()

    def stored(turns):
        db, server = tmp_path / f"{turns}.db", cast(reader=[calls(("page", {}))])
        agent = ReactGraph(name="reader", tools=[Tool(page, effect="read")], max_iterations=turns)
        run(agent.compile_as_root(db=db), "go", context=server.context)
        with sqlite3.connect(db) as connection:
            return sum(map(len, connection.iterdump()))

    assert stored(40) < 2.1 * stored(20)
