"""A model is asked for a record that holds a function."""

import enum
from collections.abc import Callable

from pydantic import BaseModel

from railgraph import (
    construct_from_module,
    node,
)


class Operation(enum.Enum):
    ADD = "add"


class Rule(BaseModel):
    apply: Callable[[int], int]


@node(prompt="Pick a rule.", model="fast")
def rule() -> Rule: ...  # error: unsupported-output


pipeline = construct_from_module(__name__)
