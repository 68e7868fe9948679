"""Takes credentials out of what a server sends back, and out of httpx's log."""

from __future__ import annotations

import contextlib
import logging
import re
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from railgraph.core.secrets import SHORTEST
from railgraph.router.secrecy import spellings

_MARK = "[redacted]"
_STARTS_WORD = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt]))"


class Redactor:
    """A short secret is found only as a whole word, or it would take pieces out of other words."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.forms = spellings(secrets)
        long = [re.escape(form) for form in self.forms if len(form) >= SHORTEST]
        short = "|".join(re.escape(form) for form in self.forms if len(form) < SHORTEST)
        words = [rf"{_STARTS_WORD}(?:{short})(?![A-Za-z0-9])"] if short else []
        self._long = re.compile("|".join(long) or "(?!)")
        self._all = re.compile("|".join(long + words) or "(?!)")

    def text(self, text: str) -> str:
        return self._all.sub(_MARK, text)

    def name(self, text: str) -> str:
        """For a key, a host or binary data, in which a short secret turns up by chance."""
        return self._long.sub(_MARK, text)

    def value(self, value: Any) -> Any:
        if not self.forms:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bytes):
            clean = self.text if value.isascii() else self.name
            return clean(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, dict):
            return {self.name(key): self.value(held) for key, held in value.items()}
        if isinstance(value, list):
            return [self.value(held) for held in value]
        return _MARK if type(value) is int and self._long.fullmatch(str(value)) else value

    @contextlib.contextmanager
    def in_logs(self) -> Iterator[None]:
        """httpx logs each URL with its query, and httpcore the headers of each response."""
        for name in ("httpx", "httpcore.http11"):
            logging.getLogger(name).addFilter(_clean_record)
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Redactor | None] = ContextVar("railgraph_redactor", default=None)


def _clean_record(record: logging.LogRecord) -> bool:
    if (redactor := _current.get()) is not None:
        record.msg, record.args = redactor.text(record.getMessage()), None
    return True
