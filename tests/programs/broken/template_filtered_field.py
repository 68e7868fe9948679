"""A wrong field, reached through filters and a variable."""

from programs.shapes import OUTLINE, Outline, Section, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(prompt="Judge {{ section }}", model="fast", map_over="outline.sections", map_key="title")
def checks(section: Section) -> Verdict: ...


PROMPT = "{% set top = (checks.values()|sort(attribute='passed'))[:1]|first %} {{ top.reasn }}"


@node(prompt=PROMPT, model="fast")  # error: unknown-template-field
def overall(checks: dict[str, Verdict]) -> Verdict: ...


pipeline = construct_from_module(__name__)
