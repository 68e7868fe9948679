"""What is committed and what is rejected, locally and on a server alike."""

import datetime
import enum
import threading
import uuid
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from tickets import Refund, Ticket, refunds, single

from railgraph import Edit, InputError, NodeError
from railgraph.machine import END, Axiom, DeterministicRouter, Edge, Handler, Machine, Propose


def verdicts(outcome):
    return [(one.node, one.verdict, one.check) for one in outcome.audit[1:]]


def test_a_run_commits_each_step_and_audits_it(manage):
    manager = manage(machine := refunds())
    outcome = manager.run({"amount": 40})

    assert (outcome.status, outcome.reason, outcome.model_calls) == ("completed", "", 0)
    assert outcome.state == Ticket(**outcome.state.model_dump())
    assert (outcome.state.paid, outcome.state.note) == (40, "verified")
    assert outcome.path == ["verify", "policy", "pay"]
    assert [(one.node, one.next, one.writes) for one in outcome.audit[1:]] == [
        ("verify", "policy", {"note": "verified"}),
        ("policy", "pay", {}),
        ("pay", END, {"paid": 40}),
    ]
    assert "rule 1" in outcome.audit[2].reason
    assert machine.replay(outcome.audit) == outcome.state
    if manage.is_stored:
        assert manager.audit(outcome.run_id) == outcome.audit
        assert manager.replay(outcome.run_id) == outcome.state
        assert manager.resume(outcome.run_id) == outcome
    assert manager.run(Ticket(amount=900)).path == ["verify", "policy", "human"]


def changed_refund():
    refund = Refund(amount=5)
    refund.amount = -5
    return refund


def test_a_proposal_that_fails_a_check_leaves_the_last_committed_state(manage):
    cases = [
        ({"paid": 101}, "axiom", "within the total"),
        ({"paid": 5, "total": 9000}, "writes", "`total`"),
        ({"payed": 5}, "writes", "`payed`"),
        ({"paid": "lots"}, "state", "paid: Input should be a valid integer"),
        ({"refund": {"amount": 0}}, "state", "refund.amount"),
        ({"refund": changed_refund()}, "state", "greater than 0"),
        ({"paid": threading.Lock()}, "state", "the audit cannot hold it"),
        (Propose({"paid": 5}, next="human"), "transition", "no edge leads to 'human'"),
        (Propose({"paid": 5}, next=7), "transition", "no node"),
        ([("paid", 5)], "writes", "not a dict"),
        ({1: 5}, "writes", "not a dict"),
        (Ticket(paid=5), "writes", "not a dict"),
    ]
    manager = manage(refunds(pay=lambda s: cases[s.amount][0]))
    for number, (_, check, said) in enumerate(cases):
        outcome = manager.run({"amount": number})
        assert (outcome.status, outcome.path) == ("rejected", ["verify", "policy"])
        assert dict(outcome.state) == dict(Ticket(amount=number, note="verified"))
        assert verdicts(outcome)[-1] == ("pay", "rejected", check)
        assert said in outcome.reason and "`pay`" in outcome.reason
        if manage.is_stored:
            assert manager.resume(outcome.run_id) == outcome
    assert manager.run({"amount": 0}).audit[-1].writes == {"paid": 101}


@pytest.mark.parametrize("check", ["rule", "guard", "axiom", "approval"])
def test_a_test_that_raises_or_gives_no_bool_rejects_before_the_payment(manage, check):
    paid = []

    def faulty(state):
        return [lambda: 1 / 0, lambda: None, lambda: 1, lambda: "no"][state.amount]()

    options = {
        "rule": {"rules": [(faulty, "human"), (lambda s: True, "pay")]},
        "axiom": {"axioms": [Axiom("faulty", lambda s: not s.note or faulty(s))]},
    }.get(check, {check: faulty})
    manager = manage(refunds(pay=paid.append, **options))
    for number, said in enumerate(["ZeroDivisionError", "None", "returned 1", "'no'"]):
        outcome = manager.run({"amount": number})
        assert (outcome.status, outcome.audit[-1].check) == ("rejected", check)
        assert said in outcome.reason
    assert not paid


def test_the_guard_into_a_node_is_checked_before_it_runs(manage):
    async def is_small(state):
        return state.amount < 20

    paid = []
    manager = manage(refunds(pay=paid.append, guard=is_small))
    outcome = manager.run({"amount": 20})
    assert (outcome.status, outcome.path, paid) == ("rejected", ["verify"], [])
    assert "`is_small` of the edge to `pay` does not hold" in outcome.reason
    assert manager.run({"amount": 19}).status == "completed" and len(paid) == 1


def test_the_audit_says_why_the_edge_with_no_guard_was_taken(manage):
    nodes = [Handler(name, lambda s: None) for name in ("look", "pay")]
    edges = [Edge("look", "pay", guard=lambda s: s.amount < 20), Edge("look", END)]
    machine = Machine(
        "m", state=Ticket, entry="look", nodes=nodes, edges=[*edges, Edge("pay", END)]
    )
    small, large = (manage(machine).run({"amount": amount}).audit[1] for amount in (19, 20))
    assert (small.next, small.reason) == ("pay", "every check held")
    assert large.verdict == "committed"
    assert large.reason == "the guard `s.amount < 20` of the edge to `pay` does not hold"


def test_the_initial_state_is_checked(manage):
    manager = manage(refunds(inputs=["total", "amount", "refund"]))
    outcome = manager.run({"total": -1})
    assert (outcome.status, outcome.path, outcome.state.total) == ("rejected", [], -1)
    assert (
        outcome.reason == "the initial state was rejected: it breaks the axiom `within the total`"
    )
    assert len(outcome.audit) == 1
    for given, said in [
        ({"total": "all"}, "total: Input should be"),
        ({"totl": 3}, "did you mean `total`"),
        ({"paid": 3}, "`paid` is none of its inputs"),
        (Ticket(paid=3), "`paid` is none of its inputs"),
        ({"refund": changed_refund()}, "greater than 0"),
        ("hello", "give a dict"),
    ]:
        with pytest.raises(InputError, match=said):
            manager.run(given)


class Basket(BaseModel):
    items: list[str] = []
    count: int = 0


def test_changing_the_state_in_place_changes_nothing(manage):
    kept = ["mine"]

    def spoil(state):
        state.items.append("stolen")
        state.count = 99
        kept.append("later")
        return True

    machine = Machine(
        "basket",
        state=Basket,
        entry="fill",
        nodes=[
            Handler("fill", lambda s: {"items": kept}, writes=["items"]),
            DeterministicRouter("route", rules=[(spoil, "spoil")]),
            Handler("spoil", lambda s: spoil(s) and None, writes=["items", "count"]),
        ],
        edges=[Edge("fill", "route", guard=spoil), Edge("spoil", END, guard=spoil)],
        axioms=[Axiom("spoils", lambda s: s.items.append("x") is None)],
    )
    given = {"items": ["first"]}
    outcome = manage(machine).run(given)
    assert (outcome.status, dict(outcome.state)) == ("completed", {"items": ["mine"], "count": 0})
    assert given == {"items": ["first"]}


def counter(fn, edges, **options):
    nodes = [Handler("add", fn, writes=["count"]), Handler("done", lambda s: None)]
    edges = [*edges, Edge("done", END)]
    return Machine("counter", state=Basket, entry="add", nodes=nodes, edges=edges, **options)


def test_a_cycle_ends_by_its_guard_or_at_the_step_limit(manage):
    runs = []

    def add(state):
        runs.append(state.count)
        return {"count": state.count + 1}

    edges = [Edge("add", "add", guard=lambda s: s.count < 3), Edge("add", "done")]
    manager = manage(counter(add, edges, max_steps=4))
    assert manager.run({}).path == ["add", "add", "add", "done"]
    runs.clear()
    outcome = manager.run({"count": -10})
    assert (outcome.status, outcome.state.count, len(runs)) == ("rejected", -6, 4)
    assert outcome.audit[-1].check == "limit" and "max_steps=4" in outcome.reason


def test_two_open_edges_need_a_choice(manage):
    def add(state):
        return Propose({"count": 1}, next=state.items[0]) if state.items else {}

    edges = [Edge("add", "done", guard=lambda s: s.count < 5), Edge("add", END, guard=bool)]
    manager = manage(counter(add, edges))
    assert manager.run({"items": ["done"]}).path == ["add", "done"]
    assert manager.run({"items": [END]}).path == ["add"]
    assert manager.run({"count": 5}).path == ["add"]
    outcome = manager.run({})
    assert (outcome.status, outcome.path) == ("rejected", [])
    assert "`done`, `END` are all open" in outcome.reason


def test_a_handler_that_raises_commits_nothing_and_keeps_its_key(manage):
    keys = []

    async def pay(state, idempotency_key):
        keys.append(idempotency_key)
        if len(keys) == 1:
            raise OSError("the bank is shut")
        return {"paid": 1}

    manager = manage(refunds(pay=pay))
    with pytest.raises(NodeError, match=r"`pay` failed in run `r1`.*the bank is shut") as caught:
        manager.run({}, run_id="r1")
    assert isinstance(caught.value.__cause__, OSError)
    assert caught.value.outputs["note"] == "verified"
    if manage.is_stored:
        assert manager.resume("r1").path == ["verify", "policy", "pay"]
        assert keys[1] == keys[0]
        with pytest.raises(InputError, match="already has a run `r1`"):
            manager.run({}, run_id="r1")
    manager.run({})
    assert keys[-1] != keys[0]
    with pytest.raises(InputError, match="no run `r2`"):
        manager.resume("r2")


class Cents(BaseModel):
    value: int

    @field_validator("value")
    @classmethod
    def scale(cls, value):
        return value * 100


class Books(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    price: int = Field(0, alias="Price")
    cents: Cents | None = None
    due: datetime.date | None = None
    rate: Decimal = Decimal(0)
    tags: frozenset[str] = frozenset()
    pair: tuple[int, int] = (0, 0)

    @field_validator("price")
    @classmethod
    def scale(cls, value):
        return value * 100


def test_values_keep_their_types_and_pass_each_validator_once(manage):
    written = {
        "due": datetime.date(2030, 1, 2),
        "rate": Decimal("0.10"),
        "tags": frozenset("ab"),
        "pair": (2**70, 1),
    }
    machine = single(Books, lambda s: {**written, "cents": {"value": 2}}, [*written, "cents"])
    outcome = manage(machine).run({"Price": 5})
    assert outcome.status == "completed", outcome.reason
    assert {name: getattr(outcome.state, name) for name in written} == written
    assert (outcome.state.price, outcome.state.cents.value) == (500, 200)
    assert str(outcome.state.id) == outcome.audit[0].writes["id"]
    assert machine.replay(outcome.audit) == outcome.state


class Card(BaseModel):
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    cents: Cents | None = None
    unit_price: int = Field(0, alias="unitPrice")


class Visa(Card):
    last_four: str


class Wallet(BaseModel):
    card: Card | None = None
    spare: Card | None = None
    other: Card | None = None
    receipt: dict[Any, Any] = {}
    raw: bytes = b""


def test_instances_subclasses_aliases_and_loose_values_arrive_as_they_are(manage):
    shared = [Decimal("9.99")]
    written = {
        "card": Visa(last_four="4242", cents=Cents(value=2)),
        "receipt": {1: shared, "again": shared, "on": datetime.date(2030, 1, 2)},
        "raw": b"\xff",
    }
    fields = [*written, "other"]
    manager = manage(single(Wallet, lambda s: {**written, "other": {"unitPrice": 30}}, fields))
    for given in (dict, Wallet):
        state = manager.run(given(spare={"cents": Cents(value=1)})).state
        assert {name: getattr(state, name) for name in written} == written
        assert (state.card.cents.value, state.spare.cents.value) == (200, 100)
        assert state.other.unit_price == 30


def test_an_edit_of_a_strict_state_may_be_typed_or_json(manage):
    manager = manage(single(Books, lambda s: {"rate": Decimal(1)}, "rate", approval=True))
    for edited in (Decimal(3), "3"):
        paused = manager.run({})
        outcome = manager.resume(paused.run_id, {paused.pending[0]: Edit({"rate": edited})})
        assert outcome.state.rate == Decimal(3)


class Bill(BaseModel):
    total: int = 100
    paid: int = 0
    log: list[str] = []

    @field_validator("paid")
    @classmethod
    def covered(cls, paid, info):
        assert paid <= info.data["total"], "more than the total"
        return paid

    def model_post_init(self, context):
        self.log.append("validated")


def test_a_field_that_is_not_written_is_still_held_to_one_that_is(manage):
    manager = manage(single(Bill, lambda s: {"total": 10}, ["total", "log"]))
    assert "paid: Assertion failed, more than the total" in manager.run({"paid": 50}).reason
    assert manager.run({"paid": 5}).state.log == ["validated"] * 2


class Step(str, enum.Enum):  # noqa: UP042
    ROUTE, ADD, COUNT = "route", "add", "count"


def test_names_may_be_members_of_an_enum(manage):
    nodes = [
        DeterministicRouter(Step.ROUTE, rules=[(lambda s: s.count < 1, Step.ADD)], default=END),
        Handler(Step.ADD, lambda s: Propose({Step.COUNT: 1}, Step.ROUTE), writes=[Step.COUNT]),
    ]
    edges = [Edge(Step.ADD, Step.ROUTE)]
    machine = Machine("m", state=Basket, entry=Step.ROUTE, nodes=nodes, edges=edges, inputs=[])
    manager, changed = manage(machine), Basket()
    assert machine.replay(manager.run(Basket()).audit).count == 1
    changed.items.append("boss")
    with pytest.raises(InputError, match="`items` is none of its inputs"):
        manager.run(changed)


class Range(BaseModel):
    low: int = 0
    high: int = 0
    width: int = 0

    @model_validator(mode="after")
    def ordered(self):
        if self.low > self.high:
            raise ValueError("low is above high")
        self.width = self.high - self.low
        return self


def test_the_models_own_validator_sees_all_the_writes_at_once(manage):
    def move(state):
        return {"low": 5, "high": 7 + state.low}

    manager = manage(single(Range, move, ["low", "high", "width"]))
    assert dict(manager.run({}).state) == {"low": 5, "high": 7, "width": 2}
    assert "low is above high" in manager.run({"low": -9}).reason
    outcome = manage(single(Range, move, ["low", "high"])).run({})
    assert "a validator of the state changes `width`" in outcome.reason
