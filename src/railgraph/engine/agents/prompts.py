"""What the model of an agent is sent: its instructions, its task, and the history that fits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    SystemMessage,
)

from railgraph.core.values import as_text
from railgraph.engine.agents.code import call_code
from railgraph.engine.agents.fields import State, Writes
from railgraph.engine.agents.handing import task_text
from railgraph.engine.runs import Site
from railgraph.ir.agents import Code, Talk
from railgraph.models.history import History, size
from railgraph.models.marks import Layout, system_message
from railgraph.models.model import Model
from railgraph.models.transcripts import text_of

if TYPE_CHECKING:
    from railgraph.engine.agents.sessions import Session

_BEGIN = HumanMessage("Begin.")


class Prompt:
    def __init__(self, session: Session, talk: Talk) -> None:
        self._session, self._talk, self._fields = session, talk, session.crew.fields
        self._history = History(self._talk.max_history_tokens)
        self._instructions: list[str | BaseMessage] = []
        self._brief: set[str | None] = set()
        """The ids of the task's message, and of what the front stages added to it."""

    async def begin(self, site: Site, state: State) -> Writes:
        """Its system messages lead each request. They stay out of the state."""
        writes = await self._instruct(site, state)
        after = self._fields.applied(state, writes)
        writes += self._note_brief(after)
        todos = after["todos"] if self._talk.todo_tools else {}
        if left := [item for item, is_done in todos.items() if not is_done]:
            self._instructions.append(f"Your TODO list begins with: {as_text(left)}")
        return writes

    def _note_brief(self, state: State) -> Writes:
        """A hook or a stage that has rewritten `task` has rewritten what the model is asked."""
        first, messages = self._session.first, state["messages"]
        known = {one.id for one in first["messages"]}
        task = next((one for one in first["messages"][::-1] if isinstance(one, HumanMessage)), None)
        own = [m for m in messages if m.id not in known or (task and m.id == task.id)]
        self._brief = {one.id for one in own if isinstance(one, HumanMessage)}
        if task is None:
            said = task_text({name: state.get(name) for name in ("task", "task_scope")})
            task = HumanMessage(said, id=self._session.site.key("task"))
            self._brief.add(task.id)
            return [("messages", [task])] if said and not own else []
        if task not in own or not isinstance(text := task.content, str):
            return []
        for name in (name for name in ("task", "task_scope") if first[name] != state[name]):
            was, now = as_text(first[name]), as_text(state[name])
            text = text.replace(was, now, 1) if was else f"{text}\n\n{name}:\n{now}"
        rewritten = task.model_copy(update={"content": text})
        return [] if text == task.content else [("messages", [rewritten])]

    async def _instruct(self, site: Site, state: State) -> Writes:
        if isinstance(code := self._talk.system, str):
            self._instructions = [code]
            return []

        def read(given: Any, handed: object) -> Writes:
            given = SystemMessage(given) if isinstance(given, str) else given
            return self._fields.writes_of(
                code.name, as_update(given), state, is_whole=given is handed
            )

        writes: Writes = []
        self._instructions = []
        for name, value in await call_code(site, code, state, read):
            if name == "messages" and isinstance(value, list):
                self._instructions += [m for m in value if isinstance(m, SystemMessage)]
                value = [m for m in value if not isinstance(m, SystemMessage)]
            writes.append((name, value))
        return writes

    async def sent(
        self, site: Site, model: Model, state: Mapping[str, Any], messages: list[BaseMessage]
    ) -> tuple[list[BaseMessage], Layout]:
        """What changes least comes first, and the reminder, which is never kept, last."""
        own = (one for one in messages if isinstance(one, SystemMessage))
        instructions = system_message(model, [*self._instructions, *own])
        reminder = self._talk.reminder
        if isinstance(reminder, Code):
            reminder = await call_code(site, reminder, state, lambda said, _: text_of(said or ""))
        first: list[BaseMessage] = [instructions] if instructions.content else []
        last: list[BaseMessage] = [HumanMessage(reminder)] if reminder else []
        said = [one for one in messages if not isinstance(one, SystemMessage)]
        said = said if said and isinstance(said[0], HumanMessage) else [_BEGIN, *said]
        besides = sum(map(size, [*first, *last]))
        fitted = self._history.fitted(said, self._brief, besides)
        return [*first, *fitted, *last], Layout(passing=len(last))


def as_update(given: Any) -> Any:
    return {"messages": given} if isinstance(given, BaseMessage | list) else given
