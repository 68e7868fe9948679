"""Which names a piece of Python binds and reads, by Python's own rules of scope."""

from __future__ import annotations

import ast
import copy
import itertools
import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from railgraph.core.source import Definition, Source, Span

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Closure = Definition | ast.Lambda
INTERPOLATION: Any = getattr(ast, "Interpolation", ())  # a field of a t-string, from Python 3.14
_TYPE_PARAMETER: Any = getattr(ast, "type_param", ())  # from Python 3.12


@dataclass(frozen=True, slots=True)
class Spot(Source):
    """A source whose columns are known."""

    start: int = 0
    end: int | None = None

    @classmethod
    def of(cls, file: str, node: ast.expr | ast.stmt) -> Spot:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return cls(file, node.lineno, start=node.col_offset, end=end)

    def span(self) -> Span:
        raw = linecache.getline(self.file, self.line).rstrip().encode()  # the parser counts bytes
        return Span(self.line, len(raw[: self.start].decode()), len(raw[: self.end].decode()))


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and those within them, but for the bodies of functions and classes."""
    for node in nodes:
        yield node
        children = ast.iter_child_nodes(node)
        if isinstance(node, Closure | ast.ClassDef):
            body = node.body if isinstance(node.body, list) else [node.body]
            children = (child for child in children if child not in body)
        yield from own_nodes(children)


def bindings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Each name that the code binds or deletes in its own scope, once for each place."""
    targets: set[ast.AST] = set()
    for node in own_nodes(nodes):
        match node:
            case ast.comprehension():
                targets.update(ast.walk(node.target))
            case ast.Name(ctx=ast.Store() | ast.Del()) if node not in targets:
                yield node.id
            case ast.alias():
                yield (node.asname or node.name).partition(".")[0]
            case ast.MatchMapping(rest=str(name)):
                yield name
            case _ if isinstance(node, _TYPE_PARAMETER):  # it has a scope of its own
                pass
            case _ if isinstance(own := getattr(node, "name", None), str):
                yield own  # of a function, a class, a caught exception or a capture


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in own_nodes(nodes) if isinstance(node, kind) for name in node.names}


def parameters(function: Closure) -> list[str]:
    given = function.args
    listed = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [one.arg for one in listed if one]


def locals_of(function: Closure) -> list[str]:
    body = function.body if isinstance(function.body, list) else [function.body]
    others = declared(body, ast.Global) | declared(body, ast.Nonlocal)
    return [n for n in dict.fromkeys([*parameters(function), *bindings(body)]) if n not in others]


def as_definition(function: ast.Lambda, name: str) -> ast.FunctionDef:
    body = ast.copy_location(ast.Return(function.body), function.body)
    return ast.copy_location(ast.FunctionDef(name, function.args, [body], []), function)


def mangled(definition: Definition, qualname: str) -> Definition:
    """With each `__name` written out, as the compiler does within a class."""
    owners = [*qualname.split(".")[:-1], ""]
    classes = [a for a, b in itertools.pairwise(owners) if "<locals>" not in (a, b)]
    if not classes or not any(map(_private_field, ast.walk(definition))):
        return definition
    made: Definition = _Private(classes[-1].lstrip("_")).visit(copy.deepcopy(definition))
    return made


class _Private(ast.NodeTransformer):
    def __init__(self, owner: str) -> None:
        self._owner = owner

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if self._owner and (field := _private_field(node)):
            setattr(node, field, f"_{self._owner}{getattr(node, field)}")
        return node if isinstance(node, ast.ClassDef) else super().generic_visit(node)


def _private_field(node: ast.AST) -> str | None:
    field = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg"}.get(type(node), "name")
    name = getattr(node, field, None)
    is_private = isinstance(name, str) and name.startswith("__") and not name.endswith("__")
    return field if is_private else None


def targets_of(comprehension: Comprehension) -> list[str]:
    return list(bindings(clause.target for clause in comprehension.generators))


def loads(node: ast.AST) -> Iterator[ast.Name]:
    """Each use of a name of the scope that the code is in, now or when a closure is called."""
    outer: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
        yield node
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target
    elif isinstance(node, Closure):
        body = node.body if isinstance(node.body, list) else [node.body]
        outer, own = [child for child in outer if child not in body], locals_of(node)
        yield from (name for part in body for name in loads(part) if name.id not in own)
    elif isinstance(node, Comprehension):
        first, own = set(loads(node.generators[0].iter)), targets_of(node)
        inside = (name for child in outer for name in loads(child))
        yield from (name for name in inside if name.id not in own or name in first)
        return
    for child in outer:
        yield from loads(child)


def root_of(node: ast.expr) -> ast.expr:
    """The start of a chain of attributes and subscripts."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def text_of(node: ast.AST, most: int = 80) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return text if len(text) <= most else f"{text[: most - 3]}..."
