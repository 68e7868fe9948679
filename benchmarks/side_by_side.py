"""Measures railgraph beside the same graphs written by hand in LangGraph.

Both sides take turns within one process, so the ratios hold where the times themselves do not.
The exit status is 1 if a ratio misses its aim.
"""

import asyncio
import contextlib
import gc
import math
import operator
import os
import platform
import sqlite3
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from pydantic import BaseModel

from railgraph import Construct, Each, ForwardConstruct, Node, arun, compile, node, run
from railgraph.engine.compiler import check

ITEMS, WAIT = 64, 0.1


class Note(BaseModel):
    text: str
    hops: int


FIRST = Note(text="a line of text", hops=0)


def chain_functions(length: int) -> list[Callable[..., Note]]:
    """`length` typed functions, each of which names the one before it."""
    names = ["first", *(f"step{number}" for number in range(length))]
    scope: dict[str, Any] = {"Note": Note}
    for before, name in zip(names, names[1:], strict=False):  # noqa: RUF007
        body = f"return Note(text={before}.text, hops={before}.hops + 1)"
        exec(f"def {name}({before}: Note) -> Note: {body}", scope)
    return [scope[name] for name in names[1:]]


def our_chain(functions: list[Callable[..., Note]]) -> Any:
    return compile(Construct("chain", nodes=[node(function) for function in functions]))


def hand_chain(functions: list[Callable[..., Note]], *, one_key: bool = False) -> Any:
    """The same graph, with a state key for each node; or the leanest one, with a single key."""
    keys = ["first", *("first" if one_key else function.__name__ for function in functions)]
    graph = StateGraph(TypedDict("State", dict.fromkeys(keys, Note), total=False))
    last = START

    def adapted(function: Callable[..., Note], reads: str, writes: str) -> Any:
        return lambda state: {writes: function(state[reads])}

    for function, reads, writes in zip(functions, keys, keys[1:], strict=False):
        graph.add_node(function.__name__, adapted(function, reads, writes))
        graph.add_edge(last, function.__name__)
        last = function.__name__
    return graph.add_edge(last, END).compile()


def medians(rounds: int, clock: Callable[[], float], *sides: Callable[[], object]) -> list[float]:
    """The median time of each side, after one round to warm up."""
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds + 1):
        for side, taken in zip(sides, times, strict=True):
            gc.collect()
            start = clock()
            side()
            taken.append(clock() - start)
    return [statistics.median(taken[1:]) for taken in times]


def cpu_per_node() -> bool:
    functions, given = chain_functions(50), {"first": FIRST}
    ours, same, lean = (
        our_chain(functions),
        hand_chain(functions),
        hand_chain(functions, one_key=True),
    )
    assert run(ours, given)["step49"] == same.invoke(given)["step49"] == lean.invoke(given)["first"]
    loop = asyncio.new_event_loop()
    sides = {
        "run": (lambda: run(ours, given), lambda graph: graph.invoke(given)),
        "invoke": (lambda: ours.invoke(given), lambda graph: graph.invoke(given)),
        "arun": (
            lambda: loop.run_until_complete(arun(ours, given)),
            lambda graph: loop.run_until_complete(graph.ainvoke(given)),
        ),
    }
    print("\nCPU per node, chain of 50 (aim: at most 1.5 times)")
    ratios = []
    for name, (mine, theirs) in sides.items():
        a, b, c = medians(
            40, time.process_time, mine, lambda t=theirs: t(same), lambda t=theirs: t(lean)
        )
        ratios += [a / b, a / c]
        print(
            f"  {name:7} {a / 50 * 1e6:4.0f} us   by hand {b / 50 * 1e6:4.0f} us, {a / b:.2f} times"
            f"   by hand with one key {c / 50 * 1e6:4.0f} us, {a / c:.2f} times"
        )
    return max(ratios) <= 1.5


def hop(note: Note) -> Note:
    return Note(text=note.text, hops=note.hops + 1)


class Hopping(ForwardConstruct):
    step = Node(fn=hop)

    def forward(self, first: Note) -> Note:
        while first.hops < 50:
            first = self.step(first)
        return first


def cpu_per_call() -> bool:
    class State(TypedDict):
        first: Note

    hand = StateGraph(State).add_node("hop", lambda state: {"first": hop(state["first"])})
    hand.add_conditional_edges("hop", lambda state: "hop" if state["first"].hops < 50 else END)
    theirs, ours, given = (
        hand.add_edge(START, "hop").compile(),
        compile(Hopping()),
        {"first": FIRST},
    )
    assert run(ours, given)["output"] == theirs.invoke(given)["first"]
    a, b = medians(40, time.process_time, lambda: run(ours, given), lambda: theirs.invoke(given))
    print("\nCPU per call, a `while` of 50 in forward() (aim: at most 1.5 times)")
    print(f"  run     {a / 50 * 1e6:4.0f} us   by hand {b / 50 * 1e6:4.0f} us, {a / b:.2f} times")
    return a / b <= 1.5


def compile_time() -> bool:
    print("\nCompile time, chain (aim: our share, all but StateGraph.compile, is linear)")
    shares = []
    for length in (100, 1000):
        functions = chain_functions(length)
        builder = our_chain(functions).builder
        total, hand, langgraph, checking = medians(
            7,
            time.process_time,
            lambda f=functions: our_chain(f),
            lambda f=functions: hand_chain(f),
            builder.compile,
            lambda f=functions: check(Construct("chain", nodes=[node(one) for one in f])),
        )
        shares.append((total - langgraph) / length)
        print(
            f"  {length:5} nodes {total * 1e3:5.0f} ms   by hand {hand * 1e3:5.0f} ms, "
            f"{total / hand:.2f} times   our share {shares[-1] * 1e6:4.0f} us a node, "
            f"of which checking {checking / length * 1e6:4.0f}"
        )
    print(f"  our share for a node at 1,000 is {shares[1] / shares[0]:.2f} times that at 100")
    return shares[1] / shares[0] < 1.5


def wait(item: int) -> int:
    time.sleep(WAIT)
    return item


def hand_fan_out() -> Any:
    class State(TypedDict):
        items: list[int]
        done: Annotated[list[int], operator.add]

    graph = StateGraph(State).add_node("wait", lambda item: {"done": [wait(item)]})
    graph.add_conditional_edges(START, lambda s: [Send("wait", item) for item in s["items"]])
    return graph.compile()


def fan_out() -> bool:
    print(
        f"\n{ITEMS} sync items that each wait {WAIT * 1e3:.0f} ms (aim: under 1.5 times the ideal)"
    )
    given, hand = {"items": list(range(ITEMS))}, hand_fan_out()
    pipeline = Construct("wide", nodes=[Node("wait", fn=wait) | Each("items")])
    ratios = []
    for limit in (8, 32, 64):
        ours = compile(pipeline, max_concurrency=limit)
        assert run(ours, given)["wait"] == given["items"]
        ideal = math.ceil(ITEMS / limit) * WAIT
        sync, looped, theirs = medians(
            3,
            time.perf_counter,
            lambda g=ours: run(g, given),
            lambda g=ours: asyncio.run(arun(g, given)),
            lambda n=limit: hand.invoke(given, {"max_concurrency": n}),
        )
        ratios += [sync / ideal, looped / ideal]
        print(
            f"  limit {limit:2}: run {sync / ideal:.2f}, arun {looped / ideal:.2f}, "
            f"by hand {theirs / ideal:.2f} times the ideal {ideal * 1e3:.0f} ms"
        )
    ours = compile(pipeline)
    a, b = medians(3, time.perf_counter, lambda: run(ours, given), lambda: hand.invoke(given))
    print(f"  with no limit given: {a * 1e3:.0f} ms, by hand {b * 1e3:.0f} ms, {a / b:.2f} times")
    return max(ratios) < 1.5


def stored_steps() -> bool:
    """Both sides flush each step to disk before the next begins."""
    steps, size = 100, 10_000

    def named(number: int) -> Callable[..., Note]:
        def step(note: Note) -> Note:
            return Note(text=os.urandom(size // 2).hex(), hops=note.hops + 1)

        step.__name__ = f"step{number}"
        return step

    functions, given = [named(number) for number in range(steps)], {"first": FIRST}
    with tempfile.TemporaryDirectory(dir=".") as folder:
        files = [Path(folder, name) for name in ("ours.db", "hand.db")]
        nodes = [Node(one.__name__, fn=one) for one in functions]
        ours = compile(Construct("chain", nodes=nodes), db=files[0])
        connection = sqlite3.connect(files[1], check_same_thread=False)
        serde = JsonPlusSerializer(allowed_msgpack_modules=[(__name__, "Note")])
        hand = hand_chain(functions).builder.compile(SqliteSaver(connection, serde=serde))

        def by_hand() -> object:
            thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
            return hand.invoke(given, thread, durability="sync")

        a, b = medians(4, time.perf_counter, lambda: run(ours, FIRST), by_hand)
        connection.close()
        stored = [_bytes_in(file) / (5 * steps * size) for file in files]
    print(f"\nStored steps, chain of {steps} with {size // 1000} kB each, in SQLite")
    a, b = a / steps * 1e3, b / steps * 1e3
    print(f"  a step  {a:4.1f} ms   by hand {b:4.1f} ms, {a / b:.2f} times")
    print(f"  on disk {stored[0]:4.1f} times the payload (aim: 3)   by hand {stored[1]:.1f} times")
    return stored[0] <= 3


def _bytes_in(file: Path) -> int:
    with contextlib.closing(sqlite3.connect(file)) as connection:
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return connection.execute(pages).fetchone()[0]


if __name__ == "__main__":
    print(
        f"Python {platform.python_version()}, LangGraph {version('langgraph')}, "
        f"{os.cpu_count()} cores, {platform.machine()}"
    )
    measures = (cpu_per_node, cpu_per_call, compile_time, fan_out, stored_steps)
    met = [measure() for measure in measures]
    sys.exit(0 if all(met) else 1)
