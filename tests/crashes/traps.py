"""Counts the places that a process passes, and does something to it at one of them."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa
from crashes.processes import until

ANYWHERE = "anywhere"


def die(shop):
    os.kill(os.getpid(), signal.SIGKILL)


def hold(shop):
    """Until the test notes "go"."""
    shop.note("held")
    until(lambda: shop.noted("go"))


@dataclass(frozen=True)
class Trap:
    place: str
    nth: int = 1
    action: Callable = die


class Places:
    def __init__(self, shop, trap):
        self._shop, self._trap = shop, trap
        self.passed = Counter()
        self.still = threading.Condition()
        """While this is held, no thread takes a connection or passes a place."""
        self.connections = 0

    def reach(self, place):
        with self.still:
            self.passed.update([place, ANYWHERE])
            trap = self._trap
            if trap is None or self.passed[trap.place] < trap.nth:
                return
            self._trap = None
        trap.action(self._shop)

    def watch_the_database(self):
        """For the rest of this process's life."""

        @sa.event.listens_for(sa.Engine, "after_cursor_execute")
        def executed(connection, cursor, statement, *details):
            if (verb := statement.split()[0]) in ("CREATE", "INSERT", "UPDATE", "WITH"):
                connection.info["kind"] = "commit"
            if verb == "CREATE":
                self.reach("within the migration")
            elif "INSERT INTO railgraph_journal" in statement:
                self.reach("within a write to the journal")

        @sa.event.listens_for(sa.Engine, "commit")
        def committing(connection):
            self.reach(f"before a {connection.info.setdefault('kind', 'read ends')}")

        @sa.event.listens_for(sa.Pool, "checkout")
        def taken(*details):
            with self.still:
                self.connections += 1

        @sa.event.listens_for(sa.Pool, "checkin")
        def returned(connection, record):
            with self.still:
                self.connections -= 1
                self.still.notify_all()
            if kind := record.info.pop("kind", None):
                self.reach(f"after a {kind}")
