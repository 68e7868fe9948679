"""Measures how well the classifier behind `SemanticRouter` routes and refuses, on clinc150.

It prints Markdown. The exit status is 1 if a figure misses its aim. No model is called.
"""

import os
import platform
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable

import numpy as np
from baselines import Fused, PlainBM25
from ranking import _table as table
from routing_sets import _rows as rows_of
from routing_sets import queries_of

from railgraph.search import local
from railgraph.search.classifier import Classifier, Judgement, Route
from railgraph.search.terms import spaced, word_set

RIGHT, REFUSED = 84, 88
EMBEDDERS = {"lexical": None, '`embedder="local"`': "local"}
MONEY = word_set("""
    account_blocked application_status apr balance bill_balance bill_due card_declined credit_limit
    credit_limit_change credit_score damaged_card expiration_date freeze_account
    improve_credit_score interest_rate international_fees min_payment new_card order_checks pay_bill
    pin_change redeem_rewards replacement_card_duration report_fraud report_lost_card
    rewards_balance routing spending_history transactions transfer
""")

Routes = dict[str, Route]
Query = tuple[str, str | None]
Judged = list[tuple[Judgement, str | None]]


def variants() -> dict[str, Routes]:
    examples = {row["name"]: row["examples"] for row in rows_of("clinc150", "routes.jsonl")}
    return {
        "150 routes, 10 examples": {n: Route("", e) for n, e in examples.items()},
        "the same, described by their names": {n: Route(spaced(n), e) for n, e in examples.items()},
        "150 routes, 3 examples": {n: Route("", e[:3]) for n, e in examples.items()},
        "150 routes, names alone": dict.fromkeys(examples, Route()),
        "30 banking and card routes, 10 examples": {n: Route("", examples[n]) for n in MONEY},
        "the same, 5 examples": {n: Route("", examples[n][:5]) for n in MONEY},
    }


def queries_for(routes: Routes) -> list[Query]:
    """The queries for these routes, and those that are out of scope for the whole set."""
    every = [(row["query"], next(iter(row["expected"]), None)) for row in queries_of("clinc150")]
    return [(text, expected) for text, expected in every if expected is None or expected in routes]


def judged(routes: Routes, embedder: str | None) -> Judged:
    classifier = Classifier(routes, embedder)
    return [(classifier.judge(text), expected) for text, expected in queries_for(routes)]


def accuracy(results: dict[tuple[str, str], Judged]) -> None:
    rows = []
    for labels, result in results.items():
        right, refused = _scores((one.route, expected) for one, expected in result)
        lost = _share(one.route is None for one, expected in result if expected)
        rows.append([*labels, *(f"{figure:.1f}" for figure in (right, lost, refused))])
    head = ["routes", "", "in scope, right", "in scope, refused", "out of scope, refused"]
    table("With no model, in per cent", head, rows)


def doubt(results: dict[tuple[str, str], Judged]) -> None:
    rows = []
    for labels, result in results.items():
        calls = sum(one.is_doubtful for one, _ in result)
        saved = f"{100 - 100 * calls / len(result):.1f}"
        right, refused = _scores((_at_best(one, expected), expected) for one, expected in result)
        rows.append([*labels, f"{calls} of {len(result)}", saved, f"{right:.1f} / {refused:.1f}"])
    head = ["routes", "", "model calls", "saved, per cent", "ceiling: right / refused"]
    table("Asking a model only when in doubt, against asking always", head, rows)
    print("\nThe ceiling is no model's result: it is that of a chooser that never errs.")


class FusedRoutes(Fused):
    """A route is one document for BM25, and the mean of its examples for MiniLM."""

    def __init__(self, routes: Routes) -> None:
        texts = (" ".join(route.examples) for route in routes.values())
        PlainBM25.__init__(self, [{"name": "", "description": t, "parameters": {}} for t in texts])
        sums = np.array([local.embed([*route.examples]).sum(0) for route in routes.values()])
        self._vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def nearest(self, text: str) -> float:
        return float((self._vectors @ local.embed([text])[0]).max())


def baseline(routes: Routes) -> None:
    names, fused, queries = list(routes), FusedRoutes(routes), queries_for(routes)
    cosines = [fused.nearest(text) for text, _ in queries]
    best = [names[fused.scores(text).argmax()] for text, _ in queries]
    found = list(zip(best, cosines, (expected for _, expected in queries), strict=True))
    strangers = [cosine for _, cosine, expected in found if expected is None]
    bar = statistics.quantiles(strangers, n=100)[REFUSED - 1]
    scores = _scores((name if cosine > bar else None, expected) for name, cosine, expected in found)
    table(
        "BM25 fused with MiniLM, with its threshold set on these very queries, in per cent",
        ["in scope, right", "out of scope, refused"],
        [[f"{score:.1f}" for score in scores]],
    )


def speed(routes: Routes) -> None:
    texts = [text for route in routes.values() for text in route.examples]
    draw = random.Random(0)
    many = {
        f"r{at}": Route("", [f"{text} x{at}" for text in draw.sample(texts, 10)])
        for at in range(2000)
    }
    classifier, seconds = Classifier(many), []
    for text, _ in queries_for(routes)[:200]:
        start = time.thread_time()
        classifier.judge(text)
        seconds.append(time.thread_time() - start)
    table(
        "CPU time for 2,000 routes of 10 examples, with no embedder",
        ["the first text, which fits, s", "a later text, median ms"],
        [[f"{seconds[0]:.2f}", f"{statistics.median(seconds[1:]) * 1e3:.2f}"]],
    )


def _at_best(judgement: Judgement, expected: str | None) -> str | None:
    if not judgement.is_doubtful:
        return judgement.route
    return expected if expected in judgement.candidates else None


def _scores(answers: Iterable[tuple[str | None, str | None]]) -> tuple[float, float]:
    pairs = list(answers)
    return (
        _share(given == expected for given, expected in pairs if expected),
        _share(given is None for given, expected in pairs if not expected),
    )


def _share(flags: Iterable[bool]) -> float:
    return 100 * statistics.mean(flags)


def main() -> bool:
    sets = variants()
    results = {
        (name, label): judged(routes, embedder)
        for name, routes in sets.items()
        for label, embedder in EMBEDDERS.items()
    }
    whole, embedded = next(iter(sets)), list(EMBEDDERS)[-1]
    accuracy(results)
    print(f"\nAim for the first set with the embedder: {RIGHT} right and {REFUSED} refused.")
    baseline(sets[whole])
    doubt(results)
    speed(sets[whole])
    right, refused = _scores((one.route, expected) for one, expected in results[whole, embedded])
    return right >= RIGHT and refused >= REFUSED


if __name__ == "__main__":
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    with tempfile.TemporaryDirectory() as os.environ["RAILGRAPH_CACHE_DIR"]:
        sys.exit(0 if main() else 1)
