"""A PostgreSQL server of the tests' own, on 127.0.0.1."""

import contextlib
import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

# Debian keeps the server's programs off the PATH.
_PLACES = os.pathsep.join([os.environ.get("PATH", ""), *glob.glob("/usr/lib/postgresql/*/bin")])
PG_CTL = shutil.which("pg_ctl", path=_PLACES)
MISSING = "PostgreSQL is not installed: there is no pg_ctl"


class Postgres:
    def __init__(self, *, syncs=False):
        self._syncs = syncs

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="railgraph-pg-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._names = (f"runs_{number}" for number in itertools.count())
        self._control("initdb", "-o", "--no-sync -A trust -U tests -E UTF8 --locale=C")
        self.start()
        return self

    def __exit__(self, *details):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        # Without fsync (-F) it still survives its own crash, though not the machine's.
        options = f"{'' if self._syncs else '-F'} -p {self.port} -h 127.0.0.1 -k {self._folder}"
        self._control("start", "-w", "-l", self._folder / "log", "-o", options)

    def stop(self, mode="immediate"):
        self._control("stop", "-w", "-m", mode)

    @contextlib.contextmanager
    def stopped(self, mode):
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    def fresh(self):
        """The URL of a new, empty database."""
        import psycopg

        name = next(self._names)
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://tests@127.0.0.1:{self.port}/{name}"

    def _control(self, action, *options):
        command = [PG_CTL, action, "-D", self._folder / "data", *options]
        ended = subprocess.run(
            command, user=self._user, cwd=self._folder, capture_output=True, text=True, timeout=60
        )
        assert ended.returncode == 0, ended.stderr


def wipe(url):
    """Much quicker than making another database."""
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


def rows_of(url):
    """Every row of every table, with the transaction that wrote it."""
    import psycopg

    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {
            name: sorted(connection.execute(f"SELECT xmin::text, t::text FROM {name} AS t"))
            for [name] in tables.fetchall()
        }
