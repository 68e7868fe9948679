"""The disk cache of the local embedder, with a stand-in for the model."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from railgraph.search import cache, local


@pytest.fixture
def embedded(monkeypatch):
    """The texts that reached the model."""
    seen = []

    def embed(texts):
        seen.extend(texts)
        return np.array([[len(text), 1] for text in texts], np.float32)

    monkeypatch.setattr(local, "embed", embed)
    monkeypatch.setattr(local, "load", lambda: (None, "first"))
    return seen


def lengths(*texts):
    return [vector[0] for vector in local.embed_cached(list(texts))]


def test_only_new_texts_are_embedded(embedded, cache_folder):
    assert lengths("a", "bb", "a") == [1, 2, 1]
    assert lengths("ccc", "bb", "\ud800") == [3, 2, 1]
    assert embedded == ["a", "bb", "ccc", "\ud800"]
    assert [file.name for file in cache_folder.iterdir()] == ["embeddings.db"]


def test_another_model_shares_nothing(embedded, monkeypatch):
    lengths("a")
    monkeypatch.setattr(local, "load", lambda: (None, "second"))
    lengths("a")
    assert embedded == ["a", "a"]


def test_the_texts_are_not_stored(embedded):
    lengths("a private description")
    assert b"private" not in cache.path().read_bytes()


@pytest.mark.parametrize("damage", [lambda b: b"junk" * 500, lambda b: b[:5000], lambda b: b""])
def test_a_damaged_file_is_replaced(embedded, damage):
    lengths("a")
    cache.path().write_bytes(damage(cache.path().read_bytes()))
    assert lengths("a") == lengths("a") == [1]
    assert embedded == ["a", "a"]


@pytest.mark.parametrize("value", [bytes(8), b"odd", "text", None, 3])
def test_a_damaged_vector_is_made_again(embedded, value):
    lengths("a")
    with closing(sqlite3.connect(cache.path())) as database, database:
        database.execute("UPDATE vectors SET vector = ?", [value])
    assert lengths("a") == lengths("a") == [1]
    assert embedded == ["a", "a"]


def test_a_folder_that_cannot_be_written_costs_only_time(embedded, cache_folder):
    cache_folder.write_text("a file, which stops root too")
    assert lengths("a") == lengths("a") == [1]
    assert embedded == ["a", "a"]


def test_the_default_folder_is_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.delenv("RAILGRAPH_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.path() == tmp_path / "railgraph" / "embeddings.db"
