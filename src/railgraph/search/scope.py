"""Works out, from the routes' own examples, how like a route a text must be to belong to one."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from railgraph.search.postings import Scores

_BAR = 0.42
"""Where the threshold lies on the way from a stranger's score to an example's. It is short of half
way because the scores of texts that belong spread wider."""
_BAND = 0.17
"""How much of that way, on each side of the threshold, is borderline."""
_PRIOR = 10
"""How many examples it takes to count as much as what is assumed without any."""

# Requests on scattered subjects. The more ground the routes cover, the nearer such a text comes to
# one of them by chance, so broad sets of routes get a high threshold and narrow ones a low one.
STRANGERS = (
    "why did the roman empire split in two",
    "how do bees find their way back to the hive",
    "who painted the ceiling of that chapel",
    "i need to get a wine stain out of the carpet",
    "what are the rules of cricket",
    "can you explain how volcanoes form",
    "my knee hurts when i climb stairs",
    "when should i prune the apple trees",
    "tell me about the moons of saturn",
    "is it legal to keep a goat in the city",
    "how do i tune a violin",
    "which novel won the big prize last year",
    "help me write a poem for my sister",
    "the kitchen tap keeps dripping",
    "what does a notary actually do",
    "how deep can a whale dive",
    "show me some exercises for a stiff neck",
    "who is running for mayor",
    "i would like to learn to knit",
    "where did the vikings settle",
    "are solar panels worth it on a flat roof",
    "my laptop fan is making a strange noise",
    "what is the best way to teach a child to swim",
    "find me a documentary about glaciers",
    "how tall is the tallest redwood",
    "should i paint the hallway green or grey",
    "what caused the stock market crash",
    "please summarise the plot of hamlet",
    "how can i stop my neighbour's dog from barking",
    "do i need a permit to build a shed",
    "give me tips for a job interview",
    "what lens is good for portraits",
    "how many players are on a rugby team",
    "i can't get my baby to sleep",
    "is there a cure for hay fever",
    "look up the population of peru",
    "how does a jet engine work",
    "what should i wear to a wedding",
    "when did people start using paper",
    "how do i beat the last level of this game",
)


@dataclass(frozen=True, slots=True)
class Scope:
    stranger: float
    """The score that one in four of the texts that belong to no route reach by chance."""
    member: float
    """The usual score of a text for its own route."""

    def admits(self, score: float) -> bool:
        return score > self._at(_BAR)

    def is_sure(self, score: float) -> bool:
        """Whether the score is well clear of the threshold, on either side."""
        return not self._at(_BAR - _BAND) < score < self._at(_BAR + _BAND)

    def _at(self, share: float) -> float:
        return self.stranger + share * (self.member - self.stranger)


def scope_of(held_out: Iterable[float], strangers: Iterable[Scores], assumed: float) -> Scope:
    """`held_out` has each example's score for its route without it, and `strangers` the scores of
    each stranger for all routes. `assumed` stands in for the first where there are few."""
    own = list(held_out)
    member = (len(own) * statistics.median(own or [0]) + _PRIOR * assumed) / (len(own) + _PRIOR)
    stranger = statistics.quantiles([float(scores.max()) for scores in strangers], n=4)[-1]
    # A route for general questions makes members of the strangers.
    return Scope(max(min(stranger, member / 2), 0), max(member, 0))
