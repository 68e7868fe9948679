import asyncio

import pytest
from serving import Served

from railgraph.machine import ControlManager


class OnALoop(ControlManager):
    def run(self, *args, **kwargs):
        return asyncio.run(self.arun(*args, **kwargs))

    def resume(self, *args, **kwargs):
        return asyncio.run(self.aresume(*args, **kwargs))


@pytest.fixture(params=["memory", "sqlite-async", "server", "server-postgresql-async"])
def manage(request, tmp_path):
    """Gives a machine's manager. Every test that takes this holds in both modes."""
    kind, servers = request.param, []
    cls = OnALoop if "async" in kind else ControlManager
    db = None if kind == "memory" else str(tmp_path / "runs.db")
    if "postgresql" in kind:
        db = request.getfixturevalue("postgres").fresh()

    def make(machine, **options):
        if "server" not in kind:
            return cls(machine, db=db, **options)
        servers.append(server := Served(machine, db, **options))
        return cls(machine, url=server.url, api_key=server.key, functions=options.get("functions"))

    make.is_remote, make.is_stored = "server" in kind, db is not None
    yield make
    for server in servers:
        server.stop()
