"""A model would have to give a tool a value that JSON cannot carry."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


class Index:
    pass


def look_up(term: str, index: Index) -> str:
    return f"Nothing on {term}."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=[look_up],  # error: bad-tool
)
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
