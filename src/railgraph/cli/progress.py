"""Shows how far a run or a batch has come: live on a terminal, as plain lines elsewhere."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from railgraph.cli.terminal import Terminal, counted, one_line
from railgraph.core.errors import show_path
from railgraph.core.events import Event
from railgraph.tools.records import ToolCall

_DELEGATION = re.compile(r"\[\d+\.\d+\]")
_ENDINGS = {"node_finished": "done in", "node_failed": "failed in", "node_paused": "paused after"}


@contextlib.contextmanager
def live_bars() -> Iterator[Progress]:
    """Bars on standard error, which are disabled unless that is a terminal."""
    console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    bars = Progress(
        SpinnerColumn("line"),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[count]}", markup=False),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not (sys.stderr.isatty() and console.is_interactive),
    )
    with contextlib.nullcontext() if bars.disable else bars:
        yield bars


@dataclass(slots=True)
class _Running:
    bar: TaskID
    done: int = 0
    total: int = 0


class RunProgress:
    """Follows a run's events. The steps of a nested pipeline count towards its node."""

    def __init__(self, terminal: Terminal, bars: Progress) -> None:
        self._terminal = terminal
        self._bars = bars
        self._running: dict[tuple[str, ...], _Running] = {}
        self._uncached: set[str] = set()

    def see(self, event: Event) -> None:
        node = self._running.get(event.path)
        match event.kind:
            case "node_started" if all(map(_is_followed, event.path)):
                bar = self._bars.add_task(one_line(show_path(event.path)), total=None, count="")
                self._running[event.path] = _Running(bar)
                self._in_passing(event.path, "started")
            case "fan_out" if owner := self._owner(event.path):
                node = self._running[owner]
                node.done, node.total = 0, event.value
                self._count(owner)
            case "item_finished" | "item_failed":
                if event.kind == "item_failed":
                    self._note(event.path, f"failed: {event.text}")
                if owner := self._owner(event.path[:-1]):
                    self._running[owner].done += 1
                    self._count(owner)
            case "model_retry":
                wait = f" in {event.seconds:.1f} s" if event.seconds else ""
                self._note(event.path, f"retrying{wait}: {event.text}")
            case "tool_called":
                self._note(event.path, f"tool {one_line(event.text, 64)}: {_verdict(event.value)}")
            case "cache_skipped" if event.node not in self._uncached:
                self._uncached.add(event.node)
                self._note(event.path, f"not cached: {event.text}")
            case "node_skipped":
                self._note(event.path, "skipped")
            case "node_finished" | "node_failed" | "node_paused" if node:
                self._bars.remove_task(self._running.pop(event.path).bar)
                ending = "stopped in" if event.text == "stopped" else _ENDINGS[event.kind]
                facts = [f"{ending} {event.seconds:.1f} s"]
                if node.total:
                    facts.append(f"{node.done}/{node.total}")
                if event.usage and event.usage.calls:
                    facts.append(counted(event.usage.total_tokens, "token"))
                if event.usage and event.usage.cache_hits:
                    facts.append(counted(event.usage.cache_hits, "cache hit"))
                self._note(event.path, ", ".join(facts))

    def _owner(self, path: tuple[str, ...]) -> tuple[str, ...] | None:
        """The node whose outermost fan-out is at this path; each pass of a loop has its own."""
        while path not in self._running and path and path[-1].startswith("[pass "):
            path = path[:-1]
        return path if path in self._running else None

    def _count(self, path: tuple[str, ...]) -> None:
        node = self._running[path]
        count = f"{node.done}/{node.total}"
        self._bars.update(node.bar, total=node.total, completed=node.done, count=count)
        if node.done < node.total and _is_milestone(node.done, node.total):
            self._in_passing(path, count)

    def _in_passing(self, path: tuple[str, ...], text: str) -> None:
        if self._bars.disable:
            self._note(path, text)

    def _note(self, path: tuple[str, ...], text: str) -> None:
        self._terminal.note(f"{one_line(show_path(path), 80)}: {one_line(text)}")


class BatchProgress:
    """One bar for all the rows."""

    def __init__(self, terminal: Terminal, bars: Progress, total: int, noun: str = "rows") -> None:
        self._terminal = terminal
        self._bars = bars
        self._total = total
        self._noun = noun
        self._bar = bars.add_task(noun, total=total, count="")
        self.show(0, 0)

    def show(self, done: int, failed: int) -> None:
        count = f"{done}/{self._total}{f', {failed} failed' if failed else ''}"
        self._bars.update(self._bar, completed=done, count=count)
        if self._bars.disable and _is_milestone(done, self._total):
            self._terminal.note(f"{self._noun} [{'#' * (20 * done // self._total):.<20}] {count}")

    def write(self, record: object) -> None:
        """Write a result, with the bar out of its way if they share a screen."""
        shared = not self._bars.disable and self._terminal.out.isatty()
        if shared:
            self._bars.stop()
        self._terminal.record(record)
        if shared:
            self._bars.start()


def _is_followed(part: str) -> bool:
    """A node, a delegation or a further visit is. The items of a fan-out are only counted."""
    return (
        not part.startswith("[") or part.startswith("[visit ") or bool(_DELEGATION.fullmatch(part))
    )


def _verdict(call: ToolCall) -> str:
    if call.status == "ok":
        return f"ok in {call.seconds:.1f} s"
    return f"{call.status.replace('_', ' ')} ({call.result.removeprefix('Error: ')})"


def _is_milestone(done: int, total: int) -> bool:
    """True about twenty times, however long the work is, so that a log stays short."""
    return done == 0 or 20 * done // total > 20 * (done - 1) // total
