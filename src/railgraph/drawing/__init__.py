"""Pictures of a diagram: an SVG, and a page around it."""

from railgraph.drawing.page import html_of
from railgraph.drawing.svg import STYLE, svg_of

__all__ = ["STYLE", "html_of", "svg_of"]
