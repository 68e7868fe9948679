"""`ui`: loads the targets, finds their database, and serves the inspector on loopback."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from railgraph.cli.failures import UsageError, describe
from railgraph.cli.importing import split_target
from railgraph.cli.locating import locate, shown
from railgraph.cli.requests import client_for
from railgraph.cli.serving import answer_on, listening
from railgraph.cli.status import Status
from railgraph.cli.storage import let_go
from railgraph.cli.targets import Loaded, Target, for_a_client, load, require_tiers
from railgraph.cli.terminal import Terminal
from railgraph.core.errors import ConfigError
from railgraph.core.names import listed
from railgraph.core.showing import one_line
from railgraph.inspector.app import make_app
from railgraph.inspector.desk import Desk
from railgraph.pipeline.spec.loading import SUFFIXES
from railgraph.runs.database import Database

_HOST = "127.0.0.1"
_GRACE_SECONDS = 1


def inspect(
    terminal: Terminal,
    targets: Sequence[str],
    using: str | None,
    models: Mapping[str, str],
    given_db: str | None,
    port: int,
    temporal: str | None,
) -> Status:
    here = Path.cwd()  # a module may change it
    loaded = _loaded(targets, using, models, is_client=temporal is not None)
    db = _database(loaded, given_db, here)
    graphs = [one.checked.graph(db=db.address) for one in loaded.values()]
    for target, one in loaded.items():
        for warning in one.checked.diagnostics:
            terminal.note(f"{warning}\n")
        if one.checkpointer is not None and given_db is None:
            terminal.note(f"{target} has a checkpointer, whose runs the inspector cannot show.")

    def report(run_id: str, error: BaseException) -> None:
        terminal.note(f"run {one_line(run_id)}: {describe(error)}")

    clients = [client_for(terminal, one, temporal) for one in graphs] if temporal else []
    desk, token = Desk(db, graphs, report, clients), secrets.token_urlsafe(24)
    where = shown(db) + ("" if desk.is_set_up() else ", which has no runs yet")
    try:
        listener = listening(_HOST, port)
    except ConfigError as error:
        raise ConfigError(f"{error}. Give another --port; 0 takes a free one.") from None
    with listener:
        app = make_app(desk, token, shown(db))
        terminal.note(f"inspecting {where}; Ctrl-C ends it")
        if not graphs:
            terminal.note("With no TARGET it only reads. Name one to answer, resume and fork.")
        terminal.say(f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}")
        try:
            answer_on(listener, app, _GRACE_SECONDS)
        except KeyboardInterrupt as stop:
            if under_way := desk.under_way():
                let_go(db)
                stop.add_note(f"{listed(under_way)} had not ended, and can be resumed.")
            raise
    return Status.COMPLETED


def _loaded(
    targets: Sequence[str], using: str | None, models: Mapping[str, str], *, is_client: bool
) -> dict[str, Loaded]:
    specs = [text for text in targets if split_target(text)[0].lower().endswith(SUFFIXES)]
    # With no spec file among them, `load` says that --using is for none.
    chosen = (Target(text, using if text in specs or not specs else None) for text in targets)
    loaded = {one.text: load(one, models, is_alone=False) for one in chosen}
    loaded = {text: for_a_client(one) for text, one in loaded.items()} if is_client else loaded
    for one in loaded.values():
        one.checked.graph()  # raises what is wrong with it, before its tiers are asked for
    require_tiers([one.checked.program for one in loaded.values()], models)
    return loaded


def _database(loaded: Mapping[str, Loaded], given: str | None, here: Path) -> Database:
    places = [
        one.db if given is None and one.db else locate(given, here, one.home).text
        for one in loaded.values()
    ]
    found = {db.name: db for db in map(Database, places or [locate(given, here).text])}
    if len(found) > 1:
        names = listed([*map(shown, found.values())])
        raise UsageError(f"the targets keep their runs in {names}; pick one with --db")
    return next(iter(found.values()))
