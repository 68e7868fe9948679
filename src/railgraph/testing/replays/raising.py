"""Makes a recorded error again, so that the same `except` takes it."""

from __future__ import annotations

import contextlib

from railgraph.core.errors import RailgraphError
from railgraph.testing.replays.recordings import Raised


class _Recorded:
    """Its class's constructor may take anything, so that is not called."""

    args: tuple[object, ...]

    def __str__(self) -> str:
        return str(self.args[0])


def error_of(raised: Raised, otherwise: type[Exception]) -> Exception:
    """`otherwise` is its base if no one class that is loaded has its name."""
    cls: type[Exception] = type(raised.type, (_Recorded, otherwise), {})
    with contextlib.suppress(TypeError, ValueError):  # some classes cannot be extended
        [base] = _named(raised.type)
        cls = type(raised.type, (_Recorded, base), {})
    error = cls.__new__(cls)
    error.args = (raised.message,)
    if isinstance(error, RailgraphError):
        vars(error).update(status=raised.status, refusal=raised.refusal, limit=raised.limit)
    return error


def _named(name: str) -> list[type[Exception]]:
    """Python's own and railgraph's own come before their namesakes."""
    found, pending = set(), [Exception]
    while pending:
        if not issubclass(cls := pending.pop(), _Recorded):
            found |= {cls} if cls.__name__ == name else set()
            pending += type.__subclasses__(cls)
    own = [one for one in found if one.__module__.partition(".")[0] in ("builtins", "railgraph")]
    return own or [*found]
