"""ScriptedModel, in a pipeline."""

import asyncio

import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel, Field

from railgraph import Construct, arun, compile, node, run, stream
from railgraph.core.errors import ConfigError, NodeError, ProviderError, TruncationError
from railgraph.testing import ScriptedModel, ScriptError


class Title(BaseModel):
    text: str = Field(alias="Text")
    words: int = Field(1, serialization_alias="n")


@node(prompt="Title for {{ topic }}")
def title(topic: str) -> Title: ...


@node(prompt="Tags for {{ topic }}")
def tags(topic: str) -> list[str]: ...


def graph_of(model, *nodes):
    return compile(Construct("p", nodes=list(nodes or [title])), models=model)


def run_with(model, *nodes):
    return run(graph_of(model, *nodes), input={"topic": "owls"})


OWLS = Title(Text="Owls")


@pytest.mark.parametrize(
    "reply",
    [
        OWLS,
        {"Text": "Owls"},
        '{"Text": "Owls"}',
        AIMessage('{"Text": "Owls"}'),
        lambda prompt: Title(Text=prompt.split()[-1].title()),
    ],
)
def test_each_kind_of_reply(reply):
    with ScriptedModel([reply]) as model:
        result = run_with(model)
    assert result[title] == OWLS
    assert model.prompts == ["Title for owls"]
    assert result.usage.calls == 1
    assert result.usage.output_tokens > 0


def test_keys_serve_parallel_nodes_and_the_longest_wins():
    with ScriptedModel({"for": ["bird"], "Title for": OWLS}) as model:
        result = asyncio.run(arun(graph_of(model, title, tags), input={"topic": "owls"}))
    assert (result[title], result[tags]) == (OWLS, ["bird"])


def test_errors_and_bad_replies_take_the_real_path():
    with ScriptedModel([ProviderError("busy", 503), "prose", OWLS]) as model:
        assert run_with(model)[title] == OWLS
    assert model.prompts[2].startswith("Title for owls\n\nThat reply is not valid")
    with pytest.raises(NodeError) as caught:
        run_with(ScriptedModel([AIMessage("{", response_metadata={"finish_reason": "length"})]))
    assert isinstance(caught.value.__cause__, TruncationError)


@pytest.mark.parametrize("script", [[OWLS, "spare"], {"Title": OWLS, "spare": ""}])
def test_an_unused_reply_fails_on_exit(script):
    with pytest.raises(ScriptError, match=r"1 of 2 .*spare"), ScriptedModel(script) as model:
        run_with(model)


def test_an_unused_reply_does_not_hide_another_failure():
    with pytest.raises(KeyError), ScriptedModel(["spare"]):
        raise KeyError


@pytest.mark.parametrize("script", [[], {"Tags": []}])
def test_asking_past_the_script_fails_once_and_is_remembered(script):
    model = ScriptedModel(script)
    with pytest.raises(NodeError, match="Title for owls") as caught:
        run_with(model)
    assert isinstance(caught.value.__cause__, ScriptError)
    assert len(model.prompts) == 1
    with pytest.raises(ScriptError, match="Title for owls"):
        model.assert_used_up()


def test_it_streams_word_by_word_and_keeps_given_usage():
    usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
    model = ScriptedModel([AIMessage('["a", "b"]', usage_metadata=usage)])
    events = list(stream(graph_of(model, tags), input={"topic": "owls"}))
    assert [event.text for event in events if event.kind == "token"] == ['["a", ', '"b"]']
    assert [e.usage.total_tokens for e in events if e.kind == "model_replied"] == [9]


def test_it_is_a_plain_chat_model_too():
    assert ScriptedModel(["hello"]).invoke("hi").text == "hello"


@pytest.mark.parametrize("script", ["text", OWLS, {1: "one"}])
def test_a_script_of_the_wrong_shape_is_refused(script):
    with pytest.raises(ConfigError):
        ScriptedModel(script)
