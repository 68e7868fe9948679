"""One measured figure of railgraph's, beside the same for LangGraph written by hand."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Figure:
    """Lower is better. `aim` is the most that `ours` may be, and `detail` has the raw values."""

    label: str
    ours: float
    by_hand: float | None
    aim: float | None = None
    detail: str = ""
    is_charted: bool = True

    @property
    def misses(self) -> bool:
        return self.aim is not None and self.ours > self.aim

    def __str__(self) -> str:
        by_hand = "" if self.by_hand is None else f"{self.by_hand:.2f}"
        aim = "" if self.aim is None else f"{self.aim:.2f}"
        verdict = "MISS" if self.misses else ""
        return f"  {self.label:40}{self.ours:9.2f}{by_hand:>9}{aim:>7} {verdict:4} {self.detail}"


HEADINGS = f"  {'':40}{'railgraph':>9}{'by hand':>9}{'aim':>7}"
