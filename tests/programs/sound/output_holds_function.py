"""A model is asked for a record that holds an enum."""

import enum

from pydantic import BaseModel

from railgraph import (
    construct_from_module,
    node,
)


class Operation(enum.Enum):
    ADD = "add"


class Rule(BaseModel):
    apply: Operation


@node(prompt="Pick a rule.", model="fast")
def rule() -> Rule: ...


EXPECTED = {"rule": Rule}
pipeline = construct_from_module(__name__)
