"""The list of runs, on both kinds of database."""

import random
import shutil
import time

import sqlalchemy as sa

from railgraph import Construct, Node, Operator, compile, run
from railgraph.inspector.listing import PAGE
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.tables import runs


def test_pages_give_each_run_that_fits_once_and_in_order(db, serve):
    rng, now = random.Random(1), time.time()
    rows = [
        {
            "id": f"{rng.choice(['doc', 'do%', 'do_'])}-{number:03}",
            "pipeline": rng.choice(["a", "b", "c d"]),
            "status": rng.choice(["completed", "completed", "running", "interrupted", "failed"]),
            "created": now - 1000 * rng.randrange(12),  # many begin at the same time
            "owner": rng.choice([None, '{"host": "elsewhere", "pid": 1, "space": ""}']),
        }
        for number in range(400)
    ]
    rest = {"fingerprint": "", "reason": "", "usage": "{}", "updated": now, "revision": 1}
    rest |= {"token": "", "owned_until": now + 600}
    Database(db).write(lambda c: c.execute(sa.insert(runs), [one | rest for one in rows]))
    every = catalog.list_runs(Database(db))
    assert {"running", "interrupted"} < {one.status for one in every}
    inspector = serve(db=db)
    for filters, fits in [
        ({}, lambda one: True),
        ({"status": "running"}, lambda one: one.status == "running"),
        ({"status": "interrupted"}, lambda one: one.status == "interrupted"),
        ({"id": "O%-"}, lambda one: "o%-" in one.id),
        (
            {"age": 5500, "pipeline": "c d"},
            lambda r: r.created > now - 5500 and r.pipeline == "c d",
        ),
    ]:
        page = inspector.get("runs", **filters)
        found = page["runs"]
        while page["has_more"]:
            assert len(page["runs"]) == PAGE
            last = {"after_time": found[-1]["created"], "after_id": found[-1]["id"]}
            found += (page := inspector.get("runs", **filters, **last))["runs"]
        assert [one["id"] for one in found] == [one.id for one in every if fits(one)] != []
    assert page["pipelines"] == ["a", "b", "c d"]


def test_opening_it_makes_no_database_and_one_that_comes_later_is_found(db, serve):
    inspector = serve(db=db)
    assert inspector.get("runs")["runs"] == inspector.get("inbox")["runs"] == []
    assert inspector.get("about")["waiting"] == 0
    assert inspector.post("resume", run="r", revision=1).status_code == 404
    assert not Database(db).is_set_up()
    shout = Node("shout", fn=str.upper, outputs=str) | Operator()
    run(compile(Construct("loud", nodes=[shout]), db=db), "a", run_id="r")
    assert [one["id"] for one in inspector.get("inbox")["runs"]] == ["r"]
    assert inspector.step("r", "shout")["status"] == "paused"


def test_a_cost_is_shown_or_is_unknown(reader):
    costs = {one["id"]: one["usage"]["cost"] for one in reader.get("runs")["runs"]}
    assert costs["brochure"] == "unknown"
    assert 0.01 < float(costs["eiffel-tower"].removeprefix("$")) < 0.1


def test_a_database_that_was_removed_or_replaced_is_neither_shown_nor_answered(copy, filled, serve):
    inspector = serve(db=copy)
    assert inspector.get("runs")["runs"]
    for change in (copy.unlink, lambda: shutil.copy(filled, copy)):
        change()
        resumed = inspector.post("resume", run="opening-day", revision=1)
        for refused in (inspector.client.get("/api/about"), resumed):
            assert refused.status_code == 503 and "removed or replaced" in refused.text
