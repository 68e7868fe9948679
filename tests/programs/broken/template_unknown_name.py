"""A template uses a node that is not among its parameters."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(prompt="Judge {{ outline }}", model="fast")  # error: unknown-template-field
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
