"""A chain of typed functions, as a railgraph pipeline and as a graph written by hand."""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypedDict

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel

from railgraph import Construct, compile, node


class Note(BaseModel):
    text: str
    hops: int


GIVEN = {"first": Note(text="a line of text", hops=0)}
SERDE = JsonPlusSerializer(allowed_msgpack_modules=[(__name__, "Note")])
Functions = list[Callable[..., Note]]


def fresh_text(size: int) -> str:
    """No two are alike, so none can be stored as a reference to another."""
    return os.urandom(size // 2).hex()


def chain_functions(length: int, size: int = 0) -> Functions:
    """Each names the one before it. With a `size`, each gives a new text of that many bytes."""
    names = ["first", *(f"step{number}" for number in range(length))]
    scope: dict[str, Any] = {"Note": Note, "fresh_text": fresh_text}
    for before, name in pairwise(names):
        text = f"fresh_text({size})" if size else f"{before}.text"
        body = f"return Note(text={text}, hops={before}.hops + 1)"
        exec(f"def {name}({before}: Note) -> Note: {body}", scope)
    return [scope[name] for name in names[1:]]


def our_chain(functions: Functions, **options: Any) -> Any:
    return compile(Construct("chain", nodes=[node(one) for one in functions]), **options)


def hand_chain(functions: Functions, saver: Any = None, *, one_key: bool = False) -> Any:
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
    return graph.add_edge(last, END).compile(saver)


def stored_by_hand(graph: Any, given: Any = GIVEN) -> Any:
    """A new run, each step of which is stored before the next begins."""
    config = {"configurable": {"thread_id": fresh_text(12)}, "recursion_limit": 10_000}
    return graph.invoke(given, config, durability="sync")
