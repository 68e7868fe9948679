"""A machine with each fault that its graph can have."""

from pydantic import BaseModel

from railgraph.machine import END, DeterministicRouter, Edge, Handler, Machine, MustPass


class Ticket(BaseModel):
    paid: int = 0


pipeline = Machine(
    "desk",
    state=Ticket,
    entry="route",
    nodes=[
        DeterministicRouter("route", rules=[(bool, "pay")], default="verify"),
        Handler("verify", lambda s: {}),
        Handler("pay", lambda s: {"paid": 1}, writes=["payd"]),  # error: unknown-field
        Handler("thank", lambda s: {}),  # error: unreachable-node, dead-end
    ],
    edges=[
        Edge("route", END),  # error: bad-edge
        Edge("verify", "pay"),
        Edge("verify", END),  # error: ambiguous-edges
        Edge("pay", END),
        Edge("pay", "thanks"),  # error: unknown-node
    ],
    proofs=[MustPass("verify", before="pay")],  # error: broken-proof
)
