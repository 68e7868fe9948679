"""How long to wait before a failed request is sent again."""

from __future__ import annotations

import email.utils
import math
import random
import time
from collections.abc import Mapping
from datetime import UTC

FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0

_jitter = random.Random()  # the module's own generator may have been seeded by the user


def wait_after(failures: int, asked: float | None) -> float:
    """The seconds that the server asked for, or else a backoff that doubles."""
    if asked is not None:
        return min(asked, LONGEST_WAIT)
    return min(FIRST_WAIT * 2.0 ** min(failures - 1, 16), LONGEST_WAIT) * _jitter.uniform(0.75, 1)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response's headers ask for."""
    asked = _asked(headers)
    return max(asked, 0.0) if asked is not None and math.isfinite(asked) else None


def _asked(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            return float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
    try:
        date = email.utils.parsedate_to_datetime(str(headers.get("retry-after")))
    except ValueError:
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
