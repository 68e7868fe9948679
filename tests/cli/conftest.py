import json
import os
import shlex
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from railgraph.cli.app import app

IMPORTS = """\
import datetime, enum, sys, time
from typing import Annotated, Literal
from pydantic import BaseModel
from railgraph import Construct, FromContext, FromInput, Node, compile, node
"""

DIVIDE = """
@node
def double(x: int) -> int:
    return 2 * x

@node
def share(double: int) -> float:
    return 12 / double
"""

# A review of a large plan, and then a refund that needs approval. `refunds` logs each one made.
SHOP = """
import os
from railgraph import Tool
from railgraph.testing import Call, ScriptedModel

class Plan(BaseModel):
    amount: int

def refund(amount: int) -> str:
    with open("refunds", "a") as log:
        print(amount, file=log)
    return f"paid \\x1b[2J{amount}"

@node(interrupt_when=lambda s: s.plan.amount > 10 and "a large \\x1b[2J amount")
def plan(amount: int) -> Plan:
    return Plan(amount=amount)

@node(mode="act", prompt="Refund {{ plan.amount }}", tools=[Tool("refund", approval=True)])
def pay(plan: Plan) -> str: ...

def reply(prompt):
    return "over" if "paid" in prompt or "Error" in prompt else Call("refund", amount=3)

model = ScriptedModel({"": reply})
graph = compile(Construct("shop", nodes=[plan, pay]), models=model, tools=[refund])
"""


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def command(self):
        """The arguments of the command that it printed last."""
        program, *arguments = shlex.split(self.err.splitlines()[-1])
        assert program == "railgraph"
        return arguments

    @property
    def rows(self):
        return sorted(map(json.loads, self.out.splitlines()), key=lambda record: record["row"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, with this environment's programs first on the path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return tmp_path


@pytest.fixture
def cli(capsys, folder):
    """Runs a command in this process, and then forgets the modules that it imported."""

    def call(*arguments):
        path, before = list(sys.path), set(sys.modules)
        try:
            with pytest.raises(SystemExit) as ending:
                app(list(arguments), prog_name="railgraph")
        finally:
            sys.path[:] = path
            for name in set(sys.modules) - before:
                if str(folder) in str(vars(sys.modules[name]).get("__file__")):
                    del sys.modules[name]
        ended = Ended(ending.value.code, *capsys.readouterr())
        assert "Traceback" not in ended.err or "RAILGRAPH_TRACEBACK" in os.environ
        return ended

    return call


@pytest.fixture
def module(folder):
    """Writes a module, below the usual imports, and gives its name."""

    def write(source, name="flow.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(IMPORTS + textwrap.dedent(source), encoding="utf-8")
        return name

    return write


@pytest.fixture
def divide(module):
    """A pipeline whose second node fails when `x` is 0."""
    return module(DIVIDE)


@pytest.fixture
def shop(module):
    return module(SHOP)


@pytest.fixture
def batch(cli, folder):
    def call(target, content, *options, name="rows.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("run", target, "--batch", name, *options)

    return call
