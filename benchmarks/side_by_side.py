"""Measures railgraph beside the same graphs written by hand in LangGraph.

Both sides take turns, so the ratios hold where the times themselves do not. The exit status is 1
if a figure misses its aim. A run of all the rows also draws the manual's chart.
"""

import argparse
import importlib
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from sides.figures import HEADINGS, Figure

ROWS = ("barrier", "cpu", "scaling", "storage", "durable", "crowd", "rerun", "compiling", "waiting")
"""Each is a module of `sides`, whose first line is its title."""
CHART = Path(__file__).parents[1] / "docs" / "benchmarks.svg"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="row", help=f"any of: {', '.join(ROWS)}")
    names = parser.parse_args().rows or ROWS
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; the rows are {', '.join(ROWS)}")
    print(
        f"Python {platform.python_version()}, LangGraph {version('langgraph')}, "
        f"{os.cpu_count()} cores, {platform.machine()}"
    )
    rows: dict[str, list[Figure]] = {}
    for name in names:
        module = importlib.import_module(f"sides.{name}")
        title = module.__doc__.splitlines()[0]
        print(f"\n{name}: {title}\n{HEADINGS}")
        for figure in module.measure():
            print(figure, flush=True)
            rows.setdefault(title, []).append(figure)
    if set(names) == set(ROWS):
        importlib.import_module("sides.chart").draw(rows, CHART)
    sys.exit(any(figure.misses for row in rows.values() for figure in row))


if __name__ == "__main__":
    main()
