"""A machine whose every path to the payment is verified."""

from pydantic import BaseModel

from railgraph.machine import END, DeterministicRouter, Edge, Handler, Machine, MustPass


class Ticket(BaseModel):
    paid: int = 0


pipeline = Machine(
    "desk",
    state=Ticket,
    entry="route",
    nodes=[
        DeterministicRouter("route", rules=[(bool, "verify")], default=END),
        Handler("verify", lambda s: {}),
        Handler("pay", lambda s: {"paid": 1}, writes=["paid"]),
        Handler("thank", lambda s: {}),
    ],
    edges=[
        Edge("verify", "pay", guard=lambda s: s.paid == 0),
        Edge("verify", END),
        Edge("pay", "thank"),
        Edge("thank", END),
    ],
    proofs=[MustPass("verify", before="pay")],
)

EXPECTED = {"paid": 1}
