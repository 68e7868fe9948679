"""`load_spec`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from railgraph.core.contracts import brief
from railgraph.core.diagnostics import in_order
from railgraph.core.errors import CompileError, ConfigError
from railgraph.ir.resources import Resources
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.lending import SpecHome, is_tool
from railgraph.pipeline.spec import limits, reading, sandbox
from railgraph.pipeline.spec.budget import Budget
from railgraph.pipeline.spec.building import Builder
from railgraph.pipeline.spec.keys import SPEC
from railgraph.pipeline.spec.places import Place, Problems
from railgraph.pipeline.spec.shapes import REFUSED
from railgraph.pipeline.spec.typedefs import Types
from railgraph.tools.declaring import name_of

SUFFIXES = (".yaml", ".yml", ".json")
_NO_FILE = "<spec>"
_MISSING = re.compile(r"names the function `\w")


def load_spec(
    path_or_dict: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    types: Mapping[str, object] | Iterable[type] | None = None,
    functions: Mapping[str, object] | Iterable[object] | None = None,
    *,
    text: str | None = None,
) -> Construct:
    """The pipeline that a spec describes, or a `CompileError` with every problem in it.

    The spec is a `.yaml`, `.yml` or `.json` file, or the arguments of a tool call as a dict or as
    a JSON string. YAML or JSON given as `text` is never taken for a path. The spec can name only
    the `types` and `functions` given here, and the functions, tools, prompts and models given to
    `compile`. `functions` may hold `Tool`s and LangChain tools, which it can use only as tools.
    """
    given_types = _by_name(types, "types")
    given = _by_name(functions, "functions")
    given_functions = {name: one for name, one in given.items() if not is_tool(one)}
    given_tools = {name: one for name, one in given.items() if is_tool(one)}
    problems = Problems()
    at = _read(path_or_dict, text, problems)
    written = SPEC.read(at, problems)
    if written is REFUSED:
        raise CompileError(problems.found)
    Budget(problems).check(written, at)
    if any(one.code == "over-limit" for one in problems.found) and len(str(written)) > limits.SMALL:
        raise CompileError(problems.found)

    beside = sys._getframe(1).f_globals.get("__file__") if at.file == _NO_FILE else at.file
    home = SpecHome({"__file__": beside}, {}, given_functions, sandbox.parse, given_tools)
    defined = written["types"] if isinstance(written.get("types"), dict) else {}
    known = Types(given_types, defined, at.at("types"), problems)
    pipeline = Builder(known, home, problems).pipeline(written, at)

    found = pipeline._assembled[1]
    if not any(problem.severity == "error" for problem in found):
        return pipeline
    if functions is not None:  # `compile` will not be reached, so say now which ones are missing
        later = pipeline._lower_nodes(Resources({}, {}, lambda model: None))[1]
        found = [*found, *(one for one in later if _MISSING.search(one.message))]
    raise CompileError(in_order(found)[: limits.PROBLEMS], pipeline)


def _by_name(given: object, keyword: str) -> dict[str, Any]:
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    listed: list[Any] = list(given) if isinstance(given, list | tuple | set) else [None]
    names = [_name_of(one) for one in listed]
    if not all(names):
        raise ConfigError(f"{keyword}= is a dict by name, or a list; it cannot be {brief(given)}")
    found: dict[str, Any] = {}
    for name, one in zip(names, listed, strict=True):
        # The last would win, and a bare function would replace the `Tool` that guards it.
        if found.setdefault(name, one) != one:
            raise ConfigError(f"two of {keyword}= are called `{name}`; give them as a dict")
    return found


def _name_of(given: Any) -> str:
    return name_of(given) if is_tool(given) else str(getattr(given, "__name__", ""))


def _read(source: object, text: object, problems: Problems) -> Place:
    if text is None and _is_json(source) and not str(source).lower().endswith(SUFFIXES):
        source, text = None, source
    if source is None and isinstance(text, str):
        return reading.read_text(text, _NO_FILE, problems, is_json=_is_json(text))
    if text is None and isinstance(source, Mapping):
        return reading.read_data(source, _NO_FILE, problems)
    if text is None and isinstance(source, str | os.PathLike):
        return _read_file(Path(source), problems)
    raise ConfigError("load_spec takes one of these: a path, a dict, or a string as `text=`")


def _is_json(text: object) -> bool:
    return isinstance(text, str) and text.lstrip("\ufeff \t\r\n").startswith("{")


def _read_file(path: Path, problems: Problems) -> Place:
    if path.suffix.lower() not in SUFFIXES or "\n" in str(path):
        raise ConfigError(
            f"{brief(str(path), 70)} is not the path of a .yaml, .yml or .json file. "
            "For YAML in a string, write load_spec(text=...)."
        )
    if not os.path.isfile(path):
        raise ConfigError(f"there is no file {path}")
    file = str(path.absolute())
    try:
        if path.stat().st_size > limits.SIZE:
            reading.refuse_size(file, problems)
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path} cannot be read as UTF-8 text: {error}") from None
    return reading.read_text(text, file, problems, is_json=path.suffix.lower() == ".json")
