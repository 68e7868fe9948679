"""A spec reaches only what it was handed, and its limits hold."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, SecretStr
from spec_files.kit import Claim, load, refusal

from railgraph import CompileError, Construct, NodeError, compile, load_spec, run
from railgraph.pipeline.spec import operations
from railgraph.testing import ScriptedModel

TOUCHED = []


class Account(BaseModel):
    key: SecretStr
    file: Path
    claims: list[Claim]

    @property
    def balance(self):
        TOUCHED.append("balance")
        return 1


def in_this_module(text):
    TOUCHED.append("function")


def asking(prompt, **keys):
    return {"name": "p", "nodes": [{"name": "a", "prompt": prompt, "outputs": "str", **keys}]}


def rendered(template):
    model = ScriptedModel(["done"])
    spec = {**asking(f"<{template}>{{{{ text[:0] }}}}"), "inputs": {"x": "Any", "text": "str"}}
    claims = [Claim(label="b", weight=2), Claim(label="a", weight=1)]
    account = Account(key="hidden", file=Path(__file__), claims=claims)
    run(compile(load_spec(spec), models=model), {"x": account, "text": "one two"})
    return model.prompts[0][1:-1]


@pytest.mark.parametrize("name", ["in_this_module", "eval", "load_spec", "__import__"])
def test_no_module_is_searched_for_a_function(name):
    pipeline = load_spec({"name": "p", "nodes": [{"name": "a", "fn": name}]})
    with pytest.raises(CompileError, match="only the functions that are provided"):
        compile(pipeline)


@pytest.mark.parametrize(
    "written", ["Account", "os.PathLike", "list['Account']", "in_this_module('')", "list[()]"]
)
def test_no_type_is_imported_or_evaluated(written):
    assert [d.code for d in refusal(asking("Say it.", outputs=written))] == ["unknown-type"]
    assert TOUCHED == []


@pytest.mark.parametrize("model", ["openai:gpt-5", "local", "local:folder", "org/model", "local\n"])
def test_a_model_is_only_a_tier(model):
    [found] = refusal(asking("Say it.", model=model))
    assert (found.path, found.code) == ("nodes[0].model", "bad-option")


def test_a_spec_stays_sealed_inside_a_python_pipeline():
    oracle = {"merge_fn": "in_this_module"}
    inner = load_spec(asking("named", oracle=oracle, loop={"until": "in_this_module"}))
    with pytest.raises(CompileError) as caught:
        prompts = {"named": "Say {{ input.upper.__self__ }}"}
        compile(Construct("outer", nodes=[inner]), prompts=prompts, models=ScriptedModel([]))
    codes = sorted(d.code for d in caught.value.diagnostics)
    assert codes == ["bad-template", "missing-function", "missing-merge"]


def test_a_prompt_stays_in_its_folder(tmp_path):
    folder = tmp_path / "prompts"
    folder.mkdir()
    (tmp_path / "private.md").write_text("The private text.")
    (folder / "link.md").symlink_to(tmp_path / "private.md")
    (folder / "up").symlink_to(tmp_path)
    (folder / "power.md").write_text("{{ 9**9**9 }}")
    for name in (
        "../private",
        str(tmp_path / "private"),
        "link",
        "up/private",
        "x" * 5000,
        "power",
    ):
        with pytest.raises(CompileError) as caught:
            compile(load_spec(asking(name)), prompts=folder, models=ScriptedModel([]))
        [found] = caught.value.diagnostics
        assert found.code == ("bad-template" if name == "power" else "missing-prompt")


@pytest.mark.parametrize("keys", [{"over": "xs.__class__"}, {"over": "xs", "key": "a._b"}])
def test_a_path_reads_no_private_attribute(keys):
    assert [d.code for d in refusal(asking("Say it.", each=keys))] == ["bad-option"]


def lazy(text):
    return SimpleNamespace(words=text.split(), letters=(letter for letter in text))


def lazies(text: str) -> list[SimpleNamespace]:
    return [lazy(text)]


@pytest.mark.parametrize(
    ("fn", "each", "code"),
    [
        ("lazy", {"over": "x.letters.gi_frame.f_globals.TOUCHED"}, "bad-map-path"),
        (
            "lazies",
            {"over": "x", "key": "letters.gi_frame.f_globals.in_this_module"},
            "bad-map-key",
        ),
    ],
)
def test_a_path_does_not_lead_to_a_module(fn, each, code):
    spec = {"name": "p", "nodes": [{"name": "x", "fn": fn}, *asking("Say it.", each=each)["nodes"]]}
    assert [d.code for d in refusal(spec, functions=[lazy, lazies])] == [code]
    with pytest.raises(CompileError, match="no known fields"):
        functions = {"lazy": lazy, "lazies": lazies}
        compile(load_spec(spec), functions=functions, models=ScriptedModel([]))


def test_a_path_takes_one_step_into_a_value_without_a_type():
    each = {"name": "a", "fn": "shout", "each": {"over": "x.words"}}
    graph = compile(load({"name": "x", "fn": "lazy"}, each), functions={"lazy": lazy})
    assert run(graph, "a b")["a"] == ["A", "B"]
    graph = compile(load({**each, "each": {"over": "x.y.words"}}, inputs={"x": "dict"}))
    assert run(graph, {"x": {"y": {"words": ["c"]}}})["a"] == ["C"]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            "{% for c in x.claims|sort(attribute='weight') %}"
            "{{ loop.index }}{{ c.label }}{% endfor %}",
            "1a2b",
        ),
        ("{{ x.claims|map(attribute='label')|join(', ') }}", "b, a"),
        ("{{ x.claims|selectattr('weight', 'gt', 1)|first }}", '{"label": "b", "weight": 2}'),
        ("{{ x.claims|sum(attribute='weight') }} {{ max(1, len(x.claims)) % 3 * 2 }}", "3 4"),
        ("{% set w = text.split() %}{{ w[-1].upper() ~ '-' * 2 }}{{ w[1:] }}", 'TWO--["two"]'),
        ("{% for k, v in {'a': 1}.items() %}{{ k }}={{ v }}{% endfor %}", "a=1"),
        ("{% for n in range(4) if n is odd %}{{ n }}{% else %}none{% endfor %}", "13"),
        ("{{ x.absent|default('none') }} {{ x is not None }} {{ x.key }}", "none true **********"),
        ("{{ text|replace(' ', '\\n')|indent(2) }} {{ 1.26|round(1) }}", "one\n  two 1.3"),
        (
            "{{ text.strip('o') }}|{{ text|trim('eno') }}|{{ text.split('o', 1) }}",
            'ne tw| tw|["", "ne two"]',
        ),
        ("{{ '+'.join(text.split()).replace('o', '0', 1) }}", "0ne+two"),
        ("{{ 1.26|round(1, 'floor') }} {{ [1, 2]|sum(start=1) }}", "1.2 4"),
        ("{% raw %}{{ x }}{% endraw %}", "{{ x }}"),
    ],
)
def test_what_a_template_can_do(template, expected):
    assert rendered(template) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "9**9**9",
        "'a' * 10**10",
        "x.__class__",
        "x.parse_file('private.json')",
        "x.file.read_text()",
        "x.key.get_secret_value()",
        "x['parse_file']('private.json')",
        "'{0.key}'.format(x)",
        "text.center(9999999999)",
        "text|center(9999999999)",
        "x|attr('balance')",
        "lipsum(99999999)",
        "self.x",
        "max(*text)",
        "(" * 200 + "1" + ")" * 200,
        "1" + "+1" * 200,
        "0x" + "f" * 400,
    ],
    ids=lambda text: text[:30],
)
def test_what_the_sandbox_lacks_is_refused_at_load(expression):
    spec = {**asking(f"Say {{{{ {expression} }}}}", **{"if": expression}), "inputs": ["x", "text"]}
    assert sorted(d.code for d in refusal(spec)) == ["bad-condition", "bad-template"]


@pytest.mark.parametrize(
    "template",
    [
        "{% include 'private.md' %}",
        "{% macro m() %}{{ m() }}{% endmacro %}",
        "{% for a in x recursive %}{% endfor %}",
        "{% set a %}b{% endset %}",
        "{% for a in x %}" * 25 + "{% endfor %}" * 25,
        "{{ " + "9" * 5000 + " }}",
        "{{ x }} " * 300,
    ],
    ids=lambda text: text[:30],
)
def test_what_a_template_cannot_hold_is_refused_at_load(template):
    assert [d.code for d in refusal(asking(template))] == ["bad-template"]


@pytest.mark.parametrize(
    "template",
    [
        "{{ x.balance }}",
        "{{ x['__class__'] }}",
        "{{ x.parse_file }}",
        "{{ x.file.parent }}",
        "{{ x.key['_secret_value'] }}",
        "{{ [x]|map(attribute='balance')|join }}",
        "{{ [x]|join(attribute='balance') }}",
        "{{ x.get('key') }}",
    ],
)
def test_only_data_can_be_read(template):
    with pytest.raises(NodeError, match=r"that a spec may read|has no method"):
        rendered(template)
    assert TOUCHED == []


COSTLY = [
    "{{ 'a' * 10000000000 }}",
    "{{ 10000000000 * [1] }}",
    "{{ '%9999999999d' % 1 }}",
    "{{ '%9999999999d' is odd }}",
    "{{ range(10000000000000000000000) }}",
    "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}",
    "{% set s = 'a' * 999 %}{% for a in s %}{% for b in s %}{% endfor %}{% endfor %}",
    "{% for a in range(9999) %}" + "a" * 99999 + "{% endfor %}",
    "{% set a = 'aa' %}" + "{% set a = a ~ a %}" * 60,
    "{% set a = [1] %}" + "{% set a = [a, a] %}" * 50 + "{{ a }}",
    "{% set a = 99 %}" + "{% set a = a * a %}" * 60,
    "{% set s = 'a' * 99999 %}{{ s|replace('', s) }}",
    "{% set s = 'a' * 99999 %}{{ range(9999)|join(s) }}",
    "{% set s = 'a' * 99999 %}{{ [s]|map('replace', 'a', s)|list }}",
    "{% set s = 'a' * 99999 %}{{ s.join(s) }}",
    "{% set s = 'a' * 99999 %}{{ s.replace('', s) }}",
    "{% set s = 'a' * 99999 %}{{ s.strip(s) }}",
    "{{ text|indent(9999999999) }}",
    "{{ 1|round(-999999999) }}",
    "{{ [[1]]|tojson(9999999999) }}",
    "{{ ('a' * 2000000)|sort }}",
    "{{ range(9999)|select('in', range(9999))|list }}",
]


@pytest.mark.parametrize("template", COSTLY, ids=lambda text: text[:40])
def test_work_is_bounded(template):
    with pytest.raises(NodeError, match=r"limit|takes numbers"):
        rendered(template)


def test_a_condition_is_bounded_too():
    pipeline = load({"name": "a", "fn": "shout", "if": "len(text * 10000000000) > 0"})
    with pytest.raises(NodeError, match="limit"):
        run(compile(pipeline), {"text": "a"})


def test_a_long_document_and_a_long_list_fit():
    model = ScriptedModel(["done"])
    spec = asking("{{ text }}{% for c in claims %}{{ c.label }}{% endfor %}")
    given = {"text": "a" * 3_000_000, "claims": [Claim(label="b", weight=1)] * 3000}
    run(compile(load_spec(spec), models=model), given)
    assert model.prompts == ["a" * 3_000_000 + "b" * 3000]


def test_the_manual_lists_what_is_allowed():
    page = (Path(__file__).parents[2] / "docs/spec-files.md").read_text()
    for row in ("functions", "methods", "filters"):
        listed = re.findall(r"`(\w+)`", re.search(rf"^\| {row} \|.*", page, re.M)[0])
        assert sorted(listed) == sorted(getattr(operations, row.upper()))


def nested(levels, **keys):
    inner = {"name": "a", "fn": "shout", **keys}
    for _ in range(levels):
        inner = {"name": "a", "nodes": [inner], **keys}
    return json.dumps({"name": "p", "nodes": [inner]})


def of_nodes(nodes, **keys):
    return json.dumps({"name": "p", "nodes": list(nodes), **keys})


def shouts(count):
    return [{"name": f"n{number}", "fn": "shout"} for number in range(count)]


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
TOO_MUCH = {
    "size": "#" * 10_000_000,
    "values": "name: [" + "a," * 100_000 + "]",
    "aliases": ALIASES,
    "long aliases": f"a: &a {'x' * 100_000}\nb: [*a, *a, *a]",
    "YAML depth": "a: " + "[" * 500,
    "JSON depth": '{"a":' * 40_000 + "1" + "}" * 40_000,
    "nodes": of_nodes(shouts(201)),
    "nested nodes": of_nodes({"name": name, "nodes": shouts(150)} for name in "ab"),
    "inputs": of_nodes(shouts(1), inputs=[f"i{n}" for n in range(51)]),
    "wires": of_nodes({**one, "inputs": list("abcdef")} for one in shouts(200)),
    "nesting": nested(6),
    "width": nested(0, oracle={"n": 10**9, "merge_fn": "first"}),
    "nested width": nested(1, oracle={"n": 6, "merge_fn": "first"}),
    "iterations": nested(0, loop={"until": "false", "max_iterations": 101}),
    "nested iterations": nested(1, loop={"until": "false", "max_iterations": 100}),
    "fan-outs": nested(3, each={"over": "xs"}),
    "modifiers": nested(0, modifiers=[{"if": "true"}] * 9),
    "tokens": of_nodes({"name": f"n{n}", "prompt": "{{a}}" * 190} for n in range(200)),
    "types": of_nodes(shouts(1), types={f"T{n}": {"a": "int"} for n in range(101)}),
    "types in place": of_nodes({**one, "outputs": {"a": "int"}} for one in shouts(101)),
    "fields": of_nodes(
        {**one, "outputs": dict.fromkeys("abcdefghijk", "int")} for one in shouts(99)
    ),
    "type expansion": of_nodes(
        shouts(1), types={"T0": "int"} | {f"T{n + 1}": f"tuple[T{n}, T{n}]" for n in range(40)}
    ),
    "type chain": of_nodes(shouts(1), types={f"T{n}": f"T{n + 1}" for n in range(99)}),
    "type names": of_nodes(shouts(1), types={f"T{n}": "int" for n in range(2000)}),
    "problems": of_nodes(shouts(1), **{f"key{n}": 1 for n in range(4000)}),
}


@pytest.mark.parametrize("what", TOO_MUCH)
def test_a_spec_over_a_limit_is_refused(what):
    assert "over-limit" in [d.code for d in refusal(text=TOO_MUCH[what])]


def test_a_large_spec_over_a_limit_is_not_wired():
    lost = [{**one, "inputs": ["nowhere"]} for one in shouts(199)]
    wide = {"name": "wide", "fn": "shout", "oracle": {"n": 33, "merge_fn": "first"}}
    assert [d.code for d in refusal(text=of_nodes([*lost, wide]))] == ["over-limit"]
    assert len(refusal(text=of_nodes([*lost[:3], wide], inputs=["text"]))) == 4


def test_a_large_file_and_a_dict_that_holds_itself_are_refused(tmp_path):
    (tmp_path / "p.yaml").write_text(TOO_MUCH["size"])
    looped = {"name": "p"}
    looped["nodes"] = [looped]
    assert [d.code for d in (*refusal(tmp_path / "p.yaml"), *refusal(looped))] == ["over-limit"] * 2


def test_a_spec_at_the_limits_runs():
    oracle = {"name": "wide", "fn": "shout", "oracle": {"n": 32, "merge_fn": "first"}}
    deep = json.loads(nested(5))["nodes"]
    assert run(compile(load(*shouts(193), *deep, oracle)), {"text": "a"})["wide"] == "A"
