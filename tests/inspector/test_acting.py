"""Answering, resuming and forking, and why a run is only read."""

import functools
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from inspector import demo as programs
from pydantic import AfterValidator, BaseModel, Field
from recorded import Recorded

from railgraph import Construct, Node, NodeError, Operator, compile, node, resume, run
from railgraph.control.service import Service
from railgraph.engine.compiler import check
from railgraph.engine.forks.plans import plan_fork
from railgraph.inspector.requests import Typed
from railgraph.machine import END, Edge, Handler, Machine
from railgraph.machine.protocol import Start
from railgraph.runs import catalog


def answer(inspector, run_id, verdict, text=None, *, is_json=True, **more):
    [question] = inspector.get("run", run=run_id)["questions"]
    value = {} if text is None else {"value": {"text": text, "is_json": is_json}}
    said = {"run": run_id, "questions": [question["id"]], "verdict": verdict}
    response = inspector.post("answer", **said, **value, **more)
    inspector.settle()
    return response


def outputs(inspector, run_id):
    found = inspector.get("values", run=run_id)["outputs"]
    return {one["name"]: one["value"]["text"] for one in found}


def at_once(work):
    with ThreadPoolExecutor(4) as pool:
        return sorted(pool.map(lambda _: work().status_code, range(4)))


def test_each_kind_of_question_is_in_the_inbox_and_takes_an_edit(demo):
    kinds = {one["id"]: one["questions"][0]["kind"] for one in demo.get("inbox")["runs"]}
    edits = {
        "tower-height": ("review", '{"headline": "Mine", "corrections": []}', "publish", "Mine"),
        "incident-8": ("approval", '{"service": "search"}', "report", "search is up again"),
        "invoice-2291": ("in_doubt", '"receipt 7"', "bill", "Billed."),
        "ticket-313": ("transition", "{}", "paid", "480"),
        "order-88": ("interrupt", str(2**70 + 1), "ask", str(2**70 + 1)),
    }
    assert kinds == {name: edit[0] for name, edit in edits.items()}
    for name, (_, text, output, expected) in edits.items():
        assert answer(demo, name, "edit", text).json() == {}
        assert expected in outputs(demo, name)[output]
    assert (demo.get("inbox")["runs"], demo.get("about")["waiting"], demo.errors) == ([], 0, [])


def test_a_refused_edit_changes_nothing_and_a_rejection_ends_the_run(demo):
    before = catalog.read_run(demo.desk.db, "tower-height")
    for text, said in {
        '{"headline": 3, "corrections": []}': "headline: Input should be a valid string",
        '{"headline": "a", "headline": "b"}': "appears twice",
        "{": "not valid JSON",
        "NaN": "not valid JSON",
        "[1.10, 90071992547409.93]": "90071992547409.93 would become 90071992547409.94",
        "1e999": "would become inf",
        "1e-99999999999999999999": "would become 0.0",
        "[" * 300 + "]" * 300: "nested deeper than the limit of 200",
    }.items():
        refused = answer(demo, "tower-height", "edit", text)
        assert refused.status_code == 400 and said in refused.json()["error"]
    assert catalog.read_run(demo.desk.db, "tower-height") == before
    assert answer(demo, "tower-height", "reject", reason="too harsh").status_code == 200
    state = demo.get("run", run="tower-height")
    assert (state["status"], state["reason"]) == ("rejected", "`report` was rejected: too harsh")


def test_a_request_that_is_sent_several_times_is_done_once(serve, tmp_path):
    attempts = []

    @node
    def pay(word: str, shout: str) -> str:
        attempts.append(word)
        raise ConnectionError("no line")

    @node(interrupt_when=lambda state: True)
    def shout(word: str) -> str:
        return word.upper()

    graph = compile(Construct("p", nodes=[shout, pay]), db=tmp_path / "runs.db")
    [question] = run(graph, {"word": "a"}, run_id="r").pending
    inspector = serve(graph)
    post = functools.partial(inspector.post, run="r")
    assert at_once(lambda: post("answer", questions=[question.id], verdict="approve"))[:2] == [
        200,
        409,
    ]
    inspector.settle()
    revision = inspector.get("run", run="r")["revision"]
    assert at_once(lambda: post("resume", revision=revision)) == [200, 409, 409, 409]
    inspector.settle()
    effects = post("fork", step="pay", fork_id="f").json()["effects"]
    assert at_once(lambda: post("fork", step="pay", fork_id="f", accepted=effects))[:2] == [
        200,
        400,
    ]
    inspector.settle()
    assert len(attempts) == 3
    assert [(name, type(error)) for name, error in inspector.errors][-1] == ("f", NodeError)


def test_a_fork_waits_for_its_effects_to_be_accepted_and_leaves_the_origin_whole(demo):
    db, value = demo.desk.db, {"text": "Nothing was found.", "is_json": False}
    before = catalog.read_run(db, "eiffel-tower")
    step = demo.step("eiffel-tower", "verify[2]:search_archive")
    asked = {"run": "eiffel-tower", "step": step["id"], "value": value, "fork_id": "mine"}
    for accepted in ([], ["something else"]):
        warned = demo.post("fork", **asked, accepted=accepted)
        assert warned.json()["effects"] == ["`publish` is Python code that is not declared pure"]
    assert catalog.record_of(db, "mine") is None
    assert demo.post("fork", **asked, accepted=warned.json()["effects"]).status_code == 200
    demo.settle()
    assert "Nothing was found." in outputs(demo, "mine")["verify"]
    assert demo.get("run", run="mine")["fork"]["address"] == "verify[2]:search_archive"
    assert catalog.read_run(db, "eiffel-tower") == before


def test_the_value_that_a_forks_editor_begins_with_is_one_that_the_step_takes(demo, copy):
    tried = set()
    for name in ("opening-day", "brochure", "ticket-311", "incident-7"):
        graph = demo.desk.graph_for(demo.desk.record(name))
        for step in Recorded(copy, name).steps.values():
            edit = demo.get("step", run=name, step=step.id)["edit"]
            if edit and step.status == "ok":
                typed = Typed(text=edit["value"]["text"], is_json=edit["value"]["is_json"])
                plan_fork(graph, name, step.id, typed.read())
                assert demo.get("editing", run=name, step=step.id)["warning"] == ""
                tried.add(step.kind)
    assert tried == {"node", "part", "tool", "agent"}


@pytest.mark.parametrize(
    "value",
    [
        [2**70, -(10**400), 0.1 + 0.2, 1.0, "a\r\n\u202e"],
        "line\n" * 100_000,
        functools.reduce(lambda inner, _: {"k": inner}, range(150), 1),
    ],
    ids=["exact", "long", "deep"],
)
def test_a_value_is_the_same_after_it_was_shown_and_sent_back(serve, tmp_path, value):
    keep = Node("keep", fn=lambda _: value, outputs=type(value)) | Operator()
    graph = compile(Construct("p", nodes=[keep]), db=tmp_path / "runs.db")
    run(graph, 0, run_id="r")
    inspector = serve(graph)
    shown = inspector.get("run", run="r")["questions"][0]["value"]
    assert len(shown["text"]) <= 4000
    whole = inspector.get("run", run="r", value=shown["rest"]) if "rest" in shown else shown
    assert answer(inspector, "r", "edit", whole["text"], is_json=shown["is_json"]).json() == {}
    assert json.dumps(resume(graph, "r")["keep"]) == json.dumps(value)


class Invoice(BaseModel):
    total: Decimal = Decimal("1.10")
    due: tuple[date, float] = (date(2030, 1, 2), float("nan"))
    note: str = Field("none", alias="Note")


class Price(BaseModel):
    cents: Annotated[int, AfterValidator(lambda euros: 100 * euros)]


def test_an_editor_warns_of_what_an_edit_would_change_unasked(serve, tmp_path):
    cases = {
        "invoice": (Invoice(Note="kept"), ""),
        "price": (Price(cents=1), "`cents` is 100, and would become 10000."),
        "raw": (b"\xff", "the value is b'"),
        "loose": ({"due": [date(2030, 1, 2)]}, "`due.0` is datetime.date(2030, 1, 2), and would"),
    }
    nodes = [
        Node(name, fn=functools.partial(lambda held: held, value), outputs=type(value)) | Operator()
        for name, (value, _) in cases.items()
    ]
    graph = compile(Construct("p", nodes=nodes), db=tmp_path / "runs.db")
    run(graph, run_id="r")
    inspector = serve(graph)
    for name, (_, expected) in cases.items():
        [question] = inspector.get("run", run="r")["questions"]
        said = inspector.get("editing", run="r", question=question["id"])["warning"]
        assert expected in said and bool(said) == bool(expected)
        verdict = ("edit", '{"note": "mine"}') if name == "invoice" else ("approve",)
        assert answer(inspector, "r", *verdict).json() == {}
        in_a_fork = inspector.get("editing", run="r", step=inspector.step("r", name)["id"])
        assert in_a_fork["warning"] == said
    assert resume(graph, "r")["invoice"].note == "mine"  # by the name that it was shown under


def test_a_run_that_can_only_be_read_says_why_and_refuses(copy, serve):
    other = Construct("shipping", nodes=[programs.ask, Node("pack", fn=str, outputs=str)])
    inspector = serve(*(compile(one, db=copy) for one in (other, programs.directory)))
    for name, said in {
        "tower-height": "was not given `fact-check`",
        "order-88": "`shipping` has changed",
        "who-is-it": "takes `connection` from its context",
    }.items():
        assert said in inspector.get("run", run=name)["hindrance"]["reason"]
        refused = inspector.post("fork", run=name, step="any", fork_id="f")
        assert refused.status_code == 409 and said in refused.json()["error"]
    assert any(
        "pack" in one for one in inspector.get("run", run="order-88")["hindrance"]["changes"]
    )
    assert answer(inspector, "order-88", "approve").status_code == 409


def test_a_control_servers_handler_is_no_question_for_a_person(serve, tmp_path):
    pay = Handler("pay", lambda ticket: {"paid": 1}, writes=["paid"])
    machine = Machine(
        "m", state=programs.Ticket, entry="pay", nodes=[pay], edges=[Edge("pay", END)]
    )
    service = Service(check(machine), db := tmp_path / "runs.db")
    first = Start(machine="m", version=service.about.version, run_id="r", input={"message": "hi"})
    service.start("key", first)
    inspector = serve(compile(machine, db=db))
    state = inspector.get("run", run="key/r")
    assert (state["status"], state["questions"]) == ("paused", [])
    assert "control server" in state["hindrance"]["reason"]
    assert (inspector.get("inbox")["runs"], inspector.get("about")["waiting"]) == ([], 0)
    assert inspector.post("resume", run="key/r", revision=state["revision"]).status_code == 409
