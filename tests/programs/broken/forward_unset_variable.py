"""One path leaves a variable unset."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)
    judge = Node(fn=lambda value: Verdict(passed=True, reason="fine"), outputs=Verdict)

    def forward(self, topic: str):
        if self.judge(topic).passed:
            outline = self.plan(topic)
        return outline.name  # error: unset-variable


pipeline = Flow()
