"""A key of a tool's config goes to the parameter of its name."""

from programs.shapes import Verdict

from railgraph import Tool, construct_from_module, node


def look_up(term: str, language: str = "de") -> str:
    return f"Nothing on {term} in {language}."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=[Tool(look_up, config={"language": "en"})],
)
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
