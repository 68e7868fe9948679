"""Decides which classes are data, and where their instances keep their state."""

from __future__ import annotations

import dataclasses
import enum
import sys
import types
import weakref
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from railgraph.core import hints
from railgraph.core.codec.errors import RefusedError
from railgraph.core.codec.exceptions import EXCEPTION
from railgraph.core.codec.forms import ARRAY, ENUM, Form, by_class, is_numpys
from railgraph.core.libraries import is_users, package_of

_HEAP_TYPE = 1 << 9
_PLAIN = ("pydantic.networks",)
_SECRETS = ("_SecretBase", "SecretStr", "SecretBytes")
_AT_HAND = ("builtins", "json", "pydantic_core", "railgraph")


@dataclass(frozen=True, slots=True)
class Layout:
    form: Form
    is_named: bool = False
    """Whether the form alone does not tell the class."""
    has_dict: bool = False
    slots: tuple[tuple[str, int], ...] = ()
    """Each with its class's place in the MRO; the descriptor would keep the class alive."""

    def attributes(self, held: object) -> dict[str, Any]:
        found: dict[str, Any] = object.__getattribute__(held, "__dict__") if self.has_dict else {}
        if found is held:
            raise RefusedError(f"a `{type(held).__name__}` that is its own `__dict__`")
        for name, owner in self.slots:
            try:
                found = {**found, name: vars(type(held).__mro__[owner])[name].__get__(held)}
            except AttributeError:
                continue
        return found

    def restore(self, held: object, attributes: dict[str, Any]) -> None:
        for name, owner in self.slots:
            if name in attributes:
                vars(type(held).__mro__[owner])[name].__set__(held, attributes.pop(name))
        if attributes:
            object.__getattribute__(held, "__dict__").update(attributes)


class Layouts:
    """`packages` count as the user's own even if they are installed."""

    def __init__(self, forms: Iterable[Form], packages: Iterable[str] = ()) -> None:
        self.forms, self.packages = by_class(forms), frozenset(packages)
        self.tags = {form.tag: form for form in self.forms.values()}
        self._found: weakref.WeakKeyDictionary[type, Layout] = weakref.WeakKeyDictionary()

    def of(self, cls: type) -> Layout:
        if (found := self._found.get(cls)) is None:
            found = self._found[cls] = self._lay_out(cls)
        return found

    def is_data(self, cls: type) -> bool:
        if cls in self.forms or cls is bool or hints.is_record(cls) or is_numpys(cls):
            return True
        # Libraries hand out their own kinds of text and number, such as a message's `text`.
        if issubclass(cls, BaseException | enum.Enum | str | int | float):
            return True
        return cls.__module__ in _PLAIN or self._is_users(cls)

    def is_at_hand(self, cls: type) -> bool:
        """Whether the next process will have imported it."""
        return package_of(cls.__module__) in _AT_HAND or self._is_users(cls)

    def _is_users(self, cls: type) -> bool:
        return is_users_module(cls.__module__, self.packages)

    def _lay_out(self, cls: type) -> Layout:
        if is_numpys(cls):
            return Layout(ARRAY)
        if issubclass(cls, enum.Enum):
            return Layout(ENUM, is_named=True)
        if any(c.__name__ in _SECRETS and c.__module__ == "pydantic.types" for c in cls.__mro__):
            what = "a secret, which is never stored; pass it in the context"
            raise RefusedError(what, is_private=True)
        form = next(self.forms[base] for base in cls.__mro__ if base in self.forms)
        if cls is form.cls and not form.is_abstract:
            return Layout(form, has_dict=form.is_base and cls.__dictoffset__ != 0)
        added = [base for base in cls.__mro__ if base not in form.cls.__mro__]
        is_open = form is EXCEPTION or (added and all(self._is_open(b, cls) for b in added))
        if not (form.is_base and is_open and self.is_data(cls)):
            raise RefusedError(f"a `{cls.__qualname__}`, which is not plain data")
        slots = {
            name: cls.__mro__.index(base)
            for base in reversed(added)
            for name, held in vars(base).items()
            if "__slots__" in vars(base) and isinstance(held, types.MemberDescriptorType)
        }
        return Layout(form, True, cls.__dictoffset__ != 0, tuple(slots.items()))

    def _is_open(self, base: type, cls: type) -> bool:
        """Whether its state is all in attributes, and is not that of a library's client."""
        if base in self.forms:
            return False
        is_native = isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
        if base.__module__ != "typing" and (is_native or not base.__flags__ & _HEAP_TYPE):
            return False
        is_standard = package_of(base.__module__) in (*sys.stdlib_module_names, "typing_extensions")
        is_known = is_standard or base.__module__ in _PLAIN or self._is_users(base)
        return is_known or hints.is_record(cls) or issubclass(cls, str | int | float)


def is_users_module(module: str, packages: Container[str]) -> bool:
    if package_of(module) in packages:
        return True
    file = namespace(sys.modules.get(module)).get("__file__")
    return is_users(file) if file else package_of(module) not in sys.stdlib_module_names


def namespace(holder: object) -> Mapping[str, Any]:
    """What a module or a class holds, without waking a lazy module."""
    if issubclass(type(holder), types.ModuleType):
        return object.__getattribute__(holder, "__dict__")  # type: ignore[no-any-return]
    return vars(holder) if issubclass(type(holder), type) else {}


def outline(cls: Any) -> dict[str, Any]:
    """A record's fields: they tell whether it has changed, and how to show it."""
    if issubclass(cls, BaseModel):
        hidden = [name for name, field in cls.__pydantic_fields__.items() if field.exclude]
        hidden += cls.__private_attributes__
        shown = [name for name in cls.__pydantic_fields__ if name not in hidden]
        more = {"hidden": hidden, "root": cls.__pydantic_root_model__}
        return {"fields": shown} | {key: held for key, held in more.items() if held}
    if dataclasses.is_dataclass(cls):
        return {"fields": [field.name for field in dataclasses.fields(cls)]}
    return {"fields": [*cls._fields]} if issubclass(cls, tuple) and hints.is_record(cls) else {}
