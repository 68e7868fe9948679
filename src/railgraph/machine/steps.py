"""From a node that writes to its step, and to the fields that the step reads and writes."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

from railgraph.core import hints
from railgraph.core.hints import Hint, show
from railgraph.core.markers import FromContext
from railgraph.core.names import suggest
from railgraph.core.source import Source
from railgraph.ir.compat import fits
from railgraph.ir.contents import models_in
from railgraph.ir.machines import KEY, WHOLE, Kind, Stage, selection
from railgraph.ir.steps import (
    Input,
    Nested,
    Param,
    Read,
    Script,
    Step,
    Think,
    as_identifier,
    core_of,
)
from railgraph.machine.context import Context
from railgraph.machine.nodes import Handler, PipelineNode, ReasoningNode, SchemaNode
from railgraph.pipeline.assembly import draft_of, program_of
from railgraph.pipeline.drafting import is_type
from railgraph.pipeline.equipping import equip
from railgraph.pipeline.signatures import read_signature


@dataclass(frozen=True, slots=True)
class Lowered:
    """The stage has no transitions yet."""

    stage: Stage
    step: Step
    context: tuple[Input, ...]


def lower_handler(node: Handler, context: Context) -> Lowered:
    scope, at = context.scope, node._source
    call = scope.callable(node.fn, at.keyword("fn"), "missing-function") or _NOT_FOUND
    signature = read_signature(call, at, scope.names, [])
    first = next((one for one in signature.params if one.name not in signature.keyword_only), None)
    if (first is None and not signature.any_positional) or signature.is_generator:
        message = f"the function of `{node.name}` must take the state, and return what to write"
        scope.report(signature.source, "bad-signature", message, "write `def f(state): ...`.")
    params = [Param(first.name if first else "*", Any, at, positional=True)]
    reads, resources = [Read(params[0].name, "input", WHOLE, context.state)], []
    for one in (one for one in signature.params if one is not first):
        params.append(replace(one, hint=Any))
        if signature.markers.get(one.name) is FromContext:
            reads.append(Read(one.name, "context", one.name, one.hint))
            resources.append(Input(one.name, one.hint, one.required, one.source, scope.names))
        elif one.name == "idempotency_key":
            reads.append(Read(one.name, "input", KEY, str))
        elif one.required:
            message = f"the function of `{node.name}` takes `{one.name}`, which nothing gives it"
            hint = "read it from the state, give it a default, or mark it FromContext."
            scope.report(one.source, "bad-signature", message, hint)
    body = Script(call, signature.is_async, tuple(params), Any)
    step = Step(node.name, body, tuple(reads), (), "unknown", at, scope.names)
    writes = context.known_fields(node.writes, f"`{node.name}` writes", at.keyword("writes"))
    return Lowered(Stage(node.name, "handler", at, {}, writes), step, tuple(resources))


def lower_asking(node: SchemaNode, context: Context) -> Lowered:
    scope, at, fields = context.scope, node._source, context.fields
    prompt = scope.prompt(node.prompt, at.keyword("prompt"))
    scope.check_model(node.model, at.keyword("model", "prompt"))
    listed = fields if node.inputs is None else node.inputs
    taken = context.known_fields(listed, f"`{node.name}` takes", at.keyword("inputs"))
    reads = [Read(name, "input", name, fields[name]) for name in taken]
    if "state" not in fields and node.inputs is None:
        reads.append(Read("state", "input", WHOLE, context.state))
    mentioned = prompt.template.variables if prompt else ()
    appended = () if any(read.name in mentioned for read in reads) else taken
    found = len(scope.problems)
    tools, resources = equip(scope, node.tools, "agent", at)
    scope.problems[found:] = [
        replace(one, hint="have a Handler do the write, behind the machine's gates.")
        if one.code == "agent-writes"
        else one
        for one in scope.problems[found:]
    ]
    params = tuple(Param(read.name, read.hint, at) for read in reads)
    needed = [
        Input(one.name.partition(".")[2], one.hint, one.required, at, scope.names)
        for one in resources
    ]
    reads += [Read(f"context.{one.name}", "context", one.name, one.hint) for one in needed]
    output = _output_of(node, context)
    mode: Any = "agent" if tools else "think"
    body = Think(prompt, node.model, params, output, at, appended, {}, mode, tools)
    step = Step(node.name, body, tuple(reads), (), "read" if tools else "none", at, scope.names)
    kind: Kind = "reasoning" if isinstance(node, ReasoningNode) else "schema"
    stage = _writing(Stage(node.name, kind, at, {}, asks_model=True), node.writes, output, context)
    return Lowered(stage, step, tuple(needed))


def lower_pipeline(node: PipelineNode, context: Context) -> Lowered:
    scope, at = context.scope, node._source
    part, target = node.pipeline, node.writes or as_identifier(node.name)
    held = context.fields.get(target, Any) if isinstance(target, str) else Any
    if not fits(str, held, scope.names):
        part = part._asked_for(_filled(held))
    draft = draft_of(part, scope.home, None, scope.resources, scope.problems)
    program = program_of(draft, at, ())
    (step,) = program.steps
    sources = _sources(node, program.inputs, context)
    wanted, reads = {one.name: one for one in program.inputs}, []
    for read in step.reads:
        if read.origin != "input":
            reads.append(read)
        elif (field := sources.get(read.key)) is not None:
            hint = context.state if field == WHOLE else context.fields.get(field, dict[str, Any])
            # An earlier node may have filled an optional field, so the value is checked instead.
            is_open = hint != _filled(hint) and fits(_filled(hint), read.hint, step.names)
            reads.append(replace(read, key=field, hint=Any if is_open else hint))
        elif wanted[read.key].required and not draft.is_open:
            context.known_fields([read.key], f"`{node.name}` takes", at.keyword("inputs", "nodes"))
    step = replace(step, name=node.name, reads=tuple(reads), source=at)
    stage = Stage(node.name, "pipeline", at, {}, asks_model=bool([*models_in(program)]))
    inner = core_of(step.body)
    last = [*inner.program.outputs][-1:] if isinstance(inner, Nested) else []
    return Lowered(_writing(stage, node.writes, step.output, context, *last), step, program.context)


def _sources(node: PipelineNode, inputs: tuple[Input, ...], context: Context) -> dict[str, str]:
    """The field for each input that has one."""
    at, names = node._source.keyword("inputs"), [one.name for one in inputs]
    found = {one.name: WHOLE for one in inputs if one.whole}
    found |= {name: name for name in names if name in context.fields}
    given = {} if isinstance(node.inputs, str | tuple | None) else node.inputs
    if isinstance(node.inputs, str | tuple):
        sole = [one.name for one in inputs if one.whole]
        sole = sole or [one.name for one in inputs if one.required]
        if len(sole) != 1:
            message = f"`{node.name}` has {len(sole)} inputs, so inputs= must say which is meant"
            context.scope.report(at, "bad-option", message, "map each input to its field.")
        if isinstance(node.inputs, tuple):
            fields = context.known_fields(node.inputs, f"`{node.name}` takes", at)
            return found | dict.fromkeys(sole[:1], selection(fields))
        given = dict.fromkeys(sole[:1], node.inputs)
    for name in (name for name in given if name not in names):
        message = f"`{node.name}` has no input `{name}`"
        context.scope.report(at, "unknown-input", message, suggest(name, names, "its inputs are"))
    known = context.known_fields([*given.values()], f"`{node.name}` takes", at)
    return found | {name: field for name, field in given.items() if field in known}


def _output_of(node: SchemaNode, context: Context) -> Hint:
    at = node._source.keyword("outputs", "writes")
    if node.outputs is not None and is_type(node.outputs):
        return node.outputs
    field = node.writes or as_identifier(node.name)
    if node.outputs is None and isinstance(field, str) and field in context.fields:
        return _filled(context.fields[field])
    if node.outputs is not None or not isinstance(node.writes, str):
        message = f"`{node.name}` asks a model, but does not say for what"
        hint = "give `outputs=` a type, or `writes=` the field whose type is meant."
        context.scope.report(at, "missing-output-type", message, hint)
    return Any


def _writing(
    stage: Stage, writes: str | tuple[str, ...] | None, output: Hint, context: Context, *also: str
) -> Stage:
    """`also` has further fields that may take the whole output, if `writes` does not say."""
    scope, fields, name = context.scope, context.fields, stage.name
    at: Source = stage.source.keyword("writes", "nodes")
    own = hints.fields(output, scope.names) if hints.is_record(output) else {}
    if writes is None:
        whole = [one for one in (as_identifier(name), *also) if one in fields]
        writes = whole[0] if whole else tuple(own) if own and own.keys() <= fields.keys() else name
    if isinstance(writes, tuple) and len(writes) == 1 and writes[0] not in own:
        writes = writes[0]
    elif isinstance(writes, tuple) and len(writes) == 1 and writes[0] in fields:
        is_whole = fields[writes[0]] is not Any and fits(output, fields[writes[0]], scope.names)
        writes = writes[0] if is_whole else writes
    given = {writes: output} if isinstance(writes, str) else {one: own.get(one) for one in writes}
    known = context.known_fields([*given], f"`{name}` writes", at)
    for field in known:
        if given[field] is None:
            message = f"`{name}` writes `{field}`, but its `{show(output)}` has no such field"
            scope.report(at, "unknown-field", message, suggest(field, own, "its fields are"))
        elif not fits(given[field], fields[field], scope.names):
            message = (
                f"`{name}` gives `{show(given[field])}`, but the field `{field}` is "
                f"`{show(fields[field])}`"
            )
            scope.report(at, "type-mismatch", message, "give them one type.")
    return replace(stage, writes=known, spreads=not isinstance(writes, str))


def _filled(hint: Hint) -> Hint:
    members = hints.members(hint)
    kept = [one for one in members if one is not hints.NoneType]
    return hints.union(kept) if 0 < len(kept) < len(members) else hint


def _not_found(state: object) -> Any:
    """Stands in for a function that is not known yet, or has been reported as missing."""
    raise LookupError("the handler's function was not found")


_NOT_FOUND = functools.partial(_not_found)  # nothing is concluded from the code of a partial
