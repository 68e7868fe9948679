"""Keeps embeddings on disk. Whatever goes wrong here is only a miss."""

from __future__ import annotations

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, seal BLOB)"
_SELECT = "SELECT CAST(vector AS BLOB), CAST(seal AS BLOB) FROM vectors WHERE key = ?"


def path() -> Path:
    if folder := os.environ.get("RAILGRAPH_CACHE_DIR"):
        return Path(folder).expanduser() / "embeddings.db"
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(caches, "railgraph", "embeddings.db")


def read(model: str, texts: Iterable[str]) -> dict[str, bytes]:
    found = {}
    with suppress(OSError, RuntimeError, sqlite3.Error), _database() as database:
        for text in texts:
            key = _key(model, text)
            vector, seal = database.execute(_SELECT, [key]).fetchone() or (None, None)
            # SQLite does not notice a damaged value.
            if vector and seal == _digest(key + vector):
                found[text] = vector
    return found


def write(model: str, vectors: Mapping[str, bytes]) -> None:
    keyed = {_key(model, text): vector for text, vector in vectors.items()}
    rows = [(key, vector, _digest(key + vector)) for key, vector in keyed.items()]
    with suppress(OSError, RuntimeError, sqlite3.Error), _database() as database, database:
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    file = path()  # a RuntimeError where there is no home folder
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file, timeout=2)) as database:
            database.execute(_TABLE)
            yield database
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            file.unlink()  # the next write starts afresh
        raise


def _key(model: str, text: str) -> bytes:
    return _digest(f"{model}\0{text}".encode(errors="surrogatepass"))


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
