"""The diagram of a program: the user's steps and the ways between them, with no plumbing."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace

from railgraph.core.hints import show
from railgraph.core.secrets import quoted_line, redact
from railgraph.ir import diagram_boxes as boxes
from railgraph.ir.agents import END, START, Agent, Code, Member
from railgraph.ir.diagram_data import Box, Diagram, Edge, Kind, Mark, Surface, is_on_error
from railgraph.ir.flow.blocks import ENTRY, OUTPUT, Call, Flow, Loop, Next, calls_in
from railgraph.ir.flow.routes import RAISED, routes_in, stops_in
from railgraph.ir.machines import Machine
from railgraph.ir.phrases import passed
from railgraph.ir.steps import Delegate, Nested, Program, Step, core_of

__all__ = ["Box", "Diagram", "Edge", "Mark", "diagram_of"]

_LONGEST = 200
_OF_AGENTS = ("task_scope", "task_iterations")
"""The optional inputs that any agent brings to a pipeline."""
_ROLES = ("front", "child", "back")


def diagram_of(program: Program) -> Diagram:
    """It holds no prompt, and nothing of the machine on which it is made."""
    sketch, machine = _Sketch(), program.machine
    _Level(sketch, None, "").program(program)
    surface: Surface = "machine" if machine else "flow" if program.flow else "pipeline"
    notes = [f"axiom: {name}" for name in machine.axioms] if machine else []
    notes += [f"proved: {claim}" for claim in machine.claims] if machine else []
    return Diagram(
        program.name,
        surface if program.state is None else "agent",
        tuple(sketch.boxes),
        tuple(dict.fromkeys(sketch.edges)),
        tuple(map(_kept, notes)),
    )


class _Sketch:
    def __init__(self) -> None:
        self.boxes: list[Box] = []
        self.edges: list[Edge] = []


class _Level:
    """Adds to one group, or to the top. The keys of its steps begin with `prefix`."""

    def __init__(self, sketch: _Sketch, group: int | None, prefix: str) -> None:
        self._sketch, self._group, self._prefix = sketch, group, prefix

    def program(self, program: Program) -> None:
        if program.machine:
            self._machine(program, program.machine)
        elif program.flow:
            self._flow(program, program.flow)
        elif program.state is not None and isinstance(core := program.steps[0].body, Delegate):
            self._agent(core.agent, Box(program.name, self._prefix + program.name))
        else:
            self._pipeline(program)

    def _add(self, box: Box) -> int:
        box = replace(
            box,
            within=self._group,
            gives=_kept(box.gives),
            model=_kept(box.model),
            marks=tuple(Mark(mark.kind, _kept(mark.text)) for mark in box.marks),
            notes=tuple(map(_kept, box.notes)),
        )
        self._sketch.boxes.append(box)
        return len(self._sketch.boxes) - 1

    def _terminal(self, kind: Kind, name: str, gives: str = "") -> int:
        return self._add(Box(name, f"{self._prefix}{kind}:{name}", kind, gives=gives))

    def _join(self, start: int, end: int, **texts: str) -> None:
        self._sketch.edges.append(Edge(start, end, **{k: _kept(v) for k, v in texts.items()}))

    def _inside(self, place: int, group: int | None) -> _Level:
        return _Level(self._sketch, group, f"{self._sketch.boxes[place].key}/")

    def _step(self, step: Step, name: str, *notes: str) -> int:
        box = boxes.step_box(step, name, self._prefix + name)
        box = replace(box, notes=(*notes, *box.notes))
        if isinstance(core := core_of(step.body), Delegate):
            return self._agent(core.agent, box)
        place = self._add(box)
        if isinstance(core, Nested):
            self._inside(place, place).program(core.program)
        return place

    def _pipeline(self, program: Program) -> None:
        taken = {s.name: [r.key for r in s.reads if r.origin == "input"] for s in program.steps}
        given = [one for one in program.inputs if one.required or one.name not in _OF_AGENTS]
        # The edge to a group already stands for a lone input that only its first steps read.
        is_plain = len(given) == 1 and not any(taken[s.name] for s in program.steps if s.after)
        if is_plain and self._group is not None:
            given = []
        inputs = {one.name: self._terminal("input", one.name, show(one.hint)) for one in given}
        steps = {step.name: self._step(step, step.name) for step in program.steps}
        for step in program.steps:
            for name in (name for name in taken[step.name] if name in inputs):
                self._join(inputs[name], steps[step.name])
            read = {one.key for one in step.reads if one.origin == "node"}
            for name in step.after:
                carries = self._sketch.boxes[steps[name]].gives if name in read else ""
                self._join(steps[name], steps[step.name], carries=carries)

    def _flow(self, program: Program, flow: Flow) -> None:
        given = ", ".join(f"{one.name}: {show(one.hint)}" for one in program.inputs)
        start = self._add(Box(_kept(given) or "start", f"{self._prefix}start:", "start"))
        sites = (call.site for call in calls_in(flow.blocks))
        steps = {site.label: site.typed or site.step for site in sites}
        places, ways = self._stops(flow, steps), routes_in(flow, to_draw=True)
        if any(OUTPUT in onward for onward in ways.values()):
            places[OUTPUT] = self._terminal("end", OUTPUT, show(flow.outputs[OUTPUT]))
        self._routes(ways, {ENTRY: start, **places}, steps)

    def _stops(self, code: Flow | Loop, steps: Mapping[str, Step]) -> dict[str, int]:
        """A loop's name in the routes may be that of its one call."""
        places = {}
        for name, block in dict(stops_in(code.blocks)).items():
            if isinstance(block.end, Call):
                places[name] = self._step(steps[name], name)
            elif isinstance(block.end, Next):
                places[name] = self._loop(block.end.loop, name, steps)
        return places

    def _loop(self, loop: Loop, name: str, steps: Mapping[str, Step]) -> int:
        marks = (Mark("each", "in parallel"),)
        place = self._add(Box(_kept(loop.text), f"{self._prefix}loop:{name}", "loop", marks=marks))
        inner, ways = _Level(self._sketch, place, self._prefix), routes_in(loop, to_draw=True)
        first = {}
        if any(ways[ENTRY].values()):
            first[ENTRY] = inner._add(Box("each", f"{self._prefix}start:{name}", "start"))
        inner._routes(ways, first | inner._stops(loop, steps), steps)
        return place

    def _routes(
        self,
        ways: Mapping[str, Mapping[str, str]],
        places: Mapping[str, int],
        steps: Mapping[str, Step],
    ) -> None:
        for name, start in places.items():
            onward = {
                to: when.removesuffix(f" (to {to})").replace(f"{RAISED}, except", "except")
                for to, when in ways.get(name, {}).items()
            }
            usual = [when for when in onward.values() if not is_on_error(when)]
            for to, when in onward.items():
                if to not in places:
                    continue
                when = "" if usual == [when] == ["otherwise"] else when
                reads = steps[to].reads if to in steps else ()
                is_read = name in steps and any(one.key == steps[name].name for one in reads)
                carries = self._sketch.boxes[start].gives if is_read else ""
                self._join(start, places[to], when=when, carries=carries)

    def _machine(self, program: Program, machine: Machine) -> None:
        start = self._terminal("start", "start", show(machine.state))
        steps, places = {step.name: step for step in program.steps}, {}
        for name, stage in machine.stages.items():
            if name in steps:
                writes = f"sets {', '.join(stage.writes) or 'nothing'}"
                places[name] = self._step(steps[name], name, writes)
            else:
                places[name] = self._add(boxes.router_box(stage, self._prefix + name))
        if any(END in stage.transitions for stage in machine.stages.values()):
            places[END] = self._terminal("end", "end")
        self._join(start, places[machine.entry])
        for name, stage in machine.stages.items():
            for way in stage.transitions.values():
                self._join(
                    places[name],
                    places[way.target],
                    when=boxes.when_taken(stage, way),
                    guard=boxes.condition(way.guard) if way.guard else "",
                    approval=boxes.approval_of(way),
                )

    def _agent(self, agent: Agent, box: Box) -> int:
        """Those who work for it are beside it, unless they are nodes of its own topology."""
        is_group = _has_own_topology(agent)
        place = self._add(boxes.agent_box(agent, box, is_group=is_group))
        if is_group:
            self._inside(place, place)._topology(agent)
        beside = self._inside(place, self._group)
        for member in sorted(agent.members, key=lambda one: _ROLES.index(one.role)):
            if not is_group or member.role == "child":
                self._join(place, beside._member(member), role=member.role + passed(member))
        return place

    def _member(self, member: Member) -> int:
        box = Box(member.name, self._prefix + member.name)
        if isinstance(member.work, Agent):
            return self._agent(member.work, box)
        gives = "".join(map(show, [*member.work.outputs.values()][-1:]))
        place = self._add(replace(box, kind="pipeline", gives=gives))
        self._inside(place, place).program(member.work)
        return place

    def _topology(self, agent: Agent) -> None:
        places = {START: self._terminal("start", "start")}
        for name, action in agent.nodes.items():
            key = self._prefix + name
            if isinstance(action, Member):
                places[name] = self._member(action)
            elif isinstance(action, Code):
                places[name] = self._add(boxes.code_box(action, name, key))
            elif agent.talk and action == "reasoning":
                places[name] = self._add(Box(name, key, "model", model=boxes.model_of(agent.talk)))
            elif agent.talk and action == "tool":
                places[name] = self._add(boxes.with_tools(Box(name, key), agent.talk))
        ways = _ways(agent)
        if any(END in onward for onward in ways.values()):
            places[END] = self._terminal("end", "end")
        for name, start in places.items():
            pending, seen = [*ways.get(name, {}).items()], set()
            for to, when in pending:
                if to in places:
                    self._join(start, places[to], when=when)
                elif to not in seen:  # plumbing, which is passed through
                    seen.add(to)
                    onward = ways.get(to, {}).items()
                    pending += [(end, ", ".join(filter(None, (when, w)))) for end, w in onward]


def _ways(agent: Agent) -> dict[str, dict[str, str]]:
    """From each node, the nodes that can be next and the condition for each."""
    found: dict[str, dict[str, str]] = {}
    for starts, end in agent.edges:
        for start in starts:
            found.setdefault(start, {})[end] = ""
    for branch in agent.branches:
        for target in dict.fromkeys(branch.targets.values()):
            keys = [key for key, to in branch.targets.items() if to == target]
            when = " or ".join("end" if key == END else str(key) for key in keys)
            if (choose := branch.choose) is not None:
                when = f"{boxes.condition(choose.call, choose.name)} → {when}"
            found.setdefault(branch.source, {})[target] = when
    return found


def _has_own_topology(agent: Agent) -> bool:
    """Whether it is other than what `ReactGraph` and `SimpleGraph` draw for themselves."""
    if agent.talk is None:
        return [*agent.nodes] != ["computation_node"]
    front, back = (
        [one.name for one in agent.members if one.role == role] for role in ("front", "back")
    )
    usual = {
        *itertools.pairwise([START, *front, "system", "reasoning"]),
        *itertools.product(("reasoning", "tool"), ("reasoning", "empty_back")),
        ("reasoning", "tool"),
        *itertools.pairwise(["empty_back", *back, "final_back", END]),
    }
    return set(agent.arrows) != usual


def _kept(text: str) -> str:
    """Without any key that is written in it, and of a length that is worth storing."""
    text = text and quoted_line("", 0, redact(text))
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
