"""`runs`: the list, one run in full, and deleting."""

from pathlib import Path

import pytest
import sqlalchemy as sa

from railgraph.runs.database import Database
from railgraph.runs.tables import PARTS, runs

ENDINGS = """
@node(interrupt_when=lambda s: s.n > 1)
def n(x: int) -> int:
    return x * x // x
"""


@pytest.fixture
def stored(cli, module, db, monkeypatch):
    """A run of each ending, named after it."""
    monkeypatch.setenv("RAILGRAPH_DB", db)
    for name, x in {"failed": 0, "completed": 1, "paused": 2, "rejected": 3}.items():
        cli("run", module(ENDINGS), "--input", f'{{"x": {x}}}', "--run-id", name)
    cli("resume", "flow.py", "rejected", "--reject", "no")
    return Database(db)


def ids(cli, *options):
    return [one["run_id"] for one in cli("runs", "--json", *options).json]


def test_the_list_has_the_newest_first(cli, stored):
    head, _, paused, *_ = map(str.split, cli("runs").out.splitlines())
    assert head == ["ID", "PIPELINE", "STATUS", "AGE", "TOKENS", "QUESTIONS"]
    assert paused[:3] + paused[4:] == ["paused", "flow", "paused", "0", "1"]
    assert ids(cli) == ["rejected", "paused", "completed", "failed"]
    assert ids(cli, "--limit", "1") == ["rejected"]
    assert ids(cli, "--status", "failed", "--status", "paused") == ["paused", "failed"]
    assert "There are no running runs in " in cli("runs", "--status", "running").out
    assert "Did you mean `paused`?" in cli("runs", "pau").err
    assert "reason    `n` failed: ZeroDivisionError" in cli("runs", "failed").out
    assert "n waits for a review" in cli("runs", "paused").out


def test_by_age_only_ended_runs_are_deleted(cli, stored):
    aging = sa.update(runs).where(runs.c.id != "rejected").values(updated=runs.c.updated - 2e5)
    stored.write(lambda connection: connection.execute(aging))
    ended = cli("runs", "--delete", "--older-than", "2d")
    assert ended.out.startswith("Deleted 1 run older than 2d from ")
    assert ended.out.endswith("Left 2 runs of that age: 1 failed, 1 paused.\nLeft 1 newer run.\n")
    assert cli("runs", "--delete", "--older-than", "2d", "--status", "failed", "--json").json == {
        "deleted": [{"run_id": "failed", "status": "failed"}],
        "left": [{"run_id": "paused", "status": "paused"}],
    }
    assert cli("runs", "--delete", "paused").out.startswith("Deleted the paused run paused")
    assert ids(cli) == ["rejected"]
    owners = sa.union(*(sa.select(table.c.run_id) for table in PARTS))
    assert stored.read(lambda connection: connection.scalars(owners).all()) == ["rejected"]


def test_one_run_is_shown_without_its_code(cli, shop):
    paused = cli("run", shop, "--input", '{"amount": 20}', "--run-id", "r")
    asking = cli(*paused.command, "--edit", '{"amount": 15}')
    assert "has been answered already" in cli(*paused.command, "--approve").err
    done = cli(*asking.command, "--reject", "not \x1b[2J today", "--json").json
    Path(shop).unlink()
    shown = cli("runs", "r", "--json").json
    assert {key: shown[key] for key in done} == done
    assert shown["input"] == {"amount": 20}
    edit, rejection = shown["answers"]
    assert (edit["node"], edit["answer"], edit["value"]) == ("plan", "edited", {"amount": 15})
    assert (rejection["answer"], rejection["reason"]) == ("rejected", "not \x1b[2J today")
    text = cli("runs", "r").out
    assert 'output of plan\n  {"amount": 15}\n\noutput of pay\n  over\n' in text
    assert 'tool call by pay: refund\n  {"amount": 3}\n  rejected: ' in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--status pausd", "did you mean `paused`?"),
        ("--delete", "add RUN_ID, or --older-than"),
        ("--delete --status failed", "add RUN_ID, or --older-than"),
        ("--delete --older-than 30", "such as 30d"),
        ("--delete --older-than 1d --limit 1", "not both"),
        ("--delete r --status failed", "not both"),
    ],
)
def test_a_wrong_command_line_has_status_2(cli, options, message):
    ended = cli("runs", *options.split())
    assert (ended.status, message in ended.err) == (2, True)
