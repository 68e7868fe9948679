"""What a notebook shows for a pipeline, a machine, an agent or a compiled graph."""

from __future__ import annotations

from railgraph.core.errors import CompileError, RailgraphError
from railgraph.drawing.svg import svg_of
from railgraph.ir.diagram import diagram_of
from railgraph.ir.resources import Pipeline
from railgraph.ir.steps import Program


def bundle(shown: object, subject: Pipeline | Program) -> dict[str, str]:
    """To look at a value should not raise, so one that cannot be drawn says why."""
    try:
        program = subject if isinstance(subject, Program) else _lowered(subject)
        return {"text/plain": repr(shown), "image/svg+xml": svg_of(diagram_of(program))}
    except RailgraphError as error:
        return {"text/plain": f"{shown!r} cannot be drawn:\n{error}"}


def _lowered(pipeline: Pipeline) -> Program:
    program, problems = pipeline._as_lowerable()._lower(None)
    if any(problem.severity == "error" for problem in problems):
        raise CompileError(problems)
    return program
