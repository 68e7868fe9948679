import pytest
from serving import Served


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(machine, db=None, **options):
        servers.append(Served(machine, db or str(tmp_path / "server.db"), **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
