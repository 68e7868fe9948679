"""A chat model that gives the replies it was handed, and checks that all were asked for."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Self

from langchain_core.messages import AIMessage
from pydantic import BaseModel, PrivateAttr
from pydantic_core import to_jsonable_python

from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import ConfigError, RailgraphError
from railgraph.core.names import listed
from railgraph.models.forms import Form
from railgraph.testing.base import RecordingModel


class ScriptError(RailgraphError, AssertionError):
    """The pipeline asked for more replies than the script has, or for fewer."""


class Call:
    """A reply that calls a tool. A list of them is one turn with several calls."""

    def __init__(self, name: str, /, **arguments: object) -> None:
        self.name, self.arguments = name, to_jsonable_python(arguments)

    def __repr__(self) -> str:
        return f"Call({self.name!r}, **{self.arguments})"


class ScriptedModel(RecordingModel):
    """Replies from a script: a list, used in order, or a dict keyed by a part of the prompt.

    A reply is text, a value of the output type, a `Call` or a list of them, an `AIMessage`, an
    exception to raise, or a function from the prompt to any of these. A key answers every prompt
    that contains it, and the longest key wins. As a context manager, the model checks on exit that
    the script was used up.
    """

    _script: dict[Any, object] = PrivateAttr()
    _keyed: bool = PrivateAttr()
    _unused: dict[Any, None] = PrivateAttr()
    _overruns: list[str] = PrivateAttr(default_factory=list)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, replies: Sequence[object] | Mapping[str, object], **fields: Any) -> None:
        super().__init__(**fields)
        if isinstance(replies, str) or not isinstance(replies, Sequence | Mapping):
            raise ConfigError(f"a script is a list or a dict of replies; write [{brief(replies)}]")
        self._keyed = isinstance(replies, Mapping)
        self._script = dict(replies if isinstance(replies, Mapping) else enumerate(replies))
        self._unused = dict.fromkeys(self._script)
        if self._keyed and not all(isinstance(key, str) for key in self._script):
            raise ConfigError("the keys of a script are strings, each a part of a prompt")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:  # otherwise the test has failed already, for a better reason
            self.assert_used_up()

    def assert_used_up(self) -> None:
        """Raise `ScriptError` unless every reply was given and every prompt had one."""
        if self._overruns:  # the pipeline may have caught the error
            raise ScriptError(self._overruns[0])
        if self._unused:
            left = (key if self._keyed else brief(self._script[key], 60) for key in self._unused)
            raise ScriptError(
                f"the script is not used up: {len(self._unused)} of {len(self._script)} "
                f"replies were never asked for: {listed(left)}"
            )

    def _answer(self, prompt: str, form: Form | None) -> AIMessage:
        reply = self._take(prompt)
        if callable(reply) and not isinstance(reply, type | BaseModel):
            reply = reply(prompt)
        if isinstance(reply, type) and issubclass(reply, BaseException):
            reply = reply()
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, AIMessage):
            return reply
        calls: list[Any] = reply if isinstance(reply, list) else [reply]
        if calls and all(isinstance(one, Call) for one in calls):
            asked = [{"name": one.name, "args": one.arguments, "id": None} for one in calls]
            return AIMessage("", tool_calls=asked)
        return AIMessage(reply if type(reply) is str else _as_json(reply, form))

    def _take(self, prompt: str) -> object:
        with self._lock:
            if self._keyed:
                key = max((key for key in self._script if key in prompt), key=len, default=None)
                problem = f"no key of the script ({listed(self._script)}) is in the prompt"
            else:
                key = next(iter(self._unused), None)
                problem = f"the script of {len(self._script)} is used up, and has no reply to"
            if key is None:
                self._overruns.append(f"{problem} {brief(prompt, 600)}")
                raise ScriptError(self._overruns[-1])
            self._unused.pop(key, None)
            return self._script[key]


def _as_json(value: object, form: Form | None) -> str:
    """`value` as a model would write it: with the aliases that its type reads, if it has any."""
    aliased, plain = (
        json.dumps(
            to_jsonable_python(value, by_alias=by_alias, round_trip=True), ensure_ascii=False
        )
        for by_alias in (True, False)
    )
    if form is not None and aliased != plain:
        try:
            form.read(aliased)
        except MismatchError:
            return plain
    return aliased
