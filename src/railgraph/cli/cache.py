"""`cache`: the commands, and their options."""

from typing import Annotated

import typer

from railgraph.cli.commanding import Db, Json, do
from railgraph.cli.options import bytes_of, require_filled
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal

commands = typer.Typer(
    help="List, limit and clear the cache.", no_args_is_help=True, rich_markup_mode=None
)
OfNode = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only the entries that this node stored.")
]


@commands.command("list")
def list_entries(
    db: Db = None,
    node: OfNode = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The most entries to list; 50, or all with --json."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the entries, the most recently used first."""
    require_filled({"--db": db, "--node": node})

    def work(terminal: Terminal) -> Status:
        from railgraph.cli import caching

        return caching.show(terminal, db, node, limit, as_json=as_json)

    do(work)


@commands.command()
def limit(
    size: Annotated[
        str | None, typer.Argument(metavar="SIZE", help="Bytes, or a size such as 500MB or 2GiB.")
    ] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Show the limit on the cache's size, or set it."""
    require_filled({"--db": db})
    most = None if size is None else bytes_of(size)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli import caching

        return caching.limit(terminal, db, most, as_json=as_json)

    do(work)


@commands.command()
def clear(db: Db = None, node: OfNode = None, as_json: Json = False) -> None:
    """Delete the entries. Runs stay as they are."""
    require_filled({"--db": db, "--node": node})

    def work(terminal: Terminal) -> Status:
        from railgraph.cli import caching

        return caching.clear(terminal, db, node, as_json=as_json)

    do(work)
