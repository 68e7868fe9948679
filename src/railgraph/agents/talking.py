"""What the model of a `ReactGraph` is told, and what it may call."""

from __future__ import annotations

import copy
import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, PydanticUserError, ValidationError

from railgraph.agents import todo
from railgraph.agents.base import BaseGraph
from railgraph.agents.methods import code_in, is_overridden
from railgraph.agents.react import ReactGraph, name_in_graph
from railgraph.core import hints
from railgraph.core.contracts import MismatchError, brief, explain
from railgraph.core.errors import OutputError
from railgraph.core.hints import Hint
from railgraph.core.source import Source
from railgraph.engine.graph import Graph
from railgraph.ir import agents as ir
from railgraph.ir.steps import LABEL, NO_DEFAULT, Input, Program, Script, core_of
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.equipping import equip
from railgraph.pipeline.lending import unwrapped
from railgraph.pipeline.parts import Composite
from railgraph.pipeline.scope import Scope
from railgraph.tools.declaring import Tool, name_of
from railgraph.tools.schemas import LeanGenerator
from railgraph.tools.specs import Arguments, ToolSpec

if TYPE_CHECKING:
    from railgraph.agents.blueprints import Blueprint

_ENDINGS = {
    "finish_task": ("result", "End the task, with its result."),
    "report_to_supervisor": ("report", "End your task, with all that your supervisor will learn."),
}
_ON_THE_LIST = (todo.todo_write, todo.todo_complete)
_NOT_FOR_A_MEMBER = ("config", "effect", "idempotent", "timeout")


@dataclass(frozen=True, slots=True)
class Staffed:
    member: ir.Member
    written: Any
    """The blueprint of an agent, or the pipeline."""


Staff = Callable[[object, str, Source], Staffed | None]


def is_worker(given: object) -> bool:
    return isinstance(given, BaseGraph | Graph | Construct | Composite)


def talk_of(
    blueprint: Blueprint, finish: str, output: Hint, scope: Scope, staff: Staff
) -> tuple[ir.Talk, list[Input]]:
    """With the resources that its tools take."""
    options, methods, at = blueprint.options, blueprint.agent, blueprint._source
    assert isinstance(options, ReactGraph) and isinstance(methods, ReactGraph)
    tools, staffed = list[object](), dict[str, Staffed]()
    for name, given in _listed(blueprint, scope).items():
        said, target = unwrapped(given)
        if not is_worker(target):
            tools.append(given)
        elif found := staff(target, name, said[0]._source if said else at):
            staffed[name] = found
            tools.append(_stand_in(found, said, scope))
    field, description = _ENDINGS[finish]
    tools.append(_function(finish, description, [(field, output, NO_DEFAULT)]))
    specs, params = equip(scope, tools, "class", at)
    targets = {name_of(one): unwrapped(one)[1] for one in tools}
    on_list = tuple(name for name, one in targets.items() if any(one is f for f in _ON_THE_LIST))
    own = (finish, *on_list, *staffed)
    specs = tuple(
        _as_called(replace(one, effect="read", resources=()), staffed.get(one.name), scope)
        if one.name in own
        else one
        for one in specs
    )
    if options.model is not None:
        scope.check_model(options.model, at.keyword("model"))

    def code(name: str, leading: int = 1) -> ir.Code | None:
        method = getattr(methods, name)
        return code_in(scope, name, method, at, leading) if is_overridden(method) else None

    reasoning, areasoning = code("reasoning"), code("areasoning")
    talk = ir.Talk(
        options.model,
        _system(options, methods, scope),
        _reminder(options, methods, scope),
        specs,
        {name: found.member for name, found in staffed.items()},
        on_list,
        finish,
        options.max_history_tokens,
        replace(reasoning, on_a_loop=areasoning and replace(areasoning, name="reasoning"))
        if reasoning
        else areasoning,
        code("_handle_tool_call", 2),
        _objection(methods, scope),
    )
    needs = (p for p in params if p.name.partition(".")[0] not in own)
    return talk, [
        Input(p.name.partition(".")[2], p.hint, p.required, at, scope.names) for p in needs
    ]


def _listed(blueprint: Blueprint, scope: Scope) -> dict[str, object]:
    agent, at = blueprint.agent, blueprint._source
    assert isinstance(agent, ReactGraph)
    mine = [unwrapped(one)[1] for one in blueprint.tools]
    own = [one for one in agent._own_tools() if not any(unwrapped(one)[1] is t for t in mine)]
    named: dict[str, object] = {}
    kinds = dict.fromkeys(_ENDINGS, "a built-in tool")
    kinds |= {one.name: "a stage" for one in blueprint.topology.nodes if is_worker(one.work)}
    groups = {"a built-in tool": own, "a tool": blueprint.tools, "a child": blueprint.children}
    for kind, given in ((kind, one) for kind, group in groups.items() for one in group):
        target = unwrapped(given)[1]
        name = name_in_graph(target) if is_worker(target) else name_of(given)
        if kind == "a child" and not is_worker(target):
            message = f"a child of `{scope.node}` is no agent or pipeline: {brief(target)}"
            hint = "give an instance, such as Worker().compile_graph(); functions go in `tools`."
            scope.report(at, "bad-option", message, hint)
        elif name in kinds:
            message = f"`{scope.node}` has {kinds[name]} and {kind} that are both called `{name}`"
            scope.report(at, "duplicate-name", message, "rename one.")
        else:
            named[name], kinds[name] = given, kind
    return named


def _function(name: str, description: str, takes: Sequence[tuple[str, Hint, Any]]) -> Any:
    """Gives a tool its schema. The engine does the work."""

    def function(**_: object) -> str:
        return "Accepted."

    kind = inspect.Parameter.KEYWORD_ONLY
    params = [inspect.Parameter(n, kind, annotation=h, default=d) for n, h, d in takes]
    function.__name__, function.__doc__ = name, description
    vars(function)["__signature__"] = inspect.Signature(params)
    return function


def _stand_in(staffed: Staffed, said: Sequence[Tool], scope: Scope) -> object:
    member, written = staffed.member, staffed.written
    if isinstance(work := member.work, ir.Agent):
        text = written.options.description or f"Give a task to the agent {member.name}."
        made = _function(member.name, str(text), [])
    else:
        inputs = [one for one in work.inputs if one.required or one.name != LABEL]
        takes = [(one.name, one.hint, NO_DEFAULT if one.required else None) for one in inputs]
        made = _function(member.name, _purpose(work, written), takes)
    for tool in reversed(said):
        for option in (option for option in _NOT_FOR_A_MEMBER if getattr(tool, option)):
            message = f"`{member.name}` is an agent or a pipeline, so it takes no `{option}`"
            hint = "say that of the tools inside it."
            scope.report(tool._source.keyword(option), "bad-tool", message, hint)
        around = copy.copy(tool)
        around.target, around.name, made = made, member.name, around
    return made


def _purpose(program: Program, written: object) -> str:
    """The docstring of its class, or of its last node."""
    core = core_of(program.steps[-1].body) if program.steps else None
    holders = [getattr(written, "owner", None), core.call if isinstance(core, Script) else None]
    found = (inspect.cleandoc(one.__doc__) for one in holders if one is not None and one.__doc__)
    return next(found, f"Run the pipeline {program.name}.")


def _as_called(spec: ToolSpec, staffed: Staffed | None, scope: Scope) -> ToolSpec:
    if staffed is None:
        return spec
    if not isinstance(child := staffed.member.work, ir.Agent):
        parse = spec.parse  # what is left out gets the pipeline's own default
        return replace(
            spec, parse=lambda given: {k: v for k, v in parse(given).items() if k in given}
        )
    schema = child.args_schema
    if not hints.is_subclass(schema, BaseModel):
        return spec

    def parse_task(given: Arguments) -> Arguments:
        try:
            task = schema.model_validate_json(json.dumps(given), strict=True)
        except ValidationError as error:
            raise MismatchError(explain(error)) from None
        return {name: getattr(task, name) for name in schema.model_fields}

    try:
        parameters = schema.model_json_schema(schema_generator=LeanGenerator)
    except PydanticUserError as error:
        message = f"the args_schema of `{child.name}` has a field that JSON cannot carry"
        scope.report(child.source, "bad-option", message, f"{str(error).partition('. ')[0]}.")
        return spec
    parameters = {k: v for k, v in parameters.items() if k not in ("title", "description")}
    return replace(spec, parameters=parameters, parse=parse_task, is_shown=child.is_shown)


def _system(options: ReactGraph, methods: ReactGraph, scope: Scope) -> str | ir.Code:
    if callable(given := methods.message_system):
        code_in(scope, "message_system", given, options._source)
    elif not is_overridden(methods.system):
        return _fixed(options, "message_system", options.message_system, scope)
    return code_in(scope, "system", methods.system, options._source) or ""


def _reminder(options: ReactGraph, methods: ReactGraph, scope: Scope) -> str | ir.Code:
    if callable(given := methods.message_reasoning):
        return code_in(scope, "message_reasoning", given, options._source) or ""
    return _fixed(options, "message_reasoning", options.message_reasoning or "", scope)


def _fixed(options: ReactGraph, option: str, given: object, scope: Scope) -> str:
    try:
        return options._instructions(given)
    except OutputError as error:
        message, at = f"`{scope.node}` has a bad `{option}`: {error}", options._source
        scope.report(at.keyword(option), "bad-option", message, "a method may make one.")
        return ""


def _objection(methods: ReactGraph, scope: Scope) -> ir.Code | None:
    if not isinstance(methods, todo.TodoGraph):
        return None
    for name in ("todo_check", "todo_check_fail_message"):
        if name == "todo_check" or callable(getattr(methods, name)):
            code_in(scope, name, getattr(methods, name), methods._source)
    return ir.Code("todo_check", methods._objection, False)
