"""What the gate lets through, in what order, and what it tells the model."""

import asyncio
import threading
from datetime import date
from decimal import Decimal

import pytest
from langgraph.types import interrupt

from railgraph import (
    Approve,
    Construct,
    Each,
    Edit,
    InputError,
    LoopLimitError,
    Node,
    NodeError,
    Reject,
    Tool,
    compile,
    resume,
    run,
    stream,
)
from railgraph.testing import Call, FillingModel, ScriptedModel

PATIENCE = 20


def statuses(result):
    return [one.status for one in result.tool_calls]


def recording(log, name="note"):
    def note(n: int) -> str:
        log.append(n)
        return f"noted {n}"

    note.__name__ = name
    return note


@pytest.mark.parametrize("mode", ["agent", "act"])
def test_nine_calls_at_once_get_exactly_the_budget(agent, go, mode):
    log = []
    model = ScriptedModel([[Call("note", n="bad"), *(Call("note", n=n) for n in range(9))], "done"])
    result = go(agent(model, Tool(recording(log), budget=4), mode=mode))
    assert sorted(log) == [0, 1, 2, 3]
    assert statuses(result) == ["invalid"] + ["ok"] * 4 + ["over_budget"] * 5
    assert "the budget for `note` is spent" in model.prompts[1]


def test_reads_run_together_and_writes_in_order(agent, go):
    log, together = [], threading.Barrier(3, timeout=PATIENCE)

    def read() -> int:
        together.wait()
        return len(log)

    async def write(n: int) -> None:
        await asyncio.sleep(0.03 / n)
        log.append(n)

    reads = [Call("read")] * 3
    model = ScriptedModel([[*reads, Call("write", n=1), Call("write", n=9), *reads], "done"])
    result = go(agent(model, Tool(read, effect="read"), write))
    assert log == [1, 9]
    assert [one.result for one in result.tool_calls] == [*"000", "null", "null", *"222"]


def test_the_checks_come_in_their_order(agent):
    seen = []

    def policy(arguments):
        seen.append(("policy", arguments["n"]))
        return arguments["n"] < 5 or "too much"

    def approval(arguments):
        seen.append(("approval", arguments["n"]))

    tool = Tool(recording(seen), budget=1, policy=policy, approval=approval)
    turn = [Call("other", n=0), *(Call("note", n=n) for n in ("x", 9, 1))]
    result = run(agent(ScriptedModel([turn, Call("note", n=2), "done"]), tool))
    assert statuses(result) == ["unknown_tool", "invalid", "denied", "ok", "over_budget"]
    assert seen == [("policy", 9), ("policy", 1), ("approval", 1), 1, ("policy", 2)]
    assert result.tool_calls[2].result == "Error: the policy does not allow this call: too much"


@pytest.mark.parametrize(
    "options",
    [{"policy": lambda _: 1 / 0}, {"policy": lambda _: None}, {"approval": lambda a: a["other"]}],
)
def test_a_check_that_raises_or_says_nothing_denies(agent, options):
    log = []
    result = run(agent(ScriptedModel([Call("note", n=1), "done"]), Tool(recording(log), **options)))
    assert (log, statuses(result)) == ([], ["denied"])


def test_arguments_arrive_as_their_types_and_are_not_guessed(agent):
    def book(day: date, price: Decimal, seats: int) -> str:
        return repr((day, price, seats))

    turn = [Call("book", day="2026-03-01", price="1.10", seats=seats) for seats in (2, True, "2")]
    result = run(agent(ScriptedModel([turn, "done"]), book))
    assert statuses(result) == ["ok", "invalid", "invalid"]
    assert result.tool_calls[0].result == "(datetime.date(2026, 3, 1), Decimal('1.10'), 2)"


def test_an_output_of_the_wrong_type_is_an_error_that_says_the_call_was_made(agent):
    def count() -> int:
        return "many"

    [call] = run(agent(ScriptedModel([Call("count"), "done"]), count)).tool_calls
    assert call.result.startswith("Error: the call was made, but what it returned is no `int`")


def test_a_read_that_hangs_is_an_error_and_a_write_is_in_doubt(agent, go):
    release, begun = threading.Event(), []

    def hang() -> None:
        begun.append(1)
        release.wait(PATIENCE)

    try:
        tool = Tool(hang, timeout=0.05, idempotent=True)
        [call] = go(agent(ScriptedModel([Call("hang"), "done"]), tool, mode="agent")).tool_calls
        assert call.result == "Error: the call timed out after 0.05 s"
        graph = agent(ScriptedModel([[Call("hang"), Call("hang")], "done"]), tool)
        [question] = go(graph, run_id="t").pending
        assert (question.kind, resume(graph, "t").pending, len(begun)) == (
            "in_doubt",
            [question],
            2,
        )
        assert question.payload["question"].startswith("The call timed out. Did this call happen?")
    finally:
        release.set()
    assert statuses(resume(graph, "t", {question.id: Approve()})) == ["ok", "ok"]


def test_a_model_that_never_stops_meets_the_turn_limit(agent, tmp_path):
    log = []

    def graph(**limits):
        model = ScriptedModel({"Do it": lambda _: "done" if len(log) == 5 else Call("note", n=1)})
        return agent(model, recording(log), db=tmp_path / "runs.db", **limits)

    with pytest.raises(NodeError, match="still calling tools after 3 turns") as caught:
        run(graph(max_turns=3), run_id="t")
    assert (type(caught.value.__cause__), len(log)) == (LoopLimitError, 3)
    assert (resume(graph(), "t").usage.calls, len(log)) == (6, 5)


def test_a_budget_above_the_turn_limit_is_still_exact(agent):
    log = []
    model = ScriptedModel([Call("note", n=n) for n in range(6)] + ["done"])
    assert run(agent(model, Tool(recording(log), budget=6), max_turns=2))["work"] == "done"
    assert len(log) == 6


def test_a_model_that_wants_only_a_spent_tool_loses_the_others(agent):
    model = ScriptedModel([Call("note", n=1)] * 4 + [Call("other", n=1), "done"])
    result = run(agent(model, Tool(recording([]), budget=1), recording([], "other")))
    assert statuses(result) == ["ok"] + ["over_budget"] * 4


def test_each_item_has_its_own_budget_and_calls():
    model = ScriptedModel({"Do": [Call("note", n=1)] * 2, "noted": "done"})
    tools = [Tool(recording([]), budget=1)]
    work = Node("work", mode="agent", outputs=str, prompt="Do {{ item }}", tools=tools)
    result = run(compile(Construct("p", nodes=[work | Each("items")]), models=model), ["a", "b"])
    found = sorted((one.path, one.index, one.status) for one in result.tool_calls)
    assert [status for *_, status in found] == ["ok", "over_budget"] * 2
    assert {path for path, *_ in found} == {("work", "[0]"), ("work", "[1]")}


def test_a_call_is_an_event(agent):
    events = stream(agent(ScriptedModel([Call("note", n=1), "done"]), recording([])))
    [event] = [one for one in events if one.kind == "tool_called"]
    assert (event.node, event.text, event.value.result) == ("work", "note", "noted 1")


def test_an_edited_call_is_checked_again_and_the_model_is_told(agent):
    log = []
    tool = Tool(recording(log), approval=True, policy=lambda arguments: arguments["n"] < 9)
    graph = agent(model := ScriptedModel([[Call("note", n=n) for n in (1, 2, 3)], "done"]), tool)
    one, two, three = run(graph, run_id="t").pending
    assert (one.kind, one.payload) == ("approval", {"tool": "note", "arguments": {"n": 1}})
    with pytest.raises(InputError, match="n: Input should be a valid integer"):
        resume(graph, "t", {one.id: Edit({"n": "x"})})
    answers = {one.id: Edit({"n": 5}), two.id: Edit({"n": 9}), three.id: Reject("enough")}
    result = resume(graph, "t", answers)
    assert (result.status, log, statuses(result)) == (
        "completed",
        [5],
        ["ok", "denied", "rejected"],
    )
    assert 'A person changed the arguments to {"n": 5}.\nnoted 5' in model.prompts[1]
    assert "Error: a person rejected this call: enough" in model.prompts[1]


def test_interrupt_in_a_tool_is_not_swallowed(agent):
    with pytest.raises(NodeError, match=r"called interrupt\(\); .*Tool\(approval=True\)"):
        run(agent(ScriptedModel([Call("ask")]), "ask", tools={"ask": lambda: interrupt("well?")}))


def test_a_filling_model_answers_without_calling(agent):
    assert isinstance(run(agent(FillingModel(), recording([]), outputs=int))["work"], int)
