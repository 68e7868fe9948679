import copy
import random
import re

import pytest
from jsonschema import Draft202012Validator
from loopback import Loopback
from spec_files.kit import FUNCTIONS

from railgraph import CompileError, load_spec, spec_schema
from railgraph.pipeline.spec.keys import SPEC
from railgraph.pipeline.spec.places import Problems
from railgraph.pipeline.spec.reading import read_data

FULL = {
    "$schema": "schema.json",
    "name": "p",
    "types": {"T": {"a": "int", "b": {"type": "M", "default": "x"}}, "M": ["x", 1], "L": "list[T]"},
    "inputs": {"text": "str", "n": {"type": "int", "default": 1, "description": "A count"}},
    "nodes": [
        {"name": "a", "mode": "think", "prompt": "List {{ text }}", "model": "m", "outputs": "L"},
        {
            "name": "b",
            "prompt": "Say {{ item.a }}",
            "outputs": {"ok": "bool"},
            "oracle": {"n": 2, "merge_fn": "first", "min_successes": 1},
            "loop": {"until": "output.ok", "max_iterations": 2, "on_limit": "keep"},
            "each": {"over": "a", "key": "a", "on_error": "collect"},
        },
        {
            "name": "g",
            "mode": "act",
            "prompt": "Do {{ text }}",
            "outputs": "str",
            "tools": [
                "shout",
                {"name": "size", "config": {"value": [1]}, "effect": "read", "timeout": 1.5},
                {
                    "name": "grow",
                    "budget": 0,
                    "approval": True,
                    "idempotent": True,
                    "policy": "text",
                },
            ],
            "operator": {"when": "output", "message": "See {{ g }}", "payload": {"n": "n"}},
        },
        {
            "name": "c",
            "if": "n > 1",
            "then": {"name": "d", "fn": "size", "inputs": ["a"], "modifiers": [{"if": "n"}]},
            "else": {"name": "e", "inputs": ["b"], "nodes": [{"name": "f", "fn": "size"}]},
        },
    ],
}
VALUES = [None, True, 0, 2, 2.0, 1.5, 999, "", "a", "c", "x y", "_x", "a.b", "a:b", "local", "keep"]
VALUES += ["dict[T, T]", "input", [], ["a"], [None], [{}], {}, {"type": "int"}, {"name": "z"}]
KEYS = ["odd", "name", "nodes", "then", "else", "if", "each", "loop", "inputs", "fn", "a b"]
KEYS += ["tools", "operator", "approval"]


def holders(value):
    if isinstance(value, dict | list):
        yield value
        for held in value.values() if isinstance(value, dict) else value:
            yield from holders(held)


def mutants(count):
    pick = random.Random(1)
    for _ in range(count):
        spec = copy.deepcopy(FULL)
        holder = pick.choice(list(holders(spec)))
        key = pick.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        change = pick.choice(["set", "set", "add", "drop"])
        if change == "drop":
            del holder[key]
        else:
            key = pick.choice(KEYS) if change == "add" and isinstance(holder, dict) else key
            holder[key] = copy.deepcopy(pick.choice(VALUES))
        yield spec


def test_the_schema_is_valid_and_takes_a_spec_with_every_feature():
    Draft202012Validator.check_schema(spec_schema())
    Draft202012Validator(spec_schema()).validate(FULL)
    assert [part.name for part in load_spec(FULL, functions=FUNCTIONS).nodes] == list("abgdec")


def test_the_schema_and_the_loader_agree_and_nothing_crashes():
    validator = Draft202012Validator(spec_schema())
    verdicts = set()
    for spec in mutants(400):
        problems = Problems()
        SPEC.read(read_data(spec, "<spec>", problems), problems)
        is_valid = validator.is_valid(spec)
        assert is_valid == all(d.code == "unknown-type" for d in problems.found), spec
        try:
            verdicts.add((is_valid, bool(load_spec(spec, functions=FUNCTIONS))))
        except CompileError:
            verdicts.add((is_valid, False))
    assert verdicts == {(True, True), (True, False), (False, False)}


@pytest.mark.parametrize("client", ["openai", "responses", "anthropic"])
def test_a_real_client_sends_the_schema_whole(client):
    tool = {"name": "write", "description": "Write a pipeline.", "parameters": spec_schema()}
    with Loopback(["done"]) as server:
        getattr(server, client)().bind_tools([tool]).invoke("Write one.")
    [sent] = server.requests[0].body["tools"]
    schema = sent.get("input_schema") or sent.get("function", sent)["parameters"]
    assert schema == spec_schema()
    assert schema["type"] == "object"
    assert not schema.keys() & {"anyOf", "oneOf", "allOf"}
    assert all(re.fullmatch(r"[\w.-]{1,64}", key) for key in schema["properties"])
