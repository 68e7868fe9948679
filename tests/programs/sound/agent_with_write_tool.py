"""An act node may write."""

from programs.shapes import Verdict

from railgraph import Tool, construct_from_module, node


def file_report(text: str) -> str:
    return "Filed."


@node(
    mode="act",
    prompt="Judge the manual.",
    model="fast",
    tools=[Tool(file_report, effect="write")],
)
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
