"""Describes a class so that it can be found again, and finds it without importing anything."""

from __future__ import annotations

import collections.abc
import contextlib
import functools
import re
import sys
import threading
import types
import typing
import uuid
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from railgraph.core import hints
from railgraph.core.codec.errors import RefusedError
from railgraph.core.codec.layouts import Layouts, namespace
from railgraph.core.hints import Hint, Namespace

Entry = dict[str, Any]

_SPECIAL: dict[str, Any] = {"None": hints.NoneType, "Any": Any, "...": ..., "Union": typing.Union}
_SPECIAL |= {name: getattr(collections.abc, name) for name in ("Sequence", "Mapping", "Iterable")}

_local: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_tokens: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()


class Declared:
    """The classes that a pipeline's types lead to, in an order that every process agrees on."""

    def __init__(self, declared: Iterable[tuple[Hint, Namespace]]) -> None:
        self._source = declared
        self._reading = threading.Lock()

    @functools.cached_property
    def classes(self) -> dict[type, str]:
        found: dict[type, str] = {}
        with self._reading:  # the source may be a generator
            self._source = [*self._source]
            pending = self._source[::-1]
        while pending:
            hint, names = pending.pop()
            for part in hints.walk(hint, names):
                listed = typing.get_args(part) if hints.get_origin(part) is Literal else ()
                for cls in (part, hints.split(part)[0], *map(type, listed)):
                    if isinstance(cls, type) and cls not in found:
                        found[cls] = name_of(cls)
                        pending += ((one, names) for one in _inside(cls, names))
        return {cls: name for cls, name in found.items() if not _is_standard(cls)}

    @functools.cached_property
    def unique(self) -> dict[type, str]:
        """Those that their name alone leads back to."""
        counts = collections.Counter(self.classes.values())
        special = _SPECIAL.values()
        return {c: n for c, n in self.classes.items() if counts[n] == 1 and c not in special}

    def named(self, name: str) -> list[type]:
        return [cls for cls, its in self.classes.items() if its == name]

    def heirs(self, name: str) -> list[type]:
        found: set[type] = set()
        pending = [*self.classes]
        while pending:
            heirs: list[type] = type.__subclasses__(pending.pop())
            for heir in heirs:
                if heir not in found and heir not in self.classes:
                    found.add(heir)
                    pending.append(heir)
        return [cls for cls in found if name_of(cls) == name]


@dataclass(frozen=True, slots=True)
class Classes:
    declared: Declared
    layouts: Layouts
    known: Mapping[str, object]

    def describe(self, hint: Hint) -> Entry:
        """The most portable description that leads back to this very class."""
        name = self.declared.unique.get(hint) if isinstance(hint, type) else None
        if name and self.layouts.is_data(hint):
            return {"name": name}
        with contextlib.suppress(RefusedError):
            for entry in self._descriptions(hint):
                with contextlib.suppress(RefusedError, TypeError):
                    if self.find(entry) == hint:
                        return entry
        raise RefusedError(f"`{hints.show(hint)}`, a type that could not be found again")

    def find(self, entry: Entry) -> Hint:
        if "special" in entry:
            return _SPECIAL[entry["special"]]
        if "literal" in entry:
            return Literal[tuple(entry["literal"])]
        if "origin" in entry:
            return _applied(self.find(entry["origin"]), tuple(map(self.find, entry["of"])))
        found = [c for c in self._candidates(entry) if issubclass(type(c), type)]
        if len(found) != 1 or not self.layouts.is_data(found[0]):
            where = f" of `{entry['module']}`" if "module" in entry else ""
            why = "is not imported, no longer exists or is not plain data"
            why = "is the name of several classes" if len(found) > 1 else why
            raise RefusedError(f"`{entry['name']}`{where}, which {why}")
        return found[0]

    def _descriptions(self, hint: Hint) -> Iterator[Entry]:
        yield from ({"special": name} for name, held in _SPECIAL.items() if held is hint)
        origin, arguments = hints.split(hint)
        if origin is Literal:
            if all(type(one) in (str, int, bool, hints.NoneType) for one in arguments):
                yield {"literal": [*arguments]}
            return
        is_class = isinstance(hint, type)
        if is_class and (name := self.declared.classes.get(hint)):
            yield {"name": name}
            yield {"name": name, **address_of(hint)}
            yield {"name": name, "nth": self.declared.named(name).index(hint)}
        if arguments:
            with contextlib.suppress(RefusedError):
                origin = typing.Union if origin is types.UnionType else origin
                yield {"origin": self.describe(origin), "of": [*map(self.describe, arguments)]}
        if not is_class:
            return
        named, address = {"name": name_of(hint)}, address_of(hint)
        is_global = loaded(address) == [hint]
        local = {} if is_global else {"local": _token(hint)}
        if any(base in self.declared.classes for base in hint.__mro__):
            if self.declared.heirs(named["name"]) == [hint]:
                yield {**named, "heir": True, **local}
            yield {**named, "heir": True, **address, **local}
        yield {**named, **address, "loaded": True}
        yield from ({**named, "known": key} for key, held in self.known.items() if held is hint)
        yield {**named, **address, "loaded": True, **local}

    def _candidates(self, entry: Entry) -> list[Any]:
        if (local := _local.get(entry.get("local", ""))) is not None:
            return [local]
        if "known" in entry:
            return [self.known.get(entry["known"])]
        if "loaded" in entry and "local" not in entry:
            return loaded(entry)
        found = [] if "heir" in entry else self.declared.named(entry["name"])
        found = found or self.declared.heirs(entry["name"])
        if "nth" in entry:
            return found[entry["nth"] :][:1]
        if "module" not in entry:
            return found
        modules = _modules(entry)
        return [c for c in found if c.__qualname__ == entry["path"] and c.__module__ in modules]


def name_of(cls: type) -> str:
    """Without modules, functions or addresses, which a generic model's arguments bring along."""
    own = cls.__qualname__ if "[" not in cls.__name__ else cls.__name__
    return re.sub(r"[\w.<>]*<locals>\.|(?<=[\[ ])[\w.]+\.| at 0x\w+", "", own)


def _is_standard(cls: type) -> bool:
    """Such a class is found in its module, and its subclasses are not the pipeline's."""
    return cls is BaseModel or (
        cls.__module__.partition(".")[0] in sys.stdlib_module_names
        and loaded(address_of(cls)) == [cls]
    )


def _inside(cls: type, names: Namespace) -> Iterator[Hint]:
    if issubclass(cls, BaseModel):
        yield from hints.split(cls)[1]
        for field in hints.fields(cls).values():
            with contextlib.suppress(NameError, TypeError):  # a model that is not fully defined
                scope = dict(namespace(sys.modules.get(cls.__module__)))
                field = field if cls.__pydantic_complete__ else hints.evaluate(field, scope, names)
            yield field


def _applied(origin: Any, arguments: tuple[Hint, ...]) -> Hint:
    if origin is typing.Union or hints.is_subclass(origin, typing.Generic):
        return origin[arguments]
    return hints.generic(origin, *arguments)


def _token(cls: type) -> str:
    token = _tokens.setdefault(cls, uuid.uuid4().hex)
    _local[token] = cls
    return token


def _script() -> str:
    """The name under which `__main__` would be imported, less its package."""
    file = namespace(sys.modules.get("__main__")).get("__file__")
    return Path(file).stem if file else "__main__"


def address_of(cls: Any) -> Entry:
    if cls.__module__ == "__main__":
        return {"module": _script(), "path": cls.__qualname__, "script": True}
    return {"module": cls.__module__, "path": cls.__qualname__}


def _modules(entry: Entry) -> list[str]:
    module = entry["module"]
    main = ["__main__"] if module.rpartition(".")[2] == _script() else []
    if "script" not in entry:
        return [module] if module in sys.modules else [module, *main]
    return main or [name for name in [*sys.modules] if name.rpartition(".")[2] == module]


def loaded(entry: Entry) -> list[Any]:
    found: dict[int, Any] = {}
    for module in _modules(entry):
        held = sys.modules.get(module)
        for part in entry["path"].split("."):
            held = namespace(held).get(part)
        found |= {} if held is None else {id(held): held}
    return [*found.values()]
