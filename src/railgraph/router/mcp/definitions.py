"""Reads what a server says of a tool: whether it can be called, with what, and to what effect."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from jsonschema import Draft202012Validator, SchemaError, validators
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp_types.methods import validate_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from railgraph.core.values import within
from railgraph.router.mcp.failures import first_problem
from railgraph.router.outlines import target_of
from railgraph.tools.declaring import ToolEffect
from railgraph.tools.schemas import Schema

Json: TypeAlias = dict[str, Any]

_PAGE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
_WRAPPER = {"type", "properties", "required", "title", "$defs"}
_WRAPPER_TITLE = re.compile(r"([a-z_]\w*Output)?")


def protocol_problem(tool: Any, version: str) -> str | None:
    try:
        validate_server_result("tools/list", version, _PAGE | {"tools": [tool]})
    except ValidationError as error:
        return f"its definition is malformed: {first_problem(error).removeprefix('tools.0.')}"
    if version in MODERN_PROTOCOL_VERSIONS:
        return find_invalid_x_mcp_header(tool["inputSchema"])
    return None


def problem_of(tool: Any, version: str) -> str | None:
    """Why this entry of a list cannot be called, if it cannot."""
    if problem := protocol_problem(tool, version):
        return problem
    if not tool["name"]:
        return "it has no name"
    if isinstance(how := tool.get("execution"), dict) and how.get("taskSupport") == "required":
        return "it can only be run as an MCP task"
    for side in ("input", "output"):
        if problem := _schema_problem(tool.get(f"{side}Schema") or {}):
            return f"its {side} schema {problem}"
    return None


def _schema_problem(schema: Schema) -> str | None:
    try:
        kind: Any = validators.validator_for(schema, default=Draft202012Validator)
        kind.check_schema(schema, format_checker=None)
        names_only(schema)
    except SchemaError as error:
        return f"is not valid: {error.message}"
    except (TypeError, AttributeError):  # in a part that its dialect does not check
        return "is not valid"
    except RecursionError:
        return "is nested too deeply"
    for ref in (held.get("$ref") for held in within([schema]) if isinstance(held, dict)):
        if isinstance(ref, str) and not ref.startswith("#"):
            return f"refers to {ref}, which is never fetched"
    return None


def hints_of(tool: Json) -> list[str]:
    hints = tool.get("annotations") or {}
    return [
        one for one in ("readOnly", "destructive", "idempotent") if hints.get(f"{one}Hint") is True
    ]


def effect_of(tool: Json, trust_hints: bool) -> ToolEffect:
    """A hint that asks for more care is always believed."""
    if "destructive" in (hints := hints_of(tool)):
        return "destructive"
    return "read" if trust_hints and "readOnly" in hints else "write"


def terms_of(tool: Json) -> dict[str, str]:
    """What a call relies on. It is compared as JSON, in which `true` is not `1`."""
    schemas = {f"{side} schema": tool.get(f"{side}Schema") for side in ("input", "output")}
    terms = schemas | {"hints": hints_of(tool)}
    return {name: json.dumps(term, sort_keys=True) for name, term in terms.items()}


def names_only(schema: Schema) -> Schema:
    """A schema that refuses the arguments that this one neither names nor expressly allows."""
    parts = list(_parts(schema, schema, set()))
    extras = ("additionalProperties", "unevaluatedProperties")
    if any(part.get(keyword, False) is not False for part in parts for keyword in extras):
        return {}
    names = [name for p in parts for name in (*p.get("properties", ()), *p.get("required", ()))]
    patterns = [pattern for part in parts for pattern in part.get("patternProperties", ())]
    guard = {"properties": dict.fromkeys(names, True), "additionalProperties": False}
    return guard | ({"patternProperties": dict.fromkeys(patterns, True)} if patterns else {})


def _parts(schema: Any, root: Schema, seen: set[int]) -> Iterator[Schema]:
    """The schemas that describe the same object as this one."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    inner = [one for keyword in ("allOf", "anyOf", "oneOf") for one in schema.get(keyword, ())]
    inner += [schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values()]
    if "$ref" in schema:
        inner.append(target_of(schema["$ref"], root))
    for one in inner:
        yield from _parts(one, root, seen)


def unwrapped(schema: Schema | None) -> Schema | None:
    """The schema inside the `{"result": ...}` that Python servers put around other values."""
    if not schema or not list(schema.get("properties", ())) == schema.get("required") == ["result"]:
        return None
    # A tool's own record with that one field has the name of its class as a title.
    is_bare = schema.keys() <= _WRAPPER and _WRAPPER_TITLE.fullmatch(schema.get("title", ""))
    inner = schema["properties"]["result"]
    if not (is_bare or schema.get("x-fastmcp-wrap-result")) or not isinstance(inner, dict):
        return None
    return inner | ({"$defs": schema["$defs"]} if "$defs" in schema else {})
