"""A support desk: models read a ticket and investigate it, and a machine decides what is paid."""

import os
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field
from stand_in import stand_in

from railgraph import Construct, compile, node
from railgraph.agents import ReactGraph
from railgraph.machine import (
    END,
    Edge,
    Handler,
    Machine,
    MustPass,
    NoModelWrites,
    PipelineNode,
    Route,
    SemanticRouter,
)
from railgraph.router import ExecutionPolicy, SchemaRouter, ToolError

Problem = Literal["not_arrived", "damaged", "overcharged", "other"]


class Facts(BaseModel):
    order_id: int | None
    problem: Problem


class Order(BaseModel):
    customer: str
    item: str
    price: int
    refundable: int


class Finding(BaseModel):
    euros: int = Field(ge=0, description="What the shop still owes; 0 if nothing.")
    reason: str = Field(description="One sentence for the customer.")


class Ticket(BaseModel):
    customer: str
    message: str
    facts: Facts | None = None
    order: Order | None = None
    finding: Finding | None = None
    refunded: int = 0
    reply: str = ""


# The shop's API, twice: `records` can only read, and no model is given `till`.

records, till = SchemaRouter(), SchemaRouter(ExecutionPolicy(allow_writes=True))
for router in (records, till):
    router.add_openapi(Path(__file__).with_name("shop.yaml"), base_url=os.getenv("SHOP_URL"))


# A pipeline extracts the facts. Its first two nodes run in parallel.


@node(pure=True)
def order_id(message: str) -> int | None:
    numbers = set(re.findall(r"\b\d{4}\b", message))
    return int(numbers.pop()) if len(numbers) == 1 else None


@node(prompt="Which problem does this customer report? {{ message }}")
def problem(message: str) -> Problem: ...


@node(pure=True)
def facts(order_id: int | None, problem: Problem) -> Facts:
    return Facts(order_id=order_id, problem=problem)


extract = Construct("extract", nodes=[order_id, problem, facts])


# Agents investigate. They are shown the facts and the order, and never the customer's own words.


class Shipping(ReactGraph):
    description = "Finds out from the shop's API what became of an order's parcel."
    tools = (records,)


class Billing(ReactGraph):
    description = "Finds out from the shop's API what was paid and refunded for an order."
    tools = (records,)


class Lead(ReactGraph):
    message_system = (
        "You decide what the shop owes for an order. Ask shipping and billing at once, and give "
        "each the order's number. For a lost or damaged parcel it owes all that was paid, and "
        "otherwise what was paid above the price. Take off what has been refunded."
    )
    compiled_subgraphs = (Shipping(), Billing())


# A machine routes the ticket, and holds the gate before the money.

intent = SemanticRouter(
    "intent",
    text="message",
    routes={
        "extract": Route(
            "a problem with an order",
            examples=[
                "My order has not arrived.",
                "Where is my parcel? I am still waiting for the delivery.",
                "The package never came, and I want a refund.",
                "The item in my order arrived broken.",
                "It was damaged in the post. Please refund it.",
                "The box was crushed and the lid is cracked.",
                "I was charged twice for one order.",
                "You took too much money from my card.",
                "There are two payments on my statement.",
                "I would like my money back for this order.",
            ],
        ),
        "hand_over": Route(
            "anything else",
            examples=[
                "Do you sell vouchers?",
                "When are you open?",
                "How do I change my password?",
                "Can I pay by card or by invoice?",
                "Please send me your catalogue.",
            ],
        ),
    },
    fallback="hand_over",
)


def look_up(ticket: Ticket) -> dict[str, object] | None:
    if ticket.facts.order_id is None:
        return None
    arguments = {"order_id": ticket.facts.order_id}
    try:
        [order] = records.invoke({"endpoint": "getOrder", "arguments": arguments})
    except ToolError as error:
        if error.status == 404:
            return None
        raise
    return {"order": order.data}


def refund(ticket: Ticket, idempotency_key: str) -> dict[str, int]:
    """After a crash this runs again with the same key, which the shop pays only once."""
    arguments = {
        "order_id": ticket.facts.order_id,
        "euros": ticket.finding.euros,
        "Idempotency-Key": idempotency_key,
    }
    [made] = till.invoke({"endpoint": "refundOrder", "arguments": arguments})
    return {"refunded": made.data["euros"]}


def answer(ticket: Ticket) -> dict[str, str]:
    paid = f" We have refunded {ticket.refunded} euros." if ticket.refunded else ""
    return {"reply": ticket.finding.reason + paid}


def is_own_order(ticket: Ticket) -> bool:
    return ticket.order is not None and ticket.order.customer == ticket.customer


def is_refundable(ticket: Ticket) -> bool:
    return 0 < ticket.finding.euros <= ticket.order.refundable


machine = Machine(
    "support_desk",
    state=Ticket,
    inputs=["customer", "message"],
    entry=intent,
    nodes=[
        intent,
        extract,
        Handler("look_up", look_up, writes=["order"]),
        PipelineNode("investigate", Lead(), inputs=["facts", "order"], writes="finding"),
        Handler("refund", refund, writes=["refunded"]),
        Handler("answer", answer, writes=["reply"]),
        Handler("hand_over", lambda t: {"reply": "A person will answer you."}, writes=["reply"]),
    ],
    edges=[
        Edge("extract", "look_up"),
        Edge("look_up", "investigate", guard=is_own_order),
        Edge("look_up", "hand_over"),
        Edge("investigate", "refund", guard=is_refundable, approval=lambda t: t.finding.euros > 50),
        Edge("investigate", "answer", guard=lambda t: t.finding.euros == 0),
        Edge("investigate", "hand_over"),
        Edge("refund", "answer"),
        Edge("answer", END),
        Edge("hand_over", END),
    ],
    proofs=[MustPass("look_up", before="refund"), NoModelWrites("order", "refunded")],
)
graph = compile(machine, models=stand_in)
