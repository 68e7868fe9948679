"""A small refund machine, and a way to vary it."""

from pydantic import BaseModel, Field

from railgraph.machine import END, Axiom, DeterministicRouter, Edge, Handler, Machine


class Refund(BaseModel):
    amount: int = Field(gt=0)


class Ticket(BaseModel):
    total: int = 100
    amount: int = 10
    paid: int = 0
    message: str = ""
    note: str = ""
    refund: Refund | None = None


def pay(state):
    return {"paid": state.amount}


def refunds(*, pay=pay, rules=None, edges=(), guard=None, approval=False, **options):
    options.setdefault("axioms", [Axiom("within the total", lambda s: s.paid <= s.total)])
    return Machine(
        "refunds",
        state=options.pop("state", Ticket),
        entry="verify",
        nodes=[
            Handler("verify", lambda s: {"note": "verified"}, writes=["note"]),
            DeterministicRouter(
                "policy", rules=rules or [(lambda s: s.amount < 500, "pay")], default="human"
            ),
            Handler("pay", pay, writes=["paid", "refund"]),
            Handler("human", lambda s: {"note": "escalated"}, writes="note"),
        ],
        edges=[
            Edge("verify", "policy"),
            Edge("policy", "pay", guard=guard, approval=approval),
            Edge("pay", END),
            Edge("human", END),
            *edges,
        ],
        **options,
    )


def single(state, fn, writes, **edge):
    """A machine of one handler."""
    nodes, edges = [Handler("step", fn, writes=writes)], [Edge("step", END, **edge)]
    return Machine("single", state=state, entry="step", nodes=nodes, edges=edges)
