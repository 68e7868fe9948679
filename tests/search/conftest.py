import pytest


@pytest.fixture(autouse=True)
def cache_folder(offline, monkeypatch, tmp_path):
    monkeypatch.setenv("RAILGRAPH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def local_model():
    from railgraph.core.errors import ConfigError
    from railgraph.search import local

    try:
        local.load()
    except ConfigError as error:
        pytest.skip(str(error))
