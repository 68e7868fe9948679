"""Checks what a person writes in answer to the gate's questions."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable
from typing import Any

from railgraph.core import hints
from railgraph.core.contracts import MismatchError
from railgraph.core.values import as_text, jsonable, within
from railgraph.tools.specs import ToolSpec


def editor_name(gate: str, kind: str, tool: ToolSpec) -> str:
    """A second line is handed to the editor, which makes a found tool again from it."""
    if tool.found_by is None:
        return f"{gate} {kind} {tool.name}"
    search, found = tool.found_by
    return f"{gate} {kind} {search}\n{json.dumps(found)}"


def editors(gate: str, tools: Iterable[ToolSpec]) -> dict[str, Callable[..., Any]]:
    """What checks an `Edit` of each question that the gate with this name may ask."""
    return {
        editor_name(gate, kind, tool): functools.partial(_edit, check, tool)
        for tool in tools
        for kind, check in (("approval", _arguments), ("in_doubt", _result))
    }


def _edit(
    check: Callable[[ToolSpec, Any], Any], tool: ToolSpec, value: Any, found: str = ""
) -> Any:
    return check(
        tool.catalogue.tool(json.loads(found)) if tool.catalogue and found else tool, value
    )


def _arguments(tool: ToolSpec, value: Any) -> Any:
    parsed = tool.parsed(given := jsonable(value))
    for name, held in value.items() if isinstance(value, dict) else ():
        has_record = any(hints.is_record(type(one)) for one in within([held]))
        if has_record and jsonable(parsed.get(name)) != given[name]:
            raise MismatchError(f"{name}: its validators would change it again; give plain JSON")
    return given


def _result(tool: ToolSpec, value: Any) -> Any:
    return as_text(tool.output.edit(value) if tool.output else value)
