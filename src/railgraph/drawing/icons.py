"""The small pictures, as paths in a square of 12. They need no ids, so no two drawings clash."""

from __future__ import annotations

_PATHS = {
    "code": "M4 2.8 1 6l3 3.2M8 2.8 11 6 8 9.2",
    "model": "M6 .8C6.5 4 8 5.5 11.2 6 8 6.5 6.5 8 6 11.2 5.5 8 4 6.5 .8 6 4 5.5 5.5 4 6 .8Z",
    "agent": "M3 3.6h6a2 2 0 0 1 2 2V9a2 2 0 0 1-2 2H3a2 2 0 0 1-2-2V5.6a2 2 0 0 1 2-2ZM6 1v2.6"
    "M4.2 6.6v1.2M7.8 6.6v1.2",
    "router": "M6 1v4.2L2 9.6M6 5.2l4 4.4M1.6 7v3h3M10.4 7v3h-3",
    "pipeline": "M1 1h4.4v4H1ZM6.6 7H11v4H6.6ZM3.2 5v4h3.4",
    "each": "M6 1v10M6 4C6 7 1.6 6 1.6 11M6 4c0 3 4.4 2 4.4 7",
    "ensemble": "M6 1v10M6 8C6 5 1.6 6 1.6 1M6 8c0-3 4.4-2 4.4-7",
    "repeat": "M10.2 7.2A4.4 4.4 0 1 1 9.6 3.4M10.2 1v3h-3",
    "if": "M6 1l5 5-5 5-5-5Z",
    "pause": "M4 2v8M8 2v8",
    "guard": "M6 1l4.2 1.6V6C10.2 8.6 8.2 10.2 6 11 3.8 10.2 1.8 8.6 1.8 6V2.6Z",
    "tool": "M1.4 10.6 6 6M10.8 4.2A3 3 0 1 1 7.8 1.2v3Z",
    "gives": "M1.5 6h9M7.5 3l3 3-3 3",
    "exit": "M2 1v3a3 3 0 0 0 3 3h5.5M7.5 4l3 3-3 3",
    "takes": "M1 6h6.5M5 3.5 7.5 6 5 8.5M8 1.5h2.5v9H8",
    "note": "M6 5a1 1 0 1 0 0 2 1 1 0 0 0 0-2",
}
_PATHS["loop"] = _PATHS["each"]


def icon(name: str, x: float, y: float) -> str:
    place = f'transform="translate({x:g} {y:g})"'
    return f'<path class="rg-icon rg-icon-{name}" {place} d="{_PATHS[name]}"/>'
