"""Turns a request into a plan: an endpoint, valid arguments, and the fields to keep."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from railgraph.core.contracts import MismatchError
from railgraph.core.drivers import Driver
from railgraph.core.errors import ConfigError, reason_of
from railgraph.core.names import listed
from railgraph.core.secrets import redact
from railgraph.router.choosing import Choice, choose, missing_from, takes
from railgraph.router.errors import ArgumentError
from railgraph.router.outlines import forms_of, members_of
from railgraph.router.plain import as_arguments
from railgraph.router.projection import unknown_field
from railgraph.router.records import Plan, PlanRequest
from railgraph.router.registry import Entry, Registry
from railgraph.tools.specs import Arguments


class Filler(Protocol):
    async def __call__(
        self, entry: Entry, query: str, given: Arguments, driver: Driver
    ) -> Arguments:
        """More arguments, which the query gives."""


def chosen(registry: Registry, request: PlanRequest) -> tuple[Choice, Arguments]:
    """All of planning that needs no model."""
    given = copied(request.arguments)
    choice = choose(registry, request, given)
    check_fields(choice.entry, request.fields)
    _check_uploads(choice.entry, request.arguments)
    return choice, choice.entry.operation.canonical(given)


def check_fields(entry: Entry, fields: Sequence[str]) -> None:
    output = entry.operation.output() if fields else None
    for field in fields:
        if problem := "it is empty" if not field else output and unknown_field(field, output):
            raise ArgumentError(f"{entry} cannot return the field `{field}`: {problem}")


def _check_uploads(entry: Entry, arguments: Mapping[str, Any]) -> None:
    """A path is text in JSON, and text is a file's content."""
    root = entry.spec.parameters
    for name, held in arguments.items():
        if any(isinstance(one, os.PathLike) for one in (held if type(held) is list else [held])):
            schema = members_of(root, root)[0].get(name)
            forms = [schema, *(form.get("items") for form in forms_of(schema, root))]
            if any("base64" in members_of(form, root)[0] for form in forms):
                raise ArgumentError(f"`{name}` of {entry} takes a file's content, not its path")


async def completed(
    choice: Choice, given: Arguments, request: PlanRequest, fill: Filler | None, driver: Driver
) -> Plan:
    entry, reason = choice.entry, choice.reason
    is_asked = fill is not None and bool(request.query.strip()) and is_incomplete(entry, given)
    if (
        fill is not None
        and is_asked
        and (filled := await fill(entry, request.query, given, driver))
    ):
        given = given | filled
        reason += f" A model read {listed(filled, 20)} from the query."
    try:
        entry.spec.parsed(given)
    except ConfigError as error:
        raise ConfigError(f"{entry}: {error}") from None
    except Exception as error:  # a validator may raise anything
        hint = "" if fill else ", or give the router a model to read them from the query"
        raise invalid(
            entry,
            given,
            error,
            "; the query does not give them" if is_asked else f"; pass them in `arguments`{hint}",
        ) from None
    return Plan(
        tool=entry.tool,
        endpoint=entry.endpoint,
        effect=entry.effect,
        arguments=given,
        fields=list(dict.fromkeys(request.fields)),
        reason=reason,
        fingerprint=entry.fingerprint,
    )


def copied(arguments: Mapping[str, Any]) -> Arguments:
    try:
        return as_arguments(arguments)
    except MismatchError as error:
        raise ArgumentError(f"the arguments are not valid: {error}") from None


def invalid(entry: Entry, given: Arguments, error: Exception, hint: str = "") -> ArgumentError:
    missing = missing_from(entry, given)
    if missing and takes(entry, given):
        return ArgumentError(f"{entry} lacks the arguments {listed(missing, 40)}{hint}", missing)
    problem = str(error) if isinstance(error, MismatchError) else reason_of(error)
    lacking = f"it lacks {listed(missing, 40)}, and " if missing else ""
    message = f"the arguments of {entry} are not valid: {lacking}{problem}"
    return ArgumentError(redact(message, entry.spec.secrets), missing)


def is_incomplete(entry: Entry, given: Arguments) -> bool:
    """Arguments that would do as they stand are taken as all that is wanted."""
    schema = entry.spec.parameters
    if not given:
        return bool(members_of(schema, schema)[0])
    return bool(missing_from(entry, given)) and takes(entry, given)
