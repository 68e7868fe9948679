"""The keys of a spec. The loader and the JSON Schema both come from these tables."""

from __future__ import annotations

from typing import Any, get_args

from railgraph.ir.steps import Mode
from railgraph.pipeline.spec import limits
from railgraph.pipeline.spec.shapes import (
    DATA,
    Choice,
    Count,
    Either,
    Fields,
    Flag,
    Listing,
    Record,
    Scalar,
    Schema,
    Seconds,
    Shape,
    Slot,
    Table,
    Text,
)
from railgraph.tools.declaring import CALLABLE_NAME, ToolEffect

Keys = dict[str, tuple[Shape, str]]

# The patterns mean the same in Python and in JavaScript, whose `\w` knows no accents.
_LETTER = r"A-Za-z\u00aa-\u1fff\u3040-\ud7ff"
_WORD = rf"[0-9{_LETTER}][0-9{_LETTER}_ -]{{0,63}}"
_NAME = Text(
    "up to 64 letters, digits, `_` and `-`, that start with a letter or a digit",
    _WORD,
    code="bad-name",
)
_IDENTIFIER = Text(
    "up to 64 letters, digits and `_`, that start with a letter",
    rf"[{_LETTER}][0-9{_LETTER}_]{{0,63}}",
)
_FUNCTION = Text(
    "the plain name of a function that was provided; a spec imports nothing",
    rf"[{_LETTER}_][0-9{_LETTER}_-]{{0,63}}",
    code="missing-function",
)
_PATH = Text(
    "names joined by `.`, none of which starts with `_`", rf"{_WORD}(\.{_WORD})*", limits.LINE
)
_TIER = Text(
    "a tier such as `fast`, which whoever runs the spec maps to a model; a spec cannot name a "
    "provider's model or `local`",
    r"(?!local$)[A-Za-z0-9][A-Za-z0-9_.-]{0,63}",
)
_TYPE = Text("a type such as `list[str]`", longest=limits.LINE)
_CONDITION = Text("a condition", longest=limits.LINE)

_FIELD = Slot(
    "Field",
    {
        "type": (_TYPE, "The type of the value."),
        "description": (Text(), "Tells a model what to put here."),
        "default": (DATA, "The value if none is given."),
    },
    required=("type",),
)
_CHOICES = Listing(Scalar())
_FIELDS = Fields(Either(_TYPE, _CHOICES, _FIELD), _IDENTIFIER, "a mapping from fields to types")
_NEW_TYPE = Either(_TYPE, _CHOICES, _FIELDS)
_INPUTS = Either(
    _TYPE,
    Listing(_NAME, least=0),
    Table(Either(_TYPE, _FIELD), _NAME, "a mapping from names to types"),
)

_EACH: Keys = {
    "over": (_PATH, "A node or an input, with an optional path such as `split.sections`."),
    "key": (_PATH, "A field of the items. With it the output is a dict, without it a list."),
    "key_fn": (_FUNCTION, "A function that gives an item's key, in place of `key`."),
    "on_error": (Choice(("raise", "collect")), "`collect` gives a Failure for a failed item."),
}
_ORACLE: Keys = {
    "n": (Count(limits.WIDTH), "How many variants to make; 3 if left out."),
    "merge_fn": (_FUNCTION, "A function from the list of variants to one value."),
    "merge_prompt": (Text(), "A prompt that merges `variants`, in place of `merge_fn`."),
    "min_successes": (Count(limits.WIDTH), "How many variants must succeed; all if left out."),
}
_LOOP: Keys = {
    "until": (_CONDITION, "A condition on `output`, such as `output.score > 0.8`, or a function."),
    "max_iterations": (Count(limits.ITERATIONS), "The most passes; 10 if left out."),
    "feeds": (_NAME, "The parameter that gets the last output, where several could."),
    "on_limit": (Choice(("raise", "keep")), "`keep` goes on with the last output."),
}
_EXPRESSION = Text("an expression", longest=limits.LINE)
_OPERATOR: Keys = {
    "when": (
        Flag(_CONDITION),
        "A condition on `output`, earlier nodes and inputs, or a function; always if left out.",
    ),
    "message": (Text(), "A Jinja template that tells the person what to look at."),
    "payload": (
        Either(_EXPRESSION, Table(_EXPRESSION, _IDENTIFIER, "a mapping from names to expressions")),
        "What the person is shown in place of the output, such as {issues: output.issues}.",
    ),
}
MODIFIERS: Keys = {
    "oracle": (Record("Oracle", _ORACLE), "Run the node `n` times, and merge the variants."),
    "loop": (Record("Loop", _LOOP, ("until",)), "Repeat the node on its own output."),
    "each": (
        Record("Each", _EACH, ("over",)),
        "Run the node for each item of a collection. A prompt calls the item `item`.",
    ),
    "operator": (
        Either(Flag(_CONDITION), Record("Operator", _OPERATOR)),
        "Pause after the node for a person to approve, edit or reject its output: always if true, "
        "or on a condition such as `output.score < 0.5`.",
    ),
    "if": (
        _CONDITION,
        "A condition on nodes and inputs, such as `check.score > 0.8 and len(tags) > 0`. If it is "
        "false, the output is null, or that of `else`.",
    ),
}
"""From the innermost to the outermost, whatever their order in a node."""

_TOOL_NAME = Text(
    "the plain name of a tool that was provided; a spec imports nothing",
    CALLABLE_NAME.pattern,
    code="missing-tool",
)
_TOOL: Keys = {
    "name": (_TOOL_NAME, "The name of a provided tool."),
    "budget": (Count(limits.CALLS, least=0), "The most calls in one run of the node."),
    "config": (Table(DATA), "Arguments with fixed values, which the model does not see."),
    "effect": (Choice(get_args(ToolEffect)), "What a call does; follows from `mode` if left out."),
    "approval": (
        Flag(_CONDITION),
        "Whether a person must approve a call: true, a condition on its arguments such as "
        "`amount > 100`, or a function.",
    ),
    "idempotent": (Flag(), "Whether a write may be made again after a crash."),
    "policy": (_CONDITION, "A condition that a call's arguments must meet, or a function."),
    "timeout": (Seconds(limits.SECONDS), "The most seconds for one call."),
}
_TOOLS = Listing(Either(_TOOL_NAME, Record("Tool", _TOOL, ("name",))), least=0, most=limits.TOOLS)

_SLIPS = {"interrupt_when": "operator"}
_NODE_KEYS: Keys = {}
_NODE = Record(
    "Node",
    _NODE_KEYS,
    required=("name",),
    meaning="one node, which is a mapping with a `name`; several go under its `nodes`",
    slips=_SLIPS,
)
_NODES = Listing(_NODE, most=limits.NODES)
_NODE_KEYS |= {
    "name": (_NAME, "What other nodes, and the result, call this node's output."),
    "prompt": (
        Text(),
        "A Jinja template for a model, or the name of one. `{{ input }}` is the previous node's "
        "output; earlier nodes and the pipeline's inputs go by their names.",
    ),
    "outputs": (
        _NEW_TYPE,
        "The output's type, such as `str`, `list[Claim]` or `int | None`; a list of choices; or a "
        "mapping from fields to types, which is not JSON Schema. A node with a prompt needs it.",
    ),
    "model": (_TIER, "The tier of the model, such as `fast`."),
    "fn": (_FUNCTION, "A provided function to run, in place of a prompt."),
    "mode": (
        Choice(get_args(Mode)),
        "`agent` lets the model call `tools` that read, and `act` any. The others follow from "
        "`prompt` or `fn`.",
    ),
    "tools": (_TOOLS, "The provided tools that the model may call, with `mode` agent or act."),
    "pure": (Flag(), "Says that `fn` has no side effects. It must have been provided as pure."),
    "cache": (Flag(), "Whether to reuse the results of identical calls; the run says if left out."),
    "inputs": (
        _INPUTS,
        "What the node takes in place of the previous output: a list of nodes and inputs, or a "
        "mapping from each to its type, or from parameters to them. Beside `nodes`, the nested "
        "pipeline's inputs.",
    ),
    **MODIFIERS,
    "modifiers": (
        Listing(Record("Modifier", MODIFIERS, slips=_SLIPS), least=0, most=limits.MODIFIERS),
        "For another order than oracle, loop, each, operator, if: one modifier an item, innermost "
        "first.",
    ),
    "then": (_NODE, "Makes this node a branch: the node that gives its output if `if` holds."),
    "else": (_NODE, "The node that gives the branch's output if `if` does not hold."),
    "nodes": (_NODES, "Makes this node a nested pipeline, whose output is that of its last node."),
    "description": (Text(), "A note for readers."),
}

SPEC = Record(
    "Spec",
    {
        "name": (_NAME, "The pipeline's name."),
        "nodes": (_NODES, "The steps. Each takes the output of the one before it by default."),
        "inputs": (_INPUTS, "What a run is given: a mapping from each name to its type."),
        "types": (
            Table(_NEW_TYPE, _IDENTIFIER),
            "New types by name: a mapping from fields to types, a list of choices, or a type. "
            "Built in are str, int, float, bool, None, date, list[T], dict[str, T], "
            "Literal['a', 'b'] and A | B.",
        ),
        "description": (Text(), "A note for readers."),
        "$schema": (Text(), "Where an editor finds this schema."),
    },
    required=("name", "nodes"),
)


def spec_schema() -> dict[str, Any]:
    """The JSON Schema of a spec, for an editor or as the parameters of a model's tool."""
    definitions: Schema = {}
    body = SPEC.body(definitions)
    # Anthropic allows no `$` in the name of a tool's parameter.
    body["patternProperties"] = {r"^\$schema$": body["properties"].pop("$schema")}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "pipeline",
        "description": "A pipeline of model calls and functions.",
        **body,
        "$defs": definitions,
    }
