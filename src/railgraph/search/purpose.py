"""Reads from a document's name and first sentence what it does, and to what."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, groupby

from railgraph.search.phrases import OPPOSITES, SENTENCE_END, after, is_adverb, joined, object_of
from railgraph.search.terms import stem, terms_of, word_set, words_of
from railgraph.search.verbs import (
    DESTRUCTIVE,
    GENERIC,
    HARMLESS,
    IMPLIED,
    LIGHT,
    STEMS,
    VERBS,
    unspaced_actions,
)

_LEAD_IN = word_set("""
    this a the function tool method endpoint api use used is to that will allows lets you
""")
_FILLERS = frozenset(
    terms_of(
        word_set("""
            resource method tool function api endpoint id info information details data record
            object entry item thing one new single specific specified existing
        """)
    )
)
"""Nouns that add nothing to the one before them: to delete a user record is to delete a user."""
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True, slots=True)
class Purpose:
    actions: frozenset[str]
    """From the table of verbs. Empty if it uses none of them."""
    openers: frozenset[str]
    """The first terms of its name and text, where they may be verbs that the table lacks."""
    subject: frozenset[str]
    """The terms of its name, apart from the verb."""
    heads: frozenset[str]
    """What it acts on: a photo, for `delete_user_photo`."""
    places: frozenset[str]
    """Where, by its name: the cart, for `add_to_cart`."""
    is_open: bool
    """Its name leaves open what it acts on."""
    particles: frozenset[str]


def purpose_of(title: str, text: str) -> Purpose:
    name = joined(words_of(_PLACEHOLDER.sub(" ", title)))
    sentence = words_of(SENTENCE_END.split(text[:200].strip(), 1)[0])
    sentence = joined([*dropwhile(lambda w: w in _LEAD_IN or is_adverb(w), sentence)])
    opener = stem(sentence[0]) if sentence else ""
    is_report = opener in ("return", "provid") and opener not in terms_of(name[:1])
    told = "read" if is_report else STEMS.get(opener)
    verbs = _verbs(name, opener, told)
    actions = {VERBS[verb] for verb in verbs}
    # "Order details" is a heading, and the name knows better.
    is_heading = "read" in actions and any(opener == stem(w) for w in name if w not in verbs)
    if told and not is_heading:
        actions.add(told)
    actions.update(unspaced_actions(" ".join([*name, *sentence]))[:1])

    at = name.index(verbs[-1]) if verbs else 0
    places = {*terms_of(after(name[at:], ("to", "from", "into")))} - _FILLERS
    named = _heads(object_of(name[at + 1 :]))
    if _FILLERS.issuperset(named) and not places:
        named += _heads(name[:at])
    described = {*_heads(object_of(sentence[1:]))}
    heads = described.union(named)
    if described and described <= _FILLERS.intersection(named):
        heads = described  # `delete_list_item`, "Delete an item from a list"
    if not LIGHT.isdisjoint([*verbs, *name[:1]]):
        actions.update(filter(None, map(IMPLIED.get, named)))
    openers = set() if actions & (GENERIC | DESTRUCTIVE) else {*terms_of(name[:1])}
    if opener not in terms_of(name[:at]):
        openers.add(opener)
    return Purpose(
        frozenset(actions),
        frozenset(openers.difference(STEMS)),
        frozenset(terms_of(word for word in name if word not in verbs)),
        frozenset(heads),
        frozenset(places),
        _FILLERS.issuperset(named),
        frozenset(OPPOSITES.keys() & name),
    )


def _verbs(name: Sequence[str], opener: str, told: str | None) -> list[str]:
    """The words of a name that are verbs there. `told` is the action that the text opens with."""
    known = [word for word in name if word in VERBS]
    if "and" in name or "or" in name:
        return known
    # In `order_delete` and `deleteOrder` alike, the generic verb is the real one.
    strong = [word for word in known if VERBS[word] in GENERIC | DESTRUCTIVE]
    if told in HARMLESS or (strong and told == "buy"):  # `order_status`, "Order removal"
        known = [word for word in known if stem(word) not in IMPLIED]
    is_led = bool(known) and known[0] == name[0]
    if agreed := [word for word in known if VERBS[word] == told]:
        return [agreed[0], name[0]] if is_led and told in HARMLESS else agreed[:1]
    if is_led and strong and VERBS[strong[0]] == "read":
        return [strong[0], name[0]]  # `share_list`, `mark_as_read`
    if known and not (strong or is_led) and stem(name[0]) == opener:
        return []  # `escalate_order`
    return (strong or known)[:1]


def _heads(phrase: Sequence[str]) -> list[str]:
    """The last noun of each alternative in a phrase such as "a calendar event or meeting".

    Where that is a filler, the noun before it counts too.
    """
    parts = groupby(phrase, lambda word: word in ("and", "or"))
    heads = []
    for _, part in parts:
        terms = terms_of(word for word in part if word.isalpha() and not is_adverb(word))
        is_account = terms[-2:] == ["user", "account"]
        heads += [t for t in terms if t not in _FILLERS][-2 if is_account else -1 :] + terms[-1:]
    return heads
