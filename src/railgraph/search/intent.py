"""Reads from a query what it tells someone to do.

Similar words cannot tell "show pet 7" or "do not delete pet 7" from "delete pet 7". The rules here
accept only what reads as a command, so a wording that they do not know counts as doubtful.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from railgraph.search.phrases import (
    OPPOSITES,
    SENTENCE_END,
    after,
    is_adverb,
    joined,
    object_of,
    owner_of,
)
from railgraph.search.terms import folded, is_unspaced, stem, terms_of, word_set, words_of
from railgraph.search.verbs import (
    ACTIONS,
    DESTRUCTIVE,
    GENERIC,
    HARMLESS,
    IMPLIED,
    LIGHT,
    STEMS,
    VERBS,
    unspaced_actions,
    without_unspaced_verbs,
)

_WISHES = word_set("want wanna need like love wish have must trying looking can could")
_LEAD_IN = _WISHES | word_set("""
    please pls kindly hi hello hey ok okay yes now just also first next so but instead i we you me
    us d m ll s am would will to help assist in with let lets go ahead try be able mind
""")
_FRESH_START = word_set("please kindly can could just but instead so")
_NEGATIONS = word_set("not t dont never no cannot without avoid neither nor nothing none")
_QUESTIONS = word_set("what which who whom whose when where why how is are was were does did has")
_HEDGES = _NEGATIONS | _QUESTIONS | word_set("should shall may might")
_INDEFINITE = word_set("a an new another")
_DETERMINERS = _INDEFINITE | word_set("the this that these those my our your his her their some")
_MAKERS = LIGHT | word_set("""
    open file raise set establish draft write compose log record schedule book build take save put
""")
"""Verbs that create, when their object is a new thing: "open a ticket", "set up a project"."""
_MEDIA = word_set("email mail text message dm")
_REPORTS = word_set("status history details policy info information date total summary")
_ECHO = 6
"""The most words in a command that a question mark turns into a question."""

_QUOTED = re.compile(r"""“[^“”]*”|"[^"]*"|(?<!\w)'[^']*'(?!\w)""")
_MONEY = re.compile(r"[$€£¥]\s?(?=\d)|(?<=\d)\s?(?:dollars?|bucks|euros?|usd|eur|gbp)\b", re.I)
_FILE = re.compile(
    r"(?<!\S)[\w./~-]+\.(?:txt|log|csv|json|ya?ml|md|pdf|docx?|xlsx?|png|jpe?g|zip)\b"
)
_ADDRESS = re.compile(r"\w@\w")
_MESSAGE = re.compile(
    r"(?<=\w):\s.*|\s(?:saying|asking|telling|that says|to (?:say|ask|tell))\s.*", re.I
)
"""What follows is to be passed on, and is neither a command nor a doubt."""
_CONDITION = re.compile(
    r"\b(?:if(?! possible| you (?:can|could|would))|unless|except|whether|maybe|perhaps)\b", re.I
)
_RETRACTION = re.compile(r"\b(?:don.?t|not|not yet|never ?mind|kidding)\W{0,9}$", re.I)
_CLAUSE_END = re.compile(r",\s|\s-+\s|\b(?:and|then)\b")
_UNSPACED_HEDGE = re.compile(
    r"[不别別勿没沒吗嗎?않]|如何|如果|怎么|是否"
    r"|[지진] ?[마말]|금지|어떻게|ない|ません|るな|方法|방법"
)


@dataclass(frozen=True, slots=True)
class Command:
    action: str
    """From the table of verbs, or else the stem of the word that stands where a verb would."""
    target: tuple[str, ...]
    """The terms of the direct object."""
    places: frozenset[str] = frozenset()
    """The terms after "to", "from" and the like."""
    terms: frozenset[str] = frozenset()
    """All the terms after the verb."""
    is_bare: bool = False
    """The object is only a name or an amount, and so does not say what kind of thing it is."""
    owners: frozenset[str] = frozenset()
    """The terms that may say whose the object is: "a project's limit", "the limit of a project"."""
    sources: frozenset[str] = frozenset()
    """The terms after "from"."""
    names: frozenset[str] = frozenset()
    """The terms that are written as names or numbers, or that "it" stands for."""


@dataclass(frozen=True, slots=True)
class Intent:
    commands: tuple[Command, ...]
    actions: frozenset[str]
    """The known actions of the commands. A question that has none asks to read."""
    forbidden: frozenset[str]
    """The actions that closely follow a negation."""
    terms: frozenset[str]
    particles: frozenset[str]


def intent_of(query: str, words: Sequence[str]) -> Intent:
    # Each stands for its kind. A capital marks it as a name.
    text = _FILE.sub("File", _MONEY.sub(" Money ", _QUOTED.sub(" 0 ", folded(query))))
    sentences = [_MESSAGE.sub("", sentence) for sentence in SENTENCE_END.split(text) if sentence]
    forbidden = _forbidden(words_of(" ".join(sentences)))
    commands: list[Command] = []
    before = ""
    for sentence in [] if _RETRACTION.search(" ".join(sentences).strip()) else sentences:
        is_conditional = bool(_CONDITION.search(sentence)) or _is_undecided(sentence, text)
        for clause in _clauses(sentence):
            found = _commands(clause, before, has_address=bool(_ADDRESS.search(sentence)))
            commands += [
                command
                for command in found
                if command.action not in forbidden
                and (command.action in HARMLESS or not is_conditional)
            ]
            before = clause if clause.strip() else before
    commands += _unspaced_commands(text)
    actions = {command.action for command in commands} & ACTIONS
    if not actions and not _QUESTIONS.isdisjoint(words[:1]):
        actions = {"read"}
    return Intent(
        tuple(commands),
        frozenset(actions),
        forbidden,
        frozenset(terms_of(words)),
        frozenset(OPPOSITES.keys() & words),
    )


def _is_undecided(sentence: str, text: str) -> bool:
    """As "cancel order 7?" and "cancel order 7 or refund it" are, but not "create or update"."""
    words = words_of(sentence)
    if 0 < len(words) <= _ECHO and words[0] in VERBS and text.rstrip().endswith(f"{sentence}?"):
        return "you" not in words and "please" not in words
    triples = zip(words, words[1:], words[2:], strict=False)
    return any(link == "or" and then in VERBS and one not in VERBS for one, link, then in triples)


def _clauses(sentence: str) -> Iterator[str]:
    """Those that no question or negation governs."""
    is_governed = False
    for clause in _CLAUSE_END.split(sentence):
        words = words_of(clause)
        rest = words[len(_lead_in(words)) :]
        is_governed = is_governed and _FRESH_START.isdisjoint(words[:1])
        if rest and (rest[0] in _HEDGES or (rest[0] == "do" and _INDEFINITE.isdisjoint(rest[1:2]))):
            is_governed = True
        if not is_governed:
            yield clause
        is_governed = is_governed or not _NEGATIONS.isdisjoint(rest)


def _commands(clause: str, before: str, *, has_address: bool) -> Iterator[Command]:
    """The readings of one clause. `before` is the last one, for "cancel it"."""
    words = words_of(clause)
    lead = _lead_in(words)
    if not (words := joined(words[len(lead) :])):
        return
    if words[0] in _INDEFINITE and (words[0] == "new" or _WISHES.intersection(lead)):
        words = ["request", *words]  # "I want a refund", "new ticket"
    verb, rest = _plain(words[0], lead), words[1:]
    action, phrase = VERBS.get(verb) or stem(verb), object_of(rest) or rest
    if not verb or not _is_command(lead, verb, phrase):
        return
    if is_earlier := phrase[:1] in (["it"], ["them"]) and action != "delete":
        target = terms_of(words_of(before))
    else:
        target = terms_of(phrase)
    if action not in DESTRUCTIVE and phrase and all(map(str.isdigit, phrase)):
        target.append("number")  # "multiply 2 by 3"
    if action == "send":
        target += terms_of(after(rest, ("by", "via", "as"))) + ["email"] * has_address
    names = _names(clause)
    command = Command(
        action,
        tuple(target),
        frozenset(terms_of(after(rest, ("to", "from", "into", "on", "in")))),
        frozenset(terms_of(rest)),
        _is_bare(phrase, names),
        frozenset(terms_of([*phrase, *owner_of(rest), *after(rest, ("of", "at"))])),
        frozenset(terms_of(after(rest, ("from",)))),
        frozenset(target if is_earlier else terms_of(names)),
    )
    yield command
    if action == "send" and "money" in phrase:
        yield from (replace(command, action=other) for other in ("pay", "transfer"))
    if verb in _MEDIA and (_DETERMINERS.intersection(rest[:1]) or names & {*rest[:1]}):
        yield replace(command, action="send", target=(stem(verb),))
    if verb == "post":
        yield replace(command, action="send")
    if verb not in _MAKERS or not target:
        return
    if _INDEFINITE.intersection(phrase[:2]) and (verb != "request" or "new" in phrase):
        yield from (replace(command, action=other) for other in ("create", "save"))
    if verb in LIGHT and (implied := IMPLIED.get(target[-1])):
        yield replace(command, action=implied, target=(*target[:-1],) or (*command.terms,))


def _lead_in(words: Sequence[str]) -> list[str]:
    return list(takewhile(lambda word: word in _LEAD_IN or is_adverb(word), words))


def _plain(word: str, lead: Sequence[str]) -> str:
    """The verb in its plain form, or nothing where its form makes it no command."""
    if word.endswith("ing") and {"help", "assist", "mind"}.intersection(lead):
        return next((verb for verb in VERBS if stem(verb) == stem(word)), stem(word))
    is_inflected = word.endswith(("ed", "ing", "s")) and stem(word) != word
    return word if word in VERBS or not (is_inflected or is_unspaced(word)) else ""


def _is_command(lead: Sequence[str], verb: str, phrase: Sequence[str]) -> bool:
    if not _NEGATIONS.isdisjoint(phrase):
        return False
    if VERBS.get(verb) in DESTRUCTIVE and not _QUESTIONS.isdisjoint(phrase):
        return False  # "delete user is broken"
    if ("i" in lead or "we" in lead) and "you" not in lead:
        # "I will delete it" tells, and "can I delete it" may only ask.
        wishes = _WISHES - {"can", "could"} if VERBS.get(verb) == "delete" else _WISHES
        if wishes.isdisjoint(lead):
            return False
    if VERBS.get(verb) in GENERIC or _DETERMINERS.intersection(phrase[:1]):
        return True
    # In "order 12" and "refund status" the first word is a noun.
    is_quantity = len(phrase) > 1 and phrase[0].isdigit()
    if verb == "order" and not (lead or is_quantity):
        return False
    return _REPORTS.isdisjoint(phrase)


def _names(clause: str) -> set[str]:
    tokens = (token for token in clause.split() if not token.islower() or "@" in token)
    return {word for token in tokens for word in words_of(token)}


def _is_bare(phrase: Sequence[str], names: Container[str]) -> bool:
    if not phrase or phrase[0] in _DETERMINERS:
        return False
    return "money" in phrase or all(word in names or not terms_of([word]) for word in phrase)


def _unspaced_commands(text: str) -> list[Command]:
    if not (found := unspaced_actions(text)) or _UNSPACED_HEDGE.search(text):
        return []
    # "Show the deleted files" and "cancel the booking" have two verbs each.
    action = min(found, key=lambda one: (one != "read", one not in DESTRUCTIVE))
    nouns = without_unspaced_verbs(text, [action])
    return [Command(action, tuple(terms_of(words_of(nouns))))]


def _forbidden(words: Sequence[str]) -> frozenset[str]:
    near = (words[at + 1 : at + 3] for at, word in enumerate(words) if word in _NEGATIONS)
    return frozenset(STEMS.get(stem(word), stem(word)) for some in near for word in some)
