"""Drives the model call by itself, on threads and on an event loop."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from railgraph.core import waits
from railgraph.core.contracts import Contract
from railgraph.core.drivers import TaskDriver, ThreadDriver, finish
from railgraph.core.journaling import ABSENT
from railgraph.core.limit import Limit
from railgraph.core.settings import Settings
from railgraph.models.call import ask
from railgraph.models.meter import Meter
from railgraph.models.resolve import Models


class Asker:
    """A `Caller` for one node, with one model."""

    def __init__(self, chat, *, is_async=False, tokens=False, **settings):
        self.settings = Settings(**settings)
        self.model = Models(chat, self.settings).connect(None)
        self.slots = Limit(self.settings.max_concurrency)
        self.meter = Meter(self.settings.token_budget)
        self.path = ("node",)
        self.wants_tokens = tokens
        self.is_abandoned = False
        self.events = []
        self._is_async = is_async

    def emit(self, kind, **fields):
        self.events.append(SimpleNamespace(kind=kind, **fields))

    def recall(self, slot):
        return ABSENT

    async def keep(self, slot, value, kind="note"):
        """These runs are never resumed."""

    def calling(self, *about):
        return contextlib.nullcontext()

    def check_running(self):
        """These runs are never stopped."""

    def of_kind(self, kind):
        return [event for event in self.events if event.kind == kind]

    def ask(self, hint=str, prompt="Go."):
        return self.ask_each(hint, [prompt])[0]

    def ask_each(self, hint, prompts):
        output = Contract(hint)
        self.driver = (TaskDriver if self._is_async else ThreadDriver)(len(prompts))
        work = self.driver.gather(len(prompts), lambda i: ask(self.model, prompts[i], output, self))
        try:
            return asyncio.run(work) if self._is_async else finish(work)
        finally:
            self.driver.close()


@pytest.fixture(params=["sync", "async"])
def asker(request):
    return lambda chat, **options: Asker(chat, is_async=request.param == "async", **options)


@pytest.fixture
def sync_asker():
    return Asker


@pytest.fixture(params=["openai", "responses", "anthropic"])
def client(request):
    return lambda server, **options: getattr(server, request.param)(**options)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def tokens(request):
    return request.param


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(waits, "FIRST_WAIT", 0.01)
