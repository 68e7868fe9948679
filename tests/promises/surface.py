"""What programs can rely on: public names, signatures, settings, flags, printed keys and routes.

Each subject has a set of facts, so widening one only adds facts, and narrowing it loses one. Run
as a script, this adds what is new to `surface.txt`.
"""

import ast
import collections.abc
import dataclasses
import functools
import importlib
import inspect
import re
import sys
import tempfile
import textwrap
import tomllib
import types
import typing
from pathlib import Path

import typer.main
from promises.printed import printed
from pydantic import BaseModel
from tickets import refunds

import railgraph
from railgraph.cli.app import app
from railgraph.cli.options import STATUSES
from railgraph.cli.status import Status
from railgraph.control.app import make_app
from railgraph.control.door import Limits
from railgraph.control.service import Service
from railgraph.core.settings import Settings
from railgraph.engine.compiler import check
from railgraph.evaluation.statistics import Latency, Share

FILE = Path(__file__).with_name("surface.txt")
PACKAGE = Path(railgraph.__file__).parent
REQUIRED, ANYTHING = "required", "takes anything"
GIVEN = {
    *("Audit", "AuditEntry", "CaseResult", "Comparison", "Diagnostic", "Endpoint", "Event"),
    *("Match", "Outcome", "Pending", "ProposedCall", "Report", "Result", "ToolCall", "ToolResult"),
    *("Usage", "Latency", "Share"),
}
"""Users are given these and do not make them, so they may gain fields."""
_INTERNAL = {"cli", "drawing", "inspector"}
_READ = r'(?:environ\.get\(|return f)"(RAILGRAPH_[A-Z_]+)'
_OURS_ALONE = {"plan", "at", "sealed", "bind_tools", "load", "model_config", "model_post_init"}
_ALSO = {"__or__", "__getitem__", "__call__", "__enter__", "__aenter__", "_handle_tool_call"}


def surface():
    found = {}
    for subject, facts in (*_names(), *_settings(), *_commands(), *_routes(), *printed()):
        found.setdefault(subject, set()).update(facts)
    return found


def broken(promised, now):
    """Why a program that was written against `promised` may not work any more."""
    problems = []
    for subject, facts in promised.items():
        if subject not in now:
            problems.append(f"{subject} is gone")
            continue
        lost = facts - now[subject] - {REQUIRED}
        lost = {one for one in lost if not (one.startswith("takes ") and ANYTHING in now[subject])}
        problems += [f"{subject} has lost: {one}" for one in sorted(lost)]
    for subject, facts in now.items():
        is_of_old = subject.rpartition(" ")[0] in promised
        if REQUIRED in facts and is_of_old and REQUIRED not in promised.get(subject, ()):
            problems.append(f"{subject} has become required")
    return problems


def read():
    lines = (line.partition(" :: ") for line in FILE.read_text("utf-8").splitlines())
    return {subject: set(filter(None, facts.split("; "))) for subject, _, facts in lines}


def text_of(found):
    lines = (" :: ".join(filter(None, [s, "; ".join(sorted(found[s]))])) for s in sorted(found))
    return "".join(f"{line}\n" for line in lines)


def _names():
    for subject, held in public().items():
        yield from described(subject, held)
    for unnamed in (Latency, Share):
        yield from described(f"given:{unnamed.__name__}", unnamed)


@functools.cache
def public():
    inner = {path.parent.name for path in PACKAGE.glob("*/__init__.py")} - _INTERNAL
    modules = map(importlib.import_module, ["railgraph", *(f"railgraph.{one}" for one in inner)])
    named = ((module, name) for module in modules for name in getattr(module, "__all__", ()))
    return {f"{module.__name__}.{name}": getattr(module, name) for module, name in named}


def described(subject, held):
    if inspect.isclass(held):
        yield from _class(subject, held)
    elif inspect.isfunction(held):
        yield from _function(subject, held)
    else:
        yield subject, ()


def _class(subject, cls):
    is_error = issubclass(cls, Exception)
    bases = [one for one in cls.__mro__[1:-1] if is_error or one in public().values()]
    yield subject, [f"is a {one.__name__}" for one in bases]
    ours = [
        one for one in reversed(cls.__mro__) if one.__module__ == cls.__module__ or _is_ours(one)
    ]
    members = {name: held for one in ours for name, held in vars(one).items()}
    fields = {n: h for one in ours for n, h in _hints(one).items() if n in _annotated(one)}
    is_model = issubclass(cls, BaseModel)
    if inspect.isfunction(made := members.get("__init__")):
        if is_error:  # users catch these, and do not make them
            fields |= dict.fromkeys(_assigned(made))
        elif cls.__name__ not in GIVEN:
            yield from _parameters(
                subject, made, 1, fields if dataclasses.is_dataclass(cls) else {}
            )
    elif is_model and cls.__name__ not in GIVEN:
        for name, field in ((n, cls.model_fields[n]) for n in cls.model_fields if n in fields):
            yield (
                f"{subject} {name}",
                [*_takes(field.annotation), *[REQUIRED] * field.is_required()],
            )
    for name in sorted({*members, *fields}):
        is_private = name.startswith("_") and name not in _ALSO
        is_inherited = any(
            getattr(one, name, 0) is getattr(cls, name, 1) for one in bases if _is_ours(one)
        )
        if is_private or is_inherited or (name in _OURS_ALONE and "Router" not in subject):
            continue
        held = getattr(members.get(name), "__func__", members.get(name))
        if inspect.isfunction(held) and name not in fields:
            yield from _function(
                f"{subject}.{name}", held, not isinstance(members[name], staticmethod)
            )
        else:
            hint = (
                _hints(held.fget).get("return") if isinstance(held, property) else fields.get(name)
            )
            yield f"{subject}.{name}", [] if hint is None else _gives(hint)


def _is_ours(cls):
    return cls.__module__.startswith("railgraph.")


def _annotated(cls):
    return inspect.get_annotations(cls)


def _assigned(function):
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    stored = (one for one in ast.walk(tree) if isinstance(getattr(one, "ctx", None), ast.Store))
    return [one.attr for one in stored if isinstance(one, ast.Attribute)]


def _function(subject, function, skipped=0):
    gives = _hints(function).get("return", typing.Any)
    yield subject, [*_gives(gives), *["async"] * inspect.iscoroutinefunction(function)]
    if function is railgraph.node:  # only its overloads name its options, and each is optional
        for form in typing.get_overloads(function):
            yield from (
                (s, {*facts} - {REQUIRED}) for s, facts in _parameters(subject, form, 0, {})
            )
        return
    yield from _parameters(subject, function, skipped, {})


def _parameters(subject, function, skipped, fields):
    hints = _hints(function) | fields
    for place, one in enumerate([*inspect.signature(function).parameters.values()][skipped:]):
        if one.name.startswith("_"):
            continue
        hint = hints.get(one.name, typing.Any)
        if typing.get_origin(hint) is typing.Unpack:
            for name, inner in _hints(typing.get_args(hint)[0]).items():
                yield f"{subject} {name}", ["by name", *_takes(inner)]
            continue
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield f"{subject} {'*' if one.kind is one.VAR_POSITIONAL else '**'}", _takes(hint)
            continue
        facts = [*_takes(hint), *["by name"] * (one.kind is not one.POSITIONAL_ONLY)]
        facts += [f"at {place}"] * (one.kind is not one.KEYWORD_ONLY)
        yield f"{subject} {one.name}", [*facts, *_default(one.default, one.empty)]


def _default(value, absent):
    if value is absent:
        return [REQUIRED]
    is_plain = isinstance(value, bool | int | float | str) and len(repr(value)) < 40
    return [f"default {value!r}"] if is_plain else []


def _hints(held):
    """A name that only type checkers import stays as it is written."""
    found = {}
    owners = reversed(held.__mro__) if inspect.isclass(held) else [held]
    for owner in owners:
        for name, hint in inspect.get_annotations(owner).items():
            module = getattr(hint, "__forward_module__", None) or owner.__module__
            text = getattr(hint, "__forward_arg__", hint)
            try:
                found[name] = (
                    eval(text, vars(sys.modules[module])) if isinstance(text, str) else hint
                )
            except (NameError, TypeError):
                found[name] = text
    return found


def _options(hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return _options(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return sorted({shown for one in arguments for shown in _options(one)})
    if origin is typing.Literal:
        return sorted(map(repr, arguments))
    if origin is not None:
        inner = "..." if origin is collections.abc.Callable else ", ".join(map(_shown, arguments))
        return [f"{getattr(origin, '__name__', None) or origin._name}[{inner}]"]
    if hint in (typing.Any, object):
        return ["anything"]
    if hint is None or hint is type(None):
        return ["None"]
    return [getattr(hint, "__forward_arg__", None) or getattr(hint, "__name__", None) or str(hint)]


def _shown(hint):
    return " | ".join(_options(hint))


def _gives(hint):
    """A set of words, such as the kinds of an event, may gain more."""
    if typing.get_origin(hint) is typing.Literal:
        return [f"gives {one}" for one in _options(hint)]
    return [f"gives {_shown(hint)}"]


def _takes(hint):
    return [f"takes {one}" for one in _options(hint)]


def _settings():
    yield "[tool.railgraph]", ()
    for name, field in Settings.model_fields.items():
        yield f"[tool.railgraph] {name}", [*_takes(field.annotation), *_default(field.default, ...)]
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    extras = project["project"]["optional-dependencies"].keys() - {"dev", "bench"}
    yield from ((f"extra {name}", ()) for name in extras)
    sources = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    yield from ((f"${name}", ()) for name in re.findall(_READ, sources))
    spec = railgraph.spec_schema()
    for name, schema in {"file": spec, **spec.get("$defs", {})}.items():
        yield from _object(f"spec:{name}", schema, is_input=True)


def _commands(command=None, subject="railgraph"):
    command = command or typer.main.get_command(app)
    yield subject, ()
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        facts = [REQUIRED] * one.required + ["repeats"] * (one.multiple or one.nargs == -1)
        facts += ["alone" if getattr(one, "is_flag", False) else "with a value"]
        facts += _default(one.default, ...) if one.default else []
        names = (
            [f"<{arguments.index(one) + 1}>"]
            if one in arguments
            else [*one.opts, *one.secondary_opts]
        )
        yield from ((f"{subject} {name}", facts) for name in names)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{subject} {name}")
    if subject == "railgraph":
        yield "railgraph runs --status", [f"takes {one!r}" for one in STATUSES]
        statuses = Status.__members__
        yield from ((f"exit {name.lower()}", [str(int(one))]) for name, one in statuses.items())


def _routes():
    with tempfile.TemporaryDirectory() as folder:
        served = make_app(Service(check(refunds()), f"{folder}/runs.db"), Limits(1, 1)).openapi()
    sent = set()
    for path, methods in served["paths"].items():
        for method, route in methods.items():
            body = str(route.get("requestBody", ""))
            sent.update(re.findall(r"schemas/([\w-]+)", body))
            given = re.findall(r"schemas/([\w-]+)", str(route["responses"]["200"]))
            yield f"{method.upper()} {path}", [f"gives {name}" for name in given]
    schemas = served["components"]["schemas"]
    for _ in schemas:
        sent |= {
            name for one in sent for name in re.findall(r"schemas/([\w-]+)", str(schemas[one]))
        }
    for name, schema in schemas.items():
        yield from _object(f"body:{name}", schema, is_input=name in sent)


def _object(subject, schema, *, is_input):
    yield subject, ()
    for name, field in schema.get("properties", {}).items():
        kinds = [_kind(one) for one in field.get("anyOf", [field])]
        kinds = sorted(kind for some in kinds for kind in some)
        facts = [f"takes {kind}" for kind in kinds] if is_input else [f"gives {' | '.join(kinds)}"]
        yield (
            f"{subject} {name}",
            facts + [REQUIRED] * (is_input and name in schema.get("required", ())),
        )


def _kind(schema):
    if "enum" in schema:
        return [repr(one) for one in schema["enum"]]
    return [str(schema.get("type") or schema.get("$ref", "anything").rpartition("/")[2])]


if __name__ == "__main__":
    now = surface()
    if problems := broken(read() if FILE.exists() else {}, now):
        sys.exit("\n".join(["Programs rely on these, so nothing was written:", *problems]))
    FILE.write_text(text_of(now), "utf-8")
