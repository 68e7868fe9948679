"""The project that `init` writes."""

import subprocess
import sys
from pathlib import Path

import pytest
from local_model import require_local_model


@pytest.fixture
def project(cli, monkeypatch):
    ended = cli("init", "my project")
    assert ended.status == 0
    assert "cd 'my project'" in ended.out
    monkeypatch.chdir("my project")


def test_it_checks_and_shows(cli, project):
    checked = cli("check", "pipeline.py")
    assert (checked.status, checked.out) == (0, "expense-report (3 nodes): ok\n")
    assert "expenses(lines) -> list[Expense]" in cli("show", "pipeline.py").out


def test_its_own_test_passes(project):
    done = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout


def test_it_runs_on_the_local_model(cli, project):
    require_local_model()
    ended = cli("run", "pipeline.py", "--input", "@input.json", "--json")
    assert ended.status == 0
    assert ended.json["outputs"]["report"]["total"] == 151.4
    assert ended.json["usage"]["calls"] == 2


def test_it_writes_nothing_where_a_file_is_in_the_way(cli, folder):
    Path("pipeline.py").write_text("mine")
    ended = cli("init", ".")
    assert ended.status == 1
    assert "already has `pipeline.py`" in ended.err
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("pipeline.py", "mine")]


def test_a_file_is_no_folder(cli):
    Path("notes").touch()
    ended = cli("init", "notes")
    assert (ended.status, ended.err) == (1, "error: notes cannot be made: File exists\n")
