"""Programs that have between them all that a drawing can show."""

import inspect
import random

from langgraph.types import interrupt
from pydantic import BaseModel

from railgraph import (
    Construct,
    Each,
    ForwardConstruct,
    If,
    Loop,
    Node,
    Operator,
    Oracle,
    Tool,
    node,
)
from railgraph.agents import BaseGraph, ReactGraph, SimpleGraph, TodoGraph
from railgraph.ir.diagram import Box, Diagram, diagram_of
from railgraph.ir.diagram import Edge as Way
from railgraph.machine import END, Axiom, DeterministicRouter, Edge, Handler, Machine, SchemaNode


def drawn(pipeline):
    program, problems = pipeline._as_lowerable()._lower(None)
    assert [one for one in problems if one.severity == "error"] == []
    return diagram_of(program)


class Claim(BaseModel):
    text: str


class Verdict(BaseModel):
    score: float


def search(query: str) -> str:
    """Search the archive."""
    return query


def send(text: str) -> str:
    """Send a letter."""
    return text


SEARCH, SEND = Tool(search, effect="read", budget=3), Tool(send, approval=True)


@node(prompt="SECRET PROMPT {{ article }}", model="fast")
def claims(article: str) -> list[Claim]: ...


@node(mode="agent", prompt="Look up {{ claim }}", tools=[SEARCH])
def evidence(claim: Claim) -> str: ...


@node(prompt="Judge {{ evidence }}", model="reason")
def judge(evidence: str) -> Verdict: ...


@node(pure=True)
def tally(verify: list[Verdict]) -> float:
    return sum(one.score for one in verify)


@node(prompt="Sum up {{ article }}", model="fast", cache=True)
def summary(article: str) -> str: ...


@node(prompt="Improve {{ summary }}")
def polish(summary: str) -> str: ...


@node(mode="act", prompt="Publish {{ polish }} at {{ tally }}", tools=[SEND])
def publish(polish: str, tally: float) -> bool: ...


@node
def alert(tally: float) -> str:
    return interrupt("whom?")


def longest(variants: list[str]) -> str:
    return max(variants, key=len)


verify = Construct("verify", [evidence, judge | Oracle(3, merge_prompt="Merge {{ variants }}")])
newsroom = Construct(
    "newsroom",
    [
        claims,
        verify | Each("claims"),
        tally,
        summary | Oracle(5, merge_fn=longest, min_successes=3),
        polish | Loop(lambda text: len(text) < 400, 4) | Operator(),
        alert | If(lambda s: s.tally < 0.5),
        publish,
    ],
)


class Review(ForwardConstruct):
    split = claims
    find = evidence
    rate = judge
    draft = summary
    improve = polish
    fetch = Node(fn=search, outputs=str)

    def forward(self, article: str, rounds: int = 2) -> str:
        try:
            article = self.fetch(article)
        except OSError:
            return "not found"
        verdicts = []
        for claim in self.split(article):
            if claim.text:
                verdicts.append(self.rate(self.find(claim)))
        text = self.draft(article)
        while len(text) > 400:
            text = self.improve(text)
        if rounds > 1:
            text = self.improve(text)
        return text


class Order(BaseModel):
    text: str
    total: int = 0
    paid: bool = False


def is_paid(order: Order) -> bool:
    return order.paid


till = Machine(
    "till",
    state=Order,
    entry="read",
    nodes=[
        SchemaNode("read", outputs=int, prompt="Total of {{ text }}", writes="total"),
        DeterministicRouter(
            "policy",
            rules=[(lambda s: s.total < 0, "read"), (lambda s: s.total < 50, "pay")],
            default=END,
        ),
        Handler("pay", fn=lambda order: {"paid": True}, writes=["paid"]),
    ],
    edges=[
        Edge("read", "policy"),
        Edge("policy", "pay", approval=lambda s: s.total > 20),
        Edge("pay", END, guard=is_paid, approval=True),
    ],
    axioms=[Axiom("no debts", lambda s: s.total > -100)],
)


class Intake(SimpleGraph):
    def computation_node(self, state, config):
        return {}


class Router(BaseGraph):
    """It sorts."""

    def build_topology(self):
        def is_urgent(state):
            return "now" in state["task"]

        self.add_node("sort", lambda state: {})
        self.add_node("rush", lambda state: {})
        self.set_entry_point("sort")
        self.add_conditional_edges("sort", is_urgent, {True: "rush", False: END})
        self.add_edge("rush", "sort")


class Audited(ReactGraph):
    tools = (SEND,)

    def build_topology(self):
        super().build_topology()
        self.insert_node("audit", lambda state: {}, before="tool")


def helper(name, *children, **options):
    return ReactGraph(name=name, description="It helps.", compiled_subgraphs=children, **options)


desk = TodoGraph(
    name="desk",
    model="reason",
    max_iterations=20,
    compiled_subgraphs_front=[Intake()],
    compiled_subgraphs=[
        helper("research", helper("archive", tools=[SEARCH]), verify, model="fast"),
        helper("mail", tools=[SEARCH, SEND]),
        Router(description="It sorts."),
    ],
)
staffed = Construct(
    "staffed", [summary, helper("editor", helper("typist")).as_node("edit"), Audited().as_node()]
)


def large(count=60, seed=3):
    """Each step reads one or two recent ones, and most read the input too."""
    rng, steps = random.Random(seed), []
    verbs = ["parse", "rank", "merge", "check", "translate", "extract", "score", "format"]
    for number in range(count):
        recent = steps[-9:]
        taken = rng.sample(recent, min(len(recent), rng.choice([1, 1, 2])))
        hints = {one.name: hint for one, hint in taken}
        hints |= {"topic": str} if not steps or rng.random() < 0.7 else {}
        gives = rng.choice([str, Claim, Verdict, list[Claim]])

        def work(**given):
            return None

        work.__annotations__ = {**hints, "return": gives}
        work.__signature__ = inspect.Signature(
            [
                inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, annotation=h)
                for n, h in hints.items()
            ],
            return_annotation=gives,
        )
        steps.append((node(name=f"{rng.choice(verbs)}_{number}", pure=number % 4 > 0)(work), gives))
    return Construct("large", [one for one, _ in steps])


def wide(count):
    """One step, that many which read it, and one that reads them all."""
    checks = [Box(f"check_{n}", f"check_{n}", "model", gives="Finding") for n in range(count)]
    ways = [(Way(0, n, "Text"), Way(n, count + 1, "Finding")) for n in range(1, count + 1)]
    boxes = (Box("read", "read", gives="Text"), *checks, Box("report", "report"))
    return Diagram("wide", "pipeline", boxes, tuple(one for both in ways for one in both))


GALLERY = {
    "newsroom": newsroom,
    "review": Review(),
    "till": till,
    "desk": desk,
    "staffed": staffed,
    "large": large(),
}
