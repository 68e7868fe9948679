"""A think node lists tools, which it cannot call."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


def look_up(term: str) -> str:
    return f"Nothing on {term}."


@node(
    mode="think",
    prompt="Judge the manual.",
    model="fast",
    tools=[look_up],  # error: bad-option
)
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
