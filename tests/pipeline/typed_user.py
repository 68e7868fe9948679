"""A user's file for the type checkers. Each must report exactly the lines marked as wrong."""

from typing import Annotated, Any, assert_type

from pydantic import BaseModel

from railgraph import (
    Construct,
    Each,
    Failure,
    ForwardConstruct,
    FromInput,
    If,
    Loop,
    Node,
    Oracle,
    arun,
    compile,
    node,
    run,
)


class Claims(BaseModel):
    items: list[str]


class Classified(BaseModel):
    label: str


@node(outputs=Claims, prompt="split", model="reason", ensemble_n=3, merge_fn="merge")
def decompose(topic: str) -> Claims: ...


@node(outputs=Classified, prompt="classify", model="fast")
def classify(decompose: Claims) -> Classified: ...


@node(map_over="decompose.items")
def sizes(claim: str) -> int:
    return len(claim)


@node(map_over="decompose.items", map_key=str.lower, on_error="collect")
async def ratios(claim: str, scale: Annotated[float, FromInput]) -> float:
    return scale / len(claim)


@node
async def fetched(classify: Classified) -> bytes:
    return classify.label.encode()


def plain(sizes: list[int]) -> int:
    return sum(sizes)


async def plain_later(sizes: list[int]) -> str:
    return str(sizes)


@node(map_over="decompose.items", map_key="label")
def keyed(claim: str) -> int:
    return len(claim)


maybe = Node("maybe", outputs=int | None, prompt="guess")
counted = Node("counted", fn=plain)
voted = maybe | Oracle(3, merge_fn="merge") | Loop(bool) | Each("decompose.items", key="label")
guarded = counted | If(lambda s: s.sizes)

graph = compile(Construct("typed", nodes=[decompose, classify, sizes, plain, voted]))
result = run(graph, input={"topic": "logging"}, run_id="doc-1")

assert_type(result[classify], Classified)
assert_type(result[decompose], Claims)
assert_type(result[sizes], list[int])
assert_type(result[ratios], dict[Any, float | Failure])
assert_type(result[fetched], bytes)
assert_type(result[plain], int)
assert_type(result[plain_later], str)
assert_type(result[keyed], dict[Any, int])
assert_type(result[maybe], int | None)
assert_type(result[counted], int)
assert_type(result[voted], dict[Any, int | None])
assert_type(result[guarded], int | None)
assert_type(result["classify"], Any)
assert_type(sizes("a claim"), int)


async def later() -> None:
    assert_type((await arun(graph))[classify], Classified)
    assert_type(await fetched(Classified(label="a")), bytes)


label = result[classify].lable  # wrong
sizes(3)  # wrong
run(graph, runid="doc-1")  # wrong
node(promt="classify")  # wrong


def weigh(claim: str) -> float:
    return len(claim)


class Inner(ForwardConstruct):
    weight = Node(fn=weigh)

    def forward(self, claim: str) -> float:
        return self.weight(claim)


class Review(ForwardConstruct, max_iterations=5):
    split = Node(outputs=Claims, prompt="split", model="fast")
    maybe = Node(outputs=int | None, prompt="count", model="fast")
    weights = Node(fn=weigh) | Each("claims")
    label = classify
    inner = Inner()

    def forward(self, topic: str) -> str:
        claims = assert_type(self.split(topic), Claims)
        assert_type(self.maybe(topic), int | None)
        assert_type(self.weights(claims.items), list[float])
        assert_type(self.inner(topic), float)
        self.inner(claims)  # wrong
        self.label(topic)  # wrong
        topic = claims.itemz  # wrong
        return self.label(claims).label


class Awaiting(ForwardConstruct):
    split = Node(outputs=Claims, prompt="split", model="fast")
    inner = Inner()

    async def forward(self, topic: str) -> Claims:
        assert_type(await self.inner.acall(topic), float)
        return assert_type(await self.split.acall(topic), Claims)


assert_type(run(compile(Review()), "owls")[Review.split], Claims)
assert_type(Review()("owls"), str)
