import itertools
import random
import threading

import pytest
from gauge import PATIENCE, Gauge
from pydantic import BaseModel

from railgraph import (
    BudgetError,
    Construct,
    Each,
    Failure,
    If,
    Loop,
    LoopLimitError,
    Node,
    NodeError,
    Oracle,
    OutputError,
    compile,
    node,
)
from railgraph.testing import ScriptedModel


class Row(BaseModel):
    label: str
    size: int


def graph_of(*nodes, **options):
    return compile(Construct("p", nodes=nodes), **options)


def test_results_keep_the_order_of_the_items_whichever_ends_first(go):
    ended = {label: threading.Event() for label in "abc"}
    waits_for = {"a": "b", "b": "c"}

    @node(map_over="rows", map_key="label")
    def size(row: Row) -> int:
        assert row.label == "c" or ended[waits_for[row.label]].wait(PATIENCE)
        ended[row.label].set()
        return row.size

    rows = [{"label": label, "size": size} for size, label in enumerate("abc")]
    assert list(go(graph_of(size), {"rows": rows})[size].items()) == [("a", 0), ("b", 1), ("c", 2)]


def test_duplicate_keys_fail_before_any_item_runs(go):
    seen = []
    graph = graph_of(Node("size", fn=seen.append) | Each("rows", key="label"))
    with pytest.raises(NodeError, match="items 0 and 2 of `rows` have the same key, 'a'") as caught:
        go(graph, {"rows": [Row(label=label, size=0) for label in "aba"]})
    assert isinstance(caught.value.__cause__, OutputError)
    assert seen == []


def invert(number: int) -> float:
    return 1 / number


def test_a_failed_item_fails_the_run_and_is_named(go):
    with pytest.raises(NodeError, match=r"`invert\[1\]` failed .*ZeroDivisionError") as caught:
        go(graph_of(node(invert) | Each("numbers")), {"numbers": [1, 0, 2]})
    assert caught.value.node == "invert"
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_failed_items_can_be_collected(go):
    graph = graph_of(node(invert) | Each("numbers", key=str, on_error="collect"))
    assert go(graph, {"numbers": [1, 0, 2]})["invert"] == {
        "1": 1.0,
        "0": Failure("ZeroDivisionError", "division by zero"),
        "2": 0.5,
    }


def test_a_collected_failure_in_a_nested_construct_leaves_the_other_items_alone(go):
    inner = Construct("inner", nodes=[invert, Node("text", fn=str)])
    result = go(graph_of(inner | Each("numbers", on_error="collect")), {"numbers": [0, 1] * 20})
    assert result["inner"] == [Failure("ZeroDivisionError", "division by zero"), "1.0"] * 20


def test_items_that_queue_for_a_model_are_not_paid_for_after_a_failure(go):
    model = ScriptedModel({"Say": ValueError("broken")})
    ask = Node("ask", prompt="Say {{ item }}", outputs=str) | Each("items")
    with pytest.raises(NodeError, match="broken"):
        go(graph_of(ask, models=model, model_concurrency=1), {"items": list(range(100))})
    assert len(model.prompts) < 10


def test_a_spent_budget_is_never_collected(go):
    model = ScriptedModel({"Say": "a few words"})
    ask = Node("ask", prompt="Say {{ item }}", outputs=str) | Each("items", on_error="collect")
    with pytest.raises(NodeError) as caught:
        go(graph_of(ask, models=model), {"items": list(range(100))}, token_budget=20)
    assert isinstance(caught.value.__cause__, BudgetError)
    assert caught.value.usage.calls == len(model.prompts) < 10


def test_an_untyped_value_that_is_no_collection_is_refused(go):
    graph = graph_of(Node("text", fn=lambda: "abc"), Node("each", fn=str) | Each("text"))
    with pytest.raises(NodeError, match="maps over `text`, which is no collection: 'abc'"):
        go(graph)


def test_variants_run_in_parallel_and_are_merged(go):
    gauge, numbers = Gauge(3), itertools.count(1)
    guess = Node("guess", fn=lambda: gauge(next(numbers))) | Oracle(3, merge_fn="total")
    assert go(graph_of(guess, functions={"total": sum}))["guess"] == 6


def test_a_merge_prompt_gets_the_variants_and_the_inputs(go):
    @node(prompt="Name {{ thing }}", ensemble_n=2, merge_prompt="Pick one.")
    def name(thing: str) -> str: ...

    with ScriptedModel(["same", "same", "merged"]) as model:
        result = go(graph_of(name, models=model), {"thing": "it"})
    assert result[name] == "merged"
    assert model.prompts[-1] == 'Pick one.\n\nthing:\nit\n\nvariants:\n["same", "same"]'
    assert result.usage.by_node["name"].calls == 3


@pytest.mark.parametrize(("needed", "merged"), [(None, None), (3, None), (2, 1.5), (1, 1.5)])
def test_survivors_are_merged_only_when_asked_for(go, needed, merged):
    numbers = itertools.count()
    guess = Node("guess", fn=lambda: 1 / next(numbers))
    graph = graph_of(guess | Oracle(3, merge_fn=sum, min_successes=needed))
    if merged is None:
        with pytest.raises(NodeError, match=r"guess\[variant \d\].*ZeroDivisionError"):
            go(graph)
    else:
        assert go(graph)["guess"] == merged


def test_a_merged_value_is_validated(go):
    guess = Node("guess", fn=lambda: 1, outputs=int) | Oracle(2, merge_fn=lambda found: found)
    with pytest.raises(NodeError, match=r"guess\[merge\].*is no `int`"):
        go(graph_of(guess))


def double(number: int) -> int:
    return 2 * number


def test_a_loop_feeds_the_node_its_own_output(go):
    graph = graph_of(node(double) | Loop(lambda n: n > 10, max_iterations=4))
    assert go(graph, {"number": 1})["double"] == 16


def test_a_loop_that_runs_out_fails_or_keeps_the_last_output(go):
    with pytest.raises(NodeError, match="max_iterations=3") as caught:
        go(graph_of(node(double) | Loop(lambda n: n > 10, 3)), {"number": 1})
    assert isinstance(caught.value.__cause__, LoopLimitError)
    assert caught.value.__cause__.last == 8
    graph = graph_of(node(double) | Loop(lambda n: n > 10, 3, on_limit="keep"))
    assert go(graph, {"number": 1})["double"] == 8


def test_a_model_in_a_loop_sees_its_last_output(go):
    @node(prompt="Improve it.")
    def better(draft: str) -> str: ...

    with ScriptedModel(["second", "third!"]) as model:
        graph = graph_of(better | Loop(lambda text: text.endswith("!")), models=model)
        assert go(graph, {"draft": "first"})[better] == "third!"
    assert model.prompts == ["Improve it.\n\ndraft:\nfirst", "Improve it.\n\ndraft:\nsecond"]


def test_a_condition_that_reads_something_else_says_what_it_may_read(go):
    with pytest.raises(NodeError, match=r"reads `numbr`.*did you mean `number`"):
        go(graph_of(node(double) | If(lambda s: s.numbr)), {"number": 1})


@pytest.mark.parametrize("order", list(itertools.permutations(["each", "oracle", "loop"])))
def test_modifiers_mean_what_plain_python_does_in_the_order_written(go, order):
    def big(value):
        return (sum(value) if isinstance(value, list) else value) > 300

    def add(variants):
        fanned = isinstance(variants[0], list)
        return [sum(column) for column in zip(*variants, strict=True)] if fanned else sum(variants)

    def looped(inner, value):
        while not big(value := inner(value)):
            pass
        return value

    by_hand = {
        "each": lambda inner: lambda values: [inner(value) for value in values],
        "oracle": lambda inner: lambda value: add([inner(value), inner(value)]),
        "loop": lambda inner: lambda value: looped(inner, value),
    }
    modifiers = {"each": Each("numbers"), "oracle": Oracle(2, merge_fn=add), "loop": Loop(big)}
    step, expected = node(double), double
    for name in order:
        step, expected = step | modifiers[name], by_hand[name](expected)
    numbers = random.Random(str(order)).choices(range(1, 30), k=4)
    assert go(graph_of(step), {"numbers": numbers})["double"] == expected(numbers)
