"""A client's requests to the control server. Each can be repeated safely, so it is."""

from __future__ import annotations

import contextlib
import functools
import time
import weakref
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver
from railgraph.core.errors import (
    AuditError,
    ChangedError,
    ConfigError,
    ConflictError,
    ControlError,
    InputError,
    RailgraphError,
    reason_of,
)
from railgraph.core.secrets import redact
from railgraph.machine.protocol import PREFIX, Problem

M = TypeVar("M", bound=BaseModel)

PATIENCE = 30.0
"""Seconds for which a run that is under way waits for a server that has gone, as in a restart."""
_LONGEST_STEP = 3_600.0
_PASSING = (429, 502, 503, 504)


class Connection:
    def __init__(self, url: str, api_key: str) -> None:
        forms = 'url= is like "http://127.0.0.1:8470", with no user, password or query'
        try:
            base = httpx.URL(url)
        except (httpx.InvalidURL, TypeError):
            raise ConfigError(forms) from None
        if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query:
            raise ConfigError(forms)
        key = api_key.strip() if isinstance(api_key, str) else ""
        if not (key and key.isascii() and key.isprintable()):
            raise ConfigError("api_key= is a key that `railgraph keys create` has printed")
        self._name, self._key = str(base).rstrip("/"), key
        self._client = httpx.Client(
            base_url=self._name.removesuffix(PREFIX) + PREFIX,
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(_LONGEST_STEP, connect=10),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )
        weakref.finalize(self, self._client.close)

    async def call(
        self, driver: Driver, path: str, body: BaseModel | None, answer: type[M], *, is_first: bool
    ) -> M:
        """The first request of a command fails at once if nothing is listening."""
        content = None if body is None else body.model_dump_json()
        send = functools.partial(self._client.request, "POST" if body else "GET", path)
        began = heard = time.monotonic()
        wait = 0.05
        while True:
            try:
                response = await driver.block(functools.partial(send, content=content))
            except httpx.HTTPError as cause:
                problem = redact(reason_of(cause), [self._key])
                error: RailgraphError = ControlError(
                    f"the control server at {self._name} cannot be reached: {problem}"
                )
                if is_first and isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
                    raise error from None
            else:
                if response.is_success:
                    with contextlib.suppress(ValidationError):
                        return answer.model_validate_json(response.content)
                code, error = self._refusal(response)
                if code in ("busy", "too_many"):
                    heard = time.monotonic()
                elif response.status_code not in _PASSING:
                    raise error
            now, is_first = time.monotonic(), False
            if now - heard > PATIENCE or now - began > _LONGEST_STEP:
                raise error
            await driver.sleep(wait)
            wait = min(2 * wait, 1.0)

    def _refusal(self, response: httpx.Response) -> tuple[str, RailgraphError]:
        status = response.status_code
        try:
            problem = Problem.model_validate_json(response.content)
        except ValidationError:
            said = brief(redact(response.text, [self._key]), 120)
            message = f"{self._name} is no control server, or has failed: HTTP {status}, {said}"
            return "", ControlError(message, status)
        errors: dict[str, RailgraphError] = {
            "audit": AuditError(problem.message),
            "conflict": ConflictError(problem.message),
            "version": ChangedError(problem.message, ()),
            **dict.fromkeys(("exists", "invalid", "not_found"), InputError(problem.message)),
        }
        refused = ControlError(f"the control server refuses: {problem.message}", status)
        return problem.code, errors.get(problem.code, refused)
