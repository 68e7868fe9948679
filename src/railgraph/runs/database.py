"""A SQLite file or a PostgreSQL database: connecting, transactions, and what goes wrong."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import random
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy import exc

from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError, StorageError
from railgraph.core.secrets import redact
from railgraph.runs import upgrading
from railgraph.runs.shelter import sheltered
from railgraph.runs.tables import VERSION_TABLE

T = TypeVar("T")

PATIENCE = 30.0
"""Seconds for which a transaction is tried again, while a server restarts or a file is locked."""

_PASSING_STATES = ("08", "57P0", "40001", "40P01", "25P03", "53300")
_MISTYPED_URL = re.compile(r"^postgres(ql)?(\+\w+)?:|(^|\s)(host|dbname|password)=")
_jitter = random.Random()  # the module's own generator may have been seeded by the user
_upgrading = threading.Lock()  # Alembic keeps its context in a global


class Database:
    """Nothing is opened or made before the first transaction. `lease` is in seconds."""

    def __init__(self, target: str | os.PathLike[str], lease: float = 15.0) -> None:
        self.lease = lease
        self._url = _url_of(target)
        self.is_sqlite = self._url.drivername == "sqlite"
        self.file = Path(self._url.database or "") if self.is_sqlite else None
        url = self._url
        bare = sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database)
        self.name = str(self.file or bare)
        """What a user would write for it, less a password."""
        self._engines: dict[int, tuple[sa.Engine, contextlib.AbstractContextManager[Any]]] = {}
        self._opening = threading.Lock()

    @property
    def now(self) -> sa.ColumnElement[float]:
        return self.clock(self.is_sqlite)

    @staticmethod
    def clock(is_sqlite: bool) -> sa.ColumnElement[float]:
        """The database's own clock, on which all its clients agree."""
        if is_sqlite:
            return sa.literal_column("((julianday('now') - 2440587.5) * 86400.0)", sa.Double)
        return sa.literal_column("date_part('epoch', clock_timestamp())", sa.Double)

    @property
    def address(self) -> str:
        """What `db=` takes for it, with any password."""
        return str(self.file or self._url.render_as_string(hide_password=False))

    def is_set_up(self) -> bool:
        """Whether it has railgraph's tables. Any transaction would make them."""
        if self.file is not None and not self.file.exists():
            return False
        engine = sa.create_engine(self._url, connect_args=self._options(), poolclass=sa.NullPool)
        return self._patiently(lambda: sa.inspect(engine).has_table(VERSION_TABLE), PATIENCE)

    def read(self, work: Callable[[sa.Connection], T], *, is_patient: bool = True) -> T:
        seconds = PATIENCE if is_patient else 0
        return self._patiently(lambda: _transact(self._opened()[0], work, "BEGIN"), seconds)

    def write(self, work: Callable[[sa.Connection], T], *, is_patient: bool = True) -> T:
        """`work` may be run again after its commit was sent, so that must do no harm."""

        def attempt() -> T:
            engine, turn = self._opened()
            with turn:
                return _transact(engine, work, "BEGIN IMMEDIATE")

        return self._patiently(attempt, PATIENCE if is_patient else 0)

    def _opened(self) -> tuple[sa.Engine, contextlib.AbstractContextManager[Any]]:
        pid = os.getpid()  # a forked child must not use its parent's connections
        if pid not in self._engines:
            with self._opening:
                if pid not in self._engines:
                    # Threads queue here, and not in SQLite, where they would sleep and poll.
                    turn = threading.Lock() if self.is_sqlite else contextlib.nullcontext()
                    self._engines[pid] = self._open(), turn
        return self._engines[pid]

    def _options(self) -> dict[str, Any]:
        if self.is_sqlite:
            return {"timeout": PATIENCE, "isolation_level": None}
        return {} if "connect_timeout" in self._url.query else {"connect_timeout": 10}

    def _open(self) -> sa.Engine:
        if self.file is not None:
            _make_way_for(self.file)
            setting = "PRAGMA synchronous = FULL"
        else:
            # An owner that is frozen within a transaction must not keep its run's row locked.
            setting = f"SET idle_in_transaction_session_timeout = {int(self.lease * 1000)}"
            setting += f"; SET lock_timeout = {int((self.lease + PATIENCE) * 1000)}"
        engine = sa.create_engine(self._url, connect_args=self._options(), pool_timeout=3600)

        @sa.event.listens_for(engine, "connect")
        def prepare(connection: Any, _: object) -> None:
            connection.execute(setting)
            connection.commit()

        if not self.is_sqlite:
            sa.event.listen(engine, "do_executemany", _one_by_one)
        try:
            self._make_current(engine)
        except BaseException:
            engine.dispose()
            raise
        weakref.finalize(self, _dispose, engine, os.getpid())
        return engine

    def _make_current(self, engine: sa.Engine) -> None:
        is_current = _transact(engine, lambda c: upgrading.is_current(c, self.name), "BEGIN")
        if self.is_sqlite:
            _transact(engine, lambda _: None, "PRAGMA journal_mode = WAL")
        if not is_current:
            with _upgrading:
                _transact(engine, lambda c: upgrading.upgrade(c, self.name), "BEGIN IMMEDIATE")

    def _patiently(self, attempt: Callable[[], T], seconds: float) -> T:
        deadline, wait = time.monotonic() + seconds, 0.02
        while True:
            try:
                return sheltered(attempt)
            except (exc.SQLAlchemyError, OSError) as error:
                cause = getattr(error, "orig", None) or error
                if time.monotonic() >= deadline or not self._may_pass(cause):
                    secrets = [self._url.password or "", str(self._url.query.get("password", ""))]
                    reason = redact(" ".join(str(cause).split()), secrets)
                    break
            time.sleep(wait * _jitter.uniform(0.5, 1))
            wait = min(2 * wait, 1.0)
        if "disk I/O error" in reason:
            reason += " (is the disk full?)"
        elif "database is locked" in reason or "lock timeout" in reason:
            reason += " (is a process that writes to it suspended?)"
        raise StorageError(f"the run database {self.name} cannot be used: {reason}")

    def _may_pass(self, cause: BaseException) -> bool:
        if self.is_sqlite:
            return str(getattr(cause, "sqlite_errorname", "")).startswith("SQLITE_BUSY")
        if (state := getattr(cause, "sqlstate", None)) is not None:
            return bool(state.startswith(_PASSING_STATES))
        # A server that was never reached is more likely misnamed than restarting.
        is_lost = any(cls.__name__ == "OperationalError" for cls in type(cause).__mro__)
        return is_lost and bool(self._engines)


def _transact(engine: sa.Engine, work: Callable[[sa.Connection], T], sqlite_begin: str) -> T:
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            # A writer takes its lock at once: one that began by reading could not wait for it.
            connection.exec_driver_sql(sqlite_begin)
        return work(connection)


def _one_by_one(cursor: Any, statement: str, rows: Iterable[Any], _: object) -> bool:
    """PostgreSQL never counts a client as idle that was frozen within one of psycopg's batches."""
    for row in rows:
        cursor.execute(statement, row)
    return True


def _make_way_for(file: Path) -> None:
    if file.is_dir():
        raise OSError(f"it is a directory; name a file, such as {file / 'runs.db'}")
    if not (nearest := next(one for one in file.parents if one.exists())).is_dir():
        raise OSError(f"{nearest} is not a directory")
    file.parent.mkdir(parents=True, exist_ok=True)


def _dispose(engine: sa.Engine, pid: int) -> None:
    engine.dispose(close=pid == os.getpid())


def _url_of(target: object) -> sa.URL:
    forms = 'db= takes the path of a SQLite file, or "postgresql://user@host/name"'
    text = os.fspath(target) if isinstance(target, str | os.PathLike) else None
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise ConfigError(f"{forms}, not {brief(target)}")
    scheme, is_url, rest = text.partition("://")
    if is_url and scheme in ("postgresql", "postgres", "postgresql+psycopg"):
        if importlib.util.find_spec("psycopg") is None:
            command = '`pip install ".[postgres]"` in a checkout of railgraph'
            raise ConfigError(f"PostgreSQL needs the package `psycopg`; run {command}.")
        if rest.count("@") > 1:  # the rest of a password would be taken for the host, and shown
            raise ConfigError(f"{forms}; write an @ within a name or a password as %40")
        try:
            return sa.make_url(f"postgresql+psycopg://{rest}")
        except (exc.ArgumentError, ValueError):
            raise ConfigError(f"{forms}; this URL cannot be read") from None
    if is_url and scheme != "sqlite":
        raise ConfigError(f"{forms}, not a `{scheme}` URL")
    if not is_url and _MISTYPED_URL.search(text):  # a file would be named after its password
        raise ConfigError(f"{forms}; this looks like a server's address, but it is no such URL")
    path = rest.removeprefix("/") if is_url else text
    if path in ("", ":memory:"):
        raise ConfigError(f"{forms}. A run with no db= can pause and resume in memory.")
    return sa.URL.create("sqlite", database=str(Path(path).expanduser().absolute()))
