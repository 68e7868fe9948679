"""How parameters are named and written, and that none of them can move a request."""

import json
from http.cookies import SimpleCookie
from urllib.parse import unquote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from router.openapi.describing import (
    INTEGER,
    JSON,
    TEXT,
    document,
    list_of,
    operation,
    parameter,
    record,
    ref,
    single,
)

from railgraph.router import ArgumentError

LIST, OBJECT = ["x", "y"], {"a": 1, "b": "z"}
AWKWARD = st.lists(
    st.sampled_from([*'./\\%?#&=;,+ :@{}[]"\r\n\t\0aé😀', "..", "%2F", "%2e", "%25"]), max_size=6
).map("".join)
quick = settings(
    max_examples=120,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.parametrize(
    ("style", "explode", "written"),
    [
        ("simple", False, ["5", "x,y", "a,1,b,z"]),
        ("simple", True, ["5", "x,y", "a=1,b=z"]),
        ("label", False, [".5", ".x,y", ".a,1,b,z"]),
        ("label", True, [".5", ".x.y", ".a=1.b=z"]),
        ("matrix", False, [";p=5", ";p=x,y", ";p=a,1,b,z"]),
        ("matrix", True, [";p=5", ";p=x;p=y", ";a=1;b=z"]),
    ],
)
def test_styles_of_the_path(style, explode, written, connect, server):
    declared = parameter("p", "path", {}, style=style, explode=explode)
    call = connect(single(path="/{p}", parameters=[declared]))
    for value in (5, LIST, OBJECT):
        call(p=value)
    assert [one.target[1:] for one in server.received] == written


@pytest.mark.parametrize(
    ("how", "value", "written"),
    [
        ({}, True, "p=true"),
        ({}, 2.0, "p=2"),
        ({}, "", "p="),
        ({}, None, ""),
        ({}, [], ""),
        ({}, LIST, "p=x&p=y"),
        ({}, OBJECT, "a=1&b=z"),
        ({}, "a/b c+d", "p=a%2Fb%20c%2Bd"),
        ({"explode": False}, ["x,1", "y"], "p=x%2C1,y"),
        ({"explode": False}, OBJECT, "p=a,1,b,z"),
        ({"style": "spaceDelimited"}, LIST, "p=x%20y"),
        ({"style": "pipeDelimited"}, LIST, "p=x%7Cy"),
        ({"style": "pipeDelimited", "explode": True}, LIST, "p=x&p=y"),
        ({"style": "deepObject"}, OBJECT, "p%5Ba%5D=1&p%5Bb%5D=z"),
        ({"style": "deepObject"}, {"a": [{"b": 1}]}, "p%5Ba%5D%5B0%5D%5Bb%5D=1"),
        ({"allowReserved": True}, "a/b:c&d=e#f", "p=a/b:c%26d%3De%23f"),
        ({"content": {JSON: {"schema": {}}}}, {"a": [1]}, "p=%7B%22a%22%3A%5B1%5D%7D"),
    ],
)
def test_styles_of_the_query(how, value, written, connect, server):
    connect(single(parameters=[parameter("p", schema={}, **how)]))(p=value)
    assert server.last.query == written


BLANKS = [
    ("query", {}, []),
    ("query", {"explode": False}, []),
    ("query", {}, {}),
    ("query", {}, {"a": None}),
    ("query", {"style": "deepObject"}, {}),
    ("query", {"style": "deepObject"}, {"a": []}),
    ("header", {}, []),
    ("cookie", {}, []),
]


@pytest.mark.parametrize(
    ("place", "how", "value"), [*BLANKS, *((p, {}, None) for p in ("query", "header", "cookie"))]
)
def test_a_required_parameter_must_send_something(place, how, value, connect):
    router = connect(single(parameters=[parameter("p", place, {}, required=True, **how)])).router
    with pytest.raises(ArgumentError, match=r"p: it is required, but .* would send nothing"):
        router.plan({"endpoint": "op", "arguments": {"p": value}})


@pytest.mark.parametrize(
    ("place", "how", "value"),
    [
        *BLANKS,
        ("query", {}, {"a": 1, "b": []}),
        ("query", {"style": "deepObject"}, {"a": 1, "b": {"in": []}}),
    ],
)
def test_a_write_does_not_lose_an_empty_filter(place, how, value, connect, server):
    declared = [parameter("p", place, {}, **how)]
    delete = connect(single("delete", parameters=declared))
    with pytest.raises(ArgumentError, match="p: the DELETE would be sent without"):
        delete(p=value)
    delete(p=None)
    connect(single(parameters=declared))(p=value)
    assert [one.method for one in server.received] == ["DELETE", "GET"]


def test_an_empty_list_is_sent_where_it_is_written_as_json(connect, server):
    declared = parameter("p", required=True, content={JSON: {"schema": {}}})
    connect(single("delete", parameters=[declared]))(p=[])
    assert server.last.pairs == [("p", "[]")]


def test_headers_and_cookies(connect, server):
    declared = [
        parameter("X-List", "header", {}),
        parameter("X-Object", "header", {}, explode=True),
        parameter("one", "cookie"),
        parameter("two", "cookie", {}),
    ]
    arguments = {"X-List": LIST, "X-Object": OBJECT, "one": "1", "two": OBJECT}
    connect(single(parameters=declared))(**arguments)
    sent = [server.last.headers[name] for name in ("x-list", "x-object", "cookie")]
    assert sent == ["x,y", "a=1,b=z", "one=1; two=a,1,b,z"]


def test_a_header_keeps_its_spelling_and_may_hold_any_text(connect, server):
    call = connect(single(parameters=[parameter("X-userID", "header")]), headers={"X-API-Key": "k"})
    call(**{"X-userID": " é "})
    sent = dict(server.last.headers)
    assert (sent["X-userID"].encode("latin-1").decode(), sent["X-API-Key"]) == ("é", "k")


def test_an_operation_inherits_and_overrides_the_parameters_of_its_path(connect, server):
    item = {
        "parameters": [ref("id", "parameters"), parameter("limit", required=True)],
        "get": operation("own", [parameter("limit", schema=INTEGER)]),
        "delete": operation("inherited"),
    }
    components = {"parameters": {"id": parameter("id", "path", INTEGER)}}
    call = connect(document({"/things/{id}": item}, components=components))
    call("own", id=1)
    call("own", id=1, limit=2)
    assert [one.target for one in server.received] == ["/things/1", "/things/1?limit=2"]
    with pytest.raises(ArgumentError) as refusal:
        call("inherited")
    assert refusal.value.missing == ["id", "limit"]


def test_a_name_that_is_taken_gets_its_place_as_a_prefix(connect, server):
    declared = [parameter("id", place) for place in ("header", "query", "path")]
    connect(single(path="/{id}", parameters=declared))(id="1", query_id="2", header_id="3")
    assert (server.last.target, server.last.headers["id"]) == ("/1?id=2", "3")


@pytest.mark.parametrize(
    ("path", "declared", "arguments", "target"),
    [
        ("/a/{b}", [], {"b": 1}, "/a/1"),
        ("/a", [parameter("gone", "path"), parameter("")], {}, "/a"),
        ("/{b}.{c}:run", [], {"b": "x", "c": "y"}, "/x.y:run"),
        ("/{+b}", [parameter("b", "path")], {"b": "x"}, "/x"),
        ("/a?beta=true", [parameter("b")], {"b": "x"}, "/a?beta=true&b=x"),
        ("/a?b={b}", [parameter("b")], {"b": "x"}, "/a?b=x"),
        ("/#Action=List", [], {}, "/"),
        ("a b/é", [], {}, "/a%20b/%C3%A9"),
        ("@other/a", [], {}, "/@other/a"),
    ],
)
def test_paths_as_vendors_write_them(path, declared, arguments, target, connect, server):
    connect(single(path=path, parameters=declared))(**arguments)
    assert server.last.target == target


@pytest.mark.parametrize(
    "value",
    ["", ".", "..", "/", "../admin", "a/../..", "..\\a", "%2e%2e", "\ud800"],
)
def test_a_value_that_could_leave_its_segment_is_refused(value, connect, server):
    with pytest.raises(ArgumentError, match=r"would change the path|surrogate"):
        connect(single(path="/users/{id}/pets"))(id=value)
    assert server.received == []


def test_any_value_of_the_path_arrives_whole_in_its_segment_or_not_at_all(connect, server):
    call = connect(single(path="/users/{id}/pets"), base_url=f"{server.url}/v1/")

    @quick
    @given(AWKWARD)
    def check(value):
        try:
            call(id=value)
        except ArgumentError:
            assert not set(value) & set("aé😀") or "." in value or "%2e" in value
        else:
            *start, segment, end = server.last.target.split("/")
            assert (start, unquote(segment), end) == (["", "v1", "users"], value, "pets")
            assert not set(segment) & set("?#;\\")

    check()


def test_any_values_of_a_query_and_a_cookie_come_back_as_they_were(connect, server):
    declared = [
        parameter("one"),
        parameter("reserved", allowReserved=True),
        parameter("many", schema=list_of(TEXT)),
        parameter("deep", schema={}, style="deepObject"),
        parameter("json", content={JSON: {"schema": {}}}),
        parameter("joined", schema=list_of(TEXT), explode=False),
        parameter("crumb", "cookie"),
    ]
    call = connect(single(parameters=declared))

    @quick
    @given(AWKWARD, AWKWARD)
    def check(a, b):
        call(one=a, reserved=b, many=[a, b], deep={a: b}, json={a: b}, joined=[a, b], crumb=a)
        *plain, (_, as_json), _ = server.last.pairs
        assert plain == [("one", a), ("reserved", b), ("many", a), ("many", b), (f"deep[{a}]", b)]
        assert json.loads(as_json) == {a: b}
        assert [*map(unquote, server.last.query.rpartition("&joined=")[2].split(","))] == [a, b]
        cookies = SimpleCookie(server.last.headers["cookie"])
        assert {name: unquote(one.value) for name, one in cookies.items()} == {"crumb": a}

    check()


@pytest.mark.parametrize("value", ["a\r\nX-Admin: 1", "a\nb", "a\0", ["a", "b\r"], {"a\n": 1}])
def test_a_header_cannot_hold_a_second_line(value, connect, server):
    with pytest.raises(ArgumentError, match="line break"):
        connect(single(parameters=[parameter("note", "header", {})]))(note=value)
    assert server.received == []


@pytest.mark.parametrize(
    "name",
    [
        *("Authorization", "HOST", "Cookie", "Content-Length", "Transfer-Encoding"),
        *("X-Forwarded-Host", "X-HTTP-Method-Override", "X-Configured"),
    ],
)
def test_no_argument_sets_a_header_that_routes_or_is_configured(name, connect, server):
    declared = [parameter(name, "header", required=True)]
    call = connect(single(parameters=declared), headers={"x-configured": "mine"})
    with pytest.raises(ArgumentError, match=name):
        call(**{name: "theirs"})
    call()
    assert server.last.headers["host"] == server.url.removeprefix("http://")
    assert server.last.headers["x-configured"] == "mine"


@pytest.mark.parametrize("key", ["user", "USER", "user[]", "tenant", "_method"])
def test_an_exploded_object_cannot_set_another_key_of_the_query(key, connect, server):
    declared = [parameter("filter", schema={"type": "object"}), parameter("user")]
    call = connect(single(parameters=declared), base_url=f"{server.url}?tenant=a")
    with pytest.raises(ArgumentError, match="belongs to another parameter"):
        call(filter={key: "x"})
    call(filter={"size": 1})
    assert server.last.query == "size=1&tenant=a"


def test_an_exploded_object_sends_only_its_own_properties(connect):
    with pytest.raises(ArgumentError, match="'admin' is none of its properties"):
        connect(single(parameters=[parameter("page", schema=record(n=INTEGER))]))(page={"admin": 1})


def test_a_url_that_is_too_long_is_refused_before_it_is_sent(connect):
    with pytest.raises(ArgumentError, match="too long"):
        connect(single(parameters=[parameter("q")]))(q="a" * 100_000)
