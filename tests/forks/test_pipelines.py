"""A fork of a pipeline keeps what owes nothing to its step, and leaves its origin whole."""

import asyncio
import random
import threading
from collections import Counter
from typing import Annotated

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from loopback import Loopback, calls
from pydantic import BaseModel, Field
from recorded import Recorded

from railgraph import (
    Approve,
    ChangedError,
    ConfigError,
    ConflictError,
    Construct,
    Each,
    EffectError,
    Failure,
    FromContext,
    If,
    InputError,
    Loop,
    Node,
    NodeError,
    Operator,
    Oracle,
    Reject,
    Tool,
    afork,
    compile,
    fork,
    node,
    resume,
    run,
)
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.testing import Call, ScriptedModel


class Plan(BaseModel):
    amount: int = Field(gt=0)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture(params=["sync", "async"])
def forked(request):
    if request.param == "sync":
        return fork
    return lambda *args, **kwargs: asyncio.run(afork(*args, **kwargs))


def ids(db):
    return {one.id for one in catalog.list_runs(Database(db))}


def diamond(made, **options):
    @node(pure=True)
    def plan(claimed: int) -> Plan:
        made.append("plan")
        return Plan(amount=claimed)

    @node(pure=True)
    def aside(claimed: int) -> str:
        made.append("aside")
        return f"claim of {claimed}"

    @node(pure=True)
    def letter(plan: Plan, aside: str) -> str:
        made.append("letter")
        return f"{aside}: {plan.amount}"

    return compile(Construct("claims", nodes=[plan, aside, letter]), **options)


def test_an_edited_step_gives_what_follows_it_and_the_origin_stays_whole(db, forked):
    graph = diamond(made := [], db=db)
    run(graph, {"claimed": 30}, run_id="a")
    before, made[:] = catalog.read_run(Database(db), "a"), []
    result = forked(graph, "a", "plan", value={"amount": 7}, fork_id="b")
    assert (result.run_id, result["plan"], result["letter"]) == (
        "b",
        Plan(amount=7),
        "claim of 30: 7",
    )
    assert made == ["letter"]
    assert catalog.read_run(Database(db), "a") == before
    assert resume(graph, "a")["letter"] == "claim of 30: 30"
    seen = Recorded(db, "b")
    assert seen.history.record.origin == "a"
    assert seen["plan"].facts["edited"] and seen["aside"].facts["reused"]
    assert seen.content("plan").output == {"amount": 7} and "reused" not in seen["letter"].facts


def test_a_fork_outlives_its_origin_and_can_be_forked(file):
    graph = diamond(made := [], db=file)
    run(graph, {"claimed": 30}, run_id="a")
    fork(graph, "a", "aside", value="x" * 500, fork_id="b")
    assert catalog.delete_runs(Database(file), [catalog.record_of(Database(file), "a")]) == 1
    made.clear()
    assert fork(graph, "b", "plan", value=Plan(amount=2))["letter"] == f"{'x' * 500}: 2"
    assert fork(graph, "b", "aside")["letter"] == "claim of 30: 30"
    assert made == ["letter", "aside", "letter"]


def test_without_a_value_the_step_runs_again_with_todays_prompt_and_only_that_is_paid_for(file):
    def pipeline(prompt):
        nodes = [
            Node("topic", prompt="Name a topic", outputs=str),
            Node("poem", prompt=prompt, outputs=str),
        ]
        return Construct("poems", nodes=nodes)

    with Loopback(lambda request: request.prompt.upper()) as server:
        options = {"models": server.openai(model="gpt-4o"), "db": file}
        first = run(compile(pipeline("Ode to:"), **options), run_id="a")
        second = fork(compile(pipeline("Haiku on:"), **options), "a", "poem")
    assert second["poem"].startswith("HAIKU ON") and len(server.requests) == 3
    assert (second.usage.calls, second.usage.cost) == (1, pytest.approx(first.usage.cost / 2))
    seen = Recorded(file, second.run_id)
    assert seen.content("topic:model").messages[0]["content"].startswith("Name a topic")
    assert seen.history.root.usage.calls == 1


@pytest.mark.parametrize(
    ("step", "options", "error", "said"),
    [
        ("plan", {"value": {"amount": 0}}, InputError, "does not fit `plan`.*greater than 0"),
        ("plan", {"value": {"amount": 1, "amout": 2}}, InputError, "has no field `amout`"),
        ("plann", {}, InputError, "no step `plann`: did you mean `plan`"),
        ("run", {}, InputError, "no step `run`"),
        ("plan", {"fork_id": "a"}, InputError, "already has a run `a`"),
        ("plan", {"fork_id": "x\n"}, ConfigError, "printable"),
        ("plan", {"valu": 1}, TypeError, "did you mean `value`"),
        ("plan", {"token_budget": -1}, ConfigError, "token_budget"),
        (3, {}, ConfigError, "takes the id of a run and a step"),
    ],
)
def test_a_refused_fork_stores_nothing(file, step, options, error, said):
    graph = diamond([], db=file)
    run(graph, {"claimed": 30}, run_id="a")
    with pytest.raises(error, match=said):
        fork(graph, "a", step, **options)
    assert ids(file) == {"a"}


def test_a_run_that_a_fork_could_not_follow_is_refused(file):
    graph = diamond([], db=file)
    run(graph, {"claimed": 30}, run_id="a")
    with pytest.raises(InputError, match="has no run `b` to fork"):
        fork(graph, "b", "plan")
    with pytest.raises(ConfigError, match="needs the run database"):
        fork(diamond([], checkpointer=InMemorySaver()), "a", "plan")
    with pytest.raises(ChangedError):
        fork(
            compile(Construct("claims", nodes=[Node("plan", fn=lambda claimed: 1)]), db=file),
            "a",
            "plan",
        )
    graph.update_state({"configurable": {"thread_id": "a"}}, {"aside": "mine"}, "aside")
    with pytest.raises(InputError, match="was changed or replayed through LangGraph"):
        fork(graph, "a", "plan")


def test_a_run_that_is_under_way_is_not_forked(file):
    started, release = threading.Event(), threading.Event()
    wait = Node("wait", fn=lambda: started.set() or release.wait(30), outputs=bool)
    graph = compile(Construct("slow", nodes=[wait]), db=file)
    (thread := threading.Thread(target=run, args=(graph,), kwargs={"run_id": "a"})).start()
    try:
        assert started.wait(30)
        with pytest.raises(ConflictError, match="under way"):
            fork(graph, "a", wait, value=False)
    finally:
        release.set()
        thread.join()


def paying(paid, file, approval=False):
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    def reply(prompt):
        return "done" if "paid" in prompt else Call("pay", amount=int(prompt.split()[1]))

    @node(pure=True)
    def amount(claimed: int) -> int:
        return claimed

    @node(mode="act", prompt="Pay {{ amount }} now", tools=[Tool(pay, approval=approval)])
    def settle(amount: int) -> str: ...

    @node
    def mail(settle: str) -> str:
        paid.append("mail")
        return settle

    nodes = [amount, settle, mail]
    return compile(Construct("pay", nodes=nodes), models=ScriptedModel({"": reply}), db=file)


def test_it_names_each_effect_before_it_repeats_one(file):
    graph = paying(paid := [], file)
    run(graph, {"claimed": 30}, run_id="a")
    with pytest.raises(EffectError, match="repeat_effects=True") as caught:
        fork(graph, "a", "amount", value=5)
    assert caught.value.effects == [
        "`settle` called `pay`, which writes",
        "`mail` is Python code that is not declared pure",
    ]
    assert (paid, ids(file)) == ([30, "mail"], {"a"})
    assert fork(graph, "a", "mail", value="unsent")["mail"] == "unsent"
    assert paid == [30, "mail"]
    fork(graph, "a", "amount", value=5, repeat_effects=True)
    assert paid == [30, "mail", 5, "mail"]


def test_an_approval_is_not_carried_over_to_a_call_that_is_made_afresh(file):
    graph = paying(paid := [], file, approval=True)
    [question] = run(graph, {"claimed": 30}, run_id="a").pending
    resume(graph, "a", {question: Approve()})
    for step in ("amount", "settle", "settle:model@1", "settle:pay"):
        assert fork(graph, "a", step, repeat_effects=True).status == "paused"
    assert paid == [30, "mail"]
    result = fork(graph, "a", "settle:model@2", repeat_effects=True)
    assert (result.status, paid) == ("completed", [30, "mail", "mail"])
    assert [call.status for call in result.tool_calls] == ["ok"]


def test_a_call_that_waits_is_a_step_and_can_be_given_its_result(file):
    graph = paying(paid := [], file, approval=True)
    run(graph, {"claimed": 30}, run_id="a")
    assert Recorded(file, "a")["settle:pay"].facts["verdict"] == "waiting"
    assert (fork(graph, "a", "settle:pay", value="paid by hand")["mail"], paid) == (
        "done",
        ["mail"],
    )


def test_a_tools_result_can_be_edited_and_the_other_calls_of_its_turn_stand(file):
    looked = []

    def look(city: str) -> str:
        looked.append(city)
        return f"rain in {city}"

    def reply(request):
        both = calls(("look", {"city": "Oslo"}), ("look", {"city": "Rome"}))
        return " and ".join(request.results) if request.results else both

    weather = Node("weather", mode="agent", prompt="Compare them", outputs=str, tools=[look])
    with Loopback(reply) as server:
        graph = compile(Construct("w", nodes=[weather]), models=server.openai(), db=file)
        run(graph, run_id="a", max_concurrency=1)
        result = fork(graph, "a", "weather:look@1", value="sun")
        with pytest.raises(
            InputError, match=r"more than once; pick `weather:look@1`, `weather:look@2`"
        ):
            fork(graph, "a", "weather:look")
        with pytest.raises(InputError, match="takes no value"):
            fork(graph, "a", "weather:model@1", value="x")
    assert (result["weather"], looked) == ("sun and rain in Rome", ["Oslo", "Rome"])
    assert len(server.requests) == 3
    seen = Recorded(file, result.run_id)
    assert [one["content"] for one in seen.content("weather:model@2").messages[2:]] == [
        "sun",
        "rain in Rome",
    ]


def test_one_item_of_a_nested_fan_out_is_edited_and_a_collected_failure_stays(file):
    made = []

    def invert(number: int) -> float:
        made.append(number)
        return 1 / number

    inner = Construct(
        "inner",
        nodes=[Node("invert", fn=invert, pure=True) | Each(over="numbers", on_error="collect")],
    )
    graph = compile(Construct("outer", nodes=[inner]), db=file)
    run(graph, {"numbers": [1, 0, 2, 0]}, run_id="a", max_concurrency=1)
    one, two, three, four = fork(graph, "a", "inner.invert[1]", value=9)["inner"]
    assert (one, two, three, type(four)) == (1.0, 9.0, 0.5, Failure)
    assert fork(graph, "a", "inner.invert[0]")["inner"][0] == 1.0
    assert made == [1, 0, 2, 0, 1]
    with pytest.raises(InputError, match="valid number"):
        fork(graph, "a", "inner.invert[0]", value=[1.0])


def test_variants_and_passes(file):
    made = Counter()

    def guess(n: int) -> int:
        made["guess"] += 1
        return n

    def grow(guess: int) -> int:
        made["grow"] += 1
        return guess + 1

    nodes = [
        Node("guess", fn=guess, pure=True) | Oracle(n=3, merge_fn=sum),
        Node("grow", fn=grow, pure=True) | Loop(until=lambda n: n >= 7, max_iterations=9),
    ]
    graph = compile(Construct("p", nodes=nodes), db=file)
    assert (run(graph, {"n": 1}, run_id="a")["grow"], made) == (7, {"guess": 3, "grow": 4})
    made.clear()
    result = fork(graph, "a", "guess[variant 1]", value=4)
    assert (result["guess"], result["grow"], made) == (6, 7, {"grow": 1})
    assert fork(graph, "a", "grow[pass 2]", value=20)["grow"] == 20
    assert (fork(graph, "a", "grow[pass 3]", value=4)["grow"], made) == (7, {"grow": 4})
    assert fork(graph, "a", "guess[merge]", value=30)["grow"] == 31


def test_a_failed_step_is_given_a_value_and_a_skipped_one_is_asked_again(file):
    def parse(text: str) -> int:
        return int(text)

    def halve(parse: int) -> float:
        return parse / 2

    nodes = [Node("parse", fn=parse), Node("halve", fn=halve) | If(lambda s: s.parse > 10)]
    graph = compile(Construct("p", nodes=nodes), db=file)
    with pytest.raises(NodeError):
        run(graph, {"text": "four"}, run_id="a")
    assert fork(graph, "a", "parse", value=4, fork_id="b")["halve"] is None
    assert Recorded(file, "b").statuses == {"parse": "ok", "halve": "skipped"}
    assert fork(graph, "b", "parse", value=40)["halve"] == 20
    assert catalog.record_of(Database(file), "a").status == "failed"


def test_a_rejected_run_is_forked_and_a_sibling_that_waited_asks_again(file):
    made = []

    def draft(text: str) -> str:
        made.append(text)
        return text

    nodes = [Node(name, fn=draft) | Operator() for name in ("one", "two")]
    graph = compile(Construct("p", nodes=nodes), db=file)
    first = run(graph, {"text": "x"}, run_id="a").pending[0]
    assert resume(graph, "a", {first: Reject("no")}).status == "rejected"
    done = len(made)
    result = fork(graph, "a", "one", value="better", fork_id="b", repeat_effects=True)
    assert [question.node for question in result.pending] == ["two"]
    assert resume(graph, "b", {result.pending[0]: Approve()})["one"] == "better"
    assert len(made) <= done + 1


def test_the_context_is_given_again(file):
    def greet(name: str, word: Annotated[str, FromContext]) -> str:
        return f"{word} {name}"

    graph = compile(Construct("p", nodes=[Node("greet", fn=greet, pure=True)]), db=file)
    run(graph, {"name": "you"}, run_id="a", context={"word": "hi"})
    with pytest.raises(InputError, match="word"):
        fork(graph, "a", "greet")
    assert ids(file) == {"a"}
    assert fork(graph, "a", "greet", context={"word": "ho"})["greet"] == "ho you"
    run(graph, {"name": "good morning"}, run_id="b", context={"word": "good morning"})
    assert fork(graph, "b", "greet", context={"word": "ho"})["greet"] == "ho good morning"


@pytest.mark.parametrize("seed", range(6))
def test_a_fork_of_a_random_graph_runs_just_what_follows_its_step(file, seed):
    pick, made, nodes, reads = random.Random(seed), [], [], {}
    for number in range(9):
        name, taken = f"n{number}", pick.sample(sorted(reads), min(number, pick.randint(1, 2)))
        reads[name], scope = taken, {"made": made}
        params = ", ".join(f"{one}: int" for one in taken or ["x"])
        body = f"made.append('{name}'); return {'+'.join(taken or 'x')} + 1"
        exec(f"def {name}({params}) -> int: {body}", scope)
        nodes.append(node(pure=pick.random() < 0.7)(scope[name]))
    graph = compile(Construct("p", nodes=nodes), db=file)
    origin = run(graph, {"x": 1})
    for _ in range(3):  # each is a fork of the one before
        step, made[:] = pick.choice(sorted(reads)), []
        wanted, later = {**origin.outputs, step: pick.randint(100, 999)}, {step}
        for name, taken in reads.items():
            if later & {*taken}:
                later.add(name)
                wanted[name] = sum(wanted[one] for one in taken) + 1
        origin = fork(graph, origin.run_id, step, value=wanted[step], repeat_effects=True)
        assert (dict(origin.outputs), sorted(made)) == (wanted, sorted(later - {step}))
