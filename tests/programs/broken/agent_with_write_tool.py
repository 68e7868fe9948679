"""An agent node lists a tool that writes."""

from programs.shapes import Verdict

from railgraph import Tool, construct_from_module, node


def file_report(text: str) -> str:
    return "Filed."


@node(
    mode="agent",
    prompt="Judge the manual.",
    model="fast",
    tools=[Tool(file_report, effect="write")],  # error: agent-writes
)
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
