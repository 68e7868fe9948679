"""The pipeline that is crashed, and a log of what it did that is kept apart from its database.

Each piece of work puts a mark of its own, such as `<<weigh 2>>`, into its result. Wherever that
mark turns up, in a table or in an event, the work had been done.
"""

import asyncio
import os
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from crashes.traps import Places
from langchain_core.messages import AIMessage

from railgraph import (
    Approve,
    Construct,
    Each,
    Edit,
    ForwardConstruct,
    InputError,
    Node,
    Operator,
    Reject,
    Tool,
    aresume,
    astream,
    compile,
    node,
    resume,
    stream,
)
from railgraph.engine.running import stream_resumed
from railgraph.testing import ScriptedModel

ORDER = {"order": "ink pen map"}
EFFECTS = ["<<pay 30>>", "<<file receipt>>", "<<ship home>>"]

_TURNS = [
    [("look_up", "ink"), ("look_up", "pen"), ("look_up", "map")],  # one more than its budget
    [("pay", "30"), ("file", "receipt")],
    [("ship", "home")],
]


def marks_in(text):
    return set(re.findall(r"<<[\w ]+>>", text))


@dataclass
class Shop:
    """With `is_short`, the pipeline is the act node alone."""

    folder: Path
    db: str
    lease: float = 3600  # so that a resume which waited for a lease would fail
    is_short: bool = False
    is_async: bool = False
    run_id: str = "order"
    places: Places = field(default=None, repr=False)
    input = ORDER

    def watch(self, trap=None):
        self.places = Places(self, trap)
        self.places.watch_the_database()

    def reach(self, place):
        if self.places is not None:
            self.places.reach(place)

    def note(self, kind, text=""):
        # One write, so that a kill leaves a whole line or none.
        file = os.open(self.folder / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(file, f"{kind}\t{text}\n".encode())
        os.close(file)

    def lines(self):
        log = self.folder / "log"
        return [line.split("\t") for line in log.read_text().splitlines()] if log.exists() else []

    def noted(self, kind):
        return [text for one, text in self.lines() if one == kind]

    def work(self, name, *, is_effect=False, place=None):
        mark, place = f"<<{name}>>", place or name
        self.reach(f"before {place}")
        self.note("began", mark)
        self.reach(f"within {place}")
        if is_effect:
            self.note("effect", mark)
            self.reach(f"after {place}")
        return mark

    def graph(self):
        model = ScriptedModel({"Describe": self._describe, "Settle": self._settle})
        return compile(_pipeline(self), models=model, db=self.db, lease=self.lease)

    def _describe(self, prompt):
        return self.work(f"describe {prompt.split()[1]}")

    def _settle(self, prompt):
        """Goes by the results alone, as a model does, and makes again a call that was not made."""
        mark = self.work(f"reply {zlib.crc32(prompt.encode())}", place="a turn of the model")
        results, refused = prompt.partition("That is all.")[2].split("\n\n")[1:], []
        for calls in _TURNS:
            while calls:
                if not results:
                    asked = [{"name": name, "args": {"what": x}, "id": None} for name, x in calls]
                    return AIMessage(mark, tool_calls=asked)
                told = {call: results.pop(0) for call in calls}
                calls = [call for call in calls if "did not happen" in told[call]]
                refused += [c for c in told if "Error" in told[c] and c not in calls]
        return f"settled, but for {refused}"

    def answer(self, question):
        if question.kind == "review":
            return Edit(f"{question.value} {self.work('the review')}")
        if question.kind == "approval":
            return Approve()
        mark = f"<<{question.payload['tool']} {question.payload['arguments']['what']}>>"
        self.note("doubt", f"{mark} {question.id}")
        if mark not in self.noted("effect"):
            return Reject()
        return Approve() if self.is_async else Edit(mark)

    def begin(self, graph):
        async def follow():
            events = astream(graph, self.input, run_id=self.run_id)
            return [self._seen(event) async for event in events][-1]

        if self.is_async:
            return asyncio.run(follow())
        return [*map(self._seen, stream(graph, self.input, run_id=self.run_id))][-1]

    def go_on(self, graph, answers=None):
        if self.is_async:
            return asyncio.run(aresume(graph, self.run_id, answers))
        return [*map(self._seen, stream_resumed(graph, self.run_id, answers))][-1]

    def finish(self, graph=None):
        """Take the run to its end, from wherever it is."""
        graph = graph or self.graph()
        try:
            result = self.go_on(graph)
        except InputError as error:
            if "has no run" not in str(error) or self.noted("began"):
                raise
            result = self.begin(graph)
        while result.pending:
            result = self.go_on(graph, {one: self.answer(one) for one in result.pending})
        assert self.summary(resume(graph, self.run_id)) == self.summary(result)
        return self.summary(result)

    def summary(self, result):
        """What no crash may change. A call that was not made is on record, and is made again."""
        made = (call for call in result.tool_calls if call.status != "not_made")
        calls = [(call.name, call.arguments, call.status) for call in made]
        return result.status, dict(result), sorted(calls, key=repr)

    def _seen(self, event):
        if event.kind in ("node_finished", "item_finished", "tool_called"):
            self.note("seen", " ".join(marks_in(repr(event.value))))
            self.reach("after an event")
        return event.value


def live(shop, trap=None):
    """All that one process does."""
    shop.watch(trap)
    return shop.finish()


def tools_of(shop):
    def look_up(what: str) -> str:
        return shop.work(f"look_up {what}")

    def pay(what: str) -> str:
        return shop.work(f"pay {what}", is_effect=True)

    def ship(what: str) -> str:
        return shop.work(f"ship {what}", is_effect=True)

    def file(what: str, idempotency_key: str) -> str:
        shop.note("key", idempotency_key)
        # Like a server that knows its keys: under a new one, the effect happens again.
        is_known = set(shop.noted("key")) == {idempotency_key} and EFFECTS[1] in shop.noted(
            "effect"
        )
        return shop.work(f"file {what}", is_effect=not is_known)

    return [
        Tool(look_up, budget=2, effect="read"),
        Tool(pay, budget=1, effect="write"),
        Tool(file, effect="write", idempotent=True),
        Tool(ship, effect="write", approval=True),
    ]


def _clerk(shop, inputs):
    prompt, tools = f"Settle {{{{ {inputs} }}}}. That is all.", tools_of(shop)
    return Node("clerk", mode="act", prompt=prompt, inputs=inputs, outputs=str, tools=tools)


def _pipeline(shop):
    if shop.is_short:
        return Construct("shop", nodes=[_clerk(shop, "order")])

    @node
    def items(order: str) -> list[str]:
        return order.split()

    @node(prompt="Describe {{ item }}", map_over="items")
    def described(item: str) -> str: ...

    @node(map_over="items", on_error="collect")
    def weighed(item: str) -> str:
        return shop.work(f"weigh {item}")

    def box(item: str, layer: int) -> str:
        return shop.work(f"box {item} {layer}")

    def tape(boxes: list[str]) -> str:
        return shop.work("tape") + "".join(boxes)

    def label(tape: str) -> str:
        return shop.work("label") + tape

    def apologise(problem: str) -> str:
        shop.note("swallowed", problem)
        return problem

    class Packing(ForwardConstruct, name="packed"):
        wrap, sorry = Node(fn=box), Node(fn=apologise)
        seal = Construct("seal", nodes=[Node("tape", fn=tape), Node("label", fn=label)])

        def forward(self, items: list[str]) -> str:
            boxes = []
            for item in items[:2]:
                boxes.append("".join([self.wrap(item, layer) for layer in range(2)]))
            try:
                return self.seal(boxes)
            except Exception as error:
                return self.sorry(repr(error))

    def stamp(item: str) -> str:
        return shop.work(f"stamp {item}")

    class Stamping(ForwardConstruct, name="stamped"):
        press = Node(fn=stamp)

        def forward(self, item: str) -> str:
            return self.press(item)

    @node
    def quote(
        described: list[str], weighed: list[object], packed: str, stamped: list[object]
    ) -> str:
        return f"{shop.work('quote')} {described} {weighed} {packed} {stamped}"

    @node
    def closed(clerk: str) -> str:
        return f"{shop.work('close')} {clerk}"

    stamped = Stamping() | Each("items", on_error="collect")
    nodes = [items, described, weighed, Packing(), stamped, quote | Operator()]
    return Construct("shop", nodes=[*nodes, _clerk(shop, "quote"), closed])
