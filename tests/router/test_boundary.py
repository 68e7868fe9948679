import asyncio
import enum
import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest
from pet_shop import WRITES, schema, shop

from railgraph import BudgetError, ConfigError, InputError
from railgraph.core import waits
from railgraph.router import (
    ArgumentError,
    Budget,
    DeniedError,
    DriftError,
    ExecutionPolicy,
    InvalidResultError,
    Rule,
    RunConfig,
    SchemaRouter,
    ToolError,
)

DELETE = {"tool": "delete_pet", "arguments": {"pet_id": 7}}
ADD = {"tool": "add_pet", "arguments": {"name": "Tom", "kind": "cat"}}
GET = {"tool": "get_pet", "arguments": {"pet_id": 7}}


def is_allowed(request, **options):
    router, made = shop(**options)
    try:
        router.invoke(request)
    except DeniedError:
        assert made == []
    return bool(made)


def fails(call):
    raise RuntimeError("the desk is down")


STEPS = ("schema", "policy", "approval", "budget", "drift", "invoker", "output")
ERRORS = (
    *(ArgumentError, DeniedError, DeniedError, BudgetError),
    *(DriftError, ToolError, InvalidResultError),
)


@pytest.mark.parametrize("first", range(len(STEPS)), ids=STEPS)
def test_the_first_step_that_fails_decides_and_no_later_one_runs(first, either):
    broken, seen = STEPS[first:], []

    def judge(step):
        return lambda call: seen.append(step) or step not in broken

    def invoke(n):
        seen.append("invoker")
        return 1 / 0 if "invoker" in broken else "text"

    policy = ExecutionPolicy(allow_writes=True, rules=[judge("policy")])
    router = either(SchemaRouter(policy, approve=judge("approval")))
    router.add_tool("t", "", schema("n", n="integer"), invoke, {"type": "integer"})
    plan = router.plan({"tool": "t", "arguments": {"n": 1}})
    if "schema" in broken:
        plan.arguments["n"] = "one"
    if "drift" in broken and "schema" not in broken:
        router.add_tool("t", "", schema("n", n="integer"), lambda n: invoke(n), {"type": "integer"})
    # Nobody is asked about a call that the budget is sure to refuse.
    budget = Budget(0 if first in (0, 1, 3) else 1)
    with pytest.raises(ERRORS[first]):
        router.execute(plan, RunConfig(budget=budget))
    asked = ["policy", "approval", "invoker"]
    assert seen == asked[: (0, 1, 2, 1, 2, 3, 3)[first]]
    assert budget.remaining == (first in (2, 4))


def test_only_reads_are_allowed_by_default():
    assert [is_allowed(one) for one in (GET, ADD, DELETE)] == [True, False, False]
    assert [is_allowed(one, policy=WRITES) for one in (GET, ADD, DELETE)] == [True] * 3
    assert not is_allowed(ADD, approve=lambda call: True)


@pytest.mark.parametrize(
    ("writes", "rules", "allowed"),
    [
        (False, [Rule("allow", tool="add_*")], [True, True, False]),
        (True, [Rule("deny", effect="destructive")], [True, True, False]),
        (True, [Rule("deny", effect="write")], [True, False, False]),
        (False, [Rule("allow"), Rule("deny", tool="*_pet", endpoint="call")], [False] * 3),
        (False, [Rule("allow", when=lambda call: "kind" in call.arguments)], [True, True, False]),
        (True, [Rule("deny", when=lambda call: "pet_id" in call.arguments)], [False, True, False]),
        (True, [Rule("deny", when=lambda call: None)], [False] * 3),
        (True, [Rule("deny", when=fails)], [False] * 3),
        (True, [Rule("ask", effect="destructive")], [True, True, False]),
        (True, [lambda call: call.effect != "write"], [True, False, True]),
        (True, [lambda call: 1], [False] * 3),
        (False, [lambda call: True], [True, False, False]),
    ],
)
def test_rules(writes, rules, allowed):
    policy = ExecutionPolicy(allow_writes=writes, rules=rules)
    assert [is_allowed(one, policy=policy) for one in (GET, ADD, DELETE)] == allowed


def test_a_rule_that_matches_no_endpoint_is_warned_of():
    policy = ExecutionPolicy(allow_writes=True, rules=[Rule("deny", tool="delete_pets")])
    with pytest.warns(UserWarning, match="rule 1 of the policy matches no endpoint"):
        is_allowed(GET, policy=policy)


async def agrees(call):
    await asyncio.sleep(0)
    return True


async def disagrees(call):
    return False


@pytest.mark.parametrize(
    "approve", [fails, disagrees, lambda c: False, lambda c: None, lambda c: "no", lambda c: 1]
)
def test_anything_but_true_from_approve_denies(approve, either):
    router, made = shop(policy=WRITES, approve=approve)
    with pytest.raises(DeniedError, match="`delete_pet` was not called"):
        either(router).invoke(DELETE)
    assert made == []


def test_approve_may_be_async_and_its_failure_is_the_cause(either):
    assert either(shop(policy=WRITES, approve=agrees)[0]).invoke(DELETE)[0].data == "deleted"
    with pytest.raises(DeniedError, match="the desk is down") as caught:
        either(shop(policy=WRITES, approve=fails)[0]).invoke(DELETE)
    assert isinstance(caught.value.__cause__, RuntimeError)


def test_approve_sees_writes_and_what_a_rule_asks_about_and_cannot_change_them():
    seen = []

    def approve(call):
        seen.append((call.tool, call.endpoint, call.effect, dict(call.arguments)))
        call.arguments["pet_id"] = 99
        return True

    policy = ExecutionPolicy(allow_writes=True, rules=[Rule("ask", tool="get_pet")])
    router, made = shop(policy=policy, approve=approve)
    for request in ("list pets", GET, DELETE):
        router.invoke(request)
    assert seen == [
        ("get_pet", "call", "read", {"pet_id": 7}),
        ("delete_pet", "call", "destructive", {"pet_id": 7}),
    ]
    assert made[1:] == [("get_pet", 7), ("delete_pet", 7)]


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"effect": "read"}, DeniedError),
        ({"tool": "nothing"}, DriftError),
        ({"arguments": {"pet_id": "all"}}, ArgumentError),
        ({"approved": True}, InputError),
    ],
)
def test_an_edited_plan_gains_nothing(change, error):
    router, made = shop()
    with pytest.raises(error):
        router.execute(router.plan(DELETE).model_dump() | change)
    assert made == []


def test_a_plan_for_one_tool_does_not_run_another():
    router, made = shop(policy=WRITES)
    with pytest.raises(DriftError):
        router.execute(router.plan(GET).model_dump() | {"tool": "delete_pet"})
    assert made == []


def test_nothing_public_holds_an_invoker():
    router, _ = shop()
    handed_out = [*router.endpoints, *router.search("pet"), router.plan(GET), *router.invoke(GET)]
    for one in handed_out:
        names = vars(one) if hasattr(one, "__dict__") else one.__slots__
        assert not any(callable(getattr(one, name)) for name in names)


def test_a_budget_is_shared_by_threads():
    router, made = shop()
    config = RunConfig(budget=Budget(5))
    with ThreadPoolExecutor(8) as pool:
        errors = [
            one.exception() for one in [pool.submit(router.invoke, GET, config) for _ in range(20)]
        ]
    assert len(made) == 5
    assert sum(isinstance(error, BudgetError) for error in errors) == 15


def counter(n):
    return n


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": schema("n", n="number")}, "schema or effect has changed"),
        ({"output": {"type": "integer"}}, "schema or effect has changed"),
        ({"effect": "write"}, "schema or effect has changed"),
        ({"invoke": lambda n: n}, "invoker has changed"),
        ({"parameters": schema("m", m="integer")}, "Since the plan was made"),
    ],
)
def test_a_plan_made_before_a_change_is_refused(change, message, either):
    router = either(SchemaRouter(WRITES))
    first = {"parameters": schema("n", n="integer"), "invoke": counter, "effect": "read"}
    router.add_tool("t", "Count.", **first)
    plan = router.plan({"tool": "t", "arguments": {"n": 1}})
    router.add_tool("t", "Count, in other words.", **first)
    assert router.execute(plan)[0].data == 1
    router.add_tool("t", "Count.", **first | change)
    with pytest.raises(DriftError, match=message):
        router.execute(plan)


def test_the_same_code_bound_to_another_object_is_another_invoker():
    router, staging, production = SchemaRouter(WRITES), [], []
    router.add_tool("t", "", None, lambda given, rows=staging: rows.append(1))
    plan = router.plan({"tool": "t"})
    router.remove("t")
    router.add_tool("t", "", None, lambda given, rows=production: rows.append(1))
    with pytest.raises(DriftError, match="invoker has changed"):
        router.execute(plan)
    assert staging == production == []


def test_a_change_while_the_approver_thinks_is_refused():
    def approve(call):
        router.add_function(lambda pet_id: made.append("new"), "destructive", name="delete_pet")
        return True

    router, made = shop(policy=WRITES, approve=approve)
    with pytest.raises(DriftError):
        router.invoke(DELETE)
    assert made == []


PROGRAM = """
import sys
from railgraph.router import DriftError, SchemaRouter

def price(item: str) -> int:
    return {price} if item in {{"a", "b", "c"}} else 0

router = SchemaRouter()
router.add_function(price, "read")
try:
    if sys.argv[1:]:
        print(router.execute(sys.argv[1])[0].data)
    else:
        print(router.plan({{"query": "price", "arguments": {{"item": "a"}}}}).model_dump_json())
except DriftError as error:
    print(error)
"""


def test_a_plan_holds_in_another_process_until_the_code_changes():
    def said(price, *arguments):
        command = [sys.executable, "-c", PROGRAM.format(price=price), *arguments]
        return subprocess.check_output(command, text=True).strip()

    plan = said(3)
    assert said(3, plan) == "3"
    assert "its invoker has changed" in said(4, plan)


def test_a_result_that_breaks_its_schema_is_kept_in_the_error():
    router = SchemaRouter()
    router.add_tool("t", "", None, lambda: {"n": "x"}, schema("n", n="integer"), "read")
    with pytest.raises(InvalidResultError, match="n: 'x' is not of type") as caught:
        router.invoke({"tool": "t", "fields": ["n"]})
    assert caught.value.data == {"n": "x"}


@pytest.mark.parametrize(
    ("labels", "failure", "attempts"),
    [
        ({"effect": "read"}, {"is_transient": True}, 3),
        ({"effect": "read"}, {}, 1),
        ({"effect": "read"}, {"is_transient": True, "retry_after": 86_400}, 1),
        ({"effect": "write"}, {"is_transient": True}, 1),
        ({"effect": "write", "idempotent": True}, {"is_transient": True}, 3),
    ],
)
def test_only_a_passing_failure_of_a_repeatable_call_is_retried(
    labels, failure, attempts, either, monkeypatch
):
    monkeypatch.setattr(waits, "wait_after", lambda *given: 0)
    router, count, budget = either(SchemaRouter(WRITES)), itertools.count(), Budget(2)

    def invoke():
        next(count)
        raise ToolError("busy", 503, **failure)

    router.add_tool("t", "", None, invoke, **labels)
    with pytest.raises(ToolError, match="busy") as caught:
        router.invoke({"tool": "t"}, RunConfig(budget=budget))
    assert (next(count), budget.remaining) == (attempts, 1)
    assert (caught.value.status, caught.value.retry_after) == (503, failure.get("retry_after"))


@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_write_that_times_out_may_have_run(effect, either):
    router, release = either(SchemaRouter(WRITES)), threading.Event()
    router.add_tool("t", "", None, lambda: release.wait(20), effect=effect)
    with pytest.raises(ToolError, match=r"timed out after 0\.05 s") as caught:
        router.invoke({"tool": "t"}, RunConfig(timeout=0.05))
    release.set()
    assert caught.value.may_have_run == (effect == "write")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SchemaRouter(policy={"allow_writes": True}), "must be an ExecutionPolicy"),
        (lambda: SchemaRouter(approve=True), "must be a function"),
        (lambda: ExecutionPolicy(allow_writes="no"), "True or False"),
        (lambda: ExecutionPolicy(rules=["deny"]), "a list of Rules"),
        (lambda: Rule("block"), "`action`"),
        (lambda: RunConfig(budget=3), r"Budget\(3\)"),
        (lambda: RunConfig(timeout=-1), "timeout"),
        (lambda: Budget(-1), "whole number"),
        (lambda: shop()[0].invoke(GET, {"configurable": {}}), "RunConfig of railgraph.router"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


def test_a_rule_sees_the_values_that_a_plan_holds():
    place = enum.Enum("Place", {"LIVE": "live", "TEST": "test"})
    seen = []

    def wipe(folder: Path, fee: Decimal, where: place = place.LIVE) -> None: ...

    router = SchemaRouter(WRITES, approve=lambda call: seen.append(call.arguments))
    router.add_function(wipe)
    with pytest.raises(DeniedError):
        router.invoke({"tool": "wipe", "arguments": {"folder": "logs", "fee": 1.5}})
    assert seen == [{"folder": "logs", "fee": 1.5, "where": "live"}]


@pytest.mark.parametrize(("error", "is_lost"), [(TimeoutError, True), (KeyError, False)])
def test_a_write_whose_own_client_times_out_may_have_run(error, is_lost):
    def pay() -> None:
        raise error

    router = SchemaRouter(WRITES)
    router.add_function(pay)
    with pytest.raises(ToolError) as caught:
        router.invoke("pay")
    assert caught.value.may_have_run is is_lost


def test_none_does_not_lift_the_timeout():
    with pytest.raises(ConfigError, match="not None"):
        RunConfig(timeout=None)
