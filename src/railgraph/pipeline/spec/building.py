"""Makes nodes and modifiers of a spec's data.

A value that has been refused is replaced by one that says nothing, so that the verifier can still
check the rest.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import jinja2

from railgraph.core.diagnostics import Code
from railgraph.core.names import listed, near_misses, suggest
from railgraph.ir.steps import NO_DEFAULT, Input, as_identifier
from railgraph.pipeline.modifiers import Each, If, Loop, Modifier, Operator, Oracle
from railgraph.pipeline.nodes import Node
from railgraph.pipeline.parts import Part
from railgraph.pipeline.scope import SealedHome
from railgraph.pipeline.spec.budget import Written, children_of, modifiers_of, tools_of
from railgraph.pipeline.spec.calling import CallCheck
from railgraph.pipeline.spec.conditions import Condition, names_a_function
from railgraph.pipeline.spec.connecting import Branch
from railgraph.pipeline.spec.keys import MODIFIERS
from railgraph.pipeline.spec.lookup import Outer
from railgraph.pipeline.spec.pipelines import Layout, SpecConstruct
from railgraph.pipeline.spec.places import Place, Problems
from railgraph.pipeline.spec.reviewing import Notice
from railgraph.pipeline.spec.sandbox import Expression, Sandboxed, is_name
from railgraph.pipeline.spec.shapes import REFUSED, is_whole
from railgraph.pipeline.spec.typedefs import Types
from railgraph.tools.declaring import Tool

_OPEN = "?"
"""Names no prompt and no function, so the verifier assumes nothing about it."""
_OWN_WORK = ("prompt", "fn", "model", "mode", "tools", "outputs", "pure", "cache")
_ALWAYS = ("input", "item", "variants")
_SINGLE_BRACES = re.compile(r"\{ ?(\w++)[\w.]*+ ?\}")
_FIELD = re.compile(r"[\w-]++(\.\w++)+")
_CUT_OFF = re.compile(r"[ \t]++#(\{\{|\S.*\{\{)")
_SYNTAX = (
    "write one expression without braces, such as `a.score > 0.8 and len(b) > 0`. To test a "
    "list's items, write `all(items | map(attribute='ok'))`."
)


class Builder:
    def __init__(self, types: Types, home: SealedHome, problems: Problems) -> None:
        self._types = types
        self._home = home
        self._problems = problems

    def pipeline(self, written: Written, at: Place, outer: Outer | None = None) -> SpecConstruct:
        """The outermost pipeline has no `outer`."""
        layout = Layout(self._declared(written.get("inputs"), at.at("inputs")), outer or Outer())
        nodes = list(children_of({"nodes": written.get("nodes")}, at))
        names = {as_identifier(name) for name in _names(nodes)}
        names |= {as_identifier(given.name) for given in layout.inputs or ()}
        names |= {as_identifier(name) for name in layout.outer.names}
        for node, place in nodes:
            self._add(layout, node, place, names, ())
        flaws = self._problems.found if outer is None else ()
        return SpecConstruct(
            written, _name(written, at), self._types, layout, at, self._home, flaws
        )

    def _refuse(self, at: Place, message: str, hint: str, code: Code = "bad-option") -> None:
        self._problems.add(at, code, message, hint)

    def _declared(self, written: Any, at: Place) -> list[Input] | None:
        if written is None or written is REFUSED:
            return None
        if isinstance(written, str) and (written in self._types or not written.isidentifier()):
            return [Input("input", self._types.of(written, at), True, at, {}, whole=True)]
        if not isinstance(written, dict):
            names = [written] if isinstance(written, str) else written
            return [Input(name, Any, True, at, {}) for name in names if name is not REFUSED]
        typed = {name: self._types.field(field, at.at(name)) for name, field in written.items()}
        return [
            Input(name, hint, default is NO_DEFAULT, at.at(name), {}, default)
            for name, (hint, default) in typed.items()
        ]

    def _add(
        self, layout: Layout, node: Written, at: Place, names: set[str], guards: Sequence[Modifier]
    ) -> None:
        """`guards` are the conditions of the branches that the node is an arm of."""
        part: Part[Any]
        if "then" in node or "else" in node:
            part = self._branch(layout, node, at, names, guards)
        else:
            if "nodes" in node:
                self._none_of(_OWN_WORK, node, at, "a nested pipeline", "put it on a node inside.")
                part = self.pipeline(node, at, _outside(layout, node, at))
            else:
                part = self._node(node, at, names)
            part.modifiers = tuple(self._modifiers(node, at, names))
        part.modifiers += tuple(guards)
        layout.parts.append(part)

    def _none_of(self, keys: Sequence[str], node: Written, at: Place, kind: str, fix: str) -> None:
        for key in keys:
            if key in node and (key, node[key]) not in (("tools", []), ("operator", False)):
                self._refuse(at.at(key), f"`{_name(node, at)}` is {kind}, but has `{key}`", fix)

    def _branch(
        self, layout: Layout, node: Written, at: Place, names: set[str], guards: Sequence[Modifier]
    ) -> Part[Any]:
        name = _name(node, at)
        foreign = (*_OWN_WORK, "inputs", "nodes", "modifiers", "oracle", "loop", "each", "operator")
        fix = "put it on `then` and `else`, or on a nested pipeline around the branch."
        self._none_of(foreign, node, at, "a branch", fix)
        for key in ("if", "then"):
            if key not in node:
                hint = "a branch has `if`, `then` and perhaps `else`."
                self._refuse(at, f"the branch `{name}` has no `{key}`", hint)
        text = node.get("if", REFUSED)
        if text in self._home.functions and text not in names:
            message = f"the condition of the branch `{name}` is the function `{text}`"
            hint = "run the function as a node before the branch, and test that node's output."
            self._refuse(at.at("if"), message, hint, "bad-condition")
            text = REFUSED
        condition = self._expression(text, at.at("if"), name)
        before = layout.previous(name)
        arms = []
        for key in ("then", "else"):
            if isinstance(arm := node.get(key), dict):
                guard = If(replace(condition, is_negated=key == "else") if condition else _OPEN)
                guard._source = at.at("if")
                arms.append(_name(arm, at.at(key)))
                layout.before[arms[-1]] = before
                self._add(layout, arm, at.at(key), names, (guard, *guards))
        layout.branches[name] = Branch(tuple(arms), len(guards) + 1)
        return self._placed(Node(name, fn=_whichever_ran, inputs=arms), at)

    def _node(self, node: Written, at: Place, names: set[str]) -> Part[Any]:
        name = _name(node, at)
        plain = ("mode", "model", "fn", "pure", "cache")
        options: dict[str, Any] = {k: node[k] for k in plain if k in node}
        options = {k: v for k, v in options.items() if v is not REFUSED}
        if node.get("fn") is REFUSED:
            options["fn"] = _OPEN
        if "prompt" in node:
            options["prompt"] = self._prompt(node["prompt"], at.at("prompt"), names)
        if node.get("mode") is not REFUSED:  # or the tools would be reported for want of a mode
            options["tools"] = list(self._tools(node, at))
        if "outputs" in node:
            options["outputs"] = self._types.of(node["outputs"], at.at("outputs"), name)
        if "inputs" in node:
            options["inputs"] = self._inputs(node["inputs"], at.at("inputs"), names)
        if any(kind == "each" and not _has_path(each) for kind, each, _ in modifiers_of(node, at)):
            # Without its item, whatever the node takes would be reported too.
            options |= {key: _OPEN for key in ("fn", "prompt") if key in options}
        return self._placed(Node(name, **options), at)

    def _tools(self, node: Written, at: Place) -> Iterator[Tool]:
        for written, place in tools_of(node, at):
            if written["name"] is REFUSED:
                continue
            options = {key: one for key, one in written.items() if is_whole(one)}
            for key in ("approval", "policy"):
                if isinstance(text := options.get(key), str):
                    condition = self._expression(text, place.at(key), written["name"], key)
                    options[key] = condition and CallCheck(condition)
            tool = Tool(**options)
            tool._source = place
            yield tool

    def _placed(self, part: Part[Any], at: Place) -> Part[Any]:
        part._source, part._home = at, self._home
        return part

    def _prompt(self, text: Any, at: Place, names: set[str]) -> str:
        if text is REFUSED:
            return _OPEN
        path = PurePosixPath(text.replace("\\", "/"))
        if is_name(text) and (path.is_absolute() or ".." in path.parts):
            hint = "name a prompt in the folder, or write the template here."
            self._refuse(
                at, "the prompt's name leads out of the prompt folder", hint, "missing-prompt"
            )
            return _OPEN
        # These two would load, and the model would never see the value.
        if at.item.spelling and _CUT_OFF.match(at.rest_of_line()):
            message = "YAML takes the prompt from ` #` on for a comment"
            self._refuse(at, message, "put the prompt in quotes.", "bad-template")
        elif "{{" not in text and "{%" not in text:
            known = (n for n in _SINGLE_BRACES.findall(text) if n in names or n in _ALWAYS)
            if name := next(known, None):
                message = f"the prompt has `{name}` in single braces, which insert nothing"
                hint = "double the braces, or put literal ones in {% raw %}...{% endraw %}."
                self._refuse(at, message, hint, "bad-template")
        return str(text)

    def _inputs(self, written: Any, at: Place, names: set[str]) -> object:
        if isinstance(written, dict):
            return {key: self._source(one, at.at(key), names) for key, one in written.items()}
        if isinstance(written, list):
            return [name for name in written if name is not REFUSED]
        return self._source(written, at, names)

    def _source(self, written: Any, at: Place, names: set[str]) -> object:
        """What a text in a node's `inputs` means: the name of a node or an input, or a type."""
        if isinstance(written, dict):
            hint = "write its type alone. A default belongs in the pipeline's `inputs`."
            self._refuse(at, f"`{at.path}` is a mapping", hint)
            return Any
        if isinstance(written, str) and _FIELD.fullmatch(written):
            hint = "take the whole node. A prompt can name the field, and a function can pick it."
            self._refuse(at, f"`{at.path}` names a field, `{written}`", hint)
            return Any
        if isinstance(written, str):
            word = as_identifier(written)
            is_type = written in self._types or written[:1].isupper() or not word.isidentifier()
            is_slip = written not in self._types and word.isidentifier()
            if word in names or not is_type or (is_slip and any(near_misses(word, names))):
                return written
        return self._types.of(written, at)

    def _modifiers(self, node: Written, at: Place, names: set[str]) -> Iterator[Modifier]:
        name = _name(node, at)
        if isinstance(items := node.get("modifiers"), list):
            fix = "move it into `modifiers`, which gives the order."
            self._none_of([*MODIFIERS] if items else [], node, at, "given `modifiers`", fix)
            for index, item in enumerate(items):
                place = at.at("modifiers").at(index)
                if isinstance(item, dict) and (len(item) > 1 or not place.item.value):
                    hint = f"give each item one of {listed(MODIFIERS)}."
                    self._refuse(place, f"`{place.path}` has {len(item)} modifiers", hint)
        count = len(items) if isinstance(items, list) else 0
        for holder in (at, *(at.at("modifiers").at(index) for index in range(count))):
            # Read as left out, a bare `operator:` would silently drop a review.
            if (place := holder.at("operator")) is not holder and place.item.spelling == "":
                self._refuse(place, f"`{place.path}` is empty", "to pause always, write `true`.")
        for kind, value, place in modifiers_of(node, at):
            modifier = self._modifier(kind, value, place, name, names)
            modifier._source = place
            yield modifier

    def _modifier(self, kind: str, value: Any, at: Place, name: str, names: set[str]) -> Modifier:
        if kind == "if":
            return If(self._condition(value, at, name, {*names, "input", "item"}))
        if kind == "operator":
            return self._operator(value, at, name, {*names, "input", "item", "output"})
        written = value if isinstance(value, dict) else {}
        options = {key: one for key, one in written.items() if is_whole(one)}
        if kind == "loop":
            own = {"output", as_identifier(name)}
            until = self._condition(options.pop("until", REFUSED), at.at("until"), name, own)
            return Loop(
                until if isinstance(until, str) else replace(until, is_loop=True), **options
            )
        if kind == "oracle":
            if "merge_prompt" in options:
                place = at.at("merge_prompt")
                options["merge_prompt"] = self._prompt(value["merge_prompt"], place, names)
            return Oracle(**options)
        if (key := options.pop("key_fn", None)) is not None:
            if "key" in options:
                self._refuse(at.at("key_fn"), f"`{name}` has `key` and `key_fn`", "keep one.")
            elif key not in self._home.functions:
                hint = suggest(key, self._home.functions, "`load_spec` was given")
                message = f"`{name}` keys its items by the function `{key}`, which was not found"
                self._refuse(at.at("key_fn"), message, hint, "missing-function")
            options["key"] = self._home.functions.get(key)
        each: Each[Any, Any] = Each(options.pop("over", ""), **options)
        return each

    def _operator(self, value: Any, at: Place, name: str, values: set[str]) -> Operator:
        written = value if isinstance(value, dict) else {"when": value}
        text, when = written.get("when", True), None
        if text is not True:
            when = self._condition("false" if text is False else text, at.at("when"), name, values)
        message = self._message(written.get("message", REFUSED), at.at("message"), name)
        entries = written.get("payload", {})
        payload = {
            key: part
            for key, one in (entries if isinstance(entries, dict) else {"value": entries}).items()
            if (part := self._expression(one, at.at("payload").at(key), name, "payload"))
        }
        if isinstance(when, Condition) or message or payload:
            return Operator(Notice(name, when, message, payload))
        return Operator(when)

    def _message(self, text: Any, at: Place, owner: str) -> Condition | None:
        if text is REFUSED:
            return None
        try:
            return Condition(text, Sandboxed(text), at, owner, role="message")
        except jinja2.TemplateSyntaxError as error:
            message = f"the message of `{owner}` is no valid template: {error.message}"
            hint = "put literal braces in {% raw %}...{% endraw %}."
            self._refuse(at, message, hint, "bad-template")
            return None

    def _condition(self, text: Any, at: Place, owner: str, values: set[str]) -> Condition | str:
        if isinstance(text, str) and names_a_function(text, values, self._home.functions):
            return text
        return self._expression(text, at, owner) or _OPEN

    def _expression(
        self, text: Any, at: Place, owner: str, role: str = "condition"
    ) -> Condition | None:
        if text is REFUSED:
            return None
        try:
            return Condition(" ".join(text.split()), Expression(text), at, owner, role=role)
        except jinja2.TemplateSyntaxError as error:
            message = f"the {role} of `{owner}` is not valid: {error.message}"
            self._refuse(at, message, _SYNTAX, "bad-condition")
            return None


def _has_path(each: object) -> bool:
    return isinstance(each, dict) and each["over"] is not REFUSED


def _outside(layout: Layout, node: Written, at: Place) -> Outer:
    """What a nested pipeline sees: the inputs and the nodes before it, at every level."""
    names = [*layout.outer.names, *["item"] * (layout.outer.has_item and layout.inputs is None)]
    names += [given.name for given in layout.inputs or ()]
    names += [part.name for part in layout.parts]
    has_item = any(kind == "each" for kind, _, _ in modifiers_of(node, at))
    return Outer(tuple(names), has_item, layout.previous(_name(node, at)))


def _whichever_ran(*arms: Any) -> Any:
    return next((output for output in arms if output is not None), None)


def _name(node: Written, at: Place) -> str:
    if node["name"] is not REFUSED:
        return str(node["name"])
    return at.path.replace(".", " ") or "pipeline"


def _names(nodes: Sequence[tuple[Written, Place]]) -> Iterator[str]:
    """The names of these nodes and of their arms."""
    for node, at in nodes:
        yield _name(node, at)
        yield from _names(list(children_of({**node, "nodes": None}, at)))
