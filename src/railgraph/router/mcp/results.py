"""Turns a server's answer to a call into data, and keeps credentials out of what it sends."""

from __future__ import annotations

import json
from typing import Any

from railgraph.core.errors import ToolError
from railgraph.core.secrets import redact
from railgraph.router.mcp.failures import TOO_LARGE
from railgraph.router.mcp.targets import Target

_PROSE = ("description", "title", "default", "examples")


def data_of(result: dict[str, Any], target: Target, most: int, *, is_wrapped: bool) -> Any:
    if len(json.dumps(result, ensure_ascii=False, separators=(",", ":")).encode()) > most:
        raise ToolError(f"{target.label} {TOO_LARGE}", may_have_run=True)
    if result.get("resultType") == "input_required":
        raise ToolError(f"{target.label} asks for input during the call, which is not supported")
    data, blocks = result.get("structuredContent"), result.get("content", [])
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    if result.get("isError"):
        said = "\n".join(texts) or (
            json.dumps(data) if data else "the tool failed, and gave no reason"
        )
        raise ToolError(redact(said, target.secrets))
    if is_wrapped and isinstance(data, dict) and "result" in data:
        data = data["result"]
    elif data is None and blocks:
        data = texts[0] if len(texts) == len(blocks) == 1 else blocks
    return scrubbed(data, target.secrets)


def scrubbed(value: Any, secrets: tuple[str, ...], *, is_schema: bool = False) -> Any:
    """JSON without credentials. Of a schema only the prose changes, so that it still fits."""

    def walk(held: Any, is_kept: bool) -> Any:
        if isinstance(held, dict):
            return {walk(k, is_kept): walk(v, is_kept and k not in _PROSE) for k, v in held.items()}
        if isinstance(held, list):
            return [walk(one, is_kept) for one in held]
        return redact(held, secrets) if isinstance(held, str) and not is_kept else held

    # One search of the whole is far quicker than one of each string, and seldom finds anything.
    text, escaped = json.dumps(value), (json.dumps(secret)[1:-1] for secret in secrets)
    return value if redact(text, escaped) == text else walk(value, is_schema)
