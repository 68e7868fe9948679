"""How a body is given in the arguments, and how it is written in each media type."""

import pytest
from router.openapi.describing import (
    FORM,
    INTEGER,
    JSON,
    MULTIPART,
    TEXT,
    body_of,
    list_of,
    parameter,
    record,
    single,
)

from railgraph.router import ArgumentError, PlanRequest

PET = record("name", name=TEXT, age=INTEGER)
FILE = {"type": "string", "format": "binary"}
BINARY = "application/octet-stream"


@pytest.fixture
def posting(connect):
    def posting(schema, media=JSON, required=True, encoding=None, method="post", **details):
        body = body_of(schema, media, required, encoding=encoding)
        return connect(single(method, body=body, **details))

    return posting


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        {"name": "Réx", "age": 3},
        {"body": {"name": "Réx", "age": 3.0}},
        {"body": {"name": "Réx"}, "age": 3},
    ],
)
def test_fields_are_given_flat_or_in_body(arguments, posting, server):
    posting(PET)(**arguments)
    assert server.last.body.decode() == '{"name":"Réx","age":3}'
    assert server.last.headers["content-type"] == JSON


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"age": 3}, "lacks the arguments `name`"),
        ({"name": "Rex", "agee": 3}, "did you mean `age`"),
        ({"body": {"name": "Rex", "agee": 3}}, "did you mean `age`"),
        ({"body": {"name": "Rex"}, "name": "Tom"}, "repeats no argument"),
        ({"body": {"name": "Rex", "dry": "1"}}, "holds no parameter"),
        ({"body": "Rex"}, "must be an object"),
    ],
)
def test_a_slip_in_the_fields_is_named(arguments, problem, posting, server):
    with pytest.raises(ArgumentError, match=problem):
        posting(PET, parameters=[parameter("dry")])(**arguments)
    assert server.received == []


@pytest.mark.parametrize(
    "schema",
    [
        PET | {"additionalProperties": True},
        PET | {"discriminator": {"propertyName": "name"}},
        {"type": "object"},
        {"type": "object", "additionalProperties": TEXT},
        {"oneOf": [record("name", name=TEXT, hue=TEXT), record("id", id=INTEGER)]},
    ],
)
def test_open_objects_and_unions_take_both_forms_too(schema, posting, server):
    call, pet = posting(schema), {"name": "Rex", "hue": "red"}
    call(**pet)
    call(body=pet)
    assert [one.json for one in server.received] == [pet, pet]


@pytest.mark.parametrize(
    ("schema", "value"), [(list_of(PET), [{"name": "a"}]), (TEXT, "X"), ({}, None)]
)
def test_what_is_no_object_is_given_as_body(schema, value, posting, server):
    call = posting(schema)
    call(body=value)
    assert server.last.json == value
    with pytest.raises(ArgumentError, match=r"lacks `body`, and .*'name' was unexpected"):
        call(name="Rex")


def test_an_optional_body_is_left_out_or_is_whole(posting, server):
    call = posting(PET, required=False)
    call()
    assert (server.last.body, server.last.headers["content-type"]) == (b"", None)
    with pytest.raises(ArgumentError, match="name"):
        call(age=3)


def test_a_required_body_with_no_required_field_is_sent_empty(posting, server):
    posting(record(name=TEXT))()
    assert server.last.json == {}


def test_a_field_may_be_called_body(posting, server):
    call = posting(record("body", body=TEXT, title=TEXT))
    call(body="Hi", title="A")
    call(body={"body": "Hi", "title": "A"})
    assert [one.json for one in server.received] == [{"body": "Hi", "title": "A"}] * 2


def test_one_name_in_the_path_the_query_and_the_body(posting, server):
    declared = [parameter("id", "path"), parameter("id")]
    call = posting(record(id=INTEGER), path="/{id}", parameters=declared)
    call(id="1", query_id="2", body_id=3)
    call(id="1", query_id="2", body={"id": 3})
    assert [(one.target, one.json) for one in server.received] == [("/1?id=2", {"id": 3})] * 2


def test_the_id_of_the_path_serves_a_body_only_if_it_is_about_the_same_thing(posting, server):
    pet = record("id", id=INTEGER, name=TEXT)
    for method, path in [("put", "/pets/{id}/card"), ("post", "/pets/{id}")]:
        posting(pet, method=method, path=path)(id=1, name="Rex")
        assert server.last.json == {"id": 1, "name": "Rex"}
    with pytest.raises(ArgumentError, match="body_id"):
        posting(pet, path="/users/{id}/pets")(id=1, name="Rex")


@pytest.mark.parametrize(
    ("offered", "sent"),
    [
        (["application/xml", FORM, JSON], JSON),
        (
            ["application/json-patch+json", "application/merge-patch+json"],
            "application/merge-patch+json",
        ),
        (["application/vnd.api+json; v=2"], "application/vnd.api+json; v=2"),
        (["*/*"], JSON),
        ([""], JSON),
        ([MULTIPART, FORM], FORM),
    ],
)
def test_the_plainest_media_type_is_chosen(offered, sent, connect, server):
    body = {"content": {media: {"schema": PET} for media in offered}}
    connect(single("post", body=body))(name="Rex")
    assert server.last.headers["content-type"] == sent


def test_a_form(posting, server):
    fields = record(**{name: {} for name in ("text", "flag", "many", "plain", "deep", "joined")})
    encoding = {"deep": {"style": "deepObject"}, "joined": {"explode": False}}
    arguments = {"text": "a&b=é", "flag": False, "many": [1, 2], "plain": {"a": 1}}
    posting(fields, FORM, encoding=encoding)(**arguments, deep={"a": 1}, joined=[1, 2])
    assert server.last.body.decode().split("&") == [
        *("text=a%26b%3D%C3%A9", "flag=false", "many=1", "many=2"),
        *("plain=%7B%22a%22%3A1%7D", "deep%5Ba%5D=1", "joined=1,2"),
    ]


def test_a_multipart_body(posting, server):
    fields = record(note=TEXT, meta=PET, photo=FILE, files=list_of(FILE))
    files = ["plain", b"\xff\0", {"base64": "/wA=", "filename": "a.png"}]
    call = posting(fields, MULTIPART, encoding={"photo": {"contentType": "image/jpeg"}})
    call(note="é", meta={"name": "Rex"}, photo=b"\xff", files=files)
    assert server.last.parts == [
        ("note", None, None, "é".encode()),
        ("meta", None, JSON, b'{"name":"Rex"}'),
        ("photo", "photo", "image/jpeg", b"\xff"),
        ("files", "files", BINARY, b"plain"),
        ("files", "files", BINARY, b"\xff\0"),
        ("files", "a.png", "image/png", b"\xff\0"),
    ]


def test_a_plan_with_a_file_can_be_stored(posting, server):
    router = posting(record(file=FILE), MULTIPART).router
    plan = router.plan(PlanRequest(endpoint="op", arguments={"file": b"\xff\0"}))
    router.execute(plan.model_dump_json())
    assert server.last.parts[0][3] == b"\xff\0"


def test_a_file_cannot_name_a_local_one_or_add_a_header(posting, server, tmp_path):
    (path := tmp_path / "private.txt").write_text("private")
    call = posting(record(file=FILE), MULTIPART)
    call(file=str(path))
    assert server.last.parts[0][3] == str(path).encode()
    call(file={"text": "a", "filename": 'a"\r\nX-Admin: 1'})
    assert b"\nX-Admin" not in server.last.body
    for wrong in ({"text": "a", "content_type": "a/b\r\nX: 1"}, {"base64": "!"}, {"path": "a"}):
        with pytest.raises(ArgumentError, match="file"):
            call(file=wrong)


def test_a_call_is_an_upload_only_if_it_gives_a_file(connect, server):
    content = {JSON: {"schema": record(url=TEXT)}, MULTIPART: {"schema": record(file=FILE)}}
    call = connect(single("post", body={"content": content}))
    call(url="a")
    assert server.last.json == {"url": "a"}
    call(file="a")
    assert server.last.parts == [("file", "file", BINARY, b"a")]


@pytest.mark.parametrize(
    ("media", "schema", "value", "sent"),
    [
        (BINARY, FILE, b"\xff\0", (BINARY, b"\xff\0")),
        ("image/png", {}, b"\x89PNG", ("image/png", b"\x89PNG")),
        ("image/*", FILE, {"base64": "/w==", "filename": "a.gif"}, ("image/gif", b"\xff")),
        ("text/plain", TEXT, "é", ("text/plain", "é".encode())),
        ("application/xml", PET, "<pet/>", ("application/xml", b"<pet/>")),
    ],
)
def test_a_body_that_is_sent_as_it_is(media, schema, value, sent, posting, server):
    posting(schema, media)(body=value)
    assert (server.last.headers["content-type"], server.last.body) == sent


def test_a_get_sends_a_body_only_if_it_is_given_one(posting, server):
    assert posting(record(), FORM, required=False, method="get").schema["properties"] == {}
    call = posting(record(query=TEXT), method="get")
    call()
    call(query="a")
    assert [one.body for one in server.received] == [b"", b'{"query":"a"}']


def test_the_style_of_a_part(posting, server):
    encoding = {"deep": {"style": "deepObject"}, "joined": {"explode": False}}
    posting(record(deep={}, joined={}), MULTIPART, encoding=encoding)(deep={"a": 1}, joined=[1, 2])
    assert server.last.parts == [("deep[a]", None, None, b"1"), ("joined", None, None, b"1,2")]
