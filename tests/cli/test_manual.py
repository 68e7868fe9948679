"""The shell samples of docs/cli.md run, and give what the page shows."""

import json
import re
import subprocess
from pathlib import Path

import typer.main

from railgraph.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_shell_samples_run():
    for block in blocks("python"):
        Path(block.split()[1]).write_text(block, encoding="utf-8")
    done = subprocess.run(["sh", "-ec", "".join(blocks("sh"))], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [shown] = blocks("json")
    assert json.dumps(json.loads(shown)) in done.stdout.splitlines()
    results = map(json.loads, Path("results.jsonl").read_text().splitlines())
    assert {row["row"]: row["outputs"]["total"] for row in results} == {1: 3, 2: 30}


def test_every_option_is_on_the_page():
    commands = typer.main.get_command(app).commands.values()
    options = {name for one in commands for param in one.params for name in param.opts}
    assert [name for name in options if name.startswith("--") and f"`{name}" not in PAGE] == []
