"""What must hold on stdio and HTTP, with the older protocol and the newer."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from router.mcp_servers.lab import TOOLS, Lab, Web, tool, until
from router.mcp_servers.routing import Routed, request

from railgraph.router import ArgumentError, DriftError, ToolError

SECRET = "hunter2-hunter2"
ENV = {f"PLAIN_{n}": "ordinary words" for n in range(70)}
ENV |= {"SHOP_TOKEN": f"{SECRET}-a", "DATABASE": f"postgresql://ann:{SECRET}-b@db/shop"}
PICTURE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture(scope="module", params=["stdio-new", "stdio-old", "http-new", "http-old"])
def _shared(request, tmp_path_factory):
    """A process takes seconds to start, so each kind of server is started once."""
    transport, era = request.param.split("-")
    lab = Lab(tmp_path_factory.mktemp("lab"))
    lab.reset()
    with Web(lab, era) as web:
        server = web.url if transport == "http" else lab.command(era)
        given = {"headers": {"X-Key": SECRET}} if transport == "http" else {"env": ENV}
        with Routed(server, trust_hints=True, max_response=100_000, **given) as routed:
            routed.lab = lab
            yield routed


@pytest.fixture
def shared(_shared):
    _shared.lab.reset()
    _shared.call("pid")  # a write, so the list is read again
    return _shared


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


def test_echoed_credentials_and_nothing_else_are_redacted(shared):
    heard = str(shared.call("leak"))
    assert "[redacted]" in heard and SECRET not in heard
    assert "ordinary words" in heard or "application/json" in heard


def test_a_large_result_is_refused(shared):
    with pytest.raises(ToolError, match="max_response"):
        shared.call("reply", result={"content": [text("x")]}, times=100_001)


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


def replaced(name, **changes):
    return [one | changes if one["name"] == name else one for one in TOOLS]


def test_every_page_is_listed(shared):
    assert shared.names == {one["name"] for one in TOOLS}


@pytest.mark.parametrize(
    "tools",
    [
        replaced("echo", inputSchema={"type": "object", "properties": {"other": {}}}),
        replaced("echo", outputSchema={"type": "object"}),
        replaced("echo", annotations={"destructiveHint": True}),
        TOOLS[1:],
    ],
    ids=["input", "output", "hints", "gone"],
)
def test_a_silent_change_stops_a_write(shared, tools):
    plan = shared.router.plan(request("echo"))
    shared.lab.set(tools)
    for _ in range(2):  # the second time, the router has the new list
        with pytest.raises(DriftError):
            shared.router.execute(plan)
    assert shared.lab.count("echo") == 0


def test_a_new_plan_follows_a_change(shared):
    shared.lab.set(replaced("echo", inputSchema={"type": "object", "required": ["other"]}))
    with pytest.raises(DriftError):
        shared.call("echo")
    assert shared.call("echo", other=1) == {"got": {"other": 1}}


def test_new_words_and_other_tools_are_no_drift(shared):
    plan = shared.router.plan(request("echo"))
    shared.lab.set([*replaced("echo", description="Repeat it"), tool("fresh")])
    assert shared.router.execute(plan)[0].data == {"got": {}}
    assert "fresh" in shared.names


def test_an_announced_change_is_seen_without_a_call(shared):
    plan = shared.router.plan(request("peek"))
    shared.lab.set(next=[*replaced("peek", annotations={}), tool("fresh")])
    shared.call("announce")
    until(lambda: "fresh" in shared.names)
    with pytest.raises(DriftError):
        shared.router.execute(plan)
