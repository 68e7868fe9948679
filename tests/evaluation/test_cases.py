"""The shapes that cases may have, and what is equal to what."""

import dataclasses
import datetime
import enum
import json
import random
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field, field_validator

from railgraph import ConfigError, Construct, InputError, Node, compile, load_spec
from railgraph.evaluation import evaluate
from railgraph.testing import FillingModel


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


class Buyer(BaseModel):
    name: str
    age: int = 0


class Order(BaseModel):
    kind: Literal["new", "used"] = "new"
    count: int = Field(3, ge=0)
    note: str | None = None
    buyer: Buyer | None = None


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0


class Price(BaseModel):
    cents: int

    @field_validator("cents")
    @classmethod
    def of_euros(cls, euros):
        return 100 * euros


def giving(value, hint):
    def answer(text: str):
        return value

    return compile(Construct("p", nodes=[Node("answer", fn=answer, outputs=hint)]))


@pytest.fixture
def file(tmp_path):
    def write(text, name="cases.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "case",
    [
        {"input": {"text": "a"}, "expected": {"count": 3}, "tags": ["kept out"]},
        {"inputs": {"text": "a"}, "expected_output": {"count": 3}},
        {"input": "a", "expected.count": 3},
        {"text": "a", "expected": {"count": 3}},
        {"input.text": "a", "expected.count": "3"},
        {"input": "a", "expected_count": 3},
    ],
)
def test_the_shapes_of_a_case(case, file):
    for cases in ([case], file(f"\ufeff\r\n{json.dumps(case)}\r\n", "cases.jsonl")):
        [result] = evaluate(giving(Order(), Order), cases).cases
        assert (result.id, result.input, result.fields) == ("1", {"text": "a"}, {"count": True})


@pytest.mark.parametrize(
    "text",
    [
        "id,text,expected.count\n007,a,3\n",
        "\ufeffID;Input;Expected.COUNT\r\n;;\r\n007;a;3\r\n",
        'id,input,expected.count\n007,"{""text"": ""a""}",3\n',
        'expected,input.text,id\n"{""count"": 3}",a,007\n',
        "id,text,Expected Count\n007,a,3\n",
        'id,text,Expected Output\n007,a,"{""count"": 3}"\n',
    ],
)
def test_the_shapes_of_a_csv_file(text, file):
    [result] = evaluate(giving(Order(), Order), file(text)).cases
    assert (result.id, result.input, result.expected) == ("007", {"text": "a"}, {"count": 3})
    assert result.fields == {"count": True}


def test_input_holds_several_inputs_or_the_fields_of_the_only_one(file):
    def both(buyer: Buyer, times: int = 1) -> str:
        return buyer.name * times

    def repeat(text: str, times: int) -> str:
        return text * times

    inputs = [{"name": "Al"}, {"buyer": {"name": "Al"}}]
    cases = [{"input": one, "expected": "Al"} for one in inputs]
    assert evaluate(compile(Construct("p", nodes=[both])), cases).accuracy == 1
    for key in ("input.times", "Times"):
        with pytest.raises(InputError, match="is beside `input`"):
            evaluate(compile(Construct("p", nodes=[both])), [cases[0] | {key: 2}])
    cases = file('input,expected\n"{""text"": ""a"", ""times"": 2}",aa\n')
    assert evaluate(compile(Construct("p", nodes=[repeat])), cases).accuracy == 1


def test_inputs_may_have_the_names_of_a_cases_keys(file):
    def both(id: int, input: str) -> str:
        return f"{id}{input}"

    graph = compile(Construct("p", nodes=[both]))
    nested = {"id": "4", "input": {"id": 4, "input": "a"}, "expected": "4a"}
    flat = {"id": 4, "input": "a", "expected": "4a"}
    for cases in ([nested], [flat], file("id,input,expected\n4,a,4a\n")):
        [result] = evaluate(graph, cases).cases
        assert (result.id, result.input, result.passed) == ("4", {"id": 4, "input": "a"}, True)


@pytest.mark.parametrize(
    ("hint", "value", "right", "wrong"),
    [
        (int, 3, "3", "4"),
        (str, "3", "3", "3.0"),
        (str, "caf\u00e9", "cafe\u0301", "cafe"),
        (float, 0.1 + 0.2, "0.3", "0.3000001"),
        (bool, False, "FALSE", "true"),
        (Decimal, Decimal("1.50"), "1.5", "1.51"),
        (Size, Size.SMALL, "s", "l"),
        (datetime.date, datetime.date(2024, 1, 31), "2024-01-31", "2024-01-30"),
        (int | None, None, "", "0"),
        (int | str, 3, "3", "three"),
        (Any, 1, "1", "true"),
        (Any, None, "", "0"),
        (Any, 0.5, "0,5", "5"),
        (Any, Decimal("19.99"), "19.99", "19.9"),
        (Any, np.True_, "TRUE", "1"),
        (Any, {"a": [datetime.date(2024, 1, 31)]}, '{"a": ["2024-01-31"]}', '{"a": []}'),
        (set[int], {1, 2}, "[2, 1]", "[1]"),
        (list[int], [1, 2], "[1, 2]", "[2, 1]"),
        (dict[str, int], {"a": 1, "b": 2}, '{"b": 2, "a": 1}', '{"a": 1}'),
        (list[Point], [Point(1)], '[{"x": 1}]', '[{"x": 1, "y": 1}]'),
        (Price, Price(cents=2), '{"cents": 200}', '{"cents": 2}'),
    ],
)
def test_a_cell_is_read_by_the_outputs_type(hint, value, right, wrong, file):
    rows = "".join('a,"{}"\n'.format(cell.replace('"', '""')) for cell in (right, wrong))
    report = evaluate(giving(value, hint), file(f"text,expected\n{rows}"))
    assert [one.outcome for one in report.cases] == ["passed", "wrong"]


def test_an_empty_cell_is_none_if_it_can_be_and_is_otherwise_not_compared(file):
    cases = file(
        "text,expected.count,expected.note,expected.buyer.name\na,,,\nb,3,hi,\nc,4,hi,Al\n"
    )
    report = evaluate(giving(Order(note="hi"), Order), cases)
    assert [one.fields for one in report.cases] == [
        {"note": False, "buyer.name": True},
        {"count": True, "note": True, "buyer.name": True},
        {"count": False, "note": True, "buyer.name": False},
    ]
    assert report.cases[2].reason == '`count` is 3, not 4; `buyer.name` is null, not "Al"'
    assert (report.fields["count"].passed, report.fields["count"].total) == (1, 2)
    cases = file("text,expected.buyer.name,expected.buyer.age\na,Al,\n")
    [half] = evaluate(giving(Order(buyer=Buyer(name="Al")), Order), cases).cases
    assert half.fields == {"buyer.name": True}


def test_a_function_gets_a_cell_as_the_output_or_as_it_asks(file):
    def among(output, expected: list[int]):
        return output in expected

    graph = giving(3, int)
    assert evaluate(graph, file('text,expected\na,"[2, 3]"\n'), scorer=among).accuracy == 1
    report = evaluate(graph, file("text,expected\na,3\nb,odd\n"), scorer=lambda a, b: a == b)
    assert [(one.expected, one.passed) for one in report.cases] == [(3, True), ("odd", False)]


def test_a_cell_of_no_known_type_is_read_by_what_the_output_has(file):
    cases = file("text;expected.n;expected.code;expected.note\na;3;3;\nb;4;3;\nc;1.250;3;\n")
    graph = giving({"n": 3, "code": "3", "note": None}, dict)
    for scorer in (None, lambda output, expected: output == expected):
        report = evaluate(graph, cases, scorer=scorer)
        assert [one.outcome for one in report.cases] == ["passed", "wrong", "unscored"]
        assert "ambiguous" in report.cases[2].reason


def test_a_row_that_nobody_labelled_does_not_pass(file):
    cases = file("text,expected\na,x\nb,\n")
    with pytest.raises(InputError, match="line 3: it has no `expected`"):
        evaluate(giving("x", str), cases, scorer=lambda output, expected: expected in output)


def test_what_a_file_hides_is_pointed_out(file):
    cases = file('text\texpected\na\tx \n"b\tx\nc\tx\n5"\tx\n', "cases.tsv")
    with pytest.warns(UserWarning, match="line 3 has tabs and lines"):
        assert "only in spaces" in evaluate(giving("x", str), cases).cases[0].reason


def test_a_spec_files_prompt_is_part_of_its_version():
    def run_id(prompt):
        nodes = [{"name": "ask", "prompt": prompt, "outputs": "str", "inputs": {"text": "str"}}]
        graph = compile(load_spec({"name": "p", "nodes": nodes}), models=FillingModel())
        return evaluate(graph, [{"text": "a", "expected": "a"}], name="n").cases[0].run_id

    assert run_id("Say {{ text }}") == run_id("Say {{ text }}") != run_id("Read {{ text }}")


def test_exact_compares_the_fields_that_are_left_out_too():
    graph, cases = giving(Order(note="hi"), Order), [{"text": "a", "expected": {"count": 3}}]
    assert evaluate(graph, cases).accuracy == 1
    assert evaluate(graph, cases, scorer="exact").accuracy == 0


def test_a_key_that_the_output_lacks_is_not_none():
    cases = [{"text": "a", "expected": {"a": 1}}, {"text": "a", "expected": {"c": None}}]
    report = evaluate(giving({"a": 1, "b": 2}, dict), cases, scorer="fields")
    assert [one.passed for one in report.cases] == [True, False]


def test_json_values_are_equal_only_if_their_text_is():
    chance = random.Random(9)

    def made(depth=2):
        atom = chance.choice([0, 1, True, False, None, "", "1", "true", "null", 0.5])
        inner = [made(depth - 1) for _ in range(chance.randrange(2) if depth else 0)]
        return chance.choice([atom, atom, inner, dict(zip("a", inner, strict=False))])

    def echo(value: Any) -> Any:
        return value

    cases = [{"value": made(), "expected": made()} for _ in range(300)]
    report = evaluate(compile(Construct("p", nodes=[echo])), cases)
    truth = [json.dumps(one["value"]) == json.dumps(one["expected"]) for one in cases]
    assert [one.passed for one in report.cases] == truth and 0 < sum(truth) < 300


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"text": "a"', "it is not valid JSON"),
        ('{"text": "a"}', "no `expected` value"),
        ('{"input": "a", "expectd": {"count": 1}}', "did you mean `expected`"),
        ('{"txt": "a", "expected.count": 1}', "did you mean `text`"),
        ('{"input": {}, "text": "a", "expected.count": 1}', "`text` is beside `input`"),
        ('{"text": "a", "input.text": "b", "expected.count": 1}', "mean the same"),
        ('{"input": "a", "expected.count": 1, "expected_knd": "new"}', "did you mean `kind`"),
        ('{"text": "a", "expected.cont": 1}', "did you mean `count`"),
        ('{"text": "a", "expected": {"buyer": {"nme": "Al"}}}', "did you mean `name`"),
        ('{"text": "a", "expected.count": -1}', "greater than or equal to 0"),
        ('{"text": "a", "expected.kind": "old"}', "'new' or 'used'"),
        ('{"text": "a", "expected": {}}', "any output would pass"),
        ('{"text": "a", "expected": "new"}', "write `expected.FIELD`"),
        ('{"text": "a", "expected": {}, "expected.count": 1}', "one or the other"),
        ('{"text": "a", "expected.buyer": null, "expected.buyer.age": 1}', "one or the other"),
        ('{"id": "x", "text": "a", "expected.count": 1}', "is that of line 1 too"),
    ],
)
def test_a_bad_case_is_found_before_any_model_is_asked(line, problem, file):
    model = FillingModel()
    ask = Node("ask", prompt="Read {{ text }}", outputs=Order, inputs={"text": str})
    cases = file(f'{{"id": "x", "text": "a", "expected.count": 1}}\n\n{line}\n', "cases.jsonl")
    with pytest.raises(InputError, match=f"1 bad case, so none was run:\n  line 3: .*{problem}"):
        evaluate(compile(Construct("p", nodes=[ask]), models=model), cases)
    assert model.prompts == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("text,expected.cont\na,1\n", "line 1 .* did you mean `count`"),
        ("text,expected.count,expcted.kind\na,1,new\n", "did you mean `expected.kind`"),
        ('text,expected.count\na,1\nb,"1,250"\n', "line 3: .* ambiguous"),
        ("text,expected.count\na,\n", "line 2: it has no `expected`"),
        ("text,expected.count\n", "has no cases"),
    ],
)
def test_a_bad_csv_file(text, problem, file):
    with pytest.raises(InputError, match=problem):
        evaluate(giving(Order(), Order), file(text))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"output": "anser"}, "did you mean `answer`"),
        ({"output": "answer.size"}, "has no field `size`"),
        ({"scorer": "exakt"}, "did you mean `exact`"),
        ({"scorer": "fields"}, "no fields to score"),
        ({"scorer": lambda: True}, r"write \(output\)"),
        ({"jobs": 0}, "from 1"),
        ({"name": "a b"}, "letters"),
    ],
)
def test_bad_options(options, problem):
    with pytest.raises(ConfigError, match=problem):
        evaluate(giving(1, int), [{"text": "a", "expected": 1}], **options)
