"""A file of each released format opens whole, and its runs go on."""

import contextlib
import decimal
import shutil
import sqlite3

import pytest
import sqlalchemy as sa
from langgraph.checkpoint.sqlite import SqliteSaver
from promises import stored
from recorded import Recorded

from railgraph import fork, resume
from railgraph.control.keys import holder_of
from railgraph.drawing import svg_of
from railgraph.ir.diagram import Diagram
from railgraph.runs import catalog, upgrading
from railgraph.runs.database import Database
from railgraph.runs.records import DIAGRAM
from railgraph.runs.tables import VERSION, VERSION_TABLE
from railgraph.testing import replay

FILES = sorted(stored.FOLDER.glob("*.db"))
# What each gives, and the work that is left of its paused run and of its failed one.
WANTED = {
    "pipeline": (
        {"total": decimal.Decimal("7.00"), "receipt": ("shop", "7.00")},
        ["receipt"],
        ["Read b 4", "total", "receipt"],
    ),
    "flow": ({"output": [2, 4, 12]}, ["double 6"], ["double 2", "double 6"]),
    "machine": ({"paid": 30}, ["pay"], ["pay"]),
    "agent": ({"report": "All done", "sent": ["A"]}, ["send", "report", "finish"], ["finish"]),
}


@pytest.fixture(params=FILES, ids=lambda file: file.stem)
def old(request, db):
    """The file itself, or its rows in a PostgreSQL database of the same version."""
    if not db.startswith("postgres"):
        return shutil.copy(request.param, db)
    engine = sa.create_engine(db.replace("postgresql:", "postgresql+psycopg:"))
    with (
        engine.begin() as new,
        contextlib.closing(
            sqlite3.connect(shutil.copy(request.param, request.getfixturevalue("tmp_path")))
        ) as file,
    ):
        upgrading.upgrade(new, "the copy", request.param.stem)
        for name in {*sa.inspect(new).get_table_names()} - {VERSION_TABLE}:
            table, rows = (
                sa.Table(name, sa.MetaData(), autoload_with=new),
                file.execute(f"SELECT * FROM {name}"),
            )
            columns = [column[0] for column in rows.description]
            new.execute(table.delete())
            for row in rows:
                new.execute(table.insert().values(dict(zip(columns, row, strict=True))))
    engine.dispose()
    return db


def test_the_current_format_has_a_database():
    assert FILES[-1].stem == VERSION, "`make promises` writes it"


def test_each_run_is_read_without_its_code(old):
    records = catalog.list_runs(Database(old))
    assert len(records) == 17 and all(one.id.endswith(one.status) for one in records)
    for record in (one for one in records if one.status != "queued"):
        seen, entries = Recorded(old, record.id), catalog.read_run(Database(old), record.id).entries
        assert seen.history.root.usage == record.usage and all(map(seen.content, seen.steps))
        assert Diagram.from_text(entries[DIAGRAM].data).name == record.pipeline
    assert 'data-key="total"' in svg_of(
        Diagram.from_text(catalog.read_run(Database(old), "fork paused").entries[DIAGRAM].data)
    )
    [said] = Recorded(old, "pipeline failed").content("lines[1]:model").messages
    assert said["content"] == "Read b 4"


def test_each_run_goes_on_and_repeats_nothing(old):
    for name, (make, _, _) in stored.PROGRAMS.items():
        graph, (outputs, *left) = make(old), WANTED[name]
        for status, work in zip(("completed", "paused", "failed"), ([], *left), strict=True):
            stored.done.clear()
            result = stored.approved(graph, resume(graph, f"{name} {status}"))
            assert (result.status, stored.done) == ("completed", work), (name, status)
            assert outputs.items() <= dict(result.outputs).items()
            assert name != "machine" or graph.plan.pipeline.replay(result.audit).paid == 30
    graph = stored.pipeline(old)
    result = stored.approved(graph, resume(graph, "fork paused"))
    assert (result["receipt"][1], result["lines"][1].kind) == ("13.50", stored.Kind.PART)
    assert (
        fork(graph, "pipeline completed", "total", value=1, repeat_effects=True)["receipt"][1]
        == "1"
    )


def test_a_queued_run_and_one_at_its_limit_go_on(old):
    for name, run_id, work in [
        ("pipeline", "pipeline queued", ["Read a 2", "Read b 4", "total", "receipt"]),
        ("agent", "agent stopped", ["draft", "send", "report", "finish"]),
    ]:
        stored.done.clear()
        graph = stored.PROGRAMS[name][0](old)
        result = stored.approved(graph, resume(graph, run_id, max_concurrency=1))
        assert (stored.done, WANTED[name][0].items() <= result.outputs.items()) == (work, True)


def test_a_key_still_holds_and_a_submission_is_not_carried_out_again(old):
    stored.done.clear()
    view = stored.submitted(old, holder_of(Database(old), stored.KEY))
    assert (view["status"], view["state"]["message"], stored.done) == ("paused", "30 back", [])


@pytest.mark.parametrize("file", sorted(stored.FOLDER.glob("*.saver")), ids=lambda file: file.stem)
def test_runs_in_a_langgraph_saver_go_on(file, tmp_path):
    with SqliteSaver.from_conn_string(shutil.copy(file, tmp_path)) as saver:
        for name, (make, _, _) in stored.PROGRAMS.items():
            stored.done.clear()
            graph, (outputs, work, _) = make(None, checkpointer=saver), WANTED[name]
            result = stored.approved(graph, resume(graph, f"{name} paused"))
            assert (stored.done, outputs.items() <= result.outputs.items()) == (work, True), name


@pytest.mark.parametrize("file", sorted(stored.FOLDER.glob("*.json")), ids=lambda file: file.stem)
def test_a_recording_replays(file):
    assert replay(stored.pipeline(None), file)["receipt"] == ("shop", "7.00")
