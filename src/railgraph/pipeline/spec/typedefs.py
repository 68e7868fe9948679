"""The types that a spec names or defines. Their text is parsed, and never evaluated."""

from __future__ import annotations

import ast
import datetime
import decimal
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from railgraph.core import hints, source
from railgraph.core.contracts import Contract, MismatchError, brief
from railgraph.core.diagnostics import Code
from railgraph.core.errors import Failure
from railgraph.core.hints import Hint
from railgraph.core.names import suggest
from railgraph.ir.steps import NO_DEFAULT
from railgraph.pipeline.spec import limits
from railgraph.pipeline.spec.places import Place, Problems
from railgraph.pipeline.spec.shapes import REFUSED, is_whole

_CLASSES = (str, int, float, bool, list, dict, set, tuple, datetime.date, datetime.datetime)
BUILT_IN: dict[str, Hint] = {
    **{cls.__name__: cls for cls in (*_CLASSES, decimal.Decimal, Failure)},
    "Any": Any,
}
_SYNONYMS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}
_CAPITALISED = {"List": "list", "Dict": "dict", "Set": "set", "Tuple": "tuple"}
_ARITY = {"list": 1, "set": 1, "dict": 2, "Optional": 1}
_FORMS = "write one such as `str`, `list[Claim]`, `dict[str, int]`, `Literal['a']` or `int | None`."
_CONFIG = ConfigDict(arbitrary_types_allowed=True, protected_namespaces=())


@dataclass(frozen=True, slots=True)
class _Sized:
    """A type, with the size that it would have if the types in it were written out."""

    hint: Hint
    parts: int = 1
    depth: int = 1

    @classmethod
    def around(cls, hint: Hint, held: Sequence[_Sized]) -> _Sized:
        depth = max((one.depth for one in held), default=0)
        return cls(hint, 1 + sum(one.parts for one in held), 1 + depth)


class Types:
    """A type that has been reported is `Any`."""

    def __init__(
        self, given: Mapping[str, Hint], defined: Mapping[str, Any], at: Place, problems: Problems
    ) -> None:
        self._problems = problems
        self._at = at
        self.given = given
        self.defined = defined
        self._known = {name: _Sized(h) for name, h in {**_SYNONYMS, **BUILT_IN, **given}.items()}
        self._offered = [*defined, *given, *BUILT_IN]
        self._entered: list[str] = []
        for name in [name for name in defined if name in self._known]:
            message = f"the spec defines the type `{name}`, which exists already"
            problems.add(at.at(name), "duplicate-name", message, "rename it, or leave it out.")
        for name in defined:
            self._named(name, at.at(name))

    def __contains__(self, name: str) -> bool:
        return name in self._known or name == "None"

    def of(self, written: Any, at: Place, owner: str = "") -> Hint:
        """The type that a text means, or a new one with these fields, named after its owner."""
        name = "".join(word[:1].upper() + word[1:] for word in re.split("[-_ ]", owner))
        return self._define(name, written, at).hint

    def field(self, written: Any, at: Place) -> tuple[Hint, Any]:
        """The type and the default of a field or an input."""
        sized, default = self._field(written, at)
        return sized.hint, default

    def _refuse(self, at: Place, message: str, hint: str, code: Code = "unknown-type") -> _Sized:
        self._problems.add(at, code, message, hint)
        return _Sized(Any)

    def _named(self, name: str, at: Place) -> _Sized:
        if name in self._known:
            return self._known[name]
        if name in self._entered:
            ring = " holds ".join([*self._entered[self._entered.index(name) :], name])
            return self._refuse(at, f"a type holds itself: {ring}", "use a list of flat items.")
        if name not in self.defined:
            hint = suggest(name, self._offered, "define it under `types`, or use one of")
            return self._refuse(at, f"there is no type `{name}`", hint)
        self._check(_Sized(Any, depth=len(self._entered)), at)
        self._entered.append(name)
        self._known[name] = self._define(name, self.defined[name], self._at.at(name))
        self._entered.pop()
        return self._known[name]

    def _define(self, name: str, written: Any, at: Place) -> _Sized:
        if isinstance(written, dict):
            return self._record(name, written, at)
        if not is_whole(written):
            return _Sized(Any)
        if isinstance(written, list):
            if len(written) == 1 and (written[0] in self or written[0] in self.defined):
                message = f"`{at.path}` would be the one choice {written[0]!r}"
                return self._refuse(at, message, f"for a list, write `list[{written[0]}]`.")
            return self._check(_literal(written), at)
        try:
            tree = source.parse(written.strip(), mode="eval").body
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            return self._refuse(at, f"{brief(written, 70)} is no type", _FORMS)
        return self._check(self._parsed(tree, at, len(self._entered)), at)

    def _check(self, sized: _Sized, at: Place) -> _Sized:
        if sized.parts > limits.TYPE_PARTS or sized.depth > limits.TYPE_DEPTH:
            message = (
                f"with the types in it written out, this one is over the limit of "
                f"{limits.TYPE_PARTS} parts or {limits.TYPE_DEPTH} levels"
            )
            self._problems.stop(at, "over-limit", message, "use a smaller type.")
        return sized

    def _parsed(self, tree: ast.expr, at: Place, depth: int) -> _Sized:
        self._check(_Sized(Any, depth=depth), at)
        match tree:
            case ast.Constant(value=None):
                return _Sized(hints.NoneType)
            case ast.Name():
                return self._named(tree.id, at)
            case ast.BinOp(op=ast.BitOr()):
                held = [self._parsed(side, at, depth + 1) for side in (tree.left, tree.right)]
                return _Sized.around(hints.union(one.hint for one in held), held)
            case ast.Subscript(value=ast.Name(id=head), slice=inner):
                arguments = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                if made := self._generic(head, arguments, at, depth + 1):
                    return made
        return self._refuse(at, f"{brief(at.item.value, 70)} is no type", _FORMS)

    def _generic(self, head: str, given: list[ast.expr], at: Place, depth: int) -> _Sized | None:
        head = _CAPITALISED.get(head, head)
        if head == "Literal":
            try:
                values = [ast.literal_eval(one) for one in given]
            except (ValueError, TypeError):
                return None
            is_plain = all(type(value) in (str, int, bool, type(None)) for value in values)
            return _literal(values) if values and is_plain else None
        if not given or (head not in ("tuple", "Union") and _ARITY.get(head) != len(given)):
            return None
        last = given[-1]
        is_open = head == "tuple" and len(given) == 2 and getattr(last, "value", None) is Ellipsis
        held = [self._parsed(one, at, depth) for one in (given[:1] if is_open else given)]
        inner = [one.hint for one in held]
        if head in ("Optional", "Union"):
            nothing = [hints.NoneType] if head == "Optional" else []
            return _Sized.around(hints.union([*inner, *nothing]), held)
        return _Sized.around(hints.generic(BUILT_IN[head], *inner, *[...] * is_open), held)

    def _record(self, name: str, written: Mapping[str, Any], at: Place) -> _Sized:
        fields: dict[str, Any] = {}
        held = []
        for key, field in written.items():
            sized, default = self._field(field, at.at(key))
            if key == "Config" or key in dir(BaseModel):
                message = f"pydantic reserves the name `{key}`, so no field can have it"
                self._refuse(at.at(key), message, f"rename it, say to `{key}_value`.", "bad-name")
                continue
            note = field.get("description") if isinstance(field, dict) else None
            value: Any = ... if default is NO_DEFAULT else default
            fields[key] = (sized.hint, Field(value, description=None if note is REFUSED else note))
            held.append(sized)
        self._check(_Sized.around(Any, held), at)
        # A checkpoint names a value's class, and imports it by that name: this one finds nothing.
        model = create_model(name, __config__=_CONFIG, __module__="<spec>", **fields)
        return _Sized.around(model, held)

    def _field(self, written: Any, at: Place) -> tuple[_Sized, Any]:
        if not isinstance(written, dict):
            return self._define("", written, at), NO_DEFAULT
        sized = self._define("", written["type"], at.at("type"))
        if "default" not in written or not is_whole(written["default"]):
            return sized, NO_DEFAULT
        at = at.at("default")
        if sized.hint is str and written["default"] is not None:
            written["default"] = at.item.spelling or written["default"]
        try:
            return sized, Contract(sized.hint).coerce(written["default"])
        except MismatchError as error:
            if written["default"] is None:  # a model fills the keys that it leaves out with null
                del written["default"]
                return sized, NO_DEFAULT
            message = f"the default is no `{hints.show(sized.hint)}`: {error}"
            self._refuse(at, message, "change the default, or the type.", "type-mismatch")
            return sized, NO_DEFAULT


def _literal(values: Sequence[object]) -> _Sized:
    literal: Any = Literal
    return _Sized(literal[tuple(values)], len(values))
