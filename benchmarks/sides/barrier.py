"""Wall time, times the critical path

The critical path is the slowest chain of calls that depend on one another, with no time for
anything else. Latencies are log-normal, and both sides get the same ones.
"""

import asyncio
import math
import operator
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send

from railgraph import Construct, ForwardConstruct, arun, compile, node, run
from sides.figures import Figure
from sides.webs import Sleeper, Web, hand_web, our_web, random_web

GRAPHS, NODES, ITEMS, DRAWS = 11, 20, 8, 5
MEDIAN, SIGMA = 0.07, 1.0
AIM = 1.10
TOPIC = {"topic": "tides"}
WIDE = {"max_concurrency": 32}
"""railgraph's default. LangGraph's own pool has only four threads more than there are cores."""

Sides = dict[str, Callable[[], Any]]
Case = tuple[float, Sides]


def latencies(chance: random.Random, names: Iterable[str]) -> dict[str, float]:
    return {name: chance.lognormvariate(math.log(MEDIAN), SIGMA) for name in names}


def critical_path(web: Web, latency: dict[str, float]) -> float:
    ends = {"topic": 0.0}
    for name, reads in web.items():
        ends[name] = latency[name] + max(ends[one] for one in reads)
    return max(ends.values())


def random_graph(chance: random.Random) -> Case:
    web = random_web(chance, NODES)
    latency = latencies(chance, web)
    model = Sleeper(latency=latency.__getitem__)
    ours = our_web(web, model)
    hand, ahand = hand_web(web, model.invoke), hand_web(web, model.ainvoke)

    def outputs(result: Any) -> list[str]:
        return [result[name] for name in web]

    return critical_path(web, latency), {
        "run": lambda: outputs(run(ours, TOPIC)),
        "invoke": lambda: outputs(ours.invoke(TOPIC)),
        "arun": lambda: outputs(asyncio.run(arun(ours, TOPIC))),
        "run_ahead=False": lambda: outputs(run(ours, TOPIC, run_ahead=False)),
        "by hand": lambda: outputs(hand.invoke(TOPIC, WIDE)),
        "by hand, async": lambda: outputs(asyncio.run(ahand.ainvoke(TOPIC))),
    }


@node(map_over="items", prompt="draft {{ item }}")
def drafts(item: str) -> str: ...


@node(map_over="drafts", prompt="check {{ draft }}")
def checks(draft: str) -> str: ...


def hand_fan_outs(model: Sleeper) -> Any:
    class State(TypedDict):
        items: list[str]
        drafts: Annotated[list[str], operator.add]
        checks: Annotated[list[str], operator.add]

    graph = StateGraph(State).add_node("gather", lambda state: {})
    graph.add_node("draft", lambda one: {"drafts": [model.invoke(f"draft {one}").content]})
    graph.add_node("check", lambda one: {"checks": [model.invoke(f"check {one}").content]})
    graph.add_conditional_edges(START, lambda s: [Send("draft", one) for one in s["items"]])
    graph.add_conditional_edges("gather", lambda s: [Send("check", one) for one in s["drafts"]])
    return graph.add_edge("draft", "gather").compile()


def chained_fan_outs(chance: random.Random) -> Case:
    given = {"items": [str(number) for number in range(ITEMS)]}
    paths = [(f"draft {item}", f"check draft {item}") for item in given["items"]]
    latency = latencies(chance, (call for path in paths for call in path))
    model = Sleeper(latency=latency.__getitem__)
    ours = compile(Construct("chained", nodes=[drafts, checks]), models=model)
    hand = hand_fan_outs(model)
    return max(sum(latency[call] for call in path) for path in paths), {
        "run": lambda: run(ours, given)["checks"],
        "by hand": lambda: hand.invoke(given, WIDE)["checks"],
    }


@node(prompt="{{ lead }}\n{{ text }}")
def ask(lead: str, text: str) -> str: ...


class Debate(ForwardConstruct):
    def forward(self, topic: str) -> str:
        pro = ask("pro", topic)
        con = ask("con", topic)
        facts = ask("facts", topic)
        against_pro = ask("against_pro", pro)
        against_con = ask("against_con", con)
        return ask("verdict", f"{against_pro}\n{against_con}\n{facts}")


DEBATE = {
    **{name: ["topic"] for name in ("pro", "con", "facts")},
    "against_pro": ["pro"],
    "against_con": ["con"],
    "verdict": ["against_pro", "against_con", "facts"],
}


def independent_calls(chance: random.Random) -> Case:
    latency = latencies(chance, DEBATE)
    model = Sleeper(latency=latency.__getitem__)
    ours, hand = compile(Debate(), models=model), hand_web(DEBATE, model.invoke)
    return critical_path(DEBATE, latency), {
        "run": lambda: run(ours, TOPIC)["output"],
        "by hand": lambda: hand.invoke(TOPIC, WIDE)["verdict"],
    }


def ratios_of(make: Callable[[random.Random], Case], count: int) -> dict[str, list[float]]:
    ratios: dict[str, list[float]] = {}
    for seed in range(count):
        ideal, sides = make(random.Random(seed))
        results = []
        for name, side in sides.items():
            start = time.perf_counter()
            results.append(side())
            ratios.setdefault(name, []).append((time.perf_counter() - start) / ideal)
        assert all(result == results[0] for result in results)
    return ratios


def figure(label: str, ours: list[float], by_hand: list[float], aim: float | None) -> Figure:
    worst = f"worst {max(ours):.2f}, by hand {max(by_hand):.2f}"
    return Figure(label, statistics.median(ours), statistics.median(by_hand), aim, worst)


def measure() -> Iterator[Figure]:
    found = ratios_of(random_graph, GRAPHS)
    for way in ("run", "invoke", "arun", "run_ahead=False"):
        by_hand = found["by hand, async" if way == "arun" else "by hand"]
        aim = None if way == "run_ahead=False" else AIM
        yield figure(f"{NODES} nodes, {way}", found[way], by_hand, aim)
    for label, make in (("chained fan-outs", chained_fan_outs), ("forward()", independent_calls)):
        found = ratios_of(make, DRAWS)
        yield figure(label, found["run"], found["by hand"], AIM)
