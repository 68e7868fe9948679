"""What the inspector says of stored runs, with none of their code."""

import contextlib
import json
import random
import sqlite3

from recorded import Recorded

from railgraph import Construct, Each, Node, compile, run
from railgraph.inspector.differences import rows_of
from railgraph.inspector.showing import text_of


def change(file, *statements):
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as connection:
        for statement in statements:
            assert connection.execute(statement).rowcount


def texts(values):
    return {one["name"]: one["value"]["text"] for one in values}


def test_every_step_of_every_run_can_be_read_and_has_its_box(reader, filled):
    for name in (one["id"] for one in reader.get("runs")["runs"]):
        svg, state = reader.get("drawing", run=name)["svg"], reader.get("run", run=name)
        assert state["boxes"] and all(f'data-key="{one["key"]}"' in svg for one in state["boxes"])
        assert reader.get("values", run=name)["input"]
        for address, step in Recorded(filled, name).steps.items():
            shown = reader.get("step", run=name, step=step.id)
            assert (shown["address"], shown["status"]) == (address, step.status)


def test_a_model_call_has_the_prompt_that_was_sent_its_repair_and_its_retries(demo):
    demo.post("fork", run="tower-height", step="verify[1]", fork_id="again")
    demo.settle()
    repair = demo.step("again", "verify[1]:model@3")
    sent = [one for one in demo.provider.requests if "Check this" in one.messages[0][1]][-1]
    shown = [one["content"]["text"] for one in repair["call"]["messages"] if one["content"]]
    assert (shown[0], shown[-1]) == (sent.messages[0][1], sent.prompt)
    assert "(got 93)" in repair["problem"] and repair["flags"] == ["repair"]
    assert json.loads(repair["call"]["reply"]["content"]["text"])["confidence"] == 0.93
    assert "search_archive" in texts(repair["call"]["exact"])["Tools offered"]
    [retry] = demo.step("eiffel-tower", "claims:model")["retries"]
    assert "429" in retry["error"]


def test_a_fork_leaves_what_it_reused_off_its_axis(reader):
    timeline = reader.get("timeline", run="eiffel-tower-fork-1")
    rows = {one["address"]: one for one in timeline["rows"]}
    assert (rows["claims"]["bars"], rows["claims"]["flags"]) == ([], ["reused"])
    assert rows["verify[2]"]["flags"] == ["edited"]
    [[_, start, end, _]] = rows["report"]["bars"]
    assert 0 < start < end <= timeline["total"]


def test_the_agents_are_a_tree_with_the_gates_verdicts(reader):
    top, *below = reader.get("agents", run="incident-7")["agents"]
    assert [one["verdict"] for one in top["tools"]] == ["unknown_tool", "rejected"]
    assert sorted((one["depth"], one["task"], one["report"][:4]) for one in below) == [
        (1, "Why is cart slow?", "cart"),
        (1, "Why is search slow?", "sear"),
    ]
    assert "not at noon" in texts(reader.get("values", run="incident-7")["outputs"])["report"]


def test_an_audit_that_was_changed_is_shown_as_such(copy, serve):
    inspector = serve(db=copy)
    audit = inspector.get("audit", run="ticket-312")
    verdicts = ["committed", "committed", "held", "committed", "rejected"]
    assert ([one["verdict"] for one in audit["entries"]], audit["problem"]) == (verdicts, "")
    change(copy, "UPDATE railgraph_texts SET data = replace(data, '5000', '50')")
    audit = inspector.get("audit", run="ticket-312")
    assert "was changed" in audit["problem"] and len(audit["entries"]) == 5


def test_a_run_with_no_spans_and_no_diagram_shows_what_it_has(copy, serve):
    change(copy, "DELETE FROM railgraph_spans", "DELETE FROM railgraph_journal WHERE key='diagram'")
    inspector, name = serve(db=copy), "tower-height"
    assert inspector.get("run", run=name)["questions"][0]["place"] == "report"
    assert inspector.get("timeline", run=name)["rows"] == []
    assert "No diagram" in inspector.get("drawing", run=name)["problem"]
    values = inspector.get("values", run=name)
    assert "Chrysler" in texts(values["outputs"])["verify"] and len(values["calls"]) == 4
    found = inspector.get("compare", run=name, other="eiffel-tower")["differences"]
    assert {one["name"] for one in found} == {"output `report`", "output `publish`"}


def test_a_wide_run_comes_a_part_at_a_time_and_its_failure_is_in_sight(serve, tmp_path):
    share = Node("share", fn=lambda n: 1 / (n - 270), outputs=float)
    wide = Construct("wide", nodes=[share | Each("numbers", on_error="collect")])
    graph = compile(wide, db=tmp_path / "runs.db")
    for name, last in (("r", 299), ("s", -1)):
        run(graph, {"numbers": [*range(299), last]}, run_id=name)
    inspector = serve(graph)
    top, *rows, more = inspector.get("timeline", run="r")["rows"]
    assert len(rows) < 40 and len(rows) + more["left"] == 300
    assert [one["address"] for one in rows if one["status"] == "failed"] == ["share[270]"]
    wider = inspector.get("timeline", run="r", opened=json.dumps({top["id"]: 120}))["rows"]
    assert [one["label"] for one in wider[1:121]] == [f"share[{n}]" for n in range(120)]
    far = inspector.step("r", "share[155]")["id"]
    assert far in [one.get("id") for one in inspector.get("timeline", run="r", step=far)["rows"]]
    found, page = [], {"end": 0}
    while page["end"] < 301:
        page = inspector.get("compare", run="r", other="s", only=True, start=page["end"])
        found += [one["sides"][0]["address"] for one in page["rows"]]
    assert found == ["share", "share[299]"]


def test_a_runs_pulse_changes_with_its_forks_and_with_the_inspector(copy, serve):
    inspector, other = serve(db=copy), serve(db=copy)
    seen = [one.get("pulse", run="eiffel-tower")["around"] for one in (other, inspector, inspector)]
    change(copy, "UPDATE railgraph_runs SET status = 'failed' WHERE origin IS NOT NULL")
    assert seen[0] != seen[1] == seen[2] != inspector.get("pulse", run="eiffel-tower")["around"]


def test_a_comparison_marks_what_differs_and_nothing_else(reader):
    def differing(left, right):
        rows = reader.get("compare", run=left, other=right, only=True)["rows"]
        sides = ([one and one["address"] for one in row["sides"]] for row in rows)
        return {
            (*pair,): [d["name"] for d in r["differences"]]
            for pair, r in zip(sides, rows, strict=True)
        }

    assert differing("eiffel-tower", "eiffel-tower-fork-1") == {
        ("verify", "verify"): ["output"],
        ("verify[2]", "verify[2]"): ["output"],
        ("report", "report"): ["input `verify`", "output"],
        ("report:model", "report:model"): ["prompt", "reply"],
        ("publish", "publish"): ["input `report`", "output"],
    }
    # Their parallel steps began in other orders, and their calls have other ids.
    assert [*differing("eiffel-tower", "tower-height")] == [("report",) * 2, ("publish", None)]


def test_the_rows_of_a_difference_hold_each_changed_line_of_both_texts():
    rng = random.Random(0)
    for _ in range(300):
        left, right = (
            [" ".join(rng.choices("abc", k=rng.randint(0, 2))) for _ in range(rng.randint(0, 12))]
            for _ in range(2)
        )
        lines = [], []
        for row in rows_of(left, right):
            if "note" in row:
                count = int(row["note"].split()[0])
                alike = left[len(lines[0]) :][:count]
            else:
                alike = [row["same"]] if "same" in row else []
            for own, pieces in zip(lines, row.get("sides", (None, None)), strict=True):
                own += alike if pieces is None else ["".join(pieces)]
            if all(row.get("sides", [None])):
                assert row["sides"][0][::2] == row["sides"][1][::2]
        assert lines == (left, right)


def test_a_difference_deep_within_a_long_text_is_found():
    lines = [str(number) for number in range(200_000)]
    rows = rows_of(lines, ["x", *lines[1:-1], "9" * 5000 + "y"])
    assert [row["sides"][0] for row in rows if "sides" in row] == [["", "0"], ["", "199999"]]
    [row] = rows_of(["a " * 9000 + "cat"], ["a " * 9000 + "dog"])
    assert [pieces[1] for pieces in row["sides"]] == ["cat", "dog"]


def test_a_key_in_a_value_is_not_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdef")
    assert text_of(f"use {key}") == ("use [redacted]", False)
    assert json.loads(text_of({"k": [key, 2**70]})[0]) == {"k": ["[redacted]", 2**70]}


def test_a_text_that_a_browser_would_change_or_hide_is_shown_as_json():
    assert text_of("plain\n\ttext é") == ("plain\n\ttext é", False)
    for text in ("a\r\nb", "pay \u202e001", "\ud800", "\0", "\u061c", "ok\U000e0041"):
        shown, is_json = text_of(text)
        assert is_json and shown.isascii() and json.loads(shown) == text
