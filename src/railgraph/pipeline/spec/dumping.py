"""`dump_spec`."""

from __future__ import annotations

import copy
import itertools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NoReturn, Union, get_args

import yaml

from railgraph.core import hints
from railgraph.core.contracts import brief
from railgraph.core.errors import CompileError, ConfigError
from railgraph.core.hints import Hint, get_origin
from railgraph.core.values import jsonable
from railgraph.ir.printer import to_text
from railgraph.ir.steps import NO_DEFAULT, Input, Program, Step, Think, as_identifier, core_of
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.drafting import is_type, name_of
from railgraph.pipeline.forward.construct import Forwarded
from railgraph.pipeline.lending import SpecHome
from railgraph.pipeline.modifiers import Each, If, Loop, Modifier, Operator
from railgraph.pipeline.nodes import FunctionNode, Node
from railgraph.pipeline.parts import Composite, Part
from railgraph.pipeline.spec.budget import Written, children_of, tools_of
from railgraph.pipeline.spec.calling import CallCheck
from railgraph.pipeline.spec.conditions import Condition
from railgraph.pipeline.spec.credentials import unwritable
from railgraph.pipeline.spec.keys import MODIFIERS
from railgraph.pipeline.spec.loading import SUFFIXES, load_spec
from railgraph.pipeline.spec.pipelines import SpecConstruct
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.spec.reviewing import Notice
from railgraph.pipeline.spec.typedefs import BUILT_IN
from railgraph.tools.declaring import Tool

_DEFAULTS = {"on_error": "raise", "on_limit": "raise"}
_FORWARD = (
    "it is a ForwardConstruct, whose `forward` method is Python code; list the nodes in a "
    "Construct, with modifiers in place of its `if`s and loops"
)


def dump_spec(
    pipeline: Part[Any] | Composite, path: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    """The pipeline as a spec, which is also written to `path` as YAML or JSON if one is given.

    Functions and classes are written by name, and `load_spec` must be given them again. What a
    spec cannot express, such as a lambda, a model object or a `ForwardConstruct`, is a
    `ConfigError`. So is a tool's config that may hold a secret.
    """
    if isinstance(pipeline, Composite):
        pipeline = pipeline._as_lowerable()
    if not isinstance(pipeline, Construct):
        raise ConfigError(f"dump_spec takes a Construct, not {brief(pipeline)}")
    if path is not None and Path(path).suffix.lower() not in SUFFIXES:
        raise ConfigError(f"a spec is written to a .yaml, .yml or .json file, not to {path}")
    spec = _Writer(pipeline).spec()
    if path is not None:
        if Path(path).suffix.lower() == ".json":
            text = json.dumps(spec, indent=2, ensure_ascii=False) + "\n"
        else:
            text = yaml.dump(spec, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
        try:
            Path(path).write_text(text, encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"{path} cannot be written: {error.strerror}") from None
    return spec


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # `1e3` and `TRue` are text to PyYAML, but not to a reader of YAML 1.2.
        looks_typed = data[:1] in "+-0123456789" or data.lower() in ("true", "false", "null")
        style = '"' if "\x85" in data else "|" if "\n" in data else "'" if looks_typed else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


class _Writer:
    def __init__(self, pipeline: Construct) -> None:
        self._pipeline = pipeline
        self._node = pipeline.name
        self._types: dict[str, Any] = {}
        self._functions: dict[str, Any] = {}
        self._pure: dict[str, Any] = {}
        """Functions as they must be provided, for a spec that calls them pure."""
        self._defined: dict[str, Any] = {}

    def spec(self) -> dict[str, Any]:
        pipeline = self._pipeline
        if isinstance(pipeline, SpecConstruct) and not pipeline.modifiers:
            body = self._loaded(pipeline)
            return {
                "name": pipeline.name,
                **({"types": self._defined} if self._defined else {}),
                **body,
            }
        if pipeline.modifiers and not isinstance(pipeline, Forwarded):
            body = {"nodes": [self._part(pipeline, None, pipeline._lower(None)[0])]}
        else:
            body = self._body(pipeline)
        spec = {
            "name": pipeline.name,
            **({"types": self._defined} if self._defined else {}),
            **body,
        }
        self._node = pipeline.name
        try:
            again = load_spec(spec, self._types, self._functions | self._pure)
        except CompileError as error:
            self._refuse("; ".join(f"{d.message} ({d.hint[:-1]})" for d in error.diagnostics))
        before, after = (to_text(one._lower(None)[0]).splitlines() for one in (pipeline, again))
        for ours, theirs in itertools.zip_longest(before, after, fillvalue=""):
            if ours != theirs:
                self._refuse(f"`{ours.strip()}` would be read back as `{theirs.strip()}`")
        return spec

    def _refuse(self, reason: str) -> NoReturn:
        raise ConfigError(f"`{self._node}` cannot be written as a spec: {reason}") from None

    def _body(self, construct: Construct) -> dict[str, Any]:
        if isinstance(construct, Forwarded):
            self._refuse(_FORWARD)
        if isinstance(construct, SpecConstruct):
            return self._loaded(construct)
        program = construct._assembled[0]
        steps = {step.name: step for step in program.steps}
        nodes = [self._part(part, steps[part.name], program) for part in construct.nodes]
        # A function keeps its own annotations, but a prompt's marks and defaults must be declared.
        asked = {
            read.key
            for step in program.steps
            for read in step.reads
            if read.origin == "input" and isinstance(core_of(step.body), Think)
        }
        if not any(one.explicit or not one.required for one in program.inputs if one.name in asked):
            return {"nodes": nodes}
        return {"inputs": {one.name: self._input(one) for one in program.inputs}, "nodes": nodes}

    def _loaded(self, construct: SpecConstruct) -> dict[str, Any]:
        written = copy.deepcopy(dict(construct._written))
        assert isinstance(construct._source, Place)
        self._check_configs(written, construct._source)
        home = construct._home
        assert isinstance(home, SpecHome)
        for table, entries in (
            (self._defined, construct._known.defined),
            (self._types, construct._known.given),
            (self._functions, {**home.functions, **home.tools}),
        ):
            for name, value in entries.items():
                self._register(
                    table, name, copy.deepcopy(value) if table is self._defined else value
                )
        return {key: written[key] for key in ("description", "inputs", "nodes") if key in written}

    def _check_configs(self, holder: Written, at: Place) -> None:
        for node, place in children_of(holder, at):
            for tool, _ in tools_of(node, place):
                if reason := unwritable(tool.get("config", {}), is_from_spec=True):
                    self._node = node["name"]
                    self._refuse_config(tool["name"], reason)
            self._check_configs(node, place)

    def _refuse_config(self, tool: str, reason: str) -> NoReturn:
        self._refuse(
            f"in the config of its tool `{tool}`, {reason}; list the tool by its name, and give "
            f"the config with compile(tools={{{tool!r}: Tool(..., config=...)}})"
        )

    def _register(self, table: dict[str, Any], name: str, value: object) -> str:
        if table.setdefault(name, value) != value:
            self._refuse(f"two different things are called `{name}`; rename one")
        return name

    def _input(self, given: Input) -> object:
        written = self._type(given.hint)
        return written if given.required else {"type": written, "default": jsonable(given.default)}

    def _part(self, part: Part[Any], step: Step | None, program: Program) -> dict[str, Any]:
        self._node = part.name
        if isinstance(part, Construct):
            written = self._body(part)
        elif isinstance(part, Node) and step is not None:
            written = self._work(part, step, program)
        else:
            self._refuse(f"it is a `{type(part).__name__}`, which only Python can describe")
        self._node = part.name
        values = {as_identifier(step.name) for step in program.steps}
        values |= {given.name for given in program.inputs}
        listed = [self._modifier(modifier, values) for modifier in part.modifiers]
        kinds = [kind for kind, _ in listed]
        if kinds == [kind for kind in MODIFIERS if kind in kinds]:
            return {"name": part.name, **written, **dict(listed)}
        return {"name": part.name, **written, "modifiers": [dict([one]) for one in listed]}

    def _work(self, node: Node[Any], step: Step, program: Program) -> dict[str, Any]:
        is_scripted = node.mode == "scripted"
        written: dict[str, Any] = {} if node.mode in ("scripted", "think") else {"mode": node.mode}
        if is_scripted:
            written["fn"] = self._function(node.fn)
        else:
            written["prompt"] = self._prompt(node.prompt)
        if node.model is not None:
            if not isinstance(node.model, str):
                self._refuse("its model is an object; name a tier, and give the model to `compile`")
            written["model"] = node.model
        if node.pure and is_scripted:
            written["pure"] = True
            self._declare_pure(written["fn"], node)
        if node.cache is not None:
            written["cache"] = node.cache
        if node.tools:
            written["tools"] = [self._tool(tool, step) for tool in node.tools]
        if isinstance(node, FunctionNode):
            written["inputs"] = self._parameters(node, step, program)
        elif node.inputs is not None:
            written["inputs"] = self._listed(node.inputs)
        if node.outputs is not NO_DEFAULT or not is_scripted:
            written["outputs"] = self._type(core_of(step.body).output)
        return written

    def _declare_pure(self, name: str, node: Node[Any]) -> None:
        if callable(node.fn):
            self._pure[name] = FunctionNode(node.fn, node._home, node._source, pure=True)

    def _tool(self, given: object, step: Step) -> object:
        tool = given if isinstance(given, Tool) else Tool(given)
        if isinstance(tool.target, Tool):
            self._refuse(
                f"its tool `{tool.name}` is a Tool inside a Tool; name the inner one by a string, "
                "and give it to compile(tools=...)"
            )
        if not isinstance(tool.target, str):
            self._register(self._functions, tool.name, tool.target)
        if reason := unwritable(tool.config or {}):
            self._refuse_config(tool.name, reason)
        core = core_of(step.body)
        specs = (
            [one for one in core.tools if one.name == tool.name] if isinstance(core, Think) else []
        )
        arguments = {name for spec in specs for name in spec.parameters.get("properties", ())}
        options = {
            "budget": tool.budget,
            "config": copy.deepcopy(dict(tool.config)) if tool.config else None,
            "effect": tool.effect,
            "approval": tool.approval or None,
            "idempotent": tool.idempotent or None,
            "policy": tool.policy,
            "timeout": tool.timeout,
        }
        options = {key: value for key, value in options.items() if value is not None}
        for key in ("approval", "policy"):
            if options.get(key, True) is not True:
                options[key] = self._condition(options[key], arguments)
        return {"name": tool.name, **options} if options else tool.name

    def _parameters(self, node: Node[Any], step: Step, program: Program) -> object:
        assert callable(node.fn)
        own = hints.signature(node.fn).parameters
        params = [param for param in core_of(step.body).params if param.name in own]
        reads = {read.name: read for read in step.reads}
        if node.mode == "scripted":
            return [p.name for p in params if p.name in reads and reads[p.name].origin != "context"]
        defaults = {given.name: given.default for given in program.inputs}
        for param in params:
            origin = reads[param.name].origin if param.name in reads else None
            if origin == "context":
                self._refuse(f"its prompt takes the resource `{param.name}`")
            if not param.required and (origin != "input" or defaults[param.name] != param.default):
                self._refuse(f"its prompt's parameter `{param.name}` has a default of its own")
        return {param.name: self._type(param.hint) for param in params}

    def _listed(self, inputs: object) -> object:
        if isinstance(inputs, Mapping):
            return {name_of(key): self._listed(value) for key, value in inputs.items()}
        if isinstance(inputs, list | tuple):
            return [name_of(one) for one in inputs]
        return self._type(inputs) if is_type(inputs) else name_of(inputs)

    def _modifier(self, modifier: Modifier, values: set[str]) -> tuple[str, object]:
        if isinstance(modifier, If):
            return "if", self._condition(modifier.condition, values | {"input", "item"})
        if isinstance(modifier, Operator):
            if modifier.when is None:
                return "operator", True
            seen = values | {"input", "item", "output"}
            return "operator", {"when": self._condition(modifier.when, seen)}
        options = {k: v for k, v in vars(modifier).items() if k[0] != "_" and v != _DEFAULTS.get(k)}
        if isinstance(modifier, Each):
            options["over"] = name_of(modifier.over)
            if callable(modifier.key):
                options["key_fn"] = self._function(options.pop("key"))
            return "each", options
        if isinstance(modifier, Loop):
            own = {"output", as_identifier(self._node)}
            return "loop", options | {"until": self._condition(modifier.until, own)}
        for key, write in (("merge_fn", self._function), ("merge_prompt", self._prompt)):
            if key in options:
                options[key] = write(options[key])
        return "oracle", options

    def _condition(self, given: object, values: set[str]) -> str:
        if isinstance(given, Condition | Notice | CallCheck):
            self._refuse("it was taken out of a spec; nest the spec's whole pipeline instead")
        if (name := self._function(given)) in values:
            self._refuse(f"its condition `{name}` has the name of a value; rename the function")
        return name

    def _prompt(self, given: object) -> str:
        if not isinstance(given, str):
            self._refuse(f"its prompt is the path {given}; name one in the prompt folder")
        return given

    def _function(self, given: object) -> str:
        if isinstance(given, str):
            return given
        name = getattr(given, "__name__", "")
        if not name.isidentifier():
            self._refuse("it uses a lambda or another function without a name; define one with def")
        return self._register(self._functions, name, given)

    def _type(self, hint: Hint) -> str:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint in (None, hints.NoneType, Ellipsis) or origin is Literal:
            return hints.show(hint)
        if origin in (Union, UnionType):
            return " | ".join(map(self._type, arguments))
        if origin in (list, dict, set, tuple) and arguments:
            return f"{origin.__name__}[{', '.join(map(self._type, arguments))}]"
        name = getattr(hint, "__name__", "")
        if origin is not None or not name.isidentifier():
            self._refuse(f"a spec has no way to write the type `{hint}`")
        return name if BUILT_IN.get(name) is hint else self._register(self._types, name, hint)
