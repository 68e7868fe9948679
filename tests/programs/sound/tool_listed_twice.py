"""A node lists its tool once."""

from programs.shapes import Verdict

from railgraph import Tool, construct_from_module, node


def look_up(term: str) -> str:
    return f"Nothing on {term}."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=[Tool(look_up, budget=2)],
)
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
