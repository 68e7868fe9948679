import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from router.mcp_servers.lab import TOOLS, Web, tool, until
from router.mcp_servers.routing import Routed, leftovers, request

from railgraph.core.errors import ConfigError, ToolError
from railgraph.router import DriftError
from railgraph.router.mcp.loading import load_mcp
from railgraph.tools.specs import Invocation


@pytest.fixture(autouse=True)
def nothing_is_left():
    before = leftovers()
    yield
    assert leftovers() <= before


def test_a_process_that_dies_is_started_again(lab, monkeypatch, capfd, caplog):
    monkeypatch.setenv("NOT_PASSED_ON", "1")
    with Routed(lab.command(), env={"GIVEN": "1"}, cwd=lab.folder) as routed:
        first = routed.call("pid")["got"]
        assert first["cwd"] == str(lab.folder)
        assert "GIVEN" in first["env"] and "NOT_PASSED_ON" not in first["env"]
        with pytest.raises(ToolError, match=r"(?s)was lost.*out of memory") as failed:
            routed.call("die")
        assert failed.value.may_have_run and lab.count("die") == 1
        second = routed.call("pid")["got"]["pid"]
        psutil.Process(second).kill()
        assert routed.call("pid")["got"]["pid"] not in (first["pid"], second)
    assert capfd.readouterr() == ("", "")
    assert "railgraph-mcp" not in {one.threadName for one in caplog.records}


def test_a_server_that_cannot_bear_the_probe(lab):
    with Routed(lab.command("brittle")) as routed:
        assert routed.call("echo") == {"got": {}}


@pytest.mark.parametrize("era", ["new", "old"])
def test_an_http_server_that_comes_back(lab, era):
    with Web(lab, era) as web:
        routed = Routed(web.url, trust_hints=True)
    with routed:
        with web:
            assert routed.call("peek") == {"got": {}}
        with web:
            assert routed.call("echo") == {"got": {}}
        plan = routed.router.plan(request("peek"))
        with pytest.raises(ToolError, match="cannot be reached") as failed:
            routed.call("echo")
        assert not failed.value.may_have_run
        lab.set([TOOLS[0], tool("peek", {"other": {}})])
        with web, pytest.raises(DriftError):
            routed.router.execute(plan)


def test_closing_ends_the_calls(lab, web):
    listing = load_mcp(web.url, lambda listing: None)
    hang = next(one.spec for one in listing.operations if one.spec.name == "hang")
    asked = Invocation("1", {}, {}, "key", {}, 30)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(hang.invoke, asked)
        until(lambda: lab.count("hang"))
        listing.close()
        assert call.exception().may_have_run
    for late in (hang.drift, lambda: hang.invoke(asked), lambda: asyncio.run(hang.ainvoke(asked))):
        with pytest.raises(ToolError, match="was closed"):
            late()
    listing.close()


def test_a_server_is_added_inside_a_running_loop(web):
    async def main():
        with Routed(web.url) as routed:
            return routed.call("echo"), await routed.acall("echo")

    assert asyncio.run(main()) == ({"got": {}}, {"got": {}})


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["no-such-program"], "`no-such-program` cannot be started: No such file"),
        (["python server.py"], "each argument is an item of its own"),
        ([sys.executable, "-c", "import no_such_module"], "No module named 'no_such_module'"),
    ],
)
def test_a_failed_start_gives_its_cause(command, message):
    with pytest.raises(ConfigError, match=message):
        Routed(command)


def test_a_server_that_never_answers(monkeypatch):
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.1)
    with pytest.raises(ConfigError, match="did not answer within `timeout`"):
        Routed([sys.executable, "-c", "import time; time.sleep(600)"], timeout=0.2)


def test_a_url_that_has_no_server(lab):
    with Web(lab) as web, pytest.raises(ConfigError, match="HTTP 404"):
        Routed(f"{web.url}/elsewhere")
    with pytest.raises(ConfigError, match="cannot be reached"):
        Routed(web.url)


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        ("python server.py", {}, r'\["python", "server.py"\]'),
        ("http://", {}, "no MCP server"),
        ([], {}, "no MCP server"),
        (["python", 1], {}, "no MCP server"),
        (["python"], {"headers": {"a": "b"}}, "use `env`"),
        (["python"], {"env": {"PORT": 1}}, "must be text"),
        (["python"], {"cwd": "no-such-folder"}, "must be a folder"),
        (["python"], {"timeout": 0}, "`timeout` must be a positive number"),
        ("http://127.0.0.1:9", {"env": {"a": "b"}}, "use `headers`"),
        ("http://127.0.0.1:9", {"headers": {"a": "b\nc"}}, "one line"),
    ],
)
def test_mistaken_options(server, options, message):
    with pytest.raises(ConfigError, match=message):
        Routed(server, **options)


def test_without_the_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("railgraph.router.mcp.")]:
        if not name.endswith(("loading", "targets")):
            monkeypatch.delitem(sys.modules, name)
    for name in [name for name in sys.modules if name.partition(".")[0] == "mcp"]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ConfigError, match=r'pip install ".\[mcp\]"'):
        Routed(["python"])


FORGETFUL = """
import sys
from railgraph.router import ExecutionPolicy, PlanRequest, SchemaRouter
router = SchemaRouter(policy=ExecutionPolicy(allow_writes=True))
assert "mcp" not in sys.modules
router.add_mcp(sys.argv[1:], name="lab")
print(router.invoke(PlanRequest(tool="lab", endpoint="pid"))[0].data["got"]["pid"])
assert not [name for name in sys.modules if name.startswith(("langchain", "langgraph"))]
"""


def test_a_program_that_never_closes_its_router(lab):
    command = [sys.executable, "-W", "error", "-c", FORGETFUL, *lab.command()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert not psutil.pid_exists(int(done.stdout))
