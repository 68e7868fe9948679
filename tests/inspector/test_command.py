"""`railgraph ui` as a process."""

import contextlib
import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest
from inspector.serving import until

from railgraph.cli.app import app
from railgraph.cli.serving import listening
from railgraph.runs import catalog
from railgraph.runs.database import Database

SLOW = """
import os, time
from railgraph import node

@node(interrupt_when=lambda state: True)
def plan(word: str) -> str:
    return word

@node
def work(plan: str) -> str:
    while not os.path.exists("go"):
        open("begun", "w").close()
        time.sleep(0.02)
    return plan * 2
"""
ASKING = """
from railgraph import Construct, Node
pipeline = Construct("asking", nodes=[Node("say", prompt="Say it", outputs=str, model="fast")])
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "ui_slow.py").write_text(SLOW)
    (tmp_path / "ui_asking.py").write_text(ASKING)

    def call(*arguments):
        with pytest.raises(SystemExit) as ending:
            app([*arguments], prog_name="railgraph")
        for name in ("ui_slow", "ui_asking", "ui_own"):
            sys.modules.pop(name, None)
        return ending.value.code, "".join(capsys.readouterr())

    return call


@contextlib.contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "railgraph", "ui", "--port", "0", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            line = process.stdout.readline()
            found = re.fullmatch(r"(http://127\.0\.0\.1:\d+)/\?token=([\w-]{32})\n", line)
            assert found, process.stderr.read()
            headers = {"Authorization": f"Bearer {found[2]}"}
            with httpx.Client(base_url=f"{found[1]}/api", headers=headers, trust_env=False) as api:
                yield process, api
        finally:
            process.kill()


def test_ctrl_c_leaves_a_run_that_it_carried_on_resumable(cli, tmp_path):
    assert cli("run", "ui_slow.py", "--input", '{"word": "a"}', "--run-id", "r")[0] == 3
    # The tier is that of only one of the targets.
    with started("ui_slow.py", "ui_asking.py", "--model", "fast=local") as (process, api):
        listens = psutil.Process(process.pid).net_connections()
        assert {one.laddr.ip for one in listens} == {"127.0.0.1"}
        [question] = api.get("run?run=r").json()["questions"]
        said = {"run": "r", "questions": [question["id"]], "verdict": "approve"}
        assert api.post("answer", json=said).status_code == 200
        until((tmp_path / "begun").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "`r` had not ended, and can be resumed" in process.stderr.read()
    assert catalog.record_of(Database(".railgraph/runs.db"), "r").status == "interrupted"
    (tmp_path / "go").touch()
    status, said = cli("resume", "ui_slow.py", "r")
    assert status == 0 and "aa" in said


def test_with_no_target_it_reads_and_makes_no_database(cli, tmp_path):
    with started() as (process, api):
        assert api.get("runs").json()["runs"] == []
        process.terminate()
        assert process.wait(60) == 143 and "has no runs yet" in process.stderr.read()
    assert not (tmp_path / ".railgraph").exists()


def test_what_keeps_it_from_starting_is_named(cli, tmp_path):
    own = (
        SLOW + "from railgraph import *\ngraph = compile(Construct('p', nodes=[plan]), db='own.db')"
    )
    (tmp_path / "ui_own.py").write_text(own)
    with listening("127.0.0.1", 0) as taken:
        port = str(taken.getsockname()[1])
        for arguments, status, said in [
            ([], 1, "Give another --port"),
            (["--model", "local"], 2, "add a TARGET"),
            (["ui_slow.py", "--model", "fast=local"], 2, "uses the tier `fast`"),
            (["ui_slow.py", "--using", "ui_own.py"], 2, "--using goes with a spec file"),
            (["ui_asking.py"], 1, "missing-model"),
            (["ui_slow.py", "ui_own.py"], 2, "pick one with --db"),
        ]:
            ended = cli("ui", "--port", port, *arguments)
            assert ended[0] == status and said in ended[1]
