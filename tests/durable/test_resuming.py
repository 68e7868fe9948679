"""After a failure or an interruption, a run does only what it had not finished."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from typing import Annotated, Literal, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from loopback import KEY, Fail, Loopback
from pydantic import BaseModel, SecretStr

from railgraph import (
    Approve,
    ConfigError,
    ConflictError,
    Construct,
    Each,
    Edit,
    Failure,
    ForwardConstruct,
    FromContext,
    InputError,
    Loop,
    Node,
    NodeError,
    Operator,
    Oracle,
    Reject,
    Tool,
    aresume,
    arun,
    compile,
    resume,
    run,
    stream,
)
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.testing import Call, ScriptedModel

THREAD = {"configurable": {"thread_id": "t"}}
PATIENCE = 20

lasting = pytest.mark.parametrize("graphs", ["saver", "sqlite", "postgresql"], indirect=True)


def status(db):
    return catalog.record_of(Database(db), "t").status


class Flaky:
    """A function that fails for 3 until it is mended."""

    def __init__(self):
        self.calls, self.is_mended = Counter(), False

    def __call__(self, n: int) -> int:
        self.calls[n] += 1
        return n + 1 // (n != 3 or self.is_mended)


def shapes(work):
    step = Node("step", fn=lambda n: work(n), outputs=int)

    class Stepping(ForwardConstruct, name="stepping"):
        one = Node(fn=lambda n: work(n), outputs=int)

        def forward(self, n: int):
            return self.one(self.one(n))

    twice = Construct("twice", nodes=[step, Node("again", fn=lambda n: work(n))])
    return {
        "each": (step | Each("numbers"), {"numbers": [1, 2, 3, 4]}, [2, 3, 4, 5]),
        "loop": (step | Loop(lambda n: n == 5), 1, 5),
        "loop in each": (step | Loop(lambda n: n % 2 == 0) | Each("ns"), {"ns": [0, 2]}, [2, 4]),
        "construct in each": (twice | Each("ns"), {"ns": [0, 2]}, [2, 4]),
        "forward in each": (Construct("c", [Stepping()]) | Each("ns"), {"ns": [0, 2]}, [2, 4]),
        "construct": (twice, 2, 4),
    }


@lasting
@pytest.mark.parametrize("shape", shapes(abs))
def test_only_the_call_that_failed_is_made_again(graphs, shape, again):
    work = Flaky()
    part, given, wanted = shapes(work)[shape]
    graph = graphs(Construct("p", nodes=[part]), max_concurrency=1)
    with pytest.raises(NodeError, match="ZeroDivisionError"):
        run(graph(), given, run_id="t")
    work.is_mended = True
    assert again(graph(), "t")[part] == wanted
    assert {n: count for n, count in work.calls.items() if count > 1} == {3: 2}


def test_the_body_of_the_failed_node_may_be_mended(db):
    first = Node("first", fn=(work := Flaky()))
    with pytest.raises(NodeError):
        run(
            compile(Construct("p", [first, Node("last", fn=lambda n: n / 0)]), db=db), 1, run_id="t"
        )
    record = catalog.record_of(Database(db), "t")
    assert (record.status, record.reason) == (
        "failed",
        "`last` failed: ZeroDivisionError: division by zero",
    )
    mended = compile(Construct("p", [first, Node("last", fn=lambda n: n / 2)]), db=db)
    assert (dict(resume(mended, "t")), work.calls) == ({"first": 2, "last": 1}, {1: 1})
    assert status(db) == "completed"


def test_variants_and_collected_failures_are_kept(db):
    work, merged = Flaky(), []

    def merge(variants):
        merged.append(variants)
        return variants[1 // (len(merged) - 1)]

    step = Node("step", fn=work) | Each("ns", on_error="collect") | Oracle(2, merge_fn=merge)
    graph = compile(Construct("p", nodes=[step]), db=db)
    with pytest.raises(NodeError, match=r"step\[merge\]"):
        run(graph, {"ns": [1, 3]}, run_id="t")
    work.is_mended = True
    [done, failure] = resume(graph, "t")["step"]
    assert (done, type(failure), work.calls) == (2, Failure, {1: 2, 3: 2})


def test_a_reply_is_paid_for_once_unless_it_led_nowhere(db):
    pipeline = Construct("p", nodes=[Node("count", prompt="How many?", outputs=int)])
    with ScriptedModel(["few", ValueError("down"), "some", "many", "7"]) as model:
        graph = compile(pipeline, models=model, db=db)
        with pytest.raises(NodeError, match="down"):
            run(graph, run_id="t")
        with pytest.raises(NodeError, match="after 2 repairs"):
            resume(graph, "t")
        result = resume(graph, "t")
    assert (result["count"], result.usage.calls) == (7, 4)
    assert [prompt.count("not valid:") for prompt in model.prompts] == [0, 1, 1, 2, 0]


def acting(db, model, *tools):
    work = Node("work", mode="act", outputs=str, prompt="Do it.", tools=list(tools))
    return compile(Construct("p", nodes=[work]), models=model, db=db)


def test_tool_calls_and_their_budget_outlast_a_failure(db, again):
    work = Flaky()
    turns = [[Call("add", n=1), Call("add", n=2)], ValueError("down"), [Call("add", n=4)] * 9, "ok"]
    with ScriptedModel(turns) as model:
        graph = acting(db, model, Tool(_named(work), budget=3))
        with pytest.raises(NodeError) as caught:
            run(graph, run_id="t")
        result = again(graph, "t")
    assert work.calls == {1: 1, 2: 1, 4: 1}
    assert result.tool_calls[:2] == caught.value.tool_calls
    assert [one.result for one in result.tool_calls if one.status == "ok"] == ["2", "3", "5"]
    assert resume(graph, "t").tool_calls == result.tool_calls


def _named(work):
    def add(n: int) -> int:
        return work(n)

    return add


class Died(BaseException):
    """Leaves a write begun and not ended, as a crash does."""


def dying_pay(keys):
    def pay(amount: int, idempotency_key: str) -> str:
        keys.append(idempotency_key)
        if len(keys) == 1:
            raise Died
        return "paid"

    return pay


def test_an_idempotent_write_is_made_again_with_the_same_key(db):
    keys = []
    model = ScriptedModel([Call("pay", amount=1), Call("pay", amount=1), "done"])
    graph = acting(db, model, Tool(dying_pay(keys), idempotent=True))
    with pytest.raises(Died):
        run(graph, run_id="t")
    assert (status(db), resume(graph, "t").status) == ("interrupted", "completed")
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("answer", "verdict", "told"),
    [
        (Approve(), "ok", "The call was made. Its result was lost."),
        (Edit("receipt 9"), "ok", "receipt 9"),
        (Reject("not in the ledger"), "not_made", "did not happen: not in the ledger. Make it"),
    ],
)
def test_any_other_write_is_put_to_a_person(db, answer, verdict, told):
    keys = []
    model = ScriptedModel([Call("pay", amount=1), Call("pay", amount=2), "done"])
    graph = acting(db, model, Tool(dying_pay(keys), budget=1))
    with pytest.raises(Died):
        run(graph, run_id="t")
    [question] = resume(graph, "t").pending
    assert (question.kind, question.payload["arguments"]) == ("in_doubt", {"amount": 1})
    assert [question.payload["idempotency_key"]] == keys
    first, second = resume(graph, "t", {question.id: answer}).tool_calls
    assert first.status == verdict and told in model.prompts[1]
    assert (second.status, len(keys)) == (("over_budget", 1) if verdict == "ok" else ("ok", 2))


def test_a_stream_that_is_closed_keeps_the_call_under_way(db):
    work, entered, go_on = Flaky(), threading.Event(), threading.Event()

    def slow(n: int) -> int:
        entered.set()
        assert go_on.wait(PATIENCE)
        return work(n)

    graph = compile(Construct("p", nodes=[slow, Node("last", fn=work)]), db=db)
    events = stream(graph, 0, run_id="t")
    next(events)
    assert entered.wait(PATIENCE)
    with pytest.raises(ConflictError, match="is under way in process"):
        resume(graph, "t")
    with pytest.raises(ConflictError, match="is under way"):
        graph.update_state(THREAD, {"slow": 5})
    events.close()
    threading.Timer(0.05, go_on.set).start()
    assert (resume(graph, "t")["last"], work.calls) == (2, {0: 1, 1: 1})


def test_a_cancelled_run_can_be_resumed_at_once(db):
    work, entered, go_on = Flaky(), threading.Event(), threading.Event()

    def slow(n: int) -> int:
        entered.set()
        assert go_on.wait(PATIENCE)
        return n

    graph = compile(Construct("p", nodes=[Node("first", fn=work), Node("slow", fn=slow)]), db=db)

    async def main():
        task = asyncio.create_task(arun(graph, 0, run_id="t"))
        await asyncio.to_thread(entered.wait, PATIENCE)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        assert status(db) == "interrupted"
        go_on.set()
        return await aresume(graph, "t")

    assert (asyncio.run(main())["slow"], work.calls) == (1, {0: 1})


class Client(BaseModel):
    token: str


def test_neither_resources_nor_keys_are_stored(tmp_path):
    def use(text: str, client: Annotated[Client, FromContext]) -> str:
        return text

    def leak(use: str, client: Annotated[Client, FromContext]) -> list:
        return [client]

    ask = Node("ask", prompt="Say {{ use }}", outputs=str)
    given = {"context": {"client": Client(token=KEY)}, "config": {"configurable": {"key": KEY}}}
    with Loopback([Fail(401, f"bad key {KEY}")]) as server:
        for last, why in ((ask, "bad key"), (leak, r"cannot be stored: `\[0\]` is the resource")):
            graph = compile(Construct("p", [use, last]), models=server.openai(), db=tmp_path / "db")
            with pytest.raises(NodeError, match=why):
                run(graph, "a", **given)
    graph = compile(Construct("p", [Node("sign", fn=len)]), db=tmp_path / "db")
    with pytest.raises(InputError, match="the input of `p` cannot be stored"):
        run(graph, {"obj": SecretStr(KEY)})
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_an_output_that_cannot_be_stored_fails_its_own_node(db):
    graph = compile(Construct("p", nodes=[Node("make", fn=lambda: [threading.Lock()])]), db=db)
    with pytest.raises(NodeError, match=r"`make` failed .* cannot be stored: `\[0\]` is a `lock`"):
        run(graph)


def test_langgraphs_history_forks_and_edits_work_on_the_database(db):
    work = Flaky()
    graph = compile(Construct("p", nodes=[Node(name, fn=work) for name in "ab"]), db=db)
    assert graph.invoke({"n": 0}, THREAD, durability="exit") == {"a": 1, "b": 2}
    history = list(graph.get_state_history(THREAD))
    assert [state.next for state in history] == [(), ("b",), ("a",), ("__start__",)]
    assert list(graph.get_state_history(THREAD, before=history[1].config, limit=1)) == history[2:3]
    assert list(graph.get_state_history(THREAD, filter={"step": 1})) == history[1:2]
    graph.update_state(history[1].config, {"a": "10"})
    assert dict(resume(graph, "t"))["b"] == 11
    assert graph.invoke(None, history[1].config) == {"a": 1, "b": 2}
    assert asyncio.run(graph.aget_state(history[0].config)).values == {"n": 0, "a": 1, "b": 2}
    assert [state["b"] for state in graph.batch([{"n": 5}, {"n": 7}])] == [7, 9]
    graph.checkpointer.delete_thread("t")
    assert graph.get_state(THREAD).values == {}


class Counted(TypedDict):
    n: int


@lasting
def test_a_graph_that_an_item_invokes_never_gets_another_items_checkpoint(graphs):
    work = Flaky()
    inner = StateGraph(Counted).add_node("add", lambda state: {"n": work(state["n"])})
    inner = inner.add_edge(START, "add").compile()
    step = Node("step", fn=lambda n: inner.invoke({"n": n})["n"]) | Each("ns")
    graph = graphs(Construct("p", nodes=[step]), max_concurrency=1)
    with pytest.raises(NodeError, match="ZeroDivisionError"):
        run(graph(), {"ns": [1, 3, 5]}, run_id="t")
    work.is_mended = True
    assert resume(graph(), "t")["step"] == [2, 4, 6]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_langgraphs_own_savers_hold_a_pause(kind, tmp_path, request):
    def saver():
        if kind == "sqlite":
            return SqliteSaver.from_conn_string(str(tmp_path / "saved.db"))
        return PostgresSaver.from_conn_string(url)

    url = kind == "postgresql" and request.getfixturevalue("postgres").fresh()
    work = Flaky()
    step = Node("step", fn=lambda n: (work(n), "\0")) | Operator() | Each("ns")
    with saver() as first:
        first.setup()
        paused = run(
            compile(Construct("p", [step]), checkpointer=first), {"ns": [0, 1]}, run_id="t"
        )
    for question in paused.pending:
        with saver() as later:
            graph = compile(Construct("p", [step]), checkpointer=later)
            result = resume(graph, "t", {question.id: Approve()})
    assert (result["step"], work.calls) == ([(1, "\0"), (2, "\0")], {0: 1, 1: 1})


@pytest.mark.parametrize(
    ("where", "why"),
    [
        ({"db": ""}, "takes the path of a SQLite file"),
        ({"db": 5}, "takes the path of a SQLite file"),
        ({"db": ":memory:"}, "can pause and resume in memory"),
        ({"db": "mysql://127.0.0.1/runs"}, "not a `mysql` URL"),
        ({"db": "runs.db", "checkpointer": InMemorySaver()}, "not both"),
    ],
)
def test_a_place_that_cannot_hold_runs_is_refused(where, why):
    with pytest.raises(ConfigError, match=why):
        compile(Construct("p", nodes=[Node("a", fn=abs)]), **where)


def test_an_id_is_text_and_compiling_makes_no_file(tmp_path):
    graph = compile(Construct("p", nodes=[Node("a", fn=abs)]), db=tmp_path / "new?#%" / "runs.db")
    assert list(tmp_path.iterdir()) == []
    odd = "'; DROP TABLE railgraph_runs; -- é%s"
    run(graph, -1, run_id=odd)
    assert resume(graph, odd)["a"] == 1
    with pytest.raises(ConfigError, match="up to 200 printable characters"):
        run(graph, 1, run_id="a\0")


def test_a_forward_stores_neither_text_from_its_context_nor_its_own_key(tmp_path):
    class Signing(ForwardConstruct):
        sign = Node(fn=lambda headers, other: headers["as"][-1] + other[-1]) | Operator()
        fail = Node(fn=int)

        def __init__(self):
            self.api_key = f"{KEY}-own"

        def forward(self, token: Annotated[str, FromContext]):
            self.sign({"as": token}, self.api_key)
            return self.fail(token)

    graph = compile(Signing(), db=tmp_path / "runs.db")
    [question] = run(graph, run_id="t", context={"token": f"{KEY}-old"}).pending
    with pytest.raises(NodeError) as caught:
        resume(graph, "t", {question.id: Approve()}, context={"token": f"{KEY}-new"})
    assert question.payload == "dn" and "-new" in str(caught.value.__cause__)
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_run_that_has_ended_is_only_read(db, again):
    graph = compile(Construct("p", nodes=[Node("a", fn=abs)]), db=db)
    run(graph, -1, run_id="t")
    before = catalog.read_run(Database(db), "t")
    assert (again(graph, "t")["a"], catalog.read_run(Database(db), "t")) == (1, before)


def test_a_stored_pipeline_that_an_item_invokes_never_gets_another_items_run(db, tmp_path):
    work = Flaky()
    inner = compile(Construct("inner", nodes=[Node("add", fn=work)]), db=tmp_path / "inner.db")
    step = Node("step", fn=lambda n: inner.invoke({"n": n})["add"]) | Each("ns")
    graph = compile(Construct("p", nodes=[step]), db=db, max_concurrency=1)
    with pytest.raises(NodeError, match="ZeroDivisionError"):
        run(graph, {"ns": [1, 3, 5]}, run_id="t")
    work.is_mended = True
    assert resume(graph, "t")["step"] == [2, 4, 6]


SETS = """
import sys
from railgraph import *

class Tagging(ForwardConstruct):
    shout = Node(fn=str.upper, outputs=str) | Operator()
    echo = Node(fn=str.upper, outputs=str) | Operator()

    def forward(self, docs: list[set[str]]):
        found = []
        for tags in docs:
            at_once, in_turn = {tag: self.shout(tag) for tag in tags}, {}
            for tag in tags:
                in_turn[tag] = self.echo(tag)
                if len(in_turn) > 9:
                    break
            found.append((sorted(at_once.items()), sorted(in_turn.items())))
        return found

graph = compile(Tagging(), db="runs.db")
if sys.argv[1] == "0":
    run(graph, {"docs": [{"a", "b", "c"}]}, run_id="t")
result = resume(graph, "t")
for _ in range(2 if sys.argv[1] < "2" else 9):
    result = resume(graph, "t", {one: Edit(f"{one.value}!") for one in result.pending[:1]})
print(result.get("output"))
"""


def test_an_inner_loop_over_a_set_keeps_its_answers_in_another_order(tmp_path):
    (tmp_path / "sets.py").write_text(SETS)
    for seed in "012":
        how = {"cwd": tmp_path, "env": os.environ | {"PYTHONHASHSEED": seed}, "text": True}
        printed = subprocess.check_output([sys.executable, "sets.py", seed], **how)
    wanted = [("a", "A!"), ("b", "B!"), ("c", "C!")]
    assert printed.strip() == str([(wanted, wanted)])


def test_a_write_that_was_made_idempotent_after_it_began_is_still_in_doubt(db):
    pay = dying_pay(keys := [])
    with pytest.raises(Died):
        run(acting(db, ScriptedModel([Call("pay", amount=1)]), pay), run_id="t")
    [question] = resume(acting(db, ScriptedModel([]), Tool(pay, idempotent=True)), "t").pending
    assert (question.kind, len(keys)) == ("in_doubt", 1)


def test_the_order_of_a_types_choices_is_no_change(db):
    def graph(*choices):
        def pick(colour: Literal[choices]) -> None: ...

        first = Node("first", fn=lambda: "red", outputs=Literal[choices]) | Operator()
        act = Node("act", mode="act", outputs=str, prompt="Go on.", tools=[pick])
        return compile(Construct("p", nodes=[first, act]), models=ScriptedModel([]), db=db)

    paused = run(graph("red", "blue"), run_id="t")
    assert resume(graph("blue", "red"), "t").pending == paused.pending


CHILDREN = """
import pathlib, signal, subprocess, sys
from railgraph import *
from railgraph.testing import Call, ScriptedModel

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored

def work(name: str) -> str:
    if not pathlib.Path(name).exists():
        child = f"open({name!r}, 'w'); print(flush=True); import time; time.sleep(60)"
        subprocess.run([sys.executable, "-c", child], check=True)
    return name

items = Node("items", fn=work) | Each("names", on_error="collect")
act = Node("act", mode="act", outputs=str, prompt="Go on.", tools=[work], inputs="names")
model = ScriptedModel({"Go on": Call("work", name="write"), "Error": "gave up"})
graph = compile(Construct("p", [items, act]), models=model, db="runs.db")
if sys.argv[1:]:
    result = resume(graph, "t")
    print(result["items"], [one.kind for one in result.pending])
else:
    run(graph, {"names": ["a", "b"]}, run_id="t")
"""


def test_children_that_ctrl_c_kills_leave_no_failure_on_record(tmp_path):
    (tmp_path / "children.py").write_text(CHILDREN)
    command, quiet = [sys.executable, "children.py"], subprocess.DEVNULL
    how = {"cwd": tmp_path, "text": True, "stderr": quiet}
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0, **how) as first:
        assert [first.stdout.readline() for _ in range(3)] == ["\n"] * 3
        os.killpg(first.pid, signal.SIGINT)
    assert subprocess.check_output([*command, "again"], **how) == "['a', 'b'] ['in_doubt']\n"
