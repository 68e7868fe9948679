"""examples/link_repair, with a provider on loopback that goes by what its requests say."""

import difflib
import json
import runpy
import shutil
from pathlib import Path

import pytest
from agent_cast import ask, finish, report, task_of
from loopback import calls

from railgraph import Approve, NodeError, Reject, resume, run
from railgraph.agents import BaseContext

EXAMPLE = Path(__file__).parents[2] / "examples" / "link_repair"


def subfolders(request):
    return json.loads(request.body.get("system", request.messages[0][1]).rpartition("with: ")[2])


def hand_out(request):
    mine = task_of(request).partition("\n")[0]
    broken = json.loads(request.results[0]).items()
    return ask(*(("fixer", " ".join([p, *links])) for p, links in broken if p.startswith(mine)))


def mend(request):
    page, *links = task_of(request).partition("\n")[0].split()
    pages = {Path(one).stem.rpartition("-")[2]: one for one in json.loads(request.results[0])}
    near = {link: difflib.get_close_matches(Path(link).stem, pages) for link in links}
    fixes = [{"page": page, "link": k, "target": pages[v[0]]} for k, v in near.items() if v]
    return calls(*(("relink", fix) for fix in fixes))


SCRIPTS = {
    "lead": [
        lambda request: ask(*(("editor", one) for one in subfolders(request))),
        lambda request: calls(*(("todo_complete", {"item": one}) for one in subfolders(request))),
        finish("Every link works now."),
    ],
    "editor": [calls(("broken_links", {})), hand_out, report("done")],
    "fixer": [calls(("list_pages", {})), mend, report("done")],
}


@pytest.fixture
def team():
    return runpy.run_path(str(EXAMPLE / "team.py"), run_name="team")["team"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE / "handbook", tmp_path / "handbook")


def texts(folder):
    return {page.name: page.read_bytes() for page in folder.rglob("*.md")}


@pytest.mark.parametrize("client", ["openai", "anthropic"])
def test_links_are_mended_once_approved_and_the_report_is_the_truth(cast, team, folder, client):
    oven = folder / "reference" / "ovens.md"
    oven.write_bytes(b"\xef\xbb\xbf" + oven.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "code.md").write_text("```\nhandlers[0](event)\n```\n[home](index.md?plain=1)")
    server, before = cast(**SCRIPTS), texts(folder)
    context = BaseContext(model=getattr(server, client)())
    paused = run(team, {"task": "Mend the links.", "folder": str(folder)}, context=context)
    assert [one.node for one in paused.pending] == ["lead.editor.fixer"] * 4
    assert texts(folder) == before

    def answer(question):
        return Reject("no") if question.payload["arguments"]["link"] == "starter.md" else Approve()

    done = resume(team, paused.run_id, {q: answer(q) for q in paused.pending}, context=context)
    assert done["report"].splitlines() == [
        "mended: guide/closing.md: ../reference/alergens.md",
        "mended: guide/opening.md: ../ovens.md",
        "mended: reference/ovens.md: closing.md",
        "still broken: guide/closing.md: rota.md",
        "still broken: guide/opening.md: starter.md",
    ]
    assert texts(folder) == before | {
        "closing.md": before["closing.md"].replace(b"alergens", b"allergens"),
        "opening.md": before["opening.md"].replace(b"../ovens", b"../reference/ovens"),
        "ovens.md": before["ovens.md"].replace(b"(closing", b"(../guide/closing"),
    }
    assert done["changes"][-1] == "reference/ovens.md: closing.md -> ../guide/closing.md"
    assert done.usage.calls == len(server.requests) == 3 + 2 * 3 + 3 * 3


def test_a_fixer_stays_within_the_folder(cast, team, folder):
    (folder.parent / "private.md").write_text("not for the model")
    prying = calls(("read_page", {"page": "../private.md"}), ("list_pages", {"folder": ".."}))
    server = cast(**SCRIPTS | {"fixer": [prying, report("done")]})
    done = run(team, {"task": "Mend the links.", "folder": str(folder)}, context=server.context)
    made = {(one.name, one.status) for one in done.tool_calls if one.node.endswith("fixer")}
    assert made == {
        ("read_page", "error"),
        ("list_pages", "invalid"),
        ("report_to_supervisor", "ok"),
    }


def test_a_missing_folder_costs_nothing(cast, team, tmp_path):
    server = cast(**SCRIPTS)
    with pytest.raises(NodeError, match="needs a `folder`"):
        run(team, {"task": "Go.", "folder": str(tmp_path / "none")}, context=server.context)
    assert server.requests == []
