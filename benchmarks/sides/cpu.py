"""CPU for 50 scripted nodes, times by hand

The graph by hand has a state key for each node, as railgraph's does, or just one key. It neither
copies nor validates its values.
"""

import asyncio
import contextlib
import functools
import time
from collections.abc import Iterator
from typing import TypedDict

from langgraph.graph import END, START, StateGraph

from railgraph import ForwardConstruct, Node, arun, compile, run
from sides.chains import GIVEN, Note, chain_functions, hand_chain, our_chain
from sides.figures import Figure
from sides.timing import medians

LENGTH, ROUNDS = 50, 40


def hop(note: Note) -> Note:
    return Note(text=note.text, hops=note.hops + 1)


class Hopping(ForwardConstruct):
    step = Node(fn=hop)

    def forward(self, first: Note) -> Note:
        while first.hops < LENGTH:
            first = self.step(first)
        return first


def figure(label: str, ours: float, by_hand: float, aim: float, is_charted: bool = True) -> Figure:
    detail = f"{ours / LENGTH * 1e6:.0f} us a node, by hand {by_hand / LENGTH * 1e6:.0f}"
    return Figure(label, ours / by_hand, 1, aim, detail, is_charted)


def chain() -> Iterator[Figure]:
    functions = chain_functions(LENGTH)
    ours, same = our_chain(functions), hand_chain(functions)
    lean, last = hand_chain(functions, one_key=True), functions[-1].__name__
    assert run(ours, GIVEN)[last] == same.invoke(GIVEN)[last] == lean.invoke(GIVEN)["first"]
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        ways = {
            "run": (lambda: run(ours, GIVEN), lambda graph: graph.invoke(GIVEN), 1.25),
            "invoke": (lambda: ours.invoke(GIVEN), lambda graph: graph.invoke(GIVEN), 1.5),
            "arun": (
                lambda: loop.run_until_complete(arun(ours, GIVEN)),
                lambda graph: loop.run_until_complete(graph.ainvoke(GIVEN)),
                1.5,
            ),
        }
        for way, (mine, theirs, aim) in ways.items():
            by_hand = (functools.partial(theirs, graph) for graph in (same, lean))
            a, b, c = medians(ROUNDS, time.process_time, mine, *by_hand)
            yield figure(way, a, b, aim)
            yield figure(f"{way}, beside one key", a, c, aim, way == "run")


def forward_loop() -> Figure:
    class State(TypedDict):
        first: Note

    hand = StateGraph(State).add_node("hop", lambda state: {"first": hop(state["first"])})
    hand.add_conditional_edges("hop", lambda state: "hop" if state["first"].hops < LENGTH else END)
    theirs, ours = hand.add_edge(START, "hop").compile(), compile(Hopping())
    assert run(ours, GIVEN)["output"] == theirs.invoke(GIVEN)["first"]
    a, b = medians(
        ROUNDS, time.process_time, lambda: run(ours, GIVEN), lambda: theirs.invoke(GIVEN)
    )
    return figure("a while in forward()", a, b, 1.5)


def measure() -> Iterator[Figure]:
    yield from chain()
    yield forward_loop()
