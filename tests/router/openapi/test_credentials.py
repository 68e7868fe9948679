"""Credentials reach the API that they are for, and nothing else."""

import base64
import logging
import traceback

import pytest
from router.openapi.describing import TEXT, body_of, document, operation, parameter, record, single
from router.openapi.serving import Reply, redirect

from railgraph.core.errors import ConfigError, RailgraphError
from railgraph.router import ArgumentError, DriftError, PlanRequest, ToolError

CORE = "Zq81xWv7"
SECRET = f"{CORE}/k+3=="
BASIC = base64.b64encode(f"ann:{SECRET}".encode()).decode()
SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "oauth": {"type": "oauth2", "flows": {}},
    "header": {"type": "apiKey", "in": "header", "name": "X-Pin"},
    "query": {"type": "apiKey", "in": "query", "name": "pin"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "pin"},
    "digest": {"type": "http", "scheme": "digest"},
}
WAYS = {
    "bearer": ({"credentials": {"bearer": f"{SECRET}\n"}}, f"Authorization: Bearer {SECRET}\n"),
    "basic": ({"credentials": {"basic": ("ann", SECRET)}}, f"Authorization: Basic {BASIC}\n"),
    "oauth": ({"credentials": {"oauth": f"Bearer {SECRET}"}}, f"Authorization: Bearer {SECRET}\n"),
    "header": ({"credentials": {"header": SECRET}}, f"X-Pin: {SECRET}\n"),
    "query": ({"credentials": {"query": SECRET}}, f"?pin={CORE}%2Fk%2B3%3D%3D\n"),
    "cookie": ({"credentials": {"cookie": SECRET}}, f"Cookie: pin={SECRET}\n"),
    "headers": ({"headers": {"Authorization": f"Token {SECRET}"}}, f": Token {SECRET}\n"),
    "odd header": ({"headers": {"X-Door": SECRET}}, f"X-Door: {SECRET}\n"),
}
each_way = pytest.mark.parametrize("way", WAYS)


def secured(paths=None, **details):
    return document(
        paths or {"/things": {details.pop("method", "get"): operation(**details)}},
        components={"securitySchemes": SCHEMES},
        security=[{name: []} for name in SCHEMES],
    )


def leaks(*things):
    return any(secret in str(one) for one in things for secret in (CORE, BASIC))


def shown(error):
    """All that a traceback or a debugger shows of an error, and of those behind it."""
    behind = error.__cause__ or error.__context__
    own = [*traceback.format_exception_only(error), repr(error), vars(error)]
    return own + (shown(behind) if behind else [])


@each_way
@pytest.mark.parametrize("is_async", [False, True])
def test_a_credential_is_sent_and_its_echo_is_blanked(way, connect, server, caplog):
    options, sent = WAYS[way]
    caplog.set_level(logging.DEBUG)
    server.answers(lambda got: Reply({"seen": [str(got)], SECRET: 1}, headers={"X-Seen": SECRET}))
    call = connect(secured(), **options)
    data, plan = call(), call.router.plan(PlanRequest(endpoint="op"))
    assert sent in str(server.last)
    assert "[redacted]" in data["seen"][0]
    assert not leaks(data, plan, vars(call.router), call.router.endpoints, call.schema, caplog.text)


@each_way
def test_no_error_holds_a_credential(way, connect, server):
    call = connect(secured(returns=record("id")), **WAYS[way][0])
    for reply in (
        lambda got: Reply(str(got), 401),
        lambda got: Reply(f"{'.' * 490}{SECRET}".encode(), 500, "text/plain"),
        lambda got: Reply({"seen": str(got)}),
        Reply(status=None),
        Reply(headers={f"bad {SECRET}": ""}),
        lambda got: redirect(got.target),
    ):
        server.answers(reply)
        with pytest.raises(RailgraphError) as failure:
            call()
        assert not leaks(shown(failure.value))


@pytest.mark.parametrize("media", ["text/plain", "application/octet-stream"])
def test_an_echo_that_is_not_json(media, connect, server):
    server.answers(Reply(f"é {SECRET}".encode(), media=media))
    assert connect(secured(), **WAYS["bearer"][0])() in ("é [redacted]", "é [redacted]".encode())


def test_blanking_spares_what_is_no_secret(connect, server):
    headers = {"Api-Version": "2024-01-01", "Cookie": "lang=en", "X-Api-Key": "cat"}
    server.answers(Reply(["2024-01-01", "en", "category", "a cat"]))
    assert connect(single(), headers=headers)() == ["2024-01-01", "en", "category", "a [redacted]"]


def test_a_header_that_is_named_like_a_setting_is_no_credential(connect, server):
    plain = {"X-Environment": "production", "X-Region": "eu-west-1", "Origin": "https://a.example"}
    server.answers(Reply([*plain.values(), SECRET]))
    call = connect(single(), headers=plain | {"X-Origin-Verify": SECRET})
    assert call() == [*plain.values(), "[redacted]"]


@pytest.mark.parametrize(
    ("login", "echo"),
    [
        (("sk_live_abcdef123", "api_token"), ["[redacted]", "api_token"]),
        (("abcdefghij", "X"), ["[redacted]", "X"]),
        (("1971800d4d82861d", "anything"), ["[redacted]", "[redacted]"]),
        (("ann", "X"), ["ann", "X"]),
        (("christopher_1985", SECRET), ["christopher_1985", "[redacted]"]),
        (("a1b2c3@a.example", SECRET), ["a1b2c3@a.example", "[redacted]"]),
    ],
)
def test_a_user_is_blanked_only_if_it_is_a_key(login, echo, connect, server):
    server.answers(Reply(login))
    assert connect(secured(), credentials={"basic": login})() == echo


def test_a_plan_ends_with_another_tenant_but_not_with_another_key(connect, server):
    def router(headers, key):
        return connect(secured(), headers=headers, credentials={"bearer": key}).router

    plan = router({"X-Tenant": "acme", "X-Pin": "1", "Api-Version": "2"}, "a").plan("op")
    with pytest.raises(DriftError):
        router({"X-Tenant": "globex", "X-Pin": "1", "Api-Version": "2"}, "a").execute(plan)
    router({"api-version": "2", "X-Pin": "2", "x-tenant": "acme"}, "b").execute(plan)
    assert len(server.received) == 1


def test_a_blanked_value_need_not_fit_the_schema(connect, server):
    server.answers(Reply({"key": SECRET}))
    call = connect(secured(returns=record(key=TEXT | {"minLength": 12})), **WAYS["bearer"][0])
    assert call() == {"key": "[redacted]"}


def test_a_credential_in_base_url(connect, server):
    server.answers(lambda got: Reply(str(got), 403))
    call = connect(single(), base_url=server.url.replace("//", f"//ann:{CORE}@") + f"?key={CORE}2")
    with pytest.raises(ToolError) as failure:
        call()
    assert (server.last.query, server.last.headers["authorization"][:5]) == (
        f"key={CORE}2",
        "Basic",
    )
    assert not leaks(shown(failure.value))


@each_way
def test_a_credential_follows_a_redirect_only_within_its_origin(way, connect, server, elsewhere):
    options, sent = WAYS[way]
    server.answers(
        redirect("/here"), lambda got: redirect(f"{elsewhere.url}{got.target}"), Reply("back")
    )
    elsewhere.answers(redirect(f"{server.url}/back"))
    assert connect(secured(), **options)() == "back"
    assert sent in str(server.received[1])
    assert not leaks(elsewhere.last, server.last)


@pytest.mark.parametrize(("method", "path"), [("post", "/"), ("get", f"/{SECRET}")])
def test_no_write_and_no_echo_is_redirected_elsewhere(method, path, connect, server, elsewhere):
    server.answers(redirect(elsewhere.url + path, 307))
    call = connect(secured(method=method, body=body_of(record(a=TEXT))), **WAYS["bearer"][0])
    with pytest.raises(ToolError, match="give its new address as base_url"):
        call()
    assert elsewhere.received == []


def test_each_operation_gets_the_credentials_that_it_asks_for(connect, server):
    asked = {
        "none": [],
        "optional": [{}, {"bearer": []}],
        "both": [{"bearer": [], "query": []}],
        "second": [{"bearer": [], "cookie": []}, {"query": []}],
    }
    paths = {f"/{name}": {"get": operation(name, security=one)} for name, one in asked.items()}
    call = connect(secured(paths), credentials={"bearer": "b", "query": "q"})
    for name in asked:
        call(name)
    sent = [(one.headers["authorization"], one.query) for one in server.received]
    assert sent == [(None, ""), ("Bearer b", ""), ("Bearer b", "pin=q"), (None, "pin=q")]


def test_a_document_that_never_applies_its_scheme_means_everywhere(connect, server):
    connect(single() | {"components": {"securitySchemes": SCHEMES}}, credentials={"query": "q"})()
    assert server.last.query == "pin=q"


@pytest.mark.parametrize("way", ["header", "query", "cookie"])
def test_a_key_that_is_also_a_parameter_is_no_argument(way, connect, server):
    name = SCHEMES[way]["name"]
    call = connect(secured(parameters=[parameter(name, way, required=True)]), **WAYS[way][0])
    with pytest.raises(ArgumentError, match=name):
        call(**{name: "theirs"})
    call()
    assert WAYS[way][1] in str(server.last)


def test_a_token_parameter_is_not_required_beside_a_bearer_token(connect):
    connect(
        secured(parameters=[parameter("token", "header", required=True)]), **WAYS["bearer"][0]
    )()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"credentials": {"baerer": SECRET}}, "did you mean `bearer`"),
        ({"credentials": {"bearer": None}}, "must be a string"),
        ({"credentials": {"bearer": " "}}, "is empty"),
        ({"credentials": {"bearer": f"{SECRET}\nX: 1"}}, "line break"),
        ({"credentials": {"basic": SECRET}}, r"\(user, password\)"),
        ({"credentials": {"cookie": f"{SECRET}; a=b"}}, "semicolon"),
        ({"credentials": {"digest": SECRET}}, "not supported"),
        ({"credentials": SECRET}, "must each map"),
        ({"headers": {f"Authorization: {SECRET}": ""}}, "no header's name"),
        ({"base_url": f"ann:{SECRET}@127.0.0.1"}, "whole URL"),
    ],
)
def test_a_malformed_credential_is_refused_without_being_quoted(options, problem, connect):
    with pytest.raises(ConfigError, match=problem) as refusal:
        connect(secured(), **options)
    assert not leaks(shown(refusal.value))


def test_a_document_is_fetched_with_headers_only_from_the_api(connect, server, elsewhere):
    for host in (server, elsewhere):
        host.answers(Reply(secured()))
        connect(f"{host.url}/openapi.json", **WAYS["headers"][0], **WAYS["query"][0])
    assert leaks(server.last)
    assert not leaks(elsewhere.last)
    server.answers(redirect(f"{elsewhere.url}/moved.json"))
    connect(f"{server.url}/openapi.json", **WAYS["headers"][0])
    assert not leaks(elsewhere.last)


def test_a_fetched_document_cannot_choose_who_gets_the_credentials(connect, server, elsewhere):
    away, options = {"servers": [{"url": elsewhere.url}]}, WAYS["bearer"][0] | {"base_url": None}
    server.answers(Reply(secured() | away), Reply(secured(**away)))
    with pytest.raises(ConfigError, match="if you trust that, pass base_url="):
        connect(f"{server.url}/openapi.json", **options)
    with pytest.warns(UserWarning, match="cannot be called: `op`"):
        connect(f"{server.url}/openapi.json", **options)
    assert elsewhere.received == []


def test_the_key_in_a_documents_url_is_not_quoted(connect, server):
    for reply in (lambda got: Reply(str(got), 403), Reply(b"{")):
        server.answers(reply)
        with pytest.raises(ConfigError) as refusal:
            connect(f"{server.url}/openapi.json?key={CORE}")
        assert server.last.query == f"key={CORE}"
        assert not leaks(shown(refusal.value))
