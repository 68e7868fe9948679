"""Rate limits, on a clock that moves only when the first call in the line waits."""

import asyncio
import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from loopback import Fail, Loopback, Quota, Say, calls

from railgraph import Construct, Each, Node, NodeError, arun, compile, node, run
from railgraph.cli.app import app
from railgraph.core.drivers import ThreadDriver, finish
from railgraph.core.rates import Rate
from railgraph.core.settings import Settings
from railgraph.models import pacing
from railgraph.models.resolve import Models
from railgraph.testing import FillingModel, ScriptedModel


@pytest.fixture
def clock(monkeypatch):
    """While it is frozen, calls stay in the line; `dozing` counts their naps."""
    clock = SimpleNamespace(now=0.0, is_frozen=False, dozing=threading.Semaphore(0))

    async def doze(driver, bell, seconds):
        clock.dozing.release()
        if clock.is_frozen or seconds == math.inf:
            await driver.wait(bell, 0.005)
        else:
            clock.now += seconds + 1e-9

    monkeypatch.setattr(pacing, "monotonic", lambda: clock.now)
    monkeypatch.setattr(pacing, "_doze", doze)
    return clock


@node(prompt="Echo {{ text }}", model="fast")
def echo(text: str) -> str: ...


def graph_of(*nodes, **options):
    return compile(Construct("p", nodes=list(nodes or [echo])), **options)


@pytest.mark.parametrize("seed", range(20))
def test_no_kind_of_provider_refuses_what_a_rate_allows(seed):
    chance = random.Random(seed)
    by_request = seed % 2 == 0
    limit = 60 * chance.randint(1, 10) if by_request else chance.randint(1_000, 10**6)
    largest = 1 if by_request else limit // chance.choice([2, 10, 100])
    burst = max(1, 60 * largest / limit) + (0 if by_request else 0.02)
    rate, quota, now = Rate(limit), Quota(limit, burst, by_second=by_request), 0.0
    sent, idle = 0, 0.0
    for _ in range(700):
        amount = chance.randint(1, largest)
        pause = chance.uniform(0, 90) if chance.random() < 0.005 else 0
        now, idle = max(now, rate.due(amount)) + pause + chance.uniform(0, 0.01), idle + pause
        rate.take(amount, now)
        assert quota.admits(amount, now)
        sent += amount
    if largest <= limit / 60:
        assert sent >= 0.9 * limit * (now - idle) / 60


def test_tokens_that_come_back_make_no_burst():
    rate = Rate(6_000)
    charges = [rate.take(1_000, at) for at in (0, 11, 22)]
    for charge in charges:
        rate.settle(charge, 10, 23)
    assert rate.due(100) == pytest.approx(23)
    rate.take(100, 23)
    assert rate.due(100) > 24


@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize("method", ["batch", "abatch"])
def test_a_batch_shares_the_limit(clock, method, concurrency):
    graph = graph_of(models=FillingModel(), requests_per_minute=60, model_concurrency=concurrency)
    ended = getattr(graph, method)([{"text": str(n)} for n in range(11)])
    assert len(asyncio.run(ended) if method == "abatch" else ended) == 11
    assert clock.now >= 10


def test_the_rows_of_the_command_line_share_the_limit(clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "pyproject.toml").write_text("[tool.railgraph]\nrequests_per_minute = 6")
    (tmp_path / "rows.csv").write_text("text\na\nb\nc\nd\n")
    source = 'from railgraph import node\n@node(prompt="{{ text }}")\ndef n(text: str) -> str: ...'
    (tmp_path / "paced_flow.py").write_text(source)
    with Loopback(lambda request: "ok") as server, pytest.raises(SystemExit) as ending:
        for name, value in {**server.env, "RAILGRAPH_MODEL": "openai:gpt-test"}.items():
            monkeypatch.setenv(name, value)
        app(["run", "paced_flow.py", "--batch", "rows.csv"], prog_name="railgraph")
    assert (ending.value.code, len(server.requests)) == (0, 4)
    assert 30 <= clock.now < 33


def test_retries_and_repairs_count(clock, asker):
    with Loopback([Fail(500), "no number", {"value": 1}]) as server:
        assert asker(server.openai(), requests_per_minute=1).ask(int) == 1
    assert 120 <= clock.now < 130


@pytest.mark.parametrize(
    ("options", "usage", "counted"),
    [({}, (10, 190), 200), ({}, (900, 2_100), 3_000), ({"max_tokens": 500}, (10, 90), 500)],
)
def test_the_reported_usage_sets_the_pace(clock, sync_asker, options, usage, counted):
    with Loopback(lambda request: Say("ok", usage=usage)) as server:
        node = sync_asker(server.openai(**options), tokens_per_minute=60_000)
        assert [node.ask() for _ in range(5)] == ["ok"] * 5
    assert 0.9 <= 4 * counted / 1_000 / clock.now <= 1


def test_the_tools_are_reserved_for(clock):
    def look(word: str) -> str:
        return word

    look.__doc__ = "Looks a word up. " * 1_000
    agent = Node("work", mode="act", outputs=str, prompt="Go on.", tools=[look])
    with Loopback([Fail(500), calls(("look", {"word": "a"})), "ok"]) as server:
        run(graph_of(agent, models=server.openai(max_tokens=1), tokens_per_minute=60_000))
    assert clock.now > len(look.__doc__) / 4 / 1_000


def test_a_request_above_the_limit_gets_a_minute_to_itself(clock, asker):
    with Loopback(lambda request: Say("ok", usage=(50_000, 1))) as server:
        node = asker(server.openai(), tokens_per_minute=100)
        assert [node.ask(str, "word " * 40_000) for _ in "12"] == ["ok", "ok"]
    assert 60 <= clock.now < 65


@pytest.mark.parametrize(("status", "held"), [(429, 40), (503, 0)])
def test_a_retry_after_holds_back_the_other_callers(clock, status, held):
    with Loopback([Fail(status, retry_after="40"), "ok"]) as server:
        graph = graph_of(models=server.openai(), retries=0)
        with pytest.raises(NodeError):
            run(graph, input={"text": "a"})
        assert run(graph, input={"text": "b"})[echo] == "ok"
    assert clock.now == pytest.approx(held)


def test_the_line_is_served_in_the_order_of_arrival(clock):
    pace, served = pacing.Pace(), []
    pace.restrict(60, None)
    pace.hold(1)
    claims, waiting = [pacing.Claim(pacing.Size()) for _ in range(5)], threading.Barrier(5)

    async def call(claim):
        first = iter([waiting.wait])
        async with pace.turn(claim, ThreadDriver(1), lambda: next(first, int)()):
            served.append((claim, pace.take(claim)))

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda claim: finish(call(claim)), claims[::-1]))
    assert served == [(claim, True) for claim in claims]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_waiting_call_holds_no_slot_and_ends_with_its_run(clock, is_async):
    clock.is_frozen, model = True, ScriptedModel({"": "ok"})

    @node(prompt="Name a word.")
    def word() -> str: ...

    @node(prompt="Again {{ word }}")
    def again(word: str) -> str: ...

    @node(model="free", prompt="Wait for {{ word }}")
    def beside(word: str) -> str: ...

    def fail(prompt):
        assert clock.dozing.acquire(timeout=10)
        raise KeyError("beside")

    models = {"default": model, "free": ScriptedModel([fail])}
    limits = {"requests_per_minute": {"default": 1}, "max_concurrency": 1}
    graph = graph_of(word, again, beside, models=models, **limits)
    with pytest.raises(NodeError, match="KeyError"):
        asyncio.run(arun(graph)) if is_async else run(graph)
    assert len(model.prompts) == 1


def test_a_cancelled_call_leaves_the_line(clock):
    graph = graph_of(models=ScriptedModel({"": "ok"}), requests_per_minute=1)

    async def main():
        await arun(graph, input={"text": "a"})
        clock.is_frozen = True
        waiting = asyncio.create_task(arun(graph, input={"text": "b"}))
        assert await asyncio.to_thread(clock.dozing.acquire, timeout=10)
        waiting.cancel()
        await asyncio.wait([waiting])
        clock.is_frozen = False
        return await arun(graph, input={"text": "c"})

    assert asyncio.run(main())[echo] == "ok"
    assert 60 <= clock.now < 65


def test_a_fan_out_that_is_short_of_slots_is_still_paced(clock):
    each = Node("each", outputs=str, prompt="{{ item }}") | Each(over="texts")
    graph = graph_of(each, models=FillingModel(), requests_per_minute=60, max_concurrency=2)
    ended = graph.batch([{"texts": list("abcde")}] * 3)
    assert [len(one["each"]) for one in ended] == [5, 5, 5]
    assert clock.now >= 14


def test_objects_for_one_model_and_key_share_a_pace():
    with Loopback() as server:
        given = {"cold": server.openai(), "hot": server.openai(temperature=1)}
        models = Models(given, Settings(requests_per_minute={"cold": 5}))
        pace = models.connect("cold").pace
        assert models.connect("hot").pace is models.borrow(server.openai()).pace is pace
        assert not pace.is_open
        assert models.borrow(server.openai(model="other")).pace.is_open
        assert models.borrow(server.openai(api_key="sk-loopback-another-key")).pace is not pace


def test_a_key_that_names_nothing_is_found():
    limits = {"fsat": 1, "fast": 1, "slow": 1, "openai:a": 1, "openai:b": 1}
    models = Models({"default": "openai:a", "slow": "local"}, Settings(tokens_per_minute=limits))
    assert models.problem("fast") is None
    typo, other = models.stray_limits()
    assert typo.startswith("`fsat` in tokens_per_minute") and "did you mean `fast`?" in typo
    assert other.startswith("`openai:b`")


def test_compile_warns_of_such_a_key():
    with pytest.warns(UserWarning, match="`fsat` in requests_per_minute") as caught:
        graph_of(models=FillingModel(), requests_per_minute={"fsat": 1, "fast": 1})
    assert [one.filename for one in caught] == [__file__]
