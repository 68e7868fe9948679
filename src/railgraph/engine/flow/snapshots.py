"""What a checkpoint keeps of a flow: where it stands, and the variables that it will still read."""

from __future__ import annotations

import ast
import enum
import functools
import importlib.util
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from railgraph.core.codec import Codec, UnstorableError
from railgraph.core.codec.classes import Declared
from railgraph.core.errors import ConfigError, OutputError
from railgraph.core.libraries import package_of
from railgraph.core.secrets import SHORTEST, secrets_in
from railgraph.engine.flow.attributes import Attributes
from railgraph.engine.flow.forms import cell_form, forms
from railgraph.engine.flow.machine import Code, Machine
from railgraph.engine.runs import Site
from railgraph.ir.fingerprint import shape_of
from railgraph.ir.flow.blocks import Block, Call, Finish, code_of
from railgraph.ir.flow.liveness import live_at_end, liveness
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Scope, Variable
from railgraph.ir.flow.syntax import Closure, text_of
from railgraph.ir.steps import Program

FORMAT = 1
_LARGEST_TABLE = 100
_ATOMS = (str, bytes, int, float, type(None))


class Snapshots:
    def __init__(self, program: Program, code: Code) -> None:
        self._program, self._code, self._flow = program, code, code.flow
        self._places = {block: place for place, block in enumerate(self._flow.blocks)}
        self._shape = shape_of(self._flow)
        self._live = liveness(self._flow.blocks)
        self._attributes = Attributes(self._flow)
        self._scopes: dict[int, int] = {}
        self._mentions: dict[str, tuple[Scope, ast.expr]] = {}
        self._imports: dict[str, set[str]] = {}
        """The modules that the flow's own statements import, with the names taken from each."""
        for block in self._flow.blocks:
            for part in (part for node in code_of(block) for part in ast.walk(node)):
                self._note(block.scope, part)

    def codec(self, site: Site) -> Codec:
        """The run's codec, which also takes what a method's variables hold and what it names."""
        now = {name: scope.static(one) for name, (scope, one) in self._mentions.items()}
        now |= {f"{name}{key}": one for name, held in now.items() for key, one in self._parts(held)}
        now |= {f"context {name}": held for name, held in site.run.context.items()}
        for module in self._imported():
            held = sys.modules[module]
            now |= {f"import {module} {n}": vars(held).get(n, held) for n in self._imports[module]}
        known = self._constants | {
            name: held
            for name, held in now.items()
            if held is not UNKNOWN and (not isinstance(held, _ATOMS) or _is_private(name, held))
        }
        scopes = {package_of(b.scope.globals.get("__name__", "")) for b in self._flow.blocks[:1]}
        return site.run.codec.knowing(known).extended(forms(known, scopes), scopes)

    def secrets(self) -> list[str]:
        """The keys that the method names, such as `self.api_key`."""
        now = ((name, scope.static(one)) for name, (scope, one) in self._mentions.items())
        return [key for name, held in now for key in secrets_in({name.split()[-1]: held}, depth=0)]

    def save(self, machine: Machine, site: Site) -> dict[str, Any]:
        """Raises an `OutputError` that names what cannot be stored."""
        codec = self.codec(site).extended([cell_form(machine.cells, {})])
        cells = {variable: machine.cells[variable] for variable in sorted(self._needed(machine))}
        attributes = self._attributes.values(site.run.id)
        failures = (machine.failures.get(id(machine.get(variable))) for variable in cells)
        blame = [(one.__cause__, one.path[len(site.path) :]) for one in failures if one]
        state = [[*cells.values()], machine.arguments, blame]
        try:
            data = _with_attributes(codec, state, attributes)
        except UnstorableError as error:
            culprits = [self._meaning(v) for v, held in cells.items() if not _fits(codec, held)]
            raise OutputError(self._complaint(machine, culprits, error.what)) from None
        return {
            "format": FORMAT,
            "shape": self._shape,
            "block": self._places[machine.block],
            "stop": machine.stop,
            "imported": self._imported(),
            "data": data,
        }

    def load(self, saved: Mapping[str, Any], site: Site) -> Machine:
        lead = f"the checkpoint of `{self._program.name}` cannot be used"
        if saved["format"] != FORMAT or saved["shape"] != self._shape:
            raise ConfigError(f"{lead}: its calls, branches or loops have changed since")
        cells: dict[str, types.CellType] = {}
        try:
            for module in self._imports.keys() & saved["imported"]:
                importlib.import_module(module)
            codec = self.codec(site).extended([cell_form({}, cells)])
            _, arguments, blame, attributes = codec.loads(saved["data"])
        except Exception as error:
            raise ConfigError(f"{lead}: {error}") from error
        machine = Machine(self._code, self._flow.blocks[saved["block"]])
        machine.cells.update(cells)
        machine.stop, machine.arguments = saved["stop"], arguments
        if missing := sorted(self._needed(machine) - cells.keys()):
            raise ConfigError(f"{lead}: {self._meaning(missing[0])} was not kept")
        machine.failures |= {id(cause): site.at(*path).failure(cause) for cause, path in blame}
        self._attributes.restore(attributes, site.run.id)
        return machine

    def _parts(self, held: Any, depth: int = 2) -> Iterator[tuple[str, object]]:
        """The elements of a table that the method only reads, which keep their identity."""
        is_table = depth and type(held) in (list, tuple, dict) and len(held) <= _LARGEST_TABLE
        if is_table and not self._attributes.changes(held):
            for key, one in held.items() if type(held) is dict else enumerate(held):
                if not isinstance(one, _ATOMS) and isinstance(key, (*_ATOMS, enum.Enum)):
                    yield f"[{key!r}]", one
                    yield from ((f"[{key!r}]{k}", v) for k, v in self._parts(one, depth - 1))

    def _imported(self) -> list[str]:
        return [module for module in self._imports if module in sys.modules]

    def _needed(self, machine: Machine) -> set[Variable]:
        block = machine.block
        if machine.stop and isinstance(block.end, Finish):
            return {block.end.value}
        is_at_call = machine.stop and isinstance(block.end, Call)
        return live_at_end(block, self._live) if is_at_call else self._live[block]

    def _meaning(self, variable: Variable) -> str:
        return self._flow.meanings.get(variable) or f"`{variable.partition('@')[0]}`"

    def _complaint(self, machine: Machine, culprits: list[str], reason: str) -> str:
        what = " and ".join(culprits) or "an argument"
        end = machine.block.end
        where = f" at the call on line {end.call.lineno}" if isinstance(end, Call) else ""
        return (
            f"{what} cannot be stored in the checkpoint{where}: it is or holds {reason}. Make it "
            "after the call, keep it on `self`, or take it as Annotated[T, FromContext]; make a "
            "generator or an iterator a list"
        )

    def _note(self, scope: Scope, part: ast.AST) -> None:
        match part:
            case ast.Import():
                for name in (alias.name for alias in part.names):
                    self._imports.setdefault(name, set()).add("")
                    self._imports.setdefault(package_of(name), set()).add("")
            case ast.ImportFrom() if not part.level or scope.globals.get("__package__"):
                written = "." * part.level + (part.module or "")
                module = importlib.util.resolve_name(written, scope.globals.get("__package__"))
                self._imports.setdefault(module, set()).update(one.name for one in part.names)
            case Fixed():
                self._mentions[f"${len(self._mentions)}"] = (scope, part)
            case ast.Name() | ast.Attribute() if scope.static(part) is not UNKNOWN:
                number = self._scopes.setdefault(id(scope.cells.get("self")), len(self._scopes))
                if not self._attributes.may_replace(part, scope):
                    name = f"{scope.code.co_qualname}/{number} {text_of(part, 400)}"
                    self._mentions[name] = (scope, part)

    @functools.cached_property
    def _constants(self) -> dict[str, object]:
        """The declared classes, and what the flow's own closures are made of."""
        declared = [*self._flow.outputs.values(), *(one.hint for one in self._program.inputs)]
        declared += [held for step in self._program.steps for held in step.names.values()]
        classes = Declared((hint, {}) for hint in declared).classes
        found: dict[str, object] = {f"class {name}": cls for cls, name in classes.items()}
        for block, place in self._places.items():
            if _makes_closures(block) and (piece := self._code.piece(block)):
                parts = [piece.scope.globals, *piece.free, *_codes(piece.code)]
                found |= {f"{place}.{n}": p for n, p in enumerate(parts) if not isinstance(p, str)}
        return found


def _with_attributes(codec: Codec, state: list[Any], attributes: dict[Any, Any]) -> str:
    try:
        return codec.dumps([*state, attributes])
    except UnstorableError:  # an attribute such as a client is the instance's own affair
        return codec.dumps(
            [*state, {p: held for p, held in attributes.items() if _fits(codec, held)}]
        )


def _fits(codec: Codec, value: object) -> bool:
    try:
        return bool(codec.dumps(value))
    except UnstorableError:
        return False


def _is_private(name: str, held: object) -> bool:
    """Short text is left out: Python shares it, so the same object may be a variable's own."""
    is_long = isinstance(held, str | bytes) and len(held) >= SHORTEST
    return is_long and (name.startswith("context ") or bool(secrets_in({name.split()[-1]: held})))


def _makes_closures(block: Block) -> bool:
    statements = [*code_of(block), *filter(None, [getattr(block.end, "statement", None)])]
    return any(isinstance(part, Closure) for node in statements for part in ast.walk(node))


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    for held in code.co_consts:
        if isinstance(held, types.CodeType):
            yield from (held, *_codes(held))
