"""Compile time of a chain

railgraph's share is all but `StateGraph.compile`, which grows faster than the graph.
"""

import time
from collections.abc import Iterator

from sides.chains import chain_functions, hand_chain, our_chain
from sides.figures import Figure
from sides.timing import medians


def measure() -> Iterator[Figure]:
    shares = []
    for length in (100, 1000):
        functions = chain_functions(length)
        total, hand, langgraph = medians(
            7,
            time.process_time,
            lambda f=functions: our_chain(f),
            lambda f=functions: hand_chain(f),
            our_chain(functions).builder.compile,
        )
        shares.append((total - langgraph) / length)
        detail = f"{total * 1e3:.0f} ms, by hand {hand * 1e3:.0f}"
        yield Figure(f"{length:,} nodes, times by hand", total / hand, 1, None, detail, False)
    detail = f"{shares[0] * 1e6:.0f} us, then {shares[1] * 1e6:.0f}"
    label = "our share for a node, 1,000 over 100"
    yield Figure(label, shares[1] / shares[0], None, 1.5, detail, False)
