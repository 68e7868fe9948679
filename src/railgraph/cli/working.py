"""The command that makes this process a worker, and its options."""

from typing import Annotated

import typer

from railgraph.cli.commanding import Db, Models, Named, Using, do
from railgraph.cli.options import require_filled, tiers_of
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal


def worker(
    target: Named,
    temporal: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where Temporal is, such as localhost:7233.")
    ],
    db: Db = None,
    model: Models = None,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="The most runs at a time.")] = 8,
    grace: Annotated[
        float,
        typer.Option(
            min=0, max=86_400, metavar="SECONDS", help="How long its runs go on after SIGTERM."
        ),
    ] = 20,
    using: Using = None,
) -> None:
    """Take a pipeline's runs from Temporal, until SIGTERM or Ctrl-C."""
    require_filled({"--db": db, "--temporal": temporal})
    models = tiers_of(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.requests import Request
        from railgraph.cli.targets import Target
        from railgraph.core.showing import one_line
        from railgraph.workers import Worker

        def log(text: str) -> None:
            terminal.note(one_line(text, 2000))

        request = Request(Target(target, using), models, db, None, None)
        graph, _, _ = request.open(terminal, cure="make a Worker(graph, ..., context=...)")
        Worker(graph, temporal, jobs=jobs, grace=grace, log=log).serve()
        return Status.COMPLETED

    do(work)
