"""A fork of a machine passes its gate, and one of an agent goes on from a call."""

import pytest
from agent_cast import Cast, ask, finish, report
from loopback import calls
from recorded import Recorded
from tickets import refunds

from railgraph import Approve, EffectError, InputError, Tool, compile, fork, resume, run
from railgraph.agents import ReactGraph
from railgraph.engine.machines.stored import read_audit
from railgraph.runs.database import Database


@pytest.fixture
def file(tmp_path):
    return tmp_path / "runs.db"


def test_a_machines_fork_has_an_audit_of_its_own_and_no_edit_gets_past_the_gate(db):
    paid = []
    graph = compile(refunds(pay=lambda s: paid.append(1) or {"paid": s.amount}), db=db)
    run(graph, {}, run_id="a")
    result = fork(graph, "a", "pay", value={"paid": 60}, fork_id="b")
    assert (result["paid"], result["note"], paid) == (60, "verified", [1])
    audit = read_audit(Database(db), "b")
    assert audit.path == ["verify", "policy", "pay"] and {one.run_id for one in audit} == {"b"}
    assert "a person gave it to a fork" in audit[-1].reason
    result = fork(graph, "a", "pay", value={"paid": 101})
    assert (result.status, result["paid"]) == (
        "rejected",
        0,
    ) and "within the total" in result.reason
    assert Recorded(db, result.run_id)["pay"].status == "rejected"
    with pytest.raises(InputError, match="`pay` writes `paid`, `refund`, and not 'total'"):
        fork(graph, "a", "pay", value={"total": 900})


def test_a_router_is_sent_another_way_and_an_earlier_approval_stands(file):
    graph = compile(refunds(approval=True), db=file)
    resume(graph, "a", {run(graph, {}, run_id="a").pending[0]: Approve()})
    with pytest.raises(EffectError, match="`pay` is Python code"):
        fork(graph, "a", "policy", value="human")
    assert fork(graph, "a", "policy", value="human", repeat_effects=True)["note"] == "escalated"
    with pytest.raises(InputError, match=r"it leads to .*, and not to 'verify'"):
        fork(graph, "a", "policy", value="verify")
    assert fork(graph, "a", "pay", value={"paid": 1}).status == "completed"
    assert fork(graph, "a", "verify", repeat_effects=True).status == "paused"


@pytest.fixture
def office(file):
    sent = []

    def send(to: str) -> str:
        sent.append(to)
        return f"sent to {to}"

    class Clerk(ReactGraph):
        description = "Sends one letter."
        message_system = "You are clerk"
        tools = (Tool(send, effect="write"),)

    class Boss(ReactGraph):
        message_system = "You are boss"

    clerk = [
        lambda request: calls(("send", {"to": request.prompt})),
        lambda request: report(request.results[-1]),
    ]
    boss = [
        ask(("clerk", "A"), ("clerk", "B")),
        lambda request: finish(" | ".join(request.results)),
    ]
    with Cast(clerk=clerk, boss=boss) as cast:
        graph = Boss().compile_as_root([Clerk().compile_graph()], db=file)
        assert (
            run(graph, "Go", run_id="a", context=cast.context)["report"] == "sent to A | sent to B"
        )
        sent.clear()
        cast.requests.clear()
        yield (
            lambda step, **given: fork(graph, "a", step, context=cast.context, **given),
            cast,
            sent,
        )


def test_a_childs_report_is_edited_and_only_its_parent_is_asked_again(office):
    forked, cast, sent = office
    assert forked("boss.clerk[1.2]", value="lost")["report"] == "sent to A | lost"
    assert (len(cast.of("boss")), cast.of("clerk"), sent) == (1, [], [])


def test_a_tools_result_deep_in_the_tree_is_edited_and_the_other_child_is_left_alone(office, file):
    forked, cast, sent = office
    result = forked("boss.clerk[1.1]:send", value="bounced")
    assert result["report"] == "bounced | sent to B"
    assert (len(cast.of("boss")), len(cast.of("clerk")), sent) == (1, 1, [])
    assert set(Recorded(file, result.run_id).statuses.values()) == {"ok"}


def test_a_child_is_run_again_only_with_a_warning(office):
    forked, cast, sent = office
    with pytest.raises(EffectError) as caught:
        forked("boss.clerk[1.1]")
    assert caught.value.effects == ["`boss.clerk[1.1]` called `send`, which writes"]
    assert forked("boss.clerk[1.1]", repeat_effects=True)["report"] == "sent to A | sent to B"
    assert (len(cast.of("clerk")), sent) == (2, ["A"])
    for step in ("boss", "boss:finish_task"):
        with pytest.raises(InputError, match="takes no value"):
            forked(step, value="done")
    forked("boss", repeat_effects=True)
    assert sorted(sent) == ["A", "A", "B"]
