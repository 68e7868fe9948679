"""The codec's text in a form that is the same in every process, though a set's order is not."""

from __future__ import annotations

import json
from typing import Any


def in_order(text: str) -> str:
    """It is for comparing, and cannot be read back."""
    return json.dumps(json.loads(text, object_hook=_sorted), sort_keys=True)


def _sorted(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("$") not in ("set", "frozenset"):
        return node
    return node | {key: sorted(node[key], key=json.dumps) for key in node.keys() & {"a", "v"}}
