"""Identical calls that are under way at once."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from loopback import Fail, Loopback, Say

from railgraph import Each, Failure, Node, arun, node, run
from railgraph.engine.caching import flights
from railgraph.runs import cache
from railgraph.runs.database import Database

ASK = Node("ask", prompt="About {{ topic }}", outputs=str)
TOPIC = {"topic": "owls"}


def each(**options):
    return Node("each", prompt="On {{ item }}", outputs=str) | Each("words", **options)


def test_runs_on_threads_and_loops_make_one_call(build, db):
    together = threading.Barrier(6)

    def one(number):
        graph = graphs[number % 3]
        together.wait()
        return asyncio.run(arun(graph, TOPIC)) if number % 2 else run(graph, TOPIC)

    with Loopback(lambda request: Say("once", delay=0.3)) as server, ThreadPoolExecutor(6) as pool:
        graphs = [build(ASK, models=server.openai(), db=db) for _ in range(3)]
        results = list(pool.map(one, range(6)))
    assert len(server.requests) == 1 and {one["ask"] for one in results} == {"once"}
    assert sum(one.usage.saved_tokens for one in results) == 5 * 15


def test_a_call_is_shared_though_the_cache_has_no_room_for_it(build, file, go):
    cache.set_limit(Database(file), 0)
    with Loopback(lambda request: Say("once", delay=0.5)) as server:
        result = go(build(each(), models=server.openai()), {"words": ["a"] * 4})
    assert (result["each"], len(server.requests)) == (["once"] * 4, 1)
    assert cache.totals(Database(file)).entries == 0


def test_when_the_first_fails_the_next_makes_the_call(build, go):
    with Loopback([Fail(400), "second"]) as server:
        graph = build(each(on_error="collect"), models=server.openai())
        outputs = go(graph, {"words": ["a"] * 5})["each"]
    assert outputs.count("second") == 4 and sum(isinstance(o, Failure) for o in outputs) == 1


def test_when_the_first_is_cancelled_the_next_makes_the_call(build):
    asked = threading.Event()

    def stall(request):
        asked.set()
        return Say("never", delay=60)

    async def main(graph):
        first = asyncio.create_task(arun(graph, TOPIC))
        await asyncio.to_thread(asked.wait)
        second = asyncio.create_task(arun(graph, TOPIC))
        await asyncio.sleep(0.1)
        first.cancel()
        return await second

    with Loopback([stall, "second"]) as server:
        assert asyncio.run(main(build(ASK, models=server.openai())))["ask"] == "second"


def test_one_slot_is_enough(build, go):
    other = Node("other", prompt="On {{ item }}", outputs=str, inputs=[]) | Each("words")
    result = go(build(each(), other, max_concurrency=1), {"words": [*"abab"]})
    assert result["each"] == result["other"] and result.usage.calls == 2


def test_a_run_inside_a_node_does_not_wait_for_a_call_that_needs_its_slot(build):
    ask = Node("ask", prompt="Say hello", outputs=str, inputs=[])
    inner, has_slot = build(ask, timeout=600), threading.Event()

    @node
    def outer() -> str:
        has_slot.set()
        while not flights._flights:
            time.sleep(0.01)
        return run(inner)["ask"]

    class Late(str):
        """Holds up the rendering of a prompt, which takes no slot."""

        def upper(self):
            has_slot.wait()
            return "hello"

    hello = Late()

    @node(prompt="Say {{ word.upper() }}")
    def late(word: object = hello) -> str: ...

    result = run(build(outer, late, max_concurrency=1))
    assert (result["outer"], result["late"]) == ("answer 1", "answer 2")
