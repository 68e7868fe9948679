"""Which run database a command uses."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from railgraph.cli.failures import UsageError
from railgraph.core.errors import ConfigError
from railgraph.core.settings import Settings
from railgraph.runs.database import Database

FOLDER = ".railgraph"


@dataclass(frozen=True, slots=True, repr=False)
class Location:
    """`text` is what `db=` takes, so it may hold a password."""

    text: str
    is_default: bool = False


def locate(given: str | None, here: Path, home: Path | None = None) -> Location:
    """`given` is `--db`, `here` the working folder, and `home` the folder of the target."""
    if given is not None:
        return _checked(given, here, "--db", UsageError)
    if named := os.environ.get("RAILGRAPH_DB"):
        return _checked(named, here, "RAILGRAPH_DB", ConfigError)
    settings, file = Settings.found(home or here, here)
    if settings.db is not None and file is not None:
        return _checked(settings.db, file.parent, f"{file}: `db`", ConfigError)
    return Location(str(here / FOLDER / "runs.db"), is_default=True)


def shown(db: Database) -> str:
    if db.file is not None and db.file.is_relative_to(Path.cwd()):
        return str(db.file.relative_to(Path.cwd()))
    return db.name


def _checked(text: str, base: Path, source: str, error: type[ConfigError]) -> Location:
    try:
        file = Database(text).file
    except ConfigError as refusal:
        problem = str(refusal).removeprefix("db= ").partition(" A run with no db=")[0]
        raise error(f"{source} {problem}" if problem.startswith("takes") else problem) from None
    if file is None:
        return Location(text)
    file = base / Path(text.removeprefix("sqlite:///")).expanduser()
    if file.is_dir():
        raise error(f"{source} names the folder {text}; name a file, such as {file / 'runs.db'}")
    return Location(str(file))
