"""What shows only in a process of its own: signals, pipes, terminals and imports."""

import contextlib
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

from railgraph.runs.database import Database
from railgraph.runs.tables import runs

COMMAND = [sys.executable, "-m", "railgraph"]

# A row with `x` above 1 is under way until the file `go` exists.
GATED = """
import os

@node
def n(x: int) -> int:
    open(f"started-{x}", "w").close()
    for _ in range(6000):
        if x == 1 or os.path.exists("go"):
            return x
        time.sleep(0.01)
    raise TimeoutError
"""


@pytest.fixture
def gated(module):
    """Starts a batch of five rows, one at a time, of which only the first can end."""
    Path("rows.csv").write_text("x\n1\n2\n3\n4\n5\n")
    command = [*COMMAND, "run", module(GATED), "--batch", "rows.csv", "--jobs", "1"]
    with contextlib.ExitStack() as stack:

        def start(stderr=subprocess.PIPE):
            process = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                # A background job inherits an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert json.loads(process.stdout.readline())["outputs"] == {"n": 1}
            return process

        yield start


def test_a_result_is_written_while_later_rows_wait(gated):
    process = gated()
    assert process.poll() is None
    Path("go").touch()
    assert [json.loads(line)["outputs"]["n"] for line in process.stdout] == [2, 3, 4, 5]
    assert process.wait(30) == 0


def wait_for(name):
    deadline = time.monotonic() + 60
    while not Path(name).exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_batch_carries_on(gated, cli, sign, status):
    process = gated()
    wait_for("started-2")
    process.send_signal(sign)
    out, err = process.communicate(timeout=30)
    assert (process.returncode, out) == (status, "")
    command = "run flow.py --batch rows.csv --jobs 1"
    if sign == signal.SIGINT:
        assert err.endswith(f"interrupted\nTo carry the batch on:\n  railgraph {command}\n")
    assert [one["status"] for one in cli("runs", "--json").json] == ["interrupted", "completed"]
    Path("started-1").unlink()
    Path("go").touch()
    ended = cli(*command.split())
    assert (ended.status, [row["outputs"]["n"] for row in ended.rows]) == (0, [1, 2, 3, 4, 5])
    assert "1 row came from .railgraph/runs.db" in ended.err
    assert not Path("started-1").exists()


def test_sigterm_gives_the_run_up_and_prints_its_command(module, cli, db):
    options = ["--db", db, "--run-id", "my run", "--input", '{"x": 2}']
    command = [*COMMAND, "run", module(GATED), *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for("started-2")
            for refused in (["resume", "flow.py"], ["runs", "--delete"]):
                assert "is under way in process" in cli(*refused, "my run", "--db", db).err
            old = ["--older-than", "0s", "--status", "running", "--db", db]
            assert "Left 1 run of that age: 1 running" in cli("runs", "--delete", *old).out
        finally:
            process.terminate()
        err = process.communicate(timeout=30)[1]
    assert process.returncode == 143
    # Another machine cannot see that the process has gone, so the row itself must say so.
    query = sa.select(runs.c.status, runs.c.owner)
    assert Database(db).read(lambda c: c.execute(query).all()) == [("interrupted", None)]
    Path("go").touch()
    assert cli(*shlex.split(err.splitlines()[-1])[1:], "--json").json["outputs"] == {"n": 2}


def test_a_closed_pipe_stops_the_batch_quietly(gated):
    process = gated()
    process.stdout.close()
    Path("go").touch()
    assert process.wait(30) == 141
    assert all(line.startswith("rows [") for line in process.stderr)
    assert not Path("started-3").exists()


def test_a_terminal_gets_a_live_bar(gated, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, device = pty.openpty()
    with open(screen, "rb", buffering=0) as terminal:
        process = gated(stderr=device)
        os.close(device)
        shown = b""
        while b"1/5" not in shown:
            shown += terminal.read(4096)
        Path("go").touch()
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while more := terminal.read(4096):
                shown += more
    assert process.wait(30) == 0
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is given back
    assert b"rows [" not in shown
    assert b"5 completed" in shown


def test_a_child_process_cannot_spoil_the_json(module):
    target = module('import os\n@node\ndef n() -> int:\n    return os.system("echo chatter")')
    done = subprocess.run([*COMMAND, "run", target, "--json"], capture_output=True, text=True)
    assert json.loads(done.stdout)["outputs"] == {"n": 0}
    assert "chatter" in done.stderr


@pytest.mark.parametrize("arguments", ["--help", "runs --help", "--version", "init new"])
def test_a_light_command_imports_no_langgraph(arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "railgraph.cli.app" in done.stderr
    assert "langgraph" not in done.stderr
    assert "langchain" not in done.stderr
    assert "sqlalchemy" not in done.stderr
