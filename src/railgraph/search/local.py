"""The embedder that runs in this process: MiniLM, on fastembed."""

from __future__ import annotations

import functools
import importlib.util
import re
import threading
from typing import Any

import numpy as np

from railgraph.core.errors import ConfigError, reason_of
from railgraph.core.hub import folder_of
from railgraph.core.secrets import redact
from railgraph.search import cache
from railgraph.search.terms import STOP_WORDS, folded, words_of

MODEL = "Xenova/all-MiniLM-L6-v2"
_WIDTH = 384
_FILES = (
    "onnx/model.onnx",
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
# To this English model any two texts in another script look alike.
_FOREIGN = re.compile("[^\x00-\u024f\u2010-\u2027]+")

_loading = threading.Lock()


def require_extra() -> None:
    try:
        is_installed = importlib.util.find_spec("fastembed") is not None
    except ImportError:
        is_installed = False
    if not is_installed:
        raise ConfigError(
            'embedder="local" needs the package `fastembed`: '
            'run `pip install ".[embed]"` in a checkout of railgraph'
        )


def legibility(text: str) -> float:
    text = folded(text)
    letters = sum(map(str.isalpha, text))
    return sum(map(str.isalpha, _FOREIGN.sub("", text))) / letters if letters else 0.0


def embed(texts: list[str]) -> Any:
    legible = [_FOREIGN.sub(" ", folded(text)) for text in texts]
    # A batch is padded to its longest text, so texts of like length go together.
    order = [at for at, text in enumerate(legible) if any(map(str.isalpha, text))]
    order.sort(key=lambda at: len(legible[at]))
    vectors = np.zeros((len(texts), _WIDTH), np.float32)
    if order:
        vectors[order] = list(load()[0].embed([legible[at] for at in order], batch_size=16))
    return vectors


def embed_queries(queries: list[str]) -> Any:
    """Each query with its bare content words added, so that politeness and figures weigh less."""
    bare = [
        " ".join(word for word in words_of(query) if word not in STOP_WORDS and not word.isdigit())
        for query in queries
    ]
    vectors = embed(queries + bare)
    return vectors[: len(queries)] + vectors[len(queries) :]


def embed_cached(texts: list[str]) -> Any:
    version = load()[1]
    found = cache.read(version, texts)
    if missing := [text for text in dict.fromkeys(texts) if text not in found]:
        made = dict(zip(missing, map(bytes, embed(missing).astype("<f4")), strict=True))
        cache.write(version, made)
        found |= made
    return [np.frombuffer(found[text], "<f4") for text in texts]


def load() -> tuple[Any, str]:
    """The model and the name of its exact version, fetched and loaded once for the process."""
    with _loading:
        try:
            return _load()
        except Exception as error:
            reason = redact(reason_of(error))
    raise ConfigError(f"the local embedder `{MODEL}` cannot be loaded: {reason}")


@functools.cache
def _load() -> tuple[Any, str]:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    folder = folder_of(MODEL, _FILES, lambda found: all((found / one).exists() for one in _FILES))
    name = f"railgraph/{MODEL}"  # fastembed's registry is global, and the user may use it too
    if all(model["model"] != name for model in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=MODEL), _WIDTH)
    # fastembed makes its `cache_dir` even when it has nothing to put there.
    model = TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder))
    return model, f"{MODEL}@{folder.name}"
