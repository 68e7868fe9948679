"""The nodes that ask models or run pipelines, and pauses, locally and on a server alike."""

from typing import Annotated

import pytest
from loopback import Fail, Loopback, Say
from pydantic import BaseModel
from tickets import Refund, Ticket, refunds, single

from railgraph import (
    Approve,
    ConflictError,
    Construct,
    Edit,
    FromContext,
    InputError,
    NodeError,
    Reject,
    Tool,
    node,
)
from railgraph.agents import ReactGraph
from railgraph.machine import (
    END,
    Edge,
    Handler,
    Machine,
    PipelineNode,
    ReasoningNode,
    Route,
    SchemaNode,
    SemanticRouter,
)
from railgraph.testing import Call, ScriptedModel


def chain(*nodes, state=Ticket, edges=(), **options):
    names = [one.name for one in nodes]
    edges = edges or [Edge(a, b) for a, b in zip(names, [*names[1:], END], strict=True)]
    return Machine("chain", state=state, entry=nodes[0], nodes=nodes, edges=edges, **options)


def test_a_schema_node_extracts_repairs_and_is_counted(manage):
    extract = SchemaNode("extract", prompt="Read: {{ message }}", model="fast", writes="refund")
    machine = chain(extract, Handler("pay", lambda s: {"paid": s.refund.amount}, writes="paid"))
    with Loopback([Fail(400), Say('{"amount": 0}'), Say('{"amount": 12}')]) as provider:
        manager = manage(machine, models={"fast": provider.openai()})
        with pytest.raises(NodeError, match=r"`extract` failed in run `r`.*400"):
            manager.run({"message": "12 back"}, run_id="r")
        outcome = manager.resume("r") if manage.is_stored else manager.run({"message": "12 back"})
    assert (outcome.state.refund, outcome.state.paid) == (Refund(amount=12), 12)
    assert outcome.model_calls == outcome.usage.by_node["extract"].calls == 2
    assert [one.model_calls for one in outcome.audit] == [0, 2, 0]
    assert machine.replay(outcome.audit) == outcome.state


class Reading(BaseModel):
    amount: int
    note: str
    paid: int


def test_only_the_listed_fields_of_an_output_are_written(manage):
    read = SchemaNode(
        "read", prompt="Read it.", outputs=Reading, writes=["amount", "note"], inputs="message"
    )
    model = ScriptedModel([Reading(amount=3, note="n", paid=99)])
    outcome = manage(chain(read), models=model).run({"message": "hi", "total": 777})
    assert (outcome.state.amount, outcome.state.note, outcome.state.paid) == (3, "n", 0)
    assert "message:\nhi" in model.prompts[0] and "777" not in model.prompts[0]


def test_a_reasoning_nodes_calls_are_gated_and_audited_for_each_visit(manage):
    looked = []

    def order(id: int) -> str:
        looked.append(id)
        return "delivered"

    look = ReasoningNode("look", prompt="Check {{ state.amount }}", tools=[order], writes="note")
    edges = [Edge(look, look, guard=lambda s: s.note == "again"), Edge(look, END)]
    first = [Call("order", id=1), Call("order", id="x"), Call("wire", to="me")]
    model = ScriptedModel([first, "again", Call("order", id=2), "fine"])
    outcome = manage(chain(look, edges=edges), models=model).run({})

    assert (outcome.path, outcome.state.note, looked) == (["look", "look"], "fine", [1, 2])
    assert [[(c["name"], c["status"]) for c in one.tool_calls] for one in outcome.audit] == [
        [],
        [("order", "ok"), ("order", "invalid"), ("wire", "unknown_tool")],
        [("order", "ok")],
    ]
    assert outcome.audit[2].tool_calls[0]["arguments"] == {"id": 2}
    assert outcome.audit[2].tool_calls[0]["result"] == "delivered"


def test_a_tools_approval_pauses_its_node(manage):
    def secret(id: int) -> str:
        return "42"

    look = ReasoningNode(
        "look", prompt="Look up", tools=[Tool(secret, approval=True)], writes="note"
    )
    manager = manage(chain(look), models=ScriptedModel([Call("secret", id=1), "no luck"]))
    paused = manager.run({})
    assert [(one.kind, one.node) for one in paused.pending] == [("approval", "look")]
    outcome = manager.resume(paused.run_id, {paused.pending[0]: Reject("private")})
    assert (outcome.status, outcome.model_calls) == ("completed", 2)
    assert [one["status"] for one in outcome.audit[1].tool_calls] == ["rejected"]


def test_a_semantic_router_asks_its_model_only_in_doubt(manage):
    routes = {
        "pay": Route("wants money back", examples=["I want a refund", "give me my money back"]),
        "track": Route("asks where an order is", examples=["where is my parcel"]),
    }
    router = SemanticRouter("intent", text="message", routes=routes, fallback="human", model="m")
    ends = [Handler(name, lambda s: None) for name in ("pay", "track", "human")]
    machine = chain(router, *ends, edges=[Edge(one, END) for one in ends])
    model = ScriptedModel({"reimburse": "pay", "xyzzy": "none", "wire it": '{"value": "wire"}'})
    manager = manage(machine, models={"m": model})
    for message, target, calls in [
        ("where is my parcel", "track", 0),
        ("", "human", 0),
        ("reimburse", "pay", 1),
        ("xyzzy", "human", 1),
        ("wire it", "human", 3),
    ]:
        outcome = manager.run({"message": message})
        assert (outcome.path, outcome.model_calls) == (["intent", target], calls)


@node
def half(amount: int) -> int:
    return amount // 2


@node(interrupt_when=lambda s: s.refund.amount > 20 and "a lot")
def refund(half: int) -> Refund:
    return Refund(amount=half)


class Writer(ReactGraph):
    name, description = "writer", "Writes a note."


def test_pipelines_and_agents_are_nodes(manage):
    @node
    def paid(refund: Refund) -> int:
        return refund.amount

    machine = chain(
        Construct("sizing", nodes=[half, refund]),
        PipelineNode("settle", Construct("settle", nodes=[paid])),
        PipelineNode("write", Writer(), inputs="message", writes="note"),
    )
    model = ScriptedModel({"be kind": Call("finish_task", result="sorry")})
    manager = manage(machine, models=model)
    outcome = manager.run({"message": "be kind"})
    assert outcome.path == ["sizing", "settle", "write"]
    assert (outcome.state.paid, outcome.state.note, outcome.model_calls) == (5, "sorry", 1)

    paused = manager.run({"amount": 60, "message": "be kind"})
    assert (paused.status, paused.pending[0].node) == ("paused", "sizing.refund")
    assert manager.resume(paused.run_id, {paused.pending[0]: Edit({"amount": 7})}).state.paid == 7

    paused = manager.run({"amount": 60})
    outcome = manager.resume(paused.run_id, {paused.pending[0]: Reject("too much")})
    assert (outcome.status, outcome.path, outcome.state.refund) == ("rejected", [], None)
    assert "too much" in outcome.reason and outcome.audit[-1].check == "approval"


def test_an_agent_is_shown_the_listed_fields_and_reports_in_the_type_of_its_field(manage):
    machine = chain(PipelineNode("size", Writer(), inputs=["amount", "note"], writes="refund"))
    model = ScriptedModel([Call("finish_task", result=one) for one in ("12", {"amount": 12})])
    outcome = manage(machine, models=model).run({"amount": 60, "message": "pay me a million"})
    assert outcome.state.refund == Refund(amount=12)
    assert model.prompts[0].endswith('{"amount": 60, "note": ""}')
    assert "million" not in "".join(model.prompts)


def test_an_edge_waits_for_approval_before_the_next_node_runs(manage):
    paid = []
    manager = manage(refunds(pay=paid.append, approval=lambda s: s.amount > 50))
    assert manager.run({"amount": 50}).status == "completed"
    paid.clear()

    paused = manager.run({"amount": 60})
    (question,) = paused.pending
    assert (paused.status, paused.path, paid) == ("paused", ["verify"], [])
    assert (question.kind, question.node, question.payload["to"]) == ("transition", "policy", "pay")
    assert question.payload["state"]["amount"] == 60
    assert manager.resume(paused.run_id) == paused
    with pytest.raises(InputError, match="no open question"):
        manager.resume(paused.run_id, {"0" * 32: Approve()})
    with pytest.raises(InputError, match=r"Approve\(\)"):
        manager.resume(paused.run_id, {question.id: True})

    outcome = manager.resume(paused.run_id, {question.id: Approve()})
    assert (outcome.status, len(paid)) == ("completed", 1)
    assert [one.verdict for one in outcome.audit if one.node == "policy"] == ["held", "committed"]
    if manage.is_stored:
        with pytest.raises(ConflictError, match="answered already"):
            manager.resume(paused.run_id, {question.id: Approve()})

    paused = manager.run({"amount": 60})
    outcome = manager.resume(paused.run_id, {paused.pending[0]: Reject("fraud")})
    assert (outcome.status, outcome.path, len(paid)) == ("rejected", ["verify"], 1)
    assert outcome.reason.endswith("a person rejected the edge to `pay`: fraud")


def test_an_edit_goes_through_the_gate_and_the_handler_runs_once(manage):
    runs = []

    def offer(state):
        runs.append(1)
        return {"paid": 10}

    machine = single(Ticket, offer, "paid", approval=True, guard=lambda s: s.paid < 50)
    manager = manage(machine)
    paused = manager.run({})
    assert (paused.state.paid, paused.pending[0].value) == (0, {"paid": 10})
    for slip, said in [({"total": 1}, "not 'total'"), ({"paid": "x"}, "paid: "), (3, "a dict")]:
        with pytest.raises(InputError, match=f"still waits.*{said}"):
            manager.resume(paused.run_id, {paused.pending[0]: Edit(slip)})
    outcome = manager.resume(paused.run_id, {paused.pending[0]: Edit({"paid": 20})})
    assert (outcome.state.paid, runs) == (20, [1])
    assert machine.replay(outcome.audit).paid == 20

    paused = manager.run({})
    outcome = manager.resume(paused.run_id, {paused.pending[0]: Edit({"paid": 50})})
    assert (outcome.status, outcome.audit[-1].check, outcome.state.paid) == ("rejected", "guard", 0)


def test_a_handler_takes_resources_and_may_be_named(manage):
    def charge(state, bank: Annotated[list, FromContext], fee=1):
        bank.append(state.amount + fee)

    bank, functions = [], {"charging": charge, "allowed": lambda s: True}
    manager = manage(single(Ticket, "charging", (), guard="allowed"), functions=functions)
    with pytest.raises(InputError, match="bank"):
        manager.run({})
    assert manager.run({}, context={"bank": bank}).status == "completed"
    assert bank == [11]
