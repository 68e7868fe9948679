"""Text that has to fit: how wide it can be, where it breaks, and how it is written in XML."""

from __future__ import annotations

import html
import re
import unicodedata
from dataclasses import dataclass

_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
"""What XML forbids, and what would reorder or break the text around it."""
_BREAKS = (r"(?<=[,;] )", r"(?<= )", r"(?<=[_./\[(-])", r"(?<=.)")
"""Where a line may end, the best places first."""
_EMS = {
    **dict.fromkeys("ijl'|", 0.24),
    **dict.fromkeys(" ft.,:;!/[]I", 0.29),
    **dict.fromkeys("r()-", 0.35),
    **dict.fromkeys("mwMW%@", 0.95),
}


@dataclass(frozen=True, slots=True)
class Font:
    """No font is at hand to measure, so a width is the most that the usual ones need."""

    size: float
    is_mono: bool

    def width(self, text: str) -> float:
        return self.size * sum(map(self._ems, text))

    def _ems(self, char: str) -> float:
        if unicodedata.category(char) in ("Mn", "Me", "Cf"):
            return 0
        if unicodedata.east_asian_width(char) in "WF":
            return 1.05
        if self.is_mono:
            return 0.605
        return _EMS.get(char, 0.75 if char.isupper() else 0.57)

    def wrapped(self, text: str, room: float, most: int) -> list[str]:
        """At most `most` lines, the last of which ends in dots if there was more."""
        lines = [""]
        for piece in self._pieces(visible(text[:400]), room, 0):
            if lines[-1] and self.width((lines[-1] + piece).rstrip()) > room:
                lines.append("")
            lines[-1] += piece
        if len(lines) > most:
            last = "".join(lines[most - 1 : most + 1])
            while self.width(f"{last}…") > room:
                last = last[:-1]
            lines[most - 1 :] = [f"{last}…"]
        return [line.strip() for line in lines]

    def _pieces(self, text: str, room: float, level: int) -> list[str]:
        if self.width(text.rstrip()) <= room or level == len(_BREAKS):
            return [text]
        parts = re.split(_BREAKS[level], text)
        return [piece for part in parts for piece in self._pieces(part, room, level + 1)]


NAME, CODE, PLAIN, BADGE = Font(13, True), Font(11, True), Font(11.5, False), Font(10, False)


def visible(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def escaped(text: str) -> str:
    return html.escape(visible(text))


def written(text: str, font: Font, x: float, y: float, classes: str) -> str:
    """Outside ASCII a glyph can have any width, so the viewer is told how much room there is."""
    fitted = ""
    if not text.isascii():
        fitted = f' textLength="{font.width(text):.0f}" lengthAdjust="spacingAndGlyphs"'
    return f'<text class="{classes}" x="{x:g}" y="{y:g}"{fitted}>{escaped(text)}</text>'
