"""Finds the prompts, functions and models that one node names, and notes what is missing."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes

from railgraph.core import templates
from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.hints import Namespace
from railgraph.core.names import listed, near_misses, suggest
from railgraph.core.source import Source
from railgraph.ir.resources import Resources
from railgraph.ir.steps import NO_DEFAULT, Function, Prompt
from railgraph.pipeline.parts import Home
from railgraph.pipeline.signatures import is_empty, read_signature

_LOADS = (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)


@dataclass(frozen=True, slots=True)
class SealedHome(Home):
    """The home of a spec's nodes, which reach only what was handed over."""

    functions: Mapping[str, Callable[..., Any]]
    parse: Callable[[str], templates.Template]


@dataclass(frozen=True, slots=True)
class Scope:
    """With no `resources`, a thing that is named by a string is `None` and no problem."""

    node: str
    home: Home
    names: Namespace
    resources: Resources | None
    problems: list[Diagnostic]

    def report(self, source: Source, code: Code, message: str, hint: str) -> None:
        self.problems.append(Diagnostic.at(source, code, message, hint))

    def check_model(self, model: object, at: Source) -> None:
        if self.resources is not None and (problem := self.resources.model_problem(model)):
            self.report(at, "missing-model", f"`{self.node}`: {problem[0]}", problem[1])

    def callable(self, given: object, at: Source, code: Code) -> Callable[..., Any] | None:
        if isinstance(given, str):
            sealed = self.home if isinstance(self.home, SealedHome) else None
            if self.resources is None and not (sealed and given in sealed.functions):
                return None
            compiled = self.resources.functions if self.resources else {}
            known = {**compiled, **sealed.functions} if sealed else {**self.home.module, **compiled}
            if given not in known:
                close = next(near_misses(given, (n for n, f in known.items() if callable(f))), None)
                hint = f"pass it to compile(functions={{{given!r}: ...}}), or give the function."
                if sealed:
                    hint = "a spec can name only the functions that are provided with it: "
                    hint += f"{listed(known, 40) or 'none'}."
                message = f"`{self.node}` names the function `{given}`, which was not found"
                self.report(at, code, message, f"did you mean `{close}`?" if close else hint)
                return None
            given = known[given]
        if callable(given):
            return given
        message = f"`{self.node}` needs a function here, not {given!r}"
        self.report(at, code, message, "give a function, or the name of one.")
        return None

    def function(self, given: object, at: Source, missing: Code, wrong: Code) -> Function | None:
        """A function that will be called with one argument."""
        call = self.callable(given, at, missing)
        if call is None:
            return None
        name = given if isinstance(given, str) else getattr(call, "__name__", type(call).__name__)
        signature = read_signature(call, at, self.names, self.problems)
        params = signature.params
        takes_one = params and params[0].name not in signature.keyword_only
        if not (takes_one or signature.any_positional) or any(p.required for p in params[1:]):
            self.report(
                at,
                wrong,
                f"`{name}` is called with one argument, but is defined with "
                f"({', '.join(p.name for p in params)})",
                "give it one parameter, and defaults for any others.",
            )
            return None
        gives = Any if signature.returns is NO_DEFAULT else signature.returns
        takes = params[0].hint if takes_one else signature.rest
        if is_empty(call):
            self.report(
                signature.source, "empty-body", f"`{name}` has an empty body", "write its body."
            )
        return Function(call, name, takes, gives, signature.is_async, at)

    def prompt(self, given: object, at: Source) -> Prompt | None:
        if isinstance(given, Path):
            return self._read(given, str(given), at) if given.is_file() else self._lacks(given, at)
        if not isinstance(given, str) or not given.strip():
            self.report(
                at,
                "missing-prompt",
                f"`{self.node}` asks a model, but has no prompt",
                "give `prompt=` a template, or the name of one.",
            )
            return None
        if given.split() != [given] or "{{" in given:
            return self._parse(given, at, "")
        if self.resources is None:
            return None
        prompts = self.resources.prompts
        if isinstance(prompts, Mapping) and given in prompts:
            return self._parse(prompts[given], at, given)
        folder = prompts if isinstance(prompts, Path) else self.home.folder / "prompts"
        file = folder / f"{given}.md"
        inside = ".." not in Path(given).parts and file.is_relative_to(folder)
        if inside and os.path.isfile(file):
            if isinstance(self.home, SealedHome) and folder.resolve() not in file.resolve().parents:
                message = (
                    f"the prompt `{given}` of `{self.node}` is a link out of the prompt folder"
                )
                self.report(at, "missing-prompt", message, "copy the file into the folder.")
                return None
            return self._read(file, given, at)
        known = [*prompts] if isinstance(prompts, Mapping) else []
        known += [f.relative_to(folder).with_suffix("").as_posix() for f in folder.rglob("*.md")]
        self.report(
            at,
            "missing-prompt",
            f"`{self.node}` names the prompt `{given}`, which was not found",
            f"{suggest(given, known, 'the prompts are') if known else ''} Write {file}, or pass "
            f"compile(prompts={{{given!r}: ...}}).".lstrip(),
        )
        return None

    def _lacks(self, file: Path, at: Source) -> Prompt | None:
        message = f"the prompt of `{self.node}` is the file {file}, which does not exist"
        self.report(at, "missing-prompt", message, f"a relative path starts at {Path.cwd()}.")
        return None

    def _read(self, file: Path, label: str, at: Source) -> Prompt | None:
        try:
            text = file.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            message = f"{file} cannot be read as UTF-8 text: {error}"
            self.report(at, "bad-template", message, "save the prompt as UTF-8.")
            return None
        if "\0" in text:
            message = f"{file} is not UTF-8 text: it has NUL bytes"
            self.report(at, "bad-template", message, "save the prompt as UTF-8.")
            return None
        return self._parse(text, Source(str(file), 1), label, in_file=True)

    def _parse(self, text: str, at: Source, label: str, *, in_file: bool = False) -> Prompt | None:
        hint = "a prompt is a Jinja template. Put literal braces in {% raw %}...{% endraw %}."
        parse = self.home.parse if isinstance(self.home, SealedHome) else templates.parse
        try:
            template = parse(text)
        except jinja2.TemplateSyntaxError as error:
            at = Source(at.file, error.lineno) if in_file else at
            problem = f"is no valid template: {error.message}"
        else:
            if any(template.tree.find(kind) for kind in _LOADS):
                problem, hint = "loads another template", "a prompt is one template; copy the text."
            elif not text.strip():
                problem, hint = "is empty", "say what the model is to do."
            else:
                return Prompt(template, at, label, in_file)
        self.report(at, "bad-template", f"the prompt of `{self.node}` {problem}", hint)
        return None
