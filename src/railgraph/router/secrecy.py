"""Tells a credential from a plain setting, in a header or a login, and spells it out."""

from __future__ import annotations

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from railgraph.core.secrets import SHORTEST

_SECRET_NAME = re.compile(r"key|token|secret|pass|auth|sig|session|cred|jwt|^code$|^cookie$")
_PLAIN_NAME = re.compile(
    r"accept|agent|content-|version|beta|tenant|organi[sz]ation|project|-id$"
    # Only as the last word: `X-Origin-Verify` holds a secret.
    r"|(^|[-_])(env|environment|stage|region|origin|referer|account|workspace|locale|language"
    r"|country|currency|timezone|zone|prefer|cache-control|requested-with)$"
)
_FILLER = re.compile(r".?|api_token|x-oauth-basic")
_PERSON = re.compile(r".*@.*|[A-Za-z]{0,7}")
_KEY = re.compile(r"^(sk|pk|rk|key)[_-]|\d[A-Za-z]+\d|[A-Za-z\d]{24}")


def is_credential(name: str, value: str) -> bool:
    """It is one if in doubt. But blanking a version or a tenant would damage results."""
    is_doubtful = len(value) >= SHORTEST and not _PLAIN_NAME.search(name.lower())
    has_scheme = value.lower().startswith(("bearer ", "basic "))
    return is_doubtful or has_scheme or _SECRET_NAME.search(name.lower()) is not None


def secrets_of_login(user: str, password: str) -> Iterator[str]:
    """Some APIs take the key as the user, often with a filler such as "X" for a password."""
    if not (is_filler := _FILLER.fullmatch(password)):
        yield password
    if not _PERSON.fullmatch(user) and (is_filler or (len(user) >= 12 and _KEY.search(user))):
        yield user


def spellings(secrets: Iterable[str]) -> tuple[str, ...]:
    """The forms in which a server may echo these, the longest first."""
    forms = {form for secret in secrets if secret for form in _forms(secret)}
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def _forms(secret: str) -> Iterator[str]:
    yield from (secret, html.escape(secret), quoted := json.dumps(secret)[1:-1])
    yield quoted.replace("/", "\\/")
    raw = secret.encode(errors="replace")
    for escaped in (quote(raw), quote(raw, safe=""), quote_plus(raw)):
        yield from (escaped, quote(escaped, safe=""))
        yield re.sub(r"%..", lambda code: code[0].lower(), escaped)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield from (encoded := encode(raw).decode(), encoded.rstrip("="))
