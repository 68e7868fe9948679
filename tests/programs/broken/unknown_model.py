"""A node names a tier that has no model."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(
    prompt="Judge the manual.",
    model="fats",  # error: missing-model
)
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
