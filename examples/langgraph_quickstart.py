"""A SchemaRouter as one node of a hand-written StateGraph, run sync and async."""

import asyncio
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph

from railgraph.integrations import to_langgraph_node
from railgraph.router import SchemaRouter

CITIES = {
    "Seoul": {"celsius": 3, "sky": "clear", "zone": "Asia/Seoul"},
    "Lima": {"celsius": 24, "sky": "cloudy", "zone": "America/Lima"},
}


def get_weather(city: str) -> dict[str, object]:
    """The current weather in a city."""
    return {"city": city, "celsius": CITIES[city]["celsius"], "sky": CITIES[city]["sky"]}


def get_time_zone(city: str) -> str:
    """The time zone of a city."""
    return str(CITIES[city]["zone"])


class State(TypedDict, total=False):
    query: str
    arguments: dict[str, Any]
    schemarouter_results: list[dict[str, Any]]


router = SchemaRouter()
router.add_function(get_weather, effect="read")
router.add_function(get_time_zone, effect="read")

builder = StateGraph(State)
builder.add_node("schema_router", to_langgraph_node(router))
builder.add_edge(START, "schema_router")
builder.add_edge("schema_router", END)
graph = builder.compile()

if __name__ == "__main__":
    request: State = {"query": "current weather", "arguments": {"city": "Seoul"}}
    print("sync: ", graph.invoke(request)["schemarouter_results"])
    print("async:", asyncio.run(graph.ainvoke(request))["schemarouter_results"])
