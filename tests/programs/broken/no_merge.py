"""Nothing merges an ensemble's variants."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(prompt="Judge the manual.", model="fast", ensemble_n=3)  # error: missing-merge
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
