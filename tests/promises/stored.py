"""The programs whose runs are in the files beside this one. They are never changed.

Run as a script, this writes the files of new formats, which are never changed either.
"""

import contextlib
import datetime
import decimal
import enum
import json
import operator
import sqlite3
from pathlib import Path
from typing import Annotated
from unittest import mock

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic import BaseModel

from railgraph import (
    Approve,
    Construct,
    ForwardConstruct,
    FromContext,
    Node,
    NodeError,
    Operator,
    Tool,
    compile,
    fork,
    node,
    resume,
    run,
)
from railgraph.agents import BaseState, ReactGraph, SubagentPolicy
from railgraph.control.keys import create_key
from railgraph.control.service import Service
from railgraph.core.drivers import ThreadDriver, finish
from railgraph.engine.running import Begun, first_input
from railgraph.machine import END, Axiom, Edge, Handler, Machine, SchemaNode
from railgraph.machine.protocol import Start
from railgraph.runs.database import Database
from railgraph.runs.records import CONCURRENCY, TRIES, Entry
from railgraph.runs.tables import VERSION
from railgraph.testing import Call, ScriptedModel, record

FOLDER = Path(__file__).parent
KEY = f"rg_{'0' * 12}_{'0' * 64}"
done = []
"""The work that has been done in this process."""
outages = []


def work(name):
    if name in outages:
        raise ConnectionError(f"{name} is down")
    done.append(name)


def answering(reply):
    def answer(prompt):
        name, said = reply(prompt)
        work(name)
        return said

    return ScriptedModel({"": answer})


class Kind(enum.Enum):
    PART = "part"


class Line(BaseModel):
    kind: Kind
    price: decimal.Decimal
    due: datetime.date


def pipeline(db, **options):
    @node(map_over="texts", prompt="Read {{ text }}")
    def lines(text: str) -> Line: ...

    @node(interrupt_when=lambda s: s.total > 5 and "a large order")
    def total(lines: list[Line]) -> decimal.Decimal:
        work("total")
        return sum(line.price for line in lines)

    @node
    def receipt(
        total: decimal.Decimal, shop: Annotated[str, FromContext] = "shop"
    ) -> tuple[str, str]:
        work("receipt")
        return shop, str(total)

    line = {"kind": "part", "due": "2030-01-02"}
    model = answering(lambda prompt: (prompt, line | {"price": f"{prompt[-1]}.50"}))
    orders = Construct("orders", nodes=[lines, total, receipt])
    return compile(orders, models=model, db=db, **options)


def flow(db, **options):
    def double(x: int) -> int:
        work(f"double {x}")
        return 2 * x

    class Doubling(ForwardConstruct):
        twice = Node(fn=double)
        check = Node(fn=lambda x: x, outputs=int) | Operator()

        def forward(self, xs: list[int]) -> list[int]:
            doubled = [self.twice(x) for x in xs]
            return [*doubled, self.twice(self.check(sum(doubled)))]

    return compile(Doubling(), db=db, **options)


class Ticket(BaseModel):
    message: str
    amount: int = 0
    paid: int = 0


def machine(db, **options):
    def pay(ticket):
        work("pay")
        return {"paid": ticket.amount}

    nodes = [
        SchemaNode("read", prompt="How much? {{ message }}", outputs=int, writes="amount"),
        Handler("pay", pay, writes="paid"),
    ]
    edges = [Edge("read", "pay", approval=True), Edge("pay", END)]
    axioms = [Axiom("at most 100", lambda ticket: ticket.paid <= 100)]
    refunds = Machine(
        "refunds", state=Ticket, entry="read", nodes=nodes, edges=edges, axioms=axioms
    )
    return compile(refunds, models=answering(lambda prompt: ("read", 30)), db=db, **options)


class Books(BaseState):
    sent: Annotated[list[str], operator.add]


def agent(db, **options):
    def send(letter: str) -> Command:
        work("send")
        return Command(update={"sent": [letter]})

    def reply(prompt):
        if "Write it" not in prompt and "It is sent" not in prompt:
            return "delegate", Call("clerk", task="Write it")
        if "It is sent" in prompt:
            return "finish", Call("finish_task", result="All done")
        return (
            ("report", "It is sent") if "Done." in prompt else ("draft", Call("send", letter="A"))
        )

    class Clerk(ReactGraph):
        description, state_schema, model = "Sends a letter.", Books, answering(reply)
        subagent_policy, tools = SubagentPolicy(pass_up=["sent"]), (Tool(send, approval=True),)

    class Office(ReactGraph):
        state_schema, model = Books, answering(reply)

    return Office().compile_as_root([Clerk().compile_graph()], db=db, **options)


PROGRAMS = {  # with its input, and the work at which one of its runs fails
    "pipeline": (pipeline, {"texts": ["a 2", "b 4"]}, "Read b 4"),
    "flow": (flow, {"xs": [1, 2]}, "double 2"),
    "machine": (machine, {"message": "30 back"}, "pay"),
    "agent": (agent, "Answer the letter", "finish"),
}


def approved(graph, result):
    while result.pending:
        result = resume(graph, result.run_id, dict.fromkeys(result.pending, Approve()))
    return result


def write(file):
    for name, (make, given, weak) in PROGRAMS.items():
        graph = make(file)
        approved(graph, run(graph, given, run_id=f"{name} completed"))
        run(graph, given, run_id=f"{name} paused")
        outages.append(weak)
        with contextlib.suppress(NodeError):
            approved(graph, run(graph, given, run_id=f"{name} failed", max_concurrency=1))
        outages.clear()
    line = {"kind": "part", "price": "9", "due": "2030-01-02"}
    options = {"value": line, "fork_id": "fork paused", "repeat_effects": True}
    fork(pipeline(file), "pipeline completed", "lines[0]", **options)
    given = PROGRAMS["pipeline"][1]
    run(pipeline(file), given, run_id="cached paused", cache=True)
    run(agent(file, max_model_calls=1), PROGRAMS["agent"][1], run_id="agent stopped")
    notes = Entry(TRIES, "null"), Entry(CONCURRENCY, "null")  # as a workers' client leaves it
    options = {"run_id": "pipeline queued"}
    queued = Begun(
        pipeline(file), ThreadDriver, first_input(given), options, None, notes, role="client"
    )
    finish(queued.complete())
    with mock.patch("secrets.token_hex", lambda size: "00" * size):
        holder, _ = create_key(Database(file), "the shop")
    submitted(file, holder)


def submitted(db, holder):
    """What a control server answers to the one submission that it has a receipt for."""
    service = Service(machine(None).plan.recheck({}), db)
    about, given = service.about, PROGRAMS["machine"][1]
    body = Start(version=about.version, machine=about.machine, run_id="paused", input=given)
    return json.loads(service.start(holder, body))


def write_in_a_saver(file):
    with SqliteSaver.from_conn_string(str(file)) as saver:
        for name, (make, given, _) in PROGRAMS.items():
            run(make(None, checkpointer=saver), given, run_id=f"{name} paused")


if __name__ == "__main__":
    import tempfile

    from promises import stored  # its classes are stored under this module's name

    for name, write_to in {
        f"{VERSION}.db": stored.write,
        "1.saver": stored.write_in_a_saver,
    }.items():
        if (FOLDER / name).exists():
            continue
        with tempfile.TemporaryDirectory() as folder:
            write_to(scratch := Path(folder, "runs.db"))
            if not (FOLDER / "1.json").exists():
                record(scratch, "pipeline completed", FOLDER / "1.json")
            with contextlib.closing(sqlite3.connect(scratch)) as connection:
                connection.execute("PRAGMA page_size = 1024")
                connection.execute("VACUUM INTO ?", [str(FOLDER / name)])
