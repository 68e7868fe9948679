import operator
import threading
from typing import Annotated

import pytest
from agent_cast import ask, finish, report, task_of
from loopback import Fail, Say, calls

from railgraph import Approve, NodeError, Tool
from railgraph.agents import BaseState, ReactGraph, SimpleGraph, SubagentPolicy


class State(BaseState):
    notes: Annotated[list[str], operator.add]
    brief: str
    secret: str
    verdict: str


class Boss(ReactGraph):
    name = "boss"
    state_schema = State


class Worker(ReactGraph):
    name = "worker"
    state_schema = State

    def exit_hook(self, state):
        return {"notes": [state["task"]], "verdict": state["task"], "secret": "overwritten"}


def tick() -> str:
    return "tock"


TICK = calls(("tick", {}))


def test_delegations_of_one_turn_run_at_once_each_with_its_own_history(cast, invoke):
    together = threading.Barrier(3, timeout=20)

    def meet(request):
        together.wait()
        return TICK

    first, *rest = ask(("worker", "a"), ("worker", "b"), ("other", "c")).calls
    script = [meet, lambda request: report(f"did {task_of(request)}")]
    server = cast(boss=[calls(first, *TICK.calls, *rest), finish("")], worker=script, other=script)
    children = [Worker(name=name, tools=[Tool(tick, budget=1)]) for name in ("worker", "other")]
    invoke(Boss(tools=[tick]).compile_as_root(children), server, "the boss's own words")
    assert server.of("boss")[1].results == ["did a", "tock", "did b", "did c"]
    for request in [*server.of("worker"), *server.of("other")]:
        assert "boss" not in str(request.body) and request.results in ([], ["tock"])


def test_a_deep_tree_needs_no_more_than_one_slot(cast, invoke):
    server = cast(
        boss=[ask("mid", "mid"), finish("ok")],
        mid=[ask("worker", "worker"), report("mid")],
        worker=[TICK, report("leaf")],
    )
    mid = ReactGraph(name="mid").compile_graph([Worker(tools=[tick]).compile_graph()])
    assert invoke(Boss().compile_as_root([mid], max_concurrency=1), server)["report"] == "ok"
    assert (len(server.requests), server.peak) == (14, 1)


def test_with_no_policy_nothing_but_the_task_and_the_report_pass(cast, invoke):
    server = cast(boss=[ask("worker", task_scope="only x"), finish("")], worker=[report("r")])
    state = invoke(Boss().compile_as_root([Worker()]), server, {"task": "go", "secret": "hush"})
    assert server.of("worker")[0].prompt == "work\n\ntask_scope:\nonly x"
    assert (state["secret"], state["notes"], "verdict" in state) == ("hush", [], False)


def test_a_policy_passes_its_fields_down_and_up(cast, invoke):
    policy = SubagentPolicy(pass_down=["brief", "notes"], pass_up=["notes", "brief"])
    turns = [ask(("worker", "a"), ("worker", "b")), ask(("worker", "c")), finish("")]
    server = cast(boss=turns, worker=[report("r")])
    given = {"task": "go", "brief": "be kind", "secret": "hush", "notes": ["start"]}
    state = invoke(Boss().compile_as_root([Worker(subagent_policy=policy)]), server, given)
    assert state["notes"] == ["start", "a", "b", "c"]
    assert (state["brief"], state["secret"]) == ("be kind", "hush")
    assert server.of("worker")[-1].prompt == 'c\n\nbrief:\nbe kind\n\nnotes:\n["start", "a", "b"]'


def test_what_is_added_three_levels_down_is_added_once_at_the_top(cast, invoke):
    policy = SubagentPolicy(pass_down=["notes"], pass_up=["notes"])
    server = cast(
        boss=[ask(("mid", "m")), finish("")],
        mid=[ask(("worker", "a"), ("worker", "b")), report("")],
        worker=[report("")],
    )
    mid = Worker(name="mid", subagent_policy=policy).compile_graph([Worker(subagent_policy=policy)])
    state = invoke(Boss().compile_as_root([mid]), server, {"task": "go", "notes": ["top"]})
    assert state["notes"] == ["top", "a", "b", "m"]


@pytest.mark.parametrize("second", ["worker", "other"])
def test_two_children_that_write_one_plain_field_are_both_named(cast, invoke, second):
    policy = SubagentPolicy(pass_up=["verdict"])
    children = [Worker(name=name, subagent_policy=policy) for name in ("worker", "other")]
    server = cast(
        top=[ask("boss"), finish("")],
        boss=[ask("worker", second)],
        worker=[report("")],
        other=[report("")],
    )
    root = ReactGraph(name="top").compile_as_root([Boss().compile_graph(children)])
    both = rf"`worker\[1.1\]` and `{second}\[1.2\]` both wrote `verdict` .* no reducer"
    with pytest.raises(NodeError, match=both):
        invoke(root, server)


def test_children_may_write_one_plain_field_in_turn(cast, invoke):
    server = cast(boss=[ask(("worker", "a")), ask(("worker", "b")), finish("")], worker=[Say("r")])
    root = Boss().compile_as_root([Worker(subagent_policy=SubagentPolicy(pass_up=["verdict"]))])
    assert invoke(root, server)["verdict"] == "b"


def test_a_child_that_replaces_a_list_cannot_lose_its_sibling_s_items(cast, invoke):
    class Replacing(SimpleGraph):
        state_schema = State
        subagent_policy = SubagentPolicy(pass_down=["notes"], pass_up=["notes"])

        def computation_node(self, state, config):
            state["notes"].insert(0, state["task"])
            return state

    root = Boss().compile_as_root([Replacing()])
    server = cast(boss=[ask("replacing"), finish("")])
    assert invoke(root, server, {"task": "go", "notes": ["a"]})["notes"] == ["work", "a"]
    with pytest.raises(NodeError, match="one of them replaced it"):
        invoke(root, cast(boss=[ask("replacing", "replacing")]), {"task": "go", "notes": ["a"]})


def test_a_child_that_fails_says_so_and_passes_nothing_up(cast, go):
    def script(request):
        return Fail(400, "no such model") if task_of(request) == "bad" else report("fine")

    server = cast(boss=[ask(("worker", "bad"), ("worker", "good")), finish("")], worker=[script])
    worker = Worker(subagent_policy=SubagentPolicy(pass_up=["notes"]))
    result = go(Boss().compile_as_root([worker]), "go", context=server.context)
    failed, fine = server.of("boss")[1].results
    assert failed.startswith("Error: `worker` failed, and gave no report") and fine == "fine"
    assert "no such model" in failed and result["notes"] == ["good"]
    assert [one.status for one in result["messages"][2:4]] == ["error", "success"]


@pytest.mark.parametrize(
    ("own", "given", "turns", "limit"),
    [
        (2, None, 2, "max_iterations=2"),
        (5, 3, 3, "task_iterations=3"),
        (2, 9, 2, "max_iterations=2"),
    ],
)
def test_a_child_gets_the_smaller_budget_and_says_when_it_is_spent(
    cast, invoke, own, given, turns, limit
):
    server = cast(boss=[ask("worker", "worker", task_iterations=given), finish("")], worker=[TICK])
    policy = SubagentPolicy(pass_up=["notes"])
    worker = Worker(tools=[tick], max_iterations=own, subagent_policy=policy)
    state = invoke(Boss().compile_as_root([worker]), server)
    assert len(server.of("worker")) == 2 * turns and state["notes"] == []
    assert all(r.startswith("Error") and limit in r for r in server.of("boss")[1].results)


def test_a_root_that_runs_out_of_turns_says_so(cast, go):
    class Publish(SimpleGraph):
        def computation_node(self, state, config):
            return {"report": "published"}

    class Noting(Boss):
        def exit_hook(self, state):
            return {"verdict": state["stop_reason"]}

    root = Noting(tools=[tick], max_iterations=3).compile_as_root(None, None, [Publish()])
    result = go(root, "go", context=cast(boss=[TICK]).context)
    assert (result.status, result.usage.calls) == ("stopped", 3)
    assert result["stop_reason"] == result["verdict"] == "max_iterations"
    said = "`boss` did not finish: it spent its budget of max_iterations=3"
    assert result["report"] == result["stop_detail"] == result.reason == said


@pytest.mark.parametrize(("limit", "most"), [("max_model_calls", 7), ("token_budget", 100)])
def test_the_whole_tree_is_held_to_the_root_s_limits(cast, invoke, limit, most):
    server = cast(boss=[ask(*["mid"] * 3)], mid=[ask(*["worker"] * 3)], worker=[TICK])
    mid = ReactGraph(name="mid").compile_graph([Worker(tools=[tick])])
    state = invoke(Boss().compile_as_root([mid], **{limit: most}), server)
    assert len(server.requests) == 7  # of 15 tokens each
    assert state["stop_reason"] == limit and str(most) in state["report"]
    assert [one.status for one in state["messages"][2:]] == ["error"] * 3


def test_a_root_has_a_limit_on_model_calls_by_default():
    assert Boss().compile_as_root().plan.settings.max_model_calls == 1000


def test_a_child_may_have_a_budget_a_policy_and_an_approval(cast, go, again):
    child = Tool(Worker(), budget=1, policy=lambda call: call["task"] != "no", approval=True)
    server = cast(
        boss=[ask(("worker", "no"), ("worker", "yes")), ask("worker"), finish("")],
        worker=[Say("r")],
    )
    root = Boss().compile_as_root([child])
    paused = go(root, "go", context=server.context)
    assert not server.of("worker")
    done = again(root, paused.run_id, {paused.pending[0]: Approve()}, context=server.context)
    mine = [one.status for one in done.tool_calls if one.name == "worker"]
    assert mine == ["denied", "ok", "over_budget"]


def test_events_and_usage_carry_the_path(cast, events_of):
    server = cast(
        boss=[ask("mid"), finish("")],
        mid=[ask("worker", "worker"), report("")],
        worker=[TICK, report("leaf")],
    )
    mid = ReactGraph(name="mid").compile_graph([Worker(tools=[tick])])
    events = events_of(Boss().compile_as_root([mid]), "go", context=server.context)
    leaves = {("boss", "mid", "[1.1]", "worker", f"[1.{n}]") for n in (1, 2)}
    assert {event.path for event in events if event.text == "tick"} == leaves
    assert {e.path for e in events if e.kind == "node_finished" and e.value == "leaf"} == leaves
    by_node = events[-1].value.usage.by_node
    assert {name: usage.calls for name, usage in by_node.items()} == {
        "boss": 2,
        "boss.mid": 2,
        "boss.mid.worker": 4,
    }


def test_compiling_twice_and_sharing_a_child_change_nothing(cast):
    agent, tools = Boss(), [tick]
    worker = Worker(tools=tools)
    shared, before = worker.compile_graph(), dict(vars(agent))
    tools.clear()
    worker.name = "renamed"
    first, second = (
        agent.compile_as_root([shared]),
        agent.compile_as_root([shared, Worker(name="b")]),
    )
    bare = agent.compile_as_root()
    assert vars(agent) == before
    offered = []
    for root in (first, second, bare, first):
        server = cast(boss=[ask("worker"), finish("")], worker=[TICK, report("r")])
        root.invoke("go", context=server.context)
        offered.append([*server.requests[0].tools][:-1])
        assert root is bare or server.of("worker")[1].results == ["tock"]
    assert offered == [["worker"], ["worker", "b"], [], ["worker"]]
