"""Chat models that are neither OpenAI's nor Anthropic's."""

import threading

import pytest
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from railgraph.core.errors import ProviderError, RefusalError, TruncationError


class Plain(BaseChatModel):
    """Only what LangChain demands: no streaming, no tools, nothing async."""

    answer: object
    _llm_type = "plain"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self.answer(messages, **kwargs))])


class WithTools(Plain):
    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=tools)


def test_a_model_with_tools_answers_through_one_and_is_repaired(asker, tokens):
    def answer(messages, tools):
        assert not any(getattr(message, "tool_calls", None) for message in messages)
        value = [1] if len(messages) > 1 else ["one"]
        return AIMessage(
            "", tool_calls=[{"name": tools[0]["title"], "args": {"value": value}, "id": "1"}]
        )

    node = asker(WithTools(answer=answer), tokens=tokens)
    assert node.ask(list[int]) == [1]
    assert node.meter.usage().calls == 2


def test_a_model_without_tools_gets_the_schema_in_the_prompt(asker, tokens):
    def answer(messages):
        assert '{"items": {"type": "integer"}, "type": "array"}' in messages[0].text
        return AIMessage("Certainly:\n[1, 2]")

    assert asker(Plain(answer=answer), tokens=tokens).ask(list[int]) == [1, 2]


def test_langchains_own_fake_streams(asker):
    node = asker(FakeListChatModel(responses=["[1]"]), tokens=True)
    assert node.ask(list[int]) == [1]
    assert [event.text for event in node.of_kind("token")] == ["[", "1", "]"]


@pytest.mark.parametrize(
    ("metadata", "error"),
    [
        ({"finish_reason": "MAX_TOKENS"}, TruncationError),
        ({"done_reason": "length"}, TruncationError),
        ({"finish_reason": "SAFETY"}, RefusalError),
        ({"stopReason": "guardrail_intervened"}, RefusalError),
        ({"finish_reason": "error"}, ProviderError),
    ],
)
def test_other_providers_finish_reasons_are_known(sync_asker, tokens, metadata, error):
    chat = Plain(answer=lambda messages: AIMessage("12", response_metadata=metadata))
    with pytest.raises(error):
        sync_asker(chat, tokens=tokens).ask(int)


def test_a_blocking_model_is_not_held_to_the_event_loops_few_threads(asker):
    together = threading.Barrier(40, timeout=20)
    chat = Plain(answer=lambda messages: AIMessage(str(together.wait())))
    assert sorted(asker(chat, max_concurrency=40).ask_each(int, ["Go."] * 40)) == list(range(40))
