"""What is found before a machine runs."""

import itertools
import random

import pytest
from pydantic import BaseModel, Field
from tickets import Refund, Ticket, refunds

from railgraph import CompileError, ConfigError, Construct, Node, Tool, compile
from railgraph.agents import ReactGraph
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
    Propose,
    ReasoningNode,
    SchemaNode,
    SemanticRouter,
)
from railgraph.testing import FillingModel


def nothing(state):
    return {}


def problems(first, *more, edges=None, state=Ticket, **options):
    edges = [Edge(one, END) for one in (first, *more)] if edges is None else edges
    options.setdefault("entry", first)
    try:
        machine = Machine("m", state=state, nodes=[first, *more], edges=edges, **options)
        compile(machine, models={"fast": FillingModel()})
    except CompileError as error:
        assert {one.file for one in error.diagnostics} == {__file__}
        return [f"{one.code}: {one.message} {one.hint}" for one in error.diagnostics]
    return []


A, B = Handler("a", nothing), Handler("b", nothing)
ASK = {"prompt": "Read {{ message }}", "model": "fast"}


class Locked(BaseModel):
    id: int = Field(frozen=True)


class Hiding(BaseModel):
    _blocked: bool = False


def takes_text(amount: str) -> str:
    return amount


def takes_other(customer: str) -> str:
    return customer


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (lambda: problems(A, entry="aa"), "unknown-node: the entry is `aa`"),
        (lambda: problems(A, edges=[Edge(A, END), Edge("c", A)]), "unknown-node: an edge leaves"),
        (lambda: problems(A, edges=[Edge(A, END), Edge(A, "END")]), "import END"),
        (lambda: problems(A, B), "unreachable-node: no path leads from `a` to `b`"),
        (lambda: problems(A, B, edges=[Edge(A, B)]), "dead-end: no edge leaves `b`"),
        (lambda: problems(A, edges=[Edge(A, A)]), "dead-end: no path leads from `a` to END"),
        (lambda: problems(A, edges=[Edge(A, END), Edge(A, END)]), "ambiguous-edges: two edges"),
        (lambda: problems(A, edges=[Edge(A, END), Edge(A, A)]), "ambiguous-edges: nothing chooses"),
        (
            lambda: problems(A, edges=[Edge(A, END, guard=bool), Edge(A, A, guard=bool)]),
            "ambiguous-edges: nothing chooses",
        ),
        (lambda: problems(A, A, edges=[Edge(A, END)]), "duplicate-name"),
        (lambda: problems(A, axioms=[Axiom("x", bool), Axiom("x", bool)]), "duplicate-name"),
        (lambda: problems(Handler("a", nothing, writes="payd")), "did you mean `paid`?"),
        (lambda: problems(Handler("a", lambda: None)), "bad-signature"),
        (lambda: problems(Handler("a", lambda s, total: {})), "takes `total`, which nothing"),
        (lambda: problems(Handler("a", "absent")), "missing-function"),
        (lambda: problems(Handler("a", nothing, writes="id"), state=Locked), "frozen"),
        (lambda: problems(A, state=Locked, inputs=[]), "has no default"),
        (lambda: problems(A, state=Hiding), "private attribute `_blocked`"),
        (lambda: problems(A, inputs=["totl"]), "unknown-field"),
        (lambda: problems(A, edges=[Edge(A, END, guard=lambda: True)]), "bad-condition"),
        (lambda: problems(A, edges=[Edge(A, END, guard=True)]), "bad-condition"),
        (lambda: problems(A, edges=[Edge(A, END, approval="yes")]), "bad-condition"),
        (
            lambda: problems(DeterministicRouter("r", rules=[(bool, "x")], default=END), edges=[]),
            "unknown-node: `r` routes to `x`",
        ),
        (
            lambda: problems(DeterministicRouter("r", rules=[], default=A), A),
            "bad-edge: `r` never routes to `END`",
        ),
        (
            lambda: problems(SemanticRouter("r", text="msg", routes={END: "bye"}, fallback=END)),
            "unknown-field: `r` reads `msg`",
        ),
        (
            lambda: problems(
                SemanticRouter("r", text="note", routes={END: "bye"}, fallback=END, model="slow")
            ),
            "missing-model",
        ),
        (lambda: problems(SchemaNode("s", writes="paid", outputs=Refund, **ASK)), "type-mismatch"),
        (lambda: problems(SchemaNode("s", writes="refnd", **ASK)), "unknown-field"),
        (
            lambda: problems(SchemaNode("s", writes=["amount", "paid"], outputs=Refund, **ASK)),
            "its `Refund` has no such field",
        ),
        (
            lambda: problems(SchemaNode("s", writes="note", prompt="{{ mesage }}", model="fast")),
            "unknown-template-field",
        ),
        (
            lambda: problems(
                ReasoningNode("s", writes="note", tools=[Tool(takes_text, effect="write")], **ASK)
            ),
            "have a Handler do the write",
        ),
        (
            lambda: problems(PipelineNode("p", Construct("p", [takes_text]), writes="note")),
            "type-mismatch",
        ),
        (
            lambda: problems(PipelineNode("p", Construct("p", [takes_other]), writes="note")),
            "`p` takes `customer`, which is no field",
        ),
        (
            lambda: problems(PipelineNode("p", Construct("p", [takes_other]), inputs="note")),
            "`p` writes `p`, which is no field",
        ),
        (
            lambda: problems(PipelineNode("p", ReactGraph(), inputs=["notes"], writes="note")),
            "`p` takes `notes`, which is no field",
        ),
        (
            lambda: problems(PipelineNode("p", ReactGraph().as_node(), writes="refund")),
            "`p` gives `str`",
        ),
        (
            lambda: problems(
                PipelineNode("p", Construct("p", [takes_other]), inputs=["note"], writes="note")
            ),
            "dict[str, Any]",
        ),
        (lambda: problems(A, proofs=[MustPass("x", before=A)]), "a proof names `x`"),
        (lambda: problems(A, proofs=[NoModelWrites("x")]), "a proof names `x`"),
    ],
)
def test_a_problem_is_reported_once(found, expected):
    [problem] = found()
    assert expected in problem


def choose(target):
    return Propose({}, next=target)


class Chooser:
    def pick(self, state):
        return Propose(next=END)


def test_a_handler_that_may_choose_can_have_several_open_edges():
    kept, chooser = {"x": Propose(next=END)}, Chooser()

    def annotated(state) -> "Propose": ...

    for fn in (
        lambda s: Propose(next=END),
        lambda s: choose(END),
        lambda s: kept["x"],
        lambda s: chooser.pick(s),
        lambda s: defined_later(),  # noqa: F821
        chooser.pick,
        annotated,
    ):
        assert problems(Handler("a", fn), edges=[Edge("a", END), Edge("a", "a")]) == []


def test_a_broken_proof_gives_its_path():
    assert refunds(proofs=[MustPass("verify", before="pay"), NoModelWrites("paid")])
    with pytest.raises(CompileError, match="passing `pay`: verify -> policy -> human -> END"):
        refunds(proofs=[MustPass("pay", before=END)])
    guess = Construct(
        "guess", nodes=[Node("n", prompt="Guess {{ note }}", outputs=int, model="fast")]
    )
    for writer in (SchemaNode("w", writes="paid", **ASK), PipelineNode("w", guess, writes="paid")):
        edges = [Edge(A, writer), Edge(writer, END)]
        [problem] = problems(A, writer, edges=edges, proofs=[NoModelWrites("note", "paid")])
        assert problem.startswith("broken-proof: `w` asks a model and writes `paid`: a -> w")


def test_a_proof_agrees_with_a_search_of_every_path():
    chance, verdicts = random.Random(7), set()
    for _ in range(150):
        names = "abcde"
        onward = {
            n: {*chance.sample(names, 1), END, *names[i + 1 : i + 2]} for i, n in enumerate(names)
        }
        through, before = chance.sample(names, 2)
        middles = (one for size in range(5) for one in itertools.permutations("bcde", size))
        is_broken = any(
            path[-1] == before and through not in path
            for path in (("a", *middle) for middle in middles)
            if all(b in onward[a] for a, b in itertools.pairwise(path))
        )
        nodes = [DeterministicRouter(n, rules=[(bool, to) for to in onward[n]]) for n in names]
        found = problems(*nodes, edges=[], proofs=[MustPass(through, before=before)])
        assert bool(found) == is_broken
        verdicts.add(is_broken)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Machine("m", state=dict, entry="a", nodes=[A]), "pydantic model"),
        (lambda: Machine("m", state=Ticket, entry="a", nodes=[nothing]), "wrap a function"),
        (lambda: Machine("m", state=Ticket, entry="a", nodes=A), "is a list"),
        (lambda: Machine("m", state=Ticket, entry="a", nodes=[A], edges=[("a", END)]), "no Edge"),
        (lambda: refunds(max_steps=0), "max_steps"),
        (lambda: Handler(nothing, "a"), "its name first"),
        (lambda: Handler("a", nothing, writes=[1]), "names of fields"),
        (lambda: Edge("a", None), "node or its name"),
        (lambda: DeterministicRouter("r", rules=[bool]), r"\(function, target\)"),
        (lambda: SemanticRouter("r", routes={}, fallback="a"), "routes="),
        (lambda: ControlManager(A), "takes a Machine"),
        (lambda: ControlManager(refunds(), timeout=-1), "timeout"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(make, said):
    with pytest.raises(ConfigError, match=said):
        make()


def test_a_router_classifies_on_its_own():
    routes = {A: "refund, money back", "b": "where is my parcel"}
    router = SemanticRouter("r", routes=routes, fallback="human")
    texts = ("a refund please", "my parcel is late", "reimburse me")
    assert [router.classify(text) for text in texts] == ["a", "b", "human"]
    asking = SemanticRouter("r", routes=routes, fallback="human", model=FillingModel())
    assert asking.classify("reimburse me") == "a"
