"""Pictures of a diagram: an SVG, and a page around it."""

from railgraph.drawing.page import VIEWPORT, html_of
from railgraph.drawing.svg import STYLE, svg_of

__all__ = ["STYLE", "VIEWPORT", "html_of", "svg_of"]
