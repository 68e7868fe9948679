import json
import os
import random
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from public_data import data_path

from railgraph.core.errors import ConfigError, InputError
from railgraph.search import cache
from railgraph.search.classifier import MAX_TEXT, Classifier, Route
from railgraph.search.terms import terms_of, words_of

SHOP = {
    "extract": Route("wants money back", examples=["I want a refund", "give me my money back"]),
    "status": Route("asks where an order is", examples=["where is my parcel"]),
}
CHAT = SHOP | {
    "greet": Route(examples=["hi", "hello"]),
    "close": Route(examples=["thanks", "thank you"]),
    "agree": Route(examples=["yes", "👍"]),
    "deny": Route(examples=["no"]),
}
TOPICS = [{"refund", "money", "reimburse"}, {"parcel", "order", "shipment"}, {"zebra"}]


def one_hot(texts):
    return [[float(bool(topic & set(words_of(text)))) for topic in TOPICS] for text in texts]


def with_other(texts):
    return [[*vector, float(not any(vector))] for vector in one_hot(texts)]


def with_high_floor(texts):
    return [[*vector, 3.0] for vector in with_other(texts)]


def hashed(texts):
    vectors = np.zeros((len(texts), 64))
    for vector, text in zip(vectors, texts, strict=True):
        for term in terms_of(words_of(text)):
            vector[zlib.crc32(term.encode()) % 64] += 1
    return vectors


class LikeLangChain:
    def embed_documents(self, texts):
        return one_hot(texts)

    def embed_query(self, text):
        return one_hot([text])[0]


@pytest.mark.parametrize("routes", [SHOP, CHAT])
@pytest.mark.parametrize(
    ("text", "route"),
    [
        ("Please refund order 12, the mug arrived broken and I am upset", "extract"),
        ("refund order 12", "extract"),
        ("hi, I want a refund", "extract"),
        ("Where is order 12?", "status"),
        ("has my parcel shipped?", "status"),
        ("status", "status"),
        ("what's the weather", None),
        ("where is my horoscope", None),
        ("xqzt vbnm", None),
    ],
)
def test_a_few_routes_are_told_apart_by_their_words(routes, text, route):
    assert Classifier(routes).judge(text).route == route


@pytest.mark.parametrize(
    ("text", "route"),
    [("Hi!", "greet"), ("hi there", "greet"), ("thanks a lot", "close"), ("NO", "deny")],
)
def test_examples_of_stop_words_work(text, route):
    assert Classifier(CHAT).judge(text).route == route


def test_descriptions_or_names_are_enough():
    described = {"r1": Route("questions about invoices"), "r2": Route("reports of crashes")}
    assert Classifier(described).judge("the app crashed on start").route == "r2"
    named = Classifier({"billing": Route(), "techSupport": Route()})
    assert named.judge("I need support").route == "techSupport"
    alone = Classifier({"only": Route("questions about invoices")})
    assert [alone.judge(text).route for text in ("my invoice", "my cat")] == ["only", None]


@pytest.mark.parametrize(
    ("text", "route"),
    [("请给我退款好吗", "a"), ("包裹到了吗", "b"), ("где посылка", "b"), ("今天天气", None)],
)
@pytest.mark.parametrize("embedder", [None, "local"])
def test_other_scripts_are_routed_by_their_words(request, embedder, text, route):
    if embedder:
        request.getfixturevalue("local_model")
    routes = {
        "a": Route(examples=["我要退款", "верните деньги"]),
        "b": Route(examples=["我的包裹在哪里", "где моя посылка"]),
    }
    classifier = Classifier(routes, embedder)
    assert classifier.judge(text).route == route
    assert classifier.judge("good morning").route is None


def test_an_example_goes_to_its_route_beyond_doubt():
    routes = CHAT | {"cpp": Route(examples=["C++"]), "sharp": Route(examples=["C#"])}
    classifier = Classifier(routes)
    for name, route in routes.items():
        for example in route.examples:
            judgement = classifier.judge(example)
            assert (judgement.route, judgement.is_doubtful) == (name, False)


@pytest.mark.parametrize("embedder", [None, hashed, one_hot])
@pytest.mark.parametrize("text", ["refund my money", "a refund today"])
def test_a_tie_is_doubtful_and_has_no_route(embedder, text):
    twin = Route(examples=["refund my money", "I was charged twice"])
    routes = {"b": twin, "first_in_line": twin, "status": SHOP["status"]}
    judgement = Classifier(routes, embedder).judge(text)
    assert (judgement.route, judgement.is_doubtful) == (None, True)
    assert judgement.candidates == ("b", "first_in_line", "status")


def test_a_text_with_no_shared_word_is_doubtful_and_a_blank_one_is_not():
    classifier = Classifier(SHOP)
    judgement = classifier.judge("reimburse purchase")
    assert (judgement.route, judgement.is_doubtful) == (None, True)
    assert judgement.candidates == ("extract", "status")
    for blank in ("", " \n"):
        assert (classifier.judge(blank).route, classifier.judge(blank).is_doubtful) == (None, False)


def test_a_clear_case_is_not_doubtful():
    assert not Classifier(SHOP).judge("I would like a refund, give the money back").is_doubtful


def test_a_long_text_is_read_up_to_the_limit():
    classifier = Classifier(CHAT)
    filler = " ".join(f"w{at}" for at in range(MAX_TEXT))
    assert classifier.judge(f"refund {filler}").route == "extract"
    assert classifier.judge(f"{filler} refund").route is None


@pytest.mark.parametrize("embedder", [one_hot, with_other, with_high_floor, LikeLangChain()])
def test_any_embedder_routes_by_meaning_and_refuses(embedder):
    classifier = Classifier(SHOP, embedder)
    texts = ["reimburse purchase", "track shipment", "zebra", "nice weather"]
    assert [classifier.judge(text).route for text in texts] == ["extract", "status", None, None]
    assert not classifier.judge("reimburse purchase").is_doubtful


def test_routes_are_embedded_once_at_the_first_text_and_again_after_a_failure():
    seen, failures = [], [OSError("down")]

    def embed(texts):
        if failures:
            raise failures.pop()
        time.sleep(0.01)
        seen.extend(texts)
        return one_hot(texts)

    classifier = Classifier(SHOP, embed)
    with pytest.raises(OSError, match="down"):
        classifier.judge("reimburse")
    with ThreadPoolExecutor(4) as pool:
        assert {one.route for one in pool.map(classifier.judge, ["reimburse"] * 8)} == {"extract"}
    assert seen.count("I want a refund") == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Route(examples="hi"), "not one text"),
        (lambda: Route(examples=None), "list of texts, not .*NoneType"),
        (lambda: Route(examples=["hi", 3]), r"`examples\[1\]` must be text, not .*int"),
        (lambda: Route(["hi"]), "`description` must be text, not .*list"),
        (lambda: Classifier({}), "empty"),
        (lambda: Classifier(["a"]), "must map names to routes"),
        (lambda: Classifier({1: Route()}), "name must be text"),
        (lambda: Classifier({"a": "text"}), "`a` must be a `Route`"),
        (lambda: Classifier(SHOP, "remote"), "`embedder` must be"),
        (lambda: Classifier(SHOP, lambda texts: [[1.0]]).judge("hi"), "gave 1 vectors"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


def test_only_text_is_judged():
    with pytest.raises(InputError, match="NoneType"):
        Classifier(SHOP).judge(None)


def test_examples_are_kept_as_a_tuple():
    assert Route(examples=iter(["a", "b"])).examples == ("a", "b")


WORDS = st.sampled_from(["refund", "parcel", "zebra", "my", "hi", "no", "退款", "12", "?"])
TEXTS = st.lists(WORDS, max_size=4).map(" ".join) | st.text(max_size=6)
ROUTES = st.builds(Route, TEXTS, st.lists(TEXTS, max_size=3))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.dictionaries(TEXTS, ROUTES, min_size=1, max_size=7),
    TEXTS,
    st.sampled_from([None, hashed, with_high_floor]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_judgement_is_well_formed_and_ignores_order(routes, text, embedder):
    judgement = Classifier(routes, embedder).judge(text)
    assert len(set(judgement.candidates) & set(routes)) == min(len(routes), 5)
    assert judgement.route in (None, judgement.candidates[0])
    assert 0 <= judgement.score <= 1
    backwards = {n: Route(r.description, r.examples[::-1]) for n, r in reversed(routes.items())}
    assert Classifier(backwards, embedder).judge(text) == judgement


def test_the_hash_seed_changes_nothing():
    program = (
        "from railgraph.search.classifier import *\n"
        f"print([*map(Classifier({CHAT!a}).judge, ['no thanks', 'my order, my money', 'x'])])"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_two_thousand_routes_fit_in_seconds():
    draw, words = random.Random(0), [f"w{at}" for at in range(5000)]
    routes = {
        f"r{at}": Route("", [" ".join([f"k{at}", *draw.sample(words, 7)]) for _ in range(10)])
        for at in range(2000)
    }
    start = time.thread_time()
    assert Classifier(routes).judge("k1234 w1 w2").route == "r1234"
    assert time.thread_time() - start < 10


def test_the_local_embedder_knows_a_paraphrase_and_caches_only_the_routes(local_model):
    from railgraph.search import local

    classifier = Classifier(SHOP, "local")
    texts = ["can I be reimbursed?", "has the package been delivered", "what's the weather"]
    assert [classifier.judge(text).route for text in texts] == ["extract", "status", None]
    assert list(cache.read(local.load()[1], [*texts, "I want a refund"])) == ["I want a refund"]


def test_clinc150_is_routed_and_refused_by_meaning(local_model):
    def rows(file):
        lines = data_path("routing", "clinc150", file).read_text("utf-8").splitlines()
        return list(map(json.loads, lines))

    # The names say nothing, so the figures come from the examples alone.
    names = {row["name"]: f"r{at}" for at, row in enumerate(rows("routes.jsonl"))}
    routes = {names[row["name"]]: Route("", row["examples"]) for row in rows("routes.jsonl")}
    classifier, right, refused, doubtful = Classifier(routes, "local"), [], [], []
    for row in rows("queries_dev.jsonl"):
        judgement = classifier.judge(row["query"])
        doubtful.append(judgement.is_doubtful)
        if row["expected"]:
            right.append(judgement.route == names[row["expected"][0]])
        else:
            refused.append(judgement.route is None)
    assert np.mean(right) >= 0.84
    assert np.mean(refused) >= 0.88
    assert np.mean(doubtful) <= 0.3
