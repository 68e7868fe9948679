"""The types and functions that the specs in these tests may name."""

import pytest
from pydantic import BaseModel

from railgraph import CompileError, load_spec
from railgraph.ir.printer import to_text


class Claim(BaseModel):
    label: str
    weight: int


def words(text: str) -> list[str]:
    return text.split()


def shout(text: str) -> str:
    return text.upper()


def grow(text: str) -> str:
    return text + "!"


def size(value: object) -> int:
    return len(str(value))


def longest(variants: list[str]) -> str:
    return max(variants, key=len)


def first(variants):
    return variants[0]


def is_long(value: object) -> bool:
    return len(str(value)) > 5


FUNCTIONS = [words, shout, grow, size, longest, first, is_long]


def load(*nodes, **keys):
    return load_spec({"name": "p", **keys, "nodes": list(nodes)}, [Claim], FUNCTIONS)


def refusal(*args, **kwargs):
    """The diagnostics of a spec that must not load."""
    with pytest.raises(CompileError) as caught:
        load_spec(*args, **{"types": [Claim], "functions": FUNCTIONS, **kwargs})
    return caught.value.diagnostics


def printed(pipeline):
    return to_text(pipeline._lower(None)[0])
