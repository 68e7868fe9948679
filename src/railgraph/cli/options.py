"""Reads and checks the values of options, before anything slow is imported."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import get_args

import typer

from railgraph.core.names import suggest
from railgraph.runs.records import RunStatus

STATUSES: tuple[RunStatus, ...] = get_args(RunStatus)

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PREFIXES = " kmgt"


def one_of(options: Mapping[str, object]) -> bool:
    """Whether one is given. Several are an error."""
    given = [name for name, value in options.items() if value is not None and value is not False]
    if len(given) > 1:
        raise typer.BadParameter(f"give {given[0]} or {given[1]}, not both")
    return bool(given)


def require_filled(options: Mapping[str, str | None], lead: str = "") -> None:
    """Refuses what an unset shell variable leaves, which may be the `lead` before it."""
    for name, value in options.items():
        if value in ("", lead):
            raise typer.BadParameter("it is empty", param_hint=name)


def tiers_of(given: list[str] | None, option: str = "--model") -> dict[str, str]:
    models: dict[str, str] = {}
    for text in given or ():
        tier, equals, spec = (part.strip() for part in text.partition("="))
        if not equals or ":" in tier:  # the `=` belongs to a model's name or folder
            tier, spec = "default", text.strip()
        if not tier or not spec:
            raise typer.BadParameter("write SPEC or TIER=SPEC", param_hint=option)
        if models.setdefault(tier, spec) != spec:
            raise typer.BadParameter(f"the tier {tier!r} is given twice", param_hint=option)
    return models


def statuses_of(given: list[str] | None) -> list[RunStatus]:
    for name in given or ():
        if name not in STATUSES:
            hint = suggest(name, STATUSES, "the statuses are")
            raise typer.BadParameter(f"no run is `{name}`: {hint}", param_hint="--status")
    return [status for status in STATUSES if status in (given or ())]


def seconds_of(age: str) -> float:
    if (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", age.strip())) is None:
        forms = "write a number and s, m (minutes), h, d or w, such as 30d"
        raise typer.BadParameter(forms, param_hint="--older-than")
    return float(found[1]) * _UNITS[found[2]]


def bytes_of(size: str) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", size.strip().lower())
    if found is not None:
        unit: int = (1024 if found[3] else 1000) ** _PREFIXES.index(found[2] or " ")
        if (count := round(float(found[1]) * unit)) < 2**62:
            return count
    raise typer.BadParameter("write bytes, or a size such as 500MB or 2GiB", param_hint="SIZE")
