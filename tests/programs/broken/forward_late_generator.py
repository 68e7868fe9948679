"""A generator calls a node at a time that cannot be known."""

from programs.shapes import Verdict

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    judge = Node(fn=lambda value: Verdict(passed=True, reason="fine"), outputs=Verdict)

    def forward(self, topic: str):
        return (self.judge(word) for word in topic.split())  # error: unsupported-code


pipeline = Flow()
