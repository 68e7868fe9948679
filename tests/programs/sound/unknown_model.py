"""A node names a tier that has a model."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(
    prompt="Judge the manual.",
    model="fast",
)
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
