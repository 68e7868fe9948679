"""The real local model."""

from importlib.util import find_spec

import pytest
from pydantic import BaseModel

from railgraph import Construct, compile, node, run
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


def test_a_misspelt_option_is_refused():
    with pytest.raises(ValueError, match="max_token\n  Extra inputs"):
        LocalModel(max_token=2)


def test_it_extracts_streams_and_prints_nothing(sync_asker, capfd, local):
    asker = sync_asker(local, tokens=True)
    planet = asker.ask(Planet, "Extract the planet: Mars has 2 moons.")
    assert planet == Planet(name="Mars", moons=2)
    assert Planet.model_validate_json("".join(e.text for e in asker.of_kind("token"))) == planet
    assert asker.meter.usage().calls == 1
    assert capfd.readouterr() == ("", "")


def test_its_limits_are_errors(sync_asker, local):
    with pytest.raises(TruncationError):
        sync_asker(LocalModel(max_tokens=2), is_async=True).ask(Planet, "Invent a planet.")
    with pytest.raises(ProviderError, match="greater than 8192"):
        sync_asker(local).ask(str, "word " * 9000)


def test_a_folder_without_a_model_is_a_config_error(sync_asker, tmp_path):
    with pytest.raises(ConfigError, match="cannot be loaded"):
        sync_asker(f"local:{tmp_path}").ask()


def test_it_calls_a_tool_and_answers_from_the_result(local):
    def stock(product: str) -> int:
        """How many of a product are in stock."""
        return 412 if product.lower().startswith("hinge") else 0

    class Stock(BaseModel):
        product: str
        count: int

    @node(mode="agent", tools=[stock], prompt="{{ question }}")
    def answer(question: str) -> Stock: ...

    graph = compile(Construct("p", nodes=[answer]), models=local)
    result = run(graph, "How many hinges are in stock?")
    assert (result[answer].count, [one.result for one in result.tool_calls]) == (412, ["412"])
