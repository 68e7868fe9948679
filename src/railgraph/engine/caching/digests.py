"""A hash of values and code that every process agrees on, and that misses no change in them.

Where it errs, it tells equal things apart. What it cannot see into is an `UnkeyableError`.
"""

from __future__ import annotations

import copyreg
import enum
import functools
import hashlib
import sys
import threading
import types
import typing
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from railgraph.core import hints
from railgraph.core.codec.classes import name_of
from railgraph.core.codec.layouts import is_users_module, namespace
from railgraph.core.handles import Handle
from railgraph.core.libraries import is_users, package_of
from railgraph.engine.caching.reaching import cells_of, reached

_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_MEMOISED = type(functools.cache(len))
_DYNAMIC = {
    "builtins": ("eval", "exec", "globals", "__import__"),
    "importlib": ("import_module",),
    "langgraph": ("get_config", "get_runtime", "get_store", "interrupt"),
    "langchain_core": ("ensure_config",),
}
"""Functions through which code reaches what it does not name."""
_DERIVED = ("__pydantic_", "__dataclass_", "_abc_", "__get_pydantic_core_schema__")
_INCIDENTAL = frozenset(
    {"__module__", "__doc__", "__dict__", "__weakref__", "__signature__", "__slotnames__"}
    | {"__firstlineno__", "__annotations__", "__orig_bases__", "__parameters__", "__class_vars__"}
    | {"_value2member_map_", "__subclasshook__", "__static_attributes__", "__classdictcell__"}
    | {"__annotate_func__", "__annotations_cache__"}
)
"""What says where a class was written, or appears in it as it is used."""


class UnkeyableError(Exception):
    """Says what a key cannot stand for."""


def digest(value: object, packages: Iterable[str] = ()) -> str:
    """The code of `packages` is followed as the user's own is, though they are installed."""
    try:
        return _Hasher(frozenset(packages) - sys.stdlib_module_names).of(value).hex()
    except UnkeyableError:
        raise
    except RecursionError:
        raise UnkeyableError("a value that is nested too deeply") from None
    except Exception as error:  # such as a dict that another thread is changing
        raise UnkeyableError(f"a value that raised {type(error).__name__} when read") from error


class _Hasher:
    def __init__(self, packages: frozenset[str]) -> None:
        self._packages = packages
        self._open: dict[int, int] = {}
        self._done: dict[int, tuple[object, bytes]] = {}

    def of(self, value: Any) -> bytes:
        cls = type(value)
        if cls is str:
            return _hash(b"s", value.encode(errors="surrogatepass"))
        if cls is bytes:
            return _hash(b"b", value)
        if cls is int:
            return _hash(b"i", hex(value).encode())
        if cls in (bool, float, complex, types.NoneType, types.EllipsisType):
            return _hash(b"r", repr(value).encode())
        if (key := id(value)) in self._done:
            return self._done[key][1]
        if key in self._open:
            return _hash(b"^", b"%d" % (len(self._open) - self._open[key]))
        self._open[key] = len(self._open)
        if cls in (set, frozenset):
            parts = [self.of(cls.__name__), *sorted(map(self.of, value))]
        else:
            parts = [*map(self.of, self._parts(value))]
        del self._open[key]
        self._done[key] = value, _hash(b"(", b"".join(parts))  # the value keeps its id taken
        return self._done[key][1]

    def _parts(self, value: Any) -> Iterable[object]:
        cls = type(value)
        if cls in (list, tuple):
            return cls.__name__, *value
        if cls in (dict, types.MappingProxyType):
            return "dict", *value, *value.values()
        if origin := hints.get_origin(value):
            return "hint", origin, *typing.get_args(value)
        match value:
            case type():
                return self._class(value)
            case types.FunctionType():
                return self._function(value)
            case types.CodeType():
                return _code(value)
            case types.ModuleType() if self._is_own(value):
                return "module", {k: v for k, v in vars(value).items() if not k.startswith("__")}
            case types.ModuleType():
                return _published(value.__name__, "")
            case types.MethodType():
                return "method", value.__func__, value.__self__
            case staticmethod() | classmethod():
                return cls.__name__, value.__func__
            case property():
                return "property", value.fget, value.fset
            case functools.cached_property():
                return "property", value.func
            case enum.Enum():
                return "member", cls, value._name_, value._value_
            case typing.ForwardRef():
                return "hint", value.__forward_arg__, getattr(value, "__extra_names__", None)
            case FieldInfo():
                names = (name for name in FieldInfo.__slots__ if not name.startswith("_"))
                return "field", *(getattr(value, name, None) for name in names)
            case Iterator():
                raise UnkeyableError(f"a `{cls.__name__}`, which can be read only once")
        if cls is _MEMOISED or (isinstance(value, Handle) and hasattr(value, "__wrapped__")):
            return "wrapper", value.__wrapped__
        if cls.__name__ == "TypeAliasType":
            return "hint", value.__value__
        if cls.__name__ == "PydanticRecursiveRef":  # it names a class around it, by its address
            return ("hint",)
        return ("lock",) if cls in _LOCKS else self._state(value)

    def _state(self, value: Any) -> Iterable[object]:
        """What pickle would take of it."""
        cls = type(value)
        if isinstance(value, BaseModel):  # less what a library works out on first use
            held = {k: v for k, v in vars(value).items() if not self._is_memo(cls, k)}
            rest = value.model_fields_set, value.model_extra, value.__pydantic_private__
            return "model", cls, held, *rest
        try:
            reduce = copyreg.dispatch_table.get(cls)
            made: Any = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            raise UnkeyableError(f"a `{name_of(cls)}`, whose state cannot be read") from None
        if isinstance(made, str):
            return _published(getattr(value, "__module__", None) or cls.__module__, made)
        parts = [[*one] if isinstance(one, Iterator) else one for one in made]
        # A `__getstate__` of the user's may leave out just what tells two of them apart.
        is_own = is_users_module(cls.__module__, self._packages)
        return "object", cls, *parts, object.__getstate__(value) if is_own else None

    def _function(self, function: types.FunctionType) -> Iterator[object]:
        code, module = function.__code__, function.__globals__.get("__name__") or ""
        is_frozen = code.co_filename.startswith("<frozen ")
        if package_of(module) in self._packages or (is_users(code.co_filename) and not is_frozen):
            if "thread_id" in code.co_consts and "configurable" in code.co_consts:
                raise UnkeyableError(f"`{code.co_name}`, which reads the run's `thread_id`")
            yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
            for name, held in reached(function, self._is_own):
                try:
                    yield name, self.of(held)
                except UnkeyableError as error:
                    raise UnkeyableError(f"`{name}` in `{code.co_name}`: {error}") from None
        else:  # a decorator's wrapper has the user's function in its closure
            yield from (*_published(module, code.co_qualname), code, cells_of(function))

    def _class(self, cls: type) -> Iterator[object]:
        if not is_users_module(cls.__module__, self._packages):
            yield from _published(cls.__module__, name_of(cls))
            return
        yield from ("class", name_of(cls), cls.__bases__, hints.annotations_of(cls) or None)
        for name, held in sorted(vars(cls).items()):
            if name not in _INCIDENTAL and not name.startswith(_DERIVED):
                yield name, held
        if issubclass(cls, BaseModel):
            yield cls.__pydantic_fields__
            for kind in cls.__pydantic_decorators__.__dataclass_fields__:
                found = getattr(cls.__pydantic_decorators__, kind)
                yield {name: one.info for name, one in found.items()}

    def _is_memo(self, cls: type, name: str) -> bool:
        found = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
        if not isinstance(found, functools.cached_property):
            return False
        return not is_users_module(found.func.__module__, self._packages)

    def _is_own(self, module: types.ModuleType) -> bool:
        return is_users_module(module.__name__, self._packages)


def _code(code: types.CodeType) -> Iterable[object]:
    """Without its file and lines, so that it can be moved, and have its comments edited."""
    takes = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    body = code.co_code, code.co_consts, code.co_exceptiontable
    return "code", sys.implementation.cache_tag, takes, names, body


def _published(module: str, name: str) -> Iterable[object]:
    """Something of a library's, which changes only with its version."""
    package = package_of(module)
    if name in _DYNAMIC.get(package, ()):
        raise UnkeyableError(f"`{name}`, through which it could read anything")
    return "library", module, name, str(namespace(sys.modules.get(package)).get("__version__"))


def _hash(tag: bytes, data: bytes) -> bytes:
    return hashlib.blake2b(tag + data, digest_size=20).digest()
