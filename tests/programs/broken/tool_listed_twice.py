"""A node lists one tool twice."""

from programs.shapes import Verdict

from railgraph import Tool, construct_from_module, node


def look_up(term: str) -> str:
    return f"Nothing on {term}."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=[look_up, Tool(look_up, budget=2)],  # error: bad-tool
)
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
