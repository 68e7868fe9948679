"""What goes wrong with pauses and stored runs that are wired by hand, on both databases."""

import dataclasses
import enum
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated, Generic, NotRequired, TypeVar

import pytest
from pydantic import AfterValidator, BaseModel, Field, create_model, field_validator
from typing_extensions import TypedDict

from railgraph import (
    Approve,
    ChangedError,
    ConflictError,
    Construct,
    Edit,
    InputError,
    Node,
    Operator,
    Reject,
    Tool,
    compile,
    node,
    resume,
    run,
)
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.testing import Call, ScriptedModel

T = TypeVar("T")
THREAD = {"configurable": {"thread_id": "t"}}


def approving(graph, result):
    return resume(graph, result.run_id, {one.id: Approve() for one in result.pending})


def stored(db):
    return catalog.read_run(Database(db), "t")


def test_r1_an_effect_before_a_pause_happens_once(db):
    sent = []
    pipeline = Construct("p", nodes=[Node("send", fn=sent.append) | Operator()])
    paused = run(compile(pipeline, db=db), "mail")
    assert (approving(compile(pipeline, db=db), paused).status, sent) == ("completed", ["mail"])


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("place_of_mail", [0, 1, 2])
def test_r2_two_approvals_get_their_own_answers_and_one_mail_is_sent(db, order, place_of_mail):
    done = []

    def pay(to: str) -> None:
        done.append(to)

    def mail() -> None:
        done.append("mail")

    turn = [Call("pay", to="ann"), Call("pay", to="bob")]
    turn.insert(place_of_mail, Call("mail"))
    tools = [Tool(pay, approval=True), mail]
    pipeline = Construct("p", [Node("work", mode="act", outputs=str, prompt="Go on.", tools=tools)])
    with ScriptedModel([turn, "done"]) as model:
        pending = run(compile(pipeline, models=model, db=db), run_id="t").pending
        assert [one.value for one in pending] == [{"to": "ann"}, {"to": "bob"}]
        for index in order:
            answer = {pending[index].id: [Reject("no"), Approve()][index]}
            result = resume(compile(pipeline, models=model, db=db), "t", answer)
    assert done == (["bob", "mail"] if place_of_mail == 2 else ["mail", "bob"])
    assert [one.status for one in result.tool_calls if one.name == "pay"] == ["rejected", "ok"]


def two_reviews(db, paid):
    nodes = [Node(name, fn=abs) | Operator() for name in ("one", "two")]
    return compile(Construct("p", nodes=[*nodes, Node("pay", fn=paid.append)]), db=db)


def test_r3_an_answer_that_is_sent_twice_is_refused(db):
    graph = two_reviews(db, paid := [])
    first = run(graph, 1, run_id="t")
    second = approving(graph, first)
    before = stored(db)
    with pytest.raises(
        ConflictError, match=f"answered already.*waits for `{second.pending[0].id}`"
    ):
        approving(graph, first)
    assert (stored(db), paid) == (before, [])


def test_r4_of_several_that_resume_one_run_one_goes_on(db):
    paid, together = [], threading.Barrier(4, timeout=20)
    paused = approving(two_reviews(db, paid), run(two_reviews(db, paid), 1, run_id="t"))

    def attempt(graph):
        together.wait()
        try:
            return approving(graph, paused).status
        except ConflictError:
            return "conflict"

    with ThreadPoolExecutor(4) as pool:
        outcomes = Counter(pool.map(attempt, [two_reviews(db, paid) for _ in range(4)]))
    assert (outcomes, paid) == ({"completed": 1, "conflict": 3}, [1])


def test_r5_an_unknown_run_and_new_input_on_an_old_one_are_errors(db):
    calls = []
    graph = compile(Construct("p", nodes=[Node("note", fn=lambda n: calls.append(n) or n)]), db=db)
    for unknown in (lambda: resume(graph, "t"), lambda: graph.invoke(None, THREAD)):
        with pytest.raises(InputError, match="has no run `t` to resume"):
            unknown()
    assert stored(db) is None
    run(graph, 1, run_id="t")
    for known in (lambda: run(graph, 2, run_id="t"), lambda: graph.invoke({"n": 2}, THREAD)):
        with pytest.raises(InputError, match="already has a run `t`"):
            known()
    assert (resume(graph, "t")["note"], calls) == (1, [1])


def versioned(db, name="draft", later=(), outputs=str, **more):
    order = create_model("Order", item=str, **more)
    nodes = [Node(name, fn=lambda: order(item="a"), outputs=order) | Operator()]
    nodes += [Node("send", fn=repr, outputs=outputs), *later]
    return compile(Construct("p", nodes=nodes), db=db)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"name": "sketch"}, "the node `draft` is gone; the node `sketch` is new"),
        ({"count": int}, r"the field `Order.count` is new \(int\)"),
        ({"later": [Node("file", fn=len)]}, "the node `file` is new"),
        (
            {"outputs": str | None},
            r"the node `send` was `.* -> str; .*`, and is `.* -> None \| str",
        ),
    ],
)
def test_r6_a_changed_pipeline_is_named_and_the_run_is_untouched(db, change, named):
    paused = run(versioned(db), run_id="t")
    before = stored(db)
    with pytest.raises(ChangedError, match=named):
        approving(versioned(db, **change), paused)
    assert stored(db) == before
    assert approving(versioned(db), paused)["send"] == "Order(item='a')"


class Box(BaseModel, Generic[T]):
    held: T


class Paint(BaseModel):
    class Shade(enum.Enum):
        DARK = "dark"

    shade: Shade


def through_a_pause(graphs, make):
    """`make` gives a type and a value of it, afresh for each compile as a new process would."""
    seen = []

    def graph():
        hint, value = make()
        nodes = [Node("make", fn=lambda: value, outputs=hint), Node("wait", fn=id) | Operator()]
        nodes.append(Node("use", fn=lambda made, _: seen.append(made), inputs=["make", "wait"]))
        return graphs(Construct("p", nodes=nodes))(), value

    paused = run(graph()[0], run_id="t")
    later, value = graph()
    result = approving(later, paused)
    for found in (result["make"], *seen, later.get_state(THREAD).values["make"]):
        assert (found, type(found), repr(found)) == (value, type(value), repr(value))
    assert len(seen) == 1


lasting = pytest.mark.parametrize("graphs", ["saver", "sqlite", "postgresql"], indirect=True)


@lasting
def test_r7_values_come_back_equal_in_value_and_type(graphs):
    def make():
        @dataclasses.dataclass
        class Local:
            parts: tuple

        box = Box[Paint](held=Paint(shade=Paint.Shade.DARK))
        plain = ((1, (2,)), Decimal("1.10"), 2**70, {3: {4}}, b"\0", "\0\ud800", float("inf"))
        return tuple[Local, Box[Paint]], (Local(plain), box)

    through_a_pause(graphs, make)


class Price(BaseModel):
    cents: int

    @field_validator("cents")
    @classmethod
    def from_euros(cls, euros):
        return euros * 100


@lasting
def test_r8_a_validator_does_not_run_again(graphs):
    through_a_pause(graphs, lambda: (list[Price], [Price(cents=5)]))


def test_r8_nor_one_of_an_input_or_an_edit(db):
    cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]

    @node(interrupt_when=lambda s: True)
    def price(paid: cents) -> Price:
        return Price(cents=1)

    @node(interrupt_when=lambda s: True)
    def total(price: Price, paid: int) -> int:
        return price.cents + paid

    graph = compile(Construct("p", nodes=[price, total]), db=db)
    [question] = run(graph, 5, run_id="t").pending
    paused = resume(graph, "t", {question.id: Edit({"cents": 2})})
    assert approving(graph, paused)["total"] == 200 + 500


class Animal(BaseModel):
    name: str


class Pen(BaseModel):
    holds: Animal


class Dog(Animal):
    tricks: int


@lasting
def test_r9_a_subclass_keeps_its_own_fields(graphs):
    through_a_pause(graphs, lambda: (Pen, Pen(holds=Dog(name="rex", tricks=3))))


def test_a_long_output_is_stored_once(tmp_path):
    nodes = [Node(f"n{n}", fn=lambda _=None, n=n: f"{n:05}" * 2000) for n in range(50)]
    run(compile(Construct("p", nodes=nodes), db=tmp_path / "runs.db"))
    with sqlite3.connect(tmp_path / "runs.db") as connection:
        dump = "".join(connection.iterdump())
    connection.close()
    assert [dump.count(f"{n:05}" * 2000) for n in range(50)] == [1] * 50


def test_r6_constraints_optional_keys_and_tool_parameters_are_types_too(db):
    def graph(most=5, key=NotRequired[int], tool=lambda to: to):
        more = TypedDict("More", {"k": key})  # noqa: UP013
        made = create_model("Made", n=(int, Field(le=most)), more=more)
        act = Node("act", mode="act", outputs=str, prompt="Go on.", tools=["pay"])
        make = Node("make", fn=lambda: None, outputs=made | None)
        pipeline = Construct("p", nodes=[make | Operator(), act])
        return compile(pipeline, models=ScriptedModel([]), tools={"pay": tool}, db=db)

    run(graph(), run_id="t")
    for change, named in (
        ({"most": 4}, "`Made.n` was `int, le=5`, and is `int, le=4`"),
        ({"key": int}, "`More.k` was `int, optional`, and is `int`"),
        ({"tool": lambda to, amount: to}, "the schema of the tool `pay` of `act` was"),
    ):
        with pytest.raises(ChangedError, match=named):
            resume(graph(**change), "t")
    assert resume(graph(), "t").status == "paused"


def test_r8_an_edit_never_pays_a_scaled_amount(db):
    paid = []

    def pay(price: Price) -> None:
        paid.append(price.cents)

    work = Node("work", mode="act", outputs=str, prompt="Go on.", tools=[Tool(pay, approval=True)])
    model = ScriptedModel([Call("pay", price={"cents": 1}), "done"])
    graph = compile(Construct("p", nodes=[work]), models=model, db=db)
    [question] = run(graph, run_id="t").pending
    with pytest.raises(InputError, match="price: its validators would change it again"):
        resume(graph, "t", {question: Edit({"price": Price(cents=7)})})
    resume(graph, "t", {question: Edit({"price": {"cents": 7}})})
    assert paid == [700]
