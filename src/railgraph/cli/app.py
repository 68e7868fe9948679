"""The commands and their options. Each imports its work when called, so `--help` is quick."""

import os
import signal
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from railgraph.cli import cache as cache_commands
from railgraph.cli import control, evaluation, forking, ui, working
from railgraph.cli.commanding import (
    Cache,
    Concurrency,
    Db,
    Json,
    Models,
    Named,
    RunAhead,
    Temporal,
    Terminated,
    Using,
    do,
)
from railgraph.cli.options import (
    STATUSES,
    one_of,
    require_filled,
    seconds_of,
    statuses_of,
    tiers_of,
)
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal

app = typer.Typer(
    help="Check, show, run and resume railgraph pipelines, machines and agents.",
    epilog="Exit status: 0 completed, 1 failed or invalid, 2 usage, 3 paused, 4 rejected.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def main() -> None:
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _terminate)
        if hasattr(os, "register_at_fork"):  # a node's pool of processes is ended with SIGTERM
            os.register_at_fork(
                after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL)
            )
    try:
        app(prog_name="railgraph")
    except SystemExit as ending:
        if ending.code in (Status.INTERRUPTED, Status.PIPE_CLOSED, Status.TERMINATED):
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

    do(work)


@app.command()
def check(target: Named, model: Models = None, using: Using = None) -> None:
    """List every problem in a pipeline, without running it."""
    models = tiers_of(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.checking import check_target
        from railgraph.cli.targets import Target

        return check_target(terminal, Target(target, using), models)

    do(work)


@app.command()
def show(
    target: Named,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid chart.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write to this file: .html, .svg, .mmd, or else text."),
    ] = None,
    using: Using = None,
) -> None:
    """Print a pipeline's inputs, steps and types, or draw them."""
    suffix = out.suffix.lower() if out else ""
    if suffix in (".py", ".yaml", ".yml", ".json", ".htm", ".png", ".jpg", ".jpeg", ".pdf"):
        message = f"it writes .html, .svg, .mmd or text, not {suffix}"
        raise typer.BadParameter(message, param_hint="--out")
    if mermaid and suffix in (".html", ".svg"):
        raise typer.BadParameter(f"a Mermaid chart is no {suffix} file", param_hint="--out")

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.checking import show_target
        from railgraph.cli.targets import Target

        return show_target(terminal, Target(target, using), out, ".mmd" if mermaid else suffix)

    do(work)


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
    db: Db = None,
    no_db: Annotated[
        bool, typer.Option("--no-db", help="Store nothing; the run cannot be resumed.")
    ] = False,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The run's name; ID-ROW in a batch.")
    ] = None,
    as_json: Json = False,
    max_concurrency: Concurrency = None,
    token_budget: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Stop the run, or each row, after N tokens."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The most rows of a batch at a time; 8 by default."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Run a batch afresh, and not from where it stopped.")
    ] = False,
    cache: Cache = None,
    run_ahead: RunAhead = None,
    using: Using = None,
    temporal: Temporal = None,
) -> None:
    """Run a pipeline once, or for each row of a file."""
    one_of({"--input": input, "--batch": batch})
    one_of({"--db": db, "--no-db": no_db})
    one_of({"--cache": cache, "--no-db": no_db})
    require_filled({"--input": input, "--batch": batch}, "@")
    require_filled({"--run-id": run_id, "--db": db, "--temporal": temporal})
    one_of({"--temporal": temporal, "--no-db": no_db})
    if temporal is not None and jobs is not None:
        raise typer.BadParameter("with --temporal, give it to each worker", param_hint="--jobs")
    if again and batch is None:
        raise typer.BadParameter("it goes with --batch", param_hint="--again")
    models = tiers_of(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.batch import Batch, run_batch
        from railgraph.cli.requests import Request
        from railgraph.cli.single import run_once
        from railgraph.cli.targets import Target

        limits = max_concurrency, token_budget, cache, run_ahead
        request = Request(Target(target, using), models, db, *limits, not no_db, temporal)
        if batch is not None:
            return run_batch(terminal, request, Batch(batch, run_id, jobs, is_fresh=again))
        return run_once(terminal, request, run_id, input, as_json=as_json)

    do(work)


@app.command()
def resume(
    target: Named,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="As `railgraph runs` lists it.")],
    approve: Annotated[bool, typer.Option("--approve", help="Approve what it asks.")] = False,
    reject: Annotated[
        str | None, typer.Option(metavar="REASON", help="Reject what it asks.")
    ] = None,
    edit: Annotated[
        str | None, typer.Option(metavar="JSON|@FILE", help="Go on with this value instead.")
    ] = None,
    question: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Answer this one only; a prefix will do. May be repeated."),
    ] = None,
    model: Models = None,
    db: Db = None,
    as_json: Json = False,
    max_concurrency: Concurrency = None,
    token_budget: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="A new budget, which counts what has been spent."),
    ] = None,
    cache: Cache = None,
    run_ahead: RunAhead = None,
    using: Using = None,
    temporal: Temporal = None,
) -> None:
    """Answer a paused run, or carry on one that stopped."""
    is_answered = one_of({"--approve": approve, "--reject": reject, "--edit": edit})
    require_filled({"--edit": edit}, "@")
    require_filled({"--temporal": temporal})
    require_filled(
        {"RUN_ID": run_id, "--db": db, "--question": min(question) if question else None}
    )
    if question and not is_answered:
        raise typer.BadParameter("add --approve, --reject or --edit", param_hint="--question")
    models = tiers_of(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.answering import Reply
        from railgraph.cli.requests import Request
        from railgraph.cli.single import resume_run
        from railgraph.cli.targets import Target

        limits = max_concurrency, token_budget, cache, run_ahead
        request = Request(Target(target, using), models, db, *limits, temporal=temporal)
        reply = Reply(approve, reject, edit, question or ())
        return resume_run(terminal, request, run_id, reply, as_json=as_json)

    do(work)


app.command()(forking.fork)
app.command()(working.worker)


@app.command()
def runs(
    run_id: Annotated[
        str | None, typer.Argument(metavar="RUN_ID", help="Show this run in full.")
    ] = None,
    db: Db = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    status: Annotated[
        list[str] | None,
        typer.Option(metavar="S", help=f"One of {', '.join(STATUSES)}. May be repeated."),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The most runs to list; 50, or all with --json."),
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Only runs unchanged for this long, such as 30d or 12h."),
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="List the steps of RUN_ID.")] = False,
    delete: Annotated[
        bool,
        typer.Option("--delete", help="Delete RUN_ID, or the ended runs that --older-than picks."),
    ] = False,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Take RUN_ID from the workers; it can be resumed.")
    ] = False,
) -> None:
    """List the stored runs, show or cancel one, or delete some."""
    require_filled({"RUN_ID": run_id, "--db": db})
    for name, value in {"--status": status, "--limit": limit, "--older-than": older_than}.items():
        one_of({"RUN_ID": run_id, name: value or None})
    one_of({"--delete": delete, "--limit": limit})
    one_of({"--delete": delete, "--steps": steps, "--cancel": cancel})
    if (steps or cancel) and run_id is None:
        raise typer.BadParameter("add RUN_ID", param_hint="--steps" if steps else "--cancel")
    if delete and run_id is None and older_than is None:
        raise typer.BadParameter("add RUN_ID, or --older-than AGE", param_hint="--delete")
    statuses, age = statuses_of(status), None if older_than is None else seconds_of(older_than)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli import deleting, listing

        shelf = listing.Shelf.at(db)
        if cancel and run_id is not None:
            return deleting.cancel_run(terminal, shelf, run_id, as_json=as_json)
        if delete and run_id is not None:
            return deleting.delete_run(terminal, shelf, run_id, as_json=as_json)
        if delete and age is not None:
            return deleting.delete_old(terminal, shelf, statuses, age, as_json=as_json)
        if run_id is None:
            return listing.list_runs(terminal, shelf, statuses, age, limit, as_json=as_json)
        from railgraph.cli.details import show_run
        from railgraph.cli.steps import list_steps

        return (list_steps if steps else show_run)(terminal, shelf, run_id, as_json=as_json)

    do(work)


app.command()(control.serve)
app.add_typer(control.keys, name="keys")
app.add_typer(cache_commands.commands, name="cache")
app.command("eval")(evaluation.evaluate)
app.command()(ui.ui)
