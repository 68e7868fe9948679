"""Schemas within the providers' rules, and the way back from a reply to a value."""

import datetime
import enum
import json
import random
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired
from uuid import UUID

import jsonschema
import pytest
from loopback import anthropic_violations, openai_violations
from pydantic import BaseModel, Field, create_model
from typing_extensions import TypedDict

from railgraph.core.contracts import Contract, MismatchError
from railgraph.models import schemas
from railgraph.models.forms import Form
from railgraph.models.structured import ANTHROPIC, LOCAL, OPENAI
from railgraph.testing.samples import Sampler


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    toys: dict[str, int] = {}


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    toys: list[str] = []


class Tree(BaseModel):
    label: str = Field(alias="type")
    left: "Tree | None" = None
    first: list[Annotated["Tree", Field(description="A child.")]] = []


class Row(TypedDict):
    properties: str
    colour: NotRequired[Colour]


@dataclass
class Defaults:
    count: int = 3
    note: str | None = "none"
    tags: list[str] = field(default_factory=list)


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]
LEAVES = [
    *(int, str, bool, float, Decimal, UUID, datetime.date, datetime.datetime, Colour),
    *(Literal["a", 1, None], Annotated[int, Field(gt=2, le=9)], set[int], Pet, Row, Defaults, Tree),
    Annotated[str, Field(min_length=2, max_length=5)],
    Annotated[list[int], Field(min_length=2)],
    Annotated[Colour, Field(description="A colour.")],
]


def some_type(chance, depth=3):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(LEAVES)
    a, b = some_type(chance, depth - 1), some_type(chance, depth - 1)
    made = create_model(f"Made{chance.getrandbits(32)}", a=a, b=(b | None, None))
    return chance.choice([list[a], dict[str, a], dict[int, a], dict[Colour, a], a | None, made])


def form_of(hint, rules=OPENAI):
    source = schemas.schema_of(output := Contract(hint))
    return Form(output, source, schemas.restricted(source, rules))


def as_asked(data, schema, root):
    """Write a value the way that a restricted schema asks for it."""
    schema = schemas.resolved(schema, root)
    if options := schemas.branches(schema):
        for option in options:
            whole = schemas.standard({**option, "$defs": root.get("$defs", {})})
            if jsonschema.Draft202012Validator(whole).is_valid(data):
                return as_asked(data, option, root)
    if schemas.is_map(schema):
        keys, values = schemas.map_parts(schema)
        read = int if keys.get("type") == "integer" else str
        return [{"key": read(k), "value": as_asked(v, values, root)} for k, v in data.items()]
    if schemas.is_record(schema):
        return {k: as_asked(v, schema["properties"][k], root) for k, v in data.items()}
    return [as_asked(v, schema["items"], root) for v in data] if isinstance(data, list) else data


def test_random_types_obey_the_rules_and_survive_the_round_trip():
    chance = random.Random(0)
    for _ in range(150):
        hint = some_type(chance)
        assert not list(openai_violations(form_of(hint).sent)), hint
        try:
            assert not list(anthropic_violations(form_of(hint, ANTHROPIC).sent)), hint
        except schemas.InexpressibleError:
            assert "Tree" in form_of(hint).sent["$defs"]
        form = form_of(hint, LOCAL)
        data = Sampler(form.source, chance).sample(form.source, "x")
        reply = as_asked(data, form.source, form.source)
        reply = reply if schemas.is_record(form.source) else {"value": reply}
        jsonschema.validate(reply, form.sent)
        assert form.read(json.dumps(reply)) == form.output.from_json(json.dumps(data)), hint


@pytest.mark.parametrize(
    ("hint", "reply", "value"),
    [
        (Defaults, '{"count": null, "note": null, "tags": null}', Defaults(3, None, [])),
        (Row, '{"properties": "p", "colour": null}', {"properties": "p"}),
        (Pet, '{"value": {"kind": "dog", "toys": []}}', Dog()),
        (Pet, '{"value": {"kind": "cat", "toys": []}}', Cat()),
        (dict[str, int] | list[str], '{"value": ["a"]}', ["a"]),
        (dict[str, int] | list[str], '{"value": [{"key": "a", "value": 1}]}', {"a": 1}),
        (dict[str, int], '{"value": 1}', {"value": 1}),
        (list[int], "[1, 2]", [1, 2]),
        (int | None, '{"value": null}', None),
        (int, f'{{"value": {2**70}}}', 2**70),
        (Colour, "red\n", Colour.RED),
        (Literal["1", "2"], "2", "2"),
    ],
)
def test_a_reply_is_read_back(hint, reply, value):
    assert form_of(hint).read(reply) == value


@pytest.mark.parametrize(
    ("hint", "reply", "problem"),
    [
        (dict[str, int], '[{"key": "a", "value": 1}, {"key": "a", "value": 2}]', "twice"),
        (str | None, "I do not know.", "no JSON"),
        (Defaults, "null", "should be an object"),
        (Annotated[str, Field(max_length=2)], '{"value": "long"}', "at most 2"),
    ],
)
def test_a_wrong_reply_is_a_mismatch(hint, reply, problem):
    with pytest.raises(MismatchError, match=problem):
        form_of(hint).read(reply)


def test_a_constraint_that_is_not_enforced_is_described():
    sent = form_of(Annotated[int, Field(ge=1, description="Stars.")], ANTHROPIC).sent
    assert sent["properties"]["value"] == {"type": "integer", "description": "Stars. (minimum: 1)"}


@pytest.mark.parametrize(
    ("hint", "rules"),
    [
        (tuple[int, str], OPENAI),
        (list[Any], OPENAI),
        (Tree, ANTHROPIC),
        (create_model("Wide", **{f"f{n}": (int, 0) for n in range(25)}), ANTHROPIC),
        (create_model("Open", **{f"f{n}": int | None for n in range(17)}), ANTHROPIC),
    ],
)
def test_what_a_provider_cannot_enforce_is_known_beforehand(hint, rules):
    with pytest.raises(schemas.InexpressibleError):
        form_of(hint, rules)
