"""The verifier: what can be proved wrong about a program before it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, assert_never

from railgraph.core import hints
from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.errors import Failure
from railgraph.core.hints import Hint, show
from railgraph.core.source import Source
from railgraph.ir import paths
from railgraph.ir.compat import fits
from railgraph.ir.expressible import why_inexpressible
from railgraph.ir.order import in_dependency_order
from railgraph.ir.prompts import check_prompt
from railgraph.ir.steps import (
    VARIANTS,
    Body,
    Delegate,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Nested,
    Param,
    Program,
    Repeat,
    Review,
    Script,
    Step,
    Think,
    core_of,
    fan_out_in,
)


@dataclass(frozen=True, slots=True)
class _Given:
    """A value that is in reach: its type, and the words that say where it comes from."""

    hint: Hint
    phrase: str
    code: Code = "type-mismatch"
    fan_out: FanOut | None = None
    at: Source | None = None


_Reach = Mapping[str, _Given]


def verify(program: Program, *, prompts: bool = True) -> list[Diagnostic]:
    """Every problem of the program's own steps. A nested program is verified when it is made."""
    steps = {step.name: step for step in program.steps}
    problems = []
    for cycle in in_dependency_order({name: step.after for name, step in steps.items()})[1]:
        first = steps[cycle[0]]
        name = next((read.name for read in first.reads if read.key == cycle[1]), "")
        problems.append(
            Diagnostic.at(
                first.source.parameter(name),
                "cycle",
                f"`{first.name}` needs its own output: {' needs '.join(cycle)}",
                "remove one of these inputs. To repeat a node on its own output, use `Loop`.",
            )
        )
    for step in program.steps:
        reach = {}
        for read in step.reads:
            if read.origin == "node":
                fan_out = fan_out_in(steps[read.key].body)
                reach[read.name] = _Given(read.hint, f"`{read.key}` gives", fan_out=fan_out)
            elif read.origin == "argument":
                fan_out = fan_out_in(steps[read.key].body) if read.key in steps else None
                phrase = f"its argument `{read.key}` is"
                reach[read.name] = _Given(read.hint, phrase, fan_out=fan_out, at=read.at)
            else:
                kind = "input" if read.origin == "input" else "resource"
                reach[read.name] = _Given(read.hint, f"the {kind} `{read.key}` is")
        checker = _Checker(step, prompts)
        checker.check(step.body, reach)
        problems += checker.problems
    return problems


class _Checker:
    def __init__(self, step: Step, prompts: bool) -> None:
        self.problems: list[Diagnostic] = []
        self._node = f"`{step.name}`"
        self._step = step
        self._prompts = prompts

    def check(self, body: Body, reach: _Reach) -> None:
        match body:
            case Script() | Nested() | Think() | Delegate():
                for param in body.params:
                    if param.name in reach:
                        self._param(param, reach[param.name])
                if isinstance(body, Think):
                    self._think(body, reach)
            case FanOut():
                self._fan_out(body, reach)
            case Ensemble():
                self.check(body.body, reach)
                self._merge(body, reach)
            case Repeat():
                self._repeat(body, reach)
            case Guard() | Review():
                self.check(body.body, reach)
            case _:
                assert_never(body)

    def _report(self, source: Source, code: Code, message: str, hint: str) -> None:
        self.problems.append(Diagnostic.at(source, code, message, hint))

    def _fits(self, given: Hint, wanted: Hint) -> bool:
        return fits(given, wanted, self._step.names)

    def _param(self, param: Param, given: _Given) -> None:
        if self._fits(given.hint, param.hint):
            return
        code, hint = given.code, f"annotate it as `{show(given.hint)}`, or change what it is given."
        misfits = [m for m in hints.members(given.hint) if not self._fits(m, param.hint)]
        if given.fan_out is not None and self._fits(given.fan_out.body.output, param.hint):
            code = "fan-out-as-value"
            hint = (
                f"a fan-out gives one result for each item. Take `{show(given.hint)}`, "
                "or fan this node out over it too."
            )
        elif misfits == [hints.NoneType]:
            hint = f"annotate it as `{show(param.hint)} | None`, and deal with `None`."
            hint = "test it for `None` before the call." if given.at else hint
        message = (
            f"{self._node} takes `{param.name}: {show(param.hint)}`, "
            f"but {given.phrase} `{show(given.hint)}`"
        )
        self._report(given.at or param.source, code, message, hint)

    def _think(self, think: Think, reach: _Reach, *, merges: bool = False) -> None:
        names = self._step.names
        # An output of `Any` has been reported where it was left out or could not be looked up.
        if think.output is not Any and (reason := why_inexpressible(think.output, names)):
            self._report(
                think.source if merges else think.source.returns(),
                "unsupported-output",
                f"{self._node} asks a model for `{show(think.output)}`, but {reason}",
                "use models, dataclasses, TypedDicts, lists, dicts, enums and plain values, "
                "and convert them in a scripted node.",
            )
        if think.prompt is not None and self._prompts:
            types = {
                p.name: reach[p.name].hint if p.hint is Any and p.name in reach else p.hint
                for p in think.params
            }
            types |= {alias: types[name] for alias, name in think.aliases.items() if name in types}
            fanned = {name for name, given in reach.items() if given.fan_out is not None}
            fanned |= {alias for alias, name in think.aliases.items() if name in fanned}
            self.problems += check_prompt(think.prompt, self._step.name, types, names, fanned)

    def _fan_out(self, fan_out: FanOut, reach: _Reach) -> None:
        element, source = Any, fan_out.source.keyword("map_over", "over")
        root = reach.get(fan_out.over, _Given(Any, ""))
        try:
            target = paths.follow(root.hint, fan_out.path, self._step.names)
        except paths.PathError as error:
            message = f"{self._node} maps over `{fan_out.written}`, but {error}"
            self._report(source, "bad-map-path", message, error.hint)
        else:
            try:
                element = paths.element_of(target)
            except paths.PathError as error:
                message = f"{self._node} maps over `{fan_out.written}`, a `{show(target)}`, which"
                self._report(source, "not-a-collection", f"{message} {error}", error.hint)
        item = _Given(element, f"each item of `{fan_out.written}` is", "item-type")
        self.check(fan_out.body, {**reach, fan_out.item: item})
        self._key(fan_out, self._declared(fan_out.item) if element is Any else element)

    def _key(self, fan_out: FanOut, element: Hint) -> None:
        source = fan_out.source.keyword("map_key", "key")
        if isinstance(fan_out.key, Function):
            self._takes(fan_out.key, element, "bad-map-key", "key function")
            key, written = fan_out.key.gives, fan_out.key.name
        elif fan_out.key is not None:
            written = ".".join(fan_out.key)
            try:
                key = paths.follow(element, fan_out.key, self._step.names)
            except paths.PathError as error:
                message = f"{self._node} keys its items by `{written}`, but {error}"
                self._report(source, "bad-map-key", message, error.hint)
                return
        else:
            return
        if any(hints.split(member)[0].__hash__ is None for member in hints.members(key)):
            self._report(
                source,
                "bad-map-key",
                f"{self._node} keys its items by `{written}`, but a `{show(key)}` cannot be a key",
                "name a field that is text, a number or an enum.",
            )

    def _merge(self, ensemble: Ensemble, reach: _Reach) -> None:
        variants = hints.generic(list, ensemble.output)
        merge = ensemble.merge
        if isinstance(merge, Think):
            self._think(merge, {**reach, VARIANTS: _Given(variants, "")}, merges=True)
        elif merge is not None:
            self._takes(merge, variants, "merge-type", "merge function")
            if not self._fits(merge.gives, ensemble.output):
                self._report(
                    merge.source,
                    "merge-type",
                    f"the merge function `{merge.name}` returns `{show(merge.gives)}`, "
                    f"but {self._node} gives `{show(ensemble.output)}`",
                    f"return one `{show(ensemble.output)}`.",
                )

    def _repeat(self, repeat: Repeat, reach: _Reach) -> None:
        fed, output = repeat.feeds, repeat.output
        if (fan_out := fan_out_in(repeat.body)) is not None and fed == fan_out.again:
            fed, output = fan_out.item, fan_out.body.output
            output = hints.union([output, Failure]) if fan_out.collect else output
        wanted = self._declared(fed)
        self.check(repeat.body, reach)
        if wanted is Any and fed in reach and output != reach[fed].hint:  # the later passes
            self.check(repeat.body, {**reach, fed: _Given(output, "a pass gives")})
        if not self._fits(output, wanted):
            self._report(
                repeat.source,
                "bad-loop",
                f"{self._node} is repeated on its own output, `{show(output)}`, "
                f"but takes `{fed}: {show(wanted)}`",
                f"annotate `{fed}` as `{show(wanted)} | {show(output)}`, "
                "or name another parameter with `feeds=`.",
            )
        if repeat.until is not None:
            self._takes(repeat.until, repeat.output, "condition-type", "condition")

    def _takes(self, function: Function, given: Hint, code: Code, role: str) -> None:
        if not self._fits(given, function.takes):
            self._report(
                function.source,
                code,
                f"the {role} `{function.name}` takes `{show(function.takes)}`, "
                f"but {self._node} gives it `{show(given)}`",
                f"annotate its parameter as `{show(given)}`.",
            )

    def _declared(self, name: str) -> Hint:
        return next((p.hint for p in core_of(self._step.body).params if p.name == name), Any)
