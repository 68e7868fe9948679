"""Judges whether a document is a plausible answer to a query.

A score cannot say so, since how rare a word is means nothing among two documents. This looks at
the query and the one document alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from railgraph.search.lexical import Entry, Query
from railgraph.search.terms import is_unspaced

# The more terms either side has, the more they share by chance, so the more evidence is needed:
# at most that of two words in a description.
_PER_DOCUMENT_TERM, _PER_QUERY_TERM, _ENOUGH = 0.05, 0.2, 1.0

_NEUTRAL, _CLOSE = 0.25, 0.4
"""Closeness in meaning that counts for nothing, and that is enough with no word in common."""


def by_words(query: Query, entry: Entry, relatives: Mapping[str, Sequence[str]]) -> float:
    """The evidence of the shared words, where 1 is enough. `relatives` has every topic."""
    subject = entry.purpose.subject
    # "Add 2 and 3" has nothing but its verb to go by, and nor has a tool named `find`.
    is_verb_shared = not entry.purpose.actions.isdisjoint(query.intent.actions)
    if not query.topics:
        return float(is_verb_shared or not entry.said.isdisjoint(query.terms))
    topics = [term for term in query.topics if term in entry.weights or relatives[term]]
    evidence = sum(_evidence(term, entry, relatives[term]) for term in topics)
    if subject:
        evidence += len(subject.intersection(query.topics)) / len(subject) / 2
    needed = min(
        _PER_DOCUMENT_TERM * (len(entry.weights) or 1), _PER_QUERY_TERM * len(query.topics)
    )
    is_named = not subject and any(f"={word}" in entry.boosts for word in query.words)
    return max(evidence / min(needed, _ENOUGH), float(is_verb_shared and is_named))


def with_meaning(evidence: float, closeness: float, trust: float) -> float:
    """The meaning takes over part of the words' say, and can speak against them."""
    return evidence + trust * ((closeness - _NEUTRAL) / (_CLOSE - _NEUTRAL) - evidence / 3)


def _evidence(term: str, entry: Entry, relatives: Sequence[str]) -> float:
    weight = entry.weights.get(term)
    if weight is None:
        return max([entry.weights.get(other, 0) for other in relatives]) / 2
    if not is_unspaced(term):
        return weight
    # Names are mostly English, so in these scripts the text has to do the name's work too.
    return weight / 2 if len(term) == 1 else 1 if term in entry.said else weight
