"""Finds the final answer in a reply that may also hold reasoning, code fences and prose."""

from __future__ import annotations

import json
import re
from typing import Any, NoReturn

from railgraph.core.contracts import MismatchError

_TAG = "think|thinking|reasoning"
_LEADING_THOUGHTS = re.compile(rf"(?:\s*<({_TAG})>.*?</\1>)+\s*", re.DOTALL)
_LANDMARK = re.compile(
    rf"<(?P<opening>{_TAG})>|(?P<closing></(?:{_TAG})>)"
    r"|(?P<fence>```(?:[A-Za-z]\w*(?=[\s{\[]))?\s*)"
    # A bracket inside a sentence is more often a citation than an answer.
    r"""|(?P<bare>\{(?=\s*["'])|^[ \t]*\[(?=\s*[-\d"{\[\]]|true|false|null)|\[(?=\s*["{]))""",
    re.MULTILINE,
)
_FENCE_END = re.compile(r"\s*(?:```|\Z)")
_LINE_END = re.compile(r"[ \t\r.]*$", re.MULTILINE)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


# Not strict, because a raw line break inside a string has only one meaning.
_DECODER = json.JSONDecoder(parse_constant=_no_constant, strict=False)


def without_thinking(text: str) -> str:
    thoughts = _LEADING_THOUGHTS.match(text)
    return text[thoughts.end() :] if thoughts else text


def final_json(text: str) -> Any:
    """The one JSON value that `text` gives as its answer. Nothing is guessed or completed."""
    for whole in (text, without_thinking(text)):
        try:
            return _DECODER.decode(whole)
        except (ValueError, RecursionError):
            continue
    fenced, bare = _candidates(without_thinking(text))
    found = fenced or bare
    if not found:
        raise MismatchError("the reply holds no JSON")
    for candidate in found:
        if isinstance(candidate, Exception):
            raise MismatchError(f"the reply is not valid JSON: {candidate}")
    if any(candidate != found[0] for candidate in found):
        raise MismatchError("the reply holds several different JSON values, and must hold one")
    return found[0]


def _candidates(text: str) -> tuple[list[Any], list[Any]]:
    """The values inside fences and outside them. One that is malformed appears as its error.

    One pass reads tags and values alike, so a tag or a fence inside a JSON string is only text.
    """
    fenced: list[Any] = []
    bare: list[Any] = []
    position = 0
    while mark := _LANDMARK.search(text, position):
        position = mark.end()
        if mark["opening"]:
            position = text.find(f"</{mark['opening']}>", position)
            if position < 0:
                return [], []
        elif mark["closing"]:  # some chat templates write the opening tag themselves
            fenced, bare = [], []
        elif mark["fence"]:
            value, end = _value_at(text, position)
            if isinstance(value, Exception):
                if text.startswith(("{", "["), position):
                    fenced.append(value)
                    position = end
            elif closed := _FENCE_END.match(text, end):
                fenced.append(value)
                position = closed.end()
        else:
            value, position = _value_at(text, position - 1)
            if not isinstance(value, list) or _LINE_END.match(text, position):
                bare.append(value)
    return fenced, bare


def _value_at(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        return error, max(error.pos, start + 1)
    except (ValueError, RecursionError) as error:
        return error, len(text)
