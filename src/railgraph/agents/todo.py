"""`TodoGraph`: an agent that cannot report until every item on its list is done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Unpack

from railgraph.agents.base import _UNSET
from railgraph.agents.methods import called
from railgraph.agents.react import ReactGraph, ReactOptions
from railgraph.core.contracts import brief
from railgraph.core.errors import ToolError
from railgraph.core.markers import FromContext
from railgraph.core.values import as_text
from railgraph.tools.declaring import Tool

_Todos = Annotated[dict[str, bool], FromContext]


def todo_write(items: list[str], todos: _Todos) -> str:
    """Add items to your TODO list, before you start on them. An item can never be removed."""
    texts = [item.strip() for item in items]
    if not texts or not all(texts):
        raise ToolError(f"give at least one item, and some text for each. {_left(todos)}")
    for text in texts:
        todos.setdefault(text, False)
    return _left(todos)


def todo_complete(item: str, todos: _Todos) -> str:
    """Mark an item of your TODO list as done, once it is. Give its exact text."""
    text = item if item in todos else item.strip()
    if text not in todos:
        raise ToolError(f"{brief(item)} is not on the list. {_left(todos)}")
    todos[text] = True
    return _left(todos)


def _left(todos: dict[str, bool]) -> str:
    if not todos:
        return "The list is empty: write it with todo_write."
    left = [item for item, is_done in todos.items() if not is_done]
    return f"Still to do: {as_text(left)}" if left else "Every item is done."


def todo_toolkit() -> list[Tool]:
    """`todo_write` and `todo_complete`, which keep `state["todos"]`."""
    return [Tool(todo_write), Tool(todo_complete)]


class TodoGraph(ReactGraph):
    """A `ReactGraph` whose report or plain answer counts only when `todo_check` holds."""

    todo_check_fail_message: Any = "You cannot finish until your TODO list is complete."

    def __init__(
        self,
        state_schema: type = _UNSET,
        context_schema: type = _UNSET,
        *,
        todo_check_fail_message: object = _UNSET,
        **options: Unpack[ReactOptions],
    ) -> None:
        super().__init__(state_schema, context_schema, **options)
        self._set(todo_check_fail_message=todo_check_fail_message)

    def todo_toolkit(self) -> Sequence[object]:
        """The tools that it has besides `tools`."""
        return todo_toolkit()

    def todo_check(self, state: Any, config: Any = None, runtime: Any = None) -> bool:
        """Whether the agent may finish. It has to have a list, or it could skip writing one."""
        return bool(state["todos"]) and all(state["todos"].values())

    def _own_tools(self) -> Sequence[object]:
        return self.todo_toolkit()

    def _objection(self, state: Any) -> str | None:
        if called(self.todo_check, state):
            return None
        given, todos = self.todo_check_fail_message, state["todos"]
        said = called(given, state) if callable(given) else given
        return f"{said}" if todos and all(todos.values()) else f"{said} {_left(todos)}"
