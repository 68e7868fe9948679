"""What an author is apt to write: it loads, or gets one diagnostic that says what to do."""

from typing import Literal

import pytest
from spec_files.kit import FUNCTIONS, load, refusal

from railgraph import InputError, compile, dump_spec, load_spec, run, spec_schema
from railgraph.testing import ScriptedModel

HEAD = """\
name: p
inputs: {text: str}
nodes:
- {name: my-mail, prompt: "Read {{ text }}", outputs: {kind: [spam, ham], score: int}}
- {name: words, fn: words, inputs: [text]}
- name: a
"""
ASK = "prompt: Say it.\n"
ARMS = "\nthen: {name: b, fn: size}\nelse: {name: c, fn: size}"

SLIPS = [
    ("outputs: str\nprompt: Sum up {text}", "prompt", "double the braces"),
    ("outputs: str\nprompt: Sum up ticket #5 of {{ text }}", "prompt", "in quotes"),
    ("outputs: str\nprompt: Rate {{ score }}", "prompt", "`my_mail.score`"),
    ("outputs: str\nprompt: Rate {{ mail }}", "prompt", "`my_mail`"),
    ("outputs: str\nprompt: Rate {{ nothing }}", "prompt", "can see `text`, `my_mail`, `words`"),
    (ASK + "outputs: [str]", "outputs", "write `list[str]`"),
    (ASK + "outputs: {tags: [Claim]}", "outputs.tags", "write `list[Claim]`"),
    (ASK + "outputs: {type: string}", "outputs", "write 'string' in place"),
    (ASK + "outputs: {type: str, description: A summary}", "outputs", "write 'str' in place"),
    (ASK + "outputs: {type: array, items: {type: string}}", "outputs", "such as `list[str]`"),
    (ASK + "outputs: {type: object, properties: {x: {}}, required: [x]}", "outputs", "each field"),
    (ASK + "outputs: {who: {name: str, age: int}}", "outputs.who", "under `types`"),
    ("fn: size\nif: my_mail.kind == 'Spam'", "if", "'spam', 'ham'"),
    ("fn: size\nif: my_mail.kind not in ['spam', 'eggs']", "if", "'spam', 'ham'"),
    ("fn: size\nif: text != null", "if", "write `none`"),
    ("fn: shout\neach: {over: words}\nif: len(item) > 1", "if", "`modifiers: [{if"),
    ("fn: size\nloop: {until: output > len(text)}", "loop.until", "only the last output"),
    ("fn: size\noracle: {n: '3', merge_fn: first}", "oracle.n", "without quotes"),
    ("fn: shout\neach: words", "each", "`over`"),
    ("fn: size\noracle:\nmerge_fn: first", "merge_fn", "inside `oracle`"),
    ("fn: size\ninputs: {value: my-mail.kind}", "inputs.value", "take the whole node"),
    ("fn: size\ninputs: {value: Words}", "inputs", "did you mean `words`"),
    ("if: is_long" + ARMS, "if", "as a node before the branch"),
    ("if: nothing > 1" + ARMS, "if", "can see `text`, `my_mail`, `words`, `input`."),
    ("if: text\nthen: [{name: b, fn: size}]", "then", "under its `nodes`"),
    ("""nodes: '[{"name": "b", "fn": "size"}]'""", "nodes", "not a string"),
]


@pytest.mark.parametrize(("keys", "path", "advice"), SLIPS, ids=[slip[0] for slip in SLIPS])
def test_a_slip_gets_one_diagnostic_with_the_fix(keys, path, advice):
    [found] = refusal(text=HEAD + "".join(f"  {line}\n" for line in keys.splitlines()))
    assert found.path == f"nodes[2].{path}"
    assert found.line > HEAD.count("\n")
    assert advice in found.hint


def test_one_problem_does_not_hide_another():
    nodes = [
        {"name": "a", "fn": "shuot"},
        {"name": "b", "prompt": "Say {{ text.size }} {{ other }}", "returns": "str"},
    ]
    found = refusal({"name": "p", "inputs": {"text": "str"}, "nodes": nodes})
    assert sorted(d.code for d in found) == [
        "missing-function",
        "missing-output-type",
        "unknown-key",
        *["unknown-template-field"] * 2,
    ]


def test_a_no_break_space_is_named():
    [found] = refusal(text=HEAD.replace("name: p", "name:\u00a0p"))
    assert "line 1 has a no-break space" in found.hint


def test_an_empty_json_file_is_named(tmp_path):
    (tmp_path / "p.json").write_text("\n")
    assert [found.message for found in refusal(tmp_path / "p.json")] == ["the spec is empty"]


def test_a_code_fence_is_named():
    [found] = refusal(text=f"```yaml\n{HEAD}```")
    assert "code fence" in found.message


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("List[Dict[str, int]]", list[dict[str, int]]),
        ("Union[int, str]", int | str),
        (["yes", "no"], Literal["yes", "no"]),
    ],
)
def test_other_ways_to_write_a_type(written, meant):
    assert load({"name": "a", "prompt": "Say it.", "outputs": written}).nodes[0].outputs == meant


def test_what_only_looks_like_a_slip_loads():
    keys = "  prompt: Say {other} to {{ words }} #5\n  outputs: {type: str, description: str}\n"
    keys += "  if: my_mail.kind in ['spam'] and 'x' in my_mail.kind or text == 'y'"
    pipeline = load_spec(text=HEAD + keys, functions=FUNCTIONS)
    assert list(pipeline.nodes[2].outputs.model_fields) == ["type", "description"]


def filled(kind, **keys):
    """As a model fills a tool's arguments: every key that it leaves out is null."""
    schema = spec_schema()
    return dict.fromkeys(schema["$defs"].get(kind, schema)["properties"]) | keys


def test_every_optional_key_may_be_null():
    fields = {"n": filled("Field", type="int"), "note": filled("Field", type="str | None")}
    oracle = filled("Modifier", oracle=filled("Oracle", merge_fn="first"))
    each = filled("Each", over="texts")
    loop = filled("Loop", until="output.n > 1")
    nodes = [
        filled("Node", name="a", prompt="Count {{ item }}", outputs=fields, each=each, loop=loop),
        filled("Node", name="b", fn="size", modifiers=[oracle]),
    ]
    inputs = {"texts": filled("Field", type="list[str]")}
    pipeline = load_spec(filled("Spec", name="p", inputs=inputs, nodes=nodes), functions=FUNCTIONS)
    graph = compile(pipeline, models=ScriptedModel([{"n": 2}]))
    result = run(graph, {"texts": ["x"]})
    assert (repr(result["a"]), result["b"]) == ("[A(n=2, note=None)]", 19)
    assert dump_spec(pipeline)["inputs"] == {"texts": {"type": "list[str]"}}
    with pytest.raises(InputError, match="is missing"):
        run(graph, {})
