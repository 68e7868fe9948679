import inspect
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import railgraph
from railgraph.core.settings import Settings

DEFINES_A_PIPELINE = """
import sys
from railgraph import Construct, Each, Node

Construct("p", nodes=[Node("n", prompt="Say {{ item }}", outputs=int) | Each("items")])
print(sorted(name for name in sys.modules if name.startswith(("langgraph", "langchain"))))
"""


def test_defining_a_pipeline_imports_neither_langgraph_nor_langchain():
    assert subprocess.check_output([sys.executable, "-c", DEFINES_A_PIPELINE], text=True) == "[]\n"


def test_every_export_loads_and_nothing_else_does():
    assert [getattr(railgraph, name).__name__ for name in railgraph.__all__] == railgraph.__all__
    with pytest.raises(AttributeError, match="Nodes"):
        _ = railgraph.Nodes


def test_every_exported_error_is_a_railgraph_error():
    errors = [getattr(railgraph, name) for name in railgraph.__all__ if name.endswith("Error")]
    assert len(errors) > 1
    assert all(issubclass(error, railgraph.RailgraphError) for error in errors)


def test_the_layers_that_are_enforced_are_those_of_the_architecture_page():
    root = Path(__file__).parents[1]
    table = (root / "docs/architecture.md").read_text("utf-8").split("\n\n")[2]
    shown = [set(re.findall(r"`(\w+)`", row.split("|")[1])) for row in table.splitlines()[2:]]
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    assert shown == [set(layer.split(" | ")) for layer in reversed(layers)]


def test_the_settings_are_options_of_compile():
    options = {*inspect.signature(railgraph.compile).parameters} - {"pipeline"}
    assert {*Settings.model_fields} - options == {"model"}
