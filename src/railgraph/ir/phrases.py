"""The words for the parts of a program, which its text and its diagram share."""

from __future__ import annotations

from collections.abc import Callable
from typing import assert_never

from railgraph.ir.agents import Member
from railgraph.ir.steps import (
    Body,
    Delegate,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Nested,
    Repeat,
    Review,
    Script,
    Think,
)
from railgraph.tools.specs import ToolSpec


def describe(body: Body, name_of: Callable[[Function], str] = lambda one: one.name) -> str:
    """One layer of a body."""

    def named(function: Function | None) -> str:
        return "?" if function is None else name_of(function)

    match body:
        case Script():
            return "scripted"
        case Think():
            model = model_name(body.model or "default")
            prompt = f", prompt {body.prompt.label}" if body.prompt and body.prompt.label else ""
            tools = f", tools {', '.join(map(describe_tool, body.tools))}" if body.tools else ""
            return f"{body.mode}: model {model}{prompt}{tools}"
        case Nested():
            return "nested pipeline"
        case Delegate():
            return "agent class"
        case FanOut():
            key = named(body.key) if isinstance(body.key, Function) else ".".join(body.key or ())
            keyed = f", keyed by {key}" if key else ""
            collected = ", failures collected" if body.collect else ""
            return f"for each {body.item.rstrip('.')} in {body.written}{keyed}{collected}"
        case Ensemble():
            merge = describe(body.merge) if isinstance(body.merge, Think) else named(body.merge)
            return f"{variants(body)}, merged by {merge}"
        case Repeat():
            return f"repeated until {named(body.until)}, at most {body.limit} times"
        case Guard():
            return f"only if {named(body.condition)}"
        case Review():
            condition = f" if {named(body.condition)}" if body.condition else ""
            return f"reviewed by a person{condition}"
        case _:
            assert_never(body)


def variants(body: Ensemble) -> str:
    needed = f" (at least {body.needed})" if body.needed < body.count else ""
    return f"{body.count} variants{needed}"


def describe_tool(tool: ToolSpec) -> str:
    facts: list[str] = ["router" if tool.catalogue else tool.effect or "write"]
    facts += [] if tool.budget is None else [f"budget {tool.budget}"]
    facts += ["approval"] * bool(tool.approvals) + ["idempotent"] * tool.idempotent
    return f"{tool.name} ({', '.join(facts)})"


def passed(member: Member) -> str:
    if "messages" in member.down:
        return " (shares the state)"
    ways = {"takes": member.down.values(), "gives": member.up}
    said = "; ".join(f"{way} {', '.join(names)}" for way, names in ways.items() if names)
    return f" ({said})" if said else ""


def model_name(model: object) -> str:
    return model if isinstance(model, str) else type(model).__name__
