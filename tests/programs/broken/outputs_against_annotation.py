"""`outputs=` and the return annotation disagree."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import construct_from_module, node


@node(outputs=Verdict)  # error: output-mismatch
def outline() -> Outline:
    return OUTLINE


pipeline = construct_from_module(__name__)
