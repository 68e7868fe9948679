"""Which database a command uses, and when one is made."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from railgraph.cli.requests import Request
from railgraph.cli.targets import Target

ONE = "@node\ndef n(x: int = 1) -> int:\n    return x\n"
COMPILED = ONE + 'graph = compile(Construct("p", nodes=[n]), db="module.db")'
SAVED = """
import sqlite3
from langgraph.checkpoint.sqlite import SqliteSaver

@node(interrupt_when=lambda s: s.n > 1)
def n(x: int) -> int:
    print("ran")
    return x

saver = SqliteSaver(sqlite3.connect("saver.sqlite", check_same_thread=False))
graph = compile(Construct("p", nodes=[n]), checkpointer=saver)
"""


def made():
    return {str(file) for file in Path().rglob("*.db")}


def test_each_way_to_name_one_beats_those_below_it(cli, module, monkeypatch):
    def used(*options):
        before = made()
        assert cli("run", "app/flow.py", *options).status == 0
        return made() - before

    module(ONE, "app/flow.py")
    assert used("--no-db") == set()
    assert not Path(".railgraph").exists()
    assert used() == {".railgraph/runs.db"}
    assert Path(".railgraph/.gitignore").read_text() == "*\n"
    Path("app/pyproject.toml").write_text('[tool.railgraph]\ndb = "var/project.db"')
    assert used() == {"app/var/project.db"}
    monkeypatch.setenv("RAILGRAPH_DB", "environment.db")
    assert used() == {"environment.db"}
    assert len(cli("runs", "--json").json) == 1
    module(COMPILED, "app/flow.py")
    assert used("--no-db") == set()
    assert used("--db", "sqlite:///option.db") == {"option.db"}
    assert used() == {"module.db"}


@pytest.mark.parametrize("source", [ONE, COMPILED], ids=["default", "compiled"])
def test_only_run_makes_one(cli, module, source):
    target = module(source)
    assert cli("check", target).status == cli("show", target).status == 0
    assert "there is no run `r` in " in cli("resume", target, "r").err
    assert "no runs in .railgraph/runs.db, which does not exist" in cli("runs").out
    assert cli("runs", "r").status == cli("runs", "r", "--delete").status == 1
    assert cli("runs", "--delete", "--older-than", "1d").out.startswith("Deleted 0 runs")
    assert (made(), Path(".railgraph").exists()) == (set(), False)


def test_runs_leaves_another_programs_database_alone(cli):
    with contextlib.closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    before = Path("other.db").read_bytes()
    assert cli("runs", "--db", "other.db", "--json").json == []
    assert Path("other.db").read_bytes() == before
    Path("notes.txt").write_text("no database, but long enough to be taken for one\n" * 9)
    assert "notes.txt cannot be used: file is not a" in cli("runs", "--db", "notes.txt").err


def test_a_folder_that_cannot_be_made_names_the_ways_round(cli, module):
    Path(".railgraph").touch()
    assert "--db FILE, or nowhere with --no-db" in cli("run", module(ONE)).err


def test_a_value_that_cannot_be_stored_hints_at_no_db(cli, module):
    target = module("import threading\n@node\ndef n() -> object:\n    return threading.Lock()")
    assert "hint: `railgraph run --no-db`" in cli("run", target).err
    assert cli("run", target, "--no-db").status == 0


def test_a_modules_checkpointer_serves_resume_and_batches(cli, module, batch):
    paused = cli("run", module(SAVED), "--input", '{"x": 2}')
    assert cli(*paused.command, "--edit", "7", "--json").json["outputs"] == {"n": 7}
    ends = [batch("flow.py", "x\n1\n", *options) for options in ([], ["--again"], [])]
    assert ["ran\n" in one.err for one in ends] == [True, True, False]
    assert ends[0].rows != ends[1].rows == ends[2].rows
    assert made() == set()


def test_a_modules_own_database_is_kept(cli, module, db):
    target = module(COMPILED.replace("module.db", db))
    assert cli("run", target, "--run-id", "r").status == 0
    assert cli("runs", "r", "--db", db, "--json").json["outputs"] == {"n": 1}


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("me:hunter2@db:5/runs", "me@db:5/runs"),
        ("me:hun@t/er2@db/runs?sslmode=require", "me@db/runs?sslmode=require"),
        ("me@db/runs?password=hunter2&sslmode=require", "me@db/runs?sslmode=require"),
        ("me:x@db/runs?user=me@corp&password=hunter2", "me@db/runs?user=me@corp"),
    ],
)
def test_a_printed_command_has_no_password(given, shown):
    request = Request(Target("flow.py"), {}, f"postgresql://{given}", None, None)
    advice = request.advice("Go on", request.resuming("r"))
    assert advice.rstrip("'").endswith(f"postgresql://{shown}")
    assert "PGPASSWORD" in advice
