"""A program as text, and as a Mermaid flowchart."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import assert_never

from railgraph.core.hints import show
from railgraph.ir.steps import (
    Body,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Nested,
    Program,
    Repeat,
    Script,
    Step,
    Think,
    core_of,
    layers,
)


def to_text(program: Program) -> str:
    return "\n".join(_lines(program))


def to_mermaid(program: Program) -> str:
    return "\n".join(["flowchart TD", *_chart(program, itertools.count(), "    ")])


def _lines(program: Program) -> Iterator[str]:
    yield f"pipeline {program.name}"
    for kind, given in (("input", program.inputs), ("context", program.context)):
        for one in given:
            yield f"  {kind} {one.name}: {show(one.hint)}{'' if one.required else ' (optional)'}"
    for step in program.steps:
        taken = dict.fromkeys([*(read.key for read in step.reads), *step.after])
        yield f"  {step.name}({', '.join(taken)}) -> {show(step.output)}"
        yield from (f"    {line}" for line in _doings(step))
        if isinstance(core := core_of(step.body), Nested):
            yield from (f"    {line}" for line in itertools.islice(_lines(core.program), 1, None))


def _doings(step: Step) -> list[str]:
    return [_describe(layer) for layer in layers(step.body)]


def _describe(body: Body) -> str:
    match body:
        case Script():
            return "scripted"
        case Think():
            model = body.model or "default"
            named = model if isinstance(model, str) else type(model).__name__
            prompt = f", prompt {body.prompt.label}" if body.prompt and body.prompt.label else ""
            return f"{body.mode}: model {named}{prompt}"
        case Nested():
            return "nested pipeline"
        case FanOut():
            key = body.key.name if isinstance(body.key, Function) else ".".join(body.key or ())
            keyed = f", keyed by {key}" if key else ""
            collected = ", failures collected" if body.collect else ""
            return f"for each {body.item.rstrip('.')} in {body.written}{keyed}{collected}"
        case Ensemble():
            merge = _describe(body.merge) if isinstance(body.merge, Think) else _name(body.merge)
            needed = f" (at least {body.needed})" if body.needed < body.count else ""
            return f"{body.count} variants{needed}, merged by {merge}"
        case Repeat():
            return f"repeated until {_name(body.until)}, at most {body.limit} times"
        case Guard():
            return f"only if {_name(body.condition)}"
        case _:
            assert_never(body)


def _name(function: Function | None) -> str:
    return "?" if function is None else function.name


def _chart(program: Program, numbers: Iterator[int], indent: str) -> Iterator[str]:
    inputs = {one.name: f"n{next(numbers)}" for one in program.inputs}
    steps = {step.name: f"n{next(numbers)}" for step in program.steps}
    for one in program.inputs:
        yield f'{indent}{inputs[one.name]}(["{_escaped(f"{one.name}: {show(one.hint)}")}"])'
    for step in program.steps:
        lines = [f"{step.name}: {show(step.output)}", *_doings(step)]
        if isinstance(core := core_of(step.body), Nested):
            yield f'{indent}subgraph {steps[step.name]}["{_escaped(", ".join(lines[:-1]))}"]'
            yield from _chart(core.program, numbers, f"{indent}    ")
            yield f"{indent}end"
        else:
            yield f'{indent}{steps[step.name]}["{"<br>".join(map(_escaped, lines))}"]'
    for step in program.steps:
        taken = [inputs[read.key] for read in step.reads if read.origin == "input"]
        for start in dict.fromkeys([*taken, *(steps[name] for name in step.after)]):
            yield f"{indent}{start} --> {steps[step.name]}"


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _.,:()[]|-" else f"#{ord(c)};" for c in text)
