"""Turns a flow's variables into bytes and back, with their types and what they share.

Reading imports nothing, and builds only data: the standard containers and values, records, enums,
exceptions, and the classes of the user's own code.
"""

from __future__ import annotations

import collections
import enum
import functools
import gc
import io
import itertools
import pickle
import sys
import types
import weakref
import zoneinfo
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from railgraph.core import hints
from railgraph.core.libraries import is_users, package_of

_VALUES = {
    "builtins": "bool bytearray bytes complex dict enumerate filter float frozenset int iter list "
    "map object range reversed set slice str tuple zip abs len max min round sorted sum",
    "collections": "ChainMap Counter OrderedDict defaultdict deque",
    "_collections": "_deque_iterator _deque_reverse_iterator",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "itertools": "accumulate chain combinations count cycle islice pairwise permutations product "
    "repeat zip_longest",
    "numpy": "dtype ndarray _frombuffer _reconstruct scalar",
    "pathlib": "Path PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "pydantic": "AnyHttpUrl AnyUrl HttpUrl SecretStr",
    "pydantic_core": "TzInfo Url",
    "random": "Random",
    "re": "_compile",
    "types": "SimpleNamespace",
    "uuid": "SafeUUID UUID",
    "zoneinfo": "ZoneInfo",
}
_REFUSALS = (pickle.PickleError, TypeError, AttributeError, ValueError, RuntimeError)
_VIEWS = {type(getattr({}, name)()): name for name in ("keys", "values", "items")}
_DICT_ITERATORS = {type(iter(getattr({}, name)())): name for name in _VIEWS.values()}
_AT_HAND = ("builtins", "json", "pydantic_core", "railgraph")
_Named = type | types.FunctionType | types.BuiltinFunctionType

_local_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


class UnstorableError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Pickling:
    """`known` objects exist in every process that compiles the flow, and are stored by name."""

    known: Mapping[str, object]
    packages: Set[str]

    def dumps(self, value: object, cells: Mapping[str, types.CellType] = {}) -> bytes:
        """Those of the `cells` that the value holds, as a closure does, keep their names."""
        writer = _Writer(stream := io.BytesIO(), self)
        try:
            writer.dump(value)
            writer.dump({name: cell for name, cell in cells.items() if id(cell) in writer.cells})
        except _REFUSALS as error:
            raise UnstorableError(str(error)) from None
        return stream.getvalue()

    def loads(self, data: bytes) -> tuple[Any, dict[str, types.CellType]]:
        reader = _Reader(data, self)
        return reader.load(), reader.load()

    def can_store(self, value: object) -> bool:
        try:
            return bool(self.dumps(value))
        except UnstorableError:
            return False

    def trace(self, value: object) -> bytes:
        """Bytes that are the same for as long as the value is; none if it cannot be stored."""
        writer = _Writer(stream := io.BytesIO(), self)
        writer.fast = True  # or they would depend on how often each object is referred to
        try:
            writer.dump(value)
        except _REFUSALS:
            return b""
        return stream.getvalue()

    def allows(self, named: Any) -> bool:
        module = getattr(named, "__module__", None) or ""
        if named.__name__ in _VALUES.get(package_of(module), "").split() or named in _MAKERS:
            return True
        if hints.is_subclass(named, BaseException | enum.Enum) or hints.is_record(named):
            return True
        return self._is_users(module)

    def is_at_hand(self, cls: type) -> bool:
        return package_of(cls.__module__) in _AT_HAND or self._is_users(cls.__module__)

    def _is_users(self, module: str) -> bool:
        file = getattr(sys.modules.get(module), "__file__", None)
        return package_of(module) in self.packages or (file is not None and is_users(file))


def name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


class _Writer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, pickling: Pickling) -> None:
        super().__init__(stream, protocol=5)
        self._pickling = pickling
        self.cells: set[int] = set()
        self._names = {_identity(held): name for name, held in pickling.known.items()}

    def persistent_id(self, obj: Any) -> str | None:
        if (name := self._names.get(_identity(obj))) is not None:
            return name
        if isinstance(obj, type) and self._pickling.allows(obj) and _find(name_of(obj)) is not obj:
            _local_classes[name_of(obj)] = obj
            return name_of(obj)
        return None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, types.CellType):
            self.cells.add(id(obj))
            return _cell, (), _contents(obj), None, None, _fill
        if isinstance(obj, types.FunctionType) and id(obj.__code__) in self._names:
            parts = (obj.__code__, obj.__globals__, obj.__closure__)
            return (
                _closure,
                parts,
                (obj.__defaults__, obj.__kwdefaults__),
                None,
                None,
                _set_defaults,
            )
        if type(obj) in _VIEWS:
            return _view, (gc.get_referents(obj)[0], _VIEWS[type(obj)])
        if type(obj) in _DICT_ITERATORS:
            return self._dict_iterator(obj)
        if isinstance(obj, zoneinfo.ZoneInfo):
            return zoneinfo.ZoneInfo, (obj.key,)
        if isinstance(obj, ValidationError):
            return _validation_error, obj.__reduce__()[1]
        if isinstance(obj, BaseException):
            return self._exception(obj)
        is_none = obj is hints.NoneType
        if isinstance(obj, types.MethodType | types.MethodDescriptorType) or (
            isinstance(obj, _Named) and (is_none or not self._pickling.allows(obj))
        ):
            raise pickle.PicklingError(f"it needs `{obj.__qualname__}`, which is not plain data")
        return NotImplemented

    def _dict_iterator(self, iterator: Any) -> Any:
        """Pickle would store the items that are left, and lose the tie to the dict."""
        held = next((one for one in gc.get_referents(iterator) if isinstance(one, dict)), None)
        try:
            left = len(iterator.__reduce__()[1][0])
        except RuntimeError:
            return _resized, ()
        if held is None or id(held) in self._names:
            return NotImplemented
        return _resumed, (held, _DICT_ITERATORS[type(iterator)], len(held) - left)

    def _exception(self, error: BaseException) -> Any:
        # Most handlers never look at an exception, so what cannot be stored of one is left out.
        can_store = self._pickling.can_store
        given = _builtin_base(type(error)).__reduce__(error)[1]
        given = tuple(one if can_store(one) else str(one) for one in given)
        fields = {name: held for name, held in vars(error).items() if can_store(held)}
        # Another library's exception may be of a module that the next process has not imported.
        fields |= {
            name: held
            for name in ("__cause__", "__context__")
            if (held := getattr(error, name)) and self._pickling.is_at_hand(type(held))
        }
        fields["__suppress_context__"] = error.__suppress_context__
        return _exception, (type(error), given), fields, None, None, _set_fields


class _Reader(pickle.Unpickler):
    def __init__(self, data: bytes, pickling: Pickling) -> None:
        super().__init__(io.BytesIO(data))
        self._pickling = pickling

    def persistent_load(self, pid: Any) -> Any:
        if pid in self._pickling.known or pid in _local_classes:
            return self._pickling.known.get(pid, _local_classes.get(pid))
        raise pickle.UnpicklingError(f"it refers to `{pid}`, which the pipeline no longer has")

    def find_class(self, module: str, name: str, /) -> Any:
        found = _find(f"{module}:{name}")
        if not isinstance(found, _Named) or not self._pickling.allows(found):
            raise pickle.UnpicklingError(f"`{module}.{name}` is not imported, or is not plain data")
        return found


def _identity(held: object) -> object:
    """A bound method is made anew each time that it is looked up."""
    return (id(held.__self__), id(held.__func__)) if type(held) is types.MethodType else id(held)


def _find(name: str) -> object:
    module, _, path = name.partition(":")
    return functools.reduce(
        lambda holder, part: getattr(holder, "__dict__", {}).get(part),
        path.split("."),
        sys.modules.get(module),
    )


def _contents(cell: types.CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _cell() -> types.CellType:
    return types.CellType()


def _fill(cell: types.CellType, contents: list[object]) -> None:
    for value in contents:
        cell.cell_contents = value


def _closure(code: types.CodeType, scope: dict[str, Any], cells: Any) -> types.FunctionType:
    return types.FunctionType(code, scope, closure=cells)


def _set_defaults(function: types.FunctionType, defaults: tuple[Any, Any]) -> None:
    function.__defaults__, function.__kwdefaults__ = defaults


def _view(held: dict[Any, Any], kind: str) -> Any:
    return {"keys": held.keys, "values": held.values, "items": held.items}[kind]()


def _resumed(held: dict[Any, Any], kind: str, taken: int) -> Any:
    iterator = iter(_view(held, kind))
    collections.deque(itertools.islice(iterator, taken), maxlen=0)
    return iterator


def _resized() -> Any:
    """An iterator that raises, because its dict has changed size."""
    iterator = iter(held := {0: 0})
    held.clear()
    return iterator


def _builtin_base(cls: type[BaseException]) -> type[BaseException]:
    return next(base for base in cls.__mro__ if base.__module__ == "builtins")


def _exception(cls: type[BaseException], given: tuple[object, ...]) -> BaseException:
    """A subclass's constructor may take anything, so it is not called."""
    made = _builtin_base(cls).__new__(cls, *given)
    _builtin_base(cls).__init__(made, *given)
    return made


def _set_fields(error: BaseException, fields: Mapping[str, object]) -> None:
    for name, value in fields.items():
        BaseException.__setattr__(error, name, value)


def _validation_error(*given: Any) -> ValidationError:
    return ValidationError.from_exception_data(*given)


_MAKERS: tuple[object, ...] = (
    _cell,
    _fill,
    _closure,
    _set_defaults,
    _exception,
    _set_fields,
    _validation_error,
)
_MAKERS += (_view, _resumed, _resized)
