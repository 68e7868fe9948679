"""The refund example, as its docstring runs it, with OpenAI's client on loopback."""

import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import Loopback, Say, calls
from serving import Process

from railgraph.control.keys import create_key
from railgraph.runs.database import Database

EXAMPLE = Path(__file__).parents[2] / "examples/refunds/refunds.py"
PAID = "intent -> extract -> verify -> investigate -> policy -> pay -> confirm; model calls: 3"


@pytest.mark.parametrize("mode", ["local", "server"])
def test_it_pays_once_asks_about_a_large_sum_and_escalates_the_rest(mode, tmp_path, monkeypatch):
    def desk(message, typed=""):
        command = [sys.executable, EXAMPLE, message]
        return subprocess.check_output(command, input=typed, text=True, cwd=tmp_path)

    def claim(order, euros):
        extracted = Say(f'{{"order": "{order}", "euros": {euros}}}')
        return [extracted, calls(("track_parcel", {"order": order})), Say("It went wrong.")]

    script = [*claim("B-42", 480), *claim("B-42", 480)]
    with Loopback(script) as provider, pytest.MonkeyPatch.context() as ending:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url + "/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("RAILGRAPH_MODEL", "openai:gpt-test")
        server = None
        if mode == "server":
            db = str(tmp_path / "server.db")
            server = Process(EXAMPLE, db, tmp_path / "log")
            ending.setenv("RAILGRAPH_URL", server.url)
            ending.setenv("RAILGRAPH_API_KEY", create_key(Database(db), "desk")[1])
            ending.delenv("OPENAI_API_KEY")  # only the server asks a model
        try:
            first = desk("Please refund order B-42, 480 euros", "y\n")
            second = desk("Please refund order B-42, 480 euros")
            third = desk("Do you sell gift cards?")
        finally:
            if server:
                server.kill()
    assert f"Pay 480 euros? It went wrong. [y/n] completed: {PAID}" in first
    assert "A refund of 480 euros for order B-42 is on its way" in first
    assert "policy -> human; model calls: 3" in second
    assert third.startswith("completed: intent -> human; model calls: 0")
    assert sqlite3.connect(tmp_path / "payments.db").execute(
        "SELECT euros FROM payments"
    ).fetchall() == [(480,)]
    assert os.path.exists(tmp_path / "runs.db") == (mode == "local")
