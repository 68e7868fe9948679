"""The commands, on a machine."""

import json
import sqlite3
from pathlib import Path

import pytest

EXAMPLE = str(Path(__file__).parents[2] / "examples/refunds/refunds.py")
NESTING = """
from pydantic import BaseModel
from railgraph import Construct
from railgraph.agents import ReactGraph
from railgraph.machine import END, Edge, Machine, PipelineNode

class State(BaseModel):
    note: str
    size: int = 0

def size(note: str) -> int:
    return len(note)

boss = ReactGraph(compiled_subgraphs=[ReactGraph(name="clerk", description="Files it.")])
nodes = [Construct("measure", [size]), PipelineNode("boss", boss, writes="note")]
edges = [Edge("measure", "boss", guard=lambda s: s.size > 3), Edge("boss", END)]
pipeline = Machine("nesting", state=State, entry="measure", nodes=nodes, edges=edges)
"""
DESK = """
from pydantic import Field
from railgraph.machine import *

class Ticket(BaseModel):
    amount: int
    paid: int = 0
%s
machine = Machine(
    "desk",
    state=Ticket,
    entry="route",
    nodes=[
        DeterministicRouter("route", rules=[(lambda s: s.amount < 5, "pay")], default="verify"),
        Handler("verify", lambda s: {}),
        Handler("pay", lambda s: {"paid": s.amount}, writes=["paid"]),
    ],
    edges=[Edge("verify", "pay", approval=True), Edge("pay", END)],
    axioms=[Axiom("never negative", lambda s: s.paid >= 0)],
    proofs=[%s],
)
"""


@pytest.fixture
def desk(module):
    return module(DESK % ("", ""))


def test_check_proves_a_claim_or_prints_the_path_that_breaks_it(cli, module):
    assert cli("check", EXAMPLE).out.splitlines() == [
        "proved: every path to `pay` passes `verify`",
        "proved: no node that asks a model writes `refundable`",
        "proved: no node that asks a model writes `paid`",
        "refunds (8 nodes): ok",
    ]
    ended = cli("check", module(DESK % ("", 'MustPass("verify", before="pay")')))
    assert ended.status == 1 and "proved" not in ended.out
    assert "without passing `verify`: route -> pay" in ended.out


def test_show_has_the_gates(cli):
    text = cli("show", EXAMPLE).out
    assert "-> pay (rule 1, guard is_covered, approval if ticket.claim.euros > 100)" in text
    assert "track_parcel (read)" in text
    assert '-. "fallback" .->' in cli("show", EXAMPLE, "--mermaid").out


def test_show_has_what_is_inside_a_pipeline_or_an_agent(cli):
    Path("inner.py").write_text(NESTING)
    text = cli("show", "inner.py").out
    assert "size(note) -> int" in text and "child agent clerk" in text
    assert "-> boss (guard s.size > 3)" in text


def test_a_run_completes_pauses_or_is_rejected(cli, desk):
    done = cli("run", desk, "--input", '{"amount": 3}')
    assert done.status == 0 and "path: route -> pay" in done.out
    rejected = cli("run", desk, "--input", '{"amount": -1}', "--json")
    assert (rejected.status, rejected.json["outputs"]) == (4, {"amount": -1, "paid": 0})
    assert rejected.json["audit"][-1]["check"] == "axiom"

    paused = cli("run", desk, "--input", '{"amount": 9}', "--run-id", "r")
    assert paused.status == 3 and "verify asks to go on to `pay`" in paused.out
    resumed = cli(*paused.command, "--approve", "--json")
    assert (resumed.status, resumed.json["path"]) == (0, ["route", "verify", "pay"])
    assert cli("runs", "r", "--json").json["outputs"] == {"amount": 9, "paid": 9}
    assert "a person approved it" in cli("runs", "r").out

    with sqlite3.connect(".railgraph/runs.db") as db:
        db.execute("UPDATE railgraph_texts SET data = replace(data, 'a person', 'nobody')")
    changed = cli("runs", "r")
    assert changed.status == 1 and "entry 3 of the audit was changed" in changed.err


def test_a_batch_takes_the_fields_as_columns(batch, module):
    desk = module(DESK % ("    at: int = Field(default_factory=time.time_ns)", ""))
    for _ in range(2):
        rows = batch(desk, "\ufeffamount\r\n1\r\n\r\n-1\r\n", "--run-id", "b").rows
        assert [(row["status"], row["outputs"]["paid"]) for row in rows] == [
            ("completed", 1),
            ("rejected", 0),
        ]


def test_keys_are_made_listed_and_revoked(cli, db):
    assert json.loads(cli("keys", "list", "--db", db, "--json").out) == {"keys": []}
    first, second = (cli("keys", "create", "desk", "--db", db).out.strip() for _ in range(2))
    assert "several keys" in cli("keys", "revoke", "desk", "--db", db).err
    assert cli("keys", "revoke", first, "--db", db).status == 0
    listing = cli("keys", "list", "--db", db, "--json")
    assert [(one["id"], bool(one["revoked"])) for one in listing.json["keys"]] == [
        (first[3:15], True),
        (second[3:15], False),
    ]
    assert second[16:] not in listing.out + cli("keys", "list", "--db", db).out
    assert "no key has" in cli("keys", "revoke", "other", "--db", db).err


def test_only_a_machine_is_served(cli, divide):
    ended = cli("serve", divide)
    assert ended.status == 1 and "only a machine can be served" in ended.err
