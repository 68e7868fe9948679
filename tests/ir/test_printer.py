from typing import Annotated

from railgraph import Construct, Each, FromContext, If, Loop, Node, Oracle, compile
from railgraph.ir.printer import to_mermaid, to_text
from railgraph.testing import FillingModel


def split(text: str, db: Annotated[dict, FromContext], sep: str = " ") -> list[str]:
    return text.split(sep)


def size(word: str) -> int:
    return len(word)


def program_of(*nodes):
    pipeline = Construct("shown", nodes=nodes)
    return compile(pipeline, models=FillingModel(), prompts={"pick": "Pick one"}).plan.program


def test_the_text_has_inputs_types_modifiers_and_nested_steps():
    pick = Node("pick", outputs=int, prompt="pick", model="fast")
    program = program_of(
        split,
        Construct("sizes", nodes=[size]) | Each("split", key=str.lower, on_error="collect"),
        pick | Oracle(3, merge_fn=max, min_successes=2) | Loop(bool, 4) | If(bool),
    )
    assert to_text(program).splitlines() == [
        "pipeline shown",
        "  input text: str",
        "  input sep: str (optional)",
        "  context db: dict",
        "  split(text, db, sep) -> list[str]",
        "    scripted",
        "  sizes(split) -> dict[Any, int | Failure]",
        "    for each word in split, keyed by lower, failures collected",
        "    nested pipeline",
        "      input word: str",
        "      size(word) -> int",
        "        scripted",
        "  pick(sizes) -> int | None",
        "    only if bool",
        "    repeated until bool, at most 4 times",
        "    3 variants (at least 2), merged by max",
        "    think: model fast, prompt pick",
    ]


def test_in_mermaid_a_name_stays_text():
    chart = to_mermaid(program_of(Node("end", fn=size), Node('"><b>x', fn=abs)))
    assert chart.splitlines() == [
        "flowchart TD",
        '    n0(["word: str"])',
        '    n1["end: int<br>may have effects"]',
        '    n2["#34;#62;#60;b#62;x: Any<br>may have effects"]',
        "    n0 --> n1",
        '    n1 -- "int" --> n2',
    ]
