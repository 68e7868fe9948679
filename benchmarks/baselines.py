"""What one would write without railgraph: plain BM25, and BM25 fused with MiniLM."""

import re

import bm25s
import numpy as np
import Stemmer
from numpy.typing import NDArray
from routing_sets import Row

from railgraph.search import local


class PlainBM25:
    """`bm25s` with its defaults, English stop words and a stemmer."""

    def __init__(self, tools: list[Row]) -> None:
        self.names = [tool["name"] for tool in tools]
        self.texts = [text_of(tool) for tool in tools]
        self._stemmer = Stemmer.Stemmer("english")
        self._bm25 = bm25s.BM25()
        self._bm25.index(self._tokens(self.texts), show_progress=False)

    def search(self, query: str, k: int) -> list[str]:
        scores = self.scores(query)
        best = np.argpartition(-scores, k)[:k]
        return [self.names[row] for row in sorted(best, key=lambda row: (-scores[row], row))]

    def scores(self, query: str) -> NDArray[np.float32]:
        [tokens] = self._tokens([query])
        return self._bm25.get_scores(tokens) if tokens else np.zeros(len(self.names), np.float32)

    def _tokens(self, texts: list[str]) -> list[list[str]]:
        return bm25s.tokenize(texts, stemmer=self._stemmer, return_ids=False, show_progress=False)


class Fused(PlainBM25):
    """BM25 and the cosine of the same MiniLM, each scaled to the range 0 to 1.

    Weights of 0.3 and 0.7 did better on these sets than equal ones or reciprocal rank fusion.
    """

    def __init__(self, tools: list[Row]) -> None:
        super().__init__(tools)
        self._vectors = local.embed(self.texts)

    def scores(self, query: str) -> NDArray[np.float32]:
        cosines = self._vectors @ local.embed([query])[0]
        return 0.3 * _scaled(super().scores(query)) + 0.7 * _scaled(cosines)


def text_of(tool: Row) -> str:
    """The name, the description, and the parameters' names, descriptions and values."""
    parts = [_split(tool["name"]), tool["description"]]
    for name, schema in tool["parameters"].get("properties", {}).items():
        parts += [_split(name), schema.get("description", ""), *map(str, schema.get("enum", []))]
    return " ".join(parts)


def _split(name: str) -> str:
    return re.sub(r"[_.]|(?<=[a-z])(?=[A-Z])", " ", name)


def _scaled(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    return (scores - scores.min()) / (np.ptp(scores) or 1)
