"""From a `forward` method to a program."""

from __future__ import annotations

import ast
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from railgraph.core import hints
from railgraph.core.diagnostics import Diagnostic
from railgraph.core.hints import Hint, Namespace, show
from railgraph.core.markers import FromContext, FromInput
from railgraph.core.names import listed
from railgraph.core.source import Source
from railgraph.ir.compat import fits
from railgraph.ir.flow.blocks import (
    ENTRY,
    OUTPUT,
    Block,
    Finish,
    Flow,
    Loop,
    Native,
    Next,
    Site,
    calls_in,
    reachable,
)
from railgraph.ir.flow.independence import plan_loops
from railgraph.ir.flow.inference import Inference, final_type
from railgraph.ir.flow.states import Known
from railgraph.ir.flow.syntax import Spot, parameters, text_of
from railgraph.ir.resources import Resources
from railgraph.ir.steps import NO_DEFAULT, Input, Program, Step, flaw_in_name
from railgraph.ir.verify import verify
from railgraph.pipeline.forward.callees import Callee
from railgraph.pipeline.forward.calls import Lowering
from railgraph.pipeline.forward.emitter import Context
from railgraph.pipeline.forward.helpers import Helper
from railgraph.pipeline.forward.reading import RefusedError
from railgraph.pipeline.parts import Composite
from railgraph.pipeline.signatures import Signature, read_signature


def lower(owner: Composite, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
    options, problems = owner._options, list[Diagnostic]()
    name, source, names = options.name, options.source, options.home.names
    try:
        helper = _method(owner, source)
        signature = read_signature(owner.forward, source, names, problems)
        lowering = Lowering(Context(helper.around, owner), resources)
        fixed = dict.fromkeys(parameters(helper.definition)[:1], owner)
        result = lowering.function(helper, fixed, {}, "")
    except RefusedError as refusal:
        return Program(name, (), (), (), source), [refusal.diagnostic]
    lowering.close(Finish(result))
    blocks = _pruned(lowering.blocks)
    given = [
        Input(
            p.name,
            p.hint,
            p.required,
            p.source,
            names,
            p.default,
            signature.markers.get(p.name) is FromInput,
        )
        for p in signature.params
    ]
    inputs = tuple(one for one in given if signature.markers.get(one.name) is not FromContext)
    context = {one.name: one for one in given if one not in inputs}
    inference = Inference(blocks, {one.name: one.hint for one in given}, names)
    problems += lowering.problems
    if not lowering.is_refused:  # what was refused may set variables
        problems += inference.problems
    steps = _steps(lowering, blocks, inference, problems)
    for site, callee, *_ in lowering.sites.values():
        context |= {
            one.name: one
            for one in callee.program.context
            if site in steps and one.name not in context
        }
    outputs = {".".join(site.path): step.output for site, step in steps.items()}
    outputs |= {key: final_type(known) for key, known in inference.outputs.items()}
    outputs.pop(OUTPUT, None)
    returned = None if lowering.is_refused else inference.outputs.get(OUTPUT)
    outputs[OUTPUT] = _output(returned, signature, names, problems)
    flow = Flow(
        blocks,
        outputs,
        _outline(lowering, steps, inference),
        lowering.meanings,
        tuple(one.name for one in given),
        lowering.functions,
        list({id(one): one for one in (owner, *lowering.inner)}.values()),
        all(one._options.parallel for one in (owner, *lowering.inner)),
    )
    plan_loops(flow)
    problems += [why for loop, why in lowering.parallel_only if loop.why_in_sequence]
    program = Program(name, inputs, tuple(context.values()), tuple(steps.values()), source, flow)
    return program, problems + verify(program, prompts=resources is not None)


def _method(owner: Composite, source: Source) -> Helper:
    forward, name = getattr(owner, "forward", None), owner._options.name
    if not inspect.ismethod(forward):
        hint = "add `def forward(self, ...)`, which calls its nodes."
        raise RefusedError(source, "empty-pipeline", f"`{name}` has no `forward` method", hint)
    at = Source.of_function(forward) or source
    if hasattr(forward, "__wrapped__"):
        hint = "remove it, and write what it does in the method."
        raise RefusedError(at, "unsupported-code", "`forward` has a decorator", hint)
    helper = Helper.of(forward)
    if helper.definition.args.vararg or helper.definition.args.kwarg:
        hint = "its parameters are the pipeline's inputs, so name each one."
        raise RefusedError(at, "bad-signature", "`forward` takes `*args` or `**kwargs`", hint)
    return helper


def _pruned(blocks: Sequence[Block]) -> list[Block]:
    kept = reachable(blocks[0])
    for block in kept:
        if isinstance(block.end, Native):
            block.end = replace(block.end, blocks=[one for one in block.end.blocks if one in kept])
        elif isinstance(block.end, Next):
            block.end.loop.blocks = [one for one in block.end.loop.blocks if one in kept]
    return [block for block in blocks if block in kept]


def _steps(
    lowering: Lowering, blocks: Sequence[Block], inference: Inference, problems: list[Diagnostic]
) -> dict[Site, Step]:
    used = {call.site for call in calls_in(blocks)}
    steps, counts, parts = {}, Counter[str](), dict[str, object]()
    for site, callee, call, file in lowering.sites.values():
        if site not in used:
            continue
        name, at = ".".join(site.path), Spot.of(file, call)
        counts[name] += 1
        site.label = name if counts[name] == 1 else f"{name}#{counts[name]}"
        problems += callee.problems
        flaw = f"`{name}` is the name of the method's own step" if name in (ENTRY, OUTPUT) else None
        if flaw := flaw or flaw_in_name(site.path[-1]):
            problems.append(Diagnostic.at(at, "bad-name", flaw, "give the node another name."))
        part = callee.part._bases[-1] if callee.part._is_attribute else callee.part
        if parts.setdefault(name, part) is not part:
            hint = "give each a name of its own, or make it an attribute of the class."
            problems.append(
                Diagnostic.at(at, "duplicate-name", f"two nodes are called `{name}`", hint)
            )
        written = [*call.args, *(keyword.value for keyword in call.keywords)]
        known = [
            inference.arguments.get(site, {}).get(str(n), Known()) for n in range(len(written))
        ]
        problems += _check_order(callee, call, known, at)
        given = [
            (
                one.origin or text_of(node),
                Any if callee.is_one_of else one.hint,
                Spot.of(file, node),
            )
            for one, node in zip(known, written, strict=True)
        ]
        steps[site] = site.typed = callee.typed(given)
    return steps


def _check_order(
    callee: Callee, call: ast.Call, known: Sequence[Known], at: Source
) -> Iterator[Diagnostic]:
    """Several arguments fill a prompt's variables by order only if their names say the same."""
    variables = callee.guessed
    names = [
        {getattr(node, "id", None), getattr(node, "attr", None), one.origin}
        for node, one in zip(call.args, known, strict=False)
    ][callee.first_guessed :]
    agree = all(variable in own for variable, own in zip(variables, names, strict=False))
    is_elsewhere = any(variable in own for variable in variables for own in names[1:])
    if not agree and (len(variables) > 1 or is_elsewhere):
        message = f"it is not plain which argument is which of the prompt's {listed(variables)}"
        hint = f"pass them by name: ({', '.join(f'{name}=...' for name in variables)})."
        yield Diagnostic.at(at, "bad-call", message, hint)


def _output(
    known: Known | None, signature: Signature, names: Namespace, problems: list[Diagnostic]
) -> Hint:
    declared = signature.returns
    if declared is NO_DEFAULT:
        return final_type(known)
    misfits = [
        one for one in hints.members(known.hint if known else Any) if not fits(one, declared, names)
    ]
    if misfits:
        shown = show(final_type(Known(hints.union(misfits))))
        problems.append(
            Diagnostic.at(
                signature.source.returns(),
                "output-mismatch",
                f"`forward` is declared to return `{show(declared)}`, but may return `{shown}`",
                "change the annotation, or return that type on every path.",
            )
        )
    return declared


def _outline(
    lowering: Lowering, steps: dict[Site, Step], inference: Inference
) -> list[tuple[int, str | Loop | Step]]:
    lines = [
        (depth, steps[line] if isinstance(line, Site) else line)
        for depth, line in lowering.outline.values()
        if not isinstance(line, Site) or line in steps
    ]
    # To return the last step's output is what every pipeline does.
    origin = inference.outputs.get(OUTPUT, Known()).origin
    match lines:
        case [*_, (0, Step(name=last)), (0, str())] if last == origin:
            return lines[:-1]
    return lines
