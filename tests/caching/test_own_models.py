"""Chat models that people write themselves, and what a run's surroundings mean for a key."""

import functools
import random
import time

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from railgraph import Approve, Each, ForwardConstruct, Node, Operator, Oracle, resume, run

ASK = Node("ask", prompt="Say {{ text }}", outputs=str, inputs="text")
TEXT = {"text": "hi"}


class Own(BaseChatModel):
    calls: int = 0
    client: object = None

    def __init__(self, hidden="", **fields):
        super().__init__(**fields)
        object.__setattr__(self, "hidden", hidden)

    @property
    def _llm_type(self):
        return "own"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.calls += 1
        parts = (
            self.hidden,
            self.name,
            self.client and self.client(),
            run_manager.metadata.get("user"),
        )
        message = AIMessage("".join(filter(None, parts)) or "said")
        return ChatResult(generations=[ChatGeneration(message=message)])


def test_a_model_that_counts_its_calls_is_still_the_same_model(build, go):
    graph = build(
        Node("ask", prompt="Say it", outputs=str) | Each("items"), models=(model := Own())
    )
    for _ in range(3):
        go(graph, {"items": ["a", "b"] * 10})
    assert model.calls == 2
    model.name = "renamed"
    assert go(graph, {"items": ["a"]})["ask"] == ["renamed"]


@pytest.mark.parametrize("setting", ["hidden", "name", "client"])
def test_any_attribute_tells_two_models_apart(build, setting):
    for said in ("one", "two"):
        value = functools.partial(str, said) if setting == "client" else said
        assert run(build(ASK, models=Own(**{setting: value})), TEXT)["ask"] == said


def test_it_may_read_who_is_asking_from_the_metadata(build):
    graph = build(ASK, models=Own())
    for user in ("al", "bo"):
        assert run(graph, TEXT, config={"metadata": {"user": user}})["ask"] == user


class BestOf(ForwardConstruct):
    wait = Node(fn=lambda: time.sleep(random.random() / 100))
    draft = Node(prompt="Draft {{ text }}", outputs=str)
    judge = Node(prompt="Judge {{ drafts }}", outputs=str)

    def forward(self, text: str) -> list:
        drafts = [(self.wait(), self.draft(text))[1] for _ in range(5)]
        return [self.judge(drafts), self.draft("a"), self.draft("b"), self.draft("c")]


def test_a_flow_is_served_the_same_series_and_saves_what_it_spent(build):
    first = run(graph := build(pipeline=BestOf()), TEXT)
    for again in (run(graph, TEXT) for _ in range(3)):
        assert (again["output"], again.usage.calls) == (first["output"], 0)
        assert again.usage.saved_tokens == first.usage.total_tokens


def test_a_run_within_each_variant_has_its_own_answer(build):
    inner = build(ASK)
    outer = Node("outer", fn=lambda text: [run(inner, text)["ask"]], outputs=list[str])
    graph = build(outer | Oracle(3, merge_fn=lambda found: sum(found, [])), max_concurrency=1)  # noqa: RUF017
    first, second = (run(graph, "hi")["outer"] for _ in range(2))
    assert first == second and len(set(first)) == 3


@pytest.mark.parametrize("is_on", [True, False])
def test_a_run_keeps_its_own_setting_through_a_pause(build, is_on):
    graph = build(Node("text", fn=str) | Operator(), ASK, cache=not is_on)
    for _ in range(2):
        paused = run(graph, "hi", cache=is_on)
        done = resume(graph, paused.run_id, {paused.pending[0]: Approve()})
    assert done.usage.cache_hits == is_on
