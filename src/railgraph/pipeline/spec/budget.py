"""The limits that concern a spec as a whole. They are checked before anything is built."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jinja2

from railgraph.pipeline.spec import limits
from railgraph.pipeline.spec.keys import MODIFIERS
from railgraph.pipeline.spec.places import Place, Problems
from railgraph.pipeline.spec.sandbox import count_tokens

Written = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class _Around:
    nesting: int = 0
    width: int = 1
    runs: int = 1
    fan_outs: int = 0


def modifiers_of(node: Written, at: Place) -> Iterator[tuple[str, Any, Place]]:
    """The kind, the value and the place of each modifier, from the innermost out."""
    holders = [(node, at)]
    if isinstance(listed := node.get("modifiers"), list):
        holders += [(one, at.at("modifiers").at(index)) for index, one in enumerate(listed)]
    for holder, place in holders:
        if isinstance(holder, dict):
            given = (kind for kind in MODIFIERS if holder.get(kind, False) is not False)
            yield from ((kind, holder[kind], place.at(kind)) for kind in given)


def tools_of(node: Written, at: Place) -> Iterator[tuple[Written, Place]]:
    """Each tool as a mapping, even if only its name is written."""
    listed = node["tools"] if isinstance(node.get("tools"), list) else []
    for index, tool in enumerate(listed):
        yield tool if isinstance(tool, dict) else {"name": tool}, at.at("tools").at(index)


def children_of(node: Written, at: Place) -> Iterator[tuple[Written, Place]]:
    listed = node["nodes"] if isinstance(node.get("nodes"), list) else []
    found = [(child, at.at("nodes").at(index)) for index, child in enumerate(listed)]
    found += [(node.get(arm), at.at(arm)) for arm in ("then", "else")]
    return ((child, place) for child, place in found if isinstance(child, dict))


class Budget:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._nodes = self._inputs = self._tokens = self._records = self._fields = self._tools = 0

    def check(self, holder: Written, at: Place, around: _Around | None = None) -> None:
        if isinstance(types := holder.get("types"), dict):
            self._hold(at.at("types"), len(types), limits.TYPES, "entries under `types`")
            for name, entry in types.items():
                self._count_type(entry, at.at("types").at(name))
        self._count_type(holder.get("outputs"), at.at("outputs"))
        if isinstance(inputs := holder.get("inputs"), dict | list):
            self._inputs += len(inputs)
            self._hold(at.at("inputs"), self._inputs, limits.INPUTS, "entries under `inputs`")
            if "nodes" in holder:
                self._hold(at.at("inputs"), len(inputs), limits.DECLARED, "inputs of one pipeline")
        for node, place in children_of(holder, at):
            self._nodes += 1
            self._hold(place, self._nodes, limits.NODES, "nodes in all")
            self._count(node.get("prompt"), place.at("prompt"))
            for tool, where in tools_of(node, place):
                self._tools += 1
                self._hold(where, self._tools, limits.ALL_TOOLS, "tools in all")
                self._count_expressions([tool.get("approval"), tool.get("policy")], where)
            inside = around or _Around()
            for kind, value, where in modifiers_of(node, place):
                inside = self._modified(inside, kind, value, where)
            if "nodes" in node:
                inside = replace(inside, nesting=inside.nesting + 1)
                self._hold(place, inside.nesting, limits.NESTING, "levels of nested pipelines")
            self.check(node, place, inside)

    def _modified(self, around: _Around, kind: str, value: Any, at: Place) -> _Around:
        options = value if isinstance(value, dict) else {}
        self._count(options.get("merge_prompt"), at)
        self._count(options.get("message"), at)
        payload = options.get("payload")
        shown = [*payload.values()] if isinstance(payload, dict) else [payload]
        self._hold(at.at("payload"), len(shown), limits.PAYLOAD, "entries of one payload")
        self._count_expressions([value, options.get("until"), options.get("when"), *shown], at)
        times = {"oracle": options.get("n", 3), "loop": options.get("max_iterations", 10)}.get(kind)
        times = times if isinstance(times, int) else 1
        width = around.width * (times if kind == "oracle" else 1)
        fan_outs = around.fan_outs + (kind == "each")
        self._hold(at, width, limits.WIDTH, "variants, with the oracles around it multiplied")
        self._hold(at, around.runs * times, limits.RUNS, "runs, with oracles and loops multiplied")
        self._hold(at, fan_outs, limits.FAN_OUTS, "fan-outs inside each other")
        return _Around(around.nesting, width, around.runs * times, fan_outs)

    def _count_type(self, written: object, at: Place) -> None:
        if isinstance(written, dict):
            self._records += 1
            self._fields += len(written)
            self._hold(at, self._records, limits.TYPES, "types with fields")
            self._hold(at, self._fields, limits.FIELDS, "fields in all")

    def _count_expressions(self, written: list[object], at: Place) -> None:
        for expression in written:
            if isinstance(expression, str):
                self._count(f"{{{{ {expression} }}}}", at)

    def _count(self, template: object, at: Place) -> None:
        if isinstance(template, str):
            with contextlib.suppress(jinja2.TemplateSyntaxError):  # reported when it is parsed
                self._tokens += count_tokens(template)
            self._hold(at, self._tokens, limits.SPEC_TOKENS, "tokens in templates and conditions")

    def _hold(self, at: Place, used: int, most: int, what: str) -> None:
        if used > most:
            message = f"here the spec comes to {used:,} {what}, and the limit is {most:,}"
            self._problems.stop(at, "over-limit", message, "ask for less, or split the pipeline.")
