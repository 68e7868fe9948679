import pytest
from router.mcp_servers.lab import Lab, Web


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    made.reset()
    return made


@pytest.fixture
def web(lab):
    with Web(lab) as serving:
        yield serving
