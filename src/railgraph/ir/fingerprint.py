"""A program's structure and types as plain facts, which a stored run is held to.

Bodies, prompts, models and limits are left out, so that they can be mended before a resume. So are
the names of modules, because a script that ran as `__main__` is resumed under its own name.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, assert_never

from pydantic import BaseModel
from typing_extensions import is_typeddict

from railgraph.core import hints
from railgraph.core.hints import Hint, Namespace
from railgraph.core.records import constraints_of
from railgraph.ir import steps as ir
from railgraph.ir.agents import Agent, without_reducer
from railgraph.ir.contents import agents_of, programs_in
from railgraph.ir.flow.blocks import Flow, successors
from railgraph.ir.flow.routes import stop_at
from railgraph.ir.machines import Machine, Rules, shown
from railgraph.tools.specs import ToolSpec

Outline = Mapping[str, str]
"""Each thing in a program, with what it is."""
ENTRY = "the entry"
"""Only the outline of a machine has this."""
SERVED = "the place of the handlers", "a server's client"
"""In the outline of a machine that a control server runs."""

# Choices that were taken from a set have another order in each process.
show = functools.partial(hints.show, arrange=sorted)


def outline_of(program: ir.Program) -> Outline:
    facts = dict(_structure(program, ""))
    records: dict[str, set[str]] = {}
    for hint, names in _held(list(types_in(program))):
        for name, fact in _members(hint, names):
            records.setdefault(name, set()).add(fact)  # two classes may share a name
    return facts | {name: " or ".join(sorted(found)) for name, found in records.items()}


def fingerprint_of(outline: Outline) -> str:
    return hashlib.sha256(json.dumps(outline, sort_keys=True).encode()).hexdigest()[:16]


def changes(old: Outline, new: Outline) -> list[str]:
    gone = [f"{name} is gone" for name in old if name not in new]
    added = [f"{name} is new ({new[name]})" for name in new if name not in old]
    both = (name for name in old if name in new and old[name] != new[name])
    return [*gone, *added, *(f"{name} was `{old[name]}`, and is `{new[name]}`" for name in both)]


def summary_of(found: list[str], most: int) -> str:
    more = f"; and {len(found) - most} more" if len(found) > most else ""
    return f"{'; '.join(found[:most])}{more}"


def types_in(program: ir.Program) -> Iterator[tuple[Hint, Namespace]]:
    """The declared type of everything that a run stores."""
    for inner in programs_in(program):
        yield from ((one.hint, one.names) for one in inner.inputs)
        names = {name: held for step in inner.steps for name, held in step.names.items()}
        yield from ((hint, names) for hint in inner.outputs.values())
        if inner.machine is not None:
            yield inner.machine.state, inner.machine.names
        for step in inner.steps:
            yield from ((layer.output, step.names) for layer in ir.layers(step.body))
    for agent in agents_of(program):
        yield from ((hint, agent.names) for hint in _own_fields(agent).values())


def shape_of(flow: Flow) -> str:
    """Stays the same when an expression is mended."""
    places = {block: place for place, block in enumerate(flow.blocks)}
    outline = [
        (type(block.end).__name__, stop_at(block), [places[one] for one in successors(block)])
        for block in flow.blocks
    ]
    return hashlib.sha256(repr((outline, [*flow.meanings])).encode()).hexdigest()[:16]


def _structure(program: ir.Program, within: str) -> Iterator[tuple[str, str]]:
    for one in program.inputs if program.state is None else ():
        yield f"the input `{within}{one.name}`", show(one.hint) + " (optional)" * (not one.required)
    if program.machine:
        yield from _machine(program.machine)
    if program.flow:
        yield (
            f"the shape of `{within}forward` (its calls, branches or loops)",
            shape_of(program.flow),
        )
    for step in program.steps:
        taken = sorted({*step.after, *(r.key for r in step.reads if r.origin in ("node", "input"))})
        doings = ", ".join(map(_doing, ir.layers(step.body)))
        yield (
            f"the node `{within}{step.name}`",
            f"({', '.join(taken)}) -> {show(step.output)}; {doings}",
        )
        core = ir.core_of(step.body)
        if isinstance(core, ir.Think):
            yield from _schemas(core.tools, f"{within}{step.name}")
        elif isinstance(core, ir.Nested):
            yield from _structure(core.program, f"{within}{step.name}.")
        elif isinstance(core, ir.Delegate):
            yield from _agent(core.agent, f"{within}{step.name}")


def _machine(machine: Machine) -> Iterator[tuple[str, str]]:
    yield "the version", machine.version or "none"
    yield ENTRY, machine.entry
    yield SERVED[0], SERVED[1] if machine.is_served else "this process"
    yield from ((f"the axiom `{name}`", "an axiom") for name in machine.axioms)
    for name, stage in machine.stages.items():
        yield f"the step of `{name}`", f"{stage.kind}, writes ({', '.join(sorted(stage.writes))})"
        if isinstance(router := stage.router, Rules):
            targets = ", ".join(target for _, target in router.tests)
            yield f"the rules of `{name}`", f"{targets}; otherwise {router.default}"
        elif router is not None:
            yield f"the routing of `{name}`", f"by {router.field}; otherwise {router.fallback}"
        for way in stage.transitions.values():
            gates = ["guard"] * bool(way.guard) + ["approval"] * bool(way.approval)
            yield f"the edge from `{name}` to `{shown(way.target)}`", " and ".join(gates) or "open"


def _schemas(tools: Iterable[ToolSpec], node: str) -> Iterator[tuple[str, str]]:
    for tool in tools:
        schema = json.dumps(_bare(tool.parameters), sort_keys=True)
        yield f"the schema of the tool `{tool.name}` of `{node}`", schema


def _agent(agent: Agent, name: str) -> Iterator[tuple[str, str]]:
    """Reducers are left out, so that one can be added after two children have clashed."""
    arrows = sorted({f"{start} > {end}" for start, end in agent.arrows})
    yield f"the topology of `{name}`", ", ".join(arrows)
    for field, hint in _own_fields(agent).items():
        yield f"the field `{field}` of `{name}`", show(hint)
    for tool in agent.talk.tools if agent.talk else ():
        yield f"the tool `{tool.name}` of `{name}`", str(tool.effect)
        yield from _schemas([tool], name)
    for member in agent.members:
        inner = f"{name}.{member.name}"
        passed = f"takes ({', '.join(sorted(member.down))}), gives ({', '.join(sorted(member.up))})"
        yield f"the {member.role} `{inner}`", passed
        if isinstance(member.work, Agent):
            yield from _agent(member.work, inner)
        else:
            yield from _structure(member.work, f"{inner}.")


def _own_fields(agent: Agent) -> dict[str, Hint]:
    """The fields of a message are LangChain's, and may change with its version."""
    own = {name: without_reducer(hint) for name, hint in agent.fields.items() if name != "messages"}
    return own | {"report": agent.output}


def _doing(body: ir.Body) -> str:
    match body:
        case ir.Script():
            return "scripted"
        case ir.Think():
            tools = sorted(f"{tool.name} ({tool.effect})" for tool in body.tools)
            return " with ".join(filter(None, [body.mode, " and ".join(tools)]))
        case ir.Nested():
            return f"nested, ending with {[*body.program.outputs][-1]}"
        case ir.Delegate():
            return "an agent"
        case ir.FanOut():
            key = f" by {'.'.join(body.key)}" if isinstance(body.key, tuple) else ""
            return f"for each of {body.written}{key}"
        case ir.Ensemble():
            return f"{body.count} variants"
        case ir.Repeat():
            return "repeated"
        case ir.Guard():
            return "conditional"
        case ir.Review():
            return "reviewed"
        case _:
            assert_never(body)


def _held(pending: list[tuple[Hint, Namespace]]) -> Iterator[tuple[Hint, Namespace]]:
    seen: set[int] = set()
    kept = []  # so that no id passes to another object
    while pending:
        declared, names = pending.pop()
        if id(declared) in seen:
            continue
        seen.add(id(declared))
        kept.append(declared)
        for hint in hints.walk(declared, names):
            yield hint, names
            if hints.is_subclass(hint, BaseModel):
                pending += ((field, names) for field in hints.fields(hint).values())


def _members(hint: Hint, names: Namespace) -> Iterator[tuple[str, str]]:
    if hints.is_subclass(hint, enum.Enum):
        for name, member in hint.__members__.items():
            is_plain = isinstance(member.value, str | int | float)
            yield f"the member `{show(hint)}.{name}`", repr(member.value) if is_plain else "a value"
    elif hints.is_record(hint):
        cls, fields = hints.split(hint)[0], hints.fields(hint, names)
        stored = (
            [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else fields
        )
        optional = {*fields} - hints.required_keys(hint, names) if is_typeddict(cls) else ()
        for name in stored:
            rules = constraints_of(hint.model_fields[name]) if issubclass(cls, BaseModel) else []
            notes = [*sorted(map(_rule, rules)), *["optional"] * (name in optional)]
            yield f"the field `{show(hint)}.{name}`", ", ".join([show(fields[name]), *notes])


def _rule(constraint: object) -> str:
    """Without what has no lasting text, such as a function."""
    named = getattr(constraint, "__dict__", None) or {
        name: getattr(constraint, name) for name in getattr(constraint, "__slots__", ())
    }
    plain = (f"{k}={v}" for k, v in named.items() if isinstance(v, str | int | float | Decimal))
    return " ".join(plain) or type(constraint).__name__


def _bare(schema: Any, *, is_fields: bool = False) -> Any:
    """A JSON Schema without its prose, and with its lists in order."""
    if isinstance(schema, list):
        return sorted((_bare(one) for one in schema), key=json.dumps)
    if not isinstance(schema, dict):
        return schema
    kept = (key for key in schema if is_fields or key not in ("description", "title", "default"))
    return {
        key: _bare(schema[key], is_fields=key == "properties" and not is_fields) for key in kept
    }
