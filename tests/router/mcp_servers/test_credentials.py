import base64
import logging
import sys
import traceback

import pytest
from router.mcp_servers.lab import TOOLS, Web, tool
from router.mcp_servers.routing import Routed, request
from starlette.responses import PlainTextResponse

from railgraph.core.errors import ConfigError, ToolError
from railgraph.router import DriftError
from railgraph.router.mcp.loading import load_mcp
from railgraph.router.mcp.targets import target_of

SECRET = "hunter2-hunter2"


def everything_in(error):
    """With the causes and contexts that a traceback would hide."""
    chained = (one for one in (error.__cause__, error.__context__) if one)
    return "".join([repr(error), *traceback.format_exception(error), *map(everything_in, chained)])


def check_echoes(lab, routed, secret=SECRET):
    heard = str(routed.call("leak"))
    assert "[redacted]" in heard and secret not in heard
    lab.set(fail=True)
    with pytest.raises(ToolError, match="redacted") as failed:
        routed.call("leak")
    assert secret not in everything_in(failed.value)


def test_headers_and_query_values_that_are_echoed(lab, web, caplog):
    caplog.set_level(logging.DEBUG)
    headers = {"Authorization": f"Bearer {SECRET}-a", "X-Team": f'{SECRET}"b'}
    with Routed(f"{web.url}?access={SECRET}%2Fc", headers=headers) as routed:
        check_echoes(lab, routed)
    ours = [one.getMessage() for one in caplog.records if one.threadName == "railgraph-mcp"]
    assert SECRET not in str(ours)


def test_a_password_that_is_echoed(lab, web):
    with Routed(web.url.replace("//", f"//ann:{SECRET}@")) as routed:
        check_echoes(lab, routed, base64.b64encode(f"ann:{SECRET}".encode()).decode())


def test_a_failed_start_that_prints_its_credentials():
    code = "import os, sys; sys.exit(str([sys.argv, os.environ['KEY']]))"
    command = [sys.executable, "-c", code, "--token", f"{SECRET}-a", f"--api-key={SECRET}-b"]
    with pytest.raises(ConfigError, match="redacted") as failed:
        Routed(command, env={"KEY": f"{SECRET}-c"})
    assert SECRET not in everything_in(failed.value)


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (["--header", f"Authorization: Bearer {SECRET}"], {}),
        ([f"--header=X-Api-Key:{SECRET}", "-H", f"X-Door: {SECRET.upper()}"], {}),
        ([], {"HEADERS": f'{{"Authorization": "Bearer {SECRET}"}}'}),
        *(([], {name: SECRET}) for name in ("DB_PWD", "PASS", "CREDENTIAL", "AUTH", "DB_AUTH")),
    ],
)
def test_what_counts_as_a_credential_of_a_command(flags, env):
    plain = {"PWD": "/home/folder", "AUTHOR": "Ann Author"}
    code = f"import os, sys; sys.exit(str([sys.argv, *map(os.getenv, {[*plain, *env]})]))"
    command = [sys.executable, "-c", code, "--header", "X-Region: eu-west-1", *flags]
    with pytest.raises(ConfigError, match=r"eu-west-1.*/home/folder.*Ann Author") as failed:
        Routed(command, env=plain | env)
    assert "[redacted]" in str(failed.value)
    assert SECRET not in everything_in(failed.value).lower()


def test_a_key_that_is_given_as_the_user_of_a_url(web):
    with Routed(web.url.replace("//", f"//{SECRET}:X@")) as routed:
        web.answers += [PlainTextResponse(f"{SECRET} has expired", 401)]
        with pytest.raises(ToolError, match=r"\[redacted\] has expired"):
            routed.call("echo")


def test_a_plain_header_is_not_redacted_and_binds_a_plan(web):
    def routed(environment, key):
        return Routed(web.url, headers={"X-Environment": environment, "X-Key": key})

    with routed("production", "a") as first:
        assert first.call("leak")["heard"][0]["x-environment"] == "production"
        plan = first.router.plan(request("pid"))
    with routed("production", "b") as rotated:
        rotated.router.execute(plan)
    with routed("staging", "a") as other, pytest.raises(DriftError):
        other.router.execute(plan)


def test_a_refusal_that_quotes_the_token(web):
    with Routed(web.url, headers={"Authorization": f"Bearer {SECRET}"}) as routed:
        web.answers += [PlainTextResponse(f"{SECRET} has expired", 401)]
        with pytest.raises(ToolError, match="has expired; check the credentials") as failed:
            routed.call("echo")
    assert SECRET not in everything_in(failed.value)


def test_definitions_that_quote_the_token(lab, web):
    lab.set([*TOOLS, tool("own", {"key": {"default": SECRET}}, description=f"Uses {SECRET}")])
    listing = load_mcp(f"{web.url}?key={SECRET}", lambda listing: None)
    listing.close()
    assert "Uses [redacted]" in repr(listing) and SECRET not in repr(listing)


def test_a_binding_follows_the_place_and_not_the_credential():
    def binding(server):
        return target_of(server, None, None, None).binding

    assert binding("https://a:one@h/mcp?k=one") == binding("https://a:two@h/mcp?k=two")
    assert binding(["s", "--token", SECRET]) == binding(["s", "--token", SECRET.upper()])
    assert binding(["s", "one"]) != binding(["s", "two"])
    assert binding("https://h/mcp") != binding(f"https://h/{SECRET}")
    assert SECRET not in binding(f"https://h/{SECRET}")


def test_a_redirect_to_another_origin_is_not_followed(lab, web):
    with Web(lab) as elsewhere, Routed(web.url, headers={"X-Key": SECRET}) as routed:
        web.redirect = elsewhere.url
        with pytest.raises(ToolError, match="not followed"):
            routed.call("echo")
        assert elsewhere.requests == 0
