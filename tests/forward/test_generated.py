"""Generated methods do in a graph what they do in plain Python.

`FORWARD_BODIES=10000 pytest -s tests/forward/test_generated.py` tries more, and prints the counts.
"""

import os
from collections import Counter

from forward_grammar import bodies
from forward_twins import INPUTS, Twins
from hypothesis import HealthCheck, Phase, given, note, seed, settings

from railgraph import CompileError

COUNT = int(os.environ.get("FORWARD_BODIES", "300"))
SEED = int(os.environ.get("FORWARD_SEED", "1"))


def test_generated_methods():
    counts, seen = Counter(), set()

    @seed(SEED)
    @settings(
        max_examples=COUNT + COUNT // 4,  # some are drawn twice
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(bodies())
    def compare(drawn):
        if drawn in seen or len(seen) == COUNT:
            return
        twins = Twins(*drawn)
        note(drawn[0])
        if any(len(twins.in_python(twins.plain, *one).calls) > 300 for one in INPUTS):
            return
        try:
            counts.update(twins.compare())
        except CompileError as error:
            assert all(one.line and one.hint for one in error.diagnostics)
            counts[f"refused: {error.diagnostics[0].code}"] += 1
            counts["refused"] += 1
        counts["bodies"] += 1
        seen.add(drawn)

    compare()
    print(dict(sorted(counts.items())))  # noqa: T201
    assert counts["bodies"] == COUNT
    assert counts["refused"] < 0.05 * COUNT
    assert min(counts["parallel"], counts["raised"], counts["resumed"]) > 0.1 * COUNT
