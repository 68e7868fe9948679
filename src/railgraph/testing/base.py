"""What the test models share: they record prompts, report usage and stream word by word."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from pydantic import ConfigDict, Field

from railgraph.models.forms import Form
from railgraph.models.model import OfflineModel
from railgraph.models.replies import as_chunk, usage_of


class RecordingModel(OfflineModel):
    model_config = ConfigDict(extra="forbid")

    prompts: list[str] = Field(default_factory=list, repr=False)
    """What was asked, in order. A later turn is the prompt, then the results and complaints."""

    @abstractmethod
    def _answer(self, prompt: str, form: Form | None) -> AIMessage: ...

    @property
    def _llm_type(self) -> str:
        return type(self).__name__

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=tools)

    def _reply(self, messages: list[BaseMessage], form: Form | None) -> AIMessage:
        prompt = "\n\n".join(message.text for message in messages if message.type != "ai")
        self.prompts.append(prompt)
        message = self._answer(prompt, form).model_copy(deep=True)
        if message.usage_metadata is None:
            usage = usage_of(message, messages)
            message.usage_metadata = {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.total_tokens,
            }
        return message

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        message = self._reply(messages, kwargs.get("form"))
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        last = as_chunk(self._reply(messages, kwargs.get("form")))
        if isinstance(last.content, str):
            for word in re.findall(r"\S+\s*|\s+", last.content):
                yield ChatGenerationChunk(message=AIMessageChunk(content=word))
            last.content = ""
        last.chunk_position = "last"
        yield ChatGenerationChunk(message=last)
