"""The codec's interface, and the copies of it that know, refuse or keep particular objects."""

from __future__ import annotations

import copy
import enum
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from railgraph.core.codec.classes import Classes, Declared
from railgraph.core.codec.errors import RefusedError, UnreadableError, UnstorableError
from railgraph.core.codec.exceptions import EXCEPTION, INVALID
from railgraph.core.codec.foreign import vetted
from railgraph.core.codec.forms import STANDARD, Form
from railgraph.core.codec.layouts import Layouts
from railgraph.core.codec.reader import Reader, parsed
from railgraph.core.codec.writer import DEEPEST, TAG, Rules, Writer, identity, keep
from railgraph.core.hints import Hint, Namespace

_LAYOUTS = Layouts((*STANDARD, EXCEPTION, INVALID))
_IMMUTABLE = frozenset({tuple, frozenset, *(form.cls for form in STANDARD if form.is_atom)})
_ENCODER = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
)


class Codec:
    """`declared` holds the pipeline's types, each with the local names for its annotations."""

    def __init__(self, declared: Iterable[tuple[Hint, Namespace]] = ()) -> None:
        self._rules = Rules(Classes(Declared(declared), _LAYOUTS, {}))
        self._last: tuple[object, str] | None = None

    def knowing(self, known: Mapping[str, object]) -> Codec:
        """A copy that stores these objects by name, and finds them again by name."""
        known = {**self._rules.classes.known, **known}
        names = {identity(held): name for name, held in known.items()}
        return self._with(classes=replace(self._rules.classes, known=known), known=names)

    def refusing(self, resources: Mapping[str, object]) -> Codec:
        """A copy that refuses these very objects, unless they are known or immutable values."""
        refused = {
            identity(held): (name, held)
            for name, held in resources.items()
            if type(held) not in _IMMUTABLE and not isinstance(held, enum.Enum)
        }
        return self._with(refused={**self._rules.refused, **refused})

    def keeping(self, kept: dict[str, object]) -> Codec:
        """A copy that puts classes, and whatever it cannot store, into `kept` by reference."""
        return self._with(kept=kept)

    def remembering(self) -> Codec:
        """A copy that holds on to the last value that it wrote, for `dumps_again`."""
        made = self._with()
        made._last = None, "null"
        return made

    def extended(self, forms: Iterable[Form], packages: Iterable[str] = ()) -> Codec:
        """A copy with more forms, for which these packages are the user's own."""
        was = self._rules.classes.layouts
        layouts = Layouts((*was.forms.values(), *forms), {*was.packages, *packages})
        return self._with(classes=replace(self._rules.classes, layouts=layouts))

    def dumps(self, value: object) -> str:
        """Compact, strict JSON. Raises an `UnstorableError` that says what is at fault."""
        if value is None:  # LangGraph writes one for each edge that it takes
            return "null"
        try:
            text = self._written(value)
        except UnstorableError:
            if self._rules.kept is None:
                raise
            text = _ENCODER.encode({TAG: "kept", **keep(self._rules.kept, value)})
        if self._last is not None:
            self._last = value, text
        return text

    def dumps_again(self, value: object) -> str:
        """As `dumps`, for a value that has not changed if it is the last that was written."""
        last = self._last
        return last[1] if last is not None and last[0] is value else self.dumps(value)

    def loads(self, text: str) -> Any:
        """Raises an `UnreadableError`. Imports nothing, and runs no constructor or validator."""
        with parsed(text) as (table, root):
            return Reader(self._rules, table).document(root) if f'"{TAG}' in text else root

    def loads_foreign(self, text: str) -> Any:
        """`loads` for what a client sent. Its instances are still to be validated."""
        return self.loads(vetted(text, self._rules.classes))

    def _written(self, value: object) -> str:
        writer = Writer(self._rules)
        try:
            text = _ENCODER.encode(writer.document(value))
            if writer.may_be_knotted:
                self.loads(text)
        except RefusedError as error:
            raise UnstorableError(error.what, "".join(reversed(error.steps))) from None
        except RecursionError:
            raise UnstorableError(f"nested too deeply; the most is {DEEPEST} levels") from None
        except UnreadableError as error:
            raise UnstorableError(f"a cycle that cannot be made again: {error}") from None
        except Exception as error:  # such as a dict that another thread is changing
            raise UnstorableError(f"one that could not be taken apart: {error!r}") from error
        return text

    def _with(self, **changes: Any) -> Codec:
        made = copy.copy(self)
        made._rules, made._last = replace(self._rules, **changes), None
        return made
