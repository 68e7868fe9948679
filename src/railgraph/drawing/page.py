"""A diagram as a page."""

from railgraph.drawing.svg import svg_of
from railgraph.ir.diagram import Diagram


def html_of(diagram: Diagram) -> str:
    return f'<!doctype html><meta charset="utf-8">{svg_of(diagram)}'
