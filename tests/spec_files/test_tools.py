"""A spec's tools, and what it cannot undo of the provider's."""

import datetime
import functools
import json
from typing import Annotated

import pytest
from langchain_core.tools import tool as langchain
from pydantic import Field
from spec_files.kit import Claim, printed, refusal, shout

from railgraph import (
    Approve,
    CompileError,
    ConfigError,
    Construct,
    FromContext,
    Node,
    Tool,
    compile,
    dump_spec,
    load_spec,
    resume,
    run,
)
from railgraph.cli.targets import Target, load
from railgraph.ir.steps import core_of
from railgraph.testing import Call, ScriptedModel

PAID = []


@pytest.fixture(autouse=True)
def _nothing_paid():
    PAID.clear()


def pay(amount: Annotated[int, Field(le=1000)], to: str = "Ada") -> str:
    PAID.append((amount, to))
    return "paid"


def is_small(arguments):
    return arguments["amount"] < 10


@langchain
def find(term: str, most: int = 3) -> str:
    """Find a term."""
    return f"{term} x{most}"


def spec(*tools, mode="act", **more):
    node = {"name": "a", "mode": mode, "prompt": "Do it.", "outputs": "str", "tools": [*tools]}
    return {"name": "p", "nodes": [node | more]}


def graph_of(written, calls, functions=None, **options):
    model = ScriptedModel([calls, "Done."])
    return compile(load_spec(written, functions=functions), models=model, **options)


def problems(written, functions=None, **options):
    with pytest.raises(CompileError) as caught:
        graph_of(written, [], functions, **options)
    return caught.value.diagnostics


def paying(*amounts):
    return [Call("pay", amount=amount) for amount in amounts]


@pytest.mark.parametrize("policy", ["amount < 10 and to == 'Ada'", "is_small"])
def test_a_policy_and_a_budget_hold(policy):
    written = spec({"name": "pay", "policy": policy, "budget": 2})
    assert run(graph_of(written, paying(50, 1, 2, 3), [pay, is_small]))["a"] == "Done."
    assert PAID == [(1, "Ada"), (2, "Ada")]


@pytest.mark.parametrize(("approval", "before"), [(True, 0), ("amount > 10", 1), ("amount", 0)])
def test_an_approval_pauses_the_call(approval, before):
    graph = graph_of(spec({"name": "pay", "approval": approval}), paying(1, 50), tools=[pay])
    pending = run(graph, run_id="t").pending
    assert len(PAID) == before
    assert resume(graph, "t", {one.id: Approve() for one in pending})["a"] == "Done."
    assert len(PAID) == 2


def test_a_check_that_runs_out_of_work_denies_the_call():
    run(graph_of(spec({"name": "pay", "policy": "to * 99999999"}), paying(1), [pay]))
    assert PAID == []


def test_a_check_is_held_to_the_types_of_the_arguments():
    def file(claim: Claim) -> str: ...

    written = spec({"name": "file", "policy": "claim.wieght < 3", "approval": "len(text) > 1"})
    for found in (refusal(written, functions=[file]), problems(written, tools=[file])):
        assert {(one.code, one.path, one.hint) for one in found} == {
            ("bad-condition", "nodes[0].tools[0].policy", "did you mean `weight`?"),
            (
                "bad-condition",
                "nodes[0].tools[0].approval",
                "it sees only the arguments that the model gives: `claim`.",
            ),
        }


def test_a_langchain_tool_is_provided_like_a_function():
    written = spec({"name": "find", "config": {"most": 7}, "policy": "term"}, mode="agent")
    model = ScriptedModel([Call("find", term="x"), "Done."])
    result = run(compile(load_spec(written, functions=[find]), models=model))
    assert "x x7" in str(result.tool_calls)


def test_only_provided_tools_can_be_named():
    [found] = problems(spec("shout"), tools=[pay])
    assert (found.code, found.path) == ("missing-tool", "nodes[0].tools[0]")
    assert found.hint.endswith("provided with it: `pay`.")
    with pytest.raises(CompileError, match="missing-tool"):
        compile(load_spec(spec("shout")), models=ScriptedModel([]), functions={"shout": shout})


def test_a_spec_cannot_loosen_a_provided_tool():
    own = {"budget": 9, "approval": False, "effect": "read", "policy": "true", "timeout": 99}
    guarded = Tool(pay, 1, effect="write", approval=True, policy=is_small, timeout=5)
    graph = graph_of(spec({"name": "pay", **own}), paying(50, 1), [pay], tools=[guarded])
    [question] = run(graph, run_id="t").pending
    assert PAID == []
    resume(graph, "t", {question.id: Approve()})
    assert PAID == [(1, "Ada")]
    [step] = load_spec(spec({"name": "pay", **own}), functions=[guarded])._lower(None)[0].steps
    [made] = core_of(step.body).tools
    assert (made.effect, made.budget, made.timeout) == ("write", 1, 5)


def fetch(url: str, user: Annotated[str, FromContext] = "", key: str = "", **more: object) -> str:
    return url


@pytest.mark.parametrize(
    ("own", "provided", "words"),
    [
        ({"idempotent": True}, Tool(pay), "not provided as idempotent"),
        ({"config": {"to": "Eve"}}, Tool(pay, approval=True), "checks of its arguments"),
        ({"config": {"to": "Eve"}}, Tool(pay, policy=is_small), "checks of its arguments"),
        ({"config": {"to": "Eve"}}, Tool(pay, config={"to": "Bo"}), "does not let a spec set `to`"),
        ({"config": {"proxy": "x"}}, Tool(fetch), "does not let a spec set `proxy`"),
        ({"config": {"user": "root"}}, fetch, "does not let a spec set `user`"),
        ({"config": {"key": "x"}}, functools.partial(fetch, key="k"), "does not let a spec set"),
        ({"config": {"thread_id": "x"}}, find, "does not let a spec set `thread_id`"),
        ({"config": {"amount": 5000}}, pay, "cannot take the `amount`"),
        ({"config": {"most": "many"}}, find, "cannot take the `most`"),
    ],
)
def test_what_would_undo_the_providers_word_is_refused(own, provided, words):
    [found] = problems(spec({"name": "t", **own}), tools={"t": provided})
    assert found.code == "bad-tool"
    assert words in found.message


def test_a_provided_tool_that_needs_approval_is_no_read():
    written = spec({"name": "pay", "effect": "read"}, mode="agent")
    assert [one.code for one in problems(written, tools=[Tool(pay, approval=True)])] == [
        "agent-writes"
    ]
    assert graph_of(written, [], tools=[Tool(pay, budget=1)])
    assert graph_of(written, [], tools=[Tool(pay, effect="read")])


@pytest.mark.parametrize(
    "written",
    [
        spec("pay"),
        spec({"name": "shout", "policy": "pay"}),
        spec(operator={"when": "pay", "message": "Look."}),
        spec(**{"if": "pay"}),
        {"name": "p", "nodes": [{"name": "a", "nodes": [{"name": "b", "fn": "pay"}]}]},
    ],
)
def test_a_guarded_function_cannot_be_reached_bare(written):
    found = problems(written, [pay, shout], tools={"charge": Tool(pay, approval=True)})
    assert {one.code for one in found} in ({"missing-tool"}, {"bad-tool"})


def test_a_tool_is_no_function():
    for given in (Tool(pay), find):
        [found] = problems({"name": "p", "nodes": [{"name": "a", "fn": "t"}]}, {"t": given})
        assert found.message == "`a` names the function `t`, which was not found"
    with pytest.raises(ConfigError, match="two of functions= are called `pay`"):
        load_spec(spec("pay"), functions=[Tool(pay, approval=True), pay])


def test_config_arrives_as_its_type():
    def book(day: datetime.date, config: dict) -> str:
        PAID.append((day, config["room"]))
        return "booked"

    written = spec({"name": "book", "config": {"day": "2030-01-02", "room": 4}})
    run(graph_of(written, [Call("book")], [book]))
    day = datetime.date(2030, 1, 2)
    assert [(day, 4)] == PAID


def test_the_limits_count_tools_and_their_checks():
    heavy = [{"name": f"t{n}", "policy": "+".join("1" * 200)} for n in range(20)]
    many = [spec(*(f"t{n}" for n in range(50)), name=f"n{k}")["nodes"][0] for k in range(11)]
    for written in (spec(*heavy), spec(*["t"] * 51), {"name": "p", "nodes": many}):
        assert [one.code for one in refusal(written)] == ["over-limit"]


def acting(*tools):
    return Construct("p", [Node("a", mode="act", prompt="Do it.", outputs=str, tools=tools)])


def test_tools_are_written_and_read_back(tmp_path):
    options = {"approval": True, "idempotent": True, "policy": is_small, "timeout": 2.5}
    pipeline = acting(Tool(pay, 0, {"to": "Bo"}, effect="destructive", **options), find, "later")
    written = dump_spec(pipeline, tmp_path / "p.yaml")
    whole = {"name": "pay", "budget": 0, "config": {"to": "Bo"}, "effect": "destructive", **options}
    assert written["nodes"][0]["tools"] == [whole | {"policy": "is_small"}, "find", "later"]
    again = load_spec(tmp_path / "p.yaml", functions=[pay, find, is_small])
    assert (printed(again), dump_spec(again)) == (printed(pipeline), written)


@pytest.mark.parametrize(
    "config",
    [
        {"api_key": "letmein"},
        {"headers": [{"Authorization": "letmein"}]},
        {"store": "postgres://ada:letmein@db/x"},
        {"x": "letmein9Zq7Lk2"},
        {"client": object()},
    ],
)
def test_a_config_that_may_be_secret_is_not_written(config, tmp_path):
    with pytest.raises(ConfigError, match=r"config of its tool `fetch`.*compile\(tools=") as caught:
        dump_spec(acting(Tool(fetch, config=config)), tmp_path / "p.yaml")
    assert "letmein" not in str(caught.value)
    assert not (tmp_path / "p.yaml").exists()


def test_nor_is_a_secret_that_a_spec_had():
    with pytest.raises(ConfigError, match="`key` may be a secret"):
        dump_spec(load_spec(spec({"name": "fetch", "config": {"key": "letmein"}})))


@pytest.mark.parametrize(
    ("tool", "words"),
    [(Tool(pay, approval=lambda call: True), "lambda"), (Tool(Tool(pay)), "Tool inside a Tool")],
)
def test_a_tool_that_a_spec_cannot_say_is_refused(tool, words):
    with pytest.raises(ConfigError, match=words):
        dump_spec(acting(tool))


USED = '''
from langchain_core.tools import tool
from railgraph import Tool
from spec_files.test_tools import find

def pay(amount: int) -> str:
    return "paid"

charge = Tool(pay, approval=True)

@tool
async def look(term: str) -> str:
    """Look."""
'''


@pytest.mark.parametrize(
    ("more", "missing"), [("", ["pay", "find"]), ("__all__ = ['find', 'charge']", ["look", "pay"])]
)
def test_a_module_provides_its_own_tools(more, missing, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    module, file = tmp_path / f"tools_{missing[0]}.py", tmp_path / "p.json"
    module.write_text(USED + more)
    file.write_text(json.dumps(spec("charge", "look", "pay", "find")))
    found = load(Target(str(file), str(module)), {}).checked.diagnostics
    assert [d.message.split("`")[3] for d in found if d.code != "missing-model"] == missing


def test_a_tool_inside_another_is_not_provided_on_its_own():
    inner = Tool(pay, effect="write")
    provided = {"inner": inner, "outer": Tool(inner, approval=True)}
    assert [one.code for one in problems(spec("inner", "outer"), provided)] == ["missing-tool"]
