"""Checks the names and fields that a template uses against the types of its inputs."""

from __future__ import annotations

from collections import Counter, abc
from collections.abc import Mapping, Set
from typing import Any

from jinja2 import nodes

from railgraph.core import hints
from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.hints import Hint, Namespace
from railgraph.core.names import listed, near_misses, suggest
from railgraph.core.source import Source
from railgraph.core.templates import BUILT_IN_NAMES
from railgraph.ir import paths
from railgraph.ir.steps import Prompt

Types = Mapping[str, Hint]


_KEEP_ELEMENTS = {
    "list",
    "reject",
    "rejectattr",
    "reverse",
    "select",
    "selectattr",
    "sort",
    "unique",
}
_PICK_ONE = {"first", "last", "max", "min"}


def check_prompt(
    prompt: Prompt, node: str, types: Types, names: Namespace, fanned: Set[str]
) -> list[Diagnostic]:
    """`fanned` has the names whose values come from a fan-out."""
    reader = _Reader(prompt, node, names, fanned)
    tree = prompt.template.tree
    for name in prompt.template.variables:
        if name not in types and name not in BUILT_IN_NAMES:
            use = next(n for n in tree.find_all(nodes.Name) if n.name == name)
            if not any(_assigns(statement, name) for statement in tree.find_all(nodes.Assign)):
                message = f"uses `{name}`, which is none of its inputs"
                reader.report(use, message, _hint_for(name, types, names))
    # What the template sets more than once may be anything.
    assigned = Counter(
        target.name
        for statement in tree.find_all((nodes.Assign, nodes.AssignBlock, nodes.With, nodes.Macro))
        for target in statement.find_all(nodes.Name)
        if target.ctx != "load"
    )
    reader.set_once = {name for name in assigned if assigned[name] == 1 and name not in types}
    reader.read(tree, {name: hint for name, hint in types.items() if name not in assigned})
    return reader.problems


def _assigns(statement: nodes.Assign, name: str) -> bool:
    return isinstance(statement.target, nodes.Name) and statement.target.name == name


def _hint_for(name: str, types: Types, names: Namespace) -> str:
    if not types:
        return "the node takes no inputs. Add a parameter, or list it in `inputs=`."
    if not any(near_misses(name, types)):
        for holder, hint in types.items():
            if hints.is_record(hint) and name in hints.fields(hint, names):
                return f"did you mean `{holder}.{name}`?"
    return suggest(name, types, "its inputs are")


class _Reader:
    def __init__(self, prompt: Prompt, node: str, names: Namespace, fanned: Set[str]) -> None:
        self.problems: list[Diagnostic] = []
        self.set_once: Set[str] = frozenset()
        self._set: dict[str, Hint] = {}
        self._fanned = fanned
        self._prompt = prompt
        self._node = node
        self._names = names

    def report(
        self, at: nodes.Node, message: str, hint: str, code: Code = "unknown-template-field"
    ) -> None:
        prompt = self._prompt
        source = Source(prompt.source.file, at.lineno) if prompt.in_file else prompt.source
        message = f"the prompt of `{self._node}` {message}"
        self.problems.append(Diagnostic.at(source, code, message, hint))

    def read(self, node: nodes.Node, types: Types) -> Hint:
        """Check a part of the template, and give its type if it is an expression."""
        match node:
            case nodes.Name():
                return types.get(node.name, self._set.get(node.name, Any))
            case nodes.Assign(target=nodes.Name(name=name)) if name in self.set_once:
                self._set[name] = self.read(node.node, types)
            case nodes.Call(node=nodes.Getattr(attr="items" | "values") as method, args=[]):
                return self._entries(method, self.read(method.node, types))
            case nodes.Getattr():
                holder = self.read(node.node, types)
                self._not_as_one(node, holder)
                return self._field(node, holder, node.attr)
            case nodes.Filter(node=nodes.Expr()):
                return self._filtered(node, types)
            case nodes.Getitem(arg=nodes.Slice()):
                self.read(node.arg, types)
                holder = self.read(node.node, types)
                return holder if hints.split(holder)[0] is list else Any
            case nodes.Getitem(arg=nodes.Const(value=str(name))):
                return self._field(node, self.read(node.node, types), name)
            case nodes.Getitem(arg=nodes.Const(value=int())):
                holder = self.read(node.node, types)
                return _looped(holder) if hints.split(holder)[0] is list else Any
            case nodes.For():
                self._loop(node, types)
            case nodes.Output():
                for child in node.nodes:
                    if self.read(child, types) is paths.Method:
                        name = getattr(child, "attr", "it")
                        self.report(
                            child,
                            f"prints the method `{name}`, not a value",
                            f"name a field, or call it: `{name}()`.",
                        )
            case _:
                for part in node.iter_child_nodes():
                    self.read(part, types)
        return Any

    def _loop(self, loop: nodes.For, types: Types) -> None:
        element = _looped(self.read(loop.iter, types))
        inner = {**types, **{target.name: Any for target in loop.target.find_all(nodes.Name)}}
        if isinstance(loop.target, nodes.Name):
            inner[loop.target.name] = element
        elif hints.split(element)[0] is tuple and Ellipsis not in (held := hints.split(element)[1]):
            pairs = zip(loop.target.iter_child_nodes(), held, strict=False)
            inner |= {one.name: hint for one, hint in pairs if isinstance(one, nodes.Name)}
        for part in (*loop.body, *filter(None, [loop.test])):
            self.read(part, inner)
        for part in loop.else_:
            self.read(part, types)

    def _entries(self, method: nodes.Getattr, holder: Hint) -> Hint:
        cls, held = hints.split(holder)
        if cls is not dict or not held:
            self._field(method, holder, method.attr)
            return Any
        entry = held[1] if method.attr == "values" else hints.generic(tuple, *held)
        return hints.generic(list, entry)

    def _filtered(self, use: nodes.Filter, types: Types) -> Hint:
        holder, *_ = [self.read(part, types) for part in use.iter_child_nodes()]
        element = _looped(holder)
        options = {str(option.key): option.value for option in use.kwargs}
        path = use.args[0] if use.name.endswith("tattr") and use.args else options.get("attribute")
        field = Any
        if isinstance(path, nodes.Const) and str(path.value).isidentifier():
            field = Any if "default" in options else self._field(use, element, path.value)
        if use.name in _KEEP_ELEMENTS or use.name == "map":
            return hints.generic(list, field if use.name == "map" else element)
        return element if use.name in _PICK_ONE else Any

    def _not_as_one(self, use: nodes.Getattr, holder: Hint) -> None:
        cls, held = hints.split(holder)
        if not isinstance(use.node, nodes.Name) or use.node.name not in self._fanned:
            return
        name = use.node.name
        if cls is dict and any(use.attr in hints.fields(one) for one in hints.members(held[1])):
            self.report(
                use,
                f"uses `{name}.{use.attr}`, but `{name}` is a `{hints.show(holder)}`",
                f"a fan-out gives one result for each item. Loop over `{name}.values()`, or "
                f'write {name}["{use.attr}"] for the item with that key.',
                "fan-out-as-value",
            )

    def _field(self, at: nodes.Node, holder: Hint, name: str) -> Hint:
        # The template may test which member of a union it has, so one that fits is enough.
        found, errors = [], []
        for member in hints.members(holder):
            try:
                found.append(paths.field_of(member, name, self._names))
            except paths.PathError as error:
                errors.append((member is hints.NoneType, error))
        if found:
            return found[0] if len(found) == 1 else Any
        first = min(errors, key=lambda pair: pair[0])[1]
        self.report(at, f"uses {listed([name])}, but {first}", first.hint)
        return Any


def _looped(hint: Hint) -> Hint:
    """What a `for` takes from a value; `Any` unless that is plain."""
    choices = [member for member in hints.members(hint) if member is not hints.NoneType]
    if len(choices) != 1 or not hints.is_subclass(hints.split(choices[0])[0], abc.Collection):
        return Any
    return (*hints.arguments_as(choices[0], abc.Iterable), Any)[0]
