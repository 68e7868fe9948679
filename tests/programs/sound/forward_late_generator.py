"""A list is made at once."""

from programs.shapes import Verdict

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    judge = Node(fn=lambda value: Verdict(passed=True, reason="fine"), outputs=Verdict)

    def forward(self, topic: str):
        return [self.judge(word) for word in topic.split()]


INPUT = {"topic": "owls"}
EXPECTED = {"output": list}
pipeline = Flow()
