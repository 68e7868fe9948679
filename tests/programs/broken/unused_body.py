"""A node has a prompt, so its code never runs."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(prompt="Judge the manual.", model="fast")
def verdict() -> Verdict:  # warning: unused-body
    return Verdict(passed=True, reason="always")


pipeline = construct_from_module(__name__)
