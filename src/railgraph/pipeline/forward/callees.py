"""A node as something that is called: which of its inputs each argument is."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jinja2 import nodes

from railgraph.core import hints
from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.hints import Hint
from railgraph.core.names import listed, suggest
from railgraph.core.source import Source
from railgraph.core.templates import BUILT_IN_NAMES
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Input, Program, Read, Script, Step, Think, as_identifier, core_of
from railgraph.pipeline.assembly import draft_of, program_of
from railgraph.pipeline.drafting import is_type
from railgraph.pipeline.modifiers import Each, Loop
from railgraph.pipeline.nodes import FunctionNode, Node
from railgraph.pipeline.parts import Part
from railgraph.pipeline.wrapping import roots_of

Argument = tuple[str, Hint, Source]
"""Where an argument comes from, its type, and where it is written."""


class Callee:
    """`count` is the number of positional arguments, or `None` if some are unpacked.

    A function with no modifiers is called as Python calls it. Anything else runs as a pipeline of
    one step, whose inputs are `names`.
    """

    def __init__(
        self,
        part: Part[Any],
        name: str,
        count: int | None,
        keywords: Sequence[str],
        at: Source,
        resources: Resources | None,
    ) -> None:
        self.part = part
        self.problems: list[Diagnostic] = []
        self.names: list[str] | None = None
        self.guessed: list[str] = []
        """The variables of a prompt that arguments fill by their order alone."""
        self.first_guessed = 0
        self.is_one_of = False
        """Of several that a call may be of, so the types of the arguments may be another's."""
        self._part = copy.copy(part)
        self._part.name = name
        self._at, self._resources = at, resources
        self._takers: list[str | None] = []
        if part._is_function:
            self.program = self._function(count, keywords)
        else:
            self.program = self._pipeline(count, keywords)
        self.step = self.program.steps[0]

    def typed(self, given: Sequence[Argument]) -> Step:
        """The step, with a read for each argument, as the verifier and the printer see it."""
        step = self.step
        if self.names is None:
            pairs = zip(self._takers, given, strict=False)
            reads = [
                Read(name or "", "argument", key, hint, at=at) for name, (key, hint, at) in pairs
            ]
        else:
            by_name = dict(zip(self.names, given, strict=False))
            step = self._alone({name: hint for name, (_, hint, _) in by_name.items()})[0].steps[0]
            reads = [
                replace(read, origin="argument", key=by_name[read.key][0], at=by_name[read.key][2])
                for read in step.reads
                if read.origin == "input" and read.key in by_name
            ]
        resources = [read for read in step.reads if read.origin == "context"]
        return replace(step, reads=(*reads, *resources), after=())

    def _report(self, message: str, hint: str, code: Code = "bad-call") -> None:
        self.problems.append(Diagnostic.at(self._at, code, f"`{self._part.name}` {message}", hint))

    def _alone(self, given: Mapping[str, Hint]) -> tuple[Program, list[Diagnostic]]:
        problems: list[Diagnostic] = []
        draft = draft_of(self._part, self._part._home, None, self._resources, problems)
        self._is_open = draft.is_open
        for want in draft.wants if type(self._part) is Node else ():
            want.is_sent = True
        self._roots = list(dict.fromkeys(roots_of(draft)))[:1]
        inputs = [
            Input(name, hint, True, self._at, draft.scope.names) for name, hint in given.items()
        ]
        return program_of(draft, self._at, inputs), problems

    def _function(self, count: int | None, keywords: Sequence[str]) -> Program:
        part = self._part
        assert isinstance(part, Node) and callable(part.fn)
        part.inputs = part.inputs if is_type(part.inputs) else None
        draft = draft_of(part, part._home, None, self._resources, self.problems)
        script = draft.build(draft.wants)
        assert isinstance(script, Script)
        if not part._is_attribute and isinstance(part, FunctionNode):
            script = replace(script, is_checked=False)  # it is not when Python calls it either
            if part.modifiers:
                message = "has modifiers, which a direct call of its function leaves out"
                self._report(message, "make it an attribute of the class, and call that.")
        wanted = [want.param for want in draft.wants if want.how == "context"]
        if count is not None:
            self._takers = self._bind(script, count, keywords, [param.name for param in wanted])
        wanted = [param for param in wanted if count is not None and param.name not in self._takers]
        names = draft.scope.names
        context = tuple(Input(p.name, p.hint, p.required, p.source, names) for p in wanted)
        reads = tuple(Read(one.name, "context", one.name, one.hint) for one in context)
        step = Step(part.name, script, reads, (), draft.effect, part._source, names, draft.cache)
        return Program(part.name, (), context, (step,), self._at)

    def _bind(
        self, script: Script, count: int, keywords: Sequence[str], resources: Sequence[str]
    ) -> list[str | None]:
        try:
            signature = hints.signature(script.call, follow_wrapped=False)
        except (ValueError, TypeError):  # a builtin such as `str`
            return [None] * (count + len(keywords))
        places = {name: count + place for place, name in enumerate(keywords)}
        try:
            bound = signature.bind_partial(*range(count), **places).arguments
            signature.bind(*range(count), **places, **dict.fromkeys(set(resources) - set(bound)))
        except TypeError as error:
            self._report(
                f"cannot be called so: {error}",
                f"it takes {listed(signature.parameters) or 'nothing'}.",
            )
            return []
        takers = {place: name for name, place in bound.items() if isinstance(place, int)}
        return [takers.get(place) for place in range(count + len(keywords))]

    def _pipeline(self, count: int | None, keywords: Sequence[str]) -> Program:
        if count is None:
            self._report(
                "is called with `*` or `**`", "write its arguments out.", "unsupported-code"
            )
        count, keywords = count or 0, [name for name in keywords if name]
        part, (program, _) = self._part, self._alone({})
        core = core_of(program.steps[0].body)
        is_loose = self._is_open or (
            isinstance(core, Think) and type(part) is Node and part.inputs is None
        )
        if is_loose:
            slots = _variables(core, part) if isinstance(core, Think) else []
        else:
            own = [one.name for one in self._alone(dict.fromkeys(self._roots, Any))[0].inputs]
            slots = own
        free = [
            name
            for name in dict.fromkeys([*self._roots, *slots])
            if not is_loose or name not in keywords
        ]
        if is_loose:
            self.first_guessed = len(self._roots)
            self.guessed = [name for name in free if name not in self._roots][
                : max(0, count - len(self._roots))
            ]
            spare = (
                f"input_{n}" if n > 1 else "input" for n in range(1, count + len(keywords) + 1)
            )
            free += [name for name in spare if name not in (*free, *keywords)]
        self.names = [*free[:count], *keywords]
        if is_loose and isinstance(part, Node):
            part.inputs = [name for name in self.names if name not in self._roots or name in slots]
        program, self.problems[len(self.problems) :] = self._alone(dict.fromkeys(self.names, Any))
        missing = [
            one.name for one in program.inputs if one.required and one.name not in self.names
        ]
        if count > len(free) or len(set(self.names)) < len(self.names):
            self._report("is given too many arguments", f"it takes {listed(free) or 'none'}.")
        elif unknown := [name for name in keywords if not is_loose and name not in free]:
            self._report(f"has no input `{unknown[0]}`", suggest(unknown[0], free, "it takes"))
        elif missing and not self.problems:
            self._report(f"is not given {listed(missing)}", f"it takes {listed(free)}.")
        return program


def _variables(think: Think, part: Part[Any]) -> list[str]:
    """The variables of the prompt that arguments fill, in the order in which they first appear."""
    if think.prompt is None:
        return []
    template = think.prompt.template
    supplied = {Each: "item", Loop: as_identifier(part.name)}
    others = {*BUILT_IN_NAMES, *(supplied.get(type(modifier)) for modifier in part.modifiers)}
    used = (use.name for use in template.tree.find_all(nodes.Name))
    return [
        name for name in dict.fromkeys(used) if name in template.variables and name not in others
    ]
