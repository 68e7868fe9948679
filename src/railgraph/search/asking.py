"""Decides whether what a query tells someone to do is what a document does."""

from __future__ import annotations

from collections.abc import Container
from itertools import dropwhile

from railgraph.search.intent import Command
from railgraph.search.lexical import Entry, Query
from railgraph.search.phrases import OPPOSITES
from railgraph.search.terms import is_unspaced, terms_of, word_set
from railgraph.search.verbs import ACTIONS, DESTRUCTIVE, GENERIC, HARMLESS, STEMS

_SELF_EVIDENT = word_set("pay refund transfer withdraw deposit charge play invite notify remind")
"""Actions that need no noun: "pay Alice" is clear in a way that "open Alice" is not."""
_LOOSE = _SELF_EVIDENT | word_set("send book buy upload schedule translate convert")
"""Actions whose object has many names: one books a hotel, a room or a night."""
_CHANGES = (ACTIONS - HARMLESS).difference(
    word_set("convert count download export follow open play run start translate")
)
_STORES = frozenset(
    terms_of(word_set("database db system server disk store storage records catalog catalogue"))
)
"""To take a thing from one of these is to delete it. From anywhere else, it may live on."""
_MANNERS = frozenset(
    terms_of(
        word_set("""
            now today right away asap again forever permanently completely entirely immediately good
            possible id number record entry account
        """)
    )
)

_PARTS = frozenset(
    terms_of(
        word_set("""
            photo picture image avatar name tag label note comment review history log address email
            password permission role key token session setting attachment description status report
            confirmation reminder backup snapshot alias index column row
        """)
    )
)
"""After another noun these are things of their own, whatever the catalogue has."""
_HOLDERS = frozenset(terms_of(word_set("table collection directory bucket queue")))
"""These are named after what they hold: "drop table users" is not about a user."""
_GROUPS = frozenset(
    terms_of(word_set("group team channel project playlist cart favorite favourite role"))
)


def asks_for(query: Query, entry: Entry, things: Container[str]) -> bool:
    """`things` has those of the query's terms that some document of the catalogue acts on."""
    intent, purpose = query.intent, entry.purpose
    if any(OPPOSITES[word] in intent.particles for word in purpose.particles - intent.particles):
        return False
    if purpose.actions and purpose.actions <= HARMLESS:
        # A question or a bare subject asks for a look-up as well as a command does.
        is_about_it = not purpose.subject or not purpose.subject.isdisjoint(intent.terms)
        is_look_up = not intent.actions or not intent.actions.isdisjoint(HARMLESS)
        return is_about_it and is_look_up and intent.forbidden.isdisjoint(purpose.actions)
    actions = (purpose.actions - HARMLESS) | purpose.openers
    return any(
        command.action in actions and _has_object(command, entry, things)
        for command in intent.commands
    )


def labels_of(query: Query, entry: Entry) -> frozenset[str]:
    """The terms that must say which one is meant, or else the query is about something else.

    In "delete the collection cache" that is "cache", and in "refund order 99" the number.
    """
    return frozenset(
        term
        for command in query.intent.commands
        if command.action in entry.purpose.actions - HARMLESS
        for term in _tail(command, entry)[:1]
        if term.isdigit() or (command.action in DESTRUCTIVE and term not in command.names)
    )


def _tail(command: Command, entry: Entry) -> list[str]:
    """The terms of the object that follow what the document acts on, and that it does not have."""
    rest = dropwhile(lambda term: term not in entry.purpose.heads, command.target)
    return [term for term in rest if term not in entry.weights and term not in _MANNERS]


def is_at_odds(query: Query, entry: Entry) -> bool:
    """Whether it would only show a thing that the query says to change, and so seem to succeed."""
    intent, purpose = query.intent, entry.purpose
    is_spared = intent.actions <= DESTRUCTIVE and purpose.actions.isdisjoint(DESTRUCTIVE | GENERIC)
    is_unchanged = purpose.actions == {"read"} or (is_spared and bool(purpose.actions))
    if not is_unchanged or not intent.actions or not intent.actions <= _CHANGES:
        return False
    if any(STEMS.get(term) in intent.actions for term in entry.said):  # "list the deleted files"
        return False
    return any(not purpose.heads.isdisjoint(command.target) for command in intent.commands)


def _has_object(command: Command, entry: Entry, things: Container[str]) -> bool:
    purpose, said, known = entry.purpose, entry.said, entry.weights
    action, target = command.action, [term for term in command.target if not term.isdigit()]
    # One Chinese character is part of too many words.
    if any(is_unspaced(t) and t in said and (len(t) > 1 or t >= "\uac00") for t in target):
        return True
    target = [term for term in target if not is_unspaced(term)]
    # Neither is a project's limit the organisation's, nor a user a pet, for lack of a better tool.
    is_anothers = any(term in things and term not in known for term in command.owners)
    if is_anothers and action not in _LOOSE and not purpose.subject <= command.terms:
        return False
    is_only_a_verb = purpose.subject <= purpose.openers
    if is_only_a_verb and action != "delete" and (command.is_bare or not target):
        return True  # `logout`, `multiply`
    if action in _LOOSE:
        return any(term in known for term in target) or (
            command.is_bare and action in _SELF_EVIDENT
        )
    if action == "update":
        # "Change the name of the pet" updates a pet, but "remove the name" does not delete one.
        fields = {term for term in target if term in known}
        is_its_own = not purpose.heads.isdisjoint(command.terms)
        return bool(fields if is_its_own else fields - purpose.subject)
    if action in DESTRUCTIVE and _is_qualified(command, entry):
        return False
    if purpose.places and purpose.places.isdisjoint(command.terms):
        return False
    if purpose.places & command.places and (purpose.is_open or command.is_bare):
        return True  # "add milk to my cart"
    # Neither "delete the user's photo" nor "remove the user from the team" deletes a user.
    things = things if _HOLDERS.isdisjoint(purpose.heads) else ()
    others = {t for t in target[1:][-1:] if (t in _PARTS or t in things) and t not in said}
    # Nor is a shard snapshot the collection's, where shards are things of their own.
    others |= {t for t in target[:-1] if t in things and t not in known}
    others |= _HOLDERS.intersection(target[:1]).difference(said)
    if action in GENERIC:
        others |= (_GROUPS & command.places).difference(known)
    return not purpose.heads.isdisjoint(target) and not others


def _is_qualified(command: Command, entry: Entry) -> bool:
    """As "delete user 7 (dry run)" and "remove user 7 from the newsletter" are."""
    tail = _tail(command, entry)
    if tail[1:] and tail[0].isdigit() and not command.names.issuperset(tail):
        return True
    sources = command.sources if command.action == "delete" else frozenset()
    return bool(sources) and not any(t in entry.weights or t in _STORES for t in sources)
