"""Turns the arguments of one operation into a request, and its answer into a result."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import unquote

import httpx

from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import ConfigError, ToolError
from railgraph.router.openapi.arguments import NO_BODY, Signature
from railgraph.router.openapi.bodies import Body
from railgraph.router.openapi.parameters import VARIABLE, Parameter
from railgraph.router.openapi.redaction import Redactor
from railgraph.router.openapi.responses import Responses
from railgraph.router.openapi.security import Settled
from railgraph.router.openapi.shapes import Shapes, is_closed, properties_of
from railgraph.router.openapi.transport import Request, Transport
from railgraph.router.openapi.values import READS
from railgraph.tools.schemas import SchemaContract
from railgraph.tools.specs import Arguments, Invocation, Returned


@dataclass(frozen=True, slots=True, repr=False)
class Api:
    """What the operations of one document share."""

    shapes: Shapes
    transport: Transport
    redactor: Redactor
    max_response: int
    validate_output: bool


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Call:
    api: Api
    method: str
    server: str
    """Empty when neither the document nor the user has named one."""
    template: str
    signature: Signature
    contract: SchemaContract
    body: Body | None
    responses: Responses
    settled: Settled
    query_keys: frozenset[str]
    """The keys that belong to a parameter, a credential or the path, in lower case."""

    def parse(self, arguments: Arguments) -> Arguments:
        self.signature.check(arguments)
        self.contract.parse(arguments)
        self._request(arguments)  # what cannot be sent is refused before anyone approves it
        return arguments

    def invoke(self, invocation: Invocation) -> Returned:
        if not self.server:
            raise ConfigError("the OpenAPI document names no usable server; pass base_url=")
        api, request = self.api, self._request(invocation.arguments)
        limits = invocation.timeout, api.max_response
        answer = api.transport.exchange(request, self.settled, api.redactor, *limits)
        try:
            value, contract = self.responses.read(answer, self.method)
            clean = api.redactor.value(value)
        except ToolError as error:
            problem = api.redactor.text(str(error))
        except RecursionError:
            problem = f"the server answered {answer.status} with JSON that is nested too deeply"
        else:
            # A pattern or a length holds for what the server sent, not for the mark in its place.
            is_checked = contract and clean != value and not contract.errors(value)
            return Returned(clean, contract if api.validate_output and not is_checked else None)
        raise ToolError(problem, answer.status, may_have_run=True)

    def _request(self, arguments: Arguments) -> Request:
        try:
            return self._written(arguments)
        except UnicodeEncodeError:
            raise MismatchError("it holds half of a surrogate pair, which is no text") from None
        except (httpx.InvalidURL, RecursionError) as error:
            raise MismatchError(f"it cannot be sent: {error}") from None

    def _written(self, arguments: Arguments) -> Request:
        segments: dict[str, str] = {}
        query: list[str] = []
        cookies: list[str] = []
        headers, taken = {"Accept": self.responses.accept}, set(self.query_keys)
        for name, one in self.signature.parameters.items():
            value = arguments.get(name)
            if one.place == "path":
                segments[one.name] = one.style.in_path(value)
                continue
            self._check_sent(name, one, value)
            if value is None:
                continue
            if one.place == "header":
                headers[one.name] = one.style.in_header(value)
            elif one.place == "cookie":
                cookies += one.style.in_cookie(value)
            else:
                if one.style.spreads(value):
                    taken |= self._spread_keys(one, value, taken)
                query += one.style.in_query(value)
        target = VARIABLE.sub(lambda variable: segments[variable[1]], self.template)
        if query:
            target += ("&" if "?" in target else "?") + "&".join(query)
        url = httpx.URL(self.server + target)
        body = self.signature.body_of(arguments)
        content = self.body.write(body) if self.body and body is not NO_BODY else (None, None)
        return Request(self.method, url, headers, tuple(cookies), *content)

    def _check_sent(self, name: str, parameter: Parameter, value: object) -> None:
        """A write that loses its filter may act on everything."""
        is_lost = value is None or parameter.style.is_blank(value)
        if is_lost and parameter.is_required:
            raise MismatchError(f"{name}: it is required, but {brief(value)} would send nothing")
        is_write = self.method not in READS
        if is_write and value is not None and (is_lost or parameter.style.drops_part(value)):
            problem = f"the {self.method} would be sent without what is empty in {brief(value)}"
            raise MismatchError(f"{name}: {problem}; if that is meant, leave it out")

    def _spread_keys(self, parameter: Parameter, value: Arguments, taken: set[str]) -> set[str]:
        """The keys that an exploded object adds to the query, which must be its own."""
        reach = self.api.shapes.reach(parameter.schema)
        declared = properties_of(reach)
        is_open = not declared or any(
            "additionalProperties" in p and not is_closed(p) for p in reach
        )
        for key in value:
            # Servers read `key[]` and `KEY` as `key`, and `_method` as the request's method.
            forms = {key.lower(), unquote(key).partition("[")[0].strip().lower()}
            is_taken = forms & ({*taken, "_method"} - {parameter.name.lower()})
            if is_taken or not (is_open or key in declared):
                why = "belongs to another parameter" if is_taken else "is none of its properties"
                raise MismatchError(f"{parameter.name}: the key {brief(key)} {why}")
        return {key.lower() for key in value}
