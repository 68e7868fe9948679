"""A recording: what it holds, and its file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    NonNegativeInt,
    PlainSerializer,
    ValidationError,
)

from railgraph.core.contracts import brief, explain
from railgraph.core.errors import InputError
from railgraph.models.model import Dialect
from railgraph.rows.reading import without_twins
from railgraph.tools.records import CallStatus

FORMAT, VERSION = "railgraph recording", 1
LARGEST = 256 * 2**20


def _joined(given: object) -> object:
    is_lines = isinstance(given, list) and all(isinstance(line, str) for line in given)
    return "\n".join(given) if isinstance(given, list) and is_lines else given


def _lines(text: str) -> Any:
    return text.split("\n") if "\n" in text else text


Text = Annotated[str, BeforeValidator(_joined), PlainSerializer(_lines)]
"""In the file, a list if it has several lines, so that a diff shows the one that changed."""
Coded = Any
"""A value as the codec writes it, from which it comes back with its type."""


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Wanted(Part):
    """A call that a model asked for."""

    tool: str
    arguments: Any


class Reply(Part):
    text: Text = ""
    calls: list[Wanted] = []


class Message(Reply):
    role: str
    tool: str | None = None
    """Whose result it is."""
    blocks: list[Any] = []
    """The content, if there is more to it than text."""


class Repeated(Part):
    repeats: tuple[NonNegativeInt, NonNegativeInt]
    """A slice of the messages of the step's last call, with that call's reply at their end."""


class Raised(Part):
    type: str
    message: Text
    status: int | None = None
    refusal: Text = ""
    limit: str = ""


class Event(Part):
    optional: bool = False
    """It raced with a failure, a pause or the end of a loop, so a replay may not come to it."""


class ModelCall(Event):
    model: str
    dialect: Dialect
    prompted: bool = False
    """The schema of the output was in the prompt."""
    tools: list[str] = []
    output: str | None = None
    messages: list[Repeated | Message]
    reply: Reply = Reply()
    tokens: NonNegativeInt | None = None
    """The room that the reply took in a history that was trimmed."""
    raised: Raised | None = None


class ToolUse(Event):
    """A call that the gate admitted, or to which a person gave a result in a fork."""

    tool: str
    arguments: Any
    index: NonNegativeInt = 0
    edited_in_turn: int | None = None
    status: CallStatus = "ok"
    result: Text
    writes: Coded = None
    found: list[dict[str, str]] = []


class Visit(Part):
    """One run of a scripted step, or of a step whose output a person gave to a fork."""

    output: Coded = None
    raised: Raised | None = None
    kind: Literal["scripted", "edited", "other"] = "scripted"
    """An `other` cannot be taken from the recording, and only keeps the count."""


class Step(Part):
    model_calls: list[ModelCall] = []
    tool_calls: list[ToolUse] = []
    visits: list[Visit] = []
    judgements: dict[str, Coded] = {}
    """What a router's embedder made of a text, by a digest of that and of the routes."""
    node: str = ""
    """What `recorded=` calls it, if it has visits."""


class Answer(Event):
    step: str
    about: Wanted | None = None
    verdict: Literal["approved", "rejected", "edited"]
    reason: Text = ""
    value: Coded = None
    round: NonNegativeInt = 0
    """In a run that was rejected, it matters which answers came before which."""


class Ending(Part):
    status: Literal["completed", "paused", "rejected", "failed", "stopped"]
    reason: Text = ""
    questions: list[str] = []
    path: list[str] = []
    """Of a machine."""
    outputs: dict[str, Any] = {}

    @property
    def is_short(self) -> bool:
        return self.status in ("failed", "stopped")


class Recording(Part):
    format: str
    version: int
    pipeline: str
    input: Coded
    steps: dict[str, Step] = {}
    answers: list[Answer] = []
    failures: dict[str, Text] = {}
    """The steps that failed, and the parallel loops that ended early."""
    ending: Ending
    tools: dict[str, dict[str, Any]] = {}
    schemas: dict[str, dict[str, Any]] = {}


def said(call: ModelCall, messages: list[Message]) -> list[Message]:
    """What the step's next call may repeat."""
    return [*messages, Message(role="assistant", text=call.reply.text, calls=call.reply.calls)]


def prompts_of(step: Step) -> list[list[Message]]:
    """The messages of each of its calls, in full."""
    prompts: list[list[Message]] = []
    before: list[Message] = []
    for call in step.model_calls:
        messages: list[Message] = []
        for one in call.messages:
            messages += before[slice(*one.repeats)] if isinstance(one, Repeated) else [one]
        prompts.append(messages)
        before = said(call, messages)
    return prompts


def write(recording: Recording, path: Path) -> None:
    data = recording.model_dump(exclude_defaults=True)
    text = json.dumps(_role_first(data), indent=2, ensure_ascii=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(f"{text}\n".encode(errors="backslashreplace"))


def _role_first(data: dict[str, Any]) -> dict[str, Any]:
    for step in data.get("steps", {}).values():
        for call in step.get("model_calls", ()):
            call["messages"] = [
                {"role": one["role"], **one} if "role" in one else one for one in call["messages"]
            ]
    return data


def looks_like_one(path: Path) -> bool:
    """Even with the marks of a merge in it. Any other file is not to be written over."""
    with path.open("rb") as stream:
        return FORMAT.encode() in stream.read(LARGEST).replace(b"\0", b"")


def read(path: Path) -> Recording:
    """Raises `InputError`."""
    try:
        if path.stat().st_size > LARGEST:
            raise InputError(f"{path} is no recording: it is over {LARGEST // 2**20} MB")
        # A careless merge leaves a step twice, and one of the two would go unchecked.
        data = json.loads(path.read_bytes(), object_pairs_hook=without_twins)
    except FileNotFoundError:
        raise InputError(f"there is no {path}; make it with record(db, run_id, path)") from None
    except InputError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{path} is no recording: `record` did not write it")
    if data.get("version") != VERSION:
        raise InputError(
            f"{path} has version {brief(data.get('version'))}, and this railgraph reads version "
            f"{VERSION}; record the run again"
        )
    try:
        recording = Recording.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {explain(error)}") from None
    if problem := _dangling(recording):
        raise InputError(f"{path} is damaged: {problem}")
    return recording


def _dangling(recording: Recording) -> str | None:
    for address, step in recording.steps.items():
        count = 0
        for call in step.model_calls:
            unknown = [name for name in call.tools if name not in recording.tools]
            unknown += [call.output] if call.output and call.output not in recording.schemas else []
            if unknown:
                return f"`{address}` names `{unknown[0]}`, which the file does not describe"
            slices = [one.repeats for one in call.messages if isinstance(one, Repeated)]
            if not all(start < end <= count for start, end in slices):
                return f"`{address}` repeats messages that its last call did not have"
            # Each message is repeated once at most, so a small file cannot unfold into a huge one.
            if sum(end - start for start, end in slices) > count:
                return f"`{address}` repeats more messages than its last call had"
            count = len(call.messages) - len(slices) + sum(b - a for a, b in slices) + 1
    return None
