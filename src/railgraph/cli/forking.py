"""The `fork` command, and its options."""

from typing import Annotated

import typer

from railgraph.cli.commanding import (
    Cache,
    Concurrency,
    Db,
    Json,
    Models,
    Named,
    RunAhead,
    Using,
    do,
)
from railgraph.cli.options import require_filled, tiers_of
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal


def fork(
    target: Named,
    origin: Annotated[str, typer.Argument(metavar="RUN_ID", help="The run to start from.")],
    step: Annotated[
        str, typer.Argument(metavar="STEP", help="As `railgraph runs RUN_ID --steps` lists it.")
    ],
    edit: Annotated[
        str | None,
        typer.Option(metavar="JSON|@FILE", help="The step's output; without it, it runs again."),
    ] = None,
    repeat_effects: Annotated[
        bool, typer.Option("--repeat-effects", help="Go on though an effect may be repeated.")
    ] = False,
    fork_id: Annotated[str | None, typer.Option(metavar="ID", help="The new run's name.")] = None,
    model: Models = None,
    db: Db = None,
    as_json: Json = False,
    max_concurrency: Concurrency = None,
    token_budget: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop the new run after N tokens.")
    ] = None,
    cache: Cache = None,
    run_ahead: RunAhead = None,
    using: Using = None,
) -> None:
    """Start a new run from a step of a stored one, which stays as it is."""
    require_filled({"--edit": edit}, "@")
    require_filled({"RUN_ID": origin, "STEP": step, "--fork-id": fork_id, "--db": db})
    models = tiers_of(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.requests import Request
        from railgraph.cli.single import Branching, fork_run
        from railgraph.cli.targets import Target

        limits = max_concurrency, token_budget, cache, run_ahead
        request = Request(Target(target, using), models, db, *limits)
        wanted = Branching(origin, step, edit, repeat_effects)
        return fork_run(terminal, request, wanted, fork_id, as_json=as_json)

    do(work)
