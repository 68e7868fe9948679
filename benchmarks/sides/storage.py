"""Bytes in SQLite, times the payload

The payload is what the steps, or the agent's tool, gave. The size of a new, empty database counts.
"""

import contextlib
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from railgraph import Construct, compile, node, run
from railgraph.agents import BaseContext, ReactGraph
from sides import chains
from sides.figures import Figure

SIZE, RESULT = 10_000, 2_000
AIM, GROWTH = 3, 1.1


def bytes_after(work: Callable[[Path], object]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        work(file := Path(folder, "runs.db"))
        with contextlib.closing(sqlite3.connect(file)) as connection:
            pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return connection.execute(pages).fetchone()[0]


def bytes_by_hand(make: Callable[[SqliteSaver], Any], given: Any = chains.GIVEN) -> int:
    def work(file: Path) -> None:
        with contextlib.closing(sqlite3.connect(file, check_same_thread=False)) as connection:
            chains.stored_by_hand(make(SqliteSaver(connection, serde=chains.SERDE)), given)

    return bytes_after(work)


def chain() -> Iterator[Figure]:
    def ours(steps: int) -> float:
        functions = chains.chain_functions(steps, SIZE)
        stored = bytes_after(lambda file: run(chains.our_chain(functions, db=file), chains.GIVEN))
        return stored / (steps * SIZE)

    def by_hand(steps: int, *, one_key: bool) -> float:
        functions = chains.chain_functions(steps, SIZE)
        stored = bytes_by_hand(lambda saver: chains.hand_chain(functions, saver, one_key=one_key))
        return stored / (steps * SIZE)

    short = ours(100)
    detail = f"by hand with one key {by_hand(100, one_key=True):.2f}"
    yield Figure("100 steps of 10 kB", short, by_hand(100, one_key=False), AIM, detail)
    # With a key for each node, the graph by hand would write gigabytes.
    detail = f"by hand with one key {by_hand(1000, one_key=True):.2f}"
    yield Figure("1,000 steps of 10 kB", ours(1000), None, min(AIM, GROWTH * short), detail)


def read_page(number: int) -> str:
    """Read one page."""
    return chains.fresh_text(RESULT)


class Reader(BaseChatModel):
    """Asks for one page after another, and then says that it is done."""

    pages: int
    turn: int = 0

    @property
    def _llm_type(self) -> str:
        return "reader"

    def bind_tools(self, tools: Any, **_: Any) -> Any:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        self.turn += 1
        call = {"name": "read_page", "args": {"number": self.turn}, "id": f"call_{self.turn}"}
        message = (
            AIMessage("", tool_calls=[call]) if self.turn <= self.pages else AIMessage("Done.")
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


@node(mode="agent", tools=[read_page], prompt="{{ task }}")
def reading(task: str) -> str: ...


def as_node(model: Reader, file: Path) -> None:
    graph = compile(Construct("desk", nodes=[reading]), models=model, db=file, max_turns=1000)
    assert len(run(graph, {"task": "Read it all."}).tool_calls) == model.pages


class Librarian(ReactGraph):
    tools = (read_page,)
    max_iterations = 1000


def as_class(model: Reader, file: Path) -> None:
    graph = Librarian().compile_as_root(db=file, max_model_calls=1000)
    result = run(graph, "Read it all.", context=BaseContext(model=model))
    assert len(result.tool_calls) == model.pages


def hand_agent(model: Reader, saver: SqliteSaver) -> Any:
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([read_page]))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile(saver)


def agents() -> Iterator[Figure]:
    def ours(agent: Callable[[Reader, Path], None], turns: int) -> float:
        return bytes_after(lambda file: agent(Reader(pages=turns), file)) / (turns * RESULT)

    def by_hand(turns: int) -> float:
        given = {"messages": ["Read it all."]}
        stored = bytes_by_hand(lambda saver: hand_agent(Reader(pages=turns), saver), given)
        return stored / (turns * RESULT)

    few, many = by_hand(50), by_hand(200)
    for name, agent in (("node", as_node), ("class", as_class)):
        short = ours(agent, 50)
        detail = f"at 50 turns {short:.2f}, by hand {few:.2f}"
        yield Figure(f"agent {name}, 200 turns", ours(agent, 200), many, GROWTH * short, detail)


def measure() -> Iterator[Figure]:
    yield from chain()
    yield from agents()
