"""Says whether the best hit is sure enough to change something on."""

from __future__ import annotations

from collections.abc import Sequence

from railgraph.search.document import Hit, K

# The share of the best score from which another hit is a rival, if it is asked for too or not.
_RIVAL, _TIE = 0.85, 0.95
_ALIKE = 0.75


def is_clear(hits: Sequence[Hit[K]]) -> bool:
    """Whether the query asks for the first of the hits, and could mean none of the others."""
    if not hits or not (hits[0].fits and hits[0].is_asked_for):
        return False
    return not any(_is_rival(other, hits[0]) for other in hits[1:])


def _is_rival(other: Hit[K], best: Hit[K]) -> bool:
    if not other.is_asked_for:
        return other.score >= _TIE * best.score
    if other.score >= _RIVAL * best.score:
        return True
    if not best.shared <= other.shared:
        # A query that spells out both names asks for two things.
        return other.is_named and not other.shared <= best.shared
    # No word of the query tells them apart, so the lead counts only if the query spells out the
    # one name alone, and the two are not described alike.
    is_twin = len(best.gist & other.gist) > _ALIKE * len(best.gist | other.gist)
    return is_twin or other.is_named or not best.is_named
