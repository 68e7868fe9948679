import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import Loopback

EXAMPLES = Path(__file__).parents[2] / "examples"

ASKING = """
class Word(BaseModel):
    text: str

@node(prompt="ask", model="fast")
def ask(text: str) -> str: ...

@node
def word(ask: str) -> Word:
    return Word(text=ask)

pipeline = Construct("p", nodes=[ask, word])
other = Construct("q", nodes=[ask, word])

def is_right(output, expected):
    return output == Word(**expected)
"""

# Every surface in one pipeline, whose last node has the process stopped at the third case.
STOPPING = """
import os
from langchain_core.tools import tool
from railgraph import ForwardConstruct
from railgraph.agents import ReactGraph
from railgraph.testing import Call, ScriptedModel

@tool
def search(word: str) -> str:
    "Look a word up."
    return word

def count(word: str) -> int:
    return len(word)

class Clerk(ReactGraph):
    tools = [search, count]

def log(x: int) -> int:
    with open("log", "a") as file:
        print(x, file=file)
    if x == 3 and not os.path.exists("again"):
        os.kill(os.getpid(), SIGNAL)
        time.sleep(20)
    return x

class Flow(ForwardConstruct):
    clerk = Clerk().compile_graph().as_node()
    note = Node(fn=log)

    def forward(self, x: int) -> int:
        self.clerk("Work")
        return self.note(x)

model = ScriptedModel({"": Call("finish_task", result="done")})
graph = compile(Flow(), models=model)
"""


@pytest.fixture
def server(monkeypatch, module, folder):
    """The model `big` always repeats the word, and `small` only if it is asked nicely."""

    def reply(request):
        if request.body["model"] == "judge":
            return {"reason": "so it is", "passed": '"text": "?"' not in request.prompt}
        is_right = request.body["model"] == "big" or "Please" in request.prompt
        return request.prompt[-1] if is_right or request.prompt[-1] == "a" else "?"

    module(ASKING)
    (folder / "prompts").mkdir()
    (folder / "prompts/ask.md").write_text("Repeat {{ text }}")
    (folder / "nice.md").write_text("Please repeat {{ text }}")
    (folder / "cases.csv").write_text("text,expected.text\na,a\nb,b\nc,c\nd,d\n")
    with Loopback(reply) as loopback:
        for name, value in {**loopback.env, "RAILGRAPH_MODEL": "openai:small"}.items():
            monkeypatch.setenv(name, value)
        yield loopback


def test_a_failure_links_to_its_stored_run(cli, server, folder):
    ended = cli(
        "eval", "flow.py", "cases.csv", "--db", "my runs.db", "--name", "é", "--out", "o.json"
    )
    assert ended.status == 0 and "25.0% (1 of 4; 95% interval 4.6% to 69.9%)" in ended.out
    assert "cases [####################] 4/4, 3 failed" in ended.err
    shown = cli(*shlex.split(re.search("railgraph (runs .*)", ended.out)[1]), "--json").json
    assert (shown["input"], shown["outputs"]["ask"]) == ({"text": "b"}, "?")
    assert f"/#/runs/%C3%A9{shown['run_id'][1:]}" in ended.out
    assert json.loads((folder / "o.json").read_text())["cases"][1]["run_id"] == shown["run_id"]


@pytest.mark.parametrize(("threshold", "status"), [("25%", 0), ("0.25", 0), ("0.251", 1)])
def test_the_threshold_sets_the_exit_status(cli, server, folder, threshold, status):
    ended = cli("eval", "flow.py", "cases.csv", "--no-db", "--json", "--threshold", threshold)
    assert (ended.status, ended.json["accuracy"]) == (status, 0.25)
    assert not (folder / ".railgraph").exists()


@pytest.mark.parametrize(
    ("options", "tally"),
    [
        ("--model openai:big --against-model fast=openai:small --scorer is_right", (3, 0, 1)),
        ("--against-prompt ask=nice.md", (0, 3, 1)),
        ("--prompt ask=nice.md --against-prompt prompts/ask.md --judge openai:judge", (3, 0, 1)),
        ("--against flow.py:other --scorer flow.py:is_right", (0, 0, 4)),
    ],
)
def test_two_sides_in_one_command(cli, server, options, tally):
    found = cli("eval", "flow.py", "cases.csv", "--json", *options.split()).json
    assert (found["wins"], found["losses"], found["ties"]) == tally
    assert found["model_judged"] == ("--judge" in options)
    assert found["candidate"]["passed"] and found["baseline"]["passed"]


@pytest.mark.parametrize(
    ("options", "status", "problem"),
    [
        ("--threshold 90", 2, "such as 0.9, or 90%"),
        ("--criteria short", 2, "add --judge"),
        ("--scorer is_rite", 2, "did you mean `is_right`"),
        ("--out cases.csv", 2, "would overwrite the cases"),
        ("--out no/out.csv", 2, "there is no folder"),
        ("--out out.xlsx", 2, ".csv, .jsonl or .json"),
        ("--against-prompt nice.md", 2, "no prompt named `nice`"),
        ("--against-model fst=openai:big", 2, "did you mean `fast`"),
        ("--against-model opnai:big", 1, "did you mean `openai`"),
        ("--judge opnai:big", 1, "did you mean `openai`"),
        ("--output ask", 1, "has no field `text`"),
    ],
)
def test_a_mistake_costs_nothing(cli, server, folder, options, status, problem):
    ended = cli("eval", "flow.py", "cases.csv", *options.split())
    assert (ended.status, server.requests) == (status, []) and problem in ended.err
    assert not (folder / ".railgraph").exists()


def test_an_edit_runs_every_case_afresh(cli, server, folder):
    command = "eval", "flow.py", "cases.csv", "--name", "n"
    cli(*command)
    assert "4 stored runs" in cli(*command).out and len(server.requests) == 4
    (folder / "prompts/ask.md").write_text("Please repeat {{ text }}")
    ended = cli(*command)
    assert "4 passed" in ended.out and "all runs afresh" in ended.err
    (folder / "flow.py").write_text((folder / "flow.py").read_text().replace("=ask)", "=ask * 2)"))
    assert "4 wrong" in cli(*command).out


def test_nothing_scored_is_a_failure(cli, divide, folder):
    (folder / "cases.csv").write_text("x,expected\n0,1\n")
    ended = cli("eval", divide, "cases.csv")
    assert ended.status == 1 and "no case could be scored" in ended.err


def test_a_new_process_goes_on_after_ctrl_c(module, folder):
    module(STOPPING.replace("SIGNAL", str(int(signal.SIGINT))))
    (folder / "cases.csv").write_text("x,expected\n1,1\n2,2\n3,3\n4,4\n")
    command = [sys.executable, "-m", "railgraph"]
    first = [*command, "eval", "flow.py", "cases.csv", "--jobs", "1", "--json"]
    stopped = subprocess.run(first, capture_output=True, text=True)
    assert stopped.returncode == 130, stopped.stderr
    (folder / "again").touch()
    advised = shlex.split(stopped.stderr.splitlines()[-1])[1:]
    found = json.loads(subprocess.check_output([*command, *advised]))
    assert (folder / "log").read_text().split() == ["1", "2", "3", "3", "4"]
    assert (found["accuracy"], found["usage"]["calls"], found["latency"]["count"]) == (1, 4, 1)


def test_the_examples_cases_fit_its_machine(cli, folder):
    (folder / "refunds.py").write_bytes((EXAMPLES / "refunds/refunds.py").read_bytes())
    (folder / "filled.py").write_text(
        "from refunds import machine\nfrom railgraph import compile, testing\n"
        "graph = compile(machine, models=testing.FillingModel())"
    )
    found = cli("eval", "filled.py", str(EXAMPLES / "refunds/cases.csv"), "--no-db", "--json").json
    assert [one["id"] for one in found["cases"] if one["passed"]] == ["no refund"]
