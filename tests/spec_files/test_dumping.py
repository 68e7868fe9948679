from pathlib import Path
from typing import Annotated, Literal

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import Field
from spec_files.kit import FUNCTIONS, Claim, first, grow, is_long, load, printed, shout, size, words

from railgraph import (
    CompileError,
    ConfigError,
    Construct,
    Each,
    ForwardConstruct,
    FromInput,
    If,
    Loop,
    Node,
    Oracle,
    compile,
    dump_spec,
    load_spec,
    node,
    run,
    spec_schema,
)
from railgraph.testing import FillingModel, ScriptedModel

NAMES = ["no", "on", "null", "1e3", "a-b", "größe"]
PROMPTS = ["Say {{ input }}", "One: 'two'\n  # three \n", "yes or\x85no\u2028🙂", "1 2"]
OUTPUTS = [str, list[Claim], Literal["no", 1] | None, dict[str, tuple[int, ...]]]
MODIFIERS = [
    Oracle(2, first),
    Oracle(2, merge_prompt="Pick one.", min_successes=1),
    Loop(is_long, 2, on_limit="keep"),
    If(is_long),
    Each("words"),
    Each("words", shout, on_error="collect"),
]


@st.composite
def parts(draw, name, depth=0):
    kind = draw(st.sampled_from(["scripted", "think", "act", "nested"][: 4 - depth]))
    if kind == "nested":
        part = Construct(name, nodes=[draw(parts("inner", 1)), Node("last", fn=size)])
    elif kind == "scripted":
        part = Node(name, fn=size, inputs=draw(st.sampled_from([None, ["words"]][: 2 - depth])))
    else:
        prompt, outputs = draw(st.sampled_from(PROMPTS)), draw(st.sampled_from(OUTPUTS))
        part = Node(name, mode=kind, prompt=prompt, outputs=outputs, model="fast")
    choices = MODIFIERS if kind != "scripted" else MODIFIERS[:4]
    for modifier in draw(st.lists(st.sampled_from(choices[: 4 if depth else 6]), max_size=3)):
        part = part | modifier
    return part


def outcome(pipeline):
    result = run(compile(pipeline, models=FillingModel()), {"text": "a b"})
    return [result[part.name] for part in pipeline.nodes]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.data(), st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True))
def test_a_pipeline_comes_back_the_same(tmp_path_factory, data, names):
    try:
        nodes = [Node("words", fn=words), *(data.draw(parts(name)) for name in names)]
        pipeline = Construct("p", nodes=nodes)
    except CompileError:
        reject()
    file = tmp_path_factory.mktemp("spec") / data.draw(st.sampled_from(["p.yaml", "p.json"]))
    spec = dump_spec(pipeline, file)
    Draft202012Validator(spec_schema()).validate(spec)
    again = load_spec(file, [Claim], FUNCTIONS)
    assert printed(again) == printed(pipeline)
    assert dump_spec(again) == spec
    assert outcome(again) == outcome(pipeline)


def test_decorated_functions_are_written_with_their_wiring():
    @node(map_over="words", prompt="Weigh {{ word }} in {{ unit }}")
    def claims(word: str, unit: Annotated[str, FromInput] = "kg") -> Claim: ...

    @node
    def total(claims: list[Claim], text: str) -> str:
        return f"{text}: {sum(claim.weight for claim in claims)}"

    spec = dump_spec(Construct("p", nodes=[words, claims, total]))
    assert spec["inputs"] == {"text": "str", "unit": {"type": "str", "default": "kg"}}
    assert spec["nodes"][2] == {"name": "total", "fn": "total", "inputs": ["claims", "text"]}
    model = ScriptedModel({"in kg": Claim(label="x", weight=2)})
    graph = compile(load_spec(spec, [Claim], [words, total]), models=model)
    assert run(graph, {"text": "a b"})["total"] == "a b: 4"


def test_a_loaded_spec_keeps_its_types_and_branches_inside_a_python_pipeline():
    arm = {"name": "asked", "prompt": "Rate {{ text }}", "outputs": "Rating"}
    branch = {"name": "rated", "if": "len(text) > 1", "then": arm}
    inner = load(branch, inputs={"text": "str"}, types={"Rating": {"stars": "int"}})
    outer = Construct("outer", nodes=[words, inner | Each("words")])
    spec = dump_spec(outer)
    assert (spec["types"], spec["nodes"][1]["nodes"]) == ({"Rating": {"stars": "int"}}, [branch])
    assert printed(load_spec(spec, functions=FUNCTIONS)) == printed(outer)


def another_grow(text: str) -> str:
    return text


another_grow.__name__ = "grow"
ASK = {"prompt": "Say it.", "outputs": str}


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (Node("b", fn=lambda text: text), "a lambda"),
        (Node("b", fn=grow) | If(lambda s: True), "a lambda"),
        (Node("b", fn=another_grow), "two different things are called `grow`"),
        (Node("b", model=FillingModel(), **ASK), "its model is an object"),
        (Node("b", model="openai:gpt-5", **ASK), "a tier"),
        (Node("b", prompt=Path(__file__).parent / "broken/syntax.yaml", outputs=str), "the path"),
        (Node("b", prompt="Say {{ 2**3 }}", outputs=str), r"cannot use `\*\*`"),
        (Node("b", prompt="Say it.", outputs=Annotated[int, Field(gt=0)]), "no way to write"),
        (Node("b", **ASK) | Oracle(99, first), "limit of 32"),
    ],
)
def test_what_a_spec_cannot_say_is_refused(part, cause, tmp_path):
    pipeline = Construct("p", nodes=[Node("mail", fn=grow), part])
    with pytest.raises(ConfigError, match=f"cannot be written as a spec: .*{cause}"):
        dump_spec(pipeline, tmp_path / "p.yaml")
    assert not (tmp_path / "p.yaml").exists()


class Loud(ForwardConstruct):
    loud = Node(fn=shout)

    def forward(self, text: str) -> str:
        return self.loud(text)


@pytest.mark.parametrize(
    "pipeline",
    [
        Loud(),
        Loud() | Loop(is_long),
        Construct("p", nodes=[grow, Loud()]),
        Construct("p", nodes=[Construct("q", nodes=[words, Loud() | Each("words")])]),
    ],
    ids=["alone", "modified", "nested", "deep"],
)
def test_a_forward_construct_is_refused(pipeline):
    with pytest.raises(ConfigError, match="`Loud` cannot be written as a spec: it is a Forward"):
        dump_spec(pipeline)


def test_a_path_that_cannot_be_written_names_the_cause(tmp_path):
    with pytest.raises(ConfigError, match="cannot be written: No such file"):
        dump_spec(Construct("p", nodes=[grow]), tmp_path / "absent/p.yaml")
