"""A node names a prompt that is not given."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node

OPTIONS = {"prompts": {"judge": "Judge the manual."}}


@node(prompt="jugde", model="fast")  # error: missing-prompt
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
