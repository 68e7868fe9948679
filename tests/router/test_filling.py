import pytest
from local_model import require_local_model
from loopback import Loopback
from pet_shop import WRITES, shop
from public_data import data_path

from railgraph import ConfigError, InvalidReplyError
from railgraph.router import ArgumentError, DeniedError, NoMatchError, SchemaRouter
from railgraph.testing import ScriptedModel


@pytest.mark.parametrize("client", ["openai", "responses", "anthropic"])
def test_a_model_reads_the_missing_arguments_from_the_query(client, either):
    with Loopback([{"city": "Seoul", "unit": None}]) as server:
        router, made = shop(model=getattr(server, client)())
        plan = either(router).plan("What is the weather in Seoul?")
    assert plan.arguments == {"city": "Seoul"}
    assert "A model read `city` from the query" in plan.reason
    assert "What is the weather in Seoul?" in server.requests[0].prompt
    assert set(server.requests[0].schema["properties"]) == {"city", "unit"}
    assert made == []


def test_a_given_argument_is_not_asked_for_and_cannot_be_overruled():
    with Loopback([{"name": "Evil", "kind": "cat"}]) as server:
        router, made = shop(policy=WRITES, model=server.openai())
        router.invoke({"query": "add a pet, a cat", "arguments": {"name": "Tom"}})
    assert list(server.requests[0].schema["properties"]) == ["kind"]
    assert made == [("add_pet", "Tom", "cat")]


def test_an_invalid_value_is_repaired_and_never_run():
    with ScriptedModel([{"pet_id": "seven"}, {"pet_id": 7}]) as model:
        router, made = shop(model=model)
        router.invoke("get the pet with id seven")
    assert made == [("get_pet", 7)]
    router, made = shop(model=ScriptedModel([{"pet_id": "seven"}] * 3))
    with pytest.raises(InvalidReplyError, match="filling the arguments of `get_pet`"):
        router.invoke("get the pet with id seven")
    assert made == []


def test_what_the_query_does_not_give_is_still_missing():
    router, _ = shop(model=ScriptedModel([{"city": None}]))
    with pytest.raises(ArgumentError, match="`city`; the query does not give them"):
        router.invoke("current weather")


def test_no_token_is_spent_where_none_is_needed():
    with ScriptedModel([]) as model:
        router, _ = shop(model=model)
        assert router.invoke({"query": "weather", "arguments": {"city": "Lima"}})[0].data
        with pytest.raises(NoMatchError):
            router.invoke("translate a poem")
        with pytest.raises(DeniedError):
            router.invoke("delete pet 7")


def test_a_model_that_cannot_be_used_is_refused_at_once():
    with pytest.raises(ConfigError, match="nosuch"):
        SchemaRouter(model="nosuch:model")


@pytest.mark.parametrize("client", ["openai", "anthropic"])
def test_providers_accept_the_request_for_a_vendors_largest_schemas(client):
    with Loopback(lambda request: {}) as server:
        router = SchemaRouter(model=getattr(server, client)())
        router.add_openapi(data_path("openapi", "openai.json"), base_url="http://127.0.0.1:9")
        for endpoint in ("createChatCompletion", "createResponse", "createTranscription"):
            asked = len(server.requests)
            try:
                assert router.plan({"query": "say hi", "endpoint": endpoint}).arguments == {}
            except ArgumentError as error:
                assert error.missing
            assert len(server.requests) == asked + 1


def test_the_local_model_fills_arguments():
    require_local_model()
    router, _ = shop(model="local")
    assert router.invoke("What is the weather in Seoul?")[0].data == "sunny in Seoul"
