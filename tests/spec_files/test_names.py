"""What a name means in a spec."""

import pytest
from spec_files.kit import FUNCTIONS, Claim, printed, refusal

from railgraph import compile, dump_spec, load_spec, run
from railgraph.testing import ScriptedModel

TEXT = "{text: str}"


def spec(nodes, inputs=TEXT):
    return f"name: p\ninputs: {inputs}\nnodes:\n{nodes}"


def outputs(nodes, inputs=TEXT, given="a bc"):
    """The result, from a model that repeats its prompt."""
    pipeline = load_spec(text=spec(nodes, inputs), types=[Claim], functions=FUNCTIONS)
    assert printed(load_spec(dump_spec(pipeline), [Claim], FUNCTIONS)) == printed(pipeline)
    return run(compile(pipeline, models=ScriptedModel({"": lambda prompt: prompt})), given)


def test_every_node_of_an_arm_sees_what_is_before_the_branch():
    nodes = """
- {name: loud, fn: shout}
- {name: more, fn: grow}
- name: chosen
  if: len(loud) > 1
  then:
    name: steps
    nodes:
    - {name: one, prompt: "1 {{ input }}", outputs: str}
    - {name: two, prompt: "{{ one }} {{ loud }} {{ text }} {{ tone }}", outputs: str}
    - {name: three, fn: grow, if: "more.endswith('!') and tone == 'calm'"}
"""
    result = outputs(nodes, "{text: str, tone: {type: str, default: calm}}")
    assert result["chosen"] == "1 A BC! A BC a bc calm!"


def test_the_item_and_outer_values_reach_any_depth():
    nodes = """
- {name: words, fn: words}
- name: all
  each: {over: words}
  nodes:
  - name: chosen
    if: len(item) > least
    then: {name: short, fn: shout}
    else:
      name: deep
      nodes:
      - {name: count, fn: size}
      - {name: said, prompt: "{{ item }} {{ count }} {{ least }} {{ words }}", outputs: str}
"""
    result = outputs(nodes, "{text: str, least: int}", {"text": "a bc", "least": 1})
    assert result["all"] == ['a 1 1 ["a", "bc"]', "BC"]


def test_a_nested_pipeline_maps_over_an_outer_value():
    nodes = """
- {name: words, fn: words}
- name: inner
  nodes:
  - {name: count, fn: size}
  - {name: said, prompt: "{{ item }}/{{ count }}", outputs: str, each: {over: words}}
"""
    assert outputs(nodes)["inner"] == ["a/11", "bc/11"]


SHADOWED = """
- {name: words, fn: words}
- name: inner
  each: {over: words}
  %s
  nodes:
  - {name: loud, fn: shout}
  - {name: said, prompt: "{{ loud }} of {{ text }}", outputs: str}
"""


def test_a_functions_parameter_does_not_silently_hide_an_outer_value():
    [found] = refusal(text=spec(SHADOWED % ""))
    assert (found.code, found.path) == ("duplicate-name", "nodes[1].nodes[1].prompt")
    assert outputs(SHADOWED % "inputs: {word: str}")["inner"] == ["A of a bc", "BC of a bc"]


@pytest.mark.parametrize(("given", "expected"), [("ab", "AB"), ("a", 1)])
def test_the_arms_of_a_first_branch_take_the_same_input(given, expected):
    nodes = "- {name: b, if: len(input) > 1, then: {name: x, fn: shout}, else: {name: y, fn: size}}"
    assert outputs(nodes, "null", given)["b"] == expected


def test_a_fan_out_may_be_over_the_previous_output():
    nodes = "- {name: words, fn: words}\n- {name: a, fn: shout, each: {over: input}}"
    assert outputs(nodes)["a"] == ["A", "BC"]
    alone = "- {name: a, fn: shout, each: {over: input}}"
    assert outputs(alone, '{names: "list[str]"}', {"names": ["x"]})["a"] == ["X"]
    [found] = refusal(text=spec("- {name: n, fn: size}\n" + alone))
    assert found.code == "not-a-collection"


def test_a_node_may_have_the_name_of_its_input():
    assert outputs("- {name: text, fn: shout}\n- {name: b, fn: grow}")["b"] == "A BC!"


def test_a_prompt_writes_an_inputs_hyphen_as_an_underscore():
    nodes = '- {name: a, prompt: "{{ first_name }} {{ n }}", outputs: str}'
    assert outputs(nodes, "{first-name: str, n: int}", {"first-name": "x", "n": 1})["a"] == "x 1"


def test_a_type_alone_is_the_type_of_the_whole_input():
    nodes = '- {name: a, prompt: "{{ input.label }}", outputs: str}'
    assert outputs(nodes, "Claim", {"label": "x", "weight": 1})["a"] == "x"
    assert outputs("- {name: a, fn: longest}", "list[str]", ["a", "bc"])["a"] == "bc"


def test_a_node_called_input_does_not_replace_the_previous_output():
    nodes = "- {name: input, fn: shout}\n- {name: b, fn: grow}\n- {name: c, fn: grow}"
    assert outputs(nodes, "null")["c"] == "A BC!!"
