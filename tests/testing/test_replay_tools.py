"""Replays of runs with tools: agent nodes, routers and hierarchies of agents."""

import operator
import time
from typing import Annotated

import pytest
from agent_cast import Cast, ask, finish, report
from langgraph.types import Command
from loopback import Fail, Loopback, calls
from pet_shop import shop

from railgraph import (
    Approve,
    Construct,
    Edit,
    FromContext,
    Node,
    NodeError,
    Reject,
    Tool,
    compile,
    fork,
    resume,
    run,
)
from railgraph.agents import BaseContext, BaseState, ReactGraph, SubagentPolicy
from railgraph.runs import history
from railgraph.testing import Call, ReplayError, ScriptedModel, replay

CLIENTS = ["openai", "responses", "anthropic"]
MADE = []


@pytest.fixture(autouse=True)
def nothing_made():
    MADE.clear()


def pay(euros: int) -> str:
    """Pays."""
    MADE.append(euros)
    if euros == 13:
        raise ValueError("unlucky")
    time.sleep(0.3 * (euros == 99))
    return f"receipt {len(MADE)}"


def acting(*tools, outputs=str):
    return Construct(
        "p", nodes=[Node("work", mode="act", outputs=outputs, prompt="Do it.", tools=tools)]
    )


def acted(runs, script, *tools):
    graph = compile(acting(*tools), models=ScriptedModel(script), db=runs)
    return graph, run(graph, run_id="r")


def statuses(result):
    return [(one.status, one.result) for one in result.tool_calls]


@pytest.mark.parametrize("client", CLIENTS)
def test_no_tool_is_called_and_a_router_finds_what_it_found(runs, taped, client):
    router, made = shop()
    script = [
        calls(("search_tools", {"query": "weather"}), ("pay", "{broken"), ("nothing", {})),
        calls(("get_weather", {"city": "Lima"}), *[("pay", {"euros": n}) for n in (1, 1, 13)]),
        *("no", "no", {"value": 7}),
    ]
    with Loopback(script) as server:
        graph = compile(acting(router, pay, outputs=int), models=getattr(server, client)(), db=runs)
        result = run(graph, run_id="r")
    again = replay(acting(router, pay, outputs=int), taped())
    assert again["work"] == 7 and statuses(again) == statuses(result)
    assert len(made) == 1 and MADE == [1, 1, 13]


def test_the_gate_still_checks_and_a_description_is_part_of_the_prompt(runs, taped):
    acted(runs, [[Call("pay", euros=1), Call("pay", euros=2)], "done"], Tool(pay, budget=5))

    def described(euros: int) -> str:
        """Pays at once."""

    described.__name__ = "pay"
    for tool, said in [
        (described, r'\+ +"description": "Pays at once'),
        (Tool(pay, budget=1), r"\+  Error: the budget for `pay` is spent"),
        (Tool(pay, approval=True), "is now paused"),
    ]:
        with pytest.raises(ReplayError, match=said):
            replay(acting(tool), taped())
    assert MADE == [1, 2]


def test_approvals_edits_rejections_and_a_call_in_doubt(runs, taped):
    tool = Tool(pay, approval=True, timeout=0.1)
    graph, paused = acted(runs, [[Call("pay", euros=n) for n in (1, 2, 3, 99)], "done"], tool)
    answers = [Approve(), Edit({"euros": 5}), Reject("no"), Approve()]
    [doubt] = resume(graph, "r", dict(zip(paused.pending, answers, strict=True))).pending
    with pytest.raises(ValueError, match="how a call ended"):
        taped()
    result = resume(graph, "r", {doubt: Edit("it went through")})
    assert statuses(replay(acting(tool), taped())) == statuses(result) and MADE == [1, 5, 99]
    with pytest.raises(ReplayError, match="pay"):
        replay(acting(pay), taped())


def test_a_secret_in_a_result_stays_out_of_the_file(runs, taped):
    def link(api_key: Annotated[str, FromContext]) -> str:
        """Gives a link."""
        return f"see /files?key={api_key}&page=2"

    graph = compile(acting(link), models=ScriptedModel([Call("link"), lambda said: said]), db=runs)
    run(graph, run_id="r", context={"api_key": "very-secret-key"})
    path = taped(context={})
    assert "very-secret" not in path.read_text()
    again = replay(graph, path, context={"api_key": "not-a-real-key"})
    assert "key=not-a-real-key&" in again["work"]


def test_a_secret_that_no_prompt_showed_needs_the_context(runs, taped):
    def login(phrase: Annotated[str, FromContext]) -> dict:
        """Logs in."""
        return {"with": phrase}

    pipeline, context = acting(login, Tool(pay, approval=True)), {"phrase": 'open "sesame"'}
    model = ScriptedModel([[Call("login"), Call("pay", euros=1)]])
    run(compile(pipeline, models=model, db=runs), run_id="r", context=context)
    with pytest.raises(ValueError, match=r"the text of `phrase`.* context="):
        taped()
    path = taped(context=context)
    assert "sesame" not in path.read_text()
    assert replay(pipeline, path, context=context).status == "paused"


def test_each_prompt_of_a_conversation_is_read_once(runs, taped, monkeypatch):
    acted(runs, [*(Call("pay", euros=n) for n in range(8)), "done"], pay)
    read, held_by = [], history.held_by
    monkeypatch.setattr(history, "held_by", lambda *at: read.append(at) or held_by(*at))
    assert replay(acting(pay), taped())["work"] == "done" and len(read) == 9


class State(BaseState):
    notes: Annotated[list[str], operator.add]


def note(text: str) -> Command:
    """Keeps a note."""
    MADE.append(text)
    return Command(update={"notes": [f"{text} {len(MADE)}"]})


def page(length: int) -> str:
    """Reads a page."""
    return "x" * length


def firm(system="You are clerk.", **options):
    class Clerk(ReactGraph):
        def system(self, state):
            return system

    policy = SubagentPolicy(pass_up=["notes"])
    clerk = Clerk(State, name="clerk", tools=[note], subagent_policy=policy).compile_graph()
    return ReactGraph(State, name="boss").compile_as_root(compiled_subgraphs=[clerk], **options)


def staffed(runs, client="openai", run_id="r", clerk=None, **options):
    clerk = clerk or [calls(("note", {"text": "seen"})), report("noted")]
    with Cast(boss=[ask("clerk", "clerk"), finish("done")], clerk=clerk) as server:
        context = BaseContext(model=getattr(server, client)())
        return run(firm(db=runs, **options), "go", run_id=run_id, context=context)


@pytest.mark.parametrize("client", CLIENTS)
def test_parallel_delegations_and_what_their_tools_wrote(runs, taped, client):
    result = staffed(runs, client)
    assert replay(firm(), taped())["notes"] == result["notes"] and len(MADE) == 2
    assert sorted(result["notes"]) == ["seen 1", "seen 2"]
    with pytest.raises(
        ReplayError, match=r"(?s)prompt of `boss.clerk\[1\.\d\]`.*\+  You are clerk!"
    ):
        replay(firm("You are clerk!"), taped())


def test_a_hierarchy_gives_the_same_file_each_time(runs, taped):
    for run_id in "ab":
        staffed(runs, "responses", run_id, [report("noted")])
    assert taped("a").read_bytes() == taped("b").read_bytes()


def test_a_child_that_failed_and_a_run_that_reached_its_limit(runs, taped):
    staffed(runs, clerk=[Fail(403, "not today")])
    assert "not today" in replay(firm(), taped()).tool_calls[0].result
    assert staffed(runs, run_id="short", max_model_calls=2).status == "stopped"
    assert replay(firm(), taped("short")).status == "stopped"


def test_an_agents_hook_can_be_taken_from_the_recording(runs, taped):
    class Noting(ReactGraph):
        def entry_hook(self, state):
            MADE.append("entered")
            return {"notes": [f"entry {len(MADE)}"]}

    context = BaseContext(model=ScriptedModel([Call("finish_task", result="done")]))
    run(Noting(State).compile_as_root(db=runs), "go", run_id="r", context=context)
    assert replay(Noting(State), taped(), recorded=["entry_hook"])["notes"] == ["entry 1"]
    with pytest.raises(ReplayError, match="the output of `notes` has changed"):
        replay(Noting(State), taped())


def test_a_fork_that_gave_a_child_another_report(runs, taped):
    with Cast(
        boss=[ask("clerk"), lambda asked: finish(asked.results[0])], clerk=[report("a")]
    ) as server:
        run(graph := firm(db=runs), "go", run_id="r", context=server.context)
        fork(graph, "r", "boss:clerk", value="b", fork_id="f", context=server.context)
    assert replay(firm(), taped("f"))["report"] == "b"


def test_a_history_is_trimmed_as_it_was_and_the_file_grows_with_the_turns(runs, taped):
    def size(turns):
        asked = [calls(("page", {"length": 90 + n}, f"call_{n:030}")) for n in range(turns)]
        reader = ReactGraph(name="reader", tools=[page], max_history_tokens=700)
        with Loopback([*asked, finish("read")]) as server:
            context = BaseContext(model=server.responses())
            run(reader.compile_as_root(db=runs), "go", run_id=str(turns), context=context)
        assert ("left out" in str(server.requests[-1].body)) == (turns > 5)
        assert replay(reader, taped(str(turns)))["report"] == "read"
        return taped(str(turns)).stat().st_size

    assert size(16) < 3.2 * size(5)


def test_a_turn_that_failed_and_was_resumed(runs, taped):
    script = [Call("pay", euros=1), ValueError("down"), Call("pay", euros=2), "done"]
    with pytest.raises(NodeError):
        acted(runs, script[:2], pay)
    assert replay(acting(pay), taped()).status == "failed"
    resume(compile(acting(pay), models=ScriptedModel(script[2:]), db=runs), "r")
    assert replay(acting(pay), taped())["work"] == "done" and MADE == [1, 2]
