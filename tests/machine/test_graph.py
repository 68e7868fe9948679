"""`compile(machine)`, through `run` and through LangGraph's own methods."""

import operator
import random
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from pydantic import BaseModel
from tickets import Ticket, refunds, single

from railgraph import (
    Approve,
    ChangedError,
    ConfigError,
    InputError,
    RejectedError,
    compile,
    resume,
    run,
)
from railgraph.machine import (
    END,
    AuditError,
    Axiom,
    ControlManager,
    Edge,
    Handler,
    Machine,
    Propose,
)

THREAD = {"configurable": {"thread_id": "t"}}


def test_it_is_a_langgraph_graph_with_the_same_gates():
    graph = compile(refunds())
    assert isinstance(graph, CompiledStateGraph)
    assert {(edge.source, edge.target) for edge in graph.get_graph().edges} == {
        (START, "verify"),
        ("verify", "policy"),
        ("policy", "pay"),
        ("policy", "human"),
        ("pay", END),
        ("human", END),
    }
    good, bad = graph.batch([{"amount": 5}, {"amount": 101}])
    assert good == dict(Ticket(amount=5, paid=5, note="verified"))
    assert bad["paid"] == 0 and "within the total" in bad["__rejected__"]
    updates = list(graph.stream({"amount": 5}))
    assert updates == [{"verify": {"note": "verified"}}, {"policy": None}, {"pay": {"paid": 5}}]


def test_events_name_each_step(events_of):
    events = events_of(compile(refunds()), {"amount": 101})
    ends = [(one.kind, one.node) for one in events if one.kind in ("node_finished", "node_failed")]
    assert ends == [
        ("node_finished", "verify"),
        ("node_finished", "policy"),
        ("node_failed", "pay"),
    ]
    assert (events[-1].value.status, events[-1].value.audit.path) == (
        "rejected",
        ["verify", "policy"],
    )


@pytest.mark.parametrize("where", ["saver", "db"])
def test_a_pause_is_answered_by_another_graph(where, tmp_path, go, again):
    store = {"checkpointer": InMemorySaver()} if where == "saver" else {"db": tmp_path / "r.db"}
    paused = go(compile(refunds(approval=True), **store), {"amount": 7}, run_id="r")
    with pytest.raises(ChangedError, match="edge from `policy` to `pay` was `approval`"):
        again(compile(refunds(), **store), "r")
    graph = compile(refunds(approval=True), **store)
    done = again(graph, "r", {paused.pending[0]: Approve()})
    assert (done.status, done["paid"], len(done.audit)) == ("completed", 7, 5)
    assert again(graph, "r").audit == done.audit
    assert refunds().replay(done.audit).paid == 7


def test_a_thread_can_be_used_again_after_a_rejection():
    graph = compile(refunds(), checkpointer=InMemorySaver())
    assert "__rejected__" in graph.invoke({"amount": 101}, THREAD)
    assert "__rejected__" not in (state := graph.invoke({"amount": 3}, THREAD))
    assert state["paid"] == 3


def test_langgraph_gives_no_way_round_the_gate():
    paid, saver = [], InMemorySaver()
    graph = compile(refunds(pay=paid.append, approval=True), checkpointer=saver)
    [asked] = graph.invoke({}, THREAD)["__interrupt__"]
    with pytest.raises(ConfigError, match="only through its gate"):
        graph.update_state(THREAD, {"paid": 9000})
    for command in (Command(goto="pay"), Command(update={"paid": 9000}, resume=Approve())):
        with pytest.raises(InputError, match="only resume="):
            graph.invoke(command, THREAD)
    assert not paid
    graph.invoke(Command(resume={asked.id: Approve()}), THREAD)
    before = next(one for one in graph.get_state_history(THREAD) if one.next == ("pay",))
    with pytest.raises(InputError, match="cannot go back"):
        graph.invoke(None, before.config)
    assert len(paid) == 1


@pytest.mark.parametrize("stop", ["verify", "pay"])
def test_a_checkpoint_that_was_changed_is_refused(stop):
    graph = compile(refunds(), checkpointer=InMemorySaver())
    graph.invoke({}, THREAD, interrupt_before=[stop])
    updates = [[({"total": 9000}, "policy" if stop == "pay" else START, None)]]
    CompiledStateGraph.bulk_update_state(graph, THREAD, updates)
    with pytest.raises(AuditError, match="`total` was changed outside"):
        resume(graph, "t")


def test_a_rejection_stops_the_graph_around_it():
    class Outer(TypedDict, total=False):
        amount: int
        paid: int
        other: str

    builder = StateGraph(Outer).add_node("refund", compile(refunds())).add_edge(START, "refund")
    outer = builder.compile()
    assert outer.invoke({"amount": 4, "other": "x"}) == {"amount": 4, "paid": 4, "other": "x"}
    with pytest.raises(RejectedError, match="within the total"):
        outer.invoke({"amount": 400})


def test_as_subgraphs_two_machines_give_only_what_they_write():
    class Outer(TypedDict, total=False):
        amount: Annotated[int, operator.add]
        paid: int
        note: str

    builder = StateGraph(Outer)
    for field, value in {"paid": 1, "note": "n"}.items():
        machine = single(Ticket, lambda s, writes={field: value}: writes, field)
        builder.add_node(field, compile(machine)).add_edge(START, field)
    assert builder.compile().invoke({"amount": 4}) == {"amount": 4, "paid": 1, "note": "n"}


def test_runs_that_are_not_stored_have_keys_of_their_own_on_one_thread():
    keys = set()
    graph = compile(refunds(pay=lambda s, idempotency_key: keys.add(idempotency_key)))
    graph.batch([{}, {}], THREAD)
    assert len(keys) == 2


class Pair(BaseModel):
    x: int = 0
    y: int = 0


def test_random_proposals_are_committed_only_as_a_plain_model_of_the_gate_says():
    chance, endings = random.Random(11), set()
    ways = {"a": ["a", "b"], "b": ["a", END]}
    script = []

    def propose(state):
        return Propose(*script.pop(0))

    machine = Machine(
        "pair",
        state=Pair,
        entry="a",
        nodes=[Handler("a", propose, writes="x"), Handler("b", propose, writes="y")],
        edges=[Edge(a, b, guard=lambda s: s.x != 3) for a in ways for b in ways[a]],
        axioms=[Axiom("small", lambda s: s.x + s.y < 15)],
        max_steps=6,
    )
    manager, graph = ControlManager(machine), compile(machine)
    for _ in range(150):
        state, at, path, steps, check = {"x": 0, "y": 0}, "a", [], [], ""
        while at != END and not (check := "limit" * (len(path) == 6)):
            field = chance.choices("xy" if at == "a" else "yx", [20, 1])[0]
            value = chance.choices([chance.randrange(10), "many"], [20, 1])[0]
            target = chance.choices([chance.choice(ways[at]), "c"], [20, 1])[0]
            steps.append(({field: value}, target))
            new = state | {field: value}
            failed = {
                "transition": target == "c",
                "writes": field != {"a": "x", "b": "y"}[at],
                "state": value == "many",
                "guard": new["x"] == 3,
                "axiom": value != "many" and sum(new.values()) >= 15,
            }
            if check := next((name for name in failed if failed[name]), ""):
                break
            state, path, at = new, [*path, at], target
        script[:] = steps * 2
        outcome = manager.run({})
        assert (dict(outcome.state), outcome.path, outcome.audit[-1].check) == (state, path, check)
        assert dict(run(graph, {})) == dict(machine.replay(outcome.audit)) == state
        endings.add(check)
    assert endings == {"", "limit", "transition", "writes", "state", "guard", "axiom"}
