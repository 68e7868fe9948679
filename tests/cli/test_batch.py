"""Batches, and the JSON Lines format."""

import io

import pytest


def test_each_row_gives_one_line(batch, divide):
    ended = batch(divide, '{"x": 1}\n{"x": 2}\n', "--run-id", "b", name="rows.jsonl")
    assert ended.status == 0
    assert [(row["row"], row["run_id"], row["outputs"]["share"]) for row in ended.rows] == [
        (1, "b-1", 6),
        (2, "b-2", 3),
    ]
    assert " ".join(ended.rows[0]) == "row run_id status outputs pending usage tool_calls"
    assert "rows [####################] 2/2\n" in ended.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"x": 1', "it is not valid JSON"),
        (b"[1]", "it is no JSON object"),
        (b'{"x": "\xe9"}', "it is not UTF-8"),
        (b'{"x": "\x00"}', "it holds a NUL"),
        pytest.param(b'{"x": ' + b"[" * 100_000, "it is nested deeper", id="deep"),
        (b'{"x": "many"}', "the input does not fit"),
        (b'{"x": 0}', "node `share` failed"),
    ],
)
def test_a_bad_row_is_reported_by_number_and_costs_no_other(batch, divide, line, message):
    ended = batch(divide, b'{"x": 1}\n\n' + line + b'\n{"x": 2}\n', name="rows.jsonl")
    assert ended.status == 1
    assert [row["status"] for row in ended.rows] == ["completed", "failed", "completed"]
    assert ended.rows[1]["error"].startswith(f"row 2 (line 3): {message}")
    assert f"error: row 2 (line 3): {message}" in ended.err
    assert "2 completed, 1 failed" in ended.err


def test_a_node_that_exits_ends_only_its_row(batch, module):
    target = module("@node\ndef n(x: int) -> int:\n    return x or sys.exit(0)")
    assert [row["status"] for row in batch(target, "x\n0\n1\n").rows] == ["failed", "completed"]


def test_json_lines_may_come_from_windows(batch, module):
    target = module("@node\ndef n(text: str) -> str:\n    return text")
    ended = batch(target, '\ufeff{"text": "a\u2028b"}\r\n \r\n{"text": "c"}', name="rows.txt")
    assert [row["outputs"]["n"] for row in ended.rows] == ["a\u2028b", "c"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.jsonl", "", "has no rows"),
        ("rows.csv", "x\n", "has no rows"),
        ("rows.json", '[{"x": 1},\n {"x": 2}]', "is not JSON Lines"),
        ("rows.json", '{\n  "x": 1\n}', "is not JSON Lines"),
        ("rows.csv", "x\n1\n".encode("utf-16"), "is not UTF-8"),
        ("rows.xlsx", b"PK\x03\x04", "is not UTF-8"),
    ],
)
def test_a_file_that_is_no_batch_is_refused_whole(batch, divide, name, content, message):
    ended = batch(divide, content, name=name)
    assert (ended.status, ended.out) == (1, "")
    assert ended.err.startswith(f"error: {name} {message}")


@pytest.mark.parametrize("content", [b'{"x": 3}\n', b"x\n3\n"])
def test_rows_may_come_from_standard_input(cli, divide, monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert cli("run", divide, "--batch", "-").json["outputs"]["double"] == 6


def test_rows_run_side_by_side(batch, module):
    source = """
    import threading
    together = threading.Barrier(3, timeout=30)

    @node
    def n(x: int) -> int:
        return together.wait()
    """
    ended = batch(module(source), "x\n1\n2\n3\n", "--jobs", "3")
    assert sorted(row["outputs"]["n"] for row in ended.rows) == [0, 1, 2]
