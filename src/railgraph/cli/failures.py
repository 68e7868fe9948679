"""An exception as a short message that points at the user's own line."""

from __future__ import annotations

import os
import traceback
from pathlib import Path

from railgraph.core.errors import CompileError, ConfigError, NodeError, reason_of, show_path
from railgraph.core.libraries import is_users
from railgraph.core.secrets import quoted_line
from railgraph.ir.steps import Nested, Program, core_of


class UsageError(ConfigError):
    """The command line itself is wrong, in a way that shows only once the target is loaded."""


def describe(error: BaseException, program: Program | None = None) -> str:
    """What went wrong, on the first line; then where, if that is in the user's code."""
    cause, place = error, None
    if isinstance(error, NodeError):
        text = f"node `{show_path(error.path)}` failed: {error.reason}"
        cause, place = error.__cause__ or error, _definition(program, error.path)
    elif isinstance(error, CompileError):
        return str(error)
    elif isinstance(error, SystemExit):
        text = f"the pipeline's code called sys.exit({error.code!r})"
    elif isinstance(error, SyntaxError) and error.lineno and Path(error.filename or "").is_file():
        return f"{type(error).__name__}: {error.msg}\n{_excerpt(str(error.filename), error.lineno)}"
    else:
        text = reason_of(error)
    if place := _innermost_own_line(cause) or place:
        text += f"\n{_excerpt(*place)}"
    if os.environ.get("RAILGRAPH_TRACEBACK"):
        text += f"\n{''.join(traceback.format_exception(cause)).rstrip()}"
    return text


def _innermost_own_line(error: BaseException) -> tuple[str, int] | None:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = Path(frame.f_code.co_filename)
        if file.is_file() and is_users(str(file)):
            return str(file), line
    return None


def _definition(program: Program | None, path: tuple[str, ...]) -> tuple[str, int] | None:
    place = None
    for name in path:
        for step in program.steps if program else ():
            if step.name == name:
                place = step.source.file, step.source.span().line
                program = core.program if isinstance(core := core_of(step.body), Nested) else None
    return place


def _excerpt(file: str, line: int) -> str:
    path = Path(file)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    pointer = f"{' ' * len(str(line))}--> {shown}:{line}"
    text = quoted_line(file, line)
    return f"{pointer}\n{line} | {text}" if text else pointer
