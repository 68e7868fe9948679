"""Compares what a query tells someone to do with what a document says that it does.

Similar words cannot tell "show pet 7" or "do not delete pet 7" from "delete pet 7". The rules here
accept only what reads as a command, so a wording that they do not know counts as doubtful.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from railgraph.search.terms import folded, is_unspaced, stem, terms_of, words_of
from railgraph.search.verbs import (
    ACTIONS,
    GENERIC,
    HARMLESS,
    STEMS,
    VERBS,
    unspaced_actions,
    without_unspaced_verbs,
)


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_LEAD_IN = _set("""
    please kindly hi hello hey ok okay yes now just also first next so i we you me us d m ll s am
    can could would will want need like wish to help let lets go ahead try trying looking
""")
_NEGATIONS = _set("not t dont never no cannot without avoid neither nor nothing none")
_QUESTIONS = _set("what which who whom whose when where why how is are was were does did has")
_HEDGES = _NEGATIONS | _QUESTIONS | _set("if unless whether should maybe")
_PREPOSITIONS = _set("of to from for with in into at by about as that")
_OPPOSITES = {"on": "off", "off": "on", "in": "out", "out": "in", "up": "down", "down": "up"}

_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|[。\n]")
_CLAUSE_END = re.compile(r"[,:]\s|\b(?:and|then)\b")
_UNSPACED_HEDGE = re.compile(
    r"[不别別勿没沒吗嗎?않]|如何|怎么|是否|[지진] ?[마말]|금지|어떻게|ない|ません|るな|方法|방법"
)


@dataclass(frozen=True, slots=True)
class Purpose:
    """What a document does."""

    actions: frozenset[str]
    """From the table of verbs. Empty if it uses none of them."""
    openers: frozenset[str]
    """The first terms of its name and text, which may be verbs that the table lacks."""
    subject: frozenset[str]
    """The terms of its name, apart from the verb."""
    particles: frozenset[str]


@dataclass(frozen=True, slots=True)
class Command:
    action: str
    """From the table of verbs, or else the stem of the word that stands where a verb would."""
    target: tuple[str, ...]
    """The terms of the direct object."""


@dataclass(frozen=True, slots=True)
class Intent:
    """What a query wants done."""

    commands: tuple[Command, ...]
    actions: frozenset[str]
    """The known actions of the commands. A question that has none asks to read."""
    terms: frozenset[str]
    particles: frozenset[str]


def purpose_of(name: Sequence[str], text: str) -> Purpose:
    name = _joined(name)
    sentence = _joined(words_of(_SENTENCE_END.split(text[:200].strip(), 1)[0]))
    # In `order_delete` and `deleteOrder` alike, the generic verb is the real one.
    known = sorted((word for word in name if word in VERBS), key=lambda w: VERBS[w] not in GENERIC)
    verbs = known if "and" in name or "or" in name else known[:1]
    if verbs and VERBS[verbs[0]] == "read" and name[0] in VERBS:  # `mark_as_read`
        verbs = [*verbs, name[0]]
    actions = {VERBS[verb] for verb in verbs}
    opener = terms_of(sentence[:1])[:1]
    # "Order details" is a heading, and the name knows better.
    is_noun = any(opener == [stem(word)] for word in name if word not in verbs)
    if opener and opener[0] in STEMS and not (is_noun and known and "read" in actions):
        actions.add(STEMS[opener[0]])
    actions.update(unspaced_actions(" ".join([*name, *sentence]))[:1])
    return Purpose(
        frozenset(actions),
        frozenset(terms_of(name[:1])[:1] + opener),
        frozenset(terms_of(word for word in name if word not in verbs)),
        frozenset(_OPPOSITES.keys() & name),
    )


def intent_of(query: str, words: Sequence[str]) -> Intent:
    text = _QUOTED.sub(" ", folded(query))
    sentences = _SENTENCE_END.split(text)
    commands = [command for sentence in sentences for command in _commands(sentence)]
    forbidden = _forbidden(words)
    commands = [command for command in commands if command.action not in forbidden]
    if not text.isascii() and not _UNSPACED_HEDGE.search(text):
        target = tuple(terms_of(words_of(without_unspaced_verbs(text))))
        # "Show the deleted files" has two verbs, and their order differs between the languages.
        found = unspaced_actions(text)
        commands += [Command(action, target) for action in found if "read" not in found]
        commands += [Command("read", target)] * ("read" in found)
    actions = {command.action for command in commands} & ACTIONS
    if not actions and not _QUESTIONS.isdisjoint(words[:1]):
        actions = {"read"}
    return Intent(
        tuple(commands),
        frozenset(actions),
        frozenset(terms_of(words)),
        frozenset(_OPPOSITES.keys() & words),
    )


def asks_for(intent: Intent, purpose: Purpose, said: Container[str], known: Container[str]) -> bool:
    """`said` has the terms of the document's name and text, and `known` all of its terms."""
    if any(_OPPOSITES[word] in intent.particles for word in purpose.particles - intent.particles):
        return False
    if purpose.actions and purpose.actions <= HARMLESS:
        # A question or a bare subject asks for a look-up as well as a command does.
        is_about_it = not purpose.subject or not purpose.subject.isdisjoint(intent.terms)
        return is_about_it and (not intent.actions or not intent.actions.isdisjoint(HARMLESS))
    for command in intent.commands:
        if command.action not in (purpose.actions - HARMLESS or purpose.openers):
            continue
        # "Change the name of the pet" updates a pet, but "remove the name" does not delete one.
        targets = known if command.action == "update" else said
        if any(term in targets and not term.isdigit() for term in command.target):
            return True
        # A verb such as "refund" or "transfer" says enough, unless another object is named.
        is_amount = bool(command.target) and command.target[0].isdigit()
        if command.action in ACTIONS - GENERIC and (is_amount or not purpose.subject):
            return True
    return False


def _commands(sentence: str) -> Iterator[Command]:
    for clause in _CLAUSE_END.split(sentence):
        words = list(dropwhile(_LEAD_IN.__contains__, _joined(words_of(clause))))
        if not words:
            continue
        verb, rest = words[0], words[1:]
        if verb in _HEDGES or (verb == "do" and rest):
            return  # it governs the rest of the sentence
        is_inflected = verb.endswith(("ed", "ing", "s")) and stem(verb) != verb
        if verb in VERBS or not (is_inflected or is_unspaced(verb)):
            phrase = list(takewhile(lambda word: word not in _PREPOSITIONS, rest)) or rest
            if "s" in phrase:  # "the pet's photo" is a photo
                phrase = phrase[phrase.index("s") :]
            if _NEGATIONS.isdisjoint(phrase):
                yield Command(VERBS.get(verb) or stem(verb), tuple(terms_of(phrase)))
        if not _NEGATIONS.isdisjoint(rest):
            return


def _joined(words: Sequence[str]) -> list[str]:
    """With a leading "log out" or "check in" as one verb."""
    verb = "".join(words[:2])
    return [verb, *words[2:]] if verb in VERBS else list(words)


def _forbidden(words: Sequence[str]) -> set[str]:
    """The actions that closely follow a negation."""
    after = (words[at + 1 : at + 3] for at, word in enumerate(words) if word in _NEGATIONS)
    return {STEMS.get(stem(word), stem(word)) for near in after for word in near}
