"""What the cache serves, what it keeps apart, and what it leaves alone."""

import random
import sqlite3
from decimal import Decimal

import pytest
from loopback import Fail, Loopback
from pydantic import BaseModel

from railgraph import (
    Approve,
    CompileError,
    ConfigError,
    Construct,
    Each,
    ForwardConstruct,
    Loop,
    Node,
    NodeError,
    Operator,
    Oracle,
    Tool,
    dump_spec,
    load_spec,
    node,
    resume,
    run,
)
from railgraph.machine import END, DeterministicRouter, Edge, Machine, SchemaNode
from railgraph.runs import cache
from railgraph.runs.database import Database

ASK = Node("ask", prompt="About {{ topic }}", outputs=str)
TOPIC = {"topic": "owls"}


def twice(graph, given=TOPIC):
    """The first result, once the second has been seen to be the same at no cost."""
    first, second = run(graph, given), run(graph, given)
    assert (second.outputs, second.usage.calls) == (first.outputs, 0)
    return first


def test_a_second_run_is_served_and_counts_what_it_saved(build, db, go):
    graph = build(ASK, db=db, cache=False)
    results = [go(graph, TOPIC, cache=on) for on in (None, True, True, None)]
    assert [one["ask"] for one in results] == ["answer 1", "answer 2", "answer 2", "answer 3"]
    for usage in (results[2].usage, resume(graph, results[2].run_id).usage.by_node["ask"]):
        assert (usage.total_tokens, usage.cache_hits, usage.saved_tokens) == (0, 1, 15)


@pytest.mark.parametrize("seed", range(4))
def test_an_edited_prompt_costs_that_node_and_those_whose_inputs_changed(build, seed):
    chance = random.Random(seed)
    names = [f"n{number}" for number in range(8)]
    takes = {
        n: chance.sample(names[:at], min(at, chance.randint(0, 2))) for at, n in enumerate(names)
    }
    steady = set(chance.sample(names, 2))  # these answer the same, whatever they are asked
    edited = chance.choice(names[:5])

    def reply(request):
        name = request.prompt.split()[0]
        return name if name in steady else f"{name}{hash(request.prompt)}"

    def asked(edit):
        def prompt(name):
            reads = " ".join(f"{{{{ {one} }}}}" for one in takes[name])
            return f"{name} says{edit if name == edited else ''} {reads}"

        nodes = [Node(n, prompt=prompt(n), outputs=str, inputs=takes[n]) for n in names]
        server.requests.clear()
        run(build(*nodes, models=server.openai()))
        return sorted(request.prompt.split()[0] for request in server.requests)

    due = {edited}
    for name in names:
        due |= {name} if set(takes[name]) & (due - steady) else set()
    with Loopback(reply) as server:
        assert [asked(""), asked(""), asked(" again")] == [names, [], sorted(due)]


def test_variants_stay_apart_and_equal_items_share(build):
    joined = Oracle(n=3, merge_fn=lambda variants: "|".join(variants))
    inner = Construct("inner", nodes=[Node("say", prompt="Say {{ topic }}", outputs=str)])
    items = Node("each", prompt="On {{ item }}", outputs=str) | Each("words")
    for part, name in ((ASK | joined, "ask"), (inner | joined, "inner")):
        assert len(set(twice(build(part))[name].split("|"))) == 3
    result = twice(build(items), {"words": ["a", "b", "a", "a"]})
    assert (result.usage.calls, result.usage.cache_hits) == (2, 2)
    assert result["each"][0] == result["each"][2] != result["each"][1]


def test_a_loop_that_repeats_a_call_gets_other_answers(build):
    @node
    def keep(ask: str) -> str:
        return ask

    @node(prompt="Try again")
    def ask() -> str: ...

    @node
    def start(text: str) -> str:
        return text

    again = Construct("again", nodes=[start, ask, keep]) | Loop(lambda text: text == "answer 3")
    assert twice(build(again), {"text": "go"}).usage.calls == 3


class Retry(ForwardConstruct):
    ask = ASK

    def forward(self, topic: str) -> list[str]:
        got = [self.ask(topic)]
        while len(set(got)) < 3 and len(got) < 9:
            got.append(self.ask(topic))
        return got


class Reviewed(Retry):
    ask = ASK | Operator()


class Spread(ForwardConstruct):
    ask = ASK

    def forward(self, topics: list[str]) -> list[list[str]]:
        samples = [self.ask("owls") for _ in range(3)]
        each = [self.ask(topic) for topic in topics]
        return [sorted(samples), each]


def test_a_flow_that_repeats_a_call_gets_other_answers(build):
    assert twice(build(pipeline=Retry()))["output"] == ["answer 1", "answer 2", "answer 3"]


def test_a_parallel_for_shares_only_between_equal_items(build):
    samples, each = twice(build(pipeline=Spread()), {"topics": ["a", "b", "a"]})["output"]
    assert len(set(samples)) == 3 and each[0] == each[2] != each[1]


def test_the_count_of_repeats_and_the_savings_survive_a_resume(build):
    for expected in ((3, 0), (0, 45)):
        result = run(build(pipeline=Reviewed()), TOPIC)
        while result.pending:
            result = resume(
                build(pipeline=Reviewed()), result.run_id, {result.pending[0]: Approve()}
            )
        assert result["output"] == ["answer 1", "answer 2", "answer 3"]
        assert (result.usage.calls, result.usage.saved_tokens) == expected


class Draft(BaseModel):
    topic: str
    text: str = ""


def test_a_machines_cycle_gets_other_answers(build):
    write = SchemaNode("write", prompt="About {{ topic }}", writes="text")
    check = DeterministicRouter(
        "check", rules=[(lambda s: s.text == "answer 3", END)], default="write"
    )
    edges = [Edge("write", "check"), Edge("check", "write"), Edge("check", END)]
    machine = Machine("m", state=Draft, entry=write, nodes=[write, check], edges=edges)
    assert twice(build(pipeline=machine)).usage.calls == 3


def test_side_effects_and_nodes_that_opt_out_always_run(build):
    done = []

    def send() -> str:
        done.append("sent")
        return "sent"

    act = Node("act", mode="act", prompt="Do it", outputs=str, tools=[send], inputs=[])
    fresh = Node("fresh", prompt="The news", outputs=str, cache=False, inputs=[])
    graph = build(node(send), act, fresh)
    assert [(u.calls, u.cache_hits) for u in (run(graph).usage, run(graph).usage)] == [(2, 0)] * 2
    assert done == ["sent"] * 2


def look() -> str:
    return "seen"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fn": look}, "may have side effects"),
        ({"mode": "act", "tools": [look]}, "is an act node"),
        ({"mode": "agent", "tools": [Tool(look, effect="read", approval=True)]}, "needs approval"),
        ({"fn": look, "pure": True, "cache": "yes"}, "has `cache='yes'`"),
    ],
)
def test_a_node_that_cannot_be_cached_may_not_ask(build, options, message):
    asks = {} if "fn" in options else {"prompt": "Do it", "outputs": str}
    with pytest.raises(CompileError, match=message):
        build(Node("n", **{"cache": True, **asks, **options}))


def test_the_cache_needs_a_database(build, server):
    with pytest.raises(ConfigError, match="the cache is on, but there is no run database"):
        build(ASK, db=None)
    with pytest.raises(ConfigError, match="`n` has cache=True, but there is no run database"):
        build(Node("n", fn=look, pure=True, cache=True), db=None, cache=False)
    with pytest.raises(ConfigError, match="the cache is on, but there is no run database"):
        run(build(ASK, db=None, cache=False), TOPIC, cache=True)
    assert server.requests == []


def test_a_failure_is_not_kept_and_an_unreadable_entry_is_replaced(build, file):
    with Loopback([Fail(400), "first", "second"]) as server:
        graph = build(ASK, models=server.openai())
        with pytest.raises(NodeError):
            run(graph, TOPIC)
        assert twice(graph)["ask"] == "first"
        with sqlite3.connect(file) as connection:
            connection.execute("UPDATE railgraph_cache SET data = '{\"cut'")
        assert twice(graph)["ask"] == "second"


def test_values_come_back_equal_and_unshared(build):
    @node(pure=True, map_over="xs")
    def priced(x: int) -> dict[str, object]:
        return {"price": (Decimal(x), 2**70), "tags": [{x}]}

    graph = build(priced)
    for hits in (1, 2):
        result = run(graph, {"xs": [1, 1]})
        one, other = result["priced"]
        assert repr(one) == repr(other) == repr(priced(1)) and result.usage.cache_hits == hits
        assert one["tags"] is not other["tags"]


@node(pure=True)
def squares(count: int) -> list[int]:
    return [n * n for n in range(count)]


@node(pure=True)
def longest(rows: list[list[int]]) -> list[int]:
    return max(rows, key=len)


class Plain(ForwardConstruct):
    def forward(self, count: int) -> list[list[int]]:
        rows = [squares(count), squares(1)]
        longest(rows).append(-1)
        return rows


def test_a_flows_pure_function_is_served_unless_it_returns_a_part_of_its_arguments(build):
    graph = build(pipeline=Plain())
    results = [run(graph, {"count": 3}) for _ in range(2)]
    assert [one["output"] for one in results] == [[[0, 1, 4, -1], [0]]] * 2
    assert [one.usage.cache_hits for one in results] == [0, 2]


def test_the_least_recently_used_entry_goes_first(db):
    database, saved = Database(db), cache.Saved("x" * 800, 1)
    assert cache.set_limit(database, 3000) == 0
    for key in "abca":
        cache.put(database, key, "n", saved)
    database.write(lambda c: c.exec_driver_sql("UPDATE railgraph_cache SET used = used - 9"))
    assert cache.take(database, "b") == cache.take(database, "a") == saved
    cache.put(database, "d", "m", saved)
    cache.put(database, "huge", "m", cache.Saved("x" * 3000, 1))
    assert {line.key for line in cache.lines(database, None, None)} == {"a", "b", "d"}
    assert cache.totals(database) == cache.Totals(3, 3000, 3000)
    assert (cache.clear(database, "m"), cache.set_limit(database, 1999)) == (1, 1)
    assert cache.totals(database) == cache.Totals(1, 1000, 1999)


def test_a_spec_can_cache_but_cannot_make_a_function_pure(build):
    ask = Node("ask", prompt="About {{ squares }}", outputs=str, cache=False)
    spec = dump_spec(Construct("p", nodes=[squares, ask]))
    assert [(one.get("pure"), one.get("cache")) for one in spec["nodes"]] == [
        (True, None),
        (None, False),
    ]
    graph = build(pipeline=load_spec(spec, functions=[squares]))
    assert [run(graph, {"count": 2}).usage.cache_hits for _ in range(2)] == [0, 1]
    with pytest.raises(CompileError, match="was not provided as pure"):
        load_spec(spec, functions=[squares.fn])
    with pytest.raises(CompileError, match="was not provided as pure"):
        build(pipeline=load_spec(spec), functions={"squares": squares.fn})
