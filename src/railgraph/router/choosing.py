"""Chooses the endpoint for a request, by its words first and then by its arguments."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from railgraph.core.contracts import brief
from railgraph.core.errors import InputError
from railgraph.core.names import listed, suggest
from railgraph.router.errors import NoMatchError
from railgraph.router.outlines import forms_of, members_of
from railgraph.router.records import Match, PlanRequest
from railgraph.router.registry import Entry, Key, Registry
from railgraph.router.sources import CALL
from railgraph.search.index import Hit, is_clear
from railgraph.search.terms import stem, terms_of, words_of
from railgraph.tools.specs import Arguments

_CONSIDERED = 10
_PLAUSIBLE = 0.4
"""The share of the best score below which no argument can make an endpoint the right one."""
_NEAR = 0.6
"""The share of its score at which a read is taken in place of a write that nobody asked for."""
_ILL_FITTING = 0.7
"""What a score is multiplied by if the arguments are not valid as they stand."""
_OR_NAME_IT = "or give the request a `tool` and an `endpoint`"

Candidate = tuple[Entry, Hit[Key]]


@dataclass(frozen=True, slots=True)
class Choice:
    entry: Entry
    reason: str


def choose(registry: Registry, request: PlanRequest, given: Arguments) -> Choice:
    pool = _pool(registry, request)
    if pool is not None and len(pool) == 1 and (request.endpoint or pool[0].endpoint == CALL):
        return Choice(pool[0], f"The request names {pool[0]}.")
    if not (query := request.query).strip():
        if pool is None:
            raise InputError("the request is empty; give a query, or a tool and an endpoint")
        hint = f"give a query, or both a tool and an endpoint: {_listed(pool)}"
        raise NoMatchError(f"the request does not say which endpoint is meant; {hint}")
    keys = None if pool is None else {entry.key for entry in pool}

    def is_allowed(entry: Entry) -> bool:
        return keys is None or entry.key in keys

    if len(exact := [*filter(is_allowed, registry.named(query))]) == 1 and takes(exact[0], given):
        return Choice(exact[0], f"The query is a name of {exact[0]}.")
    found = registry.search(query, _CONSIDERED, is_allowed)
    if not found or not found[0][1].fits:
        nearest = f"; the nearest are {_listed([e for e, _ in found[:3]])}" if found else ""
        empty = "" if registry.version else "; the router has no tools"
        raise NoMatchError(f"no tool fits {brief(query)}, so nothing was run{nearest}{empty}")
    ranked = _by_arguments(registry, query, given, found, is_allowed) if given else found
    entry, hit = _sure(query, ranked)
    if entry.effect != "read" and (strays := _strays(query, entry, hit, given)):
        raise NoMatchError(
            f"{brief(query)} names {listed(strays)}, which is none of the arguments, so {entry} is "
            f"not run on a doubtful match; correct them, {_OR_NAME_IT}"
        )
    reason = f"{entry} is the best match for the query (score {hit.score:.3g})"
    if entry is not found[0][0]:
        among = f"that take {listed(given)}" if given else "that only read"
        reason += f" of those {among}; by the words alone it would be {found[0][0]}"
    elif len(found) > 1:
        reason += f"; the next is {found[1][0]} ({found[1][1].score:.3g})"
    return Choice(entry, f"{reason}.")


def matches(
    registry: Registry, query: str, k: int, among: Callable[[Entry], bool] | None = None
) -> list[tuple[Entry, Match]]:
    """The best endpoints for a query. One that it names exactly comes first."""
    found = registry.search(query, k, among)
    exact = [*filter(among, registry.named(query))]
    ranked = [(entry, Match(*entry.key, hit.score, hit.fits)) for entry, hit in found]
    if len(exact) != 1:
        return ranked
    first = Match(*exact[0].key, found[0][1].score if found else 1.0, fits=True)
    return [(exact[0], first), *(one for one in ranked if one[0] is not exact[0])][:k]


def takes(entry: Entry, given: Arguments) -> bool:
    """Whether the endpoint has a place for each of the arguments."""
    schema, names = entry.spec.parameters, entry.operation.canonical(given)
    return any(
        form.get("additionalProperties") is not False
        or all(
            name in form.get("properties", ())
            or any(re.search(pattern, name) for pattern in form.get("patternProperties", ()))
            for name in names
        )
        for form in forms_of(schema, schema)
    )


def missing_from(entry: Entry, given: Arguments) -> Sequence[str]:
    schema = entry.spec.parameters
    return [name for name in members_of(schema, schema)[1] if name not in given]


def _pool(registry: Registry, request: PlanRequest) -> list[Entry] | None:
    """The endpoints that the request's `tool` and `endpoint` leave."""
    tool, endpoint = request.tool, request.endpoint
    if tool is None and endpoint is None:
        return None
    if tool is not None and endpoint is not None and (entry := registry.get((tool, endpoint))):
        return [entry]
    entries = registry.entries(tool)
    if tool is not None and tool not in registry.listings:
        hint = suggest(tool, registry.listings, "the tools are")
        raise NoMatchError(f"there is no tool {brief(tool)}; {hint}")
    if endpoint is None:
        return entries
    if named := [one for one in entries if one.endpoint == endpoint] or [
        one for one in entries if endpoint in one.operation.aliases
    ]:
        return named
    for name, listing in registry.listings.items():
        if tool in (None, name) and (why := listing.unsupported.get(endpoint)):
            raise NoMatchError(f"`{endpoint}` of `{name}` is not supported: {why}")
    hint = suggest(endpoint, dict.fromkeys(one.endpoint for one in entries), "the endpoints are")
    raise NoMatchError(f"there is no endpoint {brief(endpoint)}; {hint}")


def _by_arguments(
    registry: Registry,
    query: str,
    given: Arguments,
    found: list[Candidate],
    is_allowed: Callable[[Entry], bool],
) -> list[Candidate]:
    """The plausible endpoints that take the arguments, or else all, so that the error is apt."""
    best, first = found[0]
    # A write that was plainly asked for is never traded for something of another kind.
    is_settled = best.effect != "read" and is_clear([first])

    def is_able(entry: Entry) -> bool:
        is_same_kind = entry.effect == best.effect or not is_settled
        return is_allowed(entry) and is_same_kind and takes(entry, given)

    able = [
        (entry, replace(hit, score=hit.score * _fit(entry, given)))
        for entry, hit in registry.search(query, _CONSIDERED, is_able)
        if hit.fits and hit.score >= _PLAUSIBLE * first.score
    ]
    return sorted(able, key=lambda one: -one[1].score) or found


def _fit(entry: Entry, given: Arguments) -> float:
    schema, arguments = entry.spec.parameters, entry.operation.canonical(given)
    fit = 1.0 if arguments.keys() <= members_of(schema, schema)[0].keys() else _ILL_FITTING
    try:
        entry.spec.parsed(arguments)
    except Exception:  # a validator may raise anything, and the gate will report it
        return fit * _ILL_FITTING
    return fit


def _sure(query: str, ranked: Sequence[Candidate]) -> Candidate:
    entry, hit = ranked[0]
    if entry.effect == "read" or is_clear([one for _, one in ranked]):
        return entry, hit
    near = [(other, one) for other, one in ranked if one.fits and one.score >= _NEAR * hit.score]
    if not any(other.effect != "read" and is_clear([one]) for other, one in near):
        for other, one in near:
            if other.effect == "read":
                return other, one
    rivals = f", or {_listed([other for other, _ in near[1:4]])}" if len(near) > 1 else ""
    raise NoMatchError(
        f"{brief(query)} may mean {entry}{rivals}. Its effect is {entry.effect}, so it is not run "
        f"on a doubtful match; say it more exactly, {_OR_NAME_IT}"
    )


def _strays(query: str, entry: Entry, hit: Hit[Key], given: Arguments) -> list[str]:
    """What the query calls the thing to change, where complete arguments call it otherwise."""
    if not hit.labels or not given or missing_from(entry, entry.operation.canonical(given)):
        return []
    held = {*terms_of(words_of(json.dumps([*given.values()], ensure_ascii=False)))}
    has_number = any(map(str.isdigit, held))
    strays = {term for term in hit.labels - held if has_number or not term.isdigit()}
    return [word for word in dict.fromkeys(words_of(query)) if stem(word) in strays]


def _listed(entries: Sequence[Entry], most: int = 8) -> str:
    rest = f" and {len(entries) - most} more" if len(entries) > most else ""
    return ", ".join(map(str, entries[:most])) + rest
