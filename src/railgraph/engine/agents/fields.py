"""An agent's state: its fields, their reducers, and the writes that change them."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph._internal._typing import MISSING
from langgraph.graph import StateGraph
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from railgraph.core.contracts import brief
from railgraph.core.errors import OutputError
from railgraph.core.hints import Hint
from railgraph.core.names import suggest
from railgraph.core.values import isolated
from railgraph.ir.agents import KEPT, has_reducer

State: TypeAlias = dict[str, Any]
Writes: TypeAlias = list[tuple[str, Any]]
"""In order. A field with a reducer may be written several times."""


class Fields:
    def __init__(self, hints: Mapping[str, Hint]) -> None:
        make: Any = TypedDict
        self.schema = make("State", dict(hints), total=False)
        self.reduced = {name for name, hint in hints.items() if has_reducer(hint)}
        self._channels = StateGraph(self.schema).channels
        self._preset = {name for name in self.reduced if self._channels[name].is_available()}

    def applied(self, state: Mapping[str, Any], writes: Writes) -> State:
        after = dict(state)
        for name, value in writes:
            if isinstance(value, Overwrite):
                after[name] = value.value
            elif name in self.reduced:
                channel = self._channels[name].from_checkpoint(after.get(name, MISSING))
                channel.update([value])
                after[name] = channel.get()
            else:
                after[name] = value
        return after

    def for_graph(self, state: Mapping[str, Any], writes: Writes) -> Writes:
        """LangGraph takes one value a step for a plain field, and none after an `Overwrite`."""
        whole = {n for n, v in writes if n not in self.reduced or isinstance(v, Overwrite)}
        after = self.applied(state, [write for write in writes if write[0] in whole])
        settled = self.setting(state, {name: after[name] for name in whole})
        return [*settled.items(), *(write for write in writes if write[0] not in whole)]

    def setting(self, state: Mapping[str, Any], values: Mapping[str, Any]) -> State:
        """The update that sets these very values. An empty channel takes its first as it is."""
        held = self._preset | (self.reduced & state.keys())
        return {name: Overwrite(one) if name in held else one for name, one in values.items()}

    def begun(self, values: Mapping[str, Any]) -> State:
        """A first state, in which a list with a reducer is empty, as it is in LangGraph."""
        empty = {name: self._channels[name].from_checkpoint(MISSING).get() for name in self._preset}
        return {**empty, **values}

    def writes_of(self, who: str, update: object, before: object, *, is_whole: bool) -> Writes:
        """What the user's code meant by `update`, having been given the state `before`.

        If that `is_whole`, its values are what the fields are to hold, reducer or not.
        """
        if update is None:
            return []
        if not isinstance(update, Mapping):
            raise OutputError(f"`{who}` must give a dict of fields or None, not {brief(update)}")
        if isinstance(before, Mapping) and (is_whole or all(name in update for name in KEPT)):
            update = dict(self._changes(update, before, is_whole))
        for name in update:
            if name in KEPT:
                raise OutputError(f"`{who}` wrote `{name}`, which only railgraph sets")
            if name not in self._channels:
                hint = suggest(str(name), self._channels, "the state_schema has")
                raise OutputError(f"`{who}` wrote `{name}`, which is no field: {hint}")
        return [(name, _each(value, _FORMS.get(name))) for name, value in update.items()]

    def _changes(
        self, after: Mapping[str, Any], before: Mapping[str, Any], is_whole: bool
    ) -> Iterator[tuple[str, Any]]:
        """A state was given back. Through the reducers, all that it held would count twice."""
        for name, new in after.items():
            if name not in self.reduced or name not in before:
                yield from [(name, new)] * (name not in before or _differs(before[name], new))
            elif _differs(old := before[name], new):
                added = _added(old, new, is_whole)
                if added is not None and self._makes(name, old, added, new):
                    yield name, added
                else:
                    yield name, Overwrite(new) if is_whole else new

    def _makes(self, name: str, old: Any, added: Any, new: Any) -> bool:
        try:
            return not _differs(self.applied(copy_of({name: old}), [(name, added)])[name], new)
        except Exception:  # the reducer takes something else
            return False


def copy_of(state: Any) -> Any:
    """For the user's code. The messages themselves are shared, since a history may be long."""
    if not isinstance(state, dict):
        return isolated(state)
    return {k: [*v] if k == "messages" else isolated(v) for k, v in state.items()}


def as_messages(given: Any) -> list[BaseMessage]:
    """Each gets its id now, so that it has the same one when the run is resumed."""
    messages = convert_to_messages(given if isinstance(given, list) else [given])
    return [one if one.id else _with_id(one) for one in messages]


def _with_id(message: BaseMessage) -> BaseMessage:
    named = message.model_copy(update={"id": uuid.uuid4().hex})
    named.model_fields_set.discard("id")  # as a default, it does not make the same input another
    return named


def as_todos(given: Any) -> dict[str, bool]:
    items = given if isinstance(given, Mapping) else dict.fromkeys(_texts(given), False)
    if not all(isinstance(k, str) and isinstance(v, bool) for k, v in items.items()):
        raise ValueError(f"`todos` maps the text of each item to True or False: {brief(given)}")
    return dict(items)


def _texts(given: object) -> Iterable[str]:
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise ValueError(f"`todos` is a list of texts, not {brief(given)}")
    return given


_FORMS: dict[str, Callable[[Any], Any]] = {"messages": as_messages, "todos": as_todos}


def _each(value: Any, form: Callable[[Any], Any] | None) -> Any:
    if form is None:
        return value
    return Overwrite(form(value.value)) if isinstance(value, Overwrite) else form(value)


def _added(old: Any, new: Any, is_whole: bool) -> Any:
    """What the usual reducers would need to get from the one to the other."""
    if type(old) is not type(new):
        return None
    if isinstance(old, list | tuple | str):
        return new[len(old) :]
    if isinstance(old, dict):
        return {key: one for key, one in new.items() if key not in old or _differs(old[key], one)}
    return new - old if isinstance(old, set) or (is_whole and type(old) in (int, float)) else None


def _differs(old: Any, new: Any) -> bool:
    try:
        return bool(old != new)
    except (TypeError, ValueError):  # an array
        return True
