"""Reading a document: its encodings, its names, its servers, its `$ref`s and its faults."""

import copy
import itertools
import json
import subprocess
import sys
import time

import pytest
import yaml
from router.openapi.describing import (
    INTEGER,
    JSON,
    TEXT,
    body_of,
    document,
    operation,
    parameter,
    record,
    ref,
    single,
)
from router.openapi.serving import Reply

from railgraph.core.errors import ConfigError
from railgraph.router import (
    ArgumentError,
    DriftError,
    InvalidResultError,
    NoMatchError,
    PlanRequest,
)
from railgraph.router.openapi import loading

QUIRKS = """
openapi: 3.0
x-text: &text {type: string}
paths:
  /lamps:
    post:
      operationId: op
      requestBody:
        content:
          application/json:
            schema:
              required: [on]
              properties:
                on: {<<: *text, enum: [on, off, no, 2024-01-02, 12:30, 010, =]}
                404: {type: number, maximum: 1e3, example: 2024-13-45}
      responses:
        200: {content: {application/json: {schema: *text}}}
"""
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
USES_A_DOCUMENT = """
import sys
from railgraph.router import SchemaRouter

router = SchemaRouter()
router.add_openapi(sys.argv[1], base_url=sys.argv[2])
router.invoke("GET /things")
print([name for name in sys.modules if name.startswith(("langgraph", "langchain"))])
"""


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="api.yaml"):
        text = json.dumps(content) if isinstance(content, dict) else content
        (path := tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return saved


def test_yaml_is_read_as_its_author_meant_it(connect, server, saved):
    call = connect(saved(QUIRKS))
    assert call.schema["properties"] == {
        "on": TEXT | {"enum": ["on", "off", "no", "2024-01-02", "12:30", "010", "="]},
        "404": {"type": "number", "maximum": 1000},
    }
    server.answers(Reply(1))
    with pytest.raises(InvalidResultError):
        call(on="no")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["api.json", "api.yaml"])
def test_a_file_as_windows_saves_it(name, encoding, connect, saved):
    tree = single(summary="Café", parameters=[parameter("q")])
    is_json = name.endswith("json")
    text = (
        json.dumps(tree, indent="\t", ensure_ascii=False)
        if is_json
        else yaml.dump(tree, allow_unicode=True)
    )
    call = connect(saved(text.replace("\n", "\r\n").encode(encoding), name))
    assert (call.router.endpoints[0].description, call.schema) == ("Café", connect(tree).schema)


def test_a_dict_is_neither_changed_nor_kept(connect):
    tree = single(
        parameters=[parameter("q", schema=ref("Q"))], schemas={"Q": TEXT | {"nullable": True}}
    )
    before = copy.deepcopy(tree)
    call = connect(tree)
    assert tree == before
    tree["components"]["schemas"]["Q"].clear()
    with pytest.raises(ArgumentError):
        call(q=1)


@pytest.mark.parametrize(
    ("content", "name", "problem"),
    [
        ('swagger: "2.0"', "a.yaml", "Swagger 2.0 document; convert it"),
        ("openapi: 4.0.0", "a.yaml", "OpenAPI 4.0.0 is not supported"),
        ("", "a.yaml", "no `openapi` key"),
        ("<html><body>Docs</body></html>", "a", "no `openapi` key"),
        ("openapi: 3.1.0\npaths: [a]", "a.yaml", "`paths` must be a mapping"),
        ('{"openapi": "3.1.0",\n "paths": {', "a.json", "a.json cannot be read.*line 2.*its end"),
        ("openapi: 3.1.0\npaths:\n\ta: 1", "a.yaml", "a.yaml cannot be read.*line 3"),
        (b'{"openapi": "caf\xe9"}', "a.json", "utf-8"),
        (b"openapi: caf\xe9 ", "a.yaml", "UTF-8"),
        ("paths: {/a: {get: {}}, /a: {put: {}}}", "a.yaml", "the key `/a` twice"),
        ('{"/a": {"get": {"responses": {}}, "get": {}}}', "a.json", "the key `get` twice"),
        ("a: 1\n---\nb: 2", "a.yaml", "holds 2 documents"),
        ("a: &a [*a]", "a.yaml", "inside its own anchor"),
        pytest.param(BOMB, "a.yaml", "aliases repeat", id="aliases"),
        pytest.param("[" * 200_000, "a.json", "nested", id="deep JSON"),
        pytest.param("a: " + "[" * 200_000, "a.yaml", "nest", id="deep YAML"),
    ],
)
def test_a_bad_document_is_refused_with_its_cause(content, name, problem, connect, saved):
    with pytest.raises(ConfigError, match=problem):
        connect(saved(content, name))


def test_a_bad_source_is_refused_with_its_cause(connect, server, tmp_path):
    with (huge := tmp_path / "huge.json").open("wb") as file:
        file.truncate(100_000_001)
    circular = single()
    circular["x-self"] = circular
    server.answers(Reply(status=404))
    for source, problem in [
        (tmp_path / "gone.yaml", "cannot read .*gone.yaml"),
        (tmp_path, "cannot read"),
        (huge, "larger than 100,000,000 bytes"),
        (QUIRKS, "not its text"),
        (None, "path, its URL or a dict"),
        (circular, "not JSON"),
        (f"{server.url}/a.json", "cannot fetch .*404"),
    ]:
        with pytest.raises(ConfigError, match=problem):
            connect(source)


def test_fetching_a_document_has_a_deadline(connect, server, monkeypatch):
    monkeypatch.setattr(loading, "_FETCH_SECONDS", 0.2)
    server.answers(Reply(time.sleep(0.02) or b" " for _ in itertools.count()))
    with pytest.raises(ConfigError, match=r"took more than 0\.2 s"):
        connect(f"{server.url}/a.json")


def test_the_method_gives_the_effect(connect, server):
    methods = ["get", "head", "delete", "post", "put", "patch", "options", "trace"]
    call = connect(document({"/a": {method: operation(method) for method in methods}}))
    effects = [one.effect for one in call.router.endpoints]
    assert effects == ["read", "read", "destructive"] + ["write"] * 5
    for method in methods:
        call(method)
    assert [one.method.lower() for one in server.received] == methods


def test_missing_and_clashing_ids(connect, server):
    paths = {
        "/a": {"get": operation("list"), "post": {}},
        "/b": {"get": operation("list"), "post": operation("POST /a")},
        "x-note": "no path",
    }
    call = connect(document(paths))
    assert call.names == [
        "list (GET /a)",
        "POST /a (POST /a)",
        "list (GET /b)",
        "POST /a (POST /b)",
    ]
    call("GET /b")
    assert server.last.target == "/b"
    with pytest.raises(NoMatchError, match=r"GET /a.*GET /b"):
        call("list")


def test_each_part_of_an_operation_may_be_a_ref(connect, server):
    post = operation(
        parameters=[ref("again", "parameters")],
        body=ref("pet", "requestBodies"),
        responses={"200": ref("count", "responses")},
    )
    components = {
        "pathItems": {"pets": {"post": post}},
        "parameters": {"again": ref("q", "parameters"), "q": parameter("q")},
        "requestBodies": {"pet": body_of(record(name=TEXT))},
        "responses": {"count": {"content": {JSON: {"schema": INTEGER}}}},
    }
    call = connect(document({"/pets": ref("pets", "pathItems")}, components=components))
    server.answers(Reply("many"))
    with pytest.raises(InvalidResultError):
        call(q="1", name="Rex")
    assert (server.last.target, server.last.json) == ("/pets?q=1", {"name": "Rex"})


@pytest.mark.parametrize(
    ("details", "why"),
    [
        ({"body": body_of(ref("Gone"))}, "#/components/schemas/Gone leads nowhere"),
        ({"body": body_of(ref("Loop"))}, "made of itself"),
        ({"body": ref("Loop")}, "leads back to itself"),
        ({"parameters": [parameter("a", "body")]}, "`a` is in 'body'"),
        ({"parameters": [parameter("a", style="odd")]}, "unknown style 'odd'"),
        ({"parameters": [{"in": "query"}]}, "has no name"),
        ({"parameters": [parameter("a b", "header", required=True)]}, "name of a header"),
    ],
)
def test_an_operation_that_cannot_be_called_is_reported_by_name(details, why, connect):
    paths = {"/a": {"get": operation("sound"), "post": operation("broken", **details)}}
    with pytest.warns(UserWarning, match="`broken`"):
        call = connect(document(paths, {"Loop": ref("Loop")}))
    assert call.names == ["sound"]
    assert why in call.router.unsupported["api", "broken"]
    with pytest.raises(NoMatchError, match="not supported"):
        call("broken")


def test_a_path_that_cannot_be_read_is_reported_too(connect):
    with pytest.warns(UserWarning):
        call = connect(document({"/a": ref("gone", "pathItems"), "/b": {"get": "soon"}}))
    assert list(call.router.unsupported) == [("api", "/a"), ("api", "GET /b")]


@pytest.mark.parametrize("is_url", [True, False])
def test_another_document_is_read_only_when_asked(is_url, connect, elsewhere, saved):
    other = {"Pet": record("age", age={"$ref": "#/Age"}), "Age": INTEGER}
    elsewhere.answers(Reply(other))
    saved(other, "other one.json")
    pet = {"$ref": (f"{elsewhere.url}/other.json" if is_url else "other%20one.json") + "#/Pet"}
    file = saved(
        document(
            {"/a": {"post": operation(body=body_of(pet)), "get": operation("get", returns=pet)}}
        )
    )
    with pytest.warns(UserWarning):
        call = connect(file)
    call("get")
    assert "pass remote_refs=True" in call.router.unsupported["api", "op"]
    assert elsewhere.received == []
    call = connect(file, remote_refs=True, headers={"X-Key": "0123456789"})
    with pytest.raises(ArgumentError, match="integer"):
        call(age="old")
    assert [one.headers["x-key"] for one in elsewhere.received] == [None] * is_url


def test_a_fetched_document_never_reads_a_local_file(connect, server, saved):
    server.answers(Reply(single("post", body=body_of({"$ref": saved(TEXT).as_uri()}))))
    with pytest.warns(UserWarning):
        call = connect(f"{server.url}/a.json", remote_refs=True)
    assert "only a document that is a local file" in call.router.unsupported["api", "op"]


def test_servers_and_their_variables(connect, server, elsewhere):
    variables = {"port": {"default": server.server_port}, "v": {"enum": ["v2"]}}
    servers = [{"url": "{unset}"}, {"url": "http://127.0.0.1:{port}/{v}/", "variables": variables}]
    own = operation("own", servers=[{"url": elsewhere.url}])
    tree = document({"/a": {"get": operation()}, "/b": {"get": own}}, servers=servers)
    call = connect(tree, base_url=None)
    call(), call("own")
    assert (server.last.target, elsewhere.last.target) == ("/v2/a", "/b")
    connect(tree, base_url=f"{server.url}/mine")("own")
    assert server.last.target == "/mine/b"


@pytest.mark.parametrize(
    ("servers", "target"),
    [([], "/things"), ([{"url": "/v1"}], "/v1/things"), ([{"url": "v1"}], "/docs/v1/things")],
)
def test_a_relative_server_starts_from_the_documents_url(servers, target, connect, server):
    server.answers(Reply(tree := single() | {"servers": servers}))
    connect(f"{server.url}/docs/openapi.json", base_url=None)()
    assert server.last.target == target
    with pytest.raises(ConfigError, match="pass base_url="):
        connect(tree, base_url=None)()


def test_a_plan_outlives_a_new_key_but_not_a_new_server(connect, elsewhere):
    plan = connect(single(), headers={"X-Key": "old"}).router.plan(PlanRequest(endpoint="op"))
    connect(single(), headers={"X-Key": "new"}).router.execute(plan)
    with pytest.raises(DriftError):
        connect(single(), base_url=elsewhere.url).router.execute(plan)


def test_neither_langgraph_nor_langchain_is_imported(server, saved):
    command = [sys.executable, "-c", USES_A_DOCUMENT, saved(single()), server.url]
    assert subprocess.check_output(command, text=True) == "[]\n"


def test_documents_that_name_each_other_without_end_are_given_up(connect, server, elsewhere):
    elsewhere.answers(lambda got: Reply(record(next={"$ref": f"{got.path}x"})))
    with pytest.warns(UserWarning):
        call = connect(
            single("post", body=body_of({"$ref": f"{elsewhere.url}/x"})), remote_refs=True
        )
    assert "the limit is 100 URLs" in call.router.unsupported["api", "op"]
