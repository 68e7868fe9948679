"""A template uses a field that the type lacks."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(prompt="Judge {{ outline.title }}", model="fast")  # error: unknown-template-field
def verdict(outline: Outline) -> Verdict: ...


pipeline = construct_from_module(__name__)
