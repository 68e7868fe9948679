"""Kills a run with SIGKILL at seeded points, resumes it, and checks that nothing was done twice."""

import argparse
import contextlib
import random
import re
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from pathlib import Path

from crashes.firm import Firm
from crashes.processes import Nursery
from crashes.shop import EFFECTS, Shop, live, marks_in
from crashes.traps import ANYWHERE, Trap
from postgres import MISSING, PG_CTL, Postgres, rows_of, wipe

_WRITES = [mark.strip("<>") for mark in EFFECTS]


@dataclass(frozen=True)
class Point:
    """Each kill ends one process: at a trap, or after this part of an uninterrupted run's time."""

    kills: tuple[Trap | float, ...]
    is_async: bool = False


@dataclass
class Report:
    counts: Counter = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


class Harness:
    """`url` is that of a PostgreSQL database, which is emptied for each run, or `None`."""

    def __init__(self, nursery, folder, url=None, kind=Shop):
        self._nursery, self._folder, self._url, self._kind = nursery, folder, url, kind
        self.expected, self.places, self._seconds = nursery.call(survey, self.shop())

    def shop(self, **options):
        """One in which nothing has happened, and whose database has no tables."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        if self._url:
            wipe(self._url)
        return self._kind(folder, self._url or str(folder / "runs.db"), **options)

    def run(self, count, seed):
        report = Report()
        for point in self._points(count, random.Random(seed)):
            self.crash(point, report)
            if report.counts["points"] == count:
                break
        return report

    def _points(self, count, chance):
        """Without end: threads share commits, so a run may be over before it reaches a point."""
        counted = [
            Trap(place, nth + 1)
            for place, times in sorted(self.places.items())
            for nth in range(times)
            if place != ANYWHERE
        ]
        # A write has few places, and they matter most.
        writes = [trap for trap in counted if trap.place.partition(" ")[2] in _WRITES]
        first = chance.sample(writes * 2, min(2 * len(writes), count // 4))
        while True:
            for trap in [*first, *chance.sample(counted, len(counted))]:
                kills = [chance.random() if trap not in writes and chance.random() < 0.2 else trap]
                while len(kills) < 3 and chance.random() < 0.4:
                    kills.append(Trap(ANYWHERE, chance.randint(1, 60)))
                yield Point(tuple(kills), is_async=chance.random() < 0.5)

    def crash(self, point, report, life=live):
        shop, counts = self.shop(is_async=point.is_async), Counter()
        for kill in [*point.kills, None]:
            child = self._nursery.start(life, shop, kill if isinstance(kill, Trap) else None)
            if isinstance(kill, float):
                time.sleep(kill * self._seconds)
                child.signal(signal.SIGKILL)
            if not child.was_killed():
                break
            counts["kills"] += 1
            counts["kills at a random time"] += isinstance(kill, float)
            counts["kills during a resume"] += counts["kills"] > 1
            note_what_is_stored(shop)
        faults, repeated = audit(shop, child.outcome(), self.expected)
        doubts = {text.rpartition(" ")[2] for text in shop.noted("doubt")}
        counts["points"] = min(counts["kills"], 1)
        counts["kills that left a write in doubt"] = len(doubts)
        report.counts.update(counts + repeated + Counter(kind for kind, _ in faults))
        report.faults += [f"{point}: {kind}: {detail}" for kind, detail in faults]
        shutil.rmtree(shop.folder)


def audit(shop, outcome, expected):
    """The faults of a run that has ended, and a count of what it was right to repeat."""
    faults, repeated = [], Counter()
    if outcome != expected:
        notes = "".join(getattr(outcome, "__notes__", ()))
        faults.append(("results that differ", f"{outcome!r} {notes}"))
    effects = Counter(shop.noted("effect"))
    faults += [("effects that happened twice", one) for one in EFFECTS if effects[one] > 1]
    faults += [("effects that were lost", one) for one in EFFECTS if not effects[one]]
    recorded, earlier, now = set(), set(), set()
    for kind, text in shop.lines():
        if kind in ("stored", "seen"):
            recorded |= marks_in(text)
        if kind == "stored":
            earlier, now = earlier | now, set()
        elif kind == "began":
            if text in recorded | now:
                faults.append(("recorded work done again", text))
            elif text in earlier:
                repeated[_sort_of(text)] += 1
            now.add(text)
    return faults, repeated


def _sort_of(mark):
    name = mark.strip("<>").split()[0]
    if name in ("describe", "reply"):
        return "model calls in flight, repeated"
    if name in ("look_up", "examine", "file"):
        return "reads and idempotent writes in flight, repeated"
    if name in ("pay", "ship"):
        return "writes asked for again, as they had not happened"
    return "answers in flight, given again" if name == "the" else "functions in flight, repeated"


def survey(shop):
    started = time.perf_counter()
    return live(shop), shop.places.passed, time.perf_counter() - started


def note_what_is_stored(shop):
    """The span of a call in a flow ends just before its output is stored, so it does not count."""
    rows = stored_rows(shop)
    lines = rows if isinstance(rows, list) else [text for one in rows.values() for _, text in one]
    counted = (line for line in lines if not re.search(r'"call"+:true', line))
    shop.note("stored", " ".join(marks_in(" ".join(counted))))


def stored_rows(shop):
    if shop.db.startswith("postgresql://"):
        return rows_of(shop.db)
    # A copy is read, so that recovering the file is left to the process that resumes.
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal", "-journal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(shop.db + suffix, f"{folder}/runs.db{suffix}")
        with contextlib.closing(sqlite3.connect(f"{folder}/runs.db")) as copy:
            return [*copy.iterdump()]


_ROWS = [
    "points",
    "kills",
    "kills at a random time",
    "kills during a resume",
    "kills that left a write in doubt",
    "writes asked for again, as they had not happened",
    "reads and idempotent writes in flight, repeated",
    "model calls in flight, repeated",
    "functions in flight, repeated",
    "answers in flight, given again",
    "results that differ",
    "effects that happened twice",
    "effects that were lost",
    "recorded work done again",
    "places to choose from",
    "seconds",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200, help="for each database")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--agents", action="store_true", help="a hierarchy, and not a pipeline")
    options = parser.parse_args()
    kind = Firm if options.agents else Shop
    if PG_CTL is None:
        return MISSING

    def measure(name, url):
        with tempfile.TemporaryDirectory() as folder, Nursery() as nursery:
            started, harness = time.monotonic(), Harness(nursery, folder, url, kind)
            report = harness.run(options.points, f"{name} {options.seed}")
        report.counts["places to choose from"] = harness.places[ANYWHERE]
        report.counts["seconds"] = round(time.monotonic() - started)
        return report

    # These threads, unlike an executor's, are not waited for after a Ctrl-C.
    with Postgres() as server, ThreadPool(2) as pool:
        urls = {"SQLite": None, "PostgreSQL": server.fresh()}
        reports = dict(zip(urls, pool.starmap(measure, urls.items()), strict=True))
    table = [("", *reports), *((row, *(r.counts[row] for r in reports.values())) for row in _ROWS)]
    sys.stdout.writelines("{:<50}{:>8}{:>12}\n".format(*row) for row in table)
    return "\n".join(f"{name}: {one}" for name in reports for one in reports[name].faults) or None


if __name__ == "__main__":
    sys.exit(main())
