"""A module uses many features at once."""

from programs.shapes import OUTLINE, Outline, Section, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections", map_key="title")
def sizes(section: Section) -> int:
    return len(section.text)


@node
def total(sizes: dict[str, int]) -> int:
    return sum(sizes.values())


@node(prompt="Judge {{ outline.name }}", model="fast")
def verdict(outline: Outline, total: int) -> Verdict: ...
@node(prompt="Summarise this.", model="fast")
def summary(verdict: Verdict) -> str: ...
@node(ensemble_n=2, merge_fn=max)
def size(summary: str) -> int:
    return len(summary)


EXPECTED = {"total": 18, "verdict": Verdict, "size": int}
pipeline = construct_from_module(__name__)
