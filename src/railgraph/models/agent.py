"""The one agent turn, and the loop of turns that ends with a typed answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.errors import InvalidReplyError, LoopLimitError, ProviderError
from railgraph.models import schemas, structured, transcripts
from railgraph.models.call import REPAIRS, Caller, Dialogue
from railgraph.models.model import Model, Request
from railgraph.models.prefixes import Prompt
from railgraph.tools.gate import Gate
from railgraph.tools.records import ToolCall

# Turns in a row that call nothing but withdrawn tools.
_IDLE_UNTIL_CLOSED = 3
_IDLE_UNTIL_FAILED = 8


async def take_turn(
    dialogue: Dialogue, request: Request, messages: Sequence[BaseMessage], gate: Gate
) -> tuple[AIMessage, list[ToolCall]]:
    """One reply, and what became of each call in it."""
    reply = await dialogue.reply(request, messages)
    return reply, await gate.run(dialogue.number, transcripts.requests_in(reply))


async def act(
    model: Model, prompt: Prompt, output: Contract, caller: Caller, gate: Gate, max_turns: int
) -> Any:
    """The model's answer to `prompt`, for which it may call the gate's tools."""
    dialogue = Dialogue(model, caller)
    prompt = prompt.after(_lead(dialogue.model, output))
    messages: list[BaseMessage] = []
    turns, idle = 0, list[int]()
    while turns < max_turns + gate.tools.budgets + len(idle):
        # The last repair goes without tools, so that the provider can enforce the type.
        tools = gate.tools.offered if dialogue.repairs < REPAIRS else []
        request = structured.request_with(model := dialogue.model, output, tools)
        messages = messages or [dialogue.opening(request, prompt)]
        try:
            reply, results = await take_turn(dialogue, request, messages, gate)
        except ProviderError as error:
            if not dialogue.falls_back(request, error):
                raise
            continue
        if not results:
            try:
                return _answer(request, str(reply.text))
            except MismatchError as error:
                problem = str(error)
            messages += await dialogue.repair(request, str(reply.text), problem)
            continue
        dialogue.went_on()
        messages += transcripts.exchange(reply, results)
        refused = ("over_budget",) if tools else ("over_budget", "unknown_tool", "invalid")
        is_idle = all(one.status in refused for one in results)
        turns, idle = turns + 1, [*idle, dialogue.number] if is_idle else []
        if len(idle) == _IDLE_UNTIL_CLOSED:
            gate.tools.close()
        elif len(idle) == _IDLE_UNTIL_FAILED:
            await dialogue.give_up(idle)
            message = f"`{model.name}` gave no answer, and went on calling tools that were spent"
            raise InvalidReplyError(message, model.redact(str(reply.text)))
    raise LoopLimitError(
        f"the model was still calling tools after {turns} turns; give the tools budgets, or raise "
        f"max_turns={max_turns}",
        None,
    )


def _lead(model: Model, output: Contract) -> str:
    """The same in every turn, which lets a provider cache it."""
    form = structured.request_for(model, output).form
    if form.sent is None or model.dialect in ("local", "offline"):
        return ""
    ending = structured.instructions(schemas.standard(form.source))
    return f"Use the tools as you need to for the task below. Then, to finish: {ending}"


def _answer(request: Request, text: str) -> Any:
    if not text.strip():  # a model may fall silent after a tool's result
        raise MismatchError("it is empty")
    return request.form.read(text)
