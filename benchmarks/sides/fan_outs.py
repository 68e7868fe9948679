"""One function over a list, as a railgraph pipeline and through `Send` by hand."""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send

from railgraph import Construct, Each, Node, compile


def our_fan_out(function: Callable[[int], int], **options: Any) -> Any:
    return compile(Construct("wide", nodes=[Node("done", fn=function) | Each("items")]), **options)


def hand_fan_out(function: Callable[[int], int]) -> Any:
    class State(TypedDict):
        items: list[int]
        done: Annotated[list[int], operator.add]

    graph = StateGraph(State).add_node("one", lambda item: {"done": [function(item)]})
    graph.add_conditional_edges(START, lambda s: [Send("one", item) for item in s["items"]])
    return graph.compile()
