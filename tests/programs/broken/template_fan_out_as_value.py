"""The prompt takes a keyed fan-out for one result."""

from programs.shapes import OUTLINE, Outline, Section, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(prompt="Judge {{ section }}", model="fast", map_over="outline.sections", map_key="title")
def checks(section: Section) -> Verdict: ...


PROMPT = "Sum up {{ checks.reason }}"


@node(prompt=PROMPT, model="fast")  # error: fan-out-as-value
def overall(checks: dict[str, Verdict]) -> Verdict: ...


pipeline = construct_from_module(__name__)
