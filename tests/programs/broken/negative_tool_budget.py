"""A tool's budget is below zero."""

from programs.shapes import Verdict

from railgraph import Tool, construct_from_module, node


def look_up(term: str) -> str:
    return f"Nothing on {term}."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=[Tool(look_up, budget=-1)],  # error: bad-tool
)
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
