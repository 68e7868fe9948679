"""The manual's samples run, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import httpx
import pytest
from local_model import require_local_model
from manual import NOT_RUN, PAGES, ROOT, Reader, blocks, commands
from opentelemetry import trace
from promises import reference

from railgraph import CompileError
from railgraph.core.diagnostics import Code

APART = {
    "README.md": ["text"],  # below
    "pipelines.md": ["toml"],  # below
    "control-server.md": ["sh"],  # in cli/test_manual.py
    "workers.md": ["sh", "python"],  # in workers/test_workers.py
}
# cli/test_manual.py follows the first, and a test below the second.
FOLLOWED = [name for name in PAGES if blocks(name) and name not in ("cli.md", "tutorial.md")]


@pytest.fixture
def reader(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)  # a sample sets it for the process
    with Reader(monkeypatch, capsys) as reader:
        yield reader


@pytest.mark.parametrize("name", FOLLOWED)
def test_the_samples_of_a_page_run_in_order(name, reader):
    if name == "README.md":
        require_local_model()
    reader.follow(name, but=APART.get(name, ()))


def test_the_tutorial_needs_no_key_and_the_inspector_has_its_runs(reader, monkeypatch):
    require_local_model()
    monkeypatch.delenv("OPENAI_API_KEY")
    Path("checkout").mkdir()
    monkeypatch.chdir("checkout")
    reader.follow("tutorial.md")
    address, token = reader.address.split("/?token=")
    key = {"Authorization": f"Bearer {token}"}
    listed = httpx.get(f"{address}/api/runs", headers=key, trust_env=False)
    assert all(run_id in listed.text for run_id in ("bakery", "hotel", "eval-"))


def test_the_readme_shows_the_diagnostic_that_is_given(reader):
    [sample], [shown] = (blocks("README.md", language) for language in ("python", "text"))
    file = Path("intake.py").absolute()
    file.write_text(sample.text.replace("total(orders", "total(ordrs"))
    with pytest.raises(CompileError) as caught:
        exec(compile(file.read_text(), file, "exec"), reader.names)
    assert [str(found) for found in caught.value.diagnostics] == [shown.text.strip()]


def test_the_setting_for_mypy_is_the_one_that_init_writes():
    [shown] = blocks("pipelines.md", "toml")
    written = (ROOT / "src/railgraph/cli/template/pyproject.toml.tmpl").read_text("utf-8")
    shown, written = (tomllib.loads(text)["tool"]["mypy"] for text in (shown.text, written))
    assert shown and shown.items() <= written.items()


def test_each_command_that_is_not_run_is_still_in_the_manual():
    shown = {one for name in PAGES for block in blocks(name) for one, _ in commands(block)}
    assert NOT_RUN.keys() - shown == set()


def test_the_targets_of_make_and_the_extras_that_are_named_exist():
    manual = "".join(page.read_text("utf-8") for page in PAGES.values())
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"(?:^|`)make (\w+)(?:`|$| +#)", manual, re.M)) <= set(targets)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    named = re.findall(r"\.\[(\w+)\]", manual) + re.findall(r"`(\w+)`\sextra\b", manual)
    assert set(named) == project["optional-dependencies"].keys() - {"dev", "bench"}


@pytest.mark.parametrize(
    ("sample", "error"),
    [
        ("```sh\nrailgraph check missing.py\n```", "there is no file"),
        ("```sh\necho one\n```\n```text\ntwo\n```", "one"),
        ("```yaml\nname: quote\n```", "nothing checks"),
        ("```\nrailgraph runs\n```", "nothing checks"),
    ],
)
def test_a_sample_that_is_wrong_or_unchecked_is_caught(sample, error, reader, monkeypatch):
    Path("page.md").write_text(sample)
    monkeypatch.setitem(PAGES, "page.md", Path("page.md"))
    with pytest.raises(AssertionError, match=error):
        reader.follow("page.md")


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_file_and_a_heading(name):
    page, broken = PAGES[name], []
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES["README.md"].read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(PAGES.keys() - {"README.md"})


def test_the_api_reference_is_up_to_date():
    assert PAGES["api.md"].read_text("utf-8") == reference.page(), "`make api` writes it again"


def test_each_diagnostic_code_has_one_section():
    page = PAGES["diagnostics.md"].read_text(encoding="utf-8")
    assert sorted(re.findall(r"^### (.*)", page, re.M)) == sorted(get_args(Code))
