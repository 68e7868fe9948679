"""A batch that is run again repeats no finished row."""

import os
from pathlib import Path

import pytest

LOGGED = """
import os

@node(interrupt_when=lambda s: s.n > 99)
def n(x: int) -> int:
    with open("log", "a") as log:
        print(x, file=log)
    if os.path.exists(f"broken-{x}"):
        raise OSError("down")
    return x
"""
STAMPED = """
import uuid
from pydantic import Field

class Order(BaseModel):
    tags: dict[str, object]
    key: uuid.UUID = Field(default_factory=uuid.uuid4)

@node
def n(order: Order) -> int:
    return len(order.tags)
"""


@pytest.fixture
def rows(batch, module):
    """Runs a batch of these numbers, and also gives those for which the node ran."""
    target = module(LOGGED)

    def call(numbers, *options):
        Path("log").write_text("")
        ended = batch(target, "\n".join(["x", *map(str, numbers)]), *options)
        return ended, sorted(map(int, Path("log").read_text().split()))

    return call


def test_each_kind_of_row_is_carried_on(cli, rows, db):
    Path("broken-2").touch()
    first, ran = rows([1, 2, 100, 200], "--db", db)
    assert (first.status, ran) == (1, [1, 2, 100, 200])
    assert first.command == ["run", "flow.py", "--batch", "rows.csv", "--db", db]
    os.remove("broken-2")
    cli("resume", "flow.py", first.rows[2]["run_id"], "--reject", "no", "--db", db)
    second, ran = rows([1, 2, 100, 200], "--db", db)
    assert (second.status, ran, second.rows[0]) == (3, [2], first.rows[0])
    assert "2 completed, 1 paused, 1 rejected" in second.err
    assert "2 rows came from " in second.err and "--again" in second.err
    assert f"  railgraph resume flow.py {first.rows[3]['run_id']} --db " in second.err
    cli("resume", "flow.py", first.rows[3]["run_id"], "--approve", "--db", db)
    third, ran = rows([1, 2, 100, 200], "--db", db)
    assert (third.status, ran, third.rows[3]["outputs"]) == (4, [], {"n": 200})


def test_only_new_and_changed_rows_run(cli, rows):
    assert rows([1, 2, 2, "oops", 3])[1] == [1, 2, 2, 3]
    ended, ran = rows([7, 3, 2, 2, 2, 4])
    assert ([row["outputs"]["n"] for row in ended.rows], ran) == ([7, 3, 2, 2, 2, 4], [2, 4, 7])
    assert "6 rows came from" in cli("run", "./flow.py", "--batch", os.path.abspath("rows.csv")).err
    os.rename("rows.csv", "other.csv")
    assert "came from" not in cli("run", "flow.py", "--batch", "other.csv").err


@pytest.mark.parametrize("options", [[], ["--run-id", "b"]], ids=str)
def test_again_begins_the_attempt_that_later_commands_carry_on(rows, options):
    rows([1, 2], *options)
    for number in (2, 3):
        Path("broken-2").touch()
        fresh, ran = rows([1, 2], *options, "--again")
        assert (ran, f"@{number}-" in fresh.rows[0]["run_id"]) == ([1, 2], True)
        assert "--again" not in fresh.command
        os.remove("broken-2")
        later, ran = rows([1, 2], *options)
        assert (ran, later.rows[0]) == ([2], fresh.rows[0])


def test_a_named_row_with_another_input_is_an_error(cli, rows):
    rows([1, 2], "--run-id", "b")
    ended, ran = rows([1, 5, 3], "--run-id", "b")
    assert ([row["outputs"] for row in ended.rows], ran) == ([{"n": 1}, {}, {"n": 3}], [3])
    problem, command = ended.rows[1]["error"].splitlines()
    assert "its input differs from that of the stored run `b-2`" in problem
    assert cli(*command.split()[1:]).status == 0
    assert rows([1, 5, 3], "--run-id", "b")[1] == [5]


def test_the_order_of_keys_and_a_fresh_default_are_no_difference(batch, module):
    def status(tags):
        row = f'{{"order": {{"tags": {tags}}}}}'
        return batch(module(STAMPED), row, "--run-id", "b", name="rows.jsonl").status

    assert status('{"a": 1, "b": 2}') == status('{"b": 2, "a": 1}') == 0
    assert status('{"a": true, "b": 2}') == 1


def test_a_changed_pipeline_stops_the_batch_with_one_error(rows, module):
    rows([1, 2])
    module(LOGGED.replace("-> int", "-> float"))
    ended, ran = rows([1, 2, 3])
    assert (ended.status, ended.out, ran) == (1, "", [])
    assert "another form of `flow`: the node `n` was" in ended.err
    assert rows([1, 2, 3], "--again")[1] == [1, 2, 3]


def test_without_a_database_every_row_runs(rows):
    assert rows([1, 1], "--no-db")[1] == rows([1, 1], "--no-db")[1] == [1, 1]


def test_another_spelling_of_the_target_is_the_same_batch(cli, module):
    module(f"{LOGGED}\npipeline = Construct('p', nodes=[n])\n")
    Path("rows.csv").write_text("x\n1\n")
    for target in ("flow.py", "./flow.py:pipeline", "flow"):
        assert cli("run", target, "--batch", "rows.csv").status == 0
    assert Path("log").read_text() == "1\n"
