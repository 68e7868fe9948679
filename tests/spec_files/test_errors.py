"""Each spec in `broken/` marks the lines that must be reported with `# error: <code>`."""

import json
import pickle
import re
from pathlib import Path

import pytest
import yaml
from spec_files.kit import load, refusal

from railgraph import CompileError, compile, load_spec

BROKEN = sorted(Path(__file__).parent.glob("broken/*.yaml"))


def marks_of(path):
    return sorted(
        (number, code)
        for number, line in enumerate(path.read_text().splitlines(), 1)
        for code in re.findall(r"# error: ([a-z-]+)", line)
    )


@pytest.mark.parametrize("path", BROKEN, ids=lambda path: path.stem)
def test_every_problem_comes_at_once_at_its_line(path):
    found = refusal(path)
    assert sorted({(d.line, d.code) for d in found}) == marks_of(path)
    assert {d.file for d in found} == {str(path)}
    assert [(d.line, d.path) for d in refusal(text=path.read_text())] == [
        (d.line, d.path) for d in found
    ]
    assert not re.search(r"Annotated|@node|\w=`", "".join(d.message + d.hint for d in found))


def test_a_dict_and_json_give_the_paths_that_yaml_gives():
    path = BROKEN[-1]
    data = yaml.safe_load(path.read_text())
    text = json.dumps(data, indent="\t")
    paths = sorted(d.path for d in refusal(path))
    assert "nodes[5].nodes[0].loop.until" in paths
    assert sorted(d.path for d in refusal(data)) == paths
    from_json = {d.path: d.line for d in refusal(text=text)}
    assert sorted(from_json) == sorted(set(paths))
    assert "wrods" in text.splitlines()[from_json["nodes[2].each.over"] - 1]


def test_a_diagnostic_shows_its_path_and_its_line():
    [found] = refusal(text="name: p\nnodes:\n  - {name: a, fn: shout, eech: {over: texts}}\n")
    assert str(found) == (
        "error[unknown-key]: `nodes[0]` has the unknown key `eech`\n"
        " --> <spec>:3, at nodes[0].eech\n"
        "3 |   - {name: a, fn: shout, eech: {over: texts}}\n"
        "  |                          ^^^^^^^\n"
        "hint: did you mean `each`?"
    )
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_compile_points_into_the_spec_too():
    pipeline = load({"name": "a", "prompt": "absent", "model": "fast", "outputs": "str"})
    with pytest.raises(CompileError) as caught:
        compile(pipeline)
    assert {(d.code, d.path) for d in caught.value.diagnostics} == {
        ("missing-prompt", "nodes[0].prompt"),
        ("missing-model", "nodes[0].model"),
    }


def test_an_edited_file_is_quoted_as_it_is_now(tmp_path):
    file = tmp_path / "p.yaml"
    for key in ("colour", "flavour"):
        file.write_text(f"name: p\n{key}: 1\nnodes: [{{name: a, fn: shout}}]")
        assert f"2 | {key}: 1" in str(refusal(file)[0])


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("", "bad-option", "the spec is empty"),
        ("- a", "bad-option", "the spec is a list"),
        ("name: p", "bad-option", "has no `nodes`"),
        ("name: p\nnodes: []", "bad-option", "an empty list"),
        ("name: p\n---\nname: q", "bad-syntax", "second YAML document"),
        ("name: !!python/object/apply:os.getcwd []", "bad-syntax", "YAML tag"),
        ("name: &a [*a]", "bad-syntax", "alias `*a`"),
        ("name: p\n\tnodes: []", "bad-syntax", "no valid YAML"),
        ("name: p\0", "bad-syntax", "does not allow"),
        ("name: p\nnodes:\n- prompt: {{ x }}", "bad-syntax", "a key must be text"),
        ('{"name": "p",}', "bad-syntax", "no valid JSON"),
        ('{"name": "\\ud83d"}', "bad-syntax", "surrogate"),
        (
            '{"name": "p", "name": "q", "nodes": [{"name": "a", "fn": "f"}]}',
            "duplicate-key",
            "twice",
        ),
    ],
)
def test_text_that_is_no_spec_is_refused_with_the_cause(text, code, words):
    found = refusal(text=text, functions=None)
    assert [d.code for d in found] == [code]
    assert words in found[0].message


def test_a_type_written_as_json_schema_gets_the_form_to_use():
    types = {"T": {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}}
    found = refusal({"name": "p", "types": types, "nodes": [{"name": "a", "fn": "shout"}]})
    assert any("map each field to its type" in d.hint for d in found)


def test_a_function_may_wait_for_compile():
    pipeline = load_spec({"name": "p", "nodes": [{"name": "a", "fn": "later"}]}, functions={})
    assert compile(pipeline, functions={"later": lambda n: n + 1}).invoke({"n": 1}) == {"a": 2}
