"""Runs the layout in a process of its own: Graphviz is not thread-safe, and it prints warnings."""

from __future__ import annotations

import importlib.metadata
import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from railgraph.core.errors import DrawingError

SECONDS = 30

Point = Sequence[float]


@dataclass(frozen=True, slots=True)
class Route:
    curves: Sequence[Sequence[Point]]
    """Cubic splines, before and after the label. The last ends where the arrow's head begins."""
    tip: Point
    label: Point | None


@dataclass(frozen=True, slots=True)
class Layout:
    size: Point
    boxes: Sequence[Sequence[float]]
    """The left, top, width and height of each."""
    edges: Sequence[Route]


def lay_out(
    boxes: Sequence[tuple[int | None, int, int, int]], edges: Sequence[tuple[int, int, int, int]]
) -> Layout:
    """As `dot.place`. The process sees no module but the standard ones and those by pygraphviz."""
    library = str(importlib.metadata.distribution("pygraphviz").locate_file(""))
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("dot.py")), library]
    try:
        done = subprocess.run(
            command, input=json.dumps([boxes, edges]).encode(), capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise DrawingError(f"Graphviz found no layout within {SECONDS} seconds") from None
    except OSError as error:
        raise DrawingError(f"Python could not be started for the layout: {error}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise DrawingError(f"Graphviz failed with status {done.returncode}: {said}")
    found = json.loads(done.stdout)
    return Layout(found["size"], found["boxes"], [Route(**one) for one in found["edges"]])
