import asyncio

import pytest


class Async:
    """A router whose `plan`, `execute`, `invoke` and `search` are the async twins."""

    def __init__(self, router):
        self._router = router

    def __getattr__(self, name):
        if name not in ("plan", "execute", "invoke", "search"):
            return getattr(self._router, name)
        twin = getattr(self._router, f"a{name}")
        return lambda *args, **kwargs: asyncio.run(twin(*args, **kwargs))


@pytest.fixture(params=["sync", "async"])
def either(request):
    """Gives a router as it is, and behind its async twins."""
    return Async if request.param == "async" else lambda router: router
