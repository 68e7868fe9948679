import json
import runpy
import sys
from pathlib import Path

import loopback
import pytest
from loopback import Loopback

FOLDER = Path(__file__).parents[2] / "examples/author"
ENDING = "note: Customers report a leak and a late delivery.\n"


def test_the_example_runs_offline(monkeypatch, capsys):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", ["author.py"])
    runpy.run_path(str(FOLDER / "author.py"), run_name="__main__")
    shown = capsys.readouterr().out
    assert "are scripted" in shown
    assert "found 4 problems" in shown
    assert "mean: 2.0\n" in shown
    assert shown.endswith(ENDING)


def as_tool_call(speak):
    """Have the loopback server give its text as the arguments of a tool call."""

    def calling(say, body):
        whole, *events = speak(say, body)
        name = "write_pipeline"
        if "choices" in whole:
            call = {
                "id": "c",
                "type": "function",
                "function": {"name": name, "arguments": say.text},
            }
            whole["choices"][0]["message"].update(content=None, tool_calls=[call])
        else:
            call = {"type": "tool_use", "id": "c", "name": name, "input": json.loads(say.text)}
            whole["content"] = [{"type": "text", "text": "Here it is."}, call]
        return whole, *events

    return calling


@pytest.mark.parametrize("client", ["openai", "anthropic"])
def test_a_real_client_carries_the_drafts_and_the_diagnostics(client, monkeypatch, capsys):
    example, scripted = (runpy.run_path(str(FOLDER / f)) for f in ("author.py", "scripted.py"))
    monkeypatch.setattr(loopback, f"_{client}", as_tool_call(getattr(loopback, f"_{client}")))
    monkeypatch.setattr(loopback, "_problem", lambda request: None)  # it knows no tool results
    malformed = ['{"name": reviews}'] if client == "openai" else []
    misnamed = json.dumps(scripted["DRAFTS"][1]).replace("reviews", "texts")
    with Loopback([*malformed, misnamed, *scripted["DRAFTS"]]) as server:
        example["main"](getattr(server, client)(), scripted["worker"]())
    sent = json.dumps(server.requests[-1].body["messages"])
    assert "`texts: list[str]` is missing" in sent
    assert "at nodes[0].each.over" in sent
    assert ("no valid JSON" in sent) == bool(malformed)
    assert capsys.readouterr().out.endswith(ENDING)
