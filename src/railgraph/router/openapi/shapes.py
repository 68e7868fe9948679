"""Says what a schema describes, looking through its `$ref`s, `allOf`s and unions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from railgraph.router.openapi.documents import Document
from railgraph.router.openapi.values import Node, UnsupportedError, as_list, as_node, is_true

_BESIDE_REF = {"$ref", "description", "default", "deprecated", "nullable", "readOnly", "writeOnly"}
_TYPES = {"string", "integer", "number", "boolean", "array", "object", "null"}


def types_of(node: Node) -> list[str]:
    """The JSON types that a schema itself names. One that is unknown allows every type."""
    named = ["null" if one is None else str(one).lower() for one in as_list(node.get("type"))]
    return list(dict.fromkeys(named)) if _TYPES.issuperset(named) else []


def is_binary(node: Node) -> bool:
    is_raw = "contentMediaType" in node and "contentEncoding" not in node
    is_named = "binary" in (node.get("format"), node.get("type")) or node.get("type") == "file"
    return (is_raw or is_named) and set(types_of(node)) <= {"string", "null"}


def is_null(schema: object) -> bool:
    """Whether a branch of a union stands for null, as a lone `nullable` does in OpenAPI 3.0."""
    node = as_node(schema)
    is_lone = is_true(node.get("nullable")) and node.keys() <= {"nullable", "description"}
    return is_lone or types_of(node) == ["null"]


def branches_of(node: Node) -> list[Any]:
    return [*as_list(node.get("anyOf")), *as_list(node.get("oneOf"))]


def required_by(node: Node) -> list[str]:
    listed = node["required"] if isinstance(node.get("required"), list) else []
    properties = as_node(node.get("properties")).items()
    marked = [name for name, one in properties if is_true(as_node(one).get("required"))]
    return list(dict.fromkeys([*map(str, listed), *marked]))


def is_closed(node: Node) -> bool:
    return node.get("additionalProperties") in (False, "false")


def properties_of(parts: Iterable[Node]) -> dict[str, list[Any]]:
    """Each property's schemas. A name that is only required has none."""
    found: dict[str, list[Any]] = {}
    for part in parts:
        for name, schema in as_node(part.get("properties")).items():
            found.setdefault(name, []).append(schema)
        for name in required_by(part):
            found.setdefault(name, [])
    return found


class Shapes:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._known: dict[tuple[int, bool], tuple[object, list[Node]]] = {}

    def own(self, schema: object) -> Node:
        """A schema's keywords. OpenAPI 3.0 ignores the constraints that stand beside a `$ref`."""
        node = as_node(schema)
        if self.document.is_3_0 and len(node) > 1 and isinstance(node.get("$ref"), str):
            return {key: value for key, value in node.items() if key in _BESIDE_REF}
        return node

    def parts(self, schema: object) -> list[Node]:
        """The schemas that all hold for a value, unless it is null."""
        return self._gather(schema, with_branches=False)

    def reach(self, *schemas: object) -> list[Node]:
        """The schemas that may hold for a value: the parts, and those of each branch."""
        return [part for one in schemas for part in self._gather(one, with_branches=True)]

    def types(self, *schemas: object) -> set[str]:
        return {name for part in self.reach(*schemas) for name in types_of(part)}

    def marked(self, schema: object, mark: str) -> frozenset[str]:
        """The properties that are `readOnly`, or `writeOnly`."""
        declared = properties_of(self.parts(schema)).items()
        return frozenset(n for n, found in declared if any(self.has(one, mark) for one in found))

    def has(self, schema: object, mark: str) -> bool:
        return any(is_true(part.get(mark)) for part in self.parts(schema))

    def tidied(self, value: Any, schemas: list[Any], *, drops_read_only: bool = False) -> Any:
        """`value` with 1 for 1.0 where an integer is meant, since typed servers refuse 1.0."""
        if isinstance(value, float) and value.is_integer():
            types = self.types(*schemas)
            return int(value) if "integer" in types and "number" not in types else value
        if not isinstance(value, list | dict) or not (reach := self.reach(*schemas)):
            return value
        if isinstance(value, list):
            items = [part["items"] for part in reach if "items" in part]
            return [self.tidied(one, items, drops_read_only=drops_read_only) for one in value]
        declared = properties_of(reach)
        others = [part["additionalProperties"] for part in reach if "additionalProperties" in part]
        dropped = self.read_only(*schemas) if drops_read_only else ()
        return {
            name: self.tidied(held, declared.get(name, others), drops_read_only=drops_read_only)
            for name, held in value.items()
            if name not in dropped
        }

    def read_only(self, *schemas: object) -> set[str]:
        """The properties that no branch lets a request set."""
        declared = properties_of(self.reach(*schemas)).items()
        names = {
            n for n, found in declared if found and all(self.has(s, "readOnly") for s in found)
        }
        return names.union(*(self.marked(one, "readOnly") for one in schemas))

    def _gather(self, schema: object, with_branches: bool) -> list[Node]:
        if (key := (id(schema), with_branches)) in self._known:
            return self._known[key][1]
        found: dict[int, Node] = {}

        def visit(one: object, within: tuple[int, ...]) -> None:
            if id(one) in within:
                raise UnsupportedError("a schema is made of itself, through `$ref` or `allOf`")
            if id(one) in found or not isinstance(one, dict):
                return
            node = found[id(one)] = self.own(one)
            if isinstance(ref := node.get("$ref"), str):
                visit(self.document.at(ref), (*within, id(one)))
            for member in as_list(node.get("allOf")):
                visit(member, (*within, id(one)))
            branches = [branch for branch in branches_of(node) if not is_null(branch)]
            for branch in branches if with_branches or len(branches) == 1 else ():
                visit(branch, ())

        visit(schema, ())
        # The schema is kept too, so that its id is not given to another object.
        self._known[key] = (schema, parts := list(found.values()))
        return parts
