"""Reads JSON that a person wrote, and refuses what would be read otherwise than it was meant."""

from __future__ import annotations

import json
from typing import Any, NoReturn

from railgraph.core.errors import InputError

DEEPEST = 64


def parse_json(text: str, what: str, deepest: int = DEEPEST) -> Any:
    too_deep = InputError(f"{what} is nested deeper than the limit of {deepest} levels")
    try:
        value = json.loads(text, object_pairs_hook=_unique, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        problem = f"{error.msg.removesuffix(' at')} at {line}column {error.colno}"
        raise InputError(f"{what} is not valid JSON: {problem}") from None
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {str(error).partition(';')[0]}") from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(deepest + 1):
        holders = [held for held in level if isinstance(held, dict | list)]
        if not holders:
            return value
        level = [held for one in holders for held in (one.values() if type(one) is dict else one)]
    raise too_deep


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key `{key}` appears twice")
        found[key] = value
    return found


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")
