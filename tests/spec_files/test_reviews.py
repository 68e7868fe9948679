"""A spec's `operator`."""

import pytest
from spec_files.kit import FUNCTIONS, Claim, grow, is_long, load, printed, refusal, words

from railgraph import (
    Approve,
    Construct,
    Each,
    Edit,
    Node,
    NodeError,
    Operator,
    compile,
    dump_spec,
    load_spec,
    resume,
    run,
)

CLAIM = Claim(label="a", weight=2)


def claim(parts: list[str]) -> Claim:
    return Claim(label=parts[0], weight=len(parts))


def is_heavy(state):
    return state.the_claim.weight > 1


async def is_heavy_later(state):
    return state.the_claim.weight > 1


async def is_light_later(state):
    return state.the_claim.weight < 1


def reviewed(operator):
    nodes = [
        {"name": "loud", "fn": "grow"},
        {"name": "parts", "fn": "words"},
        {"name": "the-claim", "fn": "claim", "operator": operator},
    ]
    functions = [*FUNCTIONS, claim, is_heavy, is_heavy_later, is_light_later]
    spec = {"name": "p", "inputs": {"text": "str"}, "nodes": nodes}
    return load_spec(spec, functions=functions)


def because(text):
    return {"message": f"Review `the-claim`, because `{text}` holds.", "output": CLAIM}


@pytest.mark.parametrize(
    ("operator", "payload"),
    [
        (True, CLAIM),
        ({}, CLAIM),
        ({"when": True}, CLAIM),
        ("the_claim.weight > 1", because("the_claim.weight > 1")),
        ({"when": "output.label in text"}, because("output.label in text")),
        ({"when": "output.weight > 1 and {'of': [loud, input]}"}, {"of": ["a b!", ["a", "b!"]]}),
        ({"when": "is_heavy"}, True),
        (
            {"when": "is_heavy", "message": "See {{ loud }}"},
            {"message": "See a b!", "output": CLAIM},
        ),
        ({"when": "is_heavy_later", "message": "See"}, {"message": "See", "output": CLAIM}),
        ({"payload": "output.weight - 2"}, {"message": "Review `the-claim`.", "value": 0}),
        ({"message": "M", "payload": {"c": "output"}}, {"message": "M", "c": CLAIM.model_dump()}),
    ],
)
def test_what_the_person_is_shown(operator, payload, tmp_path):
    graph = compile(reviewed(operator), db=tmp_path / "runs.db")
    [question] = run(graph, {"text": "a b"}, run_id="t").pending
    assert (question.payload, question.value) == (payload, CLAIM)
    done = resume(graph, "t", {question.id: Edit({"label": "z", "weight": 1})})
    assert done["the-claim"] == Claim(label="z", weight=1)


@pytest.mark.parametrize(
    "operator",
    [False, None, {"when": False}, "output.weight > 5", {"when": "is_light_later", "message": "M"}],
)
def test_a_false_condition_does_not_pause(operator):
    assert run(compile(reviewed(operator)), {"text": "a b"}).status == "completed"


@pytest.mark.parametrize(
    ("operator", "words"),
    [({"payload": "[parts[7]]"}, "UndefinedError"), ("text * 99999999", "over its limit")],
)
def test_an_expression_that_fails_fails_the_node(operator, words):
    with pytest.raises(NodeError, match=words):
        run(compile(reviewed(operator)), {"text": "a b"})


def asked(*nodes):
    graph = compile(load(*nodes, inputs={"texts": "list[str]", "n": "int"}))
    return run(graph, {"texts": ["a", "bb", "cc"], "n": 1}).pending


def test_it_reviews_the_whole_fan_out_or_each_item():
    node, each = {"name": "a", "fn": "shout"}, {"each": {"over": "texts"}}
    assert [one.value for one in asked({**node, "operator": True, **each})] == [["A", "BB", "CC"]]
    operator = {"operator": {"when": "len(a) > n", "payload": "item ~ output"}}
    for part in (node, {"name": "a", "nodes": [{"name": "b", "fn": "shout"}]}):
        found = asked({**part, "modifiers": [operator, each]})
        assert sorted(one.payload["value"] for one in found) == ["bbBB", "ccCC"]


def test_a_skipped_node_is_not_reviewed():
    node = {"name": "a", "fn": "size", "inputs": ["texts"], "operator": True}
    assert asked({**node, "if": "n > 1"}) == []
    assert len(asked({"name": "b", "if": "n > 0", "then": node})) == 1


def test_inside_a_nested_pipeline_it_sees_outer_values():
    inner = {"name": "b", "fn": "shout", "operator": "len(b) > n and item != 'cc'"}
    assert [
        one.value for one in asked({"name": "a", "each": {"over": "texts"}, "nodes": [inner]})
    ] == ["BB"]


def test_inside_a_loop_it_reviews_each_pass():
    modifiers = [{"operator": "len(output) == 3"}, {"loop": {"until": "len(output) > 3"}}]
    graph = compile(
        load({"name": "text", "fn": "grow", "modifiers": modifiers}, inputs={"s": "str"})
    )
    [question] = run(graph, {"s": "a"}, run_id="t").pending
    assert question.value == "a!!"
    assert resume(graph, "t", {question.id: Approve()})["text"] == "a!!!"


def test_it_cannot_read_what_comes_of_its_node():
    nodes = [{"name": "a", "fn": "shout", "operator": "b > 1"}, {"name": "b", "fn": "size"}]
    assert [one.code for one in refusal({"name": "p", "nodes": nodes})] == ["cycle"]


def test_the_limits_count_an_operator():
    for count, text in ((21, "1"), (20, "+".join("1" * 200))):
        operator = {"payload": {f"k{n}": text for n in range(count)}}
        spec = {"name": "p", "nodes": [{"name": "a", "fn": "shout", "operator": operator}]}
        assert [one.code for one in refusal(spec)] == ["over-limit"]


def test_it_is_written_and_read_back():
    first = Node("a", fn=words) | Operator()
    pipeline = Construct("p", [first, Node("b", fn=grow) | Operator(is_long) | Each("a")])
    written = dump_spec(pipeline)
    assert written["nodes"][0]["operator"] is True
    assert written["nodes"][1]["modifiers"][0] == {"operator": {"when": "is_long"}}
    assert printed(load_spec(written, functions=FUNCTIONS)) == printed(pipeline)
    operator = {"when": "output.weight > 1", "message": "M"}
    assert dump_spec(reviewed(operator))["nodes"][2]["operator"] == operator
