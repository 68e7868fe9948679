"""Measures a hierarchy of agents beside the same one in `deepagents`.

Both use OpenAI's client, and get the same replies from a server on loopback, which has a process
of its own so that its work is not counted. The exit status is 1 if a ratio misses its aim.
"""

import asyncio
import contextlib
import json
import multiprocessing
import re
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from multiprocessing.connection import Connection
from typing import Any

from deepagents import create_deep_agent
from huggingface_hub import hf_hub_download
from langchain_openai import ChatOpenAI
from loopback import KEY, Loopback, Request, Say, calls
from prompt_size import TOKENIZER
from sides.timing import medians
from tokenizers import Tokenizer

from railgraph import Tool
from railgraph.agents import ReactGraph

CHILDREN, WAIT, LONG = 8, 0.2, 50
LEAD, WORKER = "Give each part to a worker.", "Look your part up, and say what you found."
ABOUT = "Looks one part up."


def look_up(part: int) -> str:
    """Look a part up in the catalogue."""
    return f"Part {part} is in stock. " * 10


def reply(request: Request) -> Say:
    """A task gives the number of children, the calls of each, and how long a call takes."""
    task = next(text for role, text in request.messages if role == "user")
    children, lookups, delay = json.loads(re.search(r"\[.*\]", task)[0])
    if not task.startswith("Lead"):
        done = len(request.results)
        asked = [("look_up", {"part": done})] * (done < lookups)
        return calls(*asked, text="" if asked else "It is in stock.", delay=delay)
    if request.results:
        assert request.results == ["It is in stock."] * children, request.results
        return Say("All are in stock.", delay=delay)
    tasks = [task.replace("Lead", f"Part {number}") for number in range(children)]
    if "worker" in request.tools:
        return calls(*(("worker", {"task": one}) for one in tasks), delay=delay)
    theirs = ({"description": one, "subagent_type": "worker"} for one in tasks)
    return calls(*(("task", one) for one in theirs), delay=delay)


def serve(pipe: Connection) -> None:
    with Loopback(reply) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send([request.body for request in server.requests])
            server.requests.clear()


@contextlib.contextmanager
def provider() -> Iterator[tuple[ChatOpenAI, Callable[[], list[dict[str, Any]]]]]:
    """A client, and a function that gives the requests since it was last called."""
    near, far = multiprocessing.Pipe()
    process = multiprocessing.Process(target=serve, args=(far,), daemon=True)
    process.start()

    def sent() -> list[dict[str, Any]]:
        near.send(True)
        return near.recv()

    yield ChatOpenAI(model="gpt-test", api_key=KEY, base_url=f"{near.recv()}/v1"), sent
    near.send(False)
    process.join()


def graphs(model: ChatOpenAI) -> list[Any]:
    worker = ReactGraph(
        name="worker",
        description=ABOUT,
        message_system=WORKER,
        tools=[Tool(look_up, effect="read")],
        max_iterations=LONG + 1,
    )
    ours = ReactGraph(name="lead", message_system=LEAD).compile_as_root([worker], models=model)
    child = {"name": "worker", "description": ABOUT, "system_prompt": WORKER, "tools": [look_up]}
    theirs = create_deep_agent(model=model, system_prompt=LEAD, subagents=[child])
    # By default it would have only six threads on two cores.
    return [ours, theirs.with_config(max_concurrency=32)]


def sides(both: list[Any], *shape: float) -> dict[str, list[Callable[[], object]]]:
    given, loop = {"messages": [("user", f"Lead {json.dumps(shape)}")]}, asyncio.get_event_loop()

    def checked(state: dict[str, Any]) -> None:
        assert state["messages"][-1].text == "All are in stock."

    return {
        "invoke": [lambda g=g: checked(g.invoke(given)) for g in both],
        "ainvoke": [lambda g=g: checked(loop.run_until_complete(g.ainvoke(given))) for g in both],
    }


def wall_time(both: list[Any]) -> bool:
    ideal, ratios = 4 * WAIT, []
    print(
        f"\n{CHILDREN} children of two calls, {WAIT * 1e3:.0f} ms a call (aim: at most 1.2 times)"
    )
    for name, pair in sides(both, CHILDREN, 1, WAIT).items():
        a, b = (one / ideal for one in medians(9, time.perf_counter, *pair))
        print(f"  {name:8} {a:.2f} times the ideal {ideal * 1e3:.0f} ms   deepagents {b:.2f} times")
        ratios.append(a)
    return max(ratios) <= 1.2


def cpu_per_turn(both: list[Any]) -> bool:
    print("\nCPU per turn, with the client's own (aim: at most that of deepagents)")
    ratios = []
    for children, lookups in ((CHILDREN, 1), (1, LONG)):
        turns = 2 + children * (lookups + 1)
        for name, pair in sides(both, children, lookups, 0).items():
            a, b = (one / turns * 1e3 for one in medians(9, time.process_time, *pair))
            print(
                f"  {children} of {lookups + 1:2} turns, {name:8} {a:4.1f} ms   "
                f"deepagents {b:4.1f} ms, {a / b:.2f} times"
            )
            ratios.append(a / b)
    return max(ratios) <= 1


def prompt_tokens(both: list[Any], sent: Callable[[], list[dict[str, Any]]]) -> bool:
    tokenizer, counts = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json")), []

    def count(part: object) -> int:
        return len(tokenizer.encode(json.dumps(part, separators=(",", ":"))).ids)

    sent()
    for side in sides(both, CHILDREN, 1, 0)["invoke"]:
        side()
        bodies = sent()
        assert len(bodies) == 2 + 2 * CHILDREN
        counts.append([sum(count(body[key]) for body in bodies) for key in ("messages", "tools")])
    print(f"\nPrompt tokens, {CHILDREN} children (deepagents also offers its tools for files)")
    for name, a, b in zip(("messages", "tools"), *counts, strict=True):
        print(f"  {name:8} {a:6,}   deepagents {b:6,}, {a / b:.2f} times")
    return sum(counts[0]) <= sum(counts[1])


if __name__ == "__main__":
    print(f"deepagents {version('deepagents')}, LangGraph {version('langgraph')}")
    asyncio.set_event_loop(asyncio.new_event_loop())
    with provider() as (client, requests):
        pair = graphs(client)
        met = [wall_time(pair), cpu_per_turn(pair), prompt_tokens(pair, requests)]
    sys.exit(0 if all(met) else 1)
