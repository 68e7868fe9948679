"""What a stored run says of each of its steps."""

import sqlite3
import subprocess
import sys
import threading
import time
from typing import Annotated

import pytest
from agent_cast import Cast, ask, finish, report
from loopback import KEY, Fail, Loopback, Say, calls
from pydantic import BaseModel
from recorded import Recorded

from railgraph import (
    Approve,
    Construct,
    Each,
    ForwardConstruct,
    FromContext,
    Node,
    NodeError,
    Operator,
    Tool,
    compile,
    node,
    resume,
    run,
)
from railgraph.agents import ReactGraph
from railgraph.core.journaling import ABSENT
from railgraph.drawing import svg_of
from railgraph.ir.diagram import Diagram
from railgraph.runs import catalog
from railgraph.runs.records import DIAGRAM
from railgraph.testing import Call, ScriptedModel


class Label(BaseModel):
    name: str


@pytest.fixture
def file(tmp_path):
    return tmp_path / "runs.db"


def one(*nodes, **options):
    return compile(Construct("p", nodes=nodes), **options)


def assert_drawn(seen):
    """Each step names a box of the run's diagram."""
    text = catalog.read_run(seen.db, seen.id).entries[DIAGRAM].data
    svg = svg_of(Diagram.from_text(text))
    assert [a for a, step in seen.steps.items() if f'data-key="{step.key}"' not in svg] == []


@pytest.mark.parametrize("client", ["openai", "anthropic", "responses"])
def test_the_prompts_are_those_that_the_provider_got_with_retries_and_repairs(db, go, client):
    @node(prompt="Label {{ text }}")
    def label(text: str) -> Label: ...

    with Loopback([Fail(429, retry_after="0"), "no idea", {"name": "spam"}]) as server:
        go(one(label, models=getattr(server, client)(), db=db), {"text": "é\0 <b>"}, run_id="a")
    seen = Recorded(db, "a")
    assert seen.statuses == {"label": "ok", "label:model@1": "ok", "label:model@2": "ok"}
    assert (seen.content("label").inputs, seen.content("label").output) == (
        {"text": "é\0 <b>"},
        {"name": "spam"},
    )
    for address, request in zip(
        ("label:model@1", "label:model@2"), server.requests[1:], strict=True
    ):
        shown = [(said["role"], said["content"]) for said in seen.content(address).messages]
        assert shown == request.messages
    first, second = seen["label:model@1"], seen["label:model@2"]
    assert "no idea" in str(seen.content("label:model@1").output["content"])
    assert seen.content("label:model@1").schema["properties"].keys() == {"name"}
    assert ["429" in retry["error"] for retry in first.facts["retries"]] == [True]
    assert "repair" not in first.facts and second.facts["repair"] == 1 and second.facts["problem"]
    assert seen["label"].usage == seen.history.record.usage and seen["label"].usage.calls == 2


def test_a_reply_that_was_cut_off_is_shown_with_its_error_and_again_after_a_resume(file):
    essay = Node("essay", prompt="Write it", outputs=str)
    with Loopback([Say("Once up", finish="length"), "Once upon a time"]) as server:
        graph = one(essay, models=server.openai(), db=file)
        with pytest.raises(NodeError):
            run(graph, run_id="a")
        seen = Recorded(file, "a")
        assert seen.statuses == {"essay": "failed", "essay:model": "failed"}
        assert "cut off" in seen["essay"].error == seen.history.root.error
        assert seen.content("essay:model").output["content"] == "Once up"
        assert seen.content("essay").output is ABSENT
        resume(graph, "a")
    seen = Recorded(file, "a")
    assert [spell.status for spell in seen["essay:model"].spells] == ["failed", "ok"]
    assert seen.content("essay:model").output["content"] == "Once upon a time"
    assert seen.history.root.usage.calls == 2


def test_each_tool_call_has_its_verdict_and_a_resume_adds_no_step_twice(file):
    def pay(amount: int) -> str:
        return "paid"

    def look() -> str:
        raise OSError("down")

    tools = [
        Tool(pay, approval=True, policy=lambda call: call["amount"] < 100),
        Tool(look, effect="read"),
    ]
    first = [Call("look"), Call("pay", amount=900), Call("pay", amount="x"), Call("fly")]
    model = ScriptedModel([first, Call("pay", amount=9), "done"])
    graph = one(
        Node("act", mode="act", prompt="Do it", outputs=str, tools=tools), models=model, db=file
    )
    [question] = run(graph, run_id="a", max_concurrency=1).pending
    assert Recorded(file, "a")["act"].status == "paused"
    resume(graph, "a", {question: Approve()})
    seen = Recorded(file, "a")
    made = [step for step in seen.steps.values() if step.kind == "tool"]
    assert [(step.name, step.facts["verdict"], step.status) for step in made] == [
        ("look", "error", "failed"),
        ("pay", "denied", "rejected"),
        ("pay", "invalid", "rejected"),
        ("fly", "unknown_tool", "rejected"),
        ("pay", "ok", "ok"),
    ]
    assert (made[-1].facts["answer"], made[-1].facts["effect"]) == ("approved", "write")
    assert seen.content("act:pay@3").output["result"] == "paid"
    assert [spell.status for spell in seen["act"].spells] == ["paused", "ok"]
    assert len(seen["act"].children) == 8 and len(seen.history.root.spells) == 2


def test_a_slow_step_is_seen_while_it_runs(db):
    release = threading.Event()

    @node
    def wait(text: str) -> bool:
        return release.wait(60)

    graph = one(wait, db=db)
    (
        thread := threading.Thread(target=run, args=(graph, {"text": "x"}), kwargs={"run_id": "a"})
    ).start()
    try:
        deadline = time.monotonic() + 50
        while not catalog.record_of(graph.plan.db, "a") or not (seen := Recorded(db, "a")).steps:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert (seen.statuses, seen.content("wait").inputs) == ({"wait": "running"}, {"text": "x"})
    finally:
        release.set()
        thread.join()
    assert Recorded(db, "a").statuses == {"wait": "ok"}


KILLED = """
import os, sys
from railgraph import Construct, compile, node, run

@node(map_over="numbers")
def die(number: int) -> int:
    return number or os._exit(9)

graph = compile(Construct("p", nodes=[die]), db=sys.argv[1])
run(graph, {"numbers": [1, 0]}, run_id="a", max_concurrency=1)
"""


def test_after_a_crash_a_step_has_ended_if_and_only_if_its_output_is_stored(file, tmp_path):
    (tmp_path / "die.py").write_text(KILLED)
    assert subprocess.run([sys.executable, tmp_path / "die.py", file]).returncode == 9
    seen = Recorded(file, "a")
    assert (seen["die"].status, seen["die[0]"].status) == ("interrupted", "ok")
    assert seen.history.root.status == "interrupted" and seen.content("die[0]").output == 1


def test_no_key_and_no_text_of_the_context_is_stored_with_a_prompt(file, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", f"{KEY}-shop")

    @node(prompt=f'Greet {{{{ user }}}} with {KEY}-shop, "assistant"')
    def greet(user: Annotated[str, FromContext]) -> str: ...

    graph = one(greet, models=ScriptedModel(["hello"]), db=file)
    run(graph, run_id="a", context={"user": 'the "quoted" customer'})
    [said] = Recorded(file, "a").content("greet:model").messages
    assert said["content"] == 'Greet [context: user] with [redacted], "assistant"'
    for secret in (KEY.encode(), b"quoted"):
        assert not any(secret in path.read_bytes() for path in file.parent.iterdir())


def test_prompts_can_be_left_out(file):
    greet = Node("greet", prompt="A private matter", outputs=str)
    run(one(greet, models=ScriptedModel(["hello"]), db=file, store_prompts=False), run_id="a")
    assert Recorded(file, "a").content("greet:model").output["content"] == "hello"
    assert not any(b"private matter" in path.read_bytes() for path in file.parent.iterdir())


def test_the_prompts_of_a_long_conversation_are_whole_and_grow_with_its_turns(tmp_path):
    def size(turns):
        def look(n: int) -> str:
            return f"page {n} " * 300

        model = ScriptedModel([*(Call("look", n=n) for n in range(turns)), "done"])
        read = Node("read", mode="agent", prompt="Read on", outputs=str, tools=[look])
        run(one(read, models=model, db=(db := tmp_path / f"{turns}.db"), max_turns=99), run_id="a")
        last = Recorded(db, "a").content(f"read:model@{turns + 1}").messages
        assert [said["content"] for said in last[2::2]] == [look(n) for n in range(turns)]
        query = "SELECT (SELECT sum(length(content)) FROM railgraph_spans) + sum(length(data))"
        with sqlite3.connect(db) as connection:
            return connection.execute(f"{query} FROM railgraph_texts").fetchone()[0]

    assert size(60) < min(3.1 * size(20), 1.5 * 60 * len("page 10 " * 300))


def test_the_steps_of_a_hierarchy_are_a_tree_with_each_childs_usage(file):
    class Clerk(ReactGraph):
        description, message_system = "Works.", "You are clerk"

    class Boss(ReactGraph):
        message_system = "You are boss"

    with Cast(boss=[ask("clerk", "clerk"), finish("all done")], clerk=[report("done")]) as cast:
        graph = Boss().compile_as_root([Clerk().compile_graph()], db=file)
        run(graph, "Go", run_id="a", context=cast.context)
    seen = Recorded(file, "a")
    child = seen["boss.clerk[1.2]"]
    assert (child.parent.kind, child.parent.parent) == ("tool", seen["boss"])
    assert (child.usage.calls, seen["boss"].usage.calls, child.key) == (1, 4, "boss/clerk")
    assert seen.content("boss.clerk[1.2]").inputs["task"] == "work"
    assert seen.content("boss").output == "all done"
    assert_drawn(seen)


def test_the_calls_of_a_flow_and_of_a_pipeline_in_it_name_their_boxes(file):
    def double(x: int) -> int:
        return 2 * x

    class Flow(ForwardConstruct):
        up = Node(fn=double)
        inner = Construct("inner", nodes=[Node("each", fn=double) | Each(over="xs") | Operator()])

        def forward(self, n: int) -> list[int]:
            xs = [self.up(x) for x in range(self.up(n))]
            return self.inner(xs)

    graph = compile(Flow(), db=file)
    resume(graph, "a", {run(graph, {"n": 1}, run_id="a").pending[0]: Approve()})
    seen = Recorded(file, "a")
    assert set(seen.steps) == {"up", "loop", "up#2[0]", "up#2[1]", "inner", "inner.each"} | {
        "inner.each[0]",
        "inner.each[1]",
    }
    assert (seen.content("up#2[1]").inputs, seen.content("inner").output) == ({"x": 1}, [0, 4])
    assert_drawn(seen)


def test_a_call_is_not_mistaken_for_another_of_the_same_turn(file):
    def look(city: str) -> str:
        return city * 2

    turn = calls(*(("look", {"city": city}) for city in "abcdef"))
    weather = Node("weather", mode="agent", prompt="Look them up", outputs=str, tools=[look])
    with Loopback([turn, "done"]) as server:
        run(one(weather, models=server.openai(), db=file), run_id="a")
    seen = Recorded(file, "a")
    shown = [seen.content(f"weather:look@{n}") for n in range(1, 7)]
    assert sorted((c.inputs["arguments"]["city"], c.output["result"]) for c in shown) == [
        (city, city * 2) for city in "abcdef"
    ]
