"""Which values the schemas of a document allow, in requests and in responses."""

import pytest
from jsonschema import Draft202012Validator
from router.openapi.describing import INTEGER, TEXT, body_of, list_of, record, ref, single
from router.openapi.serving import Reply

from railgraph.router import ArgumentError, InvalidResultError

CLOSED, NULLABLE = {"additionalProperties": False}, {"nullable": True}
KIND = {"discriminator": {"propertyName": "kind"}}
SCHEMAS = {
    "Text": TEXT,
    "Tree": record("n", n=INTEGER, children=list_of(ref("Tree"))),
    "Filter": record(n=INTEGER, inner={"$recursiveRef": "#"}) | {"$recursiveAnchor": True},
    "Dynamic": record(n=INTEGER, inner={"$dynamicRef": "#node"}) | {"$dynamicAnchor": "node"},
    "Pasted": record(n={"$ref": "#/$defs/N"}) | {"$defs": {"N": INTEGER}},
    "a/b c": INTEGER,
    "Named": INTEGER | {"$id": "urn:test:count"},
    "Base": record("a", a=INTEGER) | CLOSED,
    "Pet": record("kind", kind=TEXT) | KIND | {"oneOf": [ref("Cat"), ref("Dog")]},
    "Cat": {"allOf": [ref("Pet"), record("lives", lives=INTEGER)]},
    "Dog": {"allOf": [ref("Pet"), record("bark", bark=TEXT)]},
    "Account": record(
        "id",
        "name",
        "password",
        id=INTEGER | {"readOnly": True},
        name=TEXT,
        password=TEXT | {"writeOnly": True},
    ),
}
BOTH_WAYS = {
    "recursive": (ref("Tree"), [{"n": 1, "children": [{"n": 2}]}], [{"n": 1, "children": [{}]}]),
    "recursiveRef": (ref("Filter"), [{"inner": {"n": 1}}], [{"inner": {"inner": {"n": "1"}}}]),
    "dynamicRef": (ref("Dynamic"), [{"inner": {"n": 1}}], [{"inner": {"n": "1"}}]),
    "own $defs": (ref("Pasted"), [{"n": 1}], [{"n": "1"}]),
    "$id": ({"$ref": "urn:test:count"}, [1], ["1"]),
    "escaped $ref": (ref("a~1b%20c"), [1], ["1"]),
    "$ref into a schema": (ref("Tree/properties/n"), [1], ["1"]),
    "nullable": (TEXT | NULLABLE, ["a", None], [1]),
    "not nullable": (TEXT, ["a"], [None]),
    "nullable enum": (TEXT | NULLABLE | {"enum": ["a"]}, ["a", None], ["b"]),
    "nullable $ref": (ref("Text") | NULLABLE, ["a", None], [1]),
    "nullable allOf": ({"allOf": [ref("Text")]} | NULLABLE, ["a", None], [1]),
    "nullable member": ({"allOf": [ref("Text"), NULLABLE]}, ["a", None], [1]),
    "nullable branch": ({"anyOf": [ref("Text"), NULLABLE]}, ["a", None], [1]),
    "list of types": ({"type": ["integer", "null"]}, [1, None], ["1"]),
    "closed base": ({"allOf": [ref("Base"), record(b=TEXT)]}, [{"a": 1, "b": ""}], [{"b": ""}]),
    "overlapping oneOf": ({"oneOf": [record(a=TEXT), record(b=TEXT)]}, [{"a": ""}, {}], [1]),
    "subtypes": (ref("Pet"), [{"kind": "Cat", "lives": 9}], [{"kind": "Cat"}, {"lives": 9}]),
    "subtype": (ref("Dog"), [{"kind": "Dog", "bark": ""}], [{"kind": "Cat", "lives": 9}]),
    "boolean bound": ({"minimum": 0, "exclusiveMinimum": True}, [0.5], [0]),
    "false bound": ({"maximum": 1, "exclusiveMaximum": False}, [1], [2]),
    "numeric bound": ({"exclusiveMaximum": 1}, [0], [1]),
    "quoted bound": ({"maxLength": "1"}, ["a"], ["ab"]),
    "cents": ({"type": "number", "multipleOf": 0.01}, [19.99], ["1"]),
    "required on a property": (record(a=TEXT | {"required": True}), [{"a": ""}], [{}]),
    "unquoted enum": (TEXT | {"enum": [1, True]}, ["1", "true"], [1]),
    "quoted enum": (INTEGER | {"enum": ["1"]}, [1], [2]),
    "capital type": ({"type": "Integer"}, [1], ["1"]),
    "unknown type": ({"type": "Money"}, [1, "1"], []),
    "tuple": ({"prefixItems": [TEXT], "items": False}, [["a"]], [[1], ["a", "b"]]),
    "property named like a keyword": (
        record(nullable=TEXT, type=TEXT),
        [{"type": ""}],
        [{"type": 1}],
    ),
}
EITHER = {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}
IN_REQUESTS = {
    "either": (EITHER, [{"a": 1}], [{}, {"a": 1, "b": 1}]),
    "not": ({"not": {"pattern": "^a"}}, ["b"], ["a"]),
    "not, of a foreign pattern": ({"not": {"pattern": r"\p{Lu}"}}, ["b"], []),
    "if": ({"if": {"required": ["a"]}, "then": {"required": ["b"]}}, [{}], [{"a": 1}]),
    "dependentRequired": ({"dependentRequired": {"a": ["b"]}}, [{}], [{"a": 1}]),
    "closed": ({"allOf": [ref("Base"), record(b=TEXT)]}, [], [{"a": 1, "c": 1}]),
    "optional null": (record(a=TEXT), [{}], [{"a": None}]),
    "pattern": ({"pattern": "^[a-z]+(-[a-z]+)*$"}, ["a-b"], ["a-"]),
    "named group": ({"pattern": r"^(?<year>\d{4})$"}, ["2024"], ["24"]),
    "Unicode class": (TEXT | {"pattern": r"^\p{L}+$"}, ["é"], [1]),
    "POSIX class": ({"pattern": "^[[:alpha:]]+$"}, ["abc"], []),
    "slashes": ({"pattern": "/^a$/"}, ["a"], []),
    "pattern that backtracks": ({"pattern": r"^([a-z]|\w)+$"}, ["a" * 80 + "!"], []),
    "foreign key pattern": ({"patternProperties": {r"\p{L}": TEXT}} | CLOSED, [{"é": ""}], []),
    "readOnly": (
        ref("Account"),
        [{"name": "", "password": ""}],
        [{"name": ""}, {"id": 1, "name": "", "password": ""}],
    ),
    "readOnly elsewhere": (
        {"allOf": [ref("Account"), {"required": ["id"]}]},
        [{"name": "", "password": ""}],
        [],
    ),
}
IN_RESPONSES = {
    "either": (EITHER, [{"a": 1, "b": None}], [{}]),
    "not": ({"not": {"pattern": "^a"}}, ["b"], []),
    "new field": (ref("Base"), [{"a": 1, "new": 1}], [{"new": 1}, {"a": None}, [], None]),
    "optional null": (record(a=TEXT, b=ref("Tree")), [{"a": None, "b": None}], [{"a": 1}]),
    "pattern": (TEXT | {"pattern": "^a$", "format": "date"}, ["b"], [1]),
    "writeOnly": (ref("Account"), [{"id": 1, "name": ""}], [{"name": ""}]),
    "dangling $ref": (ref("Gone"), [1], []),
}


@pytest.mark.parametrize("case", BOTH_WAYS | IN_REQUESTS)
def test_what_a_request_may_hold(case, connect, server):
    schema, valid, invalid = (BOTH_WAYS | IN_REQUESTS)[case]
    call = connect(single("post", schemas=SCHEMAS, body=body_of(record("it", it=schema))))
    Draft202012Validator.check_schema(call.schema)
    for value in valid:
        call(it=value)
    for value in invalid:
        with pytest.raises(ArgumentError):
            call(it=value)
    assert [one.json["it"] for one in server.received] == valid


@pytest.mark.parametrize("case", BOTH_WAYS | IN_RESPONSES)
def test_what_a_response_may_hold(case, connect, server):
    schema, valid, invalid = (BOTH_WAYS | IN_RESPONSES)[case]
    call = connect(single(schemas=SCHEMAS, returns=schema))
    server.answers(*map(Reply, valid + invalid))
    assert [call() for _ in valid] == valid
    for value in invalid:
        with pytest.raises(InvalidResultError) as refusal:
            call()
        assert refusal.value.data == value


def test_only_openapi_3_1_heeds_a_constraint_beside_a_ref(connect):
    body = body_of(record(it=ref("Text") | {"maxLength": 1}))
    connect(single("post", schemas=SCHEMAS, body=body))(it="ab")
    with pytest.raises(ArgumentError, match="too long"):
        connect(single("post", schemas=SCHEMAS, body=body, version="3.1.0"))(it="ab")


def test_a_read_only_field_is_refused_in_a_post_and_left_out_of_a_put(connect, server):
    account, body = {"name": "Ann", "password": "p"}, body_of(ref("Account"))
    post = connect(single("post", schemas=SCHEMAS, body=body))
    assert list(post.schema["properties"]) == post.schema["required"] == ["name", "password"]
    with pytest.raises(ArgumentError, match="id: it is read-only"):
        post(id=1, **account)
    connect(single("put", schemas=SCHEMAS, body=body))(id=1, **account)
    assert server.last.json == account


@pytest.mark.parametrize("method", ["patch", "put"])
@pytest.mark.parametrize("whole", [{}, {"maxProperties": 9}], ids=["flat", "in body"])
def test_a_change_of_only_read_only_fields_is_refused(method, whole, connect, server):
    fixed = TEXT | {"readOnly": True}
    body = body_of(record("id", id=INTEGER, name=TEXT, role=fixed, plan=fixed) | whole)
    call = connect(single(method, "/users/{id}", body=body))
    with pytest.raises(ArgumentError, match=r"role: it is read-only.*plan: it is read-only"):
        call(id=1, role="admin", plan="gold")
    call(id=1, role="admin", name="Ann")
    assert [one.json for one in server.received] == [{"id": 1, "name": "Ann"}]


@pytest.mark.parametrize("name", ["Tree", "Pet", "Dog"])
def test_a_recursive_schema_as_the_whole_body(name, connect, server):
    value = {"n": 1, "children": [{"n": 2}]} if name == "Tree" else {"kind": "Dog", "bark": "x"}
    connect(single("post", schemas=SCHEMAS, body=body_of(ref(name))))(**value)
    assert server.last.json == value


def test_a_long_chain_of_schemas_needs_no_deep_recursion(connect):
    schemas = {f"S{n}": record(next=ref(f"S{(n + 1) % 1500}")) for n in range(1500)}
    connect(single("post", schemas=schemas, body=body_of(ref("S0"))))(next={"next": {}})


def test_fields_are_known_through_optional_and_recursive_schemas(connect, server):
    router = connect(single(schemas=SCHEMAS, returns=record(root=ref("Tree")))).router
    server.answers(Reply({"root": {"n": 1, "children": [{"n": 2, "children": None}]}}))
    [result] = router.invoke({"endpoint": "op", "fields": ["root.children.n"]})
    assert result.data == {"root": {"children": [{"n": 2}]}}
    with pytest.raises(ArgumentError, match="there is no `child`"):
        router.plan({"endpoint": "op", "fields": ["root.child"]})
