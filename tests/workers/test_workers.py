"""Everything that needs Temporal. It is one file, so that one server does for it all."""

import asyncio
import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import pytest
from langgraph.types import interrupt
from loopback import Loopback, Say, calls
from postgres import rows_of
from pydantic import BaseModel
from temporal import free_port
from temporalio.client import Client as TemporalClient
from temporalio.service import RPCError
from workers.fleet import LONGEST, started, until
from workers.gateway import Gateway

from railgraph import (
    Approve,
    ChangedError,
    ConfigError,
    ConflictError,
    Construct,
    Edit,
    ForwardConstruct,
    FromContext,
    InputError,
    NodeError,
    RailgraphError,
    Reject,
    Tool,
    compile,
    node,
    resume,
    run,
)
from railgraph.agents import BaseContext, ReactGraph
from railgraph.cli.app import app
from railgraph.cli.outcomes import Outcome
from railgraph.core.drivers import ThreadDriver, finish
from railgraph.core.errors import StoppedError
from railgraph.engine.forks.plans import plan_fork
from railgraph.engine.running import Begun
from railgraph.inspector.desk import Desk
from railgraph.machine import END, Edge, Handler, Machine
from railgraph.runs import catalog, database
from railgraph.testing import Call, ScriptedModel, record
from railgraph.workers import Client, TemporalError, Worker, queues, worker, workflow

DOCS = Path(__file__).parents[2] / "docs"


class Plan(BaseModel):
    amount: int


def shop(url, done):
    @node(interrupt_when=lambda s: s.plan.amount > 10 and "a large amount")
    def plan(amount: int) -> Plan:
        done.append(("plan", amount))
        return Plan(amount=amount)

    @node
    def share(plan: Plan) -> float:
        done.append(("share", plan.amount))
        return 12 / plan.amount

    return compile(Construct("shop", nodes=[plan, share]), db=url)


def status(graph, run_id):
    return catalog.record_of(graph.plan.db, run_id).status


def test_a_run_gives_what_it_gives_at_home(url, connect, serving):
    def pay(amount: int) -> str:
        return f"paid {amount}"

    @node
    def plan(amount: int, rate: Annotated[int, FromContext]) -> Plan:
        return Plan(amount=amount * rate)

    @node(mode="act", prompt="Pay {{ plan.amount }}", tools=[pay])
    def settle(plan: Plan) -> str: ...

    def reply(request):
        return Say("over") if request.results else calls(("pay", {"amount": 6}))

    with Loopback(reply) as server:
        graph = compile(Construct("p", nodes=[plan, settle]), models=server.openai(), db=url)
        local, client = run(graph, {"amount": 3}, context={"rate": 2}), connect(graph)
        with pytest.raises(InputError, match="needs a resource"), serving(graph):
            pass
        with serving(graph, context={"rate": 2}):
            events = [*client.follow(client.start({"amount": "3"}))]
    result = events[-1].value
    assert (result.status, dict(result), result.usage) == ("completed", dict(local), local.usage)
    assert [(one.name, one.result) for one in result.tool_calls] == [("pay", "paid 6")]
    assert [(one.kind, one.node, one.value) for one in events[:-1]] == [
        ("run_started", "", None),
        ("node_started", "plan", None),
        ("node_finished", "plan", Plan(amount=6)),
        ("node_started", "settle", None),
        ("node_finished", "settle", "over"),
    ]


def test_what_is_refused_changes_nothing(url, connect, serving):
    graph = shop(url, done := [])
    client = connect(graph)
    with serving(graph):
        [question] = client.result(client.start({"amount": 20}, run_id="r")).pending
    before = rows_of(url)
    for error, text, attempt in [
        (InputError, "`amount` is no `int`", lambda: client.start({"amount": "many"})),
        (InputError, "with another input", lambda: client.start({"amount": 2}, run_id="r")),
        (InputError, "does not fit", lambda: client.resume("r", {question: Edit({"amount": "x"})})),
        (InputError, "no open question", lambda: client.resume("r", {"nope": Approve()})),
        (InputError, "has no run `s`", lambda: client.resume("s")),
        (InputError, "has no run `s`", lambda: client.result("s")),
        (InputError, "has no run `s`", lambda: client.cancel("s")),
        (ConflictError, "nothing to cancel", lambda: client.cancel("r")),
        (ConfigError, "printable", lambda: client.start({"amount": 1}, run_id="a\0")),
        (TypeError, "'context'", lambda: client.start({"amount": 1}, context={})),
    ]:
        with pytest.raises(error, match=text):
            attempt()
    assert rows_of(url) == before

    client.resume("r", {question: Edit({"amount": 4})})
    assert (status(graph, "r"), done) == ("queued", [("plan", 20)])
    assert [one.id for one in catalog.list_runs(graph.plan.db, ["queued"])] == ["r"]
    assert catalog.list_runs(graph.plan.db, ["interrupted", "failed", "paused"]) == []
    with pytest.raises(ConflictError, match="answered already"):
        client.resume("r", {question: Reject("no")})
    with pytest.raises(TimeoutError, match="goes on"):
        client.result("r", timeout=0.1)
    with serving(graph):
        assert client.result("r")["share"] == 3


def test_each_answer_is_seen_to_however_soon_it_comes(url, connect, serving):
    @node
    def ask(count: int) -> list[int]:
        return [interrupt(number) for number in range(count)]

    graph = compile(Construct("asks", nodes=[ask]), db=url)
    client = connect(graph)

    def converse(seed):
        chance, said = random.Random(seed), []
        run_id = client.start({"count": chance.randint(1, 4)})
        while until(lambda: (now := status(graph, run_id)) in ("paused", "completed") and now) == (
            "paused"
        ):
            [question] = catalog.questions_of(catalog.read_run(graph.plan.db, run_id))
            assert question.payload == len(said)
            said.append(chance.randrange(100))
            time.sleep(chance.choice([0, 0, 0.02]))
            client.resume(run_id, {question: Edit(said[-1])})
        return client.result(run_id)["ask"] == said

    with serving(graph), ThreadPoolExecutor(4) as pool:
        assert [*pool.map(converse, range(8))] == [True] * 8


def test_one_id_is_one_run_and_a_users_error_fails_it_once(url, temporal, connect, serving):
    graph = shop(url, done := [])
    with serving(graph), ThreadPoolExecutor(4) as pool:
        starts = [pool.submit(connect(graph).start, {"amount": 0}, run_id="r") for _ in range(4)]
        assert {one.result() for one in starts} == {"r"}
        client = connect(graph)
        with pytest.raises(NodeError, match="`share` failed in run `r`: ZeroDivision") as caught:
            client.result("r")
        assert caught.value.outputs == {"plan": Plan(amount=0)}
        client.start({"amount": 0}, run_id="r")
        client.start({"amount": 424242}, run_id="s")
        client.resume("s", {client.result("s").pending[0]: Edit({"amount": 737373})})
        client.result("s")
        histories = asyncio.run(_histories(temporal.address, client._queue.name, ["r", "s"]))
    assert done[:2] == [("plan", 0), ("share", 0)] and len(done) == 4
    assert all(b"railgraph.work" in one for one in histories)
    assert not re.search(b"424242|737373|ZeroDivision|amount", b"".join(histories))


async def _histories(address, queue, run_ids):
    client = await TemporalClient.connect(address)
    handles = [client.get_workflow_handle(f"{queue}/{one}") for one in run_ids]
    async with asyncio.timeout(LONGEST):
        await asyncio.gather(*(one.result() for one in handles))  # so that none holds anything
    found = [await one.fetch_history() for one in handles]
    return [b"".join(event.SerializeToString() for event in one.events) for one in found]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_node_that_exits_fails_its_run_and_not_the_worker(is_async, url, connect, serving):
    def leave(code: int) -> int:
        return sys.exit(code) if code else 0

    async def aleave(code: int) -> int:
        return leave(code)

    graph = compile(Construct("p", nodes=[node(aleave if is_async else leave)]), db=url)
    client = connect(graph)
    with serving(graph):
        with pytest.raises(RailgraphError, match="failed: SystemExit: 3"):
            client.result(client.start({"code": 3}))
        assert client.result(client.start({"code": 0})).status == "completed"


def test_a_worker_of_another_form_or_database_takes_nothing(url, postgres, connect, serving, notes):
    @node
    def plan(amount: int) -> int:
        return amount

    graph, other = shop(url, done := []), compile(Construct("shop", nodes=[plan]), db=url)
    elsewhere = shop(postgres.fresh(), [])
    with serving(other), serving(elsewhere):
        for one in (other, elsewhere):
            assert connect(one).result(connect(one).start({"amount": 1})).status == "completed"
        notes.clear()
        run_id = connect(graph).start({"amount": 1})
        assert [note[:36] for note in notes] == ["no worker serves this form of `shop`"]
        assert connect(other).result(connect(other).start({"amount": 2}))["plan"] == 2
        assert (status(graph, run_id), done, len(notes)) == ("queued", [], 1)
        with pytest.raises(ChangedError):
            connect(other).resume(run_id)
    assert resume(graph, run_id)["share"] == 12  # any process can still carry it on


def test_a_worker_leaves_a_run_of_another_form_that_has_the_id_of_a_deleted_one(
    url, temporal, connect, serving
):
    @node
    def plan(amount: int) -> int:
        return amount

    old, new = shop(url, []), compile(Construct("shop", nodes=[plan]), db=url)
    (client := connect(old)).start({"amount": 1}, run_id="r")
    assert catalog.delete_runs(old.plan.db, catalog.list_runs(old.plan.db)) == 1
    connect(new).start({"amount": 2}, run_id="r")
    with serving(old):
        asyncio.run(_histories(temporal.address, client._queue.name, ["r"]))
    assert status(new, "r") == "queued"
    with serving(new):
        assert connect(new).result("r")["plan"] == 2


@pytest.mark.parametrize("is_nudged", [False, True])
def test_an_answer_outlasts_a_worker_that_dies_as_it_takes_the_run(
    is_nudged, fleet, connect, serving
):
    client = connect(graph := fleet.graph)
    with serving(graph):
        [question] = client.result(client.start({"tag": "asks"}, run_id="r")).pending
    client.resume("r", {question: Edit("A")})
    dying = Begun(graph, ThreadDriver, None, {"run_id": "r"}, None, role="worker").start
    finish(dying.open())
    dying.stop()
    finish(dying.end(StoppedError("before LangGraph has heard of the answer")))
    if is_nudged:
        client.resume("r")
    with serving(graph):
        answered, [question] = question, client.result("r").pending
        assert question.payload == "b?"
        with pytest.raises(ConflictError, match="answered already"):
            client.resume("r", {answered: Edit("A")})
        client.resume("r", {question: Edit("B")})
        assert client.result("r")["second"][1:] == ["A", "B"]


def test_a_timeout_is_only_for_a_run_that_goes_on(url, connect, serving):
    client = connect(graph := shop(url, []))
    with serving(graph):
        client.result(run_id := client.start({"amount": 4}))
    assert client.result(run_id, timeout=0)["share"] == 3
    for timeout in ("5", -1, float("nan")):
        with pytest.raises(ConfigError, match="timeout= takes"):
            client.result(run_id, timeout=timeout)
    for ids, text in [("abc", "several ids"), ([run_id, "a\0"], "printable"), ([1], "printable")]:
        with pytest.raises(ConfigError, match=text):
            next(client.as_ended(ids))


def test_the_longest_id_and_name_are_not_too_long_for_temporal(url, connect, serving):
    @node
    def same(x: int) -> int:
        return x

    client = connect(graph := compile(Construct("線" * 64, nodes=[same]), db=url))
    with serving(graph):
        ids = [client.start({"x": x}, run_id="🚂" * 199 + str(x)) for x in (1, 2)]
        assert [client.result(one)["same"] for one in ids] == [1, 2]


def test_the_default_waits_leave_time_to_take_over_within_30_seconds(url, connect):
    queue = connect(shop(url, []))._queue
    retry = workflow._RETRIES.maximum_interval.total_seconds()
    assert max(queue.db.lease, queue.heartbeat_seconds) + retry <= 20


def kinds_of_runs():
    """Each with its input, its options, and the answers to give in turn."""

    @node
    def ask(x: int) -> list[object]:
        return [interrupt("first?"), interrupt("second?")]

    @node
    def other(x: int) -> object:
        return interrupt("other?")

    @node(interrupt_when=lambda s: "sure?")
    def checked(x: int) -> Plan:
        return Plan(amount=x)

    @node(map_over="xs")
    def each(x: int) -> int:
        return 6 // x if x < 3 else interrupt(x)

    @node(prompt="Say {{ x }}")
    def say(x: int) -> str: ...

    @node(prompt="Say {{ say }}")
    def again(say: str) -> str: ...

    @node
    async def leave(x: int) -> int:
        raise TimeoutError("too slow")

    class Flow(ForwardConstruct, parallel=False):
        check = checked

        def forward(self, xs: list[int]) -> int | None:
            return sum([self.check(x).amount for x in xs]) or None

    def of(*nodes):
        return Construct("p", nodes=nodes)

    one = {"x": 1}
    return [
        (of(ask, other), one, {}, [Edit(None), Edit({}), Approve()]),
        (of(ask, checked), one, {}, [Edit(0), Edit(""), Reject("no")]),
        (of(other), one, {}, [Reject("no")]),
        (of(each), {"xs": [1, 3]}, {}, [Edit(7)]),  # of two that fail, either could be first
        (of(each), {"xs": [1, 0]}, {"max_concurrency": 1}, []),
        (of(say, again), one, {"token_budget": 1}, []),
        (of(leave), one, {}, []),
        (Flow(), {"xs": [1, 2]}, {}, [Edit({"amount": 5}), Approve()]),
        (Flow(), {"xs": []}, {}, []),
    ]


def test_every_kind_of_ending_is_the_one_at_home(url, connect, serving):
    def course(begin, go_on, answers):
        try:
            results = [begin()]
            for answer in answers:
                first = min(results[-1].pending, key=lambda one: one.path)
                results.append(go_on(results[-1].run_id, {first: answer}))
        except NodeError as error:
            hint = Outcome.of_error(error.run_id, error).hint
            return error.path, error.reason, error.outputs, error.usage, hint
        asked = [sorted((q.path, q.kind, q.payload, q.value) for q in r.pending) for r in results]
        return asked, [(one.status, one.reason, dict(one), one.usage) for one in results]

    def compare(pipeline, given, options, answers):
        graph = compile(pipeline, db=url, models=ScriptedModel({"Say": "a few words"}))
        client = connect(graph)
        here = course(lambda: run(graph, given, **options), partial(resume, graph), answers)
        with serving(graph):
            there = course(
                lambda: client.result(client.start(given, **options)),
                lambda run_id, said: client.resume(run_id, said) or client.result(run_id),
                answers,
            )
        return there, here

    with ThreadPoolExecutor(3) as pool:
        pairs = [*pool.map(lambda kind: compare(*kind), kinds_of_runs())]
    for there, here in pairs:
        assert there == here


def test_a_second_signal_does_not_wait_for_the_calls_under_way(fleet, connect):
    client, hurried = connect(fleet.graph), fleet.add()
    fleet.hold("second a")
    client.start({"tag": "a"}, run_id="a")
    until(lambda: fleet.began()["second a"])
    until(lambda: hurried.terminate() or hurried.join(0.5) or not hurried.is_alive())
    assert status(fleet.graph, "a") == "queued"


def test_a_machine_and_an_agent_pause_and_end_there(url, connect, serving):
    class Claim(BaseModel):
        euros: int
        paid: int = 0

    paid = []

    def pay(claim: Claim) -> dict[str, int]:
        paid.append(claim.euros)
        return {"paid": claim.euros}

    machine = Machine(
        "claims",
        state=Claim,
        inputs=["euros"],
        entry="check",
        nodes=[Handler("check", lambda claim: {}), Handler("pay", pay, writes=["paid"])],
        edges=[Edge("check", "pay", approval=True), Edge("pay", END)],
    )

    def wire(euros: int) -> str:
        paid.append(euros)
        return "Wired."

    class Clerk(ReactGraph):
        tools = (Tool(wire, approval=True),)

    script = {"Pay": Call("wire", euros=9), "Wired.": Call("finish_task", result="It is paid.")}
    graph, agent = compile(machine, db=url), Clerk().compile_as_root([], db=url)
    client, clerk = connect(graph), connect(agent)
    with serving(graph), serving(agent, context=BaseContext(model=ScriptedModel(script))):
        for run_id, answer in {"yes": Approve(), "no": Reject("too much")}.items():
            [question] = client.result(client.start({"euros": 5}, run_id=run_id)).pending
            client.resume(run_id, {question: answer})
        yes, no = client.result("yes"), client.result("no")
        [question] = clerk.result(clerk.start("Pay it.", run_id="a")).pending
        clerk.resume("a", {question: Approve()})
        assert clerk.result("a")["report"] == "It is paid."
        short = clerk.result(clerk.start("Pay it.", token_budget=1))
        clerk.resume(short.run_id, dict.fromkeys(short.pending, Reject()))
        assert clerk.result(short.run_id).status == "stopped"
    assert (yes.status, yes["paid"], yes.audit.path) == ("completed", 5, ["check", "pay"])
    assert (no.status, paid) == ("rejected", [5, 9]) and "too much" in no.reason


def test_the_async_forms_and_the_limit_of_a_worker(url, temporal, connect):
    busy = Counter()

    @node(interrupt_when=lambda s: s.slow == 0 and "none?")
    async def slow(x: int) -> int:
        busy["now"] += 1
        busy["most"] = max(busy["most"], busy["now"])
        async with asyncio.timeout(LONGEST):
            while busy["most"] < 3:
                await asyncio.sleep(0.01)
        await asyncio.sleep(0.2)
        busy["now"] -= 1
        return x

    client = connect(graph := compile(Construct("p", nodes=[slow]), db=url))

    async def main():
        ids = await asyncio.gather(*(client.astart({"x": x}) for x in range(9)))
        await client.acancel(ids[8])
        serving = asyncio.create_task(Worker(graph, temporal.address, jobs=3).aserve())
        await client.aresume(ids[0], {(await client.aresult(ids[0])).pending[0]: Reject("no")})
        last = [event async for event in client.afollow(ids[1])][-1]
        results = await asyncio.gather(*map(client.aresult, ids))
        serving.cancel()
        await asyncio.wait([serving], timeout=LONGEST)
        assert serving.done()
        return last.value["slow"], [one.status for one in results]

    assert asyncio.run(main()) == (1, ["rejected", *["completed"] * 7, "cancelled"])
    assert busy["most"] == 3


def test_a_cancelled_run_keeps_its_call_and_can_be_resumed(fleet, connect, serving, url, tmp_path):
    client, release = connect(fleet.graph), fleet.hold("second a")
    with serving(fleet.graph) as serves:
        client.start({"tag": "a"}, run_id="a")
        until(lambda: fleet.began()["second a"])
        client.cancel("a")
        until(lambda: all(start.frame.site.run.is_left for start in [*serves._starts]))
        assert status(fleet.graph, "a") == "running"
        release()
        result = client.result("a")
        assert (result.status, result.reason) == ("cancelled", "it was cancelled")
        assert (status(fleet.graph, "a"), [*result]) == ("cancelled", ["first", "second"])
        with pytest.raises(InputError, match="it was cancelled; resume it first"):
            record(url, "a", tmp_path / "a.json")
        client.resume("a")
        assert client.result("a").status == "completed"
    assert [*fleet.began().values()] == [1, 1, 1]


def test_a_client_that_dies_before_it_tells_temporal_loses_nothing(
    url, connect, serving, monkeypatch
):
    async def die(*given):
        raise ConnectionAbortedError

    monkeypatch.setattr(worker, "_UNSENT_SECONDS", 0.4)
    client = connect(graph := shop(url, []))
    monkeypatch.setattr(client._queue, "wake", die)
    with serving(graph):
        with pytest.raises(ConnectionAbortedError):
            client.start({"amount": 12}, run_id="r")
        [question] = client.result("r").pending
        with pytest.raises(ConnectionAbortedError):
            client.resume("r", {question: Approve()})
        assert client.result("r")["share"] == 1


def test_a_killed_workers_runs_go_on_with_their_answers(fleet, connect, serving):
    client, doomed = connect(fleet.graph), fleet.add()
    releases = [fleet.hold("second a"), fleet.hold("second asks")]
    client.start({"tag": "a"}, run_id="a")
    [question] = client.result(client.start({"tag": "asks"}, run_id="asks")).pending
    client.resume("asks", {question: Edit("A")})
    until(lambda: fleet.began()["second a"] and fleet.began()["second asks"])
    doomed.kill()
    doomed.join(LONGEST)
    assert status(fleet.graph, "a") == "queued"
    for release in releases:
        release()
    with serving(fleet.graph):
        result, [question] = client.result("a"), client.result("asks").pending
        assert question.payload == "b?"
        client.resume("asks", {question: Edit("B")})
        assert client.result("asks")["second"][1:] == ["A", "B"]
    assert (result["first"], result["second"]) == (doomed.pid, [os.getpid()])
    assert [fleet.began()[f"{name} a"] for name in result] == [1, 2, 1]


def test_a_takeover_does_not_wait_for_a_workflow_that_is_held_up(fleet, temporal, connect, serving):
    async def hold_up():
        """For ever, once Temporal has missed the worker; a backlog does so for a time."""
        link = await TemporalClient.connect(temporal.address)
        handle = link.get_workflow_handle(f"{client._queue.name}/a")
        while (await handle.describe()).raw_description.pending_activities:
            await asyncio.sleep(0.1)
        await handle.terminate()

    client, doomed, release = connect(fleet.graph), fleet.add(lease=2), fleet.hold("second a")
    client.start({"tag": "a"}, run_id="a")
    until(lambda: fleet.began()["second a"])
    doomed.kill()
    doomed.join(LONGEST)
    release()
    asyncio.run(asyncio.wait_for(hold_up(), LONGEST))
    with serving(fleet.graph):
        result = client.result("a")
    assert (result["first"], result["second"]) == (doomed.pid, [os.getpid()])


def test_a_run_whose_worker_temporal_still_hears_is_not_offered_again(
    fleet, temporal, connect, serving
):
    async def hurry():
        """As for each run whose lease ran out while the database was away."""
        await (queue := queues.Queue(fleet.graph, temporal.address)).hurry("a")
        await (await queue.open()).get_workflow_handle(f"urgent/{queue.name}/a").describe()

    client, release = connect(fleet.graph), fleet.hold("second a")
    with serving(fleet.graph):
        client.start({"tag": "a"}, run_id="a")
        until(lambda: fleet.began()["second a"])
        try:
            with pytest.raises(RPCError, match="not found"):
                asyncio.run(hurry())
        finally:
            release()


def test_a_second_workflow_gives_a_live_worker_time_to_renew(
    fleet, temporal, connect, serving, monkeypatch
):
    def record_of(db, run_id, read=catalog.record_of):
        """The first long-retried look finds the lease over, as after an outage."""
        if lapses:
            return read(db, run_id)
        lapses.append(time.monotonic())
        return replace(read(db, run_id), status="queued")

    def read_run(db, run_id, read=catalog.read_run):
        if lapses:
            looks.append(time.monotonic())
        return read(db, run_id)

    async def offer_again():
        await (queue := queues.Queue(fleet.graph, temporal.address)).open()
        await queue._signal(f"urgent/{queue.name}/a", "a", workflow.URGENT)

    client, release, lapses, looks = connect(fleet.graph), fleet.hold("second a"), [], []
    with serving(fleet.graph):
        client.start({"tag": "a"}, run_id="a")
        until(lambda: fleet.began()["second a"])
        monkeypatch.setattr(catalog, "record_of", record_of)
        monkeypatch.setattr(catalog, "read_run", read_run)
        asyncio.run(offer_again())
        until(lambda: looks)
        release()
        assert client.result("a").status == "completed"
    assert looks[0] - lapses[0] >= client._queue.heartbeat_seconds / 2
    assert fleet.began()["second a"] == 1


def test_a_run_that_was_given_back_goes_before_those_that_have_not_begun(
    fleet, temporal, connect, serving
):
    async def is_offered_again():
        handle = (await TemporalClient.connect(temporal.address)).get_workflow_handle
        events = (await handle(f"{client._queue.name}/a").fetch_history()).events
        return sum(one.HasField("activity_task_scheduled_event_attributes") for one in events) > 1

    client, release = connect(fleet.graph), fleet.hold("first a")
    with serving(fleet.graph, jobs=1) as serves:
        client.start({"tag": "a"}, run_id="a")
        until(lambda: fleet.began()["first a"])
        later = [client.start({"tag": str(number)}) for number in range(12)]
        serves.stop()
        until(lambda: all(start.frame.site.run.is_left for start in [*serves._starts]))
        release()
    releases = [fleet.hold(f"first {number}") for number in range(12)]
    with serving(fleet.graph, jobs=1):
        until(lambda: asyncio.run(asyncio.wait_for(is_offered_again(), LONGEST)))
        for release in releases:
            release()
        assert {*client.as_ended([*later, "a"])} == {*later, "a"}
    assert "third a" in [step for step in fleet.began() if step.startswith("third")][:7]
    assert fleet.began()["first a"] == 1


def test_a_frozen_worker_that_wakes_commits_nothing(fleet, url, connect, serving):
    client, frozen, release = connect(fleet.graph), fleet.add(lease=2), fleet.hold("second a")
    client.start({"tag": "a"}, run_id="a")
    until(lambda: fleet.began()["second a"])
    os.kill(frozen.pid, signal.SIGSTOP)
    release()
    with serving(fleet.graph):
        assert client.result("a")["second"] == [os.getpid()]
    before = rows_of(url)
    os.kill(frozen.pid, signal.SIGCONT)
    frozen.terminate()  # it ends once its run has
    frozen.join(LONGEST)
    assert (frozen.exitcode, rows_of(url), fleet.began()["third a"]) == (0, before, 1)


def test_a_run_that_kills_its_workers_fails_and_takes_no_other_with_it(fleet, connect):
    client, release = connect(fleet.graph), fleet.hold("second a")
    for tag in ("a", "killer"):
        client.start({"tag": tag}, run_id=tag)
    for life in (1, 2):  # they die together
        let_die, process = fleet.hold("second killer"), fleet.add()
        until(lambda n=life: fleet.began()["second a"] == fleet.began()["second killer"] == n)
        let_die()
        process.join(LONGEST)
    let_die, process = fleet.hold("second killer"), fleet.add()
    until(lambda: fleet.began()["second a"] + fleet.began()["second killer"] == 5)
    time.sleep(2.5)  # in which Temporal offers the other one again
    assert fleet.began()["second a"] + fleet.began()["second killer"] == 5
    release()
    until(lambda: fleet.began()["second killer"] == 3)
    let_die()
    process.join(LONGEST)
    fleet.add()
    with pytest.raises(RailgraphError, match="2 workers in a row died"):
        client.result("killer")
    assert client.result("a").status == "completed"
    assert fleet.began()["second killer"] == 3


def test_runs_outlast_the_loss_of_the_database_and_of_temporal(
    fleet, postgres, temporal, connect, serving, monkeypatch
):
    monkeypatch.setattr(database, "PATIENCE", 0.2)
    client, said = connect(fleet.graph), []
    releases = [fleet.hold("second a"), fleet.hold("third a")]
    with serving(fleet.graph, log=said.append):
        client.start({"tag": "a"}, run_id="a")
        until(lambda: fleet.began()["second a"])
        with postgres.stopped("immediate"):
            releases[0]()
            until(lambda: any("will be tried again" in line for line in said))
            monkeypatch.setattr(database, "PATIENCE", LONGEST)
        until(lambda: fleet.began()["third a"])
        with temporal.killed():
            releases[1]()
            assert client.result("a").status == "completed"
        assert client.result(client.start({"tag": "b"})).status == "completed"
    assert [fleet.began()[f"{name} a"] for name in ("first", "second", "third")] == [1, 2, 1]


def test_what_cannot_work_is_refused_with_the_reason(url, temporal, monkeypatch):
    for make in (Client, Worker):
        with pytest.raises(ConfigError, match="SQLite file cannot be shared between machines"):
            make(shop("runs.db", []), temporal.address)
        with pytest.raises(ConfigError, match="this graph has none"):
            make(shop(None, []), temporal.address)
        with pytest.raises(ConfigError, match="HOST:PORT"):
            make(shop(url, []), "http://127.0.0.1")
    graph, nowhere = shop(url, []), f"127.0.0.1:{free_port()}"
    with pytest.raises(TemporalError, match=f"Temporal at {nowhere} cannot be used"):
        Client(graph, nowhere).start({"amount": 1})
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "unknown")
    with pytest.raises(TemporalError, match="unknown is not found"):
        Worker(graph, temporal.address).serve()
    assert catalog.list_runs(graph.plan.db) == [] and not Path("runs.db").exists()


def test_tls_and_an_api_key_come_from_temporals_own_settings(
    url, temporal, serving, tmp_path, monkeypatch
):
    graph, key = shop(url, []), "XXXXXXXXXXXX&&&&"
    with Gateway(temporal.port, tmp_path) as gateway, serving(graph):
        until(lambda: asyncio.run(queues.Queue(graph, temporal.address).is_served()))
        monkeypatch.setenv("TEMPORAL_API_KEY", key)
        with pytest.raises(TemporalError, match=r"(?i)certificate") as caught:
            Client(graph, gateway.address).start({"amount": 1})
        assert key not in str(caught.value) and not gateway.heard
        for name, file in {"SERVER_CA_CERT": "ca.pem", **gateway.CLIENT}.items():
            monkeypatch.setenv(f"TEMPORAL_TLS_{name}_PATH", str(tmp_path / file))
        client = Client(graph, gateway.address)
        assert client.result(client.start({"amount": 4}))["share"] == 3
        assert gateway.has_heard(key)


def test_an_answer_in_the_inspector_goes_on_in_the_workers(url, temporal, connect, serving):
    graph, here = shop(url, []), shop(url, done_here := [])
    desk = Desk(here.plan.db, [here], print, [connect(here)])
    with serving(graph):
        [question] = connect(graph).result(connect(graph).start({"amount": 12}, run_id="r")).pending
    desk.answer("r", {question.id: Approve()})
    assert desk.record("r").status == "queued"
    with pytest.raises(ConflictError, match="answered already"):
        desk.answer("r", {question.id: Approve()})
    with serving(graph):
        assert connect(graph).result("r")["share"] == 1
        desk.fork(
            "r", "plan", {"amount": 2}, "f", plan_fork(here, "r", "plan", {"amount": 2}).effects
        )
        assert (connect(graph).result("f")["share"], done_here) == (6, [])


FLOW = """
import pathlib, time
from railgraph import node

@node(interrupt_when=lambda s: s.double > 10 and "that is a lot")
def double(x: int) -> int:
    with open("log", "a") as log:
        print(x, file=log)
    while pathlib.Path(f"hold {x}").exists():
        time.sleep(0.02)
    return 2 * x

@node
def share(double: int) -> float:
    return 12 / double

@node(prompt="Say {{ share }}")
def say(share: float) -> str: ...
"""


@pytest.fixture
def cli(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def call(*arguments):
        with pytest.raises(SystemExit) as ending:
            app(list(arguments), prog_name="railgraph")
        sys.modules.pop("flow", None)
        return ending.value.code, *capsys.readouterr()

    return call


def test_the_command_line_runs_answers_batches_and_drains(url, temporal, cli, monkeypatch):
    Path("flow.py").write_text(FLOW)
    Path("rows.csv").write_text("x\n1\nmany\n0\n7\n3\n")
    where = ["--temporal", temporal.address, "--db", url]
    code, _, err = cli("run", "flow.py", "--input", '{"x": 1}', *where[:2])
    assert code == 1 and "SQLite file cannot be shared" in err and not Path(".railgraph").exists()
    command = ["railgraph", "worker", "flow.py", *where, "--model", "openai:x", "--grace", "0"]
    with (
        Loopback(lambda request: request.prompt) as model,
        started(command, env=os.environ | model.env) as process,
    ):
        code, _, err = cli("run", "flow.py", "--input", '{"x": 6}', "--run-id", "r", *where)
        assert code == 3 and "double: paused after" in err
        code, out, _ = cli(*err.splitlines()[-1].split()[1:], "--approve", "--json")
        assert (code, json.loads(out)["outputs"]["say"]) == (0, "Say 1.0")
        assert cli("run", "flow.py", "--input", '{"x": 6}', "--run-id", "r", *where)[0] == 0
        for _ in range(2):
            code, out, err = cli("run", "flow.py", "--batch", "rows.csv", *where)
            assert code == 1 and "2 completed, 2 failed, 1 paused" in err
        rows = {row["row"]: row for row in map(json.loads, out.splitlines())}
        assert rows[5]["outputs"]["share"] == 2 and "ZeroDivisionError" in rows[3]["error"]

        Path("hold 2").touch()
        follower = ["railgraph", "run", "flow.py", "--input", '{"x": 2}', "--run-id", "d"]
        with started([*follower, *where]) as one:
            next(line for line in one.stderr if "double: started" in line)
            one.send_signal(signal.SIGINT)
            assert "It goes on in the workers" in one.stderr.read()
        process.terminate()
        next(line for line in process.stderr if line.startswith("draining, with 1"))
        next(line for line in process.stderr if line.startswith("run d stops once"))
        Path("hold 2").unlink()
        assert process.wait(LONGEST) == 0
        assert json.loads(cli("runs", "d", "--db", url, "--json")[1])["status"] == "queued"
        assert cli("runs", "d", "--cancel", "--db", url)[0] == 0
        assert " cancelled " in cli("runs", "--status", "cancelled", "--db", url)[1]
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        code, out, err = cli("resume", "flow.py", "d", "--db", url, "--model", "openai:x")
    assert code == 0 and "Say 3.0" in out and "without --temporal it goes on here" in err
    assert sorted(Path("log").read_text().split()) == [*"012367"]


def test_the_manuals_samples_run(url, temporal):
    page = (DOCS / "workers.md").read_text("utf-8").replace("localhost:7233", temporal.address)
    page = page.replace("postgresql://localhost/runs", url)
    python, sh = (
        re.findall(rf"^```{one}\n(.*?)^```", page, re.S | re.M) for one in ("python", "sh")
    )
    for block in python:
        Path(block.split()[1]).write_text(block, encoding="utf-8")
    with started(sh[0].split()), started(["sh", "-ec", sh[1]]) as shell:
        _, err = shell.communicate(timeout=LONGEST)
    assert shell.returncode == 0 and "3 completed" in err, err
    desk = [sys.executable, "desk.py"]
    done = subprocess.run(desk, capture_output=True, text=True, timeout=LONGEST)
    assert (done.returncode, done.stdout.split()[-1]) == (0, "run_finished"), done.stderr
