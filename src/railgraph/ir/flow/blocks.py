"""A flow is blocks of plain Python, which are cut at each node call and each jump around one.

A statement with no node call in it is run whole, as a `Native`. It is cut into blocks as well, so
that the analyses see every branch, but those blocks never run.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from railgraph.core.hints import Hint
from railgraph.ir.flow.scopes import Scope, Variable
from railgraph.ir.flow.syntax import Spot

if TYPE_CHECKING:
    from railgraph.ir.steps import Step

ENTRY = "forward"
"""The graph node for the code before the first call, and what a failure between calls is called."""
OUTPUT = "output"
"""The last graph node, and the key of the method's value."""


@dataclass(eq=False, slots=True)
class Block:
    """Simple statements, and what follows them. With no `end`, the last one raises."""

    scope: Scope
    code: list[ast.stmt] = field(default_factory=list)
    end: End | None = None
    handler: Handler | None = None
    handling: Variable | None = None
    """Holds the exception that an `except` or `finally` around the block is dealing with."""
    fresh: Sequence[Variable] = ()
    """The variables of a scope that begins here. Closures of an earlier pass keep the old ones."""
    callers: Sequence[Caller] = ()
    """The calls of the helpers that the block is in, outermost first."""


@dataclass(frozen=True, slots=True)
class Caller:
    helper: object
    at: Spot
    scope: Scope = field(compare=False)
    call: ast.Call = field(compare=False)


@dataclass(frozen=True, slots=True)
class Handler:
    block: Block
    caught: Variable


@dataclass(frozen=True, slots=True)
class Jump:
    to: Block


@dataclass(frozen=True, slots=True)
class Branch:
    """Tests a value for truth, or against a pattern. `subject` is what a `match` was given."""

    test: ast.expr
    yes: Block
    no: Block
    labels: tuple[str, str]
    pattern: ast.pattern | None = None
    subject: ast.expr | None = None


@dataclass(frozen=True, slots=True)
class Maybe:
    """In a `Native` only: a context manager may swallow an exception, and skip some of its body."""

    usual: Block
    rare: Block


@dataclass(frozen=True, slots=True)
class Span:
    """What is known of a loop's items. `last` is its variable, with the last of a `range`."""

    is_never_empty: bool = False
    is_endless: bool = False
    last: tuple[str, int] | None = None


@dataclass(eq=False, slots=True)
class Loop:
    """A `for`. `blocks` are those of its body, which ends by going to `again`."""

    text: str
    over: ast.expr
    iterator: Variable
    item: Variable
    body: Block
    again: Block
    done: Block
    span: Span
    blocks: Sequence[Block] = ()
    plan: Parallel | str = ""
    """How its iterations run at once, or else why they cannot."""

    @property
    def why_in_sequence(self) -> str:
        return self.plan if isinstance(self.plan, str) else ""


@dataclass(frozen=True, slots=True)
class Parallel:
    """Each iteration runs its `head` on variables of its own; the rest then runs in order."""

    head: frozenset[Block]
    private: frozenset[Variable]
    gathered: frozenset[Variable]
    """Lists and dicts that the loop only adds to. Each iteration gets an empty one."""
    shared: frozenset[Variable]
    """What the head reads from outside the loop."""
    summed: frozenset[Variable]
    """Targets of `+=` and the like, which are safe if they hold nothing that can change."""
    nested: frozenset[Variable]
    """Containers whose elements are changed, which is safe if no head can see those."""
    outside: frozenset[int]
    """The ids of the objects that the flow and its nodes read, apart from its variables."""
    methods: frozenset[str]
    """Those that are called on objects that are not known yet."""
    passed: Sequence[object]
    """The attributes and globals that are arguments of its calls."""


@dataclass(frozen=True, slots=True)
class Next:
    """Takes a loop's next item. A loop has one for its first item, and one for the others."""

    loop: Loop
    is_first: bool


@dataclass(eq=False, slots=True)
class Site:
    """A place where a node is called. The copies of a `finally` share theirs.

    With no `names`, the step is a function that gets the arguments as they are. Otherwise they
    name the step's inputs, in the order of the arguments.
    """

    path: tuple[str, ...]
    step: Step
    names: Sequence[str] | None
    label: str = ""
    """The name of its graph node."""
    typed: Step | None = None
    """The step as the program lists it, with the types and origins of its arguments."""


@dataclass(frozen=True, slots=True)
class Call:
    """`call` has the arguments; the function in it is not evaluated."""

    site: Site
    call: ast.Call
    result: Variable
    then: Block


@dataclass(frozen=True, slots=True)
class Record:
    """Makes a value the output of an inner `ForwardConstruct`, whose blocks are the flow's own."""

    name: str
    value: Variable
    then: Block


@dataclass(frozen=True, slots=True)
class Native:
    """`exits` has where "next", "return", "break" and "continue" lead."""

    statement: ast.stmt
    exits: Mapping[str, Block]
    returned: Variable
    blocks: Sequence[Block]


@dataclass(frozen=True, slots=True)
class Finish:
    value: Variable


End: TypeAlias = Jump | Branch | Maybe | Next | Call | Record | Native | Finish


@dataclass(frozen=True, slots=True)
class Flow:
    """The first block starts with a value for each of the `parameters`."""

    blocks: Sequence[Block]
    outputs: Mapping[str, Hint]
    outline: Sequence[tuple[int, str | Loop | Step]]
    """The lines that the printer shows, with their depth."""
    meanings: Mapping[Variable, str]
    """What each temporary holds, in the user's words."""
    parameters: Sequence[Variable]
    functions: Sequence[object]
    """The method, and the helpers that were written into it."""
    owners: Sequence[object]
    """Its construct, and the inner ones."""
    may_overlap: bool
    """None of those has `parallel=False`."""


def edges(block: Block) -> Iterator[tuple[Block, Variable | None]]:
    """Where a block leads if nothing is raised, and the variable that is set on the way."""
    match block.end:
        case Jump(to=to) | Record(then=to):
            yield to, None
        case Branch(yes=one, no=other) | Maybe(usual=one, rare=other):
            yield from ((one, None), (other, None))
        case Next(loop=loop):
            yield from ((loop.body, loop.item), (loop.done, None))
        case Call() as call:
            yield call.then, call.result
        case Native() as native:
            yield native.blocks[0], None


def successors(block: Block) -> list[Block]:
    return [to for to, _ in edges(block)] + ([block.handler.block] if block.handler else [])


def reachable(start: Block) -> set[Block]:
    found, pending = {start}, [start]
    while pending:
        fresh = set(successors(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found


def code_of(block: Block) -> list[ast.AST]:
    """All that the block evaluates, in order."""
    match block.end:
        case Branch(test=test, pattern=pattern):
            return [*block.code, test, *([pattern] if pattern else [])]
        case Call(call=call):
            return [*block.code, *call.args, *call.keywords]
        case Next(loop=Loop(iterator=value)) | Record(value=value) | Finish(value=value):
            return [*block.code, ast.Name(value, ast.Load())]
    return [*block.code]


def calls_in(blocks: Iterable[Block]) -> list[Call]:
    return [block.end for block in blocks if isinstance(block.end, Call)]
