"""The nodes that write to a machine's state."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError
from railgraph.core.handles import Handle
from railgraph.core.names import bare_text
from railgraph.core.source import Source
from railgraph.pipeline.parts import Home, part_of

Named = str | Handle[Any]
"""A node, or its name."""
Fields = str | Sequence[str]


class BaseNode(Handle[Any]):
    def __init__(self, name: str, frame: FrameType) -> None:
        if not isinstance(name, str):
            raise ConfigError(f"a {type(self).__name__} takes its name first, not {brief(name)}")
        self.name = bare_text(name)
        self._source, self._home = Source.of_frame(frame), Home.of_frame(frame)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Handler(BaseNode):
    """Runs `fn` on a copy of the state. It returns the fields to write, or a `Propose`.

    `fn` may also take `idempotency_key`, and parameters that are marked `FromContext`.
    """

    def __init__(self, name: str, fn: str | Callable[..., object], *, writes: Fields = ()) -> None:
        super().__init__(name, sys._getframe(1))
        self.fn, self.writes = fn, names_in(writes, "writes")


class SchemaNode(BaseNode):
    """Asks a model for a value of type `outputs`, which goes to the field `writes`.

    With a list for `writes`, each field takes the output's field of that name. The prompt may
    name fields, or `state`. One that names none is followed by `inputs`, by default all fields.
    """

    tools: Sequence[object] = ()

    def __init__(
        self,
        name: str,
        *,
        prompt: str | Path,
        outputs: object = None,
        model: object = None,
        writes: Fields | None = None,
        inputs: Fields | None = None,
    ) -> None:
        super().__init__(name, sys._getframe(1))
        self.prompt, self.outputs, self.model = prompt, outputs, model
        self.writes = _one_or_many(writes, "writes")
        self.inputs = None if inputs is None else names_in(inputs, "inputs")


class ReasoningNode(SchemaNode):
    """A `SchemaNode` whose model may first call these `tools`, which only read."""

    def __init__(
        self,
        name: str,
        *,
        prompt: str | Path,
        tools: Sequence[object] = (),
        outputs: object = None,
        model: object = None,
        writes: Fields | None = None,
        inputs: Fields | None = None,
    ) -> None:
        super().__init__(
            name, prompt=prompt, outputs=outputs, model=model, writes=writes, inputs=inputs
        )
        BaseNode.__init__(self, name, sys._getframe(1))
        if not isinstance(tools, list | tuple):
            raise ConfigError(f"tools= is a list, even of one; it cannot be {brief(tools)}")
        self.tools = tuple(tools)


class PipelineNode(BaseNode):
    """Runs a pipeline or an agent, whose output is written as that of a `SchemaNode` is.

    Its inputs are the fields of their names. `inputs` maps any others to fields, or says what an
    agent's task, or a pipeline's sole input, is: one field's value, or a dict of a list's fields.
    """

    def __init__(
        self,
        name: str,
        pipeline: object,
        *,
        writes: Fields | None = None,
        inputs: Fields | Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name, sys._getframe(1))
        if (part := part_of(pipeline)) is None:
            raise ConfigError(
                f"`{name}` takes a Construct, a ForwardConstruct, a node or an agent, and not "
                f"{brief(pipeline)}"
            )
        self.pipeline, self.writes = part, _one_or_many(writes, "writes")
        self.inputs = inputs if isinstance(inputs, Mapping) else _one_or_many(inputs, "inputs")
        self._given = pipeline


def names_in(given: object, option: str) -> tuple[str, ...]:
    names: list[Any] = (
        [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
    )
    if not all(isinstance(name, str) for name in names):
        raise ConfigError(f"{option}= takes the names of fields, not {brief(given)}")
    return tuple(dict.fromkeys(map(bare_text, names)))


def name_of(node: object, role: str) -> str:
    name = node if isinstance(node, str) else getattr(node, "name", None)
    if not isinstance(name, str):
        raise ConfigError(f"{role} is a node or its name, not {brief(node)}")
    return bare_text(name)


def _one_or_many(given: Fields | None, option: str) -> str | tuple[str, ...] | None:
    if isinstance(given, str):
        return bare_text(given)
    return None if given is None else names_in(given, option)
