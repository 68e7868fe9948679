"""The shell samples of the manual run, and give what it shows."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import typer.main

from railgraph.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"
PAGE, SERVER = ((DOCS / name).read_text("utf-8") for name in ("cli.md", "control-server.md"))


def blocks(language, page=PAGE):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def test_the_shell_samples_run():
    for block in blocks("python"):
        Path(block.split()[1]).write_text(block, encoding="utf-8")
    done = subprocess.run(["sh", "-ec", "".join(blocks("sh"))], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [shown] = blocks("json")
    assert json.dumps(json.loads(shown)) in done.stdout.splitlines()
    results = map(json.loads, Path("results.jsonl").read_text().splitlines())
    assert {row["row"]: row["outputs"]["total"] for row in results} == {1: 3, 2: 30}


def test_the_control_servers_samples_run():
    Path("desk.py").write_text(*blocks("python", SERVER), encoding="utf-8")
    serve, use = blocks("sh", SERVER)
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
    assert [
        name for name in options if name.startswith("--") and f"`{name}" not in PAGE + SERVER
    ] == []
