"""Spec files and `ForwardConstruct`s as targets."""

import json

import pytest

INNER = """
from railgraph import ForwardConstruct

@node
def double(x: int) -> int:
    return 2 * x

class Inner(ForwardConstruct):
    twice = double

    def forward(self, x: int) -> int:
        return self.twice(x)
"""
OUTER = """
class Outer(ForwardConstruct):
    inner = Inner()

    def forward(self, x: int) -> int:
        return self.inner(x) + 1
"""
MADE_IN_INIT = """
class Outer(ForwardConstruct):
    def __init__(self, more=1):
        self.inner, self.more = Inner(), more

    def forward(self, x: int) -> int:
        return self.inner(x) + self.more
"""
SUBCLASS = """
class Child(Inner):
    def forward(self, x: int) -> int:
        return -super().forward(x)
"""
NAMED_BY_A_NODE = """
inner = Inner()

@node
def output(inner: int) -> int:
    return inner + 7
"""
SPEC = """
name: sums
nodes:
  - {name: twice, fn: double}
  - {name: boxed, fn: box, outputs: Box}
"""
USED = """
from os import getcwd

class Box(BaseModel):
    held: int

def double(x: int) -> int:
    return 2 * x

def box(value: int) -> Box:
    return Box(held=value)

def _secret(x: int) -> int:
    return x
"""


@pytest.mark.parametrize(
    ("more", "name", "output"),
    [
        ("", "", 10),
        ("flow = Inner()", "", 10),
        (OUTER, "", 11),
        (OUTER, ":Inner", 10),
        (OUTER + "\ngraph = compile(Outer())", "", 11),
        (MADE_IN_INIT, "", 11),
        (MADE_IN_INIT + "\nflow = Outer(3)", "", 13),
        (MADE_IN_INIT + "\ngraph = compile(Outer(4))", ":Outer", 14),
        (SUBCLASS, "", -10),
        (
            OUTER.replace("inner = Inner()", "steps = [Inner()]").replace(".inner", ".steps[0]"),
            "",
            11,
        ),
        (NAMED_BY_A_NODE, "", 17),
    ],
)
def test_a_forward_construct_is_found(cli, module, more, name, output):
    ended = cli("run", module(INNER + more) + name, "--input", '{"x": 5}', "--json")
    assert ended.json["outputs"]["output"] == output


def test_a_class_that_needs_arguments_is_not_guessed_at(cli, module):
    ended = cli("check", module(INNER + MADE_IN_INIT.replace("more=1", "more")))
    assert ended.status == 1
    assert "missing a required argument: 'more'): write pipeline = Outer(...)" in ended.err


def test_a_failure_between_calls_points_at_its_line(cli, module):
    source = INNER.replace("return self.twice(x)", "return 1 // self.twice(x)")
    ended = cli("run", module(source), "--input", '{"x": 0}')
    assert "node `forward` failed: ZeroDivisionError" in ended.err
    assert "| return 1 // self.twice(x)" in ended.err.replace("|         ", "| ")


def test_show_says_why_a_loop_is_in_sequence(cli, module):
    loop = "for _ in range(3):\n            x = self.twice(x)\n        return x"
    ended = cli("show", module(INNER.replace("return self.twice(x)", loop)))
    assert "for _ in range(3), in sequence: `x` is carried from one iteration" in ended.out


@pytest.fixture
def spec(module, folder):
    module(USED, "used.py")
    (folder / "sums.yaml").write_text(SPEC)
    return "sums.yaml", "--using", "used.py"


def test_each_command_takes_a_spec_file(cli, batch, spec):
    assert cli("check", *spec).out == "sums (2 nodes): ok\n"
    assert "boxed(twice) -> Box" in cli("show", *spec).out
    ended = cli("run", *spec, "--input", '{"x": 2}', "--json")
    assert ended.json["outputs"] == {"twice": 4, "boxed": {"held": 4}}
    rows = batch(spec[0], "x\n1\n3\n", *spec[1:]).rows
    assert [row["outputs"]["twice"] for row in rows] == [2, 6]


def test_a_spec_with_no_python_needs_only_a_model(cli, folder):
    node = {"name": "greet", "prompt": "Greet {{ who }}", "outputs": "str", "model": "fast"}
    (folder / "hi.JSON").write_text(json.dumps({"name": "hi", "nodes": [node]}))
    assert "missing-model" in cli("check", "hi.JSON").out
    assert cli("check", "hi.JSON", "--model", "fast=openai:any").out == "hi (1 node): ok\n"


@pytest.mark.parametrize("name", ["getcwd", "_secret", "node"])
def test_a_spec_reaches_only_what_the_module_defines(cli, folder, spec, name):
    (folder / "sums.yaml").write_text(SPEC.replace("fn: double", f"fn: {name}"))
    ended = cli("check", *spec)
    assert ended.status == 1
    assert f"names the function `{name}`" in ended.out


def test_a_spec_that_names_python_is_told_of_the_option(cli, spec):
    assert "add --using MODULE" in cli("check", spec[0]).out


def test_check_lists_every_problem_of_a_spec(cli, folder, spec):
    (folder / "sums.yaml").write_text(SPEC + "  - {name: say, prompt: absent, outptus: str}\n")
    ended = cli("check", *spec)
    assert ended.status == 1
    assert "unknown-key" in ended.out and "missing-prompt" in ended.out
    assert "sums.yaml:6" in ended.out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["gone.yaml"], 1, "there is no file gone.yaml"),
        (["sums.yaml:twice"], 2, "give sums.yaml without `:twice`"),
        (["used.py", "--using", "used.py"], 2, "--using goes with a spec file"),
        (["sums.yaml", "--using", "usde.py"], 1, "did you mean `used.py`?"),
    ],
)
def test_a_wrong_target_is_explained(cli, spec, arguments, status, message):
    ended = cli("check", *arguments)
    assert ended.status == status
    assert message in ended.err
