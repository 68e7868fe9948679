"""Jinja for an untrusted author: no calls but a fixed few, no attributes but data, bounded work.

A template is rewritten before it is compiled. Each call becomes one of `operations`, and each
value is paid for through a filter that Jinja cannot run early, so it folds no constants either.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import jinja2
from jinja2 import meta, nodes
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from railgraph.core.names import suggest
from railgraph.core.templates import Template, finalize
from railgraph.core.values import jsonable, within
from railgraph.pipeline.spec import limits, operations
from railgraph.pipeline.spec.operations import FILTERS, FUNCTIONS, METHODS, TESTS

_STATEMENTS = (nodes.Template, nodes.Output, nodes.If, nodes.For, nodes.Assign)
_PARTS = (nodes.Operand, nodes.Keyword, nodes.Pair, nodes.Slice)
_EXPRESSIONS = (
    *(nodes.Name, nodes.Literal, nodes.Getattr, nodes.Getitem, nodes.Filter, nodes.Test),
    *(nodes.BinExpr, nodes.UnaryExpr, nodes.Compare, nodes.Concat, nodes.CondExpr, nodes.Call),
)
_UNCOUNTED = ("data", "whitespace", "comment", "comment_end")


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("*%")

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        return operations.arithmetic(operator, left, right)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        operations.spend(limits.STEP)
        if isinstance(obj, jinja2.Undefined):
            obj._fail_with_undefined_error()
        if isinstance(obj, Mapping):
            return obj[argument] if argument in obj else self.undefined(obj=obj, name=argument)
        if isinstance(obj, str | list | tuple) and isinstance(argument, int):
            inside = -len(obj) <= argument < len(obj)
            return obj[argument] if inside else self.undefined(obj=obj, name=argument)  # type: ignore[arg-type]
        if argument in operations.fields_of(obj) and not argument.startswith("_"):
            return getattr(obj, argument)
        kind = "`None`" if obj is None else f"a `{type(obj).__name__}`"
        return self.undefined(f"{kind} has no field `{argument}` that a spec may read")


_JINJA = _Environment(undefined=jinja2.StrictUndefined, finalize=finalize, optimized=False)
_JINJA.globals.clear()
_JINJA.tests = dict(TESTS)
_JINJA.filters = {
    **FILTERS,
    **{f"{name}()": operation for name, operation in FUNCTIONS.items()},
    **{f".{name}()": operation for name, operation in METHODS.items()},
    "(paid)": jinja2.pass_context(lambda context, value: operations.weigh(value)),
}


def is_name(prompt: str) -> bool:
    """Whether a prompt is the name of a template, and not one itself."""
    return prompt.split() == [prompt] and "{{" not in prompt


def count_tokens(text: str) -> int:
    """The tokens between Jinja's braces, counted no further than one over a template's limit."""
    counted = (kind for _, kind, _ in _JINJA.lex(text) if kind not in _UNCOUNTED)
    return sum(1 for _ in itertools.islice(counted, limits.TEMPLATE_TOKENS + 1))


class Sandboxed(Template):
    """Making one raises `jinja2.TemplateSyntaxError` for anything that the sandbox lacks."""

    def __init__(self, text: str) -> None:
        try:
            self.tree = self._parse(text)
            self._safe = _Rewriter().visit(self._parse(text)).set_environment(_JINJA)
        except RecursionError:
            _refuse(nodes.Template([], lineno=1), "it is nested too deeply")
        except ValueError:
            _refuse(nodes.Template([], lineno=1), "a number in it is too long")
        self.variables = tuple(sorted(meta.find_undeclared_variables(self._safe)))
        self._text = text

    def _parse(self, text: str) -> nodes.Template:
        if count_tokens(text) > limits.TEMPLATE_TOKENS:
            message = f"it has more than the limit of {limits.TEMPLATE_TOKENS} tokens in braces"
            raise jinja2.TemplateSyntaxError(message, 1)
        return _JINJA.parse(text)

    @functools.cached_property
    def _compiled(self) -> jinja2.Template:
        return _JINJA.from_string(self._safe)

    def _generate(self, values: Mapping[str, object]) -> Iterator[str]:
        with operations.allowance():
            yield from self._compiled.generate(values)

    def holds(self, values: Mapping[str, object]) -> bool:
        return bool(self.render(values))

    def value(self, values: Mapping[str, object]) -> object:
        """What it gives, in JSON's own types."""
        return self.render(values)


class Expression(Sandboxed):
    """One Jinja expression, without braces."""

    def _parse(self, text: str) -> nodes.Template:
        parser = Parser(_JINJA, text, state="variable")
        expression = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"`{parser.stream.current.value}` cannot follow what is before it")
        yes = nodes.Output([nodes.TemplateData("yes")])
        return nodes.Template([nodes.If(expression, [yes], [], [])]).set_lineno(1)  # type: ignore[return-value]

    @functools.cached_property
    def _assigning(self) -> jinja2.Template:
        assignment = nodes.Assign(nodes.Name("result", "store"), self._safe.body[0].test, lineno=1)
        return _JINJA.from_string(nodes.Template([assignment], lineno=1))

    def value(self, values: Mapping[str, object]) -> object:
        with operations.allowance():
            result = vars(self._assigning.make_module(dict(values)))["result"]
        for held in within([result]):
            if isinstance(held, jinja2.Undefined):
                held._fail_with_undefined_error()
        return jsonable(result)


parse = functools.lru_cache(maxsize=256)(Sandboxed)


class _Rewriter(NodeTransformer):
    def __init__(self) -> None:
        self._depth = 0

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        _check(node)
        # Python compiles at most 20 loops inside each other.
        levels = 3 if isinstance(node, nodes.For) else 1
        self._depth += levels
        if self._depth > limits.DEPTH:
            _refuse(node, f"it is nested deeper than the limit of {limits.DEPTH}")
        node = self.generic_visit(_as_filter(node) if isinstance(node, nodes.Call) else node)
        self._depth -= levels
        if isinstance(node, nodes.For):
            node.body.insert(0, nodes.ExprStmt(_paid(nodes.Const(0))).set_lineno(node.lineno))
        if isinstance(node, nodes.Getattr | nodes.Filter) or _is_lookup(node):
            # Taking one field costs the same in a value of any size, and a filter pays for itself.
            holder: Any = node
            holder.node = holder.node.node
        is_value = isinstance(node, _EXPRESSIONS) and getattr(node, "ctx", "load") == "load"
        return _paid(node) if is_value else node


def _is_lookup(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Getitem) and not isinstance(node.arg, nodes.Slice)


def _paid(value: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, "(paid)", [], [], None, None, lineno=value.lineno)


def _as_filter(call: nodes.Call) -> nodes.Filter:
    if isinstance(call.node, nodes.Getattr):
        _known(call, "method", call.node.attr, METHODS)
        name, (first, *rest) = f".{call.node.attr}()", [call.node.node, *call.args]
    elif isinstance(call.node, nodes.Name):
        _known(call, "function", call.node.name, FUNCTIONS)
        if not call.args:
            _refuse(call, f"`{call.node.name}` needs an argument")
        name, (first, *rest) = f"{call.node.name}()", call.args
    else:
        _refuse(call, "only a function or a method can be called, by its name")
    return nodes.Filter(first, name, rest, call.kwargs, None, None, lineno=call.lineno)


def _check(node: nodes.Node) -> None:
    if not isinstance(node, (*_STATEMENTS, *_PARTS, *_EXPRESSIONS)):
        _refuse(node, "a spec can use only the tags `if`, `for`, `raw` and `set name = value`")
    if isinstance(node, nodes.Pow):
        _refuse(node, "a spec cannot use `**`")
    if getattr(node, "recursive", None):
        _refuse(node, "a spec cannot use a recursive loop")
    if getattr(node, "dyn_args", None) or getattr(node, "dyn_kwargs", None):
        _refuse(node, "a spec cannot unpack arguments with `*`")
    match node:
        case nodes.Getattr(attr=name) if name.startswith("_"):
            _refuse(node, f"a spec cannot read `{name}`, which starts with `_`")
        case nodes.Name(name="self"):
            _refuse(node, "a spec cannot read `self`")
        case nodes.Const(value=int(number)) if number.bit_length() > 128:
            _refuse(node, "a number in it is too long")
        case nodes.Filter():
            _known(node, "filter", node.name, FILTERS)
        case nodes.Test():
            _known(node, "test", node.name, TESTS)


def _known(node: nodes.Node, kind: str, name: str, known: Mapping[str, object]) -> None:
    if name not in known:
        name = name[:80]
        offer = suggest(name, known)
        offer = offer if offer.endswith("?") else f"there are {', '.join(sorted(known))}"
        _refuse(node, f"a spec has no {kind} `{name}`; {offer}")


def _refuse(node: nodes.Node, reason: str) -> NoReturn:
    raise jinja2.TemplateSyntaxError(reason, node.lineno) from None
