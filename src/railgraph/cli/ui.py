"""The command of the inspector, and its options."""

from typing import Annotated

import typer

from railgraph.cli.commanding import Db, Models, Temporal, Using, do
from railgraph.cli.options import require_filled, tiers_of
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal


def ui(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TARGET...]", help="Those whose runs it may answer and fork."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65_535, metavar="N", help="0 takes a free one.")
    ] = 8471,
    model: Models = None,
    db: Db = None,
    using: Using = None,
    temporal: Temporal = None,
) -> None:
    """Inspect the stored runs in a browser, and answer, resume and fork them."""
    require_filled({"--db": db, "--temporal": temporal})
    models = tiers_of(model)
    if not targets and (models or using is not None):
        raise typer.BadParameter("add a TARGET", param_hint="--model" if models else "--using")
    if not targets and temporal is not None:
        raise typer.BadParameter("add a TARGET", param_hint="--temporal")

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.inspecting import inspect

        return inspect(terminal, targets or [], using, models, db, port, temporal)

    do(work)
