"""Lays an operation's parameters and body out as one flat object of arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from railgraph.core.contracts import MismatchError
from railgraph.router.openapi.bodies import Body
from railgraph.router.openapi.parameters import Parameter
from railgraph.router.openapi.shapes import (
    Shapes,
    branches_of,
    is_closed,
    is_null,
    properties_of,
    required_by,
    types_of,
)
from railgraph.router.openapi.values import READS, Node, as_node
from railgraph.tools.specs import Arguments

NO_BODY: Any = object()

_OF_THE_WHOLE = {"not", "if", "enum", "const", "minProperties", "maxProperties", "propertyNames"}
_OF_THE_WHOLE |= {"patternProperties", "dependentRequired", "dependentSchemas"}


class Signature:
    """A name that is taken gets its place as a prefix: `id` in the path, then `body_id`."""

    def __init__(
        self,
        method: str,
        template: str,
        parameters: Sequence[Parameter],
        body: Body | None,
        shapes: Shapes,
    ) -> None:
        self._method, self._body, self._shapes = method, body, shapes
        schema = body.schema if body else None
        self._parts, self._reach = shapes.parts(schema), shapes.reach(schema)
        self._declared = properties_of(self._reach)
        self._read_only = shapes.read_only(schema)
        self._needed = [n for part in self._parts for n in required_by(part)]
        self._needed = [n for n in dict.fromkeys(self._needed) if n not in self._read_only]
        # One `id` serves both the path and a body that requires it. But in a POST to
        # /users/{id}/pets, the body's is another thing's.
        self._shared = [
            n for n in self._needed if method != "POST" or template.endswith(f"{{{n}}}")
        ]
        self._is_object = shapes.types(schema) - {"null"} == {"object"}
        self._is_flat = self._is_plain_object()
        self._extra = self._extra_properties()
        self._taken = {*(one.name for one in parameters), *self._declared}
        self.parameters: dict[str, Parameter] = {}
        for one in parameters:
            self.parameters[self._free(one.name, one.place)] = one
        self._whole = self._free("body", "request")
        self._fields = {self._free(name, "body"): name for name in self._declared}
        self._argument = {name: argument for argument, name in self._fields.items()}

    def schema(self) -> Node:
        """The schema of the arguments, still in the document's own dialect."""
        properties = {name: one.schema for name, one in self.parameters.items()}
        required = [name for name, one in self.parameters.items() if one.is_required]
        out: Node = {"type": "object", "properties": properties, "additionalProperties": False}
        if self._body and self._is_flat:
            fields = {a: n for a, n in self._fields.items() if n not in self._read_only}
            for argument, name in fields.items():
                found = self._declared[name]
                properties[argument] = found[0] if len(found) == 1 else {"allOf": found}
            needed = [self._argument[name] for name in self._needed]
            if self._body.is_required:
                required += needed
            elif needed:
                out["dependentRequired"] = dict.fromkeys(fields, needed)
            out["additionalProperties"] = self._extra
        elif self._body:
            properties[self._whole] = self._body.schema
            required += [self._whole] if self._body.is_required and not self._may_be_empty else []
        return out | {"required": required}

    def descriptions(self) -> dict[str, Any]:
        """What the document says of an argument outside its schema."""
        whole = {self._whole: self._body.description} if self._body and not self._is_flat else {}
        return {name: one.description for name, one in self.parameters.items()} | whole

    def canonical(self, given: Arguments) -> Arguments:
        """The arguments in the form of the schema. What is unclear is left for `parse`."""
        if self._body is None:
            return dict(given)
        own = {name: value for name, value in given.items() if name in self.parameters}
        rest = {name: value for name, value in given.items() if name not in own}
        body = rest.pop(self._whole) if self._is_wrapped(rest) else NO_BODY
        stray = {n: v for n, v in rest.items() if n not in self._fields and self._extra is False}
        own |= stray  # left in sight, for the schema to refuse by name
        loose = {self._fields.get(n, n): value for n, value in rest.items() if n not in stray}
        if loose or (body is not NO_BODY and self._is_flat):
            body = {} if body is NO_BODY else body
            if not isinstance(body, dict) or body.keys() & loose.keys():
                return dict(given)
            body = body | loose
        # If nothing else is given, read-only fields stay, for `check` to refuse.
        drops = self._method in ("PUT", "PATCH") and not (
            isinstance(body, dict) and body.keys() <= self._read_only
        )
        if isinstance(body, dict) or (body is NO_BODY and self._body.is_required):
            shared = {name: own[name] for name in self._shared if name in own}
            body = shared | body if isinstance(body, dict) else shared or NO_BODY
        if body is NO_BODY:
            return own
        if drops:  # what was fetched can be changed and put back
            try:
                body = self._shapes.tidied(body, [self._body.schema], drops_read_only=True)
            except RecursionError:
                return dict(given)
        if not self._is_flat:
            return own | {self._whole: body}
        if any(name not in self._argument and name in self.parameters for name in body):
            return dict(given)
        return own | {self._argument.get(name, name): value for name, value in body.items()}

    def check(self, arguments: Arguments) -> None:
        """Refuse what the schema lets through, or refuses without saying why."""
        if self._is_flat:
            fixed = [name for name in arguments if self._fields.get(name) in self._read_only]
        else:
            fixed = [n for n in as_node(arguments.get(self._whole)) if n in self._read_only]
        if fixed:
            raise MismatchError("; ".join(f"{n}: it is read-only, so leave it out" for n in fixed))
        if self._is_flat and self._is_wrapped(arguments):
            problem = "it must be an object that repeats no argument and holds no parameter"
            raise MismatchError(f"{self._whole}: {problem}")

    def body_of(self, arguments: Arguments) -> Any:
        if self._body is None:
            return NO_BODY
        empty = {} if self._body.is_required and self._method not in READS else NO_BODY
        if not self._is_flat:
            return arguments.get(self._whole, empty)
        rest = ((name, value) for name, value in arguments.items() if name not in self.parameters)
        return {self._fields.get(name, name): value for name, value in rest} or empty

    @property
    def _may_be_empty(self) -> bool:
        needs = any(required_by(part) or part.get("minProperties") for part in self._reach)
        return self._is_object and not needs

    def _free(self, name: str, place: str) -> str:
        if name not in self.parameters:
            return name
        while name in self._taken:
            name = f"{place}_{name}"
        self._taken.add(name)
        return name

    def _is_wrapped(self, given: Arguments) -> bool:
        """Whether `body` is the whole body, and not a property of that name."""
        if self._whole not in given or self._whole not in self._fields:
            return self._whole in given
        value = given[self._whole]
        if not isinstance(value, dict):
            return False
        types = self._shapes.types(*self._declared[self._fields[self._whole]])
        is_alone = not self._is_flat and given.keys() <= {self._whole, *self.parameters}
        return is_alone or (bool(types) and "object" not in types)

    def _is_plain_object(self) -> bool:
        for part in self._parts:
            is_union = sum(not is_null(branch) for branch in branches_of(part)) > 1
            if is_union or part.keys() & _OF_THE_WHOLE or set(types_of(part)) - {"object", "null"}:
                return False
        return bool(self._declared) or any(map(is_closed, self._parts))

    def _extra_properties(self) -> Any:
        """The schema of the properties that the body allows without naming them, or `False`."""
        if any(map(is_closed, self._parts)):
            return False
        for part in self._reach:
            if part.get("additionalProperties") is not None and not is_closed(part):
                return part["additionalProperties"]
        # A discriminator with no list of branches stands for subtypes, which add properties.
        has_subtypes = self._is_flat and any("discriminator" in part for part in self._parts[:2])
        is_free = self._is_object and not self._declared
        return has_subtypes or is_free or any("patternProperties" in part for part in self._reach)
