"""A refund desk. Models read the message and gather evidence; rules decide, and code pays.

Locally:

    python refunds.py "Please refund 30 euros for order A-17, the mug arrived broken"

With a server that decides and commits, while this process only runs the handlers:

    railgraph serve refunds.py    # and then, in another terminal:
    export RAILGRAPH_API_KEY=$(railgraph keys create desk) RAILGRAPH_URL=http://127.0.0.1:8470
    python refunds.py "Please refund 30 euros for order A-17, the mug arrived broken"
"""

import contextlib
import sqlite3
import sys

from pydantic import BaseModel, Field

from railgraph import Approve, Construct, Reject, node
from railgraph.machine import (
    END,
    Axiom,
    ControlManager,
    DeterministicRouter,
    Edge,
    Handler,
    Machine,
    MustPass,
    NoModelWrites,
    PipelineNode,
    ReasoningNode,
    Route,
    SchemaNode,
    SemanticRouter,
)

ORDERS = {
    "A-17": {"euros": 30, "parcel": "delivered; the carrier noted a crushed box"},
    "B-42": {"euros": 480, "parcel": "lost in transit"},
}


class Claim(BaseModel):
    order: str = Field(description="The order number, such as A-1")
    euros: int = Field(gt=0)


class Ticket(BaseModel):
    message: str
    claim: Claim | None = None
    refundable: int = 0
    evidence: str = ""
    paid: int = 0
    reply: str = ""


def ledger() -> contextlib.closing[sqlite3.Connection]:
    connection = sqlite3.connect("payments.db", isolation_level=None)
    connection.execute("CREATE TABLE IF NOT EXISTS payments (key PRIMARY KEY, for_order, euros)")
    return contextlib.closing(connection)


def verify(ticket: Ticket) -> dict[str, int]:
    """What is left of the order comes from our own records, never from the message."""
    order = ticket.claim.order
    with ledger() as payments:
        query = "SELECT coalesce(sum(euros), 0) FROM payments WHERE for_order = ?"
        (refunded,) = payments.execute(query, [order]).fetchone()
    return {"refundable": ORDERS.get(order, {"euros": 0})["euros"] - refunded}


def track_parcel(order: str) -> str:
    """What the carrier says of an order's parcel."""
    return ORDERS[order]["parcel"] if order in ORDERS else "there is no such order"


def pay(ticket: Ticket, idempotency_key: str) -> dict[str, int]:
    """If a crash has this run again, the key is the same, and nothing more is paid."""
    order, euros = ticket.claim.order, ticket.claim.euros
    with ledger() as payments:
        # Another ticket may have been paid for the order while this one waited for approval.
        payments.execute(
            "INSERT OR IGNORE INTO payments SELECT :key, :order, :euros WHERE :euros + "
            "(SELECT total(euros) FROM payments WHERE for_order = :order) <= :most",
            {
                "key": idempotency_key,
                "order": order,
                "euros": euros,
                "most": ORDERS[order]["euros"],
            },
        )
        query = "SELECT coalesce(sum(euros), 0) FROM payments WHERE key = ?"
        return {"paid": payments.execute(query, [idempotency_key]).fetchone()[0]}


def is_covered(ticket: Ticket) -> bool:
    return ticket.claim.euros <= ticket.refundable


@node
def summary(claim: Claim, paid: int) -> str:
    return f"{paid} euros for order {claim.order}"


@node
def letter(summary: str) -> str:
    return f"We are sorry. A refund of {summary} is on its way."


machine = Machine(
    "refunds",
    state=Ticket,
    inputs=["message"],
    entry="intent",
    nodes=[
        SemanticRouter(
            "intent",
            text="message",
            routes={
                "extract": Route(
                    "wants money back",
                    examples=["please refund my order", "it arrived broken", "I want to be repaid"],
                )
            },
            fallback="human",
        ),
        SchemaNode(
            "extract",
            prompt="Extract the order number and the amount from this message: {{ message }}",
            model="fast",
            writes="claim",
        ),
        Handler("verify", verify, writes=["refundable"]),
        ReasoningNode(
            "investigate",
            prompt="Track the parcel of order {{ claim.order }}, and say what happened to it.",
            tools=[track_parcel],
            model="fast",
            writes="evidence",
        ),
        DeterministicRouter("policy", rules=[(is_covered, "pay")], default="human"),
        Handler("pay", pay, writes=["paid"]),
        PipelineNode("confirm", Construct("letter", nodes=[summary, letter]), writes="reply"),
        Handler("human", lambda ticket: {"reply": "A colleague will write."}, writes=["reply"]),
    ],
    edges=[
        Edge("extract", "verify"),
        Edge("verify", "investigate"),
        Edge("investigate", "policy"),
        Edge("policy", "pay", guard=is_covered, approval=lambda ticket: ticket.claim.euros > 100),
        Edge("pay", "confirm", guard=lambda ticket: ticket.paid > 0),
        Edge("pay", "human"),
        Edge("confirm", END),
        Edge("human", END),
    ],
    axioms=[Axiom("never above what is refundable", lambda t: t.paid <= max(t.refundable, 0))],
    proofs=[MustPass("verify", before="pay"), NoModelWrites("refundable", "paid")],
)

if __name__ == "__main__":
    manager = ControlManager(machine, db="runs.db")
    outcome = manager.run({"message": " ".join(sys.argv[1:])})
    while outcome.status == "paused":
        state = outcome.state
        said = input(f"Pay {state.claim.euros} euros? {state.evidence} [y/n] ")
        answer = Approve() if said == "y" else Reject("declined at the desk")
        outcome = manager.resume(outcome.run_id, {outcome.pending[0].id: answer})
    print(f"{outcome.status}: {' -> '.join(outcome.path)}; model calls: {outcome.model_calls}")
    print(outcome.reason or outcome.state.reply)
