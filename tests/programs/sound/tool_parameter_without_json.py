"""A value that JSON cannot carry comes from the tool's config."""

from programs.shapes import Verdict

from railgraph import Tool, construct_from_module, node


class Index:
    pass


def look_up(term: str, index: Index) -> str:
    return f"Nothing on {term}."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=[Tool(look_up, config={"index": Index()})],
)
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
