"""A chat model that runs in this process, on mistral.rs, with constrained decoding."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ConfigDict

from railgraph.core.errors import ConfigError
from railgraph.core.hub import folder_of
from railgraph.core.secrets import redact
from railgraph.models import choices

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_FILES = ("*.json", "*.safetensors", "*.jinja")
_runners: dict[str, Any] = {}
_loading = threading.Lock()


class LocalModel(BaseChatModel):
    """A chat model that runs in this process. `model` is a Hugging Face id or a folder.

    Decoding is greedy, so a reply is repeatable.
    """

    model_config = ConfigDict(extra="forbid")

    model: str = DEFAULT_MODEL
    max_tokens: int = 1024

    @property
    def _llm_type(self) -> str:
        return "railgraph-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model, "max_tokens": self.max_tokens}

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool)["function"] for tool in tools])

    def load(self) -> Any:
        """Fetch and load the weights, once for the process."""
        folder = Path(self.model).expanduser()
        key = str(folder.resolve()) if folder.is_dir() else self.model
        if key not in _runners:
            with _loading:
                if key not in _runners:
                    _runners[key] = _load(key)
        return _runners[key]

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        runner = self.load()
        import mistralrs

        schema, tools = kwargs.get("json_schema"), kwargs.get("tools")
        turns = choices.as_turns(messages, tools or ())
        if tools:
            schema = choices.schema_for(tools, schema)
        request = mistralrs.ChatCompletionRequest(
            model="default",
            messages=turns,
            temperature=0.0,
            max_tokens=kwargs.get("max_tokens", self.max_tokens),
            stop_seqs=stop,
            grammar=None if schema is None else json.dumps(schema),
            grammar_type=None if schema is None else "json_schema",
            stream=True,
        )
        text, is_stuck = "", False
        for chunk in runner.send_chat_completion_request(request):
            choice = chunk.choices[0]
            text += (piece := choice.delta.content or "")
            message = AIMessageChunk(content="" if tools else piece)
            if tools and choice.finish_reason:
                message = choices.read(text, is_text="json_schema" not in kwargs)
                if is_stuck := choices.repeats(message, messages):
                    message = AIMessageChunk(content="")
            if choice.finish_reason and not is_stuck:
                message.response_metadata = {"finish_reason": choice.finish_reason}
            if choice.finish_reason and (used := chunk.usage):
                message.usage_metadata = {
                    "input_tokens": used.prompt_tokens,
                    "output_tokens": used.completion_tokens,
                    "total_tokens": used.total_tokens,
                }
            yield ChatGenerationChunk(message=message)
        if is_stuck:
            yield from self._stream(messages, stop, **kwargs | {"tools": None})


def _load(source: str) -> Any:
    os.environ.setdefault("RUST_LOG", "off")  # read on import; the engine logs by default
    try:
        import mistralrs

        folder = source if Path(source).is_dir() else str(folder_of(source, _FILES, _is_whole))
        which: Any = mistralrs.Which.Plain(model_id=folder)
        return mistralrs.Runner(which=which, token_source="none")
    except Exception as error:
        reason = redact(f"{type(error).__name__}: {error}")
    raise ConfigError(f"the local model `{source}` cannot be loaded: {reason}")


def _is_whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
    needed = {"config.json", "tokenizer.json", "tokenizer_config.json"}
    return all((folder / name).exists() for name in needed | {*(shards or ["model.safetensors"])})
