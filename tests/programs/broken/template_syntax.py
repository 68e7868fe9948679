"""A template leaves a tag open."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(prompt="Judge {{ outline.name }", model="fast")  # error: bad-template
def verdict(outline: Outline) -> Verdict: ...


pipeline = construct_from_module(__name__)
