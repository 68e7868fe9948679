"""`run`: one run, with its progress and its results."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from railgraph.cli.failures import UsageError
from railgraph.cli.outcomes import Outcome, plain, spent
from railgraph.cli.progress import RunProgress, live_bars
from railgraph.cli.reading import read_input
from railgraph.cli.status import Status
from railgraph.cli.targets import Target, load
from railgraph.cli.terminal import Terminal, as_json
from railgraph.core import hints
from railgraph.core.errors import InputError
from railgraph.core.names import listed
from railgraph.engine.graph import Graph
from railgraph.engine.running import stream
from railgraph.ir.steps import Program


@dataclass(frozen=True, slots=True)
class Request:
    """The options that a single run and a batch share."""

    target: Target
    models: Mapping[str, str]
    run_id: str | None
    max_concurrency: int | None
    token_budget: int | None

    def name(self) -> str:
        return self.run_id or uuid.uuid4().hex[:12]

    def graph(self, terminal: Terminal) -> Graph:
        loaded = load(self.target, self.models)
        graph = loaded.checked.graph(loaded.checkpointer)
        for warning in loaded.checked.diagnostics:
            terminal.note(f"{warning}\n")
        program = graph.plan.program
        if needed := [resource.name for resource in program.context if resource.required]:
            raise InputError(
                f"`{program.name}` takes {listed(needed)} from its context, which a command line "
                "cannot give. Give the parameter a default, or call run(graph, context=...)."
            )
        return graph


def run_once(terminal: Terminal, request: Request, input: str | None, *, as_json: bool) -> Status:
    run_id, program, began = request.name(), None, None
    try:
        given = read_input(input)
        graph = request.graph(terminal)
        program = graph.plan.program
        events = stream(
            graph,
            given,
            run_id=run_id,
            max_concurrency=request.max_concurrency,
            token_budget=request.token_budget,
        )
        with live_bars() as bars, contextlib.closing(events):
            progress = RunProgress(terminal, bars)
            for event in events:
                began = began or time.perf_counter()
                progress.see(event)
        outcome = Outcome.of_result(event.value)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        outcome = Outcome.of_error(run_id, error, program)
    seconds = time.perf_counter() - began if began else None
    if as_json:
        terminal.record(outcome.record())
    elif program is not None:
        _print_outputs(terminal, outcome, program)
    if outcome.error is not None:
        terminal.note(f"error: {outcome.error}")
    if seconds is not None:
        summary = f"run {run_id} {outcome.status} in {seconds:.1f} s: {spent(outcome.usage)}"
        (terminal.note if as_json else terminal.say)(summary)
    elif program is not None and input is None and any(one.required for one in program.inputs):
        example = ", ".join(f'"{one.name}": ...' for one in program.inputs if one.required)
        terminal.note(f"hint: give the inputs with --input '{{{example}}}' or --input @FILE.")
    return Status[outcome.status.upper()]


def _print_outputs(terminal: Terminal, outcome: Outcome, program: Program) -> None:
    for name, hint in program.outputs.items():
        if name in outcome.outputs:
            terminal.say(_section(f"{name}: {hints.show(hint)}", outcome.outputs[name]))
    for question in outcome.pending:
        terminal.say(_section(f"{question.node} waits for an answer to:", question.payload))


def _section(heading: str, value: object) -> str:
    shown = plain(value)
    text = shown if isinstance(shown, str) and shown else _laid_out(shown)
    return "\n  ".join([heading, *text.replace("\r\n", "\n").split("\n")]) + "\n"


def _laid_out(value: object) -> str:
    """JSON in which whatever fits on a line takes one line."""
    text = as_json(value)
    if len(text) <= 88 or not isinstance(value, dict | list):
        return text
    if isinstance(value, dict):
        parts = [f"{as_json(key)}: {_laid_out(held)}" for key, held in value.items()]
    else:
        parts = [_laid_out(held) for held in value]
    inside = ",\n".join(parts).replace("\n", "\n  ")
    return f"{text[0]}\n  {inside}\n{text[-1]}"
