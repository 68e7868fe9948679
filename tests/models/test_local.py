"""The real local model."""

from importlib.util import find_spec

import pytest
from pydantic import BaseModel

from railgraph.core.errors import ConfigError, ProviderError, TruncationError
from railgraph.models.local import LocalModel

# Not `importorskip`: the engine reads its log level on import, and the library sets it first.
pytestmark = pytest.mark.skipif(not find_spec("mistralrs"), reason="needs the `local` extra")


class Planet(BaseModel):
    name: str
    moons: int


@pytest.fixture
def local():
    try:
        LocalModel().load()
    except ConfigError as error:
        pytest.skip(str(error))
    return "local"


def test_it_extracts_streams_and_prints_nothing(sync_asker, capfd, local):
    node = sync_asker(local, tokens=True)
    planet = node.ask(Planet, "Extract the planet: Mars has 2 moons.")
    assert planet == Planet(name="Mars", moons=2)
    assert Planet.model_validate_json("".join(e.text for e in node.of_kind("token"))) == planet
    assert node.meter.usage().calls == 1
    assert capfd.readouterr() == ("", "")


def test_its_limits_are_errors(sync_asker, local):
    with pytest.raises(TruncationError):
        sync_asker(LocalModel(max_tokens=2), is_async=True).ask(Planet, "Invent a planet.")
    with pytest.raises(ProviderError, match="greater than 8192"):
        sync_asker(local).ask(str, "word " * 9000)


def test_a_folder_without_a_model_is_a_config_error(sync_asker, tmp_path):
    with pytest.raises(ConfigError, match="cannot be loaded"):
        sync_asker(f"local:{tmp_path}").ask()
