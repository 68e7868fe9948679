"""The commands and their options. Each imports its work when called, so `--help` is quick."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal, claim_stdout

app = typer.Typer(
    help="Check, show and run railgraph pipelines.",
    epilog="Exit status: 0 completed, 1 failed or invalid, 2 usage, 3 paused.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Named = Annotated[
    str, typer.Argument(metavar="TARGET", help="file.py[:name], module[:name] or a spec file.")
]
Using = Annotated[
    str | None,
    typer.Option(metavar="MODULE", help="The module with a spec file's functions and types."),
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="[TIER=]SPEC",
        help="'local' or 'provider:name', for one tier or for all. May be repeated.",
    ),
]


def main() -> None:
    try:
        app(prog_name="railgraph")
    except SystemExit as ending:
        if ending.code in (Status.INTERRUPTED, Status.PIPE_CLOSED):
            # An ordinary exit would wait for the threads of the nodes that are still at work.
            os._exit(ending.code)
        raise


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"railgraph {version('railgraph')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Holds the options that come before a command."""


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")]) -> None:
    """Write a small project that runs with no API key."""

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.scaffold import scaffold

        return scaffold(terminal, folder)

    _do(work)


@app.command()
def check(target: Named, model: Models = None, using: Using = None) -> None:
    """List every problem in a pipeline, without running it."""
    models = _tiers(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.checking import check_target
        from railgraph.cli.targets import Target

        return check_target(terminal, Target(target, using), models)

    _do(work)


@app.command()
def show(
    target: Named,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid chart.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write to this file.")] = None,
    using: Using = None,
) -> None:
    """Print a pipeline's inputs, steps and types."""
    suffix = out.suffix.lower() if out else ""
    if suffix in (".py", ".yaml", ".yml", ".json", ".html", ".svg", ".png", ".pdf"):
        raise typer.BadParameter(f"it writes text or Mermaid, not {suffix}", param_hint="--out")

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.checking import show_target
        from railgraph.cli.targets import Target

        is_chart = mermaid or suffix == ".mmd"
        return show_target(terminal, Target(target, using), out, mermaid=is_chart)

    _do(work)


@app.command()
def run(
    target: Named,
    input: Annotated[
        str | None, typer.Option(metavar="JSON|@FILE", help="The inputs, as a JSON object.")
    ] = None,
    batch: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Run each row of a JSON Lines or CSV file."),
    ] = None,
    model: Models = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The run's name; ID-ROW in a batch.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    max_concurrency: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most calls at a time, in all.")
    ] = None,
    token_budget: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stop the run, or each row, after N tokens."),
    ] = None,
    jobs: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most rows of a batch at a time.")
    ] = 8,
    using: Using = None,
) -> None:
    """Run a pipeline once, or for each row of a file."""
    if input is not None and batch is not None:
        raise typer.BadParameter("give --input or --batch, not both")
    # What an unset shell variable leaves.
    for option, value in {"--input": input, "--batch": batch, "--run-id": run_id}.items():
        if value in ("", "@"):
            raise typer.BadParameter("it is empty", param_hint=option)
    models = _tiers(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.batch import run_batch
        from railgraph.cli.single import Request, run_once
        from railgraph.cli.targets import Target

        request = Request(Target(target, using), models, run_id, max_concurrency, token_budget)
        if batch is not None:
            return run_batch(terminal, request, batch, jobs)
        return run_once(terminal, request, input, as_json=as_json)

    _do(work)


def _tiers(given: list[str] | None) -> dict[str, str]:
    models: dict[str, str] = {}
    for text in given or ():
        tier, equals, spec = (part.strip() for part in text.partition("="))
        if not equals or ":" in tier:  # the `=` belongs to a model's name or folder
            tier, spec = "default", text.strip()
        if not tier or not spec:
            raise typer.BadParameter("write SPEC or TIER=SPEC", param_hint="--model")
        if models.setdefault(tier, spec) != spec:
            raise typer.BadParameter(f"the tier {tier!r} is given twice", param_hint="--model")
    return models


def _do(work: Callable[[Terminal], Status]) -> NoReturn:
    """Do a command's work, and turn whatever ends it into a message and an exit status."""
    with claim_stdout() as terminal:
        try:
            from railgraph.cli.failures import UsageError, describe

            try:
                status = work(terminal)
            except BrokenPipeError:
                raise
            except (Exception, SystemExit) as error:
                terminal.note(f"error: {describe(error)}")
                status = Status.USAGE if isinstance(error, UsageError) else Status.FAILED
        except BrokenPipeError:
            status = Status.PIPE_CLOSED
        except KeyboardInterrupt:
            terminal.note("interrupted")
            status = Status.INTERRUPTED
    sys.exit(int(status))
