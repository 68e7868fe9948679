"""Scores documents by the words that they share with a query: BM25F, and then name and verb."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from railgraph.search.document import Document
from railgraph.search.intent import Intent, intent_of
from railgraph.search.postings import Postings, Scores
from railgraph.search.purpose import Purpose, purpose_of
from railgraph.search.terms import stem, terms_of, words_of
from railgraph.search.verbs import GENERIC, STEMS, SYNONYMS, is_generic, without_unspaced_verbs

# Each field's weight and usual number of terms. BM25 takes the latter from the collection; with
# constants a document's weights never change, and the rankings are as good.
_FIELDS = {
    "name": (2.0, 3),
    "text": (1.0, 12),
    "context": (0.5, 6),
    "keywords": (0.75, 10),
    "details": (0.5, 24),
}
_K1, _B = 1.2, 0.5
_MAX_FIELD = 4000

_PREFIX = 4
"""The fewest letters by which "photo" finds "photograph", or "crypto" "cryptocurrency"."""
_MAX_RELATIVES = 8
_RELATIVE = 0.5

_NAME_COVERED = 0.1
_SAME_FORM = 0.2
_SAME_ACTION = 0.2
_UNASKED_CHANGE = 0.2
_RID = re.compile(r"\bget rid of\b", re.IGNORECASE)  # its "get" would ask to read
_CHANGES = ("create", "update", "delete", "cancel")


@dataclass(frozen=True, slots=True)
class Entry:
    """A document as it is indexed."""

    weights: dict[str, float]
    """From 0 to 1, for each term."""
    boosts: dict[str, float]
    """What is added to the factor of its score when the query has a `term`, the exact `=word` or
    the `@action`, or does not mention the `!action`."""
    said: frozenset[str]
    """The terms of its name and text."""
    gist: frozenset[str]
    """The terms of its text, apart from verbs."""
    purpose: Purpose


@dataclass(frozen=True, slots=True)
class Query:
    words: list[str]
    terms: list[str]
    topics: list[str]
    """The different terms that say what it is about: no numbers, and no verbs such as "get"."""
    intent: Intent


def entry_of(document: Document) -> Entry:
    words = {field: words_of(getattr(document, field)[:_MAX_FIELD]) for field in _FIELDS}
    counts: defaultdict[str, float] = defaultdict(float)
    said: set[str] = set()
    for field, (weight, usual) in _FIELDS.items():
        terms = terms_of(words[field])
        share = weight / (1 - _B + _B * len(terms) / usual)
        if field in ("name", "text"):
            said.update(terms)
        else:  # a number here is an example or a limit, and matches a query's only by chance
            terms = [term for term in terms if not term.isdigit()]
        for term in terms:
            counts[term] += share
    purpose = purpose_of(document.name[:_MAX_FIELD], document.text)
    for action in sorted(purpose.actions - GENERIC):  # "pay" finds `make_payment`
        counts.setdefault(stem(action), 1.0)
    weights = {term: count / (count + _K1) for term, count in counts.items()}
    gist = frozenset(terms_of(words["text"])).difference(STEMS)
    return Entry(weights, _boosts(words["name"], purpose), frozenset(said), gist, purpose)


def query_of(text: str) -> Query:
    text = _RID.sub("delete", text)
    words = words_of(text)
    terms = terms_of(words)
    nouns = terms if text.isascii() else terms_of(words_of(without_unspaced_verbs(text, GENERIC)))
    topics = [term for term in dict.fromkeys(nouns) if not (term.isdigit() or is_generic(term))]
    return Query(words, terms, topics, intent_of(text, words))


class Lexicon:
    """The entries by their terms. A row is any number below the `size` that a search is given."""

    def __init__(self) -> None:
        self._weights = Postings()
        self._boosts = Postings()
        self._by_prefix: defaultdict[str, set[str]] = defaultdict(set)
        self._heads = Counter[str]()
        self._count = 0

    def add(self, row: int, entry: Entry) -> None:
        for term in entry.weights:
            if not self._weights.count(term) and _has_relatives(term):
                self._by_prefix[term[:_PREFIX]].add(term)
        self._weights.add(row, entry.weights)
        self._boosts.add(row, entry.boosts)
        self._heads.update(entry.purpose.heads)
        self._count += 1

    def remove(self, row: int, entry: Entry) -> None:
        self._weights.remove(row, entry.weights)
        self._boosts.remove(row, entry.boosts)
        self._heads.subtract(entry.purpose.heads)
        self._count -= 1
        for term in entry.weights:
            if not self._weights.count(term) and _has_relatives(term):
                self._by_prefix[term[:_PREFIX]].discard(term)

    def things(self, query: Query) -> set[str]:
        """The query's terms that name what some document acts on."""
        return {term for term in query.terms if self._heads[term]}

    def relatives(self, term: str) -> list[str]:
        """The indexed terms that begin with this one, or that it begins with."""
        if not _has_relatives(term):
            return []
        near = self._by_prefix.get(term[:_PREFIX], ())
        found = [t for t in near if t != term and (t.startswith(term) or term.startswith(t))]
        return sorted(found, key=lambda other: (len(other), other))[:_MAX_RELATIVES]

    def matches(self, query: Query, size: int) -> Scores:
        """A term that only one document has is worth about 1, however many documents there are."""
        factors: dict[str, float] = {}
        for term in dict.fromkeys(query.terms):
            rarity = self._rarity(term)
            if is_generic(term):  # "remove" is no rarer than "delete" for being used less
                rarity = self._rarity(*SYNONYMS[STEMS[term]])
            factors[term] = rarity
            for other in self.relatives(term):
                factors.setdefault(other, _RELATIVE * min(rarity, self._rarity(other)))
        marks = dict.fromkeys([*query.terms, *(f"={word}" for word in query.words)], 1.0)
        return self._weights.scores(factors, size) * (1 + self._boosts.scores(marks, size))

    def agreement(self, query: Query, size: int) -> Scores:
        """Near 1: more for what the query says to do, and less for a change that it does not."""
        marks = [f"@{action}" for action in sorted(query.intent.actions)]
        mentioned = query.intent.actions | {STEMS.get(term) for term in query.terms}
        marks += [f"!{action}" for action in _CHANGES if action not in mentioned]
        return 1 + self._boosts.scores(dict.fromkeys(marks, 1.0), size)

    def _rarity(self, *terms: str) -> float:
        """Of the commonest of the terms."""
        count = max(1, *map(self._weights.count, terms))
        return math.log((self._count + 1) / (count + 0.5)) / math.log((self._count + 1) / 1.5)


def _boosts(name: list[str], purpose: Purpose) -> dict[str, float]:
    boosts = {term: _NAME_COVERED / len(purpose.subject) for term in purpose.subject}
    # Stems cannot tell `get_pet` from `get_pets`, nor `turn_on` from `turn_off`.
    boosts |= {f"={word}": _SAME_FORM / len(name) for word in name}
    boosts |= {f"@{action}": _SAME_ACTION for action in purpose.actions}
    if purpose.actions and purpose.actions <= {*_CHANGES}:
        boosts |= {f"!{a}": -_UNASKED_CHANGE / len(purpose.actions) for a in purpose.actions}
    return boosts


def _has_relatives(term: str) -> bool:
    return len(term) >= _PREFIX and term.isalpha()
