"""`check` and `show`: what can be said about a pipeline without running it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from railgraph.cli.status import Status
from railgraph.cli.targets import Target, load
from railgraph.cli.terminal import Terminal, counted, harmless
from railgraph.core.errors import CompileError, ConfigError
from railgraph.drawing import html_of, svg_of
from railgraph.ir.contents import agents_of
from railgraph.ir.diagram import diagram_of
from railgraph.ir.printer import to_mermaid, to_text


def check_target(terminal: Terminal, target: Target, models: Mapping[str, str]) -> Status:
    claims: tuple[str, ...] = ()
    try:
        checked = load(target, models).checked
    except CompileError as error:  # from the module's own call of `compile`
        found, subject = error.diagnostics, target.text
    else:
        program = checked.program
        size = counted(len(program.steps), "call" if program.flow else "node")
        if program.state is not None:
            size = counted(len([*agents_of(program)]), "agent")
        if program.machine is not None:
            size = counted(len(program.machine.stages), "node")
            claims = program.machine.claims
        found, subject = checked.diagnostics, f"{program.name} ({size})"
    for diagnostic in found:
        terminal.say(f"{diagnostic}\n")
    errors = sum(diagnostic.severity == "error" for diagnostic in found)
    # A path that was left out, because an edge names no node, might break a claim.
    for claim in claims if all(one.code.startswith("missing-") for one in found) else ():
        terminal.say(f"proved: {claim}")
    counts = [(errors, "error"), (len(found) - errors, "warning")]
    verdict = ", ".join(counted(count, noun) for count, noun in counts if count)
    terminal.say(f"{subject}: {verdict or 'ok'}")
    return Status.FAILED if errors else Status.COMPLETED


def show_target(terminal: Terminal, target: Target, out: Path | None, form: str) -> Status:
    checked = load(target, {}).checked
    found = [one for one in checked.diagnostics if one.code != "missing-model"]
    # The picture is right without the prompts' text, but not with a broken wire.
    if any(one.severity == "error" and one.code != "missing-prompt" for one in found):
        raise CompileError(found)
    for diagnostic in found:
        terminal.note(f"{diagnostic}\n")
    if form in (".html", ".svg"):
        text = (html_of if form == ".html" else svg_of)(diagram_of(checked.program))
    else:
        text = harmless((to_mermaid if form == ".mmd" else to_text)(checked.program))
    if out is None:
        terminal.say(text)
        return Status.COMPLETED
    try:
        out.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"{out} cannot be written: {error.strerror}") from None
    terminal.note(f"wrote {out}")
    return Status.COMPLETED
