"""The one tool gate.

A call is checked against the allow-list, its argument schema, the policy, approval, the budget and
drift. It is then invoked with a timeout, its output is checked, and it is recorded.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from railgraph.core import waits
from railgraph.core.answers import Answer, Approve, Edit, Question, Reject
from railgraph.core.codec.errors import UnstorableError
from railgraph.core.contracts import MismatchError, brief, checked
from railgraph.core.drivers import DeadlineError, awaited
from railgraph.core.errors import OutputError, ToolError, reason_of
from railgraph.core.journaling import ABSENT
from railgraph.core.names import suggest
from railgraph.core.secrets import redact, secrets_in
from railgraph.core.settings import Settings
from railgraph.core.spans import Span
from railgraph.core.standins import STAND_IN
from railgraph.core.values import as_text, isolated
from railgraph.tools.calls import Call, Host, batches
from railgraph.tools.declaring import Check
from railgraph.tools.editing import editor_name
from railgraph.tools.injecting import is_command, is_tool_message, result_in
from railgraph.tools.records import SERVED, CallStatus, Request, ToolCall
from railgraph.tools.schemas import SchemaContract
from railgraph.tools.specs import Invocation, Returned, ToolSpec
from railgraph.tools.toolbox import Toolbox

_IN_DOUBT = (
    "Did this call happen? Approve if it did, or Edit to give its result too. Reject if it did not."
)


class Gate:
    """Serves one conversation. Replaying its turns from a journal restores its budgets."""

    def __init__(self, name: str, tools: Toolbox, host: Host, limits: Settings) -> None:
        self._name, self._host, self._limits = name, host, limits
        self.tools = tools
        self._calls: list[Call] = []
        self._stand_in = STAND_IN.get()

    @property
    def written(self) -> list[tuple[ToolCall, list[tuple[str, Any]]]]:
        """What the calls of the last `run` do to an agent's state, even if that was cut short."""
        ended = ((call.outcome, [*call.writes]) for call in self._calls if call.writes)
        return [(one, writes) for one, writes in ended if one and one.status == "ok"]

    async def make(self, request: Request) -> Call:
        """One call for a program, which wants the value and not its text."""
        call = Call(request, 0, 0, self.tools.get(request.name))
        await self._admit(call)
        if call.outcome is None and call.question is None and await self._invoke(call):
            self._end(call, "ok", "")
        return call

    async def run(
        self, turn: int, requests: Sequence[Request], first: int = 0, *, retries: bool = False
    ) -> list[ToolCall]:
        """One result for each request, in order. A call waits for the questions before it.

        `first` is the number of the turn's calls that have been through the gate already. With
        `retries`, a delegation whose failure is in the journal is carried on.
        """
        calls = [Call(r, turn, n, self.tools.get(r.name)) for n, r in enumerate(requests, first)]
        self._calls = calls
        for call in calls:
            await self._admit(call, retries=retries and call.is_delegation)
        for batch in batches(calls):
            await self._at_once(batch)
            if any(call.outcome is None for call in batch):  # it is in doubt, or has paused
                self._pause(calls)
        self._pause(calls)
        for call in calls:
            if call.tool is not None and call.found:
                self.tools.add(call.tool, call.found)
        return [call.outcome for call in calls if call.outcome is not None]

    def _pause(self, calls: Sequence[Call]) -> None:
        questions = [call.question for call in calls if call.question is not None]
        for call in (call for call in calls if call.question is not None and not call.started):
            with self._traced(call) as span:
                if span is not None:
                    call.report_to(span)
        below = [call.pause for call in calls if call.pause is not None]
        if questions or below:
            self._host.pause(questions, below)

    async def _admit(self, call: Call, *, retries: bool = False) -> None:
        name, tool, kept = call.request.name, call.tool, self._host.recall(call.slot("result"))
        if kept is not ABSENT and not (retries and kept.status == "error"):
            call.outcome, call.is_recorded = kept, True
            if tool is not None and tool.catalogue and kept.status == "ok":
                call.found = self._host.recall(call.slot("found"))
            if (writes := self._host.recall(call.slot("writes"))) is not ABSENT:
                call.writes = writes
        elif self._stand_in is not None and self._stand_in.overrule(self._host, call):
            await self._keep_effects(call)
        elif call.request.answer is not None:
            self._end(call, *call.request.answer)
        elif tool is None:
            hint = suggest(name[:64], [one.name for one in self.tools.offered], "the tools are")
            self._end(call, "unknown_tool", f"there is no tool {brief(name, 64)}; {hint}")
        elif (begun := self._host.recall(call.slot("begun"))) is not ABSENT:
            self._follow_up(call, tool, begun)
        elif await self._allows(call, tool) and await self._is_approved(call, tool):
            if not self.tools.take(tool):
                text = f"the budget for `{name}` is spent, so it cannot be called again"
                self._end(call, "over_budget", f"{text}. Go on with what you have.")
            return
        has_run = not call.outcome or call.outcome.status in ("ok", "error")
        if tool is not None and call.question is None and has_run:  # before the run was resumed
            self.tools.count(tool, 1)

    async def _allows(self, call: Call, tool: ToolSpec) -> bool:
        try:
            call.arguments = tool.parsed(call.request.arguments)
        except Exception as error:  # a validator may raise anything
            call.cause = error
            problem = error if isinstance(error, MismatchError) else reason_of(error)
            self._end(call, "invalid", f"the arguments are not valid: {problem}")
            return False
        for policy in tool.policies:
            verdict = await self._verdict(call, policy)
            if verdict is not True and call.outcome is None:
                why = f": {verdict}" if verdict and isinstance(verdict, str) else ""
                self._end(call, "denied", f"the policy does not allow this call{why}")
        return call.outcome is None

    async def _is_approved(self, call: Call, tool: ToolSpec) -> bool:
        slot, asked = call.slot("approval"), [call.request.name, call.request.arguments]
        if (shown := self._host.recall(slot)) is ABSENT:
            # Nobody is asked about a call that the budget is sure to refuse.
            checks = () if self.tools.is_spent(tool) else tool.approvals
            if not any([await self._verdict(call, check) for check in checks]) or call.outcome:
                return call.outcome is None
            if tool.approver is not None:
                if await self._verdict(call, tool.approver) is not True and call.outcome is None:
                    self._end(call, "rejected", "this call was not approved")
                return call.outcome is None
        match self._answer(call, slot):
            case Approve() if shown != asked:
                self._end(call, "changed", "the call is no longer the one that a person approved")
            case Approve():
                return True
            case Edit(value):
                call.request = replace(call.request, arguments=value)
                call.note = f"A person changed the arguments to {as_text(value)}.\n"
                return await self._allows(call, tool)
            case Reject(reason):
                self._end(call, "rejected", f"a person rejected this call{_because(reason)}")
            case None:
                if shown != asked:
                    await self._host.keep(slot, asked)
                self._ask(call, "approval", {}, call.request.arguments)
        return False

    def _answer(self, call: Call, slot: str) -> Answer | None:
        call.answer = self._host.answer(slot)
        return call.answer

    async def _verdict(self, call: Call, check: Check) -> object:
        """A check that raises denies the call."""
        try:
            return await self._host.driver.call(
                functools.partial(check, isolated(call.arguments or {}))
            )
        except Exception as error:
            call.cause = error
            self._end(call, "denied", f"a check of this call failed: {reason_of(error)}")
            return False

    def _follow_up(self, call: Call, tool: ToolSpec, begun: Mapping[str, Any]) -> None:
        """A write was begun, and nothing says how it ended."""
        call.request, call.note = replace(call.request, arguments=begun["given"]), begun["note"]
        match self._answer(call, call.slot("in_doubt")):
            case Approve():
                self._end(call, "ok", "The call was made. Its result was lost.")
            case Edit(value):
                self._end(call, "ok", value)
            case Reject(reason):
                text = f"the call was interrupted, and did not happen{_because(reason)}"
                self._end(call, "not_made", f"{text}. Make it again if it is still needed.")
            case None if tool.idempotent and begun["idempotent"] and not begun["unanswered"]:
                call.arguments = tool.parsed(begun["given"])
            case None:
                self._doubt(call, begun["unanswered"] or "was interrupted")

    def _doubt(self, call: Call, why: str) -> None:
        about = {"question": f"The call {why}. {_IN_DOUBT}", "idempotency_key": self._key(call)}
        self._ask(call, "in_doubt", about, None)

    def _ask(self, call: Call, kind: Any, about: Mapping[str, str], value: object) -> None:
        assert call.tool is not None
        payload = {"tool": call.request.name, "arguments": call.request.arguments, **about}
        editor = editor_name(self._name, kind, call.tool)
        call.question = Question(call.slot(kind), kind, payload, value, editor)

    def _key(self, call: Call) -> str:
        # Without a journal, the model may ask for something else at this place after a crash.
        asked = json.dumps([call.request.name, call.request.arguments], sort_keys=True)
        return self._host.key(call.slot(asked))

    async def _at_once(self, batch: Sequence[Call]) -> None:
        fresh = [call for call in batch if not call.is_recorded]

        async def one(index: int) -> None:
            call, slot = fresh[index], fresh[index].slot("result")
            make = self._delegate if call.is_delegation else self._invoke
            with self._traced(call) as span:
                if call.outcome is None and await make(call):
                    await self._tell(call)
                if span is not None:
                    call.report_to(span)
                if call.outcome is not None:
                    is_shown = call.tool is None or call.tool.is_shown
                    await self._host.record(slot, call.outcome, is_shown=is_shown)

        await self._host.driver.gather(len(fresh), one)

    def _traced(self, call: Call) -> contextlib.AbstractContextManager[Span | None]:
        host, facts, given = self._host, call.facts, {"arguments": call.request.arguments}
        if call.question is not None or call.answer is not None:
            facts["asked"] = [host.key(call.slot(kind)) for kind in ("approval", "in_doubt")]
        return host.calling("tool", call.request.name, call.slot("result"), facts, given)

    async def _tell(self, call: Call) -> None:
        """End a call that succeeded, with its value as a model reads it."""
        try:
            await self._keep_effects(call)
        except UnstorableError as error:
            self._end(call, "error", f"the call was made, but its update cannot be stored: {error}")
            return
        try:
            self._end(call, "ok", as_text(call.value) or "(no output)")
        except Exception as error:
            if isinstance(call.value, bytes):
                self._end(call, "ok", f"(binary data, {len(call.value):,} bytes)")
            else:
                self._end(call, "error", f"the call was made, but {reason_of(error)}")

    async def _keep_effects(self, call: Call) -> None:
        if call.tool is not None and call.tool.catalogue:
            await self._host.keep(call.slot("found"), call.found)
        if call.writes or self._host.recall(call.slot("writes")) is not ABSENT:
            await self._host.keep(call.slot("writes"), [*call.writes])

    async def _delegate(self, call: Call) -> bool:
        """The work has its own journal, slots and timeouts, so a crash leaves nothing in doubt."""
        assert call.tool is not None and call.tool.delegate and call.arguments is not None
        call.started = time.perf_counter()
        try:
            result = await call.tool.delegate(call.arguments, call.turn, call.index)
            call.value, call.writes = result.value, result.writes
        except ToolError as error:
            self._end(call, "error", str(error))
        except Exception as error:
            if not is_interrupt(error):
                raise
            call.pause = error
        return call.outcome is None and call.pause is None

    async def _invoke(self, call: Call) -> bool:
        """Whether the call has a valid value. If not, it has ended, or is in doubt."""
        tool, unanswered = call.tool, ""
        assert tool is not None
        if self._stand_in is not None:
            self._stand_in.settle(self._host, call)
            if call.outcome is not None and call.outcome.status not in ("ok", "error"):
                self.tools.count(tool, -1)
            await self._keep_effects(call)
            return False
        for attempts in itertools.count(1):
            made = await self._attempt(call, tool)
            if isinstance(made, Returned):
                return await self._accepts(call, made)
            if isinstance(result := made, DeadlineError):
                unanswered = "timed out"
            elif isinstance(result, ToolError) and result.may_have_run:
                unanswered = "got no answer"
            elif isinstance(result, str) and self._host.recall(call.slot("begun")) is not ABSENT:
                unanswered = unanswered or "was interrupted"
            if attempts > self._limits.retries or (wait := _wait(tool, result, attempts)) is None:
                break
            await self._host.driver.sleep(wait)
        call.cause = None if isinstance(result, str) else result
        if tool.writes and unanswered:  # it may yet take effect
            await self._host.keep(call.slot("begun"), _begun(call, tool, unanswered))
            self._doubt(call, unanswered)
        elif isinstance(result, str):
            self.tools.count(tool, -1)
            self._end(call, "changed", f"the call was not made, because {result}")
        elif isinstance(result, DeadlineError):
            self._end(call, "error", f"the call timed out after {self._timeout(tool):g} s")
        else:
            tries = f" (tried {attempts} times)" if attempts > 1 else ""
            self._end(call, "error", f"{reason_of(result)}{tries}")
        return False

    async def _attempt(self, call: Call, tool: ToolSpec) -> Returned | Exception | str:
        """Text says what has drifted."""
        host, given, limit = self._host, call.request.arguments, self._timeout(tool)
        assert call.arguments is not None
        key = self._key(call)
        asked = Invocation(call.request.id, given, call.arguments, key, host.resources, limit)
        awork: Callable[[], Awaitable[Any]] | None
        awork = functools.partial(tool.ainvoke, asked) if tool.ainvoke else None
        await host.driver.acquire(host.slots)
        try:
            try:
                if tool.drift and (change := await host.driver.block(tool.drift)):
                    return change
            except ToolError as error:
                error.may_have_run = False
                return error
            host.check_running()
            if tool.writes:
                await host.keep(call.slot("begun"), _begun(call, tool, ""))
            call.started = call.started or time.perf_counter()
            try:
                value = await host.driver.within(limit, lambda: awaited(tool.invoke(asked)), awork)
            except DeadlineError as error:
                return error
            except Exception as error:
                if is_interrupt(error):
                    hint = "to pause before a call, write Tool(approval=True)"
                    raise OutputError(
                        f"the tool `{tool.name}` called interrupt(); {hint}"
                    ) from None
                await host.confirm_failure()
                return error
        finally:
            host.slots.release()
        return value if isinstance(value, Returned) else Returned(value, tool.output)

    def _timeout(self, tool: ToolSpec) -> float:
        return tool.timeout or self._limits.timeout

    async def _accepts(self, call: Call, result: Returned) -> bool:
        call.value, call.found = result.value, result.found
        try:
            if is_command(result.value):
                if call.tool is None or call.tool.read_command is None:
                    raise OutputError("it gave a Command, as only a tool of an agent class can")
                result = call.tool.read_command(result.value)
                call.value, call.writes = result.value, result.writes
            elif is_tool_message(result.value):
                call.value = result_in(result.value)
            elif result.output is not None:
                check = functools.partial(checked, result.value, result.output, "it")
                is_slow = isinstance(result.output, SchemaContract)  # it would stall the loop
                call.value = await self._host.driver.block(check) if is_slow else check()
        except Exception as error:
            self._end(call, "error", f"the call was made, but {reason_of(error)}")
        return call.outcome is None

    def _end(self, call: Call, status: CallStatus, text: str) -> None:
        # A result is data, in which a value that is merely named like a key must stay.
        tool = None if status in SERVED else call.tool
        text = redact(text, (*tool.secrets, *secrets_in(self._host.resources)) if tool else ())
        if len(text) > (most := self._limits.max_tool_result):
            text = f"{text[:most]}\n[cut: this is the first {most:,} of {len(text):,} characters]"
        # A lone surrogate, as from a file name, cannot be sent to a provider.
        text = text.encode(errors="backslashreplace").decode()
        request, seconds = call.request, time.perf_counter() - call.started if call.started else 0.0
        call.outcome = ToolCall(
            request.name,
            request.arguments,
            status,
            f"{call.note}{text}" if status in SERVED else f"{call.note}Error: {text}",
            request.id,
            self._host.path,
            call.turn,
            call.index,
            seconds,
        )


def is_interrupt(error: object) -> bool:
    """Whether LangGraph's `interrupt()` raised it."""
    return type(error).__name__ == "GraphInterrupt"


def _begun(call: Call, tool: ToolSpec, unanswered: str) -> dict[str, Any]:
    # A tool that has been made idempotent since then was given no key, so the label is kept too.
    begun = {"given": call.request.arguments, "note": call.note, "idempotent": tool.idempotent}
    return begun | {"unanswered": unanswered}


def _wait(tool: ToolSpec, failure: object, attempts: int) -> float | None:
    """The seconds until a failed call may be made again, if it may. It is never made too early."""
    if not (isinstance(failure, ToolError) and failure.is_transient):
        return None
    if (tool.writes and not tool.idempotent) or (failure.retry_after or 0) > waits.LONGEST_WAIT:
        return None
    return waits.wait_after(attempts, failure.retry_after)


def _because(reason: str) -> str:
    return f": {reason}" if reason else ""
