"""Hosted models chosen by `--model`, against the loopback server."""

import contextlib

import pytest
from loopback import KEY, Fail, Loopback, Say

TIERS = """
@node(prompt="Title for {{ text }}", model="fast")
def title(text: str = "owls") -> str: ...

@node(prompt="Post about {{ title }}")
def post(title: str) -> str: ...
"""
COMPILED = TIERS + 'graph = compile(Construct("p", nodes=[title, post]), models="local")'


@pytest.fixture
def serve(monkeypatch):
    with contextlib.ExitStack() as stack:

        def start(replies):
            server = stack.enter_context(Loopback(replies))
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return server

        yield start


@pytest.mark.parametrize("source", [TIERS, COMPILED], ids=["nodes", "compiled"])
def test_each_tier_goes_to_its_model(cli, module, serve, source):
    server = serve(["Night birds", "They hunt."])
    models = ["--model", "fast=openai:gpt-test", "--model", "anthropic:claude-test"]
    ended = cli("run", module(source), *models, "--json")
    assert ended.json["outputs"] == {"title": "Night birds", "post": "They hunt."}
    assert [sent.body["model"] for sent in server.requests] == ["gpt-test", "claude-test"]
    assert ended.json["usage"]["total_tokens"] == 30
    assert ended.json["usage"]["by_node"]["post"]["calls"] == 1


def test_a_missing_key_is_named(cli, module):
    ended = cli("run", module(TIERS), "--model", "openai:gpt-test")
    assert ended.status == 1
    assert "OPENAI_API_KEY" in ended.err


@pytest.mark.parametrize("options", [[], ["--json"], ["--batch", "rows.csv"]], ids=str)
@pytest.mark.parametrize("model", ["openai:gpt-test", "anthropic:claude-test"])
def test_a_key_is_never_shown(cli, module, serve, folder, monkeypatch, model, options):
    monkeypatch.setenv("RAILGRAPH_TRACEBACK", "1")
    (folder / "rows.csv").write_text("text\nowls\n")
    serve([Fail(429, f"slow down {KEY}", retry_after="0"), KEY, Fail(401, f"bad key {KEY}")])
    ended = cli("run", module(TIERS), "--model", model, *options)
    assert ended.status == 1
    assert "bad key [redacted]" in ended.err
    assert KEY not in ended.out + ended.err


def test_the_budget_stops_a_run_and_keeps_what_was_paid_for(cli, module, serve):
    serve(["Night birds"])
    ended = cli("run", module(TIERS), "--model", "openai:gpt-test", "--token-budget", "5", "--json")
    assert (ended.status, ended.json["outputs"]) == (1, {"title": "Night birds"})
    assert "budget" in ended.json["error"]
    assert "give a larger --token-budget" in ended.err
    assert ended.command[-2:] == ["--model", "openai:gpt-test"]


def test_the_rows_of_a_batch_share_the_limit_of_calls(batch, module, serve):
    server = serve(lambda request: Say("ok", delay=0.02))
    options = ["--model", "openai:gpt-test", "--max-concurrency", "2"]
    ended = batch(module(TIERS), "text\n" + "owls\n" * 8, *options)
    assert (ended.status, len(server.requests)) == (0, 16)
    assert server.peak <= 2
    assert "240 tokens" in ended.err
