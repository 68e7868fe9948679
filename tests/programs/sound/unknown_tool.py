"""A tool is named by a string, and found in the module."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


def look_up(term: str) -> str:
    return f"Nothing on {term}."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=["look_up"],
)
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
