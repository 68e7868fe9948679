"""From a machine to the IR, with every problem on the way."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.names import listed
from railgraph.ir import machines as ir
from railgraph.ir import proofs
from railgraph.ir.machines import Stage, Transition, shown
from railgraph.ir.resources import Resources
from railgraph.ir.steps import RESERVED, Input, Program, Script, Step, flaw_in_name
from railgraph.ir.verify import verify
from railgraph.machine.choices import may_propose
from railgraph.machine.context import Context
from railgraph.machine.gates import Edge, MustPass
from railgraph.machine.nodes import BaseNode, Handler, PipelineNode, SchemaNode
from railgraph.machine.routers import DeterministicRouter, SemanticRouter
from railgraph.machine.steps import lower_asking, lower_handler, lower_pipeline
from railgraph.pipeline.scope import Scope

if TYPE_CHECKING:
    from railgraph.machine.machine import Machine


def lower(written: Machine[Any], resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
    at, state = written._source, written.state
    scope = Scope(written.name, written._home, written._home.names, resources, [])
    nodes = _well_named(written, scope)
    fields = {name: field.annotation for name, field in state.model_fields.items()}
    context = Context(scope, state, fields, nodes)
    stages, steps, needed = {}, {}, dict[str, Input]()
    for name, node in nodes.items():
        names = {**scope.names, **node._home.names}
        own = replace(context, scope=replace(scope, node=name, home=node._home, names=names))
        if isinstance(node, DeterministicRouter | SemanticRouter):
            stages[name] = _router(node, own)
            continue
        if isinstance(node, Handler):
            lowered = lower_handler(node, own)
        elif isinstance(node, SchemaNode):
            lowered = lower_asking(node, own)
        else:
            assert isinstance(node, PipelineNode)
            lowered = lower_pipeline(node, own)
        stages[name], steps[name] = lowered.stage, lowered.step
        needed |= {
            one.name: one for one in lowered.context if one.required or one.name not in needed
        }
    for name, ways in _transitions(written.edges, stages, context).items():
        stages[name] = replace(stages[name], transitions=ways)
        _check_choice(stages[name], steps.get(name), scope)
    _check_fields(written, stages, scope)
    given = fields if written.inputs is None else written.inputs
    inputs = context.known_fields(given, "a run may be given", at.keyword("inputs"))
    machine = ir.Machine(
        name=written.name,
        state=state,
        names=scope.names,
        inputs=inputs,
        entry=written.entry,
        stages=stages,
        axioms=_axioms(written, context),
        max_steps=written.max_steps,
        version=written.version,
        claims=tuple(_claims(written)),
    )
    if context.is_node(written.entry, "the entry is", at.keyword("entry"), may_end=False):
        scope.problems.extend([*proofs.check_paths(machine), *_prove(written, machine, context)])
    taken = tuple(
        Input(name, fields[name], state.model_fields[name].is_required(), at, scope.names)
        for name in inputs
    )
    program = Program(
        written.name, taken, (*needed.values(),), (*steps.values(),), at, machine=machine
    )
    return program, scope.problems + verify(program)


def _well_named(written: Machine[Any], scope: Scope) -> dict[str, BaseNode]:
    nodes: dict[str, BaseNode] = {}
    for node in written.nodes:
        if flaw := flaw_in_name(node.name):
            hint = "name it with letters, digits, `_` and `-`."
            scope.report(node._source, "bad-name", flaw, hint)
        elif node.name in nodes:
            message = f"two nodes are called `{node.name}`"
            scope.report(node._source, "duplicate-name", message, "rename one, or list it once.")
        else:
            nodes[node.name] = node
    return nodes


def _router(node: DeterministicRouter | SemanticRouter, context: Context) -> Stage:
    at = node._source
    if isinstance(node, SemanticRouter):
        intents = node._intents
        context.known_fields([intents.field], f"`{node.name}` reads", at.keyword("text"))
        if asks := intents.model is not None:
            context.scope.check_model(intents.model, at.keyword("model"))
        stage = Stage(node.name, "semantic", at, {}, router=intents, asks_model=asks)
        targets = {intents.fallback: "fallback"} | dict.fromkeys(intents.routes, "routes")
    else:
        tests = tuple((context.test(test, at.keyword("rules")), to) for test, to in node.rules)
        stage = Stage(node.name, "rules", at, {}, router=ir.Rules(tests, node.default))
        targets = {target: "rules" for _, target in node.rules}
        targets |= {} if node.default is None else {node.default: "default"}
    ways = {
        target: Transition(target, at)
        for target, keyword in targets.items()
        if context.is_node(target, f"`{node.name}` routes to", at.keyword(keyword))
    }
    return replace(stage, transitions=ways)


def _transitions(
    edges: tuple[Edge, ...], stages: dict[str, Stage], context: Context
) -> dict[str, dict[str, Transition]]:
    found = {name: dict(stage.transitions) for name, stage in stages.items()}
    seen, report = set(), context.scope.report
    for edge in edges:
        at, source, target = edge._source, edge.source, edge.target
        starts = context.is_node(source, "an edge leaves", at, may_end=False)
        if not (context.is_node(target, "an edge leads to", at) and starts):
            continue
        if (source, target) in seen:
            message = f"two edges lead from `{source}` to `{shown(target)}`"
            report(at, "ambiguous-edges", message, "make them one, with one guard.")
        elif stages[source].router is not None and target not in found[source]:
            message = f"`{source}` never routes to `{shown(target)}`, so this edge is never taken"
            report(at, "bad-edge", message, f"its targets are {listed(map(shown, found[source]))}.")
        else:
            guard = None if edge.guard is None else context.test(edge.guard, at.keyword("guard"))
            asks = _always if edge.approval is True else edge.approval
            approval = None if asks is False else context.test(asks, at.keyword("approval"))
            found[source][target] = Transition(target, at, guard, approval)
        seen.add((source, target))
    return found


def _check_choice(stage: Stage, step: Step | None, scope: Scope) -> None:
    if step is None:  # a router chooses
        return
    ways = stage.transitions.values()
    alike = ([other for other in ways if other.guard is way.guard] for way in ways)
    clashing = next((some for some in alike if len(some) > 1), None)
    call = step.body.call if stage.kind == "handler" and isinstance(step.body, Script) else None
    if clashing is None or (call is not None and may_propose(call)):
        return
    targets = listed(shown(way.target) for way in clashing)
    hint = "give them guards that differ, or put a router after it"
    if call is not None:
        hint += ", or have it return Propose(writes, next=...) and annotate it so"
    message = f"nothing chooses among the edges from `{stage.name}` to {targets}"
    scope.report(clashing[1].source, "ambiguous-edges", message, f"{hint}.")


def _check_fields(written: Machine[Any], stages: dict[str, Stage], scope: Scope) -> None:
    at = written._source
    for name in written.state.__private_attributes__:
        message = f"the state has the private attribute `{name}`, which no gate or audit can hold"
        scope.report(at.keyword("state"), "bad-option", message, "make it a field or a property.")
    for name, field in written.state.model_fields.items():
        if name in RESERVED:
            message = f"LangGraph reserves the name `{name}`, which a field has"
            scope.report(at.keyword("state"), "bad-name", message, "rename the field.")
        if field.is_required() and written.inputs is not None and name not in written.inputs:
            message = f"the field `{name}` has no default, and is not among the inputs"
            scope.report(at.keyword("inputs"), "bad-option", message, "add one or the other.")
        for stage in (one for one in stages.values() if field.frozen and name in one.writes):
            message = f"`{stage.name}` writes `{name}`, which is frozen"
            scope.report(stage.source.keyword("writes"), "bad-option", message, "write another.")


def _axioms(written: Machine[Any], context: Context) -> dict[str, ir.Test]:
    found = {}
    for one in written.axioms:
        if one.name in found:
            message = f"two axioms are called `{one.name}`"
            context.scope.report(one._source, "duplicate-name", message, "rename one.")
        found[one.name] = context.test(one.holds, one._source)
    return found


def _claims(written: Machine[Any]) -> Iterator[str]:
    for one in written.proofs:
        if isinstance(one, MustPass):
            yield f"every path to `{shown(one.before)}` passes `{one.node}`"
        else:
            yield from (f"no node that asks a model writes `{field}`" for field in one.fields)


def _prove(written: Machine[Any], machine: ir.Machine, context: Context) -> Iterator[Diagnostic]:
    for one in written.proofs:
        at = one._source
        if not isinstance(one, MustPass):
            for field in context.known_fields(one.fields, "a proof names", at):
                yield from proofs.prove_unwritten(machine, field, at)
        elif context.is_node(one.node, "a proof names", at, may_end=False) & context.is_node(
            one.before, "a proof names", at
        ):
            yield from proofs.prove_passes(machine, one.node, one.before, at)


def _always(state: object) -> bool:
    return True
