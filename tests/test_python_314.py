"""What only Python 3.12 to 3.14 can write. An older one does not collect this file."""

import collections
import functools
import operator
import subprocess
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, NotRequired, TypedDict

import pytest
from forward_twins import Twins
from langgraph.types import Command
from pydantic import BaseModel, Field

from railgraph import (
    Approve,
    CompileError,
    Construct,
    ForwardConstruct,
    FromContext,
    FromInput,
    Node,
    NodeError,
    Operator,
    compile,
    node,
    resume,
    run,
)
from railgraph.agents import BaseContext, BaseState, ReactGraph, SimpleGraph
from railgraph.ir.fingerprint import changes, outline_of
from railgraph.machine import END, Edge, Handler, Machine
from railgraph.router import PlanRequest, SchemaRouter
from railgraph.testing import Call, FillingModel, ScriptedModel

if TYPE_CHECKING:
    from decimal import Decimal

BODIES = {
    "t-string": """
        made = t'{n} {items!r:>{n + 1}} {self.inc(n):0{self.mix(n)}d} {(n := n + 1)}{self.say(n)=}'
        self.push(items, 1)
        return made
    """,
    "t-string whose value is then rebound": "return repr(t'{n:{n}} {self.inc(n := n + 1)}')",
    "t-string as an argument": "return self.total(list(t'{n}{self.inc(n)}'.values))",
    "t-strings from a loop": "return [t'{v} is {self.say(v)}' for v in items]",
    "t-string that shares a list": """
        held, found = t'{items}', []
        for v in range(3):
            found.append(self.total(items))
            held.values[0].append(v)
        return found
    """,
    "f-string with its own quotes": "return f'{self.say(n) + 'a'!r:>{self.inc(n)}}{'\\n'}'",
    "except without brackets": """
        try:
            return self.risky(n + 1)
        except KeyError, Oops:
            return self.inc(n)
    """,
    "alias": "type Row = list[int]\nrow: Row = self.split(n)\nreturn self.total(row)",
    "alias that is read": "type Row[T] = list[T]\nfirst = str(Row.__value__)\nreturn self.inc(n)",
    "generic helper": """
        def local[T](x: T) -> T:
            return self.inc(x)
        return local(local(n))
    """,
    "generic function": "def same[T](x: T) -> T:\n    return x\nreturn same(self.inc(same(n)))",
    "type parameter named as a global": """
        def same[square](x: square): return x
        return self.inc(square(same(n)))
    """,
    "annotation of what comes later": """
        def same(x: later, y: Nowhere = 1): return x
        later = self.inc(same(n))
        return same(later)
    """,
    "strict map": """
        pairs = map(max, items, [1, 1], strict=True)
        return [self.inc(n), self.inc(next(pairs, 0)), self.inc(1), *pairs]
    """,
    "constant slice": "rest = items[1:]\nreturn self.total(rest[:1]), self.total(items[::2])",
}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("name", BODIES)
def test_a_body_does_what_python_does(name, is_async):
    assert Twins(BODIES[name], is_async).compare()["runs"] == 3


type Count = Annotated[int, Field(gt=0)]
type Pair[T] = tuple[T, T]
type Tree = int | list[Tree]
type Mood = Literal["glad", "sad"]
type Rate = Annotated[int, FromInput]
type Log = Annotated[list[str], FromContext]
type Paid = Annotated[list[str], operator.add]


class Page[T](BaseModel):
    rows: list[T]
    more: Page[T] | None = None


@dataclass
class Shelf[T]:
    held: Pair[T]
    spot: Spot | None = None


@dataclass
class Crate[T]:
    held: T
    label: Label | None = None
    price: Decimal | None = field(default=None)


class Label(TypedDict):
    mood: Mood
    spot: NotRequired[Spot]
    price: NotRequired[Decimal]


class Spot(NamedTuple):
    x: int
    next: Spot | None = None


def one(fn, **options):
    return compile(Construct("p", nodes=[node(fn)]), **options)


def codes(build):
    with pytest.raises(CompileError) as caught:
        build()
    return [found.code for found in caught.value.diagnostics]


@pytest.mark.parametrize(
    "hint", [Count, Pair[Count], Tree, Mood, Page[Mood], Shelf[int], Spot, list[Pair[str]]], ids=str
)
def test_a_type_is_asked_for_stored_and_cached(hint, tmp_path):
    def graph():
        ask = Node("ask", prompt="Say {{ topic }}", outputs=hint) | Operator()
        db = str(tmp_path / "runs.db")
        return compile(Construct("p", nodes=[ask]), models=FillingModel(1), db=db, cache=True)

    paused = [run(graph(), {"topic": "owls"}) for _ in range(2)]
    assert [result.usage.cache_hits for result in paused] == [0, 1]
    done = [
        resume(graph(), result.run_id, {result.pending[0]: Approve()})["ask"] for result in paused
    ]
    assert done[0] == done[1] == paused[0].pending[0].value


def test_an_alias_keeps_its_constraint():
    def wrong(n: int) -> Pair[Count]:
        return n, 0

    with pytest.raises(NodeError, match="greater than 0"):
        run(one(wrong), {"n": 1})


def test_an_alias_keeps_its_marker():
    @node
    def days(n: int) -> int:
        return n

    @node
    def cost(days: int, rate: Rate, log: Log) -> int:
        log.append("costed")
        return days * rate

    graph, log = compile(Construct("p", nodes=[days, cost])), []
    assert run(graph, {"n": 2, "rate": 3}, context={"log": log})[cost] == 6
    assert log == ["costed"]


@pytest.mark.parametrize("within", [lambda h: h, lambda h: list[Pair[h]], lambda h: Shelf[h]])
def test_a_stored_run_is_held_to_what_an_alias_means(within):
    def outline(meant):
        type Row = list[meant]
        ask = Node("ask", prompt="Say {{ topic }}", outputs=within(Row))
        return outline_of(compile(Construct("p", nodes=[ask]), models=FillingModel(1)).plan.program)

    assert changes(outline(int), outline(str)) == [
        "the type `Row` was `list[int]`, and is `list[str]`"
    ]


def test_the_verifier_sees_through_aliases_and_generics():
    @node
    def page(n: int) -> Page[Mood]:
        return Page[Mood](rows=["glad"] * n)

    @node(map_over="page.rows")
    def sizes(row: str) -> Pair[int]:
        return len(row), 0

    @node
    def last[T](sizes: list[T]) -> T:
        return sizes[-1]

    @node
    def wrong(sizes: list[Pair[str]]) -> int:
        return 0

    assert run(compile(Construct("p", nodes=[page, sizes, last])), {"n": 2})[last] == (4, 0)
    assert codes(lambda: Construct("p", nodes=[page, sizes, wrong])) == ["type-mismatch"]


def test_a_type_may_be_defined_after_its_node_or_only_for_a_type_checker():
    @node
    def make(n: int, price: Annotated[Decimal | None, FromInput] = None) -> list[Later]:
        return [{"n": n}]

    class Later(BaseModel):
        n: int

    assert run(compile(Construct("p", nodes=[make])), {"n": 1})[make] == [Later(n=1)]


def test_a_name_that_is_not_defined_is_a_diagnostic():
    def misspelt(spot: Spott | None) -> list[Pagee]:  # noqa: F821
        return []

    def missing(n: collections.Nothing) -> int:
        return 1

    assert codes(lambda: one(misspelt)) == ["unknown-type"] * 2
    assert codes(lambda: one(missing)) == ["unknown-type"]


def test_a_flow_with_such_annotations(tmp_path):
    def crate[T](held: T, price: Decimal | None = None) -> Crate[T]:
        return Crate(held, {"mood": "sad"})

    class Flow(ForwardConstruct):
        pack = Node(fn=crate)

        def twice(self, n: Decimal) -> Decimal:
            return self.pack(self.pack(n).held)

        def forward[T](self, n: T, price: Decimal | None = None) -> Crate[T]:
            return self.twice(n)

    graph = compile(Flow(), db=str(tmp_path / "runs.db"), cache=True)
    assert run(graph, {"n": 1})["output"] == crate(1)


def test_a_partial_in_a_class_is_a_method():
    def scale(self, n):
        return self.double(n)

    class Flow(ForwardConstruct):
        double = Node(fn=lambda n: 2 * n)
        scaled = functools.partial(scale)

        def forward(self, n: int):
            return self.scaled(n)

    with pytest.raises(NodeError, match="double"):
        run(compile(Flow()), {"n": 1})


def look_up(mood: Mood, count: Count, log: Log, page: Page[int] | None = None) -> Decimal:
    """Look up a mood."""
    log.append(mood)
    return count


def test_a_tool_with_such_annotations():
    @node(mode="agent", tools=[look_up], prompt="Answer {{ question }}")
    def answer(question: str) -> Spot: ...

    script = [Call("look_up", mood="sad", count=0), Call("look_up", mood="glad", count=1), {"x": 1}]
    graph, log = compile(Construct("p", nodes=[answer]), models=ScriptedModel(script)), []
    assert run(graph, {"question": "?"}, context={"log": log})[answer] == Spot(1)
    assert log == ["glad"]


def test_a_router_with_such_annotations():
    def count_rows(page: Page[Mood]) -> Decimal:
        """Count the rows of a page."""
        return len(page.rows)

    router = SchemaRouter()
    router.add_function(count_rows, effect="read")
    request = PlanRequest(query="count the rows", arguments={"page": {"rows": ["sad"]}})
    assert router.invoke(request)[0].data == 1


def test_an_alias_keeps_its_reducer():
    class Books(BaseState):
        paid: Paid

    def pay(invoice: str) -> Command:
        """Pay an invoice."""
        return Command(update={"paid": [invoice]})

    class Note(SimpleGraph):
        state_schema = Books

        def computation_node(self, state: Decimal, config: Decimal) -> Decimal:
            return {}

    class Clerk(ReactGraph):
        state_schema = Books
        tools = (pay,)

    script = [Call("pay", invoice="a"), Call("pay", invoice="b"), Call("finish_task", result="ok")]
    context = BaseContext(model=ScriptedModel(script))
    graph = Clerk().compile_as_root([Note(description="Notes.").compile_graph()])
    assert run(graph, "Pay.", context=context)["paid"] == ["a", "b"]


def test_a_machine_with_such_annotations():
    class Till(BaseModel):
        count: Count = 1

    def add(till: Till, idempotency_key: str) -> dict[str, Decimal]:
        return {"count": till.count + 1}

    def holds(till: Decimal) -> bool:
        return True

    nodes, edges = [Handler("add", add, writes=["count"])], [Edge("add", END, guard=holds)]
    machine = Machine("till", state=Till, inputs=["count"], entry="add", nodes=nodes, edges=edges)
    assert run(compile(machine), {"count": 2})["count"] == 3


KEYED = """
from dataclasses import dataclass
from railgraph.engine.caching.digests import digest
type Held[T] = list[{}]
@dataclass
class Record[T]:
    held: Held[T]
    other: Nowhere | {}
def read[T](record: Record[T]) -> T:
    return t"{{Record(record.held[{}:], None)}}"
print(digest(read))
"""


def test_a_key_is_the_same_in_each_process_and_misses_no_change(tmp_path):
    def key(*parts):
        (file := tmp_path / "keyed.py").write_text(KEYED.format(*parts))
        return subprocess.check_output([sys.executable, file])

    variants = [("T", "int", 1), ("str", "int", 1), ("T", "str", 1), ("T", "int", 2)]
    assert key(*variants[0]) == key(*variants[0])
    assert len({key(*one) for one in variants}) == len(variants)
