"""Cuts text into the terms that queries and documents are compared by."""

from __future__ import annotations

import re

import Stemmer

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W_]+")
_STOP = frozenset({"a", "an", "the", "for", "in", "of", "to", "me", "is", "get", "and", "what"})


def spaced(text: str) -> str:
    return " ".join(_WORD.findall(_HUMP.sub(" ", text)))


def terms_of(text: str) -> list[str]:
    words = [word for word in spaced(text).casefold().split() if word not in _STOP]
    return list(Stemmer.Stemmer("english").stemWords(words))
