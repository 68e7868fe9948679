"""What a call makes of each kind of answer: its value, its limits, and whether to try again."""

import email.utils
import gzip
import itertools
import socket
import threading
import time
import tracemalloc
import zlib

import pytest
from router.openapi.describing import INTEGER, JSON, TEXT, body_of, list_of, record, single
from router.openapi.serving import Reply, redirect

from railgraph.core.drivers import Driver
from railgraph.router import InvalidResultError, RunConfig, ToolError

PET = record("id", id=INTEGER)
both_ways = pytest.mark.parametrize("is_async", [False, True])


@pytest.fixture
def waited(monkeypatch):
    """The seconds of each wait between two attempts, none of which is spent."""
    seconds = []

    async def sleep(self, asked):
        seconds.append(asked)

    monkeypatch.setattr(Driver, "sleep", sleep)
    return seconds


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        (Reply({"id": 1}, media="application/hal+json; charset=utf-8"), {"id": 1}),
        (Reply({"id": 1}, media="text/plain"), {"id": 1}),
        (Reply({"id": 1}, media=None), {"id": 1}),
        (Reply(b'\xef\xbb\xbf{"id": 1}'), {"id": 1}),
        (Reply(b'{"id":1,"a":"\xe9"}', media=f"{JSON};charset=latin-1"), {"id": 1, "a": "é"}),
        (Reply(gzip.compress(b'{"id": 1}'), headers={"Content-Encoding": "gzip"}), {"id": 1}),
        (Reply(zlib.compress(b'{"id": 1}'), headers={"Content-Encoding": "deflate"}), {"id": 1}),
        (Reply(iter([b'{"id"', b": 1}"])), {"id": 1}),
        (Reply(status=204), None),
        (Reply({"queued": True}, 202), {"queued": True}),
        (Reply({"id": 1}, media="application/octet-stream"), {"id": 1}),
        (Reply(status=205), None),
        (Reply(b'{"a": 1}\n', media="application/x-ndjson"), '{"a": 1}\n'),
        (Reply(b"data: 1\n\n", media="text/event-stream"), "data: 1\n\n"),
    ],
)
def test_the_value_of_a_success(reply, value, connect, server):
    server.answers(reply)
    assert connect(single(returns=PET))() == value


@pytest.mark.parametrize(
    ("reply", "kind", "problem"),
    [
        (Reply({"id": "1"}), InvalidResultError, "id: '1' is not of type 'integer'"),
        (Reply(b"<html>Log in", media="text/html"), InvalidResultError, "Log in"),
        (Reply(), InvalidResultError, "declares JSON, but the answer is empty"),
        (Reply(b"<error/>", media="application/xml"), InvalidResultError, "<error/>"),
        (Reply(b"\x89PNG", media="image/png"), InvalidResultError, "declares JSON.*PNG"),
        (Reply({}, media="application/octet-stream"), InvalidResultError, "'id' is a required"),
        (Reply(b'{"id":'), ToolError, "that is not JSON"),
        (Reply(b"[" * 50_000), ToolError, "that is not JSON"),
        (Reply(b"{}", headers={"Content-Encoding": "gzip"}), ToolError, "not valid gzip"),
        (Reply(b"{}", headers={"Content-Encoding": "br"}), ToolError, "encoded as br"),
        (Reply(b"{}", headers={"Content-Length": 9}), ToolError, "cannot be read"),
        (Reply({"error": "no such pet"}, 404), ToolError, "404 Not Found.*no such pet"),
    ],
)
def test_an_answer_that_gives_no_value(reply, kind, problem, connect, server):
    server.answers(reply)
    with pytest.raises(kind, match=problem):
        connect(single(returns=PET))()


@pytest.mark.parametrize("schema", [list_of(PET), {"properties": {"id": INTEGER}}])
def test_an_array_or_an_untyped_object_cannot_be_empty_either(schema, connect, server):
    server.answers(Reply())
    with pytest.raises(InvalidResultError, match="empty"):
        connect(single(returns=schema))()


@pytest.mark.parametrize(
    "content",
    [{}, {JSON: {}}, {JSON: {"schema": TEXT}}, {JSON: {"schema": PET}, "*/*": {}}],
)
def test_other_media_pass_unless_only_a_json_structure_is_declared(content, connect, server):
    call = connect(single(responses={"200": {"content": content}}))
    server.answers(Reply(b"a,b", media="text/csv"), Reply(b"\x89PNG", media="image/png"), Reply())
    assert [call(), call(), call()] == ["a,b", b"\x89PNG", None]


def test_each_status_has_its_own_schema_and_default_is_for_errors(connect, server):
    schemas = {"200": PET, "2xx": TEXT, "default": record("error")}
    responses = {status: {"content": {JSON: {"schema": one}}} for status, one in schemas.items()}
    call = connect(single(responses=responses))
    server.answers(Reply({"id": 1}), Reply("soon", 202), Reply({"id": 1}, 202))
    assert [call(), call()] == [{"id": 1}, "soon"]
    assert server.last.headers["accept"].startswith(JSON)
    with pytest.raises(InvalidResultError):
        call()


def test_validation_can_be_turned_off(connect, server):
    call = connect(single(returns=PET), validate_output=False)
    server.answers(Reply([]), Reply(b"<a/>", media="application/xml"), Reply())
    assert [call(), call(), call()] == [[], "<a/>", None]


def test_a_head_request(connect, server):
    server.answers(Reply({"id": 1}))
    assert connect(single("head", returns=PET))() is None


@both_ways
def test_the_size_limit_is_exact_and_ends_an_endless_answer(connect, server):
    call = connect(single(), max_response=1000)
    server.answers(Reply("a" * 998), Reply("a" * 999), Reply(itertools.repeat(b" " * 100)))
    assert call() == "a" * 998
    for _ in range(2):
        with pytest.raises(ToolError, match=r"limit of 1,000 bytes \(max_response\)"):
            call()
    assert len(server.received) == 3


@pytest.mark.parametrize("status", [200, 400])
def test_a_compressed_answer_is_not_inflated_past_the_limit(status, connect, server):
    call = connect(single(), max_response=100_000)
    call()
    server.answers(
        Reply(gzip.compress(bytes(20_000_000)), status, headers={"Content-Encoding": "gzip"})
    )
    tracemalloc.start()
    try:
        with pytest.raises(ToolError) as failure:
            call()
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert failure.value.status == status
    assert len(str(failure.value)) < 800


@both_ways
def test_a_slow_drip_times_out_and_its_connection_is_dropped(connect, server):
    is_dropped = threading.Event()

    def drip():
        try:
            while True:
                time.sleep(0.02)
                yield b" "
        finally:
            is_dropped.set()

    call = connect(single())
    call()
    server.answers(lambda request: Reply(drip()))
    with pytest.raises(ToolError, match=r"timed out after 0\.4 s"):
        call("op", RunConfig(timeout=0.4))
    assert is_dropped.wait(20)


def test_a_write_that_times_out_may_have_run(connect, server):
    server.answers(lambda request: time.sleep(0.6) or Reply())
    call = connect(single("post"))
    with pytest.raises(ToolError, match="may have taken effect") as failure:
        call("op", RunConfig(timeout=0.3))
    assert failure.value.may_have_run


@both_ways
@pytest.mark.parametrize("failure", [Reply(status=503), Reply(status=None)])
@pytest.mark.parametrize("method", ["get", "put", "delete", "post", "patch"])
def test_only_reads_and_idempotent_calls_are_retried(method, failure, connect, server):
    call = connect(single(method))
    server.answers(failure, failure, Reply("done"))
    if method in ("post", "patch"):
        with pytest.raises(ToolError) as error:
            call()
        assert (error.value.status, error.value.may_have_run) == (
            failure.status,
            not failure.status,
        )
        assert len(server.received) == 1
    else:
        assert call() == "done"


def test_a_get_that_is_labelled_a_write_is_not_retried(connect, server):
    server.answers(Reply(status=503))
    with pytest.raises(ToolError, match="503"):
        connect(single(), effects={"op": "write"})()
    assert len(server.received) == 1


@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (401, 1), (501, 1), (429, 3), (500, 3)])
def test_only_a_passing_failure_is_retried(status, attempts, connect, server):
    server.answers(Reply(status=status))
    with pytest.raises(ToolError) as failure:
        connect(single())()
    assert (failure.value.status, len(server.received)) == (status, attempts)


def test_a_write_whose_answer_a_gateway_lost_may_have_run(connect, server):
    server.answers(Reply(status=504))
    with pytest.raises(ToolError, match=r"may have taken effect.*504"):
        connect(single("post"))()


def test_a_write_that_could_not_connect_has_not_run(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        call = connect(single("post"), base_url=f"http://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(ToolError, match="could not connect") as failure:
            call()
    assert not failure.value.may_have_run


@both_ways
def test_retry_after_is_honoured_as_seconds_and_as_a_date(connect, server, waited):
    def after(when):
        return Reply(status=429, headers={"Retry-After": when})

    call = connect(single())
    server.answers(
        after("7"), after(email.utils.formatdate(time.time() + 50, usegmt=True)), Reply(1)
    )
    assert call() == 1
    assert waited == [7, pytest.approx(40, abs=10)]
    server.answers(after("3600"), Reply(1))
    with pytest.raises(ToolError, match="429"):
        call()


@pytest.mark.parametrize(
    ("status", "then"),
    [(303, ("GET", b"")), (307, ("POST", b"1")), (308, ("POST", b"1"))],
)
def test_a_redirected_write(status, then, connect, server):
    server.answers(redirect("/moved", status), Reply("done"))
    assert connect(single("post", body=body_of(INTEGER)))(body=1) == "done"
    assert (server.last.target, server.last.method, server.last.body) == ("/moved", *then)


@pytest.mark.parametrize("status", [301, 302])
@pytest.mark.parametrize("method", ["post", "delete"])
def test_a_write_does_not_follow_a_301_or_a_302(method, status, connect, server):
    server.answers(redirect("/login?next=a", status), Reply("Please sign in"))
    with pytest.raises(ToolError, match=rf"by a {status} to {server.url}/login, ") as failure:
        connect(single(method))()
    assert (failure.value.status, failure.value.may_have_run) == (status, status == 302)
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("location", "problem"),
    [("/again", "more than 5 times"), ("ftp://127.0.0.1/a", "no http or https URL")],
)
def test_a_redirect_that_leads_nowhere(location, problem, connect, server):
    server.answers(redirect(location))
    with pytest.raises(ToolError, match=problem):
        connect(single())()


def test_a_cookie_that_one_answer_sets_is_not_sent_with_the_next_call(connect, server):
    server.answers(Reply(headers={"Set-Cookie": "user=ann"}))
    call = connect(single())
    call(), call()
    assert server.last.headers["cookie"] is None
