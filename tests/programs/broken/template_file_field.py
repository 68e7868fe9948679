"""A prompt file misspells a field inside a loop."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(prompt="template_file_field", model="fast")
def verdict(outline: Outline) -> Verdict: ...


pipeline = construct_from_module(__name__)
