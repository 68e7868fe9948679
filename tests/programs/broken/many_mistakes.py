"""Every mistake of a module is reported at once."""

from programs.shapes import OUTLINE, Outline, Section, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections", map_key="name")  # error: bad-map-key
def sizes(section: Section) -> int:
    return len(section.text)


@node
def total(sizes: int) -> int:  # error: fan-out-as-value
    return sizes


@node(prompt="Judge {{ outline.body }}", model="fast")  # error: unknown-template-field
def verdict(outline: Outline, totl: int) -> Verdict: ...  # error: unknown-input
@node(prompt="summarise", model="slow")  # error: missing-prompt, missing-model
def summary(verdict: Section) -> str: ...  # error: type-mismatch
@node(ensemble_n=2)  # error: missing-merge
def size(summary: str) -> int: ...  # error: empty-body


pipeline = construct_from_module(__name__)
