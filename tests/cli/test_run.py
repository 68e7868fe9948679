"""One run: its input, its output and its exit status."""

from pathlib import Path

import pytest

from railgraph.rows.reading import DEEPEST, MOST_BYTES

ECHO = """
@node
def echo(value: object) -> object:
    print("chatter")
    return value
"""
PAUSES = """
from langgraph.types import interrupt

@node
def approval(x: int = 1) -> str:
    return interrupt("Go on?")
"""


def test_text_output_has_each_node_and_its_type(cli, divide):
    ended = cli("run", divide, "--input", '{"x": 3}', "--run-id", "r")
    assert ended.status == 0
    assert ended.out.startswith("double: int\n  6\n\nshare: float\n  2.0\n\nrun r completed in ")
    assert "share: done in " in ended.err


def test_json_output_is_one_object(cli, divide):
    ended = cli("run", divide, "--input", '{"x": 3}', "--run-id", "r", "--json")
    usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0, "calls": 0, "by_node": {}}
    usage |= {"cache_hits": 0, "saved_tokens": 0, "cost": 0.0}
    assert ended.json == {
        "run_id": "r",
        "status": "completed",
        "outputs": {"double": 6, "share": 2.0},
        "pending": [],
        "usage": usage,
        "tool_calls": [],
    }


def test_a_failure_keeps_the_earlier_outputs_and_points_at_the_line(cli, divide):
    ended = cli("run", divide, "--input", '{"x": 0}', "--json")
    assert (ended.status, ended.json["status"]) == (1, "failed")
    assert ended.json["outputs"] == {"double": 0}
    assert ended.json["error"] == (
        "node `share` failed: ZeroDivisionError: division by zero\n"
        "  --> flow.py:12\n"
        "12 |     return 12 / double"
    )
    assert ended.json["error"] in ended.err


def test_a_traceback_can_be_asked_for(cli, divide, monkeypatch):
    monkeypatch.setenv("RAILGRAPH_TRACEBACK", "1")
    assert "Traceback (most recent call last)" in cli("run", divide, "--input", '{"x": 0}').err


def test_a_pause_has_its_own_status(cli, module, batch):
    ended = cli("run", module(PAUSES), "--json")
    [question] = ended.json["pending"]
    assert (ended.status, ended.json["status"]) == (3, "paused")
    assert (question["node"], question["payload"]) == ("approval", "Go on?")
    assert batch("flow.py", "x\n1\n").status == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--inptu", "{}"], "No such option"),
        (["--input", "{}", "--batch", "rows.csv"], "not both"),
        (["--input", "@"], "--input: it is empty"),
        (["--batch", ""], "--batch: it is empty"),
        (["--run-id", ""], "--run-id: it is empty"),
        (["--db", ""], "--db: it is empty"),
        (["--db", "a.db", "--no-db"], "not both"),
        (["--db", "mysql://me:hunter2@127.0.0.1/x"], "--db takes the path of a SQLite file"),
        (["--db", "."], "--db names the folder"),
        (["--again"], "it goes with --batch"),
        (["--jobs", "0"], "--jobs"),
        (["--model", "fast="], "write SPEC or TIER=SPEC"),
        (["--model", "local", "--model", "openai:x"], "given twice"),
        (["--model", "fast=local"], "uses the tier `fast`: its tiers are `default`"),
    ],
)
def test_a_wrong_command_line_has_status_2(cli, divide, options, message):
    ended = cli("run", divide, "--json", *options)
    assert (ended.status, ended.out) == (2, "")
    assert message in ended.err


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("{'x': 1}", "double quotes at column 2"),
        ("input.json", "or @FILE"),
        ("@absent.json", "absent.json cannot be read"),
        ("@rows.jsonl", "write --batch rows.jsonl"),
        ("@latin.json", "latin.json is not UTF-8"),
        ('{"x": 1, "x": 2}', "the key `x` appears twice"),
        ('{"x": NaN}', "NaN is no JSON number"),
        ('{"x": "many"}', "`x` is no `int`"),
        ('{"y": 1}', "`y` is none of its inputs"),
        pytest.param("[" * 100_000, f"limit of {DEEPEST} levels", id="deep"),
    ],
)
def test_a_bad_input_is_named_before_any_node_runs(cli, divide, given, message):
    Path("rows.jsonl").write_text('{"x": 1}\n{"x": 2}\n')
    Path("latin.json").write_text('{"x": "é"}', encoding="latin-1")
    ended = cli("run", divide, "--input", given, "--json")
    assert (ended.status, ended.json["outputs"]) == (1, {})
    assert message in ended.json["error"]


def test_a_missing_input_comes_with_a_hint(cli, divide):
    assert """--input '{"x": ...}'""" in cli("run", divide).err


def test_an_input_file_may_come_from_windows(cli, divide):
    Path("input.json").write_bytes(b'\xef\xbb\xbf{\r\n  "x": 3\r\n}\r\n')
    assert cli("run", divide, "--input", "@input.json", "--json").json["outputs"]["double"] == 6


@pytest.mark.parametrize(("depth", "status"), [(DEEPEST, 0), (DEEPEST + 1, 1)])
def test_the_limit_of_nesting(cli, module, depth, status):
    assert cli("run", module(ECHO), "--input", "[" * depth + "]" * depth).status == status


@pytest.mark.parametrize("options", [("--input", "@big"), ("--batch", "big")])
def test_the_limit_of_size(cli, divide, options):
    with open("big", "wb") as file:
        file.truncate(MOST_BYTES + 1)
    assert cli("run", divide, *options).err == "error: big is larger than the limit of 64 MiB\n"


def test_text_stays_text_and_cannot_steer_the_terminal(cli, module):
    given = r'{"value": "[bold]{{ 7 * 7 }} é \u001b[2J"}'
    assert "  [bold]{{ 7 * 7 }} é \\x1b[2J\n" in cli("run", module(ECHO), "--input", given).out
    ended = cli("run", "flow.py", "--input", given, "--json")
    assert ended.json["outputs"] == {"echo": "[bold]{{ 7 * 7 }} é \x1b[2J"}
    assert "chatter" in ended.err


def test_a_value_that_json_lacks_is_written_as_text(cli, module):
    source = """
    pipeline = Construct("odd", nodes=[
        Node("raw", fn=lambda: b"\\xff", inputs=[]),
        Node("endless", fn=lambda: float("inf"), inputs=[]),
    ])
    """
    outputs = cli("run", module(source), "--json").json["outputs"]
    assert outputs == {"raw": "b'\\xff'", "endless": "Infinity"}


def test_a_resource_cannot_be_given(cli, module):
    ended = cli("run", module("@node\ndef n(db: Annotated[list, FromContext]) -> int: return 1"))
    assert ended.status == 1
    assert "takes `db` from its context" in ended.err


def test_a_subclass_is_printed_with_its_own_fields(cli, module):
    target = module("""
class Animal(BaseModel):
    name: str

class Dog(Animal):
    tricks: int

class Pen(BaseModel):
    holds: Animal

@node
def pen() -> Pen:
    return Pen(holds=Dog(name="rex", tricks=3))
""")
    assert cli("run", target, "--json").json["outputs"]["pen"] == {
        "holds": {"name": "rex", "tricks": 3}
    }
