"""`Construct`: a list of nodes, checked as soon as it is made."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, Self

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.errors import CompileError, ConfigError
from railgraph.core.source import Source
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Program, as_identifier, flaw_in_name
from railgraph.ir.verify import verify
from railgraph.pipeline.assembly import draft_of
from railgraph.pipeline.drafts import Draft
from railgraph.pipeline.nodes import FunctionNode
from railgraph.pipeline.parts import Home, Part, part_of
from railgraph.pipeline.wiring import Wiring


class Construct(Part[Any]):
    """A pipeline. `nodes` are functions, `Node`s and other constructs.

    Making one raises `CompileError` with every problem that can be seen without the prompts and
    models. As a node of another construct, its output is that of its last node.
    """

    def __init__(self, name: str, nodes: Iterable[Part[Any] | Callable[..., object]]) -> None:
        frame = sys._getframe(1)
        self._assemble(name, nodes, Source.of_frame(frame), Home.of_frame(frame))

    def _assemble(self, name: str, nodes: Iterable[object], source: Source, home: Home) -> None:
        if not isinstance(name, str) or not isinstance(nodes, Iterable):
            raise ConfigError('a Construct takes a name and a list: Construct("name", nodes=[...])')
        super().__init__(name, source, home)
        given = list(nodes)
        parts = {id(listed): self._as_part(listed) for listed in given}
        self.nodes = tuple(parts[id(listed)] for listed in given)
        self._assembled = self._lower_nodes(None)
        if any(problem.severity == "error" for problem in self._assembled[1]):
            raise CompileError(self._assembled[1], self)

    def _as_part(self, listed: object) -> Part[Any]:
        if (part := part_of(listed)) is not None:
            return part
        if callable(listed) and not isinstance(listed, type):
            return FunctionNode(listed, self._home, self._source)
        raise ConfigError(
            f"`{self.name}` lists {listed!r}, which is no function, Node or Construct"
        )

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        from railgraph.drawing.notebook import bundle

        return bundle(self, self)

    def _as_lowerable(self) -> Self:
        return self

    def _inside(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        return self._lower_nodes(resources) if resources else self._assembled

    def _lower(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        if not self.modifiers:
            return self._lower_nodes(resources)
        around = Construct.__new__(Construct)
        around._assemble(self.name, [self], self._source, self._home)
        return around._lower_nodes(resources)

    def _lower_nodes(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        problems: list[Diagnostic] = []
        drafts: list[Draft] = []
        for part in self._well_named(problems):
            previous = self._previous(part, drafts)
            drafts.append(draft_of(part, self._home, previous, resources, problems))
        wiring = self._wiring(drafts)
        program = Program(self.name, wiring.inputs, wiring.context, wiring.steps, self._source)
        # A prompt that is not known yet may declare inputs, which the later ones may mention.
        settled = resources is not None or not any(draft.is_open for draft in drafts[:1])
        return program, problems + verify(program, prompts=settled)

    def _previous(self, part: Part[Any], drafts: list[Draft]) -> str | None:
        return drafts[-1].name if drafts else None

    def _wiring(self, drafts: list[Draft]) -> Wiring:
        return Wiring(drafts)

    def _well_named(self, problems: list[Diagnostic]) -> list[Part[Any]]:
        if not self.nodes:
            hint = "list at least one, or put `@node` on the module's functions."
            message = f"`{self.name}` has no nodes"
            problems.append(Diagnostic.at(self._source, "empty-pipeline", message, hint))
        parts: dict[str, Part[Any]] = {}
        for part in self.nodes:
            at = part._source.keyword("name")
            if flaw := flaw_in_name(part.name):
                hint = "name it with letters, digits, `_` and `-`; `@node` takes `name=` too."
                problems.append(Diagnostic.at(at, "bad-name", flaw, hint))
            elif (other := parts.get(as_identifier(part.name))) is not None:
                message = f"two nodes are called `{part.name}`"
                hint = (
                    f"rename one. The other is at {other._source.file}:{other._source.span().line}."
                )
                if other is part:
                    at, hint = self._source, "list the node once. To repeat it, use `Loop`."
                problems.append(Diagnostic.at(at, "duplicate-name", message, hint))
            else:
                parts[as_identifier(part.name)] = part
        return list(parts.values())
