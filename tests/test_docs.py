"""The manual's samples run, and its links lead somewhere."""

import linecache
import re
import sys
import types
from pathlib import Path
from typing import get_args

import pytest
from local_model import require_local_model
from opentelemetry import trace

from railgraph import CompileError
from railgraph.core.diagnostics import Code

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Each block's text, with blank lines in front so that tracebacks give the page's lines."""
    text = page.read_text(encoding="utf-8")
    for found in re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        yield "\n" * text.count("\n", 0, found.start(1)) + found[1]


@pytest.fixture
def module(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)  # a sample sets it for the process
    monkeypatch.setitem(sys.modules, "sample", types.ModuleType("sample"))
    return vars(sys.modules["sample"])


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(blocks(p, "python"))], ids=lambda p: p.name
)
def test_the_samples_of_a_page_run_in_order(page, module):
    if page.name == "README.md":
        require_local_model()
    for block in blocks(page, "python"):
        if named := re.match(r"\s*# (\w+\.py)\n", block):
            Path(named[1]).write_text(block.lstrip(), encoding="utf-8")
        file = f"<{page.name}, to line {len(block.splitlines())}>"  # as a notebook keeps a cell
        linecache.cache[file] = (0, None, block.splitlines(keepends=True), file)
        exec(compile(block, file, "exec"), module)


def test_the_readme_shows_the_diagnostic_that_is_given(module):
    [sample], [shown] = (blocks(PAGES[0], language) for language in ("python", "text"))
    file = Path("intake.py").absolute()
    file.write_text(sample.lstrip().replace("total(orders", "total(ordrs"))
    with pytest.raises(CompileError) as caught:
        exec(compile(file.read_text(), file, "exec"), module)
    assert [str(found) for found in caught.value.diagnostics] == [shown.strip()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        anchors = {
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        }
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_each_diagnostic_code_has_one_section():
    page = (ROOT / "docs/diagnostics.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^### (.*)", page, re.M)) == sorted(get_args(Code))
