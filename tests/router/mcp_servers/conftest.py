import pytest
from router.mcp_servers.lab import Lab, Web
from router.mcp_servers.routing import Routed


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    made.reset()
    return made


@pytest.fixture
def web(lab):
    with Web(lab) as serving:
        yield serving


@pytest.fixture(scope="session", params=["stdio-new", "stdio-old", "http-new", "http-old"])
def _shared(request, tmp_path_factory):
    """A process takes seconds to start, so each kind of server is started once."""
    transport, era = request.param.split("-")
    lab = Lab(tmp_path_factory.mktemp("lab"))
    lab.reset()
    with Web(lab, era) as web:
        server = web.url if transport == "http" else lab.command(era)
        with Routed(server, trust_hints=True, max_response=100_000) as routed:
            routed.lab = lab
            yield routed


@pytest.fixture
def shared(_shared):
    _shared.lab.reset()
    _shared.call("pid")  # a write, so the list is read again
    return _shared
