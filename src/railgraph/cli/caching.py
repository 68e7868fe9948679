"""The work of `cache list`, `cache limit` and `cache clear`."""

from __future__ import annotations

import time
from dataclasses import asdict
from pathlib import Path

from railgraph.cli.layout import span, table
from railgraph.cli.listing import Shelf, timestamp
from railgraph.cli.locating import locate
from railgraph.cli.status import Status
from railgraph.cli.storage import prepare_default
from railgraph.cli.terminal import Terminal
from railgraph.runs import cache

_SCREENFUL = 50


def show(
    terminal: Terminal, db: str | None, node: str | None, most: int | None, *, as_json: bool
) -> Status:
    shelf, is_cut = Shelf.at(db), most is None and not as_json
    totals = cache.totals(shelf.db) if shelf.is_set_up else cache.Totals()
    found = (
        cache.lines(shelf.db, node, _SCREENFUL + 1 if is_cut else most) if totals.entries else []
    )
    lines = found[:_SCREENFUL] if is_cut else found
    if as_json:
        listed = [
            asdict(one) | {"created": timestamp(one.created), "used": timestamp(one.used)}
            for one in lines
        ]
        terminal.record(asdict(totals) | {"listed": listed})
        return Status.COMPLETED
    if lines:
        terminal.say(table([("KEY", "NODE", "SIZE", "TOKENS", "HITS", "IDLE"), *map(_row, lines)]))
    terminal.say(_summary(shelf, totals))
    if len(found) > len(lines):
        terminal.note(f"These are the {_SCREENFUL} last used; --limit N lists more.")
    return Status.COMPLETED


def limit(terminal: Terminal, db: str | None, most: int | None, *, as_json: bool) -> Status:
    shelf, deleted = Shelf.at(db), 0
    if most is not None:
        if locate(db, Path.cwd()).is_default:
            prepare_default(shelf.db)
        deleted, shelf = cache.set_limit(shelf.db, most), Shelf(shelf.db, is_set_up=True)
    return _report(terminal, shelf, deleted, as_json=as_json)


def clear(terminal: Terminal, db: str | None, node: str | None, *, as_json: bool) -> Status:
    shelf = Shelf.at(db)
    deleted = cache.clear(shelf.db, node) if shelf.is_set_up else 0
    if not deleted and not as_json:
        terminal.say("Nothing was deleted.")
    return _report(terminal, shelf, deleted, as_json=as_json)


def _report(terminal: Terminal, shelf: Shelf, deleted: int, *, as_json: bool) -> Status:
    totals = cache.totals(shelf.db) if shelf.is_set_up else cache.Totals()
    if as_json:
        terminal.record(asdict(totals) | {"deleted": deleted})
        return Status.COMPLETED
    if deleted:
        terminal.say(f"Deleted {_entries(deleted)}.")
    terminal.say(_summary(shelf, totals))
    return Status.COMPLETED


def _summary(shelf: Shelf, totals: cache.Totals) -> str:
    sizes = f"{_size(totals.size)} of at most {_size(totals.limit)}"
    return f"{_entries(totals.entries)}, {sizes}, in {shelf.name}."


def _row(line: cache.Line) -> tuple[str, ...]:
    counts = f"{line.tokens:,}", f"{line.hits:,}"
    return line.key[:12], line.node, _size(line.size), *counts, span(time.time() - line.used)


def _entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"


def _size(count: int) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:,} B"
