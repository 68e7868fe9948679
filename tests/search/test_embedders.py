"""Embedders of the user's own, sound and broken."""

import math
import sys

import pytest

from railgraph.core.errors import ConfigError
from railgraph.search.index import Document, Index

TOPICS = [("weather", "umbrella"), ("pet", "dog")]


def by_topic(texts):
    assert all(text.strip() for text in texts)
    return [[float(any(word in text for word in topic)) for topic in TOPICS] for text in texts]


class Embeddings:
    def embed_documents(self, texts):
        return by_topic(texts)

    def embed_query(self, text):
        return by_topic([text])[0]


async def awaited(texts):
    return by_topic(texts)


def index_with(embedder):
    index = Index(embedder)
    index.put("weather", Document("weather", "Tell the weather."))
    index.put("pet", Document("get_pet", ""))
    return index


@pytest.mark.parametrize("embedder", [by_topic, Embeddings(), lambda texts: iter(by_topic(texts))])
def test_meaning_finds_what_shares_no_word(embedder):
    [hit] = index_with(embedder).search("should I take an umbrella", 5)
    assert (hit.key, hit.fits) == ("weather", True)


def test_a_model_that_finds_all_texts_alike_makes_nothing_fit():
    index = index_with(lambda texts: [[9, *vector] for vector in by_topic(texts)])
    assert not any(hit.fits for hit in index.search("compose a sonnet", 5))


def test_documents_are_embedded_once_and_not_before_a_search():
    seen = []
    index = index_with(lambda texts: seen.extend(texts) or by_topic(texts))
    assert not seen
    index.search("dog", 1)
    seen.clear()
    index.search("umbrella", 1)
    assert seen == ["umbrella"]


@pytest.mark.parametrize(
    ("embedder", "message"),
    [
        (lambda texts: None, "a list of numbers for each text"),
        (lambda texts: [1.0] * len(texts), "a list of numbers for each text"),
        (lambda texts: [[] for _ in texts], "a list of numbers for each text"),
        (lambda texts: [["x"] for _ in texts], "a list of numbers for each text"),
        (lambda texts: [[1.0] * len(text) for text in texts], "all one length"),
        (lambda texts: [], "gave 0 vectors for 1 texts"),
        (lambda texts: [[1.0, 0.0]], "gave 1 vectors for"),
        (lambda texts: [[1.0] * len(texts)] * len(texts), "vectors of both"),
        (lambda texts: [[math.nan, 1.0]] * len(texts), "NaN"),
        (lambda texts: [[math.inf, 1.0]] * len(texts), "infinity"),
        (awaited, "not an `async def`"),
    ],
)
def test_bad_vectors_are_named(embedder, message):
    with pytest.raises(ConfigError, match=message):
        index_with(embedder).search("dog", 1)


@pytest.mark.parametrize("failing", range(3))
def test_a_search_after_the_embedder_raised_loses_nothing(failing):
    calls = iter(range(100))

    def flaky(texts):
        if next(calls) == failing:
            raise TimeoutError("the provider is down")
        return by_topic(texts)

    index = index_with(flaky)
    with pytest.raises(TimeoutError):
        index.search("dog", 1)
    assert index.search("dog", 1) == index_with(by_topic).search("dog", 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [("minilm", "not 'minilm'"), (3, "type `int`"), (Embeddings, "pass an instance")],
)
def test_what_is_no_embedder_is_refused_at_once(given, message):
    with pytest.raises(ConfigError, match=message):
        Index(given)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(ConfigError, match=r"pip install .*\[embed\]"):
        Index("local")
