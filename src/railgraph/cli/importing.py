"""Imports the module that a target names, by its file or by its name."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from railgraph.core.errors import ConfigError
from railgraph.core.names import suggest

_FORMS = "A target is file.py[:name], module[:name], or a .yaml, .yml or .json spec file."
_ONCE = ContextVar("railgraph_importing_once", default=False)


@contextlib.contextmanager
def importing_once() -> Iterator[None]:
    """A file that is named twice within it gives one module, and so one set of classes."""
    token = _ONCE.set(True)
    try:
        yield
    finally:
        _ONCE.reset(token)


def split_target(target: str) -> tuple[str, str | None]:
    place, colon, name = target.rpartition(":")
    return (place, name) if colon and name.isidentifier() else (target, None)


def import_target(place: str) -> ModuleType:
    _search(Path.cwd())
    path = Path(place).expanduser()
    if path.suffix == ".py":
        if not path.is_file():
            beside = sorted(str(other) for other in path.parent.glob("*.py"))
            hint = suggest(place, beside, "its folder has") if beside else ""
            raise ConfigError(f"there is no file {place}{hint and ': '}{hint}")
        return _import_file(path.resolve())
    if (path / "pipeline.py").is_file() and not (path / "__init__.py").is_file():
        raise ConfigError(f"{place} is a folder: did you mean {path / 'pipeline.py'}?")
    if all(part.isidentifier() for part in place.split(".")):
        try:
            return importlib.import_module(place)
        except ModuleNotFoundError as error:
            if not f"{place}.".startswith(f"{error.name}."):  # one that the module itself imports
                raise
    raise ConfigError(f"`{place}` is no Python file, and no module that can be found. {_FORMS}")


def _import_file(file: Path) -> ModuleType:
    root = file.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    _search(root)
    if root != file.parent and "." not in file.stem:
        # Last, because a package's `types.py` or `email.py` is not meant to hide the library's.
        sys.path.append(str(file.parent))
        parts = file.relative_to(root).with_suffix("").parts
        if _is_free(parts[0], root / parts[0] / "__init__.py"):
            return importlib.import_module(".".join(parts).removesuffix(".__init__"))
    name = file.stem.replace(".", "_")
    while not _is_free(name, file):
        name += "_"
    if _ONCE.get() and name in sys.modules:
        return sys.modules[name]
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # As `python file.py` does: cached bytecode would miss an edit made within the same second.
    exec(loader.source_to_code(file.read_bytes(), str(file)), vars(module))
    return module


def _is_free(name: str, file: Path) -> bool:
    """Whether the file can have this name without displacing a module that is in use."""
    return name not in sys.modules or getattr(sys.modules[name], "__file__", None) == str(file)


def _search(folder: Path) -> None:
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
