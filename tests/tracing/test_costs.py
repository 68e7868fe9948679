"""A call costs what its provider lists, or has no known cost."""

import pytest
from loopback import Loopback, Say

from railgraph import Approve, Construct, Node, Operator, Usage, compile, resume, run, stream
from railgraph.core.usage import dollars
from railgraph.models.clients import seller_of
from railgraph.models.prices import Seller
from railgraph.testing import ScriptedModel

MILLION = 1_000_000


def cost_of(client, name, reply):
    with Loopback([reply] * 2) as server:
        ask = Node("ask", prompt="Say it", outputs=str)
        graph = compile(Construct("p", nodes=[ask]), models=getattr(server, client)(model=name))
        *_, streamed = stream(graph)
        assert run(graph).usage.cost == streamed.usage.cost
        return streamed.usage.cost


@pytest.mark.parametrize(
    ("client", "name", "cached", "wanted"),
    [  # by the providers' lists, in dollars for a million tokens
        ("responses", "gpt-4o-mini", (0, 0), 10_000 * 0.15 + 1_000 * 0.6),
        ("openai", "gpt-4o-mini", (4_000, 0), 6_000 * 0.15 + 4_000 * 0.075 + 1_000 * 0.6),
        ("anthropic", "claude-haiku-4-5", (4_000, 2_000), 4_000 + 400 + 2_000 * 1.25 + 1_000 * 5),
    ],
)
def test_a_listed_model_is_priced_with_its_cached_tokens(client, name, cached, wanted):
    reply = Say("it", usage=(10_000, 1_000), cached=cached)
    assert cost_of(client, name, reply) == pytest.approx(wanted / MILLION)


def test_an_unlisted_model_and_uncounted_tokens_have_no_cost():
    assert cost_of("openai", "house-model", Say("it")) is None
    assert cost_of("openai", "gpt-4o-mini", Say("it", usage=None)) is None


def test_an_address_tells_which_provider_is_behind_openais_client():
    used = {"input_tokens": MILLION, "output_tokens": 0}
    elsewhere = Seller("openai", "deepseek-chat", "https://api.deepseek.com/v1", is_listed=True)
    assert elsewhere.cost_of(None, used) > 0
    assert elsewhere.cost_of("gpt-4o-mini", used) is None
    assert Seller("openai", "deepseek-chat", is_listed=True).cost_of(None, used) is None


def test_a_cache_that_lasts_an_hour_has_its_own_rate():
    used = {"input_tokens": MILLION, "output_tokens": 0}
    used["input_token_details"] = {"cache_creation": 0, "ephemeral_1h_input_tokens": MILLION}
    assert Seller("anthropic", "claude-haiku-4-5", is_listed=True).cost_of(None, used) == 2


def test_a_model_with_fallbacks_is_known_by_its_first():
    with Loopback() as server:
        chat = server.openai(model="gpt-4o").with_fallbacks([server.anthropic()])
    assert (seller_of(chat).provider, seller_of(chat).model, seller_of(chat).settings) == (
        "openai",
        "gpt-4o",
        {},
    )


def test_one_unknown_price_makes_the_total_unknown_and_shares_survive_a_resume(db):
    nodes = [
        Node("known", prompt="Say it", outputs=str, model="real") | Operator(),
        Node("unknown", prompt="Say more", outputs=str, model="fake"),
    ]
    with Loopback(["it"]) as server:
        models = {"real": server.openai(model="gpt-4o"), "fake": ScriptedModel(["more"])}
        graph = compile(Construct("p", nodes=nodes), models=models, db=db)
        paused = run(graph)
    usage = resume(graph, paused.run_id, {paused.pending[0]: Approve()}).usage
    assert usage.by_node["known"].cost == pytest.approx(paused.usage.cost) != 0
    assert usage.cost is None and usage.by_node["unknown"].cost is None and Usage().cost == 0


def test_dollars():
    shown = [dollars(cost) for cost in (None, 0, 0.000123456, 0.5, 1234.5)]
    assert shown == ["unknown", "$0.00", "$0.000123", "$0.500", "$1,234.50"]
