"""Which model a node gets."""

import os
import sys

import pytest
from loopback import KEY, Loopback

from railgraph.core.errors import ConfigError
from railgraph.core.settings import Settings
from railgraph.models.resolve import Models
from railgraph.testing import FillingModel


@pytest.fixture(autouse=True)
def server(monkeypatch):
    for name in [name for name in os.environ if name.startswith("RAILGRAPH_")]:
        monkeypatch.delenv(name)
    with Loopback(lambda request: request.body["model"]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def test_each_source_yields_to_the_one_before_it(monkeypatch):
    def chosen(given, wanted="very-fast"):
        return Models(given, settings).connect(wanted).name

    settings = Settings(model="local:setting")
    assert chosen(None) == chosen(None, None) == "local:setting"
    settings = settings.updated(models={"very-fast": "local:tier-setting"})
    assert chosen(None) == "local:tier-setting"
    monkeypatch.setenv("RAILGRAPH_MODEL", "local:variable")
    assert chosen(None) == "local:variable"
    monkeypatch.setenv("RAILGRAPH_MODEL_VERY_FAST", "local:tier-variable")
    assert chosen(None) == "local:tier-variable"
    assert chosen("local:only") == chosen({"default": "local:only"}) == "local:only"
    assert chosen({"default": "local:only", "very-fast": "local:tier"}) == "local:tier"
    assert chosen("local:only", "local:literal") == "local:literal"
    assert chosen({"local:literal": "local:instead"}, "local:literal") == "local:instead"
    assert chosen("local:only", FillingModel()) == "FillingModel"


@pytest.mark.parametrize("spec", ["openai:gpt-test", "anthropic:claude-test"])
def test_a_provider_string_reaches_its_provider(sync_asker, server, spec):
    node = sync_asker(spec)
    assert node.ask() == spec.partition(":")[2]
    assert server.requests[0].api == spec.partition(":")[0]
    assert KEY in node.model.secrets


@pytest.mark.parametrize(
    ("given", "wanted", "words"),
    [
        (None, None, "no default model"),
        ({"fast": "local"}, "fsat", "did you mean `fast`"),
        ({"fast": "local"}, "deep", "RAILGRAPH_MODEL_DEEP"),
        ({"fast": "gpt-5"}, "fast", "provider:name"),
        (None, "openai:", "does not name a model"),
        (None, "opneai:gpt-5", "did you mean `openai`"),
        (None, "local:./no/such/folder", "neither a folder"),
        ({"fast": 3}, "fast", "`int` is not a chat model"),
        (FillingModel, None, "the class `FillingModel`"),
    ],
)
def test_a_problem_says_what_to_do(given, wanted, words):
    models = Models(given, Settings())
    assert words in " ".join(models.problem(wanted))
    with pytest.raises(ConfigError, match=words):
        models.connect(wanted)


@pytest.mark.parametrize(
    ("spec", "package", "command"),
    [
        ("local", "mistralrs", 'pip install ".[local]"'),
        ("openai:gpt-5", "langchain_openai", 'pip install ".[openai]"'),
        ("groq:llama", "langchain_groq", "pip install langchain-groq"),
    ],
)
def test_a_missing_package_comes_with_its_install_command(monkeypatch, spec, package, command):
    monkeypatch.setitem(sys.modules, package, None)
    assert command in Models(None, Settings()).problem(spec)[1]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_missing_key_is_found_on_connecting_and_not_before(monkeypatch, provider):
    monkeypatch.delenv(variable := f"{provider.upper()}_API_KEY")
    models = Models(f"{provider}:some-model", Settings())
    assert models.problem(None) is None
    with pytest.raises(ConfigError, match=variable):
        models.connect(None)


def test_tiers_that_name_one_model_share_its_limit():
    shared = FillingModel()
    given = {"a": shared, "b": shared, "c": FillingModel(), "d": "local", "e": "local:other"}
    models = Models(given, Settings(model_concurrency={"b": 2, "local:other": 3}))
    assert models.connect("a") is models.connect("b") is models.connect(shared)
    assert [models.connect(tier).limit.size for tier in "acde"] == [2, 64, 1, 3]
