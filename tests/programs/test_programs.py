"""Each module in `broken/` is refused where it says, and its twin in `sound/` runs.

A broken module marks each line that must be reported with `# error: <code>` or `# warning: <code>`.
A sound module gives `EXPECTED`, the value or the type of some outputs. Either may give `INPUT` and
`CONTEXT` for the run, and `OPTIONS` for `compile`.
"""

import importlib.util
import re
import sys
from pathlib import Path
from typing import get_args

import pytest

from railgraph import CompileError, compile, run
from railgraph.core.diagnostics import Code
from railgraph.engine.compiler import check
from railgraph.ir.diagram import Diagram, diagram_of
from railgraph.testing import FillingModel

HERE = Path(__file__).parent
BROKEN = sorted(HERE.glob("broken/*.py"))
SOUND = sorted(HERE.glob("sound/*.py"))
MARK = re.compile(r"# (error|warning): ([a-z, -]+?)(?: #})?$")


@pytest.fixture
def module(path, monkeypatch):
    """The module at `path`, not yet executed."""
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}_{path.stem}", path)
    made = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, made)
    return made


def options_of(module):
    return {"models": {"fast": FillingModel()}, **getattr(module, "OPTIONS", {})}


def marks_of(path):
    files = [path, *path.parent.glob(f"prompts/{path.stem}.md")]
    return sorted(
        (str(file), number, mark[1], code)
        for file in files
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if (mark := MARK.search(line))
        for code in mark[2].split(", ")
    )


@pytest.mark.parametrize("path", BROKEN, ids=lambda path: path.stem)
def test_a_broken_program_is_reported_at_its_marks(path, module):
    early = []
    try:
        module.__spec__.loader.exec_module(module)
    except CompileError as error:
        pipeline, early = error._subject, error.diagnostics
    else:
        pipeline = module.pipeline
    found = check(pipeline, **options_of(module)).diagnostics

    assert marks_of(path)
    assert sorted((d.file, d.line, d.severity, d.code) for d in found) == marks_of(path)
    assert {(d.code, d.line) for d in early} <= {(d.code, d.line) for d in found}
    assert all(len(d.hint) > 10 and d.hint.endswith((".", "?")) for d in found)


@pytest.mark.parametrize("path", SOUND, ids=lambda path: path.stem)
def test_a_sound_program_runs(path, module):
    module.__spec__.loader.exec_module(module)
    assert check(module.pipeline, **options_of(module)).diagnostics == []

    graph = compile(module.pipeline, **options_of(module))
    result = run(graph, getattr(module, "INPUT", None), context=getattr(module, "CONTEXT", None))

    assert module.EXPECTED
    diagram = diagram_of(graph.plan.program)
    assert Diagram.from_text(diagram.text()) == diagram and str(HERE) not in diagram.text()
    for name, expected in module.EXPECTED.items():
        assert (type(result[name]) if isinstance(expected, type) else result[name]) == expected


def test_every_broken_program_has_a_sound_twin():
    assert [path.name for path in BROKEN] == [path.name for path in SOUND]


def test_every_code_has_a_broken_program():
    paths = [*BROKEN, *HERE.parent.glob("spec_files/broken/*.yaml")]
    assert {code for path in paths for *_, code in marks_of(path)} == set(get_args(Code))
