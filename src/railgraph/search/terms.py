"""Cuts text into the terms that queries and documents are compared by."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable

import Stemmer  # type: ignore[import-not-found]

# Thai, Lao, Japanese, Chinese and Korean, where spaces do not mark off a word from its
# neighbours or its endings.
_UNSPACED = (
    "\u0e01-\u0edf\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003134f"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out their vowel signs
_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]+|[{_INDIC}])+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øØłŁđĐ\u0131", "oOlLdDi")  # these have no decomposition

_GRAMMAR = """
    a an the this that these those any some such all
    i me my mine myself we us our ours you your yours he him his she her it its they them their
    am is are was were be been being do does did doing have has had having
    can could will would shall should may might must s t d m ll re ve don
    and or but nor if then so as than because while no not very too just also
    of to in on at by for from with about into onto over through during between within
    there here what which who whom whose when where why how
    please kindly thanks thank hi hello hey want need like
    的 了 吗 呢 请 我 你 一下 一个 什么 怎么 帮我 请问
    해줘 해주 주세 세요 니다 합니 습니 하는 ます ませ です くだ ださ さい して する しま
"""
STOP_WORDS = frozenset(_GRAMMAR.split())


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def folded(text: str) -> str:
    """The text without accents, and with full-width forms and ligatures as plain letters."""
    if text.isascii():
        return text
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_STROKED)
    return unicodedata.normalize("NFC", bare)


def words_of(text: str) -> list[str]:
    """The words in lower case, with identifiers such as `getHTTPStatus` taken apart."""
    return _WORD.findall(_HUMP.sub(" ", folded(text)).casefold())


def spaced(text: str) -> str:
    """The text as a reader would write it: `getPet_byId` becomes "get Pet by Id"."""
    return " ".join(_WORD.findall(_HUMP.sub(" ", folded(text))))


def terms_of(words: Iterable[str]) -> list[str]:
    return [term for word in words for term in _terms(word)]


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _RUN.match(word) is not None


@functools.lru_cache(maxsize=65536)
def stem(word: str) -> str:
    # A stemmer must not be shared between threads, and a new one costs under a microsecond.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))


def _terms(word: str) -> list[str]:
    if word in STOP_WORDS:
        return []
    if not is_unspaced(word):
        return [stem(word)]
    # Overlapping pairs find words without a dictionary. A Chinese character can be a word by
    # itself, and so can the syllable before a Korean particle.
    pairs = [word[at : at + 2] for at in range(len(word) - 1)]
    singles = [
        char
        for at, char in enumerate(word)
        if "\u3400" <= char <= "\u9fff" or (at == 0 and len(word) <= 2)
    ]
    return [term for term in pairs + singles if term not in STOP_WORDS]
