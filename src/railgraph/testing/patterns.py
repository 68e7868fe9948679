"""Makes up a string that a regular expression matches."""

from __future__ import annotations

import importlib
import random
import re
import string
from typing import Any

# The standard library's parser of regular expressions has no public name.
_parser = importlib.import_module("re._parser")

_ALPHABET = string.ascii_letters + string.digits + string.punctuation + " "
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
# pydantic's patterns are Rust's, which has these classes where Python's has none.
_UNICODE_CLASSES = {"Lu": "A-Z", "Ll": "a-z", "L": "a-zA-Z", "N": "0-9", "Nd": "0-9"}


def matching(pattern: str, chance: random.Random, least: int = 0) -> str:
    """A likely match, near `least` characters or more. Assertions are ignored, so check it."""
    for name, members in _UNICODE_CLASSES.items():
        escape = re.escape(rf"\p{{{name}}}")
        pattern = re.sub(rf"{escape}(?=[^\[\]]*\])", members, pattern)
        pattern = re.sub(escape, f"[{members}]", pattern)
    try:
        return _spell(_parser.parse(pattern), chance, least, {})
    except re.error:
        return ""


def _spell(parts: Any, chance: random.Random, least: int, groups: dict[int, str]) -> str:
    text = ""
    for operation, argument in parts:
        match operation.name:
            case "LITERAL":
                text += chr(argument)
            case "ANY" | "NOT_LITERAL":
                text += chance.choice([c for c in string.ascii_lowercase if ord(c) != argument])
            case "IN":
                text += _member(argument, chance)
            case "BRANCH":
                text += _spell(chance.choice(argument[1]), chance, least, groups)
            case "SUBPATTERN":
                groups[argument[0]] = _spell(argument[3], chance, least, groups)
                text += groups[argument[0]]
            case "GROUPREF":
                text += groups.get(argument, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                low, high, repeated = argument
                times = max(low, min(high, chance.choice([least, 0]) + chance.randint(0, 5)))
                text += "".join(_spell(repeated, chance, 0, groups) for _ in range(times))
    return text


def _member(items: Any, chance: random.Random) -> str:
    found: list[str] = []
    for operation, argument in items:
        if operation.name == "LITERAL":
            found.append(chr(argument))
        elif operation.name == "RANGE":
            found += map(chr, range(argument[0], min(argument[1], argument[0] + 255) + 1))
        elif operation.name == "CATEGORY":
            test, negated = _CATEGORIES[argument.name.rpartition("_")[2]], "NOT" in argument.name
            found += [c for c in _ALPHABET if bool(re.match(test, c)) != negated]
    if items[0][0].name == "NEGATE":
        found = [c for c in _ALPHABET if c not in found]
    return chance.choice(found or ["é"])
