"""Tells the user's own files from those of Python and its packages."""

import functools
import sys
import sysconfig
from pathlib import Path

_OURS = Path(__file__).parent.parent
_INSTALLED = tuple(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))


@functools.lru_cache(maxsize=1024)
def is_ours(file: str) -> bool:
    return Path(file).is_relative_to(_OURS)


@functools.lru_cache(maxsize=1024)
def is_users(file: str) -> bool:
    return not is_ours(file) and not any(map(Path(file).is_relative_to, _INSTALLED))


def is_users_class(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None)
    return is_users(file) if file else cls.__module__ not in sys.builtin_module_names


def package_of(module: str) -> str:
    return module.partition(".")[0]
