"""A node names a prompt that `compile` is given."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node

OPTIONS = {"prompts": {"judge": "Judge the manual."}}


@node(prompt="judge", model="fast")
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
