"""How a target is found, and what `check` and `show` say about it."""

from pathlib import Path

import pytest

ONE = """
@node
def first(x: int) -> int:
    return x
"""
TWO = ONE + 'a = Construct("a", nodes=[first])\nb = Construct("b", nodes=[first])\n'
ASKS = """
@node(prompt="Greet {{ name }}", model="fast")
def greeting(name: str) -> str: ...
"""
BROKEN = """
@node(prompt="absent")
def second(frist: int) -> str: ...

@node
def third(first: str) -> str:
    return first
"""


@pytest.mark.parametrize(
    ("source", "file", "target", "name"),
    [
        (ONE, "flow.py", "flow.py", "flow"),
        (ONE, "flow.py", "flow", "flow"),
        (TWO, "flow.py", "flow.py:b", "b"),
        (TWO, "flow.py", "flow:a", "a"),
        (TWO + "pipeline = b", "flow.py", "flow.py", "b"),
        (TWO + 'c = Construct("c", nodes=[a])\ndel b', "flow.py", "flow.py", "c"),
        (ONE + 'graph = compile(Construct("g", nodes=[first]))', "flow.py", "flow.py", "g"),
        (TWO, "json.py", "json.py:a", "a"),
        (TWO, "a folder/my-flow.v2.py", "a folder/my-flow.v2.py:a", "a"),
    ],
)
def test_a_target_is_found(cli, module, source, file, target, name):
    module(source, file)
    ended = cli("check", target)
    assert (ended.status, ended.out) == (0, f"{name} (1 node): ok\n")


def test_a_file_in_a_package_imports_its_neighbours(cli, module):
    module("", "shop/__init__.py")
    module(ONE, "shop/steps.py")
    module('from .steps import first\npipeline = Construct("p", nodes=[first])', "shop/flow.py")
    assert cli("check", "shop/flow.py").out == cli("check", "shop.flow").out == "p (1 node): ok\n"


@pytest.mark.parametrize("command", ["check", "show", "run"])
@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (ONE, "flwo.py", "there is no file flwo.py: did you mean `flow.py`?"),
        (ONE, "notes.txt", "`notes.txt` is no Python file"),
        (TWO, "flow.py", "several pipelines: `a`, `b`. Name one, as in flow.py:a"),
        (TWO, "flow.py:c", "flow.py has no `c`"),
        (TWO, "flow.py:first", "`first` in flow.py is no pipeline"),
        ("", "flow.py", "flow.py has no pipeline"),
        ("def f()\n", "flow.py", "SyntaxError: expected ':'\n --> flow.py:5"),
        ("import absent\n", "flow", "No module named 'absent'\n --> flow.py:5"),
        ("sys.exit(0)\n", "flow.py", "called sys.exit(0)"),
    ],
)
def test_a_bad_target_gets_a_message(cli, module, command, source, target, message):
    module(source)
    ended = cli(command, target)
    assert (ended.status, ended.out) == (1, "")
    assert message in ended.err


@pytest.mark.parametrize("ending", ["", 'p = Construct("p", nodes=[first, second, third])'])
def test_check_lists_every_problem_at_once(cli, module, ending):
    ended = cli("check", module(ONE + BROKEN + ending))
    assert ended.status == 1
    for code in ("unknown-input", "type-mismatch", "missing-prompt", "missing-model"):
        assert f"error[{code}]" in ended.out
    assert ended.out.endswith("(3 nodes): 4 errors\n")


@pytest.mark.parametrize("ending", ["", 'graph = compile(Construct("p", nodes=[greeting]))'])
def test_check_wants_a_model_for_each_tier(cli, module, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    target = module(ASKS + ending)
    assert "error[missing-model]" in cli("check", target).out
    assert cli("check", target, "--model", "fast=openai:gpt-test").status == 0


def test_show_needs_no_model(cli, module):
    ended = cli("show", module(ASKS))
    assert (ended.status, ended.err) == (0, "")
    assert "greeting(name) -> str" in ended.out


def test_show_refuses_a_broken_wire(cli, module):
    ended = cli("show", module(ONE + BROKEN))
    assert (ended.status, ended.out) == (1, "")
    assert "error[unknown-input]" in ended.err


def test_show_writes_mermaid_and_text_to_files(cli, divide):
    chart, text = cli("show", divide, "--mermaid").out, cli("show", divide).out
    assert chart.startswith("flowchart TD\n")
    for name, wanted in [("flow.mmd", chart), ("flow.txt", text)]:
        assert cli("show", divide, "--out", name).out == ""
        assert Path(name).read_text() == wanted
    assert (
        "absent/flow.txt cannot be written" in cli("show", divide, "--out", "absent/flow.txt").err
    )


def test_show_draws_a_page_and_a_picture(cli, divide):
    for name, start in [("flow.html", "<!doctype html>"), ("flow.SVG", "<svg ")]:
        assert cli("show", divide, "--out", name, "--mermaid").status == 2
        ended, text = cli("show", divide, "--out", name), Path(name).read_text()
        assert (ended.status, ended.out, ended.err) == (0, "", f"wrote {name}\n")
        assert text.startswith(start) and 'data-from="double" data-to="share"' in text


def test_show_leaves_the_file_alone_if_it_cannot_draw(cli, divide, monkeypatch):
    monkeypatch.setattr("railgraph.drawing.svg.MOST_BOXES", 2)
    Path("flow.svg").write_text("earlier")
    ended = cli("show", divide, "--out", "flow.svg")
    assert ended.status == 1 and "has 3 boxes, and a drawing holds 2 at most" in ended.err
    assert Path("flow.svg").read_text() == "earlier"


@pytest.mark.parametrize("name", ["flow.py", "flow.pdf", "flow.PNG"])
def test_show_does_not_write_text_under_another_format(cli, divide, folder, name):
    source = Path(divide).read_text()
    assert cli("show", divide, "--out", name).status == 2
    assert [file.read_text() for file in folder.iterdir()] == [source]
