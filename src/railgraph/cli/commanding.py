"""What the commands share: their common options, and how each of them ends."""

import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal, claim_stdout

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
Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="DB",
        help="The run database: a SQLite file or postgresql://...; .railgraph/runs.db by default.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Concurrency = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most calls at a time, in all.")
]
Cache = Annotated[
    bool | None,
    typer.Option("--cache/--no-cache", help="Reuse the results of identical calls, or do not."),
]
Temporal = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Leave the work to the workers of this Temporal server."),
]
RunAhead = Annotated[
    bool | None,
    typer.Option(
        "--run-ahead/--no-run-ahead", help="Start a call as soon as its inputs exist, or do not."
    ),
]


class Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a command as Ctrl-C does."""


def do(work: Callable[[Terminal], Status]) -> NoReturn:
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
        except KeyboardInterrupt as stop:
            terminal.note("\n".join(["interrupted", *getattr(stop, "__notes__", ())]))
            status = Status.TERMINATED if isinstance(stop, Terminated) else Status.INTERRUPTED
    sys.exit(int(status))
