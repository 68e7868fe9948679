"""The ways to write a pipeline agree with each other, and with plain Python."""

import itertools
import sys
import types
from dataclasses import dataclass
from typing import TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from railgraph import (
    CompileError,
    ConfigError,
    Construct,
    Each,
    Loop,
    Node,
    Oracle,
    compile,
    construct_from_module,
    node,
    run,
)
from railgraph.ir.printer import to_text
from railgraph.testing import ScriptedModel


class Ticket(BaseModel):
    code: str
    text: str


class Inbox(BaseModel):
    tickets: list[Ticket]


class Reply(BaseModel):
    text: str


INBOX = Inbox(tickets=[Ticket(code="b", text="late"), Ticket(code="a", text="broken")])


def longest(variants: list[Inbox]) -> Inbox:
    return max(variants, key=lambda inbox: len(inbox.tickets))


def module_of(source, monkeypatch, tmp_path):
    file = tmp_path / "written.py"
    file.write_text(source)
    module = types.ModuleType("written")
    module.__file__ = str(file)
    monkeypatch.setitem(sys.modules, "written", module)
    exec(__builtins__["compile"](source, str(file), "exec"), vars(module))
    return module


def test_decorators_and_pipes_give_the_same_program_and_results():
    @node(prompt="desk/sort", model="reason", ensemble_n=2, merge_fn="longest")
    def sort(mail: str) -> Inbox: ...

    @node(prompt="answer", model="fast", mode="agent", map_over="sort.tickets", map_key="code")
    def answer(item: Ticket) -> Reply: ...

    piped = [
        Node("sort", outputs=Inbox, prompt="desk/sort", model="reason", inputs={"mail": str})
        | Oracle(n=2, merge_fn="longest"),
        Node("answer", mode="agent", outputs=Reply, prompt="answer", model="fast")
        | Each(over="sort.tickets", key="code"),
    ]
    prompts = {"desk/sort": "Sort {{ mail }}", "answer": "Answer {{ item.text }}"}
    seen = []
    for nodes in ([sort, answer], piped):
        reason = ScriptedModel([Inbox(tickets=[]), INBOX])
        fast = ScriptedModel({"late": Reply(text="soon"), "broken": Reply(text="sorry")})
        with reason, fast:
            models = {"reason": reason, "fast": fast}
            graph = compile(Construct("desk", nodes=nodes), models=models, prompts=prompts)
            seen.append((to_text(graph.plan.program), dict(run(graph, {"mail": "..."}))))

    assert seen[0] == seen[1]
    assert list(seen[0][1]["answer"].items()) == [
        ("b", Reply(text="soon")),
        ("a", Reply(text="sorry")),
    ]


@pytest.mark.parametrize("mode", ["think", "agent", "act"])
def test_a_node_without_tools_is_one_model_call(mode):
    asked = Node("reply", mode=mode, outputs=Reply, prompt="Say something", model="fast")
    graph = compile(Construct("one", nodes=[asked]), models=ScriptedModel([Reply(text="hi")]))
    result = run(graph, input={"node_id": "doc-1"})
    assert (result[asked], result.usage.calls) == (Reply(text="hi"), 1)


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_a_module_is_a_pipeline_in_any_order(header, monkeypatch, tmp_path):
    source = f"""{header}
import sys
from dataclasses import dataclass
from typing import TypedDict
from railgraph import construct_from_module, node

@dataclass
class Word:
    text: str

class Tally(TypedDict):
    longest: Word
    count: int

@node(outputs=Tally)
def tally(words: list[Word]) -> Tally:
    return {{"longest": max(words, key=lambda word: len(word.text)), "count": len(words)}}

def helper(text): return Word(text)

@node
def words() -> list[Word]:
    return [helper("to"), helper("rail")]

pipeline = construct_from_module(sys.modules[__name__])
"""
    module = module_of(source, monkeypatch, tmp_path)
    result = run(compile(module.pipeline), input={"node_id": "doc-1"})
    assert set(result) == {"words", "tally"}
    assert result[module.tally] == {"longest": module.Word("rail"), "count": 2}


def test_types_local_to_a_function_are_found_from_postponed_annotations():
    @dataclass
    class Point:
        x: int

    class Span(TypedDict):
        start: "Point"

    def point(x: "int") -> "Point":
        return Point(x)

    def span(point: "Point") -> "Span":
        return {"start": point}

    graph = compile(Construct("local", nodes=[point, span]))
    assert run(graph, {"x": 2})[span] == {"start": Point(2)}


def test_a_modifier_leaves_its_node_as_it_was():
    double = Node("double", fn=lambda n: 2 * n)
    each = double | Each("numbers")
    assert run(compile(Construct("a", nodes=[each])), {"numbers": [1, 2]})[each] == [2, 4]
    assert run(compile(Construct("b", nodes=[double])), {"n": 4})[double] == 8


@pytest.mark.parametrize(
    "order", [*itertools.permutations(["each", "oracle", "loop"])], ids="-".join
)
def test_modifiers_apply_in_the_order_written(order, go):
    calls = []

    def double(n: int) -> int:
        calls.append(n)
        return 2 * n

    def large(output):
        return min(output) >= 8 if isinstance(output, list) else output >= 8

    made = {"each": Each("numbers"), "oracle": Oracle(3, merge_fn=max), "loop": Loop(large)}
    part = node(double)
    for name in order:
        part |= made[name]
    result = go(compile(Construct("doubling", nodes=[part])), {"numbers": [1, 4]})

    each_stops_alone = order.index("loop") < order.index("each")
    expected, passes = (
        ([8, 8], [1, 2, 4, 4]) if each_stops_alone else ([8, 32], [1, 2, 4, 4, 8, 16])
    )
    assert (result[part], sorted(calls)) == (expected, sorted(passes * 3))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: node(promt="x"), TypeError, "did you mean `prompt`"),
        (lambda: node("name"), ConfigError, "goes on a function"),
        (lambda: Node("a", fn=len) | Node("b", fn=len), ConfigError, "list them in a Construct"),
        (lambda: Construct("a", nodes=[3]), ConfigError, "no function, Node or Construct"),
        (lambda: construct_from_module("nowhere"), ConfigError, "an imported module"),
        (lambda: compile([len]), ConfigError, "compile takes a pipeline"),
        (lambda: node(prompt="a b")(longest)([]), ConfigError, "answered by a model"),
    ],
)
def test_a_misuse_says_what_is_wrong(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


NAMES = ["gather", "classify", "verify", "summary", "publish", "archive", "measure", "outline"]


@st.composite
def graphs(draw):
    """What each node takes, and an order in which to list them."""
    names = NAMES[: draw(st.integers(2, len(NAMES)))]
    takes = {names[0]: ["seed"]}
    for place, name in enumerate(names[1:], 1):
        earlier = draw(st.lists(st.sampled_from(names[:place]), min_size=1, unique=True))
        takes[name] = earlier + draw(st.sampled_from([[], ["seed"]]))
    return takes, draw(st.permutations(names))


def function(name, parameters, hints=None):
    """Its output spells out its arguments, so any crossed wire shows in the result."""
    written = ", ".join(f"{one}: {(hints or {}).get(one, 'str')}" for one in parameters)
    scope = {}
    exec(f"def {name}({written}) -> str: return '{name}' + repr([{', '.join(parameters)}])", scope)
    return scope[name]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(graphs())
def test_any_graph_gives_what_calling_its_functions_gives(graph):
    takes, order = graph
    functions = {name: function(name, parameters) for name, parameters in takes.items()}
    expected = {"seed": "s"}
    for name, parameters in takes.items():
        expected[name] = functions[name](*(expected[one] for one in parameters))

    result = run(
        compile(Construct("any", nodes=[functions[name] for name in order])), {"seed": "s"}
    )

    assert {"seed": "s", **result} == expected


@settings(derandomize=True, deadline=None, max_examples=150)
@given(graphs(), st.data())
def test_one_slip_in_any_graph_gives_one_diagnostic(graph, data):
    takes, order = graph
    victim = data.draw(st.sampled_from(list(takes)[1:]))
    wire, *others = takes[victim]
    cut = data.draw(st.integers(0, len(wire) - 1))
    functions = {name: function(name, parameters) for name, parameters in takes.items()}
    code = data.draw(st.sampled_from(["unknown-input", "type-mismatch"]))
    if code == "unknown-input":
        functions[victim] = function(victim, [wire[:cut] + wire[cut + 1 :], *others])
    else:
        functions[victim] = function(victim, takes[victim], {wire: "list[str]"})

    with pytest.raises(CompileError) as caught:
        Construct("any", nodes=[functions[name] for name in order])

    [found] = caught.value.diagnostics
    assert found.code == code
    assert f"`{wire}`" in found.message + found.hint


def test_a_key_in_a_quoted_line_is_starred_out():
    with pytest.raises(CompileError) as caught:
        Construct(
            "a", nodes=[Node("b", prompt="Say it", model={"api_key": "sk-0123456789abcdefgh"})]
        )
    assert "sk-0123" not in str(caught.value)
    assert '"*********************"' in str(caught.value)
