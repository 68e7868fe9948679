"""The model call, through the real OpenAI and Anthropic clients."""

import email.utils
import logging
import threading
import time
import traceback
from typing import Any

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from loopback import KEY, Fail, Loopback, Say
from pydantic import BaseModel

from railgraph.core import waits
from railgraph.core.errors import (
    BudgetError,
    InvalidReplyError,
    ProviderError,
    RefusalError,
    TruncationError,
)
from railgraph.core.usage import Usage


class Items(BaseModel):
    items: list[str]


class Table(BaseModel):
    rows: list[dict[str, str]]


class Tree(BaseModel):
    children: list["Tree"]


GOOD = '{"items": ["a", "b"]}'
ITEMS = Items(items=["a", "b"])


def test_a_typed_reply_is_asked_for_natively_and_counted_once(asker, client, tokens):
    with Loopback([GOOD]) as server:
        node = asker(client(server), tokens=tokens)
        assert node.ask(Items, "List {{ them }} {0}.") == ITEMS
    (request,) = server.requests
    assert request.messages == [("user", "List {{ them }} {0}.")]
    assert list(request.schema["properties"]) == ["items"]
    assert node.meter.usage() == node.of_kind("model_replied")[0].usage == Usage(10, 5, 1)
    assert "".join(event.text for event in node.of_kind("token")) == (GOOD if tokens else "")


def test_text_is_asked_for_without_a_schema(sync_asker, client, tokens):
    with Loopback(["<think>hm</think>\nHello {there}"]) as server:
        assert sync_asker(client(server), tokens=tokens).ask(str) == "Hello {there}"
    assert server.requests[0].schema is None


@pytest.mark.parametrize(
    "reply", [f"```json\n{GOOD}\n```", f'<think>{{"items": ["draft"]}}</think>\n{GOOD}']
)
def test_the_final_answer_is_taken_from_a_fence_or_after_a_draft(sync_asker, client, reply):
    with Loopback([reply]) as server:
        assert sync_asker(client(server)).ask(Items) == ITEMS


@pytest.mark.parametrize(("hint", "text"), [(Items, '{"items":["a","b'), (str, "Once upon")])
def test_a_cut_reply_is_an_error_and_is_counted(asker, client, tokens, hint, text):
    with Loopback([Say(text, "length")]) as server:
        node = asker(client(server), tokens=tokens)
        with pytest.raises(TruncationError, match="max_tokens"):
            node.ask(hint)
    assert len(server.requests) == node.meter.usage().calls == 1
    assert node.meter.usage().output_tokens > 0


def test_a_full_context_window_is_a_truncation_even_if_the_json_is_whole(sync_asker):
    reply = Say(GOOD, "model_context_window_exceeded")
    with Loopback([reply]) as server, pytest.raises(TruncationError):
        sync_asker(server.anthropic()).ask(Items)


def test_two_repairs_quote_the_error_and_then_the_call_fails(asker, client):
    with Loopback(["I would rather chat.", "", '{"items": 3}', GOOD]) as server:
        node = asker(client(server))
        with pytest.raises(InvalidReplyError, match="items: Input should be a valid") as caught:
            node.ask(Items)
    assert caught.value.reply == '{"items": 3}'
    assert len(server.requests) == 3
    assert server.requests[1].messages[1] == ("assistant", "I would rather chat.")
    assert "holds no JSON" in server.requests[1].prompt
    assert node.meter.usage() == Usage(30, 15, 3)
    assert len(node.of_kind("model_retry")) == 2


def test_a_repair_can_succeed(sync_asker, client, tokens):
    with Loopback([{"items": [1]}, GOOD]) as server:
        assert sync_asker(client(server), tokens=tokens).ask(Items) == ITEMS
    assert "items.0: Input should be a valid string (got 1)" in server.requests[1].prompt


@pytest.mark.parametrize("hint", [Items, str])
def test_a_refusal_is_one_error_that_carries_it(asker, client, tokens, hint):
    with Loopback([Say("I cannot help.", "refusal")]) as server:
        with pytest.raises(RefusalError) as caught:
            asker(client(server), tokens=tokens).ask(hint)
        assert len(server.requests) == 1
    # LangChain drops the words of a refusal from a plain Chat Completions stream.
    if not (tokens and hint is str and server.requests[0].api == "openai"):
        assert caught.value.refusal == "I cannot help."


@pytest.mark.parametrize("hint", [Items, str])
def test_a_content_filter_is_a_refusal(sync_asker, client, tokens, hint):
    with Loopback([Say("", "filter")]) as server, pytest.raises(RefusalError):
        sync_asker(client(server), tokens=tokens).ask(hint)


def test_dicts_go_as_pairs_within_the_providers_rules(sync_asker, client):
    with Loopback([{"rows": [[{"key": "a", "value": "1"}], []]}]) as server:
        assert sync_asker(client(server)).ask(Table) == Table(rows=[{"a": "1"}, {}])
    (request,) = server.requests
    assert request.format.get("strict", True)
    assert request.schema["properties"]["rows"]["items"]["type"] == "array"


def test_a_root_that_is_no_object_is_wrapped(sync_asker, client):
    with Loopback([{"value": [1, 2]}]) as server:
        assert sync_asker(client(server)).ask(list[int]) == [1, 2]
    assert list(server.requests[0].schema["properties"]) == ["value"]


def test_openai_gets_an_open_type_without_strict_mode(sync_asker):
    with Loopback([{"value": {"a": [1]}}]) as server:
        assert sync_asker(server.openai()).ask(dict[str, Any]) == {"a": [1]}
    assert server.requests[0].format["strict"] is False


def test_anthropic_gets_a_recursive_type_in_the_prompt(sync_asker):
    with Loopback([{"children": [{"children": []}]}]) as server:
        assert sync_asker(server.anthropic()).ask(Tree) == Tree(children=[Tree(children=[])])
    (request,) = server.requests
    assert request.schema is None
    assert '"children"' in request.prompt


def test_a_rejected_schema_moves_to_the_prompt_and_stays_there(sync_asker, client):
    def answer(request):
        return Fail(400, "json_schema is not available") if request.schema else GOOD

    with Loopback(answer) as server:
        node = sync_asker(client(server))
        assert node.ask(Items) == ITEMS
    assert [request.schema is None for request in server.requests] == [False, True]
    assert "JSON Schema" in server.requests[1].prompt
    assert all(request.instructions for request in node.model.requests.values())


@pytest.mark.parametrize(("provider", "seconds"), [("openai", 2), ("anthropic", 1)])
def test_retry_after_is_waited_for(sync_asker, provider, seconds):
    with Loopback([Fail(429, retry_after=str(seconds)), "ok"]) as server:
        node = sync_asker(getattr(server, provider)())
        assert node.ask() == "ok"
    first, second = server.requests
    assert second.time - first.time >= seconds
    assert node.of_kind("model_retry")[0].seconds == seconds


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"retry-after-ms": "30", "retry-after": "9"}, 0.03, 0.03),
        ({"retry-after": "86400"}, 0.1, 0.1),
        ({"retry-after": email.utils.formatdate(time.time() + 86400, usegmt=True)}, 0.1, 0.1),
        ({"retry-after": email.utils.formatdate(0, usegmt=True)}, 0, 0),
        ({"retry-after": "soon"}, 0.005, 0.01),
        ({"retry-after": "nan"}, 0.005, 0.01),
    ],
)
def test_each_form_of_retry_after_is_read_and_capped(asker, monkeypatch, headers, least, most):
    monkeypatch.setattr(waits, "LONGEST_WAIT", 0.1)
    with Loopback([Fail(503, headers=headers), "ok"]) as server:
        node = asker(server.openai())
        assert node.ask() == "ok"
    assert least <= node.of_kind("model_retry")[0].seconds <= most


@pytest.mark.parametrize(
    "failure", [Fail(401), Fail(403), Fail(400), Fail(404), Fail(429, code="insufficient_quota")]
)
def test_a_permanent_failure_is_not_retried(sync_asker, client, failure):
    with Loopback([failure, GOOD]) as server, pytest.raises(ProviderError) as caught:
        sync_asker(client(server)).ask(Items)
    assert caught.value.status == caught.value.__cause__.status_code == failure.status
    assert len(server.requests) == 1


def test_retries_are_bounded_and_the_sdk_adds_none(asker, client, tokens):
    with Loopback(lambda request: Fail(529)) as server:
        chat = client(server, max_retries=5)
        with pytest.raises(ProviderError, match="failed 3 times"):
            asker(chat.bind(top_p=0.5), tokens=tokens, retries=2).ask(Items)
    assert [request.body["top_p"] for request in server.requests] == [0.5] * 3
    assert (getattr(chat, "root_client", None) or chat._client).max_retries == 5


def test_a_stream_that_breaks_off_is_retried(asker, client):
    with Loopback([Say("The answer is 1", breaks_off=True), "The answer is 12"]) as server:
        assert asker(client(server), tokens=True).ask() == "The answer is 12"


def test_a_slow_request_times_out_and_is_retried(asker, client):
    with Loopback(["warm", Say("late", delay=30), "ok"]) as server:
        chat = client(server)
        chat.invoke("The first request of a process imports much.")
        node = asker(chat, timeout=0.5)
        assert node.ask() == "ok"
    assert node.of_kind("model_retry")[0].text == "timed out after 0.5 s"


def test_a_model_serves_one_event_loop_after_another(sync_asker, client):
    with Loopback(["one", "two", "three"]) as server:
        node = sync_asker(client(server), is_async=True, retries=0)
        assert [node.ask(), node.ask(), node.ask()] == ["one", "two", "three"]
    assert len(server.requests) == 3


@pytest.mark.parametrize("status", [401, 500])
def test_a_key_that_the_server_quotes_appears_nowhere(asker, client, status, caplog, capsys):
    caplog.set_level(logging.INFO)
    with Loopback(lambda request: Fail(status, f"Incorrect API key: {KEY}")) as server:
        node = asker(client(server), retries=1)
        with pytest.raises(ProviderError, match=r"Incorrect API key: \[redacted\]") as caught:
            node.ask()
    assert caught.value.__cause__ is caught.value.__context__ is None
    seen = [traceback.format_exception(caught.value), node.events, node.model, caplog.text]
    assert KEY not in repr(seen)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("setting", ["model_concurrency", "max_concurrency"])
def test_calls_at_a_time_reach_the_limit_and_no_more(asker, setting):
    together = threading.Barrier(3, timeout=20)

    def answer(request):
        together.wait()
        return Say(request.prompt, delay=0.02)

    prompts = [f"item {index}" for index in range(12)]
    with Loopback(answer) as server:
        assert asker(server.openai(), **{setting: 3}).ask_each(str, prompts) == prompts
    assert server.peak == 3


def test_no_slot_is_held_while_backing_off(asker):
    # After a 429 both calls would wait for the same moment, and either could go first.
    with Loopback([Fail(503, retry_after="1"), "ok", "ok"]) as server:
        asker(server.openai(), model_concurrency=1, max_concurrency=1).ask_each(str, ["a", "b"])
    first, second, third = (request.prompt for request in server.requests)
    assert first == third != second


def test_the_budget_holds_in_a_wide_fan_out(asker):
    with Loopback(lambda request: Say("ok", usage=(60, 40), delay=0.05)) as server:
        node = asker(server.openai(), token_budget=550)
        with pytest.raises(BudgetError, match="used 600 tokens, and its token budget is 550"):
            node.ask_each(str, ["Go."] * 30)
    assert len(server.requests) == 6
    assert server.peak > 1


def test_tokens_are_estimated_when_the_provider_reports_none(sync_asker, client):
    with Loopback([Say("x" * 40, usage=None)]) as server:
        node = sync_asker(client(server))
        node.ask(str, "y" * 400)
    assert node.meter.usage() == Usage(100, 10, 1)


def test_callbacks_of_the_surrounding_runnable_see_the_call(asker, tokens):
    class Listener(BaseCallbackHandler):
        def on_llm_end(self, response, **details):
            heard.append(response.generations[0][0].text)

    heard = []
    with Loopback(["ok"]) as server:
        node = asker(server.openai(), tokens=tokens)
        RunnableLambda(lambda _: node.ask()).invoke(None, {"callbacks": [Listener()]})
    assert heard == ["ok"]


def test_fallbacks_across_providers_get_the_schema_in_the_prompt(sync_asker):
    with Loopback([Fail(500), GOOD]) as server:
        assert sync_asker(server.openai().with_fallbacks([server.anthropic()])).ask(Items) == ITEMS
    assert [(r.api, r.schema) for r in server.requests] == [("openai", None), ("anthropic", None)]
