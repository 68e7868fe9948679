"""`resume`, and the command that a run prints for it."""

from pathlib import Path

import pytest

SEVERAL = """
from railgraph import Each, Operator
step = Node("step", fn=abs, outputs=int) | Operator() | Each("numbers")
pipeline = Construct("p", nodes=[step])
"""
# Each write outlasts its timeout, which leaves it in doubt.
DOUBTS = """
import threading
from railgraph import Each, Operator, Tool
from railgraph.testing import Call, ScriptedModel

def send() -> None:
    threading.Event().wait(1)

act = Node("act", mode="act", prompt="Send it", outputs=str, tools=[Tool(send, timeout=0.01)])
look = Node("look", fn=len, inputs="numbers") | Operator()
model = ScriptedModel({"": lambda prompt: "over" if "The call" in prompt else Call("send")})
graph = compile(Construct("p", nodes=[act | Each("numbers"), look]), models=model)
"""


def start(cli, target, given, *options):
    return cli("run", target, "--input", given, "--run-id", "r", "--json", *options)


def test_a_review_and_a_tool_call_are_answered_in_turn(cli, shop, db):
    paused = start(cli, shop, '{"amount": 20}', "--db", db)
    [question] = paused.json["pending"]
    named = ["--question", question["id"][:8]]
    assert (paused.status, paused.command) == (3, ["resume", shop, "r", *named, "--db", db])
    assert (question["kind"], question["path"]) == ("review", ["plan"])
    assert question["value"] == {"amount": 20}
    assert "plan: paused after" in paused.err
    unfit = cli(*paused.command, "--edit", '{"amount": "all"}')
    assert (unfit.status, "the run still waits: amount" in unfit.err) == (1, True)
    Path("plan.json").write_text('{"amount": 15}')
    asking = cli(*paused.command, "--edit", "@plan.json")
    assert 'pay asks to call `refund` with\n  {"amount": 3}' in asking.out
    assert not Path("refunds").exists()
    done = cli(*asking.command, "--approve", "--json")
    assert (done.status, done.json["outputs"]) == (0, {"plan": {"amount": 15}, "pay": "over"})
    assert [(one["name"], one["status"]) for one in done.json["tool_calls"]] == [("refund", "ok")]
    assert "pay: tool refund: ok" in done.err
    assert cli("resume", shop, "r", "--db", db, "--json").json == done.json
    assert "is completed, and has no open question" in cli(*asking.command, "--approve").err
    assert Path("refunds").read_text() == "3\n"


def test_a_rejection_has_its_own_status(cli, shop):
    ended = cli(*start(cli, shop, '{"amount": 20}').command, "--reject", "too much", "--json")
    assert (ended.status, ended.json["status"]) == (4, "rejected")
    assert ended.json["reason"] == "`plan` was rejected: too much"
    assert "`plan` was rejected: too much\n" in cli("resume", shop, "r").out


def test_a_failed_run_goes_on_once_it_is_mended(cli, divide):
    failed = start(cli, divide, '{"x": 0}')
    assert "resume it with no answer" in cli(*failed.command, "--approve").err
    source = Path(divide).read_text()
    Path(divide).write_text(source.replace("-> float", "-> str"))
    assert "began with another form" in cli(*failed.command).err
    Path(divide).write_text(source.replace("12 / double", "0.5").replace("2 * x", "1 // 0"))
    assert cli(*failed.command, "--json").json["outputs"] == {"double": 0, "share": 0.5}


def test_the_printed_command_keeps_the_options(cli, module):
    module("def halve(x: int) -> int:\n    return 1 // x", "my kit.py")
    Path("p.yaml").write_text("{name: p, nodes: [{name: n, fn: halve}]}")
    options = ["--db", "it's.db", "--model", "local", "--using", "my kit.py"]
    failed = cli("run", "p.yaml", "--input", '{"x": 0}', "--run-id=-r; x", *options)
    assert failed.command == ["resume", *options, "--", "p.yaml", "-r; x"]
    assert "ZeroDivisionError" in cli(*failed.command).err


def test_a_taken_id_is_refused_with_the_command_for_it(cli, divide):
    start(cli, divide, '{"x": 1}')
    ended = start(cli, divide, '{"x": 2}')
    assert (ended.status, ended.command) == (1, ["resume", divide, "r"])
    assert "already has a run `r` (completed)" in ended.err


def test_a_pause_that_is_not_stored_says_so(cli, shop):
    ended = start(cli, shop, '{"amount": 20}', "--no-db")
    assert (ended.status, "cannot be resumed" in ended.err) == (3, True)


def test_questions_are_picked_by_a_prefix(cli, module):
    paused = start(cli, module(SEVERAL), f'{{"numbers": {[*range(17)]}}}')
    ids = [one["id"] for one in paused.json["pending"]]

    def answer(*options):
        return cli(*paused.command, *options)

    shared = max((one[0] for one in ids), key=[one[0] for one in ids].count)
    assert "fits several questions" in answer("--approve", "--question", shared).err
    assert "has no question `z`" in answer("--approve", "--question", "z").err
    refused = answer("--edit", "7")
    assert (refused.status, f"question {ids[1][:8]}: step[1] waits" in refused.err) == (2, True)
    assert answer("--edit", "70", "--question", ids[1][:8]).status == 3
    assert "answered already" in answer("--approve", "--question", ids[1]).err
    some = answer("--approve", "--question", ids[0], "--question", ids[2][:8])
    assert "approving 2 of 16 open questions" in some.err
    done = answer("--approve", "--json")
    assert "approving 14 open questions" in done.err
    assert done.json["outputs"]["step"][:3] == [0, 70, 2]


def test_a_write_in_doubt_is_not_answered_in_bulk(cli, module):
    paused = start(cli, module(DOUBTS), '{"numbers": [1, 2]}')
    assert paused.status == 3, paused.err
    first, second, _ = paused.json["pending"]
    some = cli(*paused.command, "--approve", "--json")
    assert "approving 1 of 3 open questions" in some.err
    assert some.json["pending"] == [first, second]
    assert cli(*paused.command, "--reject", "no").status == 2
    one = cli(*paused.command, "--approve", "--question", first["id"])
    assert "may or may not have called `send`" in one.out
    assert cli(*paused.command, "--approve").status == 0


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--approve", "--reject", ""], 2, "give --approve or --reject, not both"),
        (["--question", "a"], 2, "add --approve"),
        (["--approve", "--question", ""], 2, "--question: it is empty"),
        (["--edit", "@"], 2, "--edit: it is empty"),
        (["--edit", "words"], 1, "text has double quotes"),
        (["--edit", "@absent.json"], 1, "absent.json cannot be read"),
    ],
)
def test_a_wrong_answer_is_named(cli, divide, options, status, message):
    ended = cli("resume", divide, "r", *options)
    assert (ended.status, message in ended.err) == (status, True)
