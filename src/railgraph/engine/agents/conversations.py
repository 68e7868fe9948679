"""The `system`, `reasoning` and `tool` nodes of an agent: the two halves of each of its turns."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
)

from railgraph.core.contracts import Contract, brief
from railgraph.core.errors import BudgetError, OutputError, ProviderError
from railgraph.core.values import isolated
from railgraph.engine.agents.code import call_code
from railgraph.engine.agents.fields import State, Writes, as_messages
from railgraph.engine.agents.handing import Handing
from railgraph.engine.agents.prompts import Prompt, as_update
from railgraph.engine.agents.stateful import merged, with_state
from railgraph.engine.runs import Site
from railgraph.models import structured, transcripts
from railgraph.models.call import Dialogue
from railgraph.models.model import Request as Asking
from railgraph.tools.gate import Gate
from railgraph.tools.records import SERVED, Request, ToolCall
from railgraph.tools.specs import Invocation, Returned, ToolSpec
from railgraph.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from railgraph.engine.agents.sessions import Session

_TEXT = Contract(str)
Step = tuple[Writes, str]
"""What a node writes, and the way that it takes."""


class Conversation:
    """Its gate goes through every turn again when the run is resumed, which restores budgets."""

    def __init__(self, session: Session, handing: Handing) -> None:
        crew = session.crew
        assert crew.agent.talk is not None
        self._session, self._handing, self._talk = session, handing, crew.agent.talk
        self._fields = crew.fields
        onward = {end for start, end in crew.agent.arrows if start == "tool"}
        self._goes_straight_on = "reasoning" in onward and len(onward) == 2
        """No node of the user's sees a turn's results before the model does."""
        tools = Toolbox([self._bound(tool) for tool in self._talk.tools])
        self._gate = Gate(crew.shop.within, tools, session.site, crew.shop.settings)
        self._prompt = Prompt(session, self._talk)
        self._asking: tuple[list[ToolSpec], Asking] | None = None
        self._state: State = {}
        """As the calls of the present turn see it."""
        self._turn = 0
        self._is_calling = False
        self._unread: str | None = None
        """The slot that says whether the model has been told of the last turn's failures."""

    def _bound(self, tool: ToolSpec) -> ToolSpec:
        async def delegate(arguments: State, turn: int, index: int) -> Returned:
            member, site = self._talk.members[tool.name], self._session.site
            return await self._handing.delegate(member, site, self._state, arguments, turn, index)

        async def at_once(arguments: State, turn: int, index: int) -> Returned:
            return Returned(_on_list(tool, arguments, dict(self._state["todos"])), None)

        if tool.name in self._talk.members:
            return replace(tool, delegate=delegate)
        if tool.name == self._talk.finish or tool.name in self._talk.todo_tools:
            return replace(tool, delegate=at_once)
        return with_state(tool, self._fields, lambda: self._state)

    async def system(self, site: Site, state: State) -> Step:
        return await self._prompt.begin(site, state), ""

    async def reasoning(self, site: Site, state: State) -> Step:
        count = ("iteration", self._session.iteration)
        ask = functools.partial(self._ask, site, itertools.count())
        if (code := self._talk.reasoning) is None:
            writes: Writes = [*(await ask(state)).items()]
        else:
            read = functools.partial(self._read_reasoning, code.name, state)
            writes = await call_code(site, code, state, read, ask=ask)
        after = self._fields.applied(state, writes) if code else state
        reply = (after if code else dict(writes))["messages"][-1]
        if transcripts.requests_in(reply):
            return [*writes, count], "tool"
        text = str(reply.text)
        if (objection := await self._objection(site, after | dict([count]))) is None:
            if text.strip() and self._session.crew.agent.output in (str, Any):
                return [*writes, count, ("report", text)], "done"
            objection = f"When the work is done, call `{self._talk.finish}`."
        # Providers reject a turn that is empty.
        said = [] if text.strip() else [AIMessage("(nothing)", id=reply.id)]
        nudge = HumanMessage(objection, id=site.key("objection"))
        return [*writes, count, ("messages", [*said, nudge])], "again"

    def _read_reasoning(self, who: str, state: State, given: Any, handed: object) -> Writes:
        writes = self._fields.writes_of(who, as_update(given), state, is_whole=given is handed)
        *before, reply = self._fields.applied(state, writes)["messages"] or [None]
        if not isinstance(reply, AIMessage) or any(reply is one for one in state["messages"]):
            raise OutputError(f"`{who}` must add an AIMessage to `messages`, as the last one")
        return [*writes, ("messages", [AIMessage(**transcripts.settled(reply, before))])]

    async def _ask(self, site: Site, asks: Iterator[int], state: Mapping[str, Any]) -> State:
        """An override may ask several times in one visit."""
        model, site = self._session.crew.model(site), site.at(mark=next(asks))
        offered = self._gate.tools.offered
        if self._asking is None or self._asking[0] != offered:
            self._asking = offered, structured.request_with(model, _TEXT, offered)
        messages = as_messages(state["messages"])
        dialogue = Dialogue(model, site)
        sent, dialogue.layout = await self._prompt.sent(site, dialogue.model, state, messages)
        async with self._telling():
            reply = await dialogue.reply(self._asking[1], sent)
        # The reducer would take a reply with the id of an earlier one for an edit of that.
        if reply.id is None or any(one.id == reply.id for one in messages):
            reply.id = site.key("message")
        return {"messages": [reply]}

    @contextlib.asynccontextmanager
    async def _telling(self) -> AsyncIterator[None]:
        """An outage fails a child and then its parent. A resume can still carry that child on."""
        slot, site, self._unread = self._unread, self._session.site, None
        if slot and site.recall(slot) is True:
            await site.keep(slot, False)
        try:
            yield
        except (ProviderError, BudgetError):
            if slot:
                await site.keep(slot, True)
            raise

    def cut_short(self) -> Writes:
        """What the calls that had ended wrote, if a limit stopped the others of their turn."""
        return self._written() if self._is_calling else []

    def _written(self) -> Writes:
        return merged(self._session.crew.agent.name, self._fields, self._gate.written)

    async def tool(self, site: Site, state: State) -> Step:
        """The list and the report come after the turn's other calls, and only if those worked."""
        talk, gate = self._talk, self._gate
        turn = self._turn = max(self._session.iteration, self._turn + 1)
        reply, asked = _open_calls(state["messages"])
        requests = [await self._handled(site.at(mark=n), one, state) for n, one in enumerate(asked)]
        last = [one for one in requests if one.name in (*talk.todo_tools, talk.finish)]
        self._state, self._is_calling, unread = state, True, f"turn {turn} unread"
        retries = self._session.site.recall(unread) is True
        results = await gate.run(turn, [r for r in requests if r not in last], retries=retries)
        writes, self._is_calling = self._written(), False
        has_failed = any(one.status == "error" and one.name in talk.members for one in results)
        self._unread = unread if (has_failed or retries) and self._goes_straight_on else None
        failed = next((one for one in results if one.status not in SERVED), None)
        is_done = False
        for request in sorted(last, key=lambda one: one.name == talk.finish):
            self._state = self._fields.applied(state, writes)
            if request.answer is None:
                refusal = await self._refusal(site.at(mark=request.id), request, failed, is_done)
                request = replace(request, answer=("denied", refusal) if refusal else None)
            results += await gate.run(turn, [request], len(results))
            if (results[-1].status, request.name) == ("invalid", "todo_write"):
                failed = failed or results[-1]  # there was more to do
            elif results[-1].status == "ok":
                writes.append(self._effect(results[-1]))
                is_done = is_done or request.name == talk.finish
        by_id = {one.id: one for one in results}
        said, *answers = transcripts.exchange(reply, [by_id[one.id] for one in asked])
        for number, answer in enumerate(answers):
            answer.id = site.key(f"result {number}")
        messages = answers if said == reply else [said, *answers]
        return [*writes, ("messages", messages)], "done" if is_done else "again"

    async def _handled(self, site: Site, request: Request, state: State) -> Request:
        if (code := self._talk.handle_call) is None or not isinstance(request.arguments, dict):
            return request

        def read(given: Any, _: object) -> Any:
            if isinstance(given, str):
                return given
            if (
                isinstance(given, Mapping)
                and isinstance(given.get("name"), str)
                and "args" in given
            ):
                return [given["name"], given["args"]]
            raise OutputError(f"`{code.name}` must give the call or a text, not {brief(given)}")

        call = {"name": request.name, "args": isolated(request.arguments), "id": request.id}
        handled = await call_code(site, code, state, read, call)
        if isinstance(handled, str):
            return replace(request, answer=("answered", handled))
        return Request(request.id, *handled)

    async def _refusal(
        self, site: Site, request: Request, failed: ToolCall | None, is_done: bool
    ) -> str | None:
        is_finish = request.name == self._talk.finish
        if is_finish and is_done:
            return "the first report of this turn stands"
        if is_finish and (objection := await self._objection(site, self._state)):
            return objection
        if failed is not None and request.name != "todo_write":
            return f"not accepted, because `{failed.name}` did not succeed in the same turn"
        return None

    async def _objection(self, site: Site, state: State) -> str | None:
        if (code := self._talk.objection) is None:
            return None
        objection: str | None = await call_code(site, code, state, lambda given, _: given)
        return objection

    def _effect(self, call: ToolCall) -> tuple[str, Any]:
        """From the record of the call, since a resumed run does not make it again."""
        tool = next(one for one in self._talk.tools if one.name == call.name)
        arguments = tool.parsed(call.arguments)
        if call.name == self._talk.finish:
            return "report", next(iter(arguments.values()))
        _on_list(tool, arguments, todos := dict(self._state["todos"]))
        return "todos", todos


def _on_list(tool: ToolSpec, arguments: State, todos: dict[str, bool]) -> Any:
    return tool.invoke(Invocation("", arguments, arguments, "", {"todos": todos}, 0))


def _open_calls(messages: Sequence[BaseMessage]) -> tuple[AIMessage, list[Request]]:
    """The last reply, and those of its calls that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return message, [r for r in transcripts.requests_in(message) if r.id not in answered]
        if not isinstance(message, ToolMessage):
            break
        answered.add(message.tool_call_id)
    raise OutputError("only the results of its calls may come between a reply and the `tool` node")


def closing_results(messages: Sequence[BaseMessage], site: Site, why: str) -> list[BaseMessage]:
    """For a turn that was cut short, so that a provider would still accept the history."""
    if not messages or not isinstance(reply := messages[-1], AIMessage):
        return []
    mine = [one for one in site.run.tool_calls.values() if one.path == site.path]
    turn = max((one.turn for one in mine), default=0)
    made = {one.id: one for one in mine if one.turn == turn}
    results = [
        made.get(one.id)
        or ToolCall(one.name, one.arguments, "error", f"Error: {why}", one.id, site.path, turn, 0)
        for one in transcripts.requests_in(reply)
    ]
    return transcripts.exchange(reply, results)
