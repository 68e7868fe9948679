"""Draws one run's figures: a panel for each row, with railgraph's bar above the one by hand."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sides.figures import Figure

OURS, BY_HAND, INK = "#0b62b0", "#b4b9c0", "#1f2328"
_STYLE = {
    "font.size": 9,
    "text.color": INK,
    "ytick.labelcolor": INK,
    "svg.hashsalt": "railgraph",  # or the ids within the file would differ each time
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_HEADING = 1.2
"""The height of a panel's title, in pairs of bars."""


def draw(rows: Mapping[str, Sequence[Figure]], file: Path) -> None:
    """It has a white ground of its own, so that it can be read on a dark page too."""
    charted = {title: [one for one in row if one.is_charted] for title, row in rows.items()}
    panels = [(title, row) for title, row in charted.items() if row]

    def height(some: Sequence[tuple[str, list[Figure]]]) -> float:
        return sum(len(row) + _HEADING for _, row in some)

    cut = min(range(1, len(panels)), key=lambda at: max(height(panels[:at]), height(panels[at:])))
    with mpl.rc_context(_STYLE):
        canvas = Canvas((10.5, 0.2 * height(panels) + 0.6), facecolor="white", layout="constrained")
        columns = canvas.add_gridspec(1, 2, wspace=0.05)
        for column, some in zip(columns, (panels[:cut], panels[cut:]), strict=True):
            grid = column.subgridspec(len(some), 1, height_ratios=[len(row) for _, row in some])
            for place, (title, row) in zip(grid, some, strict=True):
                _panel(canvas.add_subplot(place), title, row)
        keys = [
            Patch(color=OURS, label="railgraph"),
            Patch(color=BY_HAND, label="LangGraph by hand"),
            Line2D([], [], color=INK, marker="|", markersize=10, linestyle="", label="aim"),
        ]
        canvas.legend(
            handles=keys,
            loc="outside upper center",
            ncols=3,
            frameon=False,
            title="Shorter is better",
        )
        canvas.savefig(file, metadata=_NO_METADATA if file.suffix == ".svg" else None)


def _panel(axes: Axes, title: str, row: Sequence[Figure]) -> None:
    longest = max(max(one.ours, one.by_hand or 0, one.aim or 0) for one in row)
    for place, one in enumerate(row):
        _bar(axes, place - 0.2, one.ours, one.aim or 0, longest, is_ours=True)
        if one.by_hand is not None:
            _bar(axes, place + 0.2, one.by_hand, 0, longest, is_ours=False)
        if one.aim is not None:
            axes.vlines(one.aim, place - 0.45, place + 0.05, color=INK, linewidth=1.3)
    axes.set_title(title, loc="left", size=9.5, weight="bold")
    axes.set_yticks(range(len(row)), [one.label for one in row])
    axes.set(xlim=(0, longest * 1.02), ylim=(len(row) - 0.5, -0.5), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _bar(
    axes: Axes, level: float, value: float, aim: float, longest: float, *, is_ours: bool
) -> None:
    """Its value is written within it if it fits, and clear of the aim's mark."""
    axes.barh(level, value, 0.38, color=OURS if is_ours else BY_HAND)
    room, start = longest / 7, 0 if aim > longest / 7 else aim
    is_within = value > start + room
    if not is_within:
        start = aim if value < aim < value + room else value
    text = f"{value:.2f}" if value < 10 else f"{value:.0f}"
    colour = "white" if is_ours and is_within else INK
    axes.text(start + longest / 70, level, text, va="center_baseline", size=8, color=colour)
