"""A change to an audit shows, and a stored run replays with no model."""

import dataclasses

import pytest
import sqlalchemy as sa
from tickets import Ticket, refunds

from railgraph import Approve, InputError
from railgraph.machine import (
    END,
    Audit,
    AuditError,
    Axiom,
    ControlManager,
    Edge,
    Machine,
    SchemaNode,
)
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.tables import journal, texts
from railgraph.testing import ScriptedModel


def test_each_field_of_each_entry_is_under_the_hash():
    audit = ControlManager(refunds()).run({}).audit
    audit.verify(audit.head)
    for at, entry in enumerate(audit):
        for field in dataclasses.fields(entry):
            changed = dataclasses.replace(entry, **{field.name: "other"})
            with pytest.raises(AuditError, match=f"entry {at} "):
                Audit([*audit[:at], changed, *audit[at + 1 :]]).verify()
        with pytest.raises(AuditError):
            Audit([*audit[:at], *audit[at + 1 :]]).verify(audit.head)


def test_a_replay_judges_again_so_a_chain_that_was_made_anew_cannot_break_an_axiom():
    audit = ControlManager(refunds()).run({}).audit
    forged = [*audit[:-1], dataclasses.replace(audit[-1], values='{"paid":9000}').sealed()]
    with pytest.raises(AuditError, match="entry 3 would not be committed now"):
        refunds().replay(forged)
    with pytest.raises(AuditError, match="stricter"):
        refunds(axioms=[Axiom("stricter", lambda s: s.paid < 5)]).replay(audit)


def test_a_stored_run_replays_with_no_model(db):
    ask = SchemaNode("ask", prompt="Read {{ message }}", model="fast", writes="refund")
    machine = Machine("m", state=Ticket, entry=ask, nodes=[ask], edges=[Edge(ask, END)])
    model = ScriptedModel([{"amount": 4}])
    outcome = ControlManager(machine, models=model, db=db).run({"message": "4 \0"})
    assert ControlManager(machine, db=db).replay(outcome.run_id) == outcome.state
    with pytest.raises(InputError, match="no run `other`"):
        ControlManager(machine, db=db).replay("other")


@pytest.mark.parametrize("is_paused", [False, True])
@pytest.mark.parametrize(
    "change", ["edit", "garble", "drop a text", "drop one", "drop the end", "drop all"]
)
def test_a_change_in_the_database_shows(db, change, is_paused):
    paid = []
    manager = ControlManager(refunds(pay=paid.append, approval=is_paused), db=db)
    outcome = manager.run({"amount": 77}, run_id="r")
    database = Database(db)
    keys = [k for k, one in catalog.read_run(database, "r").entries.items() if one.kind == "audit"]
    query = {
        "edit": sa.update(texts).values(data=sa.func.replace(texts.c.data, ":77", ":7")),
        "garble": sa.update(journal).values(data="{").where(journal.c.key == keys[1]),
        "drop a text": sa.delete(texts).where(texts.c.data.contains('"number":1,')),
        "drop one": sa.delete(journal).where(journal.c.key == keys[1]),
        "drop the end": sa.delete(journal).where(journal.c.key == keys[-1]),
        "drop all": sa.delete(journal).where(journal.c.key.in_(keys)),
    }[change]
    assert database.write(lambda connection: connection.execute(query).rowcount)
    for read in (manager.audit, manager.replay, manager.resume):
        with pytest.raises(AuditError):
            read("r")
    if is_paused:
        with pytest.raises(AuditError):
            manager.resume("r", {outcome.pending[0]: Approve()})
        assert not paid
