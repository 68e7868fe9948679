import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from router.mcp_servers.lab import TOOLS, Web, tool, until
from router.mcp_servers.routing import Routed
from starlette.responses import PlainTextResponse

from railgraph.router import ArgumentError, InvalidResultError, ToolError

PICTURE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


def text(words):
    return {"type": "text", "text": words}


def test_an_ordinary_server_gives_what_its_functions_return():
    with Routed([sys.executable, Path(__file__).with_name("shop.py")]) as shop:
        assert shop.call("add", a=1, b=2) == 3
        assert shop.call("stock") == [{"name": "pen", "price": 2}]
        assert shop.call("inspect") == {"result": "tidy"}
        assert shop.call("sweep") is None
        assert shop.router.search("Sum of two")[0].endpoint == "add"


def test_arguments_arrive_as_given(shared):
    assert shared.call("echo", text="héllo\n") == {"got": {"text": "héllo\n"}}
    assert asyncio.run(shared.acall("echo", text=None)) == {"got": {"text": None}}


def test_bad_arguments_are_never_sent(shared):
    with pytest.raises(ArgumentError, match="did you mean `text`"):
        shared.call("echo", txet="a")
    with pytest.raises(ArgumentError, match="text: 1 is not of type"):
        shared.call("echo", text=1)
    with pytest.raises(ArgumentError, match="surrogate"):
        shared.call("echo", text="\ud800")
    assert shared.lab.count("echo") == 0
    assert shared.call("echo") == {"got": {}}


def test_content_without_structure(shared):
    for content, data in [
        ([], None),
        ([text("[1]")], "[1]"),
        ([text("a"), text("b")], [text("a"), text("b")]),
        ([PICTURE], [PICTURE]),
    ]:
        assert shared.call("reply", result={"content": content}) == data
    assert shared.call("reply", result={"content": [text("a")], "structuredContent": {}}) == {}


def test_failures_carry_the_servers_text(shared):
    with pytest.raises(ToolError, match="the shelf is empty") as failed:
        shared.call("reply", result={"content": [text("the shelf is empty")], "isError": True})
    assert not failed.value.may_have_run
    with pytest.raises(ToolError, match="no such shelf"):
        shared.call("refuse")
    assert (shared.lab.count("reply"), shared.lab.count("refuse")) == (1, 1)


def test_a_large_result_is_refused(shared):
    with pytest.raises(ToolError, match="max_response"):
        shared.call("reply", result={"content": [text("x")]}, times=100_001)


@pytest.mark.parametrize("json_response", [False, True])
def test_a_huge_http_result_is_not_read_to_its_end(lab, json_response):
    with Web(lab, json_response=json_response) as web, Routed(web.url) as routed:
        result = {"content": [text("x")]}
        assert len(routed.call("reply", result=result, times=2_000_000)) == 2_000_000
        with pytest.raises(ToolError, match="max_response"):
            routed.call("reply", result=result, times=10_500_000)


def test_threads_and_loops_call_at_once(shared):
    async def two():
        return await asyncio.gather(*(shared.acall("meet", party=5) for _ in range(2)))

    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(shared.call, "meet", party=5)]
        calls += [pool.submit(asyncio.run, two()) for _ in range(2)]
        assert all(call.result() for call in calls)
    assert shared.lab.count("meet") == 5


def test_a_timeout_cancels_the_request(shared):
    with pytest.raises(ToolError, match="timed out"):
        shared.call("hang", timeout=0.5)
    until(lambda: shared.lab.count("cancelled") == shared.lab.count("hang"))
    assert shared.call("echo") == {"got": {}}


def test_cancelling_the_caller_cancels_the_request(shared):
    async def main():
        call = asyncio.create_task(shared.acall("hang"))
        await asyncio.to_thread(until, lambda: shared.lab.count("hang"))
        call.cancel()

    asyncio.run(main())
    until(lambda: shared.lab.count("cancelled"))


def test_the_sdk_never_sends_a_call_again(lab, web):
    lab.set([tool("mismatch"), tool("ask")])
    with Routed(web.url) as routed:
        for name, message in [("mismatch", "send it again"), ("ask", "asks for input")]:
            with pytest.raises(ToolError, match=message):
                routed.call(name)
            assert lab.count(name) == 1


def test_a_busy_server_is_asked_again_only_for_a_read(lab, web):
    busy = PlainTextResponse("slow down", 429, {"Retry-After": "0"})
    with Routed(web.url, trust_hints=True) as routed:
        web.answers += [busy]
        assert routed.call("peek") == {"got": {}}
        web.answers += [busy]
        with pytest.raises(ToolError, match="HTTP 429: slow down") as failed:
            routed.call("echo")
        assert (failed.value.status, failed.value.may_have_run) == (429, False)
        web.answers += [PlainTextResponse("back tomorrow", 503, {"Retry-After": "86400"})]
        with pytest.raises(ToolError, match="back tomorrow"):
            routed.call("peek")
    assert (lab.count("peek"), lab.count("echo")) == (1, 0)


def test_a_result_is_held_to_its_schema(lab, web):
    lab.set([TOOLS[0] | {"outputSchema": {"type": "object", "required": ["total"]}}])
    with Routed(web.url) as routed, pytest.raises(InvalidResultError, match="total"):
        routed.call("echo")
