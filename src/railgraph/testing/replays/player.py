"""Stands in for the models and the tools, and stops the run at the first thing that differs."""

from __future__ import annotations

import json
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NoReturn

from langchain_core.messages import AIMessage, BaseMessage

from railgraph.core.errors import RailgraphError, StoppedError, show_path
from railgraph.core.spans import Span
from railgraph.engine.machines.choosing import JUDGEMENT
from railgraph.engine.runs import Run, Site
from railgraph.models import showing
from railgraph.models.history import STATED_SIZE
from railgraph.models.model import Model, Request
from railgraph.testing.replays import recordings as file
from railgraph.testing.replays.absent import absent_model
from railgraph.testing.replays.differences import Prompt, ReplayError, call_text, difference
from railgraph.testing.replays.forms import Mask, address_of, around, message_of, name_of
from railgraph.testing.replays.masking import unmasked
from railgraph.testing.replays.raising import error_of
from railgraph.testing.replays.tracks import C, Track, Tracks
from railgraph.tools.calls import Call
from railgraph.tools.records import ToolCall

PATIENCE = 10.0
"""Seconds for which a call that a failure had cut off waits for that failure to come again."""
_LULL = 0.05
_GLANCE = 0.005


class Player:
    """A `StandIn`, and a `Watcher`. `recorded` names the steps that are not to run.

    What is a secret today is masked in what was recorded too, before the two are compared.
    """

    def __init__(
        self, recording: file.Recording, path: str, recorded: Collection[str], mask: Mask
    ) -> None:
        self.recording, self.path, self.mask, self._recorded = recording, path, mask, recorded
        self.error: ReplayError | None = None
        self.suspicion: ReplayError | None = None
        """The first call that was not recorded, but may only have been cut off then."""
        self.is_starting = False
        """The next run to begin is the replay itself."""
        self.replaced: set[str] = set()
        """The paths of the steps whose outputs came from the recording."""
        self._run: Run | None = None
        self._steps = {mask(name): step for name, step in recording.steps.items()}
        self._failures = {mask(name) for name in recording.failures}
        self._failures |= {""} if recording.ending.is_short else set()
        self._asked = Tracks[file.ModelCall]("model call")
        self._used = Tracks[file.ToolUse]("tool call")
        self._judgements: dict[str, file.Coded] = {}
        self._moved: dict[str, str] = {}
        self._visits: dict[str, file.Visit | None] = {}
        self._counts = Counter[object]()
        self._failed_within: set[str] = set()
        self._stirred = time.monotonic()
        self._lock = threading.Lock()
        for address, step in self._steps.items():
            self._load(address, step)

    def _load(self, address: str, step: file.Step) -> None:
        mask, recording = self.mask, self.recording
        self._judgements |= step.judgements
        for call, messages in zip(step.model_calls, file.prompts_of(step), strict=True):
            tools = [recording.tools[name] for name in call.tools]
            prompt = Prompt(messages, tools, recording.schemas.get(call.output or ""), mask)
            self._asked.add(Track(address, call, prompt.key, prompt.lines))
        for use in step.tool_calls:
            text = call_text(use.tool, mask(use.arguments))
            key = f"{use.edited_in_turn} {use.index} {text}"
            self._used.add(Track(address, use, key, [text].copy))

    def begin(self, run: Run, is_stored: bool, /) -> None:
        if self.is_starting:
            self.is_starting, self._run = False, run
        elif is_stored:
            self._refuse_outside("starts a run that would be stored")

    def changed(self, span: Span) -> None:
        if span.end is not None and span.status == "failed" and span.parent is not None:
            self._failed_within.add(span.parent.id)

    def model(self, caller: Site, /) -> Model:
        if (call := self._asked.like_next(self._address(caller, "asks a model"))) is None:
            return absent_model()
        return absent_model(call.model, call.dialect, is_prompted=call.prompted)

    def reply(self, caller: Site, request: Request, messages: list[BaseMessage], /) -> AIMessage:
        tracer = caller.run.tracer
        assert tracer is not None
        plain, tools, schema = json.loads(tracer.masked(showing.prompt_of(request, messages)))
        prompt = Prompt([*map(message_of, plain)], tools, schema, self.mask)
        call = self._take(self._asked, caller, prompt.key, prompt.lines())
        if call.raised is not None:
            while call.optional and time.monotonic() - self._stirred < _LULL:
                time.sleep(_GLANCE)  # the calls that it would cut off are to be compared first
            raise error_of(self._restored(call.raised, caller), RailgraphError)
        reply, valid, invalid = self._restored(call.reply, caller), list[Any](), list[Any]()
        for wanted in reply.calls:
            with self._lock:  # as short as can be, so that no history is longer than it was
                self._counts[caller.path] += 1
                made = {"id": f"c{self._counts[caller.path]}", "name": wanted.tool}
            whole = isinstance(wanted.arguments, dict)
            (valid if whole else invalid).append(made | {"args": wanted.arguments})
        size = {} if call.tokens is None else {STATED_SIZE: call.tokens}
        return AIMessage(
            reply.text, tool_calls=valid, invalid_tool_calls=invalid, response_metadata=size
        )

    def settle(self, host: Site, call: Call, /) -> None:
        self._address(host, f"calls the tool `{call.request.name}`")
        text = call_text(call.request.name, self.mask(call.request.arguments))
        self._give(host, call, self._take(self._used, host, f"None {call.index} {text}", [text]))

    def overrule(self, host: Site, call: Call, /) -> bool:
        address = self._address(host, f"calls the tool `{call.request.name}`")
        # A person may have edited its arguments too, so it is known by its place alone.
        place = f"{call.turn} {call.index} {call.request.name}("
        with self._lock:
            keys = (one.key for one in self._used.left_at(address) if one.key.startswith(place))
            track = self._used.take(address, next(keys, ""), may_borrow=False)
        if track is not None:
            self._give(host, call, track.call)
        return track is not None

    def output(self, site: Site, slot: str, /) -> str | None:
        span = site.span
        if span is None or site.run is not self._run:
            return None
        if slot.startswith(JUDGEMENT):
            return self._judgement(site, self.mask(address_of(span)), slot.removeprefix(JUDGEMENT))
        if slot != "proposal" and span.id != site.key(slot):
            return None
        address = self.mask(address_of(span))
        with self._lock:
            if span.id not in self._visits:  # after a pause, it comes to the same visit again
                self._counts[address] += 1
                visits = self._steps.get(address, file.Step()).visits
                self._visits[span.id] = next(iter(visits[self._counts[address] - 1 :]), None)
        visit = self._visits[span.id] or file.Visit(kind="other")
        if visit.kind != "edited" and not is_named(name_of(span), self._recorded):
            return None
        if visit.kind == "other":
            if any(name.startswith(f"{address}[") for name in self._steps):
                return None  # its items have theirs
            what = f"`{address}` is in recorded=, but the recording has no output for it here"
            self._unrecorded(site, difference(self.path, address, what))
        self.replaced.add(self.mask(show_path(site.path)))
        if visit.raised is not None:
            raise error_of(self._restored(visit.raised, site), Exception)
        return json.dumps(unmasked(visit.output, site.resources))

    def _judgement(self, site: Site, address: str, about: str) -> str:
        if (judged := self._judgements.get(about)) is None:
            if (visit := self._visits.get(site.span.id if site.span else "")) and visit.raised:
                raise error_of(self._restored(visit.raised, site), Exception)
            what = f"the text or the routes that `{address}` gives its embedder have changed"
            self._unrecorded(site, difference(self.path, address, what))
        return json.dumps(judged)

    def missing(self) -> ReplayError | None:
        """The first recorded call that was not made."""
        left: list[Any] = [(kind, one) for kind in (self._asked, self._used) for one in kind]
        for kind, track in (one for one in left if not one[1].call.optional):
            what = f"`{track.step}` did not make a {kind.noun} that was recorded"
            return difference(self.path, track.step, what, track.lines(), ())
        return None

    def _take(self, tracks: Tracks[C], site: Site, key: str, lines: Iterable[str]) -> C:
        site.check_running()
        assert site.span is not None
        own: str = self.mask(address_of(site.span))
        may_borrow = self._cut_off_by(site) is None
        with self._lock:
            self._stirred = time.monotonic()
            address = self._moved.get(own, own)
            track = tracks.take(address, key, may_borrow=may_borrow)
            self._moved[own] = address if track is None else track.step
            left = tracks.left_at(address)[:1]
        if track is None and left:
            what = (
                f"the {'prompt' if tracks is self._asked else tracks.noun} of `{own}` has changed"
            )
            self._stop(site.run, difference(self.path, own, what, left[0].lines(), lines))
        if track is None:
            what = f"`{own}` made a {tracks.noun} that was not recorded"
            self._unrecorded(site, difference(self.path, own, what, (), lines))
        return track.call

    def _unrecorded(self, site: Site, error: ReplayError) -> NoReturn:
        """If something else had cut it off then, it is cut off in the same way now."""
        if (region := self._cut_off_by(site)) is None:
            self._stop(site.run, error)
        self.suspicion = self.suspicion or error
        if region.kind == "loop":  # it drops what follows the iteration that ends it
            raise RailgraphError(str(error))
        deadline = time.monotonic() + PATIENCE
        while region.id not in self._failed_within:
            site.check_running()
            if time.monotonic() > deadline:
                self._stop(site.run, error)
            time.sleep(_GLANCE)
        time.sleep(_LULL)  # the failure is on its way out of its span
        raise StoppedError("the run was stopped")

    def _cut_off_by(self, site: Site) -> Span | None:
        """The innermost span around it that did not go to its end, unless that is its own."""
        spans: list[Any] = [
            one for one in around(site.span) if self._failures and one.kind != "tool"
        ]
        names = [self.mask(address_of(one)) for one in spans]
        ended = (at for at, name in enumerate(names) if name in self._failures)
        at = next(ended, 0)
        return spans[at] if at else None

    def _give(self, host: Site, call: Call, recorded: file.ToolUse) -> None:
        use, request = self._restored(recorded, host), call.request
        place = request.id, host.path, call.turn, call.index
        call.outcome = ToolCall(request.name, request.arguments, use.status, use.result, *place)
        call.found = use.found
        try:
            call.writes = host.run.codec.loads(json.dumps(use.writes or []))
        except RailgraphError as error:
            step = show_path(host.path)
            what = f"what `{use.tool}` wrote to the state of `{step}` no longer fits: {error}"
            self._stop(host.run, difference(self.path, step, what))

    def _restored(self, part: Any, site: Site) -> Any:
        data = part.model_dump()
        return part.model_validate({k: unmasked(v, site.resources) for k, v in data.items()})

    def _address(self, site: object, doing: str) -> str:
        if not isinstance(site, Site) or site.run is not self._run or site.span is None:
            self._refuse_outside(doing)
        own = self.mask(address_of(site.span))
        return str(self._moved.get(own, own))

    def _refuse_outside(self, doing: str) -> NoReturn:
        assert self._run is not None
        message = (
            f"the code of a scripted step {doing} by itself, which no recording holds and no "
            "replay allows; name that step in recorded=, and it will not run"
        )
        self._stop(self._run, ReplayError(message))

    def _stop(self, run: Run, error: ReplayError) -> NoReturn:
        """No handler goes on from a halt, and `replay` raises the error whatever the run does."""
        self.error = self.error or error
        run.halt(self.error)


def is_named(node: str, names: Collection[str]) -> bool:
    """By its whole dotted name, or by the end of that."""
    return any(f".{node}".endswith(f".{name}") for name in names)
