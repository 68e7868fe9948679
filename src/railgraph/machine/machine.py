"""`Machine`: nodes, edges and axioms over a typed state, checked as soon as it is made."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar, cast

from pydantic import BaseModel, RootModel

from railgraph.core import hints
from railgraph.core.contracts import brief
from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.errors import CompileError, ConfigError
from railgraph.core.source import Source
from railgraph.engine.machines.commit import Gate
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Program
from railgraph.machine.gates import Axiom, Edge, MustPass, NoModelWrites
from railgraph.machine.lowering import lower
from railgraph.machine.nodes import BaseNode, Fields, Named, PipelineNode, name_of, names_in
from railgraph.pipeline.parts import Home, part_of
from railgraph.runs.audit import Audit, AuditEntry

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T")


class Machine(Generic[S]):
    """A state, the nodes that propose steps, and the edges and axioms that each step must pass.

    Making one raises `CompileError` with every problem that can be seen without the models.

    `inputs` has the fields that a run may be given, by default all. A run is rejected when it is
    to take more than `max_steps` steps. `version` tells apart machines that differ only in code.
    """

    def __init__(
        self,
        name: str,
        *,
        state: type[S],
        entry: Named,
        nodes: Iterable[object],
        edges: Iterable[Edge] = (),
        axioms: Iterable[Axiom] = (),
        proofs: Iterable[MustPass | NoModelWrites] = (),
        inputs: Fields | None = None,
        max_steps: int = 100,
        version: str = "",
    ) -> None:
        frame = sys._getframe(1)
        self._source, self._home = Source.of_frame(frame), Home.of_frame(frame)
        if not isinstance(name, str) or not name.strip():
            raise ConfigError(f"a Machine takes its name first, not {brief(name)}")
        if not hints.is_subclass(state, BaseModel) or hints.is_subclass(state, RootModel):
            raise ConfigError(f"state= is a pydantic model's class with fields, not {brief(state)}")
        if type(max_steps) is not int or max_steps < 1:
            raise ConfigError(f"max_steps= is a whole number from 1 up, not {brief(max_steps)}")
        if not isinstance(version, str):
            raise ConfigError(f"version= is some text, not {brief(version)}")
        state.model_rebuild(raise_errors=False, _types_namespace=dict(self._home.names))
        self.name, self.state, self.entry = name, state, name_of(entry, "entry=")
        self.nodes = tuple(map(self._as_node, _listed(nodes, "nodes", object)))
        self.edges, self.axioms = _listed(edges, "edges", Edge), _listed(axioms, "axioms", Axiom)
        self.proofs = _listed(proofs, "proofs", MustPass, NoModelWrites)
        self.inputs = None if inputs is None else names_in(inputs, "inputs")
        self.max_steps, self.version = max_steps, version
        _raise_errors(self._lower(None)[1], self)

    def replay(self, audit: Sequence[AuditEntry]) -> S:
        """The state that the audit leads to, with each step judged again and no node run.

        Raises `AuditError` if the audit was changed, or a step of it would not be committed now.
        """
        if not isinstance(audit, Sequence) or not all(isinstance(e, AuditEntry) for e in audit):
            raise ConfigError(f"replay takes an outcome's audit, not {brief(audit)}")
        return self._replay(Audit(audit), {})

    def _replay(self, audit: Audit, functions: Mapping[str, Callable[..., Any]]) -> S:
        machine = self._without_models(functions, "bad-condition").machine
        assert machine is not None
        return cast("S", Gate(machine).replay(audit, judges=True))

    def _without_models(self, functions: Mapping[str, Callable[..., Any]], *fatal: Code) -> Program:
        """For whoever needs none of its prompts, tools or models."""
        program, problems = self._lower(Resources(None, functions, lambda model: None))
        _raise_errors([one for one in problems if one.code in fatal], self)
        return program

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        from railgraph.drawing.notebook import bundle

        return bundle(self, self)

    def _as_lowerable(self) -> Self:
        return self

    def _lower(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        return lower(self, resources)

    def _as_node(self, listed: object) -> BaseNode:
        if isinstance(listed, BaseNode):
            return listed
        if (part := part_of(listed)) is None:
            hint = "; wrap a function in Handler(name, fn, writes=[...])" * callable(listed)
            raise ConfigError(f"`{self.name}` lists {brief(listed)}, which is no node{hint}")
        node = PipelineNode(part.name, listed)
        node._source, node._home = self._source.keyword("nodes"), self._home
        return node

    def __repr__(self) -> str:
        return f"Machine({self.name!r})"


def _raise_errors(problems: list[Diagnostic], machine: object) -> None:
    if any(problem.severity == "error" for problem in problems):
        raise CompileError(problems, machine)


def _listed(given: Iterable[T], option: str, *kinds: type) -> tuple[T, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ConfigError(f"{option}= is a list, even of one; it cannot be {brief(given)}")
    for one in (found := tuple(given)):
        if not isinstance(one, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise ConfigError(f"{option}= lists {brief(one)}, which is no {wanted}")
    return found
