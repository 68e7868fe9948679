"""From an agent and all that works for it to the IR, with every problem on the way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from railgraph.agents import schemas
from railgraph.agents.base import BaseGraph
from railgraph.agents.methods import code_in, is_overridden
from railgraph.agents.options import check_options
from railgraph.agents.react import ReactGraph
from railgraph.agents.state import SubagentPolicy
from railgraph.agents.talking import Staffed, is_worker, talk_of
from railgraph.agents.topology import Drawn
from railgraph.agents.wiring import wired
from railgraph.core.diagnostics import Diagnostic
from railgraph.core.hints import Hint, Namespace, show
from railgraph.core.names import listed, suggest
from railgraph.core.source import Source
from railgraph.engine.graph import Graph
from railgraph.ir import agents as ir
from railgraph.ir.compat import fits
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Input, Program
from railgraph.pipeline.scope import Scope

if TYPE_CHECKING:
    from railgraph.agents.blueprints import Blueprint

_NOT_SHARED = {*ir.KEPT, "task_iterations"}


class Lowering:
    """Serves one hierarchy. Unless it `is_whole`, what is named by a string may be missing."""

    def __init__(
        self, resources: Resources | None, problems: list[Diagnostic], depth: int, *, is_whole: bool
    ) -> None:
        self._resources = resources
        self.problems = problems
        self.context: dict[str, Input] = {}
        self._max_depth, self._is_whole = depth, is_whole
        self._above: list[str] = []
        self._is_too_deep = False

    def agent(
        self,
        blueprint: Blueprint,
        finish: str,
        output: Hint,
        names: Namespace | None = None,
        shared: Mapping[str, Hint] | None = None,
    ) -> ir.Agent:
        options, methods = blueprint.options, blueprint.agent
        name, at, found = str(options.name), blueprint._source, list[Diagnostic]()
        names = {**options._home.names, **(names or {})}
        scope = Scope(name, options._home, names, self._resources, found)
        check_options(blueprint, scope)
        fields = {**(shared or {}), **schemas.fields_of(options, scope)}
        self.need(schemas.context_of(options, scope))
        self._above.append(name)
        nodes = {one.name: self._action(one, fields, scope) for one in blueprint.topology.nodes}
        talk = None
        if isinstance(methods, ReactGraph) and "reasoning" in nodes.values():

            def staff(work: object, name: str, at: Source) -> Staffed | None:
                return self._member(Drawn(name, work, at, role="child"), fields, scope)

            talk, resources = talk_of(blueprint, finish, output, scope, staff)
            self.need(resources)
            schemas.check_injected(talk.tools, fields, scope, at.keyword("tools"))
        self._above.pop()
        for one in nodes.values():
            if isinstance(one, ir.Member) and one.role == "back":
                _check_report(one, output, scope, at)
        edges, branches = wired(blueprint.topology, scope, at)
        entry, exit = (_hook(methods, hook, scope) for hook in ("entry_hook", "exit_hook"))
        agent = ir.Agent(
            name=name,
            fields=fields,
            args_schema=options.args_schema,
            context_schema=options.context_schema,
            nodes=nodes,
            edges=edges,
            branches=branches,
            entry=entry,
            exit=exit,
            talk=talk,
            output=output,
            max_iterations=options.max_iterations,
            is_shown=bool(options.include_in_progress),
            source=at,
            names=names,
        )
        if isinstance(options.subagent_policy, SubagentPolicy):
            schemas.check_policy(options.subagent_policy, agent, None, scope)
        kept = (one for one in found if self._is_whole or not one.code.startswith("missing-"))
        self.problems += [one for one in kept if one not in self.problems]
        return agent

    def need(self, resources: Iterable[Input]) -> None:
        for one in resources:
            if one.name not in self.context or one.required:
                self.context[one.name] = one

    def check_has_no_options(self, blueprint: Blueprint, at: Source) -> None:
        if blueprint.root_options:
            message = (
                f"`{blueprint.options.name}` was compiled as a root with "
                f"{listed(blueprint.root_options)}, which it would lose inside another graph"
            )
            hint = "use compile_graph(), and give those to the outermost graph."
            self.problems.append(Diagnostic.at(at, "bad-option", message, hint))

    def _action(self, drawn: Drawn, fields: dict[str, Hint], scope: Scope) -> ir.Action:
        if drawn.built_in is not None:
            return drawn.built_in
        if not is_worker(drawn.work):
            return code_in(scope, drawn.name, drawn.work, drawn.source) or "pass"
        staffed = self._member(drawn, fields, scope)
        return staffed.member if staffed else "pass"

    def _member(self, drawn: Drawn, fields: dict[str, Hint], scope: Scope) -> Staffed | None:
        if self._is_too_deep:  # an agent that lists itself twice would double at each level
            return None
        if len(self._above) >= self._max_depth:
            self._is_too_deep = True
            path = " > ".join([*self._above, drawn.name])
            message = f"the hierarchy has more than {self._max_depth} levels: {path}"
            hint = "make it flatter, or give the root a larger max_depth."
            scope.report(drawn.source, "over-limit", message, hint)
            return None
        work: Any = drawn.work
        written: Any = (work.plan.pipeline if isinstance(work, Graph) else work)._as_lowerable()
        if hasattr(written, "topology"):
            self.check_has_no_options(written, drawn.source)
            return self._agent_member(drawn, written, fields, scope)
        if not isinstance(work, Graph):
            program, found = written._lower(self._resources)
            scope.problems.extend(found)
        else:
            program = work.plan.program
            if work.plan.db is not None or work.checkpointer:
                message = f"`{drawn.name}` has a store of its own, but is kept in its agent's run"
                scope.report(drawn.source, "bad-option", message, "compile it without one.")
        self.need(program.context)
        down, up = _plugged(drawn, program, fields, scope) if drawn.role != "child" else ({}, ())
        models = work.plan.models if isinstance(work, Graph) else None
        return Staffed(ir.Member(drawn.name, drawn.role, program, down, up, models), written)

    def _agent_member(
        self, drawn: Drawn, blueprint: Blueprint, fields: dict[str, Hint], scope: Scope
    ) -> Staffed:
        """A stage with no policy shares the state, but one that talks has its own conversation."""
        policy, is_talking = blueprint.options.subagent_policy, blueprint.topology.is_talking
        shared = fields if drawn.role != "child" and policy is None and not is_talking else None
        child = self.agent(
            blueprint, "report_to_supervisor", str, scope.names if shared else None, shared
        )
        down = up = tuple[str, ...]()
        if isinstance(policy, SubagentPolicy):
            if drawn.role == "child":
                schemas.check_arguments(policy, child, scope)
            schemas.check_policy(policy, child, fields, scope)
            down, up = policy.pass_down, policy.pass_up
            up += ("report",) if drawn.role != "child" and child.talk is None else ()
        elif drawn.role != "child":
            own = schemas.BUILT_IN if child.talk else _NOT_SHARED
            down = up = tuple(name for name in child.fields if name not in own)
            fields |= {name: child.fields[name] for name in down if name not in fields}
            schemas.check_shared(down, up, child, fields, scope, drawn.source)
        member = ir.Member(drawn.name, drawn.role, child, {name: name for name in down}, up)
        return Staffed(member, blueprint)


def _plugged(
    drawn: Drawn, program: Program, fields: Mapping[str, Hint], scope: Scope
) -> tuple[dict[str, str], tuple[str, ...]]:
    """A pipeline's inputs are the fields of their names, and so is its output if there is one."""
    down, lead = {}, f"the stage `{drawn.name}`"

    def check(field: str, given: Hint, wanted: Hint, verb: str, own: Hint) -> None:
        if not fits(given, wanted, scope.names):
            held = show(ir.without_reducer(fields[field]))
            message = f"{lead} {verb} a `{show(own)}`, but the field `{field}` is a `{held}`"
            scope.report(drawn.source, "type-mismatch", message, "give them one type.")

    for one in program.inputs:
        piped = "report" if drawn.role == "back" else "task"
        if (field := one.name if one.name in fields or not one.whole else piped) in fields:
            down[one.name] = field
            check(field, ir.without_reducer(fields[field]), one.hint, "takes", one.hint)
        elif one.required:
            message = f"{lead} takes `{one.name}`, which is no field of `{scope.node}`'s state"
            hint = suggest(one.name, fields, "the fields are")
            scope.report(drawn.source, "unknown-input", message, hint)
    last, output = [("", Any), *program.outputs.items()][-1]
    if last not in fields or (last in schemas.BUILT_IN and last not in ("todos", "report")):
        return down, ()
    if last != "todos":
        check(last, output, ir.without_reducer(fields[last]), "gives", output)
    return down, (last,)


def _check_report(stage: ir.Member, output: Hint, scope: Scope, at: Source) -> None:
    if isinstance(stage.work, ir.Agent) and stage.work.talk and not fits(str, output, scope.names):
        message = (
            f"`{scope.node}` gives a `{show(output)}`, but its stage `{stage.name}` would replace "
            "that with a text"
        )
        scope.report(at, "type-mismatch", message, "make the stage a node of its own.")


def _hook(agent: BaseGraph, name: str, scope: Scope) -> ir.Code | None:
    """Whichever form is overridden runs in both kinds of run."""
    plain, awaited = (
        code_in(scope, name, method, agent._source) if is_overridden(method) else None
        for method in (getattr(agent, name), getattr(agent, f"a{name}"))
    )
    return replace(plain, on_a_loop=awaited) if plain else awaited
