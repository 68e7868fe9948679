"""Hints for the author of a spec, who may be a model and cannot write Python."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from railgraph.core import hints
from railgraph.core.diagnostics import Diagnostic
from railgraph.core.hints import Hint, Namespace
from railgraph.core.names import listed, near_misses

_WORDS = {"null": "none", "nil": "none", "undefined": "none"}

# The verifier's advice is for Python.
_REWORDED = (
    (r"write Annotated\[.*, FromInput\]", "declare it under the pipeline's `inputs`"),
    (r"a return annotation or |; `@node` takes `name=` too", ""),
    (r" The other is at \S*:0\.", ""),
    (r"annotate it as (`.*?`), or change what it is given", r"give it another input, or take \1"),
    (r"annotate it as `.* \| None`, and deal with `None`", "use `then` and `else` to get a value"),
    (r"Add a parameter, or (list it|drop)", lambda found: found[1].capitalize()),
    (r"^it has no fields\.$", "it has no fields, so name the value alone."),
    (r"use `Loop`", "use `loop`"),
    (r'mode="(\w+)"', r"`mode: \1`"),
    (r"`(\w+)=`", r"`\1`"),
    (r"`(?!models=|prompts=|functions=)(\w+)=(?=[^=])", r"`\1: "),
)
_ADDED = {
    ("missing-function", "until"): "To test a field of the output, write `output.<field>`.",
    ("missing-function", "if"): "To test an input, declare it under the pipeline's `inputs`.",
    ("missing-function", "when"): "To test a field of the output, write `output.<field>`.",
    ("missing-function", "operator"): "To test a field of the output, write `output.<field>`.",
    ("missing-prompt", "prompt"): "A prompt is a template only if it has a space or `{{` in it.",
}


def reworded(found: Diagnostic) -> Diagnostic:
    message, hint = found.message, found.hint
    for pattern, words in _REWORDED:
        message, hint = re.sub(pattern, words, message), re.sub(pattern, words, hint)
    added = _ADDED.get((found.code, found.path.rpartition(".")[2]))
    if added and "was not found" in message and added not in hint:
        hint = f"{hint} {added}"
    return replace(found, message=message, hint=hint)


def for_variable(name: str, seen: Mapping[str, Hint], names: Namespace, *, only: str = "") -> str:
    """What to do about a name in a template or a condition that is none of the values `seen`."""
    if name in _WORDS:
        return f"write `{_WORDS[name]}`."
    if close := next(near_misses(name, seen), None):
        return f"did you mean `{close}`?"
    for holder, hint in seen.items():
        if hints.is_record(hint) and name in hints.fields(hint, names):
            return f"did you mean `{holder}.{name}`?"
    if whole := next((one for one in seen if name in one.split("_")), None):
        return f"did you mean `{whole}`? Here a `-` or a space in a name is written as `_`."
    if only:
        return only
    if name == "item":
        return (
            "there is an `item` only inside `each`. To test each item, write "
            "`modifiers: [{if: ...}, {each: ...}]`, or the same with `operator`."
        )
    sees = f"it can see {listed(seen, 20)}. " if seen else ""
    return f"{sees}A new input goes under the pipeline's `inputs`."
