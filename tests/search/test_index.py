"""What holds for any catalogue and any query."""

import random
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from railgraph.core.errors import InputError
from railgraph.search.index import MAX_QUERY, Document, Index

WORDS = """
    get list create delete refund send pet pets order user photo photograph invoice weather city
    the of to from not 7 订单 删除 주문을
"""
PIECES = [*WORDS.split(), "it", "a", "and", "do", "please", "help", "'", '"', ",", ".", ":", "$5"]


def hashed(texts):
    return [
        [sum(zlib.crc32(w.encode()) % 16 == at for w in t.split()) for at in range(16)]
        for t in texts
    ]


def phrase(rng, most, words=None):
    return " ".join(rng.choices(words or WORDS.split(), k=rng.randint(0, most)))


def document(rng):
    return Document(*(phrase(rng, most) for most in (3, 8, 8, 4, 2)))


def index_of(documents, embedder=None):
    index = Index(embedder)
    for key, one in documents.items():
        index.put(key, one)
    return index


@pytest.fixture(params=[None, hashed], ids=["words", "meaning"])
def embedder(request):
    return request.param


@pytest.mark.parametrize("seed", range(10))
def test_any_history_of_changes_equals_a_fresh_index(seed, embedder):
    rng, index, documents = random.Random(seed), Index(embedder), {}
    for step in range(200):
        key = rng.randrange(25)
        if rng.random() < (0.2, 0.85)[step // 50 % 2]:
            index.remove(key)
            documents.pop(key, None)
        else:
            documents[key] = document(rng)
            index.put(key, documents[key])
        if rng.random() < 0.15:
            query = phrase(rng, 5)
            assert index.search(query, 30) == index_of(documents, embedder).search(query, 30)


@pytest.mark.parametrize("seed", range(10))
def test_k_and_among_only_select_hits(seed, embedder):
    rng = random.Random(seed)
    index = index_of({key: document(rng) for key in range(40)}, embedder)
    for _ in range(20):
        query, k, some = phrase(rng, 5), rng.randint(0, 12), set(rng.sample(range(40), 10))
        hits = index.search(query, 10**30)
        scores = [hit.score for hit in hits]
        assert scores == sorted(scores, reverse=True)
        assert all(score > 0 for score in scores)
        assert index.search(query, k) == hits[:k]
        assert index.search(query, k, some.__contains__) == [h for h in hits if h.key in some][:k]


def test_any_jumble_of_words_can_be_indexed_and_searched(embedder):
    rng, index = random.Random(0), Index(embedder)
    for key in range(1000):
        index.put(key % 5, Document(phrase(rng, 4, PIECES), phrase(rng, 6, PIECES)))
        index.search(phrase(rng, 7, PIECES), 5)


def test_ties_keep_the_order_of_registration(embedder):
    same = Document("get_pet", "Get a pet.")
    index = index_of(dict.fromkeys("cab", same), embedder)
    index.put("c", same)
    assert [hit.key for hit in index.search("pet", 2)] == ["c", "a"]


@pytest.mark.parametrize("query", ["", "  ", "the of", "?!", "\ud800", "\0", "🙂"])
def test_a_query_with_no_content_finds_nothing(query, embedder):
    assert index_of({1: Document("get_pet", "Get the pet.")}, embedder).search(query, 5) == []


def test_a_query_has_a_limit():
    index = index_of({1: Document("get_pet", "Get a pet.")})
    assert index.search("pet " * (MAX_QUERY // 4), 1)
    with pytest.raises(InputError, match="10,001 characters; the limit is 10,000"):
        index.search("x" * (MAX_QUERY + 1), 1)


def test_threads_can_change_and_search_at_once(embedder):
    index = index_of({"kept": Document("forecast", "Tomorrow's rainfall.")}, embedder)

    def work(worker):
        rng = random.Random(worker)
        for step in range(100):
            index.put((worker, step % 7), document(rng))
            index.search(phrase(rng, 4), 3)
            index.remove((worker, rng.randrange(7)))
            assert "kept" in [hit.key for hit in index.search("rainfall forecast", 50)]
        for step in range(7):
            index.remove((worker, step))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert [hit.key for hit in index.search(f"forecast {WORDS}", 50)] == ["kept"]


def test_a_lexical_search_imports_no_framework_and_no_model():
    program = """
import sys
from railgraph.search.index import Document, Index
index = Index()
index.put(1, Document("get_pet", "Get a pet."))
assert index.search("pet", 1)
print(*[name for name in sys.modules if name.startswith(("lang", "fastembed", "bm25s"))], end="")
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b""
