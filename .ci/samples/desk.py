"""A machine to serve. As a script, it is the client of the server at a URL, with a key."""

import sys

from pydantic import BaseModel

from railgraph.machine import END, ControlManager, Edge, Handler, Machine


class Claim(BaseModel):
    amount: int
    paid: int = 0


pay = Handler("pay", lambda claim: {"paid": claim.amount}, writes=["paid"])
machine = Machine(
    "desk", state=Claim, inputs=["amount"], entry="pay", nodes=[pay], edges=[Edge("pay", END)]
)

if __name__ == "__main__":
    outcome = ControlManager(machine, url=sys.argv[1], api_key=sys.argv[2]).run({"amount": 30})
    print(outcome.status, outcome.state.paid)
