"""The little English grammar that both queries and descriptions are read with."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from itertools import dropwhile, takewhile

from railgraph.search.terms import word_set
from railgraph.search.verbs import VERBS

SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|[。\n]")
OPPOSITES = {"on": "off", "off": "on", "in": "out", "out": "in", "up": "down", "down": "up"}
_LINKS = word_set("""
    of to from for with in into on at by via about as that which so because using given based
    named called titled
""")


def is_adverb(word: str) -> bool:
    return word.endswith("ly") and not word.endswith(("ply", "mbly", "maly", "family"))


def joined(words: Sequence[str]) -> list[str]:
    """With a leading "log out" or "sign up" as one verb."""
    verb = "".join(words[:2])
    return [verb, *words[2:]] if verb in VERBS else list(words)


def object_of(rest: Sequence[str]) -> list[str]:
    """Of the words after a verb, those up to the next preposition or clause."""
    words = dropwhile(OPPOSITES.__contains__, rest)
    phrase = list(takewhile(lambda word: word not in _LINKS, words))
    return phrase[phrase.index("s") :] if "s" in phrase else phrase  # "the pet's photo" is a photo


def owner_of(rest: Sequence[str]) -> list[str]:
    """Of the words after a verb, those before an "'s"."""
    return object_of(rest[: rest.index("s")]) if "s" in rest else []


def after(rest: Sequence[str], prepositions: Container[str]) -> list[str]:
    """The objects of these prepositions."""
    starts = (at + 1 for at, word in enumerate(rest) if word in prepositions)
    return [word for start in starts for word in object_of(rest[start:])]
