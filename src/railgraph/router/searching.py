"""A router as an agent's source of tools: one search tool, and then the tools that it finds."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any

from railgraph.core.drivers import awaited
from railgraph.core.names import listed
from railgraph.router.bindings import digest
from railgraph.router.choosing import matches
from railgraph.router.functions import unbound
from railgraph.router.guarding import Guard
from railgraph.router.outlines import outline_of, shortened
from railgraph.router.policy import Rule, objection
from railgraph.router.registry import Entry, change_since
from railgraph.router.sources import CALL
from railgraph.search.index import MAX_QUERY
from railgraph.tools.declaring import CALLABLE_NAME, Check
from railgraph.tools.schemas import SchemaContract
from railgraph.tools.specs import Arguments, Found, Invocation, Returned, Terms, ToolSpec

_FOUND = 5
_DESCRIPTION = (
    "Find tools for a task. There are more tools than you are shown, and each that this finds can "
    "then be called. Search for one step at a time."
)
_QUERY = {"type": "string", "description": "What the tool should do, as a verb and an object."}
_PARAMETERS = {
    "type": "object",
    "properties": {"query": _QUERY | {"maxLength": MAX_QUERY}},
    "required": ["query"],
    "additionalProperties": False,
}


@dataclass(frozen=True, slots=True)
class Catalogue:
    guard: Guard
    terms: Terms

    def search_tool(self) -> ToolSpec:
        parse = SchemaContract(_PARAMETERS).parse
        spec = ToolSpec(self.terms.name, _DESCRIPTION, _PARAMETERS, parse, self._search)
        return replace(spec, effect="read", catalogue=self)

    @property
    def may_pause(self) -> bool:
        policy = self.guard.policy
        actions = {rule.action for rule in policy.rules if isinstance(rule, Rule)}
        may_write = not self.terms.only_reads and (policy.allow_writes or "allow" in actions)
        return may_write or "ask" in actions or bool(self.terms.approvals)

    def tool(self, found: Found) -> ToolSpec:
        entry = self.guard.registry.get((found["tool"], found["endpoint"]))
        change = change_since(found["fingerprint"], entry)
        spec = _refusing(found, change) if change or not entry else self._guarded(entry)
        return replace(spec, name=found["name"], found_by=(self.terms.name, found))

    def _guarded(self, entry: Entry) -> ToolSpec:
        spec, terms = self.guard.spec(entry, entry.fingerprint), self.terms
        if terms.approvals and spec.approver:  # it must not answer what the node asks of a person
            policies = (*spec.policies, _approved(spec.approvals, spec.approver))
            spec = replace(spec, policies=policies, approvals=(), approver=None)
        return replace(
            spec,
            description=shortened(spec.description, 1_000),
            parameters=outline_of(spec.parameters),
            parse=lambda given: entry.spec.parse(entry.operation.canonical(given)),
            policies=(*spec.policies, *terms.policies),
            approvals=(*spec.approvals, *terms.approvals),
            timeout=min(filter(None, (spec.timeout, terms.timeout)), default=None),
        )

    def _search(self, call: Invocation) -> Returned:
        registry, query = self.guard.registry, call.arguments["query"]
        entries = [entry for entry, _ in matches(registry, query, _FOUND, self._is_usable)]
        found = [
            {"name": self._name(one), "tool": one.tool, "endpoint": one.endpoint}
            | {"effect": one.effect, "fingerprint": one.fingerprint}
            for one in entries
        ]
        text = f"You can now call {listed([one['name'] for one in found])}."
        text = text if found else "No tool was found. Try other words, or go on without one."
        for best, match in matches(registry, query, 1):
            if match.fits and not self._is_usable(best):  # or the model would take the next best
                text += f" The best match is {best}, but you are not allowed to call it."
        return Returned(text, None, found)

    def _is_usable(self, entry: Entry) -> bool:
        is_barred = self.terms.only_reads and entry.effect != "read"
        return not (
            is_barred or entry.spec.invoke is unbound or objection(self.guard.policy, entry)
        )

    def _name(self, entry: Entry) -> str:
        """One that providers accept, and that no other endpoint has in this or a later process."""
        parts = [entry.tool] if entry.endpoint == CALL else entry.key
        name = "__".join(parts)
        is_ambiguous = any("__" in f"{part}_" for part in parts)
        if CALLABLE_NAME.fullmatch(name) and not is_ambiguous and name not in self.terms.taken:
            return name
        words = "".join(c if CALLABLE_NAME.fullmatch(c) else " " for c in name).split()
        return f"{'_'.join(words)[-52:] or 'tool'}__{digest(json.dumps(entry.key))[:10]}"


def _approved(asks: tuple[Check, ...], approver: Check) -> Check:
    def check(arguments: Arguments) -> object:
        is_asked = any(ask(arguments) for ask in asks)
        return not is_asked or awaited(approver(arguments)) is True or "it was not approved"

    return check


def _refusing(found: Found, change: str | None) -> ToolSpec:
    """Stands in for a tool that has changed since it was found. The gate never invokes it."""
    effect: Any = found["effect"]
    advice = f"{change} since it was found; search for it again"
    anything = {"type": "object", "properties": {}}
    spec = ToolSpec("", f"Out of date: {advice}.", anything, dict, unbound)
    return replace(spec, effect=effect, drift=lambda: advice)
