import pytest

ECHO = """
from railgraph.testing import FillingModel

@node(prompt="Say {{ x }}")
def say(x: int) -> str: ...

@node(pure=True, interrupt_when=lambda s: s.x == 0)
def size(say: str) -> int:
    return len(say)

graph = compile(Construct("echo", nodes=[say, size]), models=FillingModel())
"""


@pytest.fixture
def echo(module):
    return module(ECHO)


def test_a_run_reports_its_hits_and_the_cache_is_listed_limited_and_cleared(cli, echo, folder):
    assert cli("cache", "list").out.startswith("0 entries") and not (folder / ".railgraph").exists()
    command = "run", echo, "--input", '{"x": 1}', "--cache"
    assert "1 model call; 0 cache hits, 0 tokens saved" in cli(*command).out
    usage = cli(*command, "--json").json["usage"]
    assert (usage["calls"], usage["cache_hits"]) == (0, 2) and usage["saved_tokens"] > 0
    assert f"0 tokens; 2 cache hits, {usage['saved_tokens']} tokens saved" in cli(*command).out
    assert "cache" not in cli(*command[:-1]).out

    [line] = cli("cache", "list", "--node", "say", "--json").json["listed"]
    assert (line["hits"], line["tokens"]) == (2, usage["saved_tokens"])
    assert "2 entries" in cli("cache", "list").out and "256.0 MiB" in cli("cache", "limit").out
    assert cli("cache", "limit", "0.3kB", "--json").json["deleted"] == 1
    assert cli("cache", "clear", "--json").json == {
        "entries": 0,
        "size": 0,
        "limit": 300,
        "deleted": 1,
    }


def test_the_equal_rows_of_a_batch_share_their_calls(batch, echo):
    ended = batch(echo, "x\n1\n1\n1\n1\n", "--cache")
    assert "1 model call; 6 cache hits" in ended.err
    assert sum(row["usage"]["cache_hits"] for row in ended.rows) == 6
    assert "0 tokens; 0 cache hits" in batch(echo, "x\n1\n1\n1\n1\n", "--cache").err


def test_the_command_that_resumes_keeps_the_options(cli, echo):
    paused = cli("run", echo, "--input", '{"x": 0}', "--cache", "--no-run-ahead")
    assert {"--cache", "--no-run-ahead"} <= set(paused.command)
    assert "0 cache hits" in cli(*paused.command, "--approve").out


@pytest.mark.parametrize(
    "words", ["run flow.py --cache --no-db", "cache limit much", "cache limit 999999999TB"]
)
def test_wrong_options_are_usage_errors(cli, echo, words):
    assert cli(*words.split()).status == 2
