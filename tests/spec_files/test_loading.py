import json
from datetime import date

import pytest
import yaml
from langgraph.checkpoint.memory import InMemorySaver
from spec_files.kit import (
    FUNCTIONS,
    Claim,
    first,
    grow,
    is_long,
    load,
    printed,
    refusal,
    shout,
    words,
)

from railgraph import (
    ConfigError,
    Construct,
    Each,
    InputError,
    Loop,
    Node,
    Oracle,
    compile,
    load_spec,
    node,
    run,
)
from railgraph.testing import ScriptedModel

SPEC = """\
name: review
nodes:
  - name: claims
    prompt: |-
      List the claims of {{ text }}
      in order 🙂
    model: reason
    inputs: {text: str}
    outputs: list[Claim]
    oracle: {n: 2, merge_fn: first}
  - name: verdicts
    prompt: Judge {{ item.label }}
    outputs: bool
    each: {over: claims, key: label}
  - name: passed
    fn: passed
"""
REPLIES = {
    "List the claims of this\nin order 🙂": [
        Claim(label="a", weight=1),
        Claim(label="b", weight=2),
    ],
    "Judge a": True,
    "Judge b": False,
}


def passed(verdicts: dict[str, bool]) -> list[str]:
    return [label for label, holds in verdicts.items() if holds]


def as_functions():
    prompt = "List the claims of {{ text }}\nin order 🙂"

    @node(prompt=prompt, model="reason", ensemble_n=2, merge_fn=first)
    def claims(text: str) -> list[Claim]: ...

    @node(prompt="Judge {{ item.label }}", map_over="claims", map_key="label")
    def verdicts(item: Claim) -> bool: ...

    return Construct("review", nodes=[claims, verdicts, passed])


def as_nodes():
    prompt = "List the claims of {{ text }}\nin order 🙂"
    claims = Node(
        "claims", prompt=prompt, model="reason", inputs={"text": str}, outputs=list[Claim]
    )
    verdicts = Node("verdicts", prompt="Judge {{ item.label }}", outputs=bool)
    nodes = [
        claims | Oracle(2, first),
        verdicts | Each("claims", "label"),
        Node("passed", fn=passed),
    ]
    return Construct("review", nodes=nodes)


FORMS = {
    "p.yaml": SPEC,
    "bom.yml": "\ufeff" + SPEC,
    "crlf.yaml": SPEC.replace("\n", "\r\n"),
    "sorted.yaml": yaml.safe_dump(yaml.safe_load(SPEC)),
    "p.json": json.dumps(yaml.safe_load(SPEC)),
    "WINDOWS.JSON": "\ufeff" + json.dumps(yaml.safe_load(SPEC), indent="\t").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_surface_and_form_gives_the_same_ir_and_result(name, tmp_path):
    (tmp_path / name).write_bytes(FORMS[name].encode())
    given = {"types": {"Claim": Claim}, "functions": {"first": first, "passed": passed}}
    pipelines = [
        as_functions(),
        as_nodes(),
        load_spec(tmp_path / name, **given),
        load_spec(str(tmp_path / name), **given),
        load_spec(text=FORMS[name], **given),
        load_spec(yaml.safe_load(SPEC), **given),
    ]
    assert len({printed(pipeline) for pipeline in pipelines}) == 1
    for pipeline in pipelines:
        result = run(compile(pipeline, models=ScriptedModel(REPLIES)), {"text": "this"})
        assert (result["verdicts"], result["passed"]) == ({"a": True, "b": False}, ["a"])


@pytest.mark.parametrize("name", ["no", "on", "off", "null", "true", "007", "1e3", "größe"])
def test_a_name_that_yaml_would_convert_is_kept(name):
    text = f"name: {name}\nnodes:\n- {{name: {name}, fn: shout}}\n"
    text += f"- {{name: b, fn: grow, inputs: [{name}]}}"
    result = run(compile(load_spec(text=text, functions=FUNCTIONS)), {"text": "a"})
    assert (result[name], result["b"]) == ("A", "A!")


def test_anchors_merge_keys_and_nulls():
    text = "name: p\nnodes:\n- &a {name: a, fn: grow, prompt: null}\n- {<<: *a, name: b, each: ~}"
    assert run(compile(load_spec(text=text, functions=FUNCTIONS)), {"text": "a"})["b"] == "a!!"


def test_text_is_never_read_as_a_path_nor_a_path_as_text(tmp_path):
    file = tmp_path / "p.yaml"
    file.write_text("name: p\nnodes: [{name: a, fn: shout}]")
    with pytest.raises(Exception, match="the spec is '"):
        load_spec(text=str(file))
    with pytest.raises(ConfigError, match=r"write load_spec\(text=\.\.\.\)"):
        load_spec(file.read_text())


def test_the_arguments_of_a_tool_call_may_be_a_json_string():
    arguments = json.dumps({"name": "p", "nodes": [{"name": "a", "fn": "shout"}]})
    assert run(compile(load_spec(arguments, functions=FUNCTIONS)), "x")["a"] == "X"
    assert [d.code for d in refusal(arguments[:-3])] == ["bad-syntax"]


def test_a_file_that_cannot_be_read_names_the_cause(tmp_path):
    (tmp_path / "wide.yaml").write_text(SPEC, encoding="utf-16")
    with pytest.raises(ConfigError, match="cannot be read as UTF-8"):
        load_spec(tmp_path / "wide.yaml")
    with pytest.raises(ConfigError, match="there is no file"):
        load_spec(tmp_path / "absent.json")
    with pytest.raises(ConfigError, match="takes one of these"):
        load_spec({}, text="name: p")


def test_a_named_prompt_is_beside_the_file(tmp_path):
    (tmp_path / "prompts/rw").mkdir(parents=True)
    (tmp_path / "prompts/rw/greet.md").write_text("Greet {{ who }}")
    (tmp_path / "p.yaml").write_text("name: p\nnodes: [{name: a, prompt: rw/greet, outputs: str}]")
    graph = compile(load_spec(tmp_path / "p.yaml"), models=ScriptedModel({"Greet you": "Hi"}))
    assert run(graph, {"who": "you"})["a"] == "Hi"


@pytest.mark.parametrize("mode", ["think", "agent", "act"])
def test_each_mode(mode):
    written = {"mode": mode, "prompt": "Say {{ what }}"}
    ours = load({"name": "a", "outputs": "int", **written})
    assert printed(ours) == printed(Construct("p", nodes=[Node("a", outputs=int, **written)]))
    assert run(compile(ours, models=ScriptedModel([4])), {"what": "4"})["a"] == 4


def test_modifiers_in_any_order_and_more_than_once():
    listed = [
        {"loop": {"until": "is_long", "max_iterations": 2, "on_limit": "keep"}},
        {"each": {"over": "words", "key_fn": "shout", "on_error": "collect"}},
        {"oracle": {"n": 2, "merge_fn": "first", "min_successes": 1}},
        {"oracle": {"merge_fn": "first"}},
    ]
    ours = load({"name": "words", "fn": "words"}, {"name": "a", "fn": "grow", "modifiers": listed})
    a = Node("a", fn=grow) | Loop(is_long, 2, on_limit="keep")
    a = a | Each("words", shout, on_error="collect") | Oracle(2, first, min_successes=1)
    theirs = Construct("p", nodes=[Node("words", fn=words), a | Oracle(merge_fn=first)])
    assert printed(ours) == printed(theirs)
    assert run(compile(ours), {"text": "a longer"})["a"] == {"A": "a!!", "LONGER": "longer!"}


def test_a_nested_pipeline_takes_items_and_outer_values(go):
    inner = {
        "name": "each-word",
        "each": {"over": "words"},
        "inputs": {"word": "str", "mark": "str"},
        "nodes": [
            {"name": "loud", "fn": "shout", "inputs": ["word"]},
            {"name": "said", "prompt": "Say {{ loud }}{{ mark }}", "outputs": "str"},
        ],
    }
    inputs = {"text": "str", "mark": {"type": "str", "default": "?"}}
    pipeline = load({"name": "words", "fn": "words"}, inner, inputs=inputs)
    graph = compile(pipeline, models=ScriptedModel({"Say": lambda prompt: prompt}))
    assert go(graph, {"text": "a b"})["each-word"] == ["Say A?", "Say B?"]
    with pytest.raises(InputError, match="`mark` is no `str`"):
        go(graph, {"text": "a", "mark": 1})


def test_the_first_node_takes_the_declared_inputs():
    assert run(compile(load({"name": "a", "fn": "shout"}, inputs={"mail": "str"})), "x")["a"] == "X"
    model = ScriptedModel(["3"])
    add = {"name": "a", "prompt": "Add them.", "outputs": "str"}
    run(compile(load(add, inputs={"x": "int", "y": "int"}), models=model), {"x": 1, "y": 2})
    assert model.prompts == ["Add them.\n\nx:\n1\n\ny:\n2"]


def test_a_spec_is_a_node_of_a_python_pipeline():
    inner = load({"name": "a", "fn": "grow", "loop": {"until": "len(output) > 2"}})
    outer = Construct("outer", nodes=[words, inner | Each("words")])
    assert run(compile(outer), {"text": "a bcd"})["p"] == ["a!!", "bcd!"]


TYPED = """
name: p
types:
  Event:
    when: date
    claims: list[Claim]
    answer: Answer
    note: {type: str, default: 007, description: Anything else}
    place: {type: "Optional[string]", default: null}
  Answer: [yes, no]
nodes:
  - {name: event, prompt: "Read {{ text }}", outputs: Event}
  - {name: my-count, prompt: "Count {{ event.claims }}", outputs: {n: int}}
"""


def test_types_defined_in_the_spec_reach_the_model_and_a_checkpoint():
    event = {"when": "2024-05-06", "claims": [{"label": "a", "weight": 1}], "answer": "no"}
    model = ScriptedModel([{**event, "answer": "maybe"}, event, {"n": 1}])
    graph = compile(
        load_spec(text=TYPED, types=[Claim]), models=model, checkpointer=InMemorySaver()
    )
    result = run(graph, {"text": "..."})
    found = result["event"]
    assert (found.when, found.answer, found.note, found.place) == (
        date(2024, 5, 6),
        "no",
        "007",
        None,
    )
    assert found.claims == [Claim(label="a", weight=1)]
    assert type(found).model_fields["note"].description == "Anything else"
    assert repr(result["my-count"]) == "MyCount(n=1)"


BRANCHES = [
    {"name": "loud", "fn": "shout"},
    {
        "name": "chosen",
        "if": "len(loud) > most",
        "then": {"name": "kept", "nodes": [{"name": "inner", "fn": "grow"}]},
        "else": {
            "name": "short",
            "if": "input.startswith('A')",
            "then": {"name": "asked", "prompt": "Extend {{ input }}", "outputs": "str"},
            "else": {"name": "grown", "fn": "grow", "loop": {"until": "grown.endswith('!!')"}},
        },
    },
    {"name": "after", "fn": "words"},
]


@pytest.mark.parametrize(
    ("text", "arm", "expected"),
    [("long", "kept", "LONG!"), ("a", "asked", "AB"), ("b", "grown", "B!!")],
)
def test_one_arm_runs_and_feeds_the_next_node(text, arm, expected, go):
    pipeline = load(*BRANCHES, inputs={"text": "str", "most": {"type": "int", "default": 3}})
    model = ScriptedModel({"Extend A": "AB"})
    result = go(compile(pipeline, models=model), {"text": text})
    assert result["after"] == [expected]
    assert [name for name in ("kept", "asked", "grown") if result[name] is not None] == [arm]
    assert len(model.prompts) == (arm == "asked")
    assert "chosen(kept, short) -> str\n" in printed(pipeline)


def test_a_condition_sees_items_and_values_that_its_node_does_not_take():
    listed = [{"if": "len(item) >= least"}, {"each": {"over": "words"}}]
    pipeline = load(
        {"name": "words", "fn": "words"},
        {"name": "a", "fn": "shout", "modifiers": listed},
        {"name": "b", "if": "loud", "then": {"name": "c", "fn": "shout", "inputs": ["text"]}},
        {"name": "d", "fn": "size", "if": "is_long"},
        inputs={"text": "str", "least": "int", "loud": "bool"},
    )
    result = run(compile(pipeline), {"text": "a bc", "least": 2, "loud": False})
    assert (result["a"], result["b"], result["d"]) == ([None, "BC"], None, 4)
