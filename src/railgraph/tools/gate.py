"""The one tool gate.

A call is checked against the allow-list, its argument schema, the policy, approval and the budget.
It is then invoked with a timeout, its output is checked, and it is recorded.
"""

from __future__ import annotations

import functools
import itertools
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Protocol

from railgraph.core import hints
from railgraph.core.answers import Answer, Approve, Edit, Question, Reject
from railgraph.core.contracts import MismatchError, brief, checked
from railgraph.core.drivers import DeadlineError, Driver, awaited
from railgraph.core.errors import OutputError, reason_of
from railgraph.core.journaling import ABSENT, Journaled
from railgraph.core.limit import Limit
from railgraph.core.names import suggest
from railgraph.core.secrets import redact, secrets_in
from railgraph.core.settings import Settings
from railgraph.core.values import as_text, isolated, jsonable, within
from railgraph.tools.declaring import Check
from railgraph.tools.records import CallStatus, Request, ToolCall
from railgraph.tools.specs import Arguments, Invocation, ToolSpec

_IN_DOUBT = (
    "Did this call happen? Approve if it did, or Edit to give its result too. Reject if it did not."
)


class Host(Journaled, Protocol):
    """The place in a run where the calls are made."""

    @property
    def driver(self) -> Driver: ...

    @property
    def slots(self) -> Limit: ...

    @property
    def path(self) -> tuple[str, ...]: ...

    @property
    def resources(self) -> Mapping[str, Any]: ...

    def check_running(self) -> None: ...

    async def confirm_failure(self) -> None:
        """Raise if a failure may be the doing of whatever is stopping the run."""

    def key(self, slot: str) -> str:
        """A name for the slot that no other place or run has."""

    def answer(self, slot: str) -> Answer | None: ...

    def pause(self, questions: Sequence[Question]) -> NoReturn: ...

    async def record(self, slot: str, call: ToolCall) -> None: ...


def editors(name: str, tools: Iterable[ToolSpec]) -> dict[str, Callable[[Any], Any]]:
    """What checks an `Edit` of each question that the gate with this name may ask."""

    def arguments(tool: ToolSpec, value: Any) -> Any:
        parsed = _parsed(tool, given := jsonable(value))
        for name, held in value.items() if isinstance(value, dict) else ():
            has_record = any(hints.is_record(type(one)) for one in within([held]))
            if has_record and jsonable(parsed.get(name)) != given[name]:
                raise MismatchError(
                    f"{name}: its validators would change it again; give plain JSON"
                )
        return given

    def result(tool: ToolSpec, value: Any) -> Any:
        return as_text(tool.output.edit(value) if tool.output else value)

    return {
        f"{name} {kind} {tool.name}": functools.partial(edit, tool)
        for tool in tools
        for kind, edit in (("approval", arguments), ("in_doubt", result))
    }


@dataclass(slots=True)
class _Call:
    """On its way through the gate. It ends with an `outcome`, or stops at a `question`."""

    request: Request
    turn: int
    index: int
    tool: ToolSpec | None
    arguments: Arguments | None = None
    note: str = ""
    question: Question | None = None
    outcome: ToolCall | None = None
    is_recorded: bool = False

    def slot(self, part: str) -> str:
        return f"call {self.turn}.{self.index} {part}"

    @property
    def is_write(self) -> bool:
        return self.outcome is None and self.tool is not None and self.tool.writes


class Gate:
    """Serves one conversation. Replaying its turns from a journal restores its budgets."""

    def __init__(self, name: str, tools: Sequence[ToolSpec], host: Host, limits: Settings) -> None:
        self._name, self._host, self._limits = name, host, limits
        self._tools = {tool.name: tool for tool in tools}
        self._used = Counter[str]()
        self._is_closed = False

    @property
    def offered(self) -> list[ToolSpec]:
        return [tool for tool in self._tools.values() if not self._is_spent(tool)]

    @property
    def budgets(self) -> int:
        return sum(tool.budget or 0 for tool in self._tools.values())

    def close(self) -> None:
        """Withdraw every tool."""
        self._is_closed = True

    async def run(self, turn: int, requests: Sequence[Request]) -> list[ToolCall]:
        """One result for each request, in order. A call waits for the questions before it."""
        calls = [_Call(r, turn, n, self._tools.get(r.name)) for n, r in enumerate(requests)]
        for call in calls:
            await self._admit(call)
        ready = itertools.takewhile(lambda call: call.question is None, calls)
        for is_write, group in itertools.groupby(list(ready), lambda call: call.is_write):
            for batch in ([call] for call in group) if is_write else [list(group)]:
                await self._at_once(batch)
                if batch[0].question is not None:  # a write that timed out
                    self._pause(calls)
        self._pause(calls)
        return [call.outcome for call in calls if call.outcome is not None]

    def _pause(self, calls: Sequence[_Call]) -> None:
        if questions := [call.question for call in calls if call.question is not None]:
            self._host.pause(questions)

    def _is_spent(self, tool: ToolSpec) -> bool:
        return self._is_closed or (tool.budget is not None and self._used[tool.name] >= tool.budget)

    async def _admit(self, call: _Call) -> None:
        name, tool = call.request.name, call.tool
        if (kept := self._host.recall(call.slot("result"))) is not ABSENT:
            call.outcome, call.is_recorded = kept, True
        elif tool is None:
            hint = suggest(name[:64], [one.name for one in self.offered], "the tools are")
            self._end(call, "unknown_tool", f"there is no tool {brief(name, 64)}; {hint}")
        elif (begun := self._host.recall(call.slot("begun"))) is not ABSENT:
            self._follow_up(call, tool, begun)
        elif (
            await self._allows(call, tool)
            and await self._is_approved(call, tool)
            and self._is_spent(tool)
        ):
            text = f"the budget for `{name}` is spent, so it cannot be called again"
            self._end(call, "over_budget", f"{text}. Go on with what you have.")
        if call.question is None and (not call.outcome or call.outcome.status in ("ok", "error")):
            self._used[name] += 1

    async def _allows(self, call: _Call, tool: ToolSpec) -> bool:
        try:
            call.arguments = _parsed(tool, call.request.arguments)
        except Exception as error:  # a validator may raise anything
            problem = error if isinstance(error, MismatchError) else reason_of(error)
            self._end(call, "invalid", f"the arguments are not valid: {problem}")
            return False
        for policy in tool.policies:
            verdict = await self._verdict(call, policy)
            if verdict is not True and call.outcome is None:
                why = f": {verdict}" if verdict and isinstance(verdict, str) else ""
                self._end(call, "denied", f"the policy does not allow this call{why}")
        return call.outcome is None

    async def _is_approved(self, call: _Call, tool: ToolSpec) -> bool:
        slot = call.slot("approval")
        if self._host.recall(slot) is ABSENT:
            # Nobody is asked about a call that the budget is sure to refuse.
            checks = () if self._is_spent(tool) else tool.approvals
            if not any([await self._verdict(call, check) for check in checks]) or call.outcome:
                return call.outcome is None
            await self._host.keep(slot, True)
        match self._host.answer(slot):
            case Approve():
                return True
            case Edit(value):
                call.request = replace(call.request, arguments=value)
                call.note = f"A person changed the arguments to {as_text(value)}.\n"
                return await self._allows(call, tool)
            case Reject(reason):
                self._end(call, "rejected", f"a person rejected this call{_because(reason)}")
            case None:
                self._ask(call, "approval", {}, call.request.arguments)
        return False

    async def _verdict(self, call: _Call, check: Check) -> object:
        """A check that raises denies the call."""
        try:
            return await self._host.driver.call(
                functools.partial(check, isolated(call.arguments or {}))
            )
        except Exception as error:
            self._end(call, "denied", f"a check of this call failed: {reason_of(error)}")
            return False

    def _follow_up(self, call: _Call, tool: ToolSpec, begun: Mapping[str, Any]) -> None:
        """A write was begun, and nothing says how it ended."""
        call.request, call.note = replace(call.request, arguments=begun["given"]), begun["note"]
        match self._host.answer(call.slot("in_doubt")):
            case Approve():
                self._end(call, "ok", "The call was made. Its result was lost.")
            case Edit(value):
                self._end(call, "ok", value)
            case Reject(reason):
                text = f"the call was interrupted, and did not happen{_because(reason)}"
                self._end(call, "not_made", f"{text}. Make it again if it is still needed.")
            case None if tool.idempotent and begun["idempotent"] and not begun["timed_out"]:
                call.arguments = _parsed(tool, begun["given"])
            case None:
                self._doubt(call, "timed out" if begun["timed_out"] else "was interrupted")

    def _doubt(self, call: _Call, why: str) -> None:
        about = {"question": f"The call {why}. {_IN_DOUBT}", "idempotency_key": self._key(call)}
        self._ask(call, "in_doubt", about, None)

    def _ask(self, call: _Call, kind: Any, about: Mapping[str, str], value: object) -> None:
        name = call.request.name
        payload = {"tool": name, "arguments": call.request.arguments, **about}
        editor = f"{self._name} {kind} {name}"
        call.question = Question(call.slot(kind), kind, payload, value, editor)

    def _key(self, call: _Call) -> str:
        # Without a journal, the model may ask for something else at this place after a crash.
        asked = json.dumps([call.request.name, call.request.arguments], sort_keys=True)
        return self._host.key(call.slot(asked))

    async def _at_once(self, batch: Sequence[_Call]) -> None:
        async def one(index: int) -> None:
            if (call := batch[index]).outcome is None:
                await self._invoke(call)
            if call.outcome is not None and not call.is_recorded:
                await self._host.record(call.slot("result"), call.outcome)

        await self._host.driver.gather(len(batch), one)

    async def _invoke(self, call: _Call) -> None:
        host, tool, given = self._host, call.tool, call.request.arguments
        assert tool is not None and call.arguments is not None
        limit, key = tool.timeout or self._limits.timeout, self._key(call)
        asked = Invocation(call.request.id, given, call.arguments, key, host.resources, limit)
        awork: Callable[[], Awaitable[Any]] | None
        awork = functools.partial(tool.ainvoke, asked) if tool.ainvoke else None
        begun = {"given": given, "note": call.note, "timed_out": False}
        begun["idempotent"] = tool.idempotent  # one that was made so since then had no key
        await host.driver.acquire(host.slots)
        try:
            host.check_running()
            if tool.writes:
                await host.keep(call.slot("begun"), begun)
            started = time.perf_counter()
            try:
                value = await host.driver.within(limit, lambda: awaited(tool.invoke(asked)), awork)
            except DeadlineError:
                if tool.writes:  # it may yet take effect
                    await host.keep(call.slot("begun"), begun | {"timed_out": True})
                    return self._doubt(call, "timed out")
                return self._end(call, "error", f"the call timed out after {limit:g} s", started)
            except Exception as error:
                if type(error).__name__ == "GraphInterrupt":
                    hint = "to pause before a call, write Tool(approval=True)"
                    raise OutputError(
                        f"the tool `{tool.name}` called interrupt(); {hint}"
                    ) from None
                await host.confirm_failure()
                return self._end(call, "error", reason_of(error), started)
        finally:
            host.slots.release()
        try:
            text = as_text(checked(value, tool.output, "it") if tool.output else value)
        except Exception as error:
            return self._end(call, "error", f"the call was made, but {reason_of(error)}", started)
        return self._end(call, "ok", text or "(no output)", started)

    def _end(self, call: _Call, status: CallStatus, text: str, since: float | None = None) -> None:
        # A result is data, in which a value that is merely named like a key must stay.
        tool = None if status == "ok" else call.tool
        text = redact(text, (*tool.secrets, *secrets_in(self._host.resources)) if tool else ())
        if len(text) > (most := self._limits.max_tool_result):
            text = f"{text[:most]}\n[cut: this is the first {most:,} of {len(text):,} characters]"
        # A lone surrogate, as from a file name, cannot be sent to a provider.
        text = text.encode(errors="backslashreplace").decode()
        request, seconds = call.request, time.perf_counter() - since if since else 0.0
        call.outcome = ToolCall(
            request.name,
            request.arguments,
            status,
            f"{call.note}{text}" if status == "ok" else f"{call.note}Error: {text}",
            request.id,
            self._host.path,
            call.turn,
            call.index,
            seconds,
        )


def _parsed(tool: ToolSpec, given: object) -> Arguments:
    if not isinstance(given, dict):
        raise MismatchError(f"they must be one whole JSON object, not {brief(given)}")
    try:
        json.dumps(given, allow_nan=False)
    except ValueError:
        raise MismatchError("JSON has no NaN or infinity") from None
    return tool.parse(given)


def _because(reason: str) -> str:
    return f": {reason}" if reason else ""
