"""The shell samples of the manual run, and give what it shows."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import typer.main
from manual import PAGES, Reader, blocks

from railgraph.cli.app import app


def test_the_shell_samples_run(monkeypatch, capsys):
    with Reader(monkeypatch, capsys) as reader:
        reader.follow("cli.md")
    results = map(json.loads, Path("results.jsonl").read_text().splitlines())
    assert {row["row"]: row["outputs"]["total"] for row in results} == {1: 3, 2: 30}


def test_the_control_servers_samples_run():
    desk, serve, use = (block.text for block in blocks("control-server.md"))
    Path("desk.py").write_text(desk, encoding="utf-8")
    command = shlex.split(serve.replace("8470", "0"))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            serving = next(line for line in server.stderr if line.startswith("serving"))
            use = use.replace("8470", re.search(r"127\.0\.0\.1:(\d+)", serving)[1])
            done = subprocess.run(["sh", "-ec", use], capture_output=True, text=True)
        finally:
            server.terminate()
    assert (done.returncode, server.returncode) == (0, 143), done.stderr
    assert done.stdout.startswith("completed 30\n") and "/claim-1" in done.stdout


def test_every_option_is_on_the_page():
    commands = typer.main.get_command(app).commands.values()
    options = {name for one in commands for param in one.params for name in param.opts}
    pages = "".join(PAGES[name].read_text("utf-8") for name in ("cli.md", "control-server.md"))
    assert [name for name in options if name.startswith("--") and f"`{name}" not in pages] == []
