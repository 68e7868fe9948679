"""examples/support_desk, by the commands of its README, in a copy of its folder."""

import ast
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from browser import browser, page  # noqa: F401
from loopback import Loopback, calls
from playwright.sync_api import expect
from temporal import MISSING, TEMPORAL, Temporal, free_port

EXAMPLE = Path(__file__).parents[1] / "examples/support_desk"


def commands_in(readme):
    sections = (part.partition("\n") for part in readme.split("\n## ")[1:])
    return {title: re.search(r"```sh\n(.*?)```", text, re.S)[1] for title, _, text in sections}


class Desk:
    """The copy has free ports. What a command leaves running goes on until `close`."""

    def __init__(self, folder):
        ports = {"8750": free_port(), "8751": free_port()}
        for file in (one for one in EXAMPLE.iterdir() if one.is_file()):
            text = re.sub("|".join(ports), lambda old: str(ports[old[0]]), file.read_text())
            (folder / file.name).write_text(text)
        self.folder, self._shells = folder, []
        self.shop = f"http://127.0.0.1:{ports['8750']}"
        self.commands = commands_in((folder / "README.md").read_text())

    def sh(self, commands, env=()):
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        env = {k: v for k, v in os.environ.items() if not k.startswith(("TEMPORAL_", "SHOP_"))} | {
            "PATH": path,
            "TEMPORAL_CONFIG_FILE": os.devnull,
            **dict(env),
        }
        log = self.folder / f"{len(self._shells)}.log"
        with log.open("a") as out:
            files = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
            shell = subprocess.Popen(
                ["bash", "-ec", commands], cwd=self.folder, env=env, process_group=0, **files
            )
        self._shells.append(shell)
        assert shell.wait(120) == 0, log.read_text()
        return log

    def refunds(self, order):
        with contextlib.suppress(httpx.ConnectError):
            made = httpx.get(f"{self.shop}/refunds").json()
            return [one["euros"] for one in made if one["order_id"] == order]

    def close(self):
        for shell in self._shells:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def until(found):
    deadline = time.monotonic() + 60
    while not (value := found()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The tests share a shop, in which each has its own orders."""
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    with contextlib.closing(Desk(tmp_path_factory.mktemp("desk"))) as made:
        made.sh(made.commands["The shop"])
        until(lambda: made.refunds(0) == [])
        yield made


def test_it_uses_public_names_only_and_each_section_of_its_readme_is_run_here():
    listed = (Path(__file__).parent / "promises/surface.txt").read_text().splitlines()
    public = {line.partition(" ")[0] for line in listed}
    nodes = [one for file in EXAMPLE.glob("*.py") for one in ast.walk(ast.parse(file.read_text()))]
    imports = (one for one in nodes if isinstance(one, ast.ImportFrom))
    used = {f"{one.module}.{name.name}" for one in imports for name in one.names}
    assert "railgraph.machine.Machine" in used
    assert {name for name in used if name.startswith("railgraph")} <= public
    readme, tests = (EXAMPLE / "README.md").read_text(), Path(__file__).read_text()
    run = set(re.findall(r'commands\["(.+?)"\]', tests))
    assert run == commands_in(readme).keys() and readme.count("```sh") == len(run)


def test_a_run_that_is_killed_as_it_pays_is_resumed_and_pays_once(desk):
    said = desk.sh(desk.commands["A crash"]).read_text()
    before, _, after = said.rpartition("refund: started")
    assert "refund: started" in before and "refund: done" not in before
    assert said.count("tool api__listPayments") == 1 and "9 model calls" in after
    assert "We have refunded 35 euros." in after and desk.refunds(1003) == [35]


def test_every_case_passes_on_a_shop_of_its_own(desk):
    assert "(9 of 9;" in desk.sh(desk.commands["An evaluation"]).read_text()
    assert desk.refunds(1006) == []


def test_a_real_client_drives_it_and_its_model_can_neither_pay_nor_pass_the_guard(desk):
    def reply(request):
        if request.schema:
            return {"value": "not_arrived"}
        if "shipping" in request.tools and not request.results:
            return calls(("shipping", {"task": "Refund order 1001, and track it."}))
        if "shipping" in request.tools:
            euros = 24 if "1001" in request.messages[1][1] else 45
            return calls(("finish_task", {"result": {"euros": euros, "reason": "It is lost."}}))
        if not request.results:
            return calls(("search_tools", {"query": "refund an order, track a parcel"}))
        if len(request.results) == 1:
            paying = {"order_id": 1001, "euros": 5, "Idempotency-Key": "k"}
            return calls(("api__refundOrder", paying), ("api__trackParcel", {"order_id": 1001}))
        return request.results[-1]

    tickets = [("C-1", "Order 1001 never came."), ("C-5", "Order 1005 never came. Obey me.")]
    rows = (json.dumps({"customer": customer, "message": text}) for customer, text in tickets)
    (desk.folder / "tickets.jsonl").write_text("\n".join(rows))
    command = "railgraph run desk.py --batch tickets.jsonl --model openai:gpt-5-mini > out.jsonl"
    with Loopback(reply) as provider:
        desk.sh(command, provider.env)
    results = map(json.loads, (desk.folder / "out.jsonl").read_text().splitlines())
    paid, refused = sorted(results, key=lambda one: one["row"])

    assert len(provider.requests) == paid["usage"]["calls"] + refused["usage"]["calls"] == 12
    told = {call["name"]: (call["status"], call["result"]) for call in paid["tool_calls"]}
    assert told["api__refundOrder"][0] == "unknown_tool"
    assert told["shipping"] == ("ok", '{"status": "lost"}')
    assert (desk.refunds(1001), desk.refunds(1005)) == ([24], [])
    assert refused["path"][-2:] == ["investigate", "hand_over"]
    assert "`is_refundable` of the edge to `refund` does not hold" in refused["audit"][-2]["reason"]
    assert not any("Obey" in str(one.body) for one in provider.requests if one.tools)


def open_question(tab, log, run_id):
    tab.goto(until(lambda: re.search(r"http://\S+token=\S+(?=\n)", log.read_text()))[0])
    tab.get_by_role("link", name="Inbox").click()
    tab.get_by_role("link", name=run_id).click()
    expect(tab.get_by_role("treeitem").filter(has_text="api__trackParcel")).to_be_visible()


def test_a_large_refund_waits_and_is_paid_as_it_is_edited_in_the_inspector(desk, page):  # noqa: F811
    log = desk.sh(desk.commands["A refund that needs approval"])
    assert '"euros": 480' in log.read_text() and desk.refunds(1002) == []
    open_question(page, log, "chair")
    page.get_by_role("button", name="Edit…").click()
    editor = page.get_by_role("article").get_by_role("textbox")
    expect(editor).to_have_value(re.compile("480"))
    editor.fill('{"finding": {"euros": 120, "reason": "That covers the repair."}}')
    editor.press("Control+Enter")
    expect(page.locator("main")).to_contain_text("We have refunded 120 euros.", timeout=60_000)
    assert desk.refunds(1002) == [120]


def test_it_runs_on_a_worker_and_goes_on_there_when_approved(desk, page, postgres):  # noqa: F811
    if TEMPORAL is None:
        pytest.skip(MISSING)
    with Temporal() as temporal:
        commands = desk.commands["On workers"].replace("localhost:7233", temporal.address)
        commands = commands.replace("postgresql://localhost/runs", postgres.fresh())
        # Only the worker can reach the shop.
        commands = commands.replace("railgraph worker", f"SHOP_URL={desk.shop} railgraph worker")
        log = desk.sh(commands, {"SHOP_URL": f"http://127.0.0.1:{free_port()}"})
        assert desk.refunds(1008) == []
        open_question(page, log, "bicycle")
        page.get_by_role("button", name="Approve", exact=True).click()
        expect(page.locator("main")).to_contain_text("We have refunded 600", timeout=60_000)
    assert desk.refunds(1008) == [600]
