"""The commands of the control server, and their options."""

from typing import Annotated

import typer

from railgraph.cli.commanding import Db, Json, Models, Named, do
from railgraph.cli.options import require_filled, tiers_of
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal

keys = typer.Typer(
    help="Make, list and revoke the control server's API keys.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def serve(
    target: Named,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65_535, metavar="N", help="0 takes a free one.")
    ] = 8470,
    model: Models = None,
    db: Db = None,
    rate: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most requests a second for each key.")
    ] = 100,
    max_body: Annotated[
        int, typer.Option(min=1, metavar="BYTES", help="The size of the largest request.")
    ] = 1_048_576,
) -> None:
    """Decide and commit a machine's steps for clients that run its handlers."""
    require_filled({"--db": db, "--host": host})
    models = tiers_of(model)

    def work(terminal: Terminal) -> Status:
        from railgraph.cli import serving
        from railgraph.cli.targets import Target

        how = serving.Serving(host, port, rate, max_body)
        return serving.serve(terminal, Target(target), models, db, how)

    do(work)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Who or what it is for.")],
    db: Db = None,
) -> None:
    """Make a key, and print it once."""
    require_filled({"--db": db})

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.keys import create

        return create(terminal, db, name)

    do(work)


@keys.command("list")
def list_keys(db: Db = None, as_json: Json = False) -> None:
    """List the keys, without their secrets."""
    require_filled({"--db": db})

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.keys import show

        return show(terminal, db, as_json=as_json)

    do(work)


@keys.command()
def revoke(
    key: Annotated[str, typer.Argument(metavar="KEY", help="Its id or its name.")], db: Db = None
) -> None:
    """Have every server refuse a key from now on."""
    require_filled({"--db": db})

    def work(terminal: Terminal) -> Status:
        from railgraph.cli.keys import revoke

        return revoke(terminal, db, key)

    do(work)
