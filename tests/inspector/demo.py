"""Programs of every kind, a provider that answers them, and a database of their runs.

`python -m inspector.demo DB` fills a database, and serves it until Ctrl-C.
"""

import contextlib
import os
import sys
import threading
import time
import zlib
from typing import Annotated, Literal

from inspector.serving import Inspector
from langgraph.types import interrupt
from loopback import Fail, Loopback, Say, calls
from pydantic import BaseModel, Field, TypeAdapter

from railgraph import (
    Approve,
    Construct,
    Each,
    ForwardConstruct,
    FromContext,
    Node,
    NodeError,
    Operator,
    Oracle,
    Reject,
    Tool,
    compile,
    fork,
    node,
    resume,
    run,
)
from railgraph.agents import ReactGraph
from railgraph.core.errors import ToolError
from railgraph.machine import END, Axiom, DeterministicRouter, Edge, Handler, Machine, SchemaNode

MODELS = {
    "fast": "openai:gpt-5-mini",
    "reason": "anthropic:claude-sonnet-4-5",
    "own": "openai:in-house-7b",
    "default": "openai:gpt-5-mini",
}
ARTICLE = (
    "The Eiffel Tower opened in 1889.\nIt is 330 metres tall.\n"
    "It was the tallest building until 1950.\nIt is repainted every seven years."
)
OUTAGE = set()
"""The names of the nodes that fail for now."""


class Verdict(BaseModel):
    supported: bool
    confidence: float = Field(ge=0, le=1)
    evidence: str


class Tone(BaseModel):
    tone: Literal["neutral", "promotional"]


class Report(BaseModel):
    headline: str
    corrections: list[str]


def search_archive(query: str) -> str:
    """Look a claim up in the archive."""
    time.sleep(0.02)
    if "1950" in query:
        return "The Chrysler Building passed it in 1930."
    return f"Two sources agree: {query}"


def most_common(variants: list[Tone]) -> Tone:
    return max(variants, key=variants.count)


@node(prompt="List the factual claims in this article:\n\n{{ article }}", model="fast")
def claims(article: str) -> list[str]: ...


@node(prompt="What is the tone of this article?\n\n{{ article }}", model="fast")
def tone(article: str) -> Tone: ...


@node(mode="agent", prompt="Check this claim: {{ claim }}", tools=[search_archive], model="reason")
def verify(claim: str) -> Verdict: ...


@node(prompt="Write a {{ tone.tone }} report on these verdicts: {{ verify }}", model="reason")
def report(verify: list[Verdict], tone: Tone) -> Report: ...


@node
def publish(report: Report) -> str:
    if "publish" in OUTAGE:
        raise ConnectionError("the newsroom's server did not answer")
    return f"published: {report.headline}"


fact_check = Construct(
    "fact-check",
    nodes=[
        claims,
        tone | Oracle(3, merge_fn=most_common),
        verify | Each("claims"),
        report | Operator(lambda s: s.report.corrections and "The report makes a correction."),
        publish,
    ],
)


class Translate(ForwardConstruct, name="translate"):
    split = Node(fn=lambda text: text.splitlines(), outputs=list[str])
    draft = Node(outputs=str, prompt="Translate into French: {{ line }}", model="own")
    polish = Node(outputs=str, prompt="Polish this French: {{ text }}", model="reason")

    def forward(self, text: str) -> str:
        lines = []
        for line in self.split(text):
            french = self.draft(line)
            if len(french) > 40:
                french = self.polish(french)
            lines.append(french)
        return "\n".join(lines)


class Ticket(BaseModel):
    message: str
    euros: int = 0
    paid: int = 0
    reply: str = ""


def is_claimed(ticket: Ticket) -> bool:
    return ticket.euros > 0


refunds = Machine(
    "refunds",
    state=Ticket,
    inputs=["message"],
    entry="extract",
    nodes=[
        SchemaNode("extract", prompt="How many euros? {{ message }}", model="fast", writes="euros"),
        DeterministicRouter("policy", rules=[(is_claimed, "pay")], default="decline"),
        Handler("pay", lambda ticket: {"paid": ticket.euros}, writes=["paid"]),
        Handler("decline", lambda ticket: {"reply": "Nothing is owed."}, writes=["reply"]),
    ],
    edges=[
        Edge("extract", "policy"),
        Edge("policy", "pay", approval=lambda ticket: ticket.euros > 100),
        Edge("pay", END),
        Edge("decline", END),
    ],
    axioms=[Axiom("never above 1,000 euros", lambda ticket: ticket.paid <= 1000)],
)


def read_log(service: str) -> str:
    """The last lines of a service's log."""
    return f"{service}: 41 requests timed out after the deploy at 09:12"


def restart(service: str) -> str:
    """Restart a service."""
    return f"{service} is up again"


class Analyst(ReactGraph):
    description = "Reads the log of one service."
    message_system = "You are analyst. Read the log, and report the cause."
    tools = (Tool(read_log, effect="read"),)


class OnCall(ReactGraph):
    message_system = "You are on call. Have each service analysed, and then mend the fault."
    tools = (Tool(restart, approval=True),)


def charge(card: str, euros: int) -> str:
    """Charge a card."""
    raise ToolError("the connection was reset", may_have_run=True)


@node(mode="act", prompt="Bill the card {{ card }}", tools=[charge], model="fast")
def bill(card: str) -> str: ...


@node
def ask(order: object) -> object:
    return interrupt({"question": "Which warehouse ships it?", "order": order})


@node
def look_up(name: str, connection: Annotated[str, FromContext]) -> str:
    return name


translate = Translate()
billing = Construct("billing", nodes=[bill])
shipping = Construct("shipping", nodes=[ask])
directory = Construct("directory", nodes=[look_up])


class Provider:
    """Its replies take about `pace` seconds."""

    def __init__(self, pace=0.0):
        self.pace, self._is_limited = pace, True

    def __call__(self, request):
        said = " ".join(text for _, text in request.messages)
        reply = self._reply(request, said)
        if isinstance(reply, Fail):
            return reply
        if not isinstance(reply, Say):
            is_wrapped = request.schema and not isinstance(reply, dict)
            reply = {next(iter(request.schema["properties"])): reply} if is_wrapped else reply
            reply = Say(reply if isinstance(reply, str) else _JSON.dump_json(reply).decode())
        reply.usage = 180 + len(said), 24 + len(reply.text)
        reply.delay = self.pace * (0.5 + zlib.crc32(said.encode()) % 100 / 80)
        return reply

    def _reply(self, request, said):
        last = request.messages[0][1].rpartition(": ")[2]
        if "List the factual" in said:
            if self._is_limited:
                self._is_limited = False
                return Fail(429, "Rate limit reached", retry_after="0")
            return said.partition("\n\n")[2].splitlines()
        if "What is the tone" in said:
            return {"tone": "neutral"}
        if "Check this claim" in said:
            if not request.results:
                return calls(("search_archive", {"query": last}))
            is_slip = "330" in said and len(request.messages) < 4
            found = {"supported": "1950" not in said, "evidence": request.results[0]}
            return found | {"confidence": 93 if is_slip else 0.93}
        if "report on these" in said:
            if "Chrysler" in said:
                wrong = ["It was the tallest building until 1930, not 1950."]
                return {"headline": "One claim of four is wrong", "corrections": wrong}
            return {"headline": "Every claim holds", "corrections": []}
        if "French" in said:
            return last if "Polish" in said else f"(fr) {last}"
        if "How many euros" in said:
            return next((int(word) for word in said.split() if word.isdigit()), 0)
        if "Bill the card" in said:
            return "Billed." if request.results else calls(("charge", {"card": "4242", "euros": 9}))
        if "You are analyst" in said:
            if not request.results:
                return calls(("read_log", {"service": "search" if "search" in said else "cart"}))
            return calls(("report_to_supervisor", {"report": request.results[0]}))
        if not request.results:
            tasks = ({"task": f"Why is {name} slow?"} for name in ("cart", "search"))
            analyst = next(name for name in request.tools if "nalyst" in name)
            return calls(*((analyst, task) for task in tasks), ("drop_tables", {}))
        if len(request.results) == 3:
            return calls(("restart", {"service": "cart"}))
        return calls(("finish_task", {"result": request.results[-1]}))


_JSON = TypeAdapter(object)


def graphs_for(db):
    """By the name of the pipeline. The environment must point at a provider."""
    team = OnCall().compile_as_root([Analyst()], db=db, models=MODELS)
    written = fact_check, translate, refunds, billing, shipping, directory
    graphs = [team, *(compile(one, models=MODELS, db=db) for one in written)]
    return {graph.plan.program.name: graph for graph in graphs}


def fill(graphs, wait=0.0):
    """`wait` is how long a person takes to answer."""

    def begin(name, run_id, answer=None, /, context=None, **given):
        result = run(graphs[name], given, run_id=run_id, context=context)
        if answer is not None:
            time.sleep(wait)
            resume(graphs[name], run_id, {result.pending[0].id: answer})

    team = next(iter(graphs))
    begin("fact-check", "eiffel-tower", Approve(), article=ARTICLE)
    holds = {"supported": True, "confidence": 1, "evidence": "An editor checked it."}
    edit = {"value": holds, "fork_id": "eiffel-tower-fork-1", "repeat_effects": True}
    fork(graphs["fact-check"], "eiffel-tower", "verify[2]", **edit)
    begin("translate", "brochure", text=ARTICLE)
    begin("refunds", "ticket-311", message="Please refund 30 euros, the mug arrived broken")
    begin("refunds", "ticket-312", Approve(), message="You owe me 5000 euros")
    begin("refunds", "ticket-313", message="The parcel was lost, and it cost 480 euros")
    begin(team, "incident-7", Reject("not at noon"), task="The shop is slow.")
    begin(team, "incident-8", task="The shop is slow again.")
    begin("billing", "invoice-2291", card="4242")
    begin("shipping", "order-88", order={"id": 2**70, "items": ["mug", "teapot"]})
    begin("directory", "who-is-it", context={"connection": "x"}, name="K-7")
    OUTAGE.add("publish")
    with contextlib.suppress(NodeError):
        begin("fact-check", "opening-day", article=ARTICLE.splitlines()[0])
    OUTAGE.clear()
    begin("fact-check", "tower-height", article=ARTICLE)


if __name__ == "__main__":
    with Loopback(Provider(pace=0.4)) as provider:
        os.environ.update(provider.env)
        graphs = graphs_for(sys.argv[1])
        if not os.path.exists(sys.argv[1]):
            fill(graphs, wait=4)
        with Inspector(sys.argv[1], graphs.values()) as inspector:
            print(inspector.link(), flush=True)  # noqa: T201
            threading.Event().wait()
