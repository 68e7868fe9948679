"""The real local model."""

from importlib.util import find_spec

import pytest
from pydantic import BaseModel

from railgraph.core.errors import ConfigError, ProviderError, TruncationError
from railgraph.models.local import LocalModel

# Not `importorskip`: the engine reads its log level on import, and the library sets it first.
pytestmark = pytest.mark.skipif(not find_spec("mistralrs"), reason="needs the `local` extra")


class Person(BaseModel):
    name: str
    age: int


@pytest.fixture
def local():
    try:
        LocalModel().load()
    except ConfigError as error:
        pytest.skip(str(error))
    return "local"


def test_it_extracts_streams_and_prints_nothing(sync_asker, capfd, local):
    node = sync_asker(local, tokens=True)
    person = node.ask(Person, "Extract the person: Maria is 34 years old.")
    assert person == Person(name="Maria", age=34)
    assert Person.model_validate_json("".join(e.text for e in node.of_kind("token"))) == person
    assert node.meter.usage().calls == 1
    assert capfd.readouterr() == ("", "")


def test_its_limits_are_errors(sync_asker, local):
    with pytest.raises(TruncationError):
        sync_asker(LocalModel(max_tokens=2), is_async=True).ask(Person, "Invent a person.")
    with pytest.raises(ProviderError, match="greater than 8192"):
        sync_asker(local).ask(str, "word " * 9000)


def test_a_folder_without_a_model_is_a_config_error(sync_asker, tmp_path):
    with pytest.raises(ConfigError, match="cannot be loaded"):
        sync_asker(f"local:{tmp_path}").ask()
