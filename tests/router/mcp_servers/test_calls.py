import sys
from pathlib import Path

import pytest
from router.mcp_servers.lab import TOOLS, Web, tool
from router.mcp_servers.routing import Routed
from starlette.responses import PlainTextResponse

from railgraph.router import InvalidResultError, ToolError


def text(words):
    return {"type": "text", "text": words}


def test_an_ordinary_server_gives_what_its_functions_return():
    with Routed([sys.executable, Path(__file__).with_name("shop.py")]) as shop:
        assert shop.call("add", a=1, b=2) == 3
        assert shop.call("stock") == [{"name": "pen", "price": 2}]
        assert shop.call("inspect") == {"result": "tidy"}
        assert shop.call("sweep") is None
        assert shop.router.search("Sum of two")[0].endpoint == "add"


@pytest.mark.parametrize("json_response", [False, True])
def test_a_huge_http_result_is_not_read_to_its_end(lab, json_response):
    with Web(lab, json_response=json_response) as web, Routed(web.url) as routed:
        result = {"content": [text("x")]}
        assert len(routed.call("reply", result=result, times=2_000_000)) == 2_000_000
        with pytest.raises(ToolError, match="max_response"):
            routed.call("reply", result=result, times=10_500_000)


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
