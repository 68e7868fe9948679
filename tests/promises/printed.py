"""The keys that the commands print with `--json`, found by running them on the stored runs."""

import contextlib
import json
import shlex
import shutil
import tempfile
from pathlib import Path

from promises.stored import FOLDER
from typer.testing import CliRunner

from railgraph.cli.app import app
from railgraph.runs.tables import VERSION

_TARGET = "from promises import stored\ngraph = stored.pipeline(None)\n"
_CASE = {"texts": ["a 2"], "expected": ["shop", "2.50"]}
_COMMANDS = {
    "run": [
        """run promised.py --input '{"texts": ["a 9"]}' --run-id new""",
        "run promised.py --input '{}'",
        "resume promised.py new --reject no",
    ],
    "run --batch": ["run promised.py --batch rows.jsonl"],
    "runs": ["runs"],
    "runs RUN_ID": [f"runs '{name} completed'" for name in ("machine", "agent")],
    "runs --steps": ["runs 'agent completed' --steps"],
    "runs --cancel": ["runs 'pipeline queued' --cancel"],
    "runs --delete": ["runs new --delete"],
    "eval": ["eval promised.py cases.jsonl"],
    "eval --against": ["eval promised.py cases.jsonl --against promised.py"],
    "keys list": ["keys list"],
    "cache": ["cache list", "cache clear"],
}
_THE_USERS = {"outputs", "input", "output", "expected", "payload", "value", "arguments", "writes"}
_BY_NAME = {"by_node", "nodes", "node_latency", "fields", "outcomes"}


def printed():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copy(FOLDER / f"{VERSION}.db", "runs.db")
        Path("promised.py").write_text(_TARGET)
        Path("cases.jsonl").write_text(json.dumps(_CASE))
        Path("rows.jsonl").write_text(json.dumps({"texts": _CASE["texts"]}))
        for name, commands in _COMMANDS.items():
            for command in commands:
                done = CliRunner().invoke(app, [*shlex.split(command), "--db", "runs.db", "--json"])
                assert done.stdout, done.stderr
                keys = _keys(json.loads(done.stdout), "")
                # Every usage has the same form, so it is spelt out once.
                yield f"printed by {name}", [k for k in keys if name == "run" or "usage." not in k]


def _keys(value, path):
    if isinstance(value, list):
        for one in value:
            yield from _keys(one, f"{path}[]")
    elif isinstance(value, dict):
        for key, held in value.items():
            yield (inner := f"{path}.{'*' if path.rpartition('.')[2] in _BY_NAME else key}")
            yield from () if key in _THE_USERS else _keys(held, inner)
