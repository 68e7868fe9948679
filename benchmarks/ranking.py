"""Measures how well and how fast `SchemaRouter` finds tools, beside two baselines.

It prints Markdown. The exit status is 1 if a figure misses its aim.
"""

import json
import os
import platform
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence

import writes
from baselines import Fused, PlainBM25
from routing_sets import OPENAPI, Row, queries_of, tools_of

from railgraph.router import SchemaRouter
from railgraph.search import local

SETS = ("metatool", "bfcl", "bfcl_live")
EMBEDDERS = {"railgraph": None, 'railgraph, `embedder="local"`': "local"}
MARGIN, SLOWER, GROWTH, LOADING = 2, 3, 1.5, 3

Search = Callable[[str, int], list[str]]


def router_of(tools: Iterable[Row], embedder: str | None = None) -> SchemaRouter:
    return _filled(SchemaRouter(embedder=embedder), tools)


def _filled(router: SchemaRouter, tools: Iterable[Row]) -> SchemaRouter:
    for tool in tools:
        router.add_tool(tool["name"], tool["description"], tool["parameters"], effect="read")
    return router


def ranking() -> bool:
    def ours(embedder: str | None) -> Callable[[list[Row]], Search]:
        def build(tools: list[Row]) -> Search:
            router = router_of(tools, embedder)
            return lambda query, k: [match.tool for match in router.search(query, k)]

        return build

    lexical, embedded = EMBEDDERS
    systems = {
        "plain BM25": lambda tools: PlainBM25(tools).search,
        lexical: ours(None),
        "BM25 fused with MiniLM": lambda tools: Fused(tools).search,
        embedded: ours("local"),
    }
    rows, means = [], []
    for label, build in systems.items():
        scores = [_accuracy(build(tools_of(name)), queries_of(name)) for name in SETS]
        mean = [statistics.mean(column) for column in zip(*scores, strict=True)]
        rows.append([label, *(f"{first:.1f} / {five:.1f}" for first, five in (*scores, mean))])
        means.append(mean[0])
    sizes = (f"{n} ({len(tools_of(n))} tools, {len(queries_of(n))} queries)" for n in SETS)
    _table("Top-1 / recall at 5, in per cent", ["", *sizes, "mean"], rows)
    leads = means[1] - means[0], means[3] - means[2]
    print(f"\nLead in top-1: {leads[0]:.1f} lexical, {leads[1]:.1f} embedded (aim: {MARGIN}).")
    return min(leads) >= MARGIN


def refusals() -> bool:
    """Each query meets a catalogue of the one tool that the set offers for it."""
    tools = {tool["name"]: tool for tool in tools_of("bfcl_irrelevance")}
    rows = []
    for label, embedder in EMBEDDERS.items():
        refused, kept = [], []
        for row in queries_of("bfcl_irrelevance"):
            router = router_of([tools[name] for name in row["candidates"]], embedder)
            if row["expected"]:
                kept.append(any(match.fits for match in router.search(row["query"])))
            else:
                refused.append(not any(match.fits for match in router.search(row["query"])))
        rows.append([label, _share(refused), _share(kept)])
    head = ["", f"irrelevant, refused (of {len(refused)})", f"answerable, kept (of {len(kept)})"]
    _table("Refusals on bfcl_irrelevance, in per cent", head, rows)
    return True


def planned_writes() -> bool:
    plain, embedded = map(writes.outcomes, EMBEDDERS.values())
    rows = [
        [kind, counts.total(), *(f"{counts[o]} / {embedded[kind][o]}" for o in writes.OUTCOMES)]
        for kind, counts in plain.items()
    ]
    _table("Writes planned, without / with the embedder", ["", "requests", *writes.OUTCOMES], rows)
    return True


def speed() -> bool:
    tools = _catalogue(10_000)
    # One router of 10,000 takes turns with ten of 1,000, so a busy machine slows both alike.
    router, few, many = SchemaRouter(), 0.0, 0.0
    for start in range(0, len(tools), 1000):
        few += _seconds(router_of, tools[start : start + 1000]) / len(tools)
        many += _seconds(_filled, router, tools[start : start + 1000]) / len(tools)
    baseline = PlainBM25(tools)
    queries = [row["query"] for name in SETS for row in queries_of(name)[:200]]
    turns = [[_seconds(one.search, query, 5) for one in (router, baseline)] for query in queries]
    ours, theirs = (statistics.median(column) for column in zip(*turns, strict=True))
    rows = [
        ["a search of 10,000 tools, median", ours, "plain BM25", theirs, SLOWER],
        ["registering, a tool of 10,000", many, "a tool of 1,000", few, GROWTH],
    ]
    _table(
        "CPU time with no embedder",
        ["", "ms", "beside", "ms", "ratio", "aim"],
        [
            [a, f"{x * 1e3:.2f}", b, f"{y * 1e3:.2f}", f"{x / y:.2f}", aim]
            for a, x, b, y, aim in rows
        ],
    )
    return ours <= SLOWER * theirs and many <= GROWTH * few


def loading() -> bool:
    path, router = OPENAPI / "openai.json", SchemaRouter()
    with router:
        ours = _seconds(lambda: router.add_openapi(path, base_url="http://127.0.0.1:9"))
    parsing = _seconds(lambda: json.loads(path.read_bytes()))
    _table(
        f"CPU time to add {path.name}, with {len(router.endpoints)} operations",
        ["s", "times parsing its JSON", "aim in s"],
        [[f"{ours:.2f}", f"{ours / parsing:.0f}", LOADING]],
    )
    return ours < LOADING


def embedding_cache() -> bool:
    """This runs while the cache is still empty."""
    local.load()
    tools, rows = tools_of("bfcl"), []
    for label in ("cold", "warm"):
        router = router_of(tools, "local")
        start = time.perf_counter()
        router.search("What is the weather in Oslo?")
        rows.append([label, f"{time.perf_counter() - start:.2f}"])
    _table(f"The first search of {len(tools)} tools, which embeds them", ["cache", "s"], rows)
    return True


def _accuracy(search: Search, queries: list[Row]) -> tuple[float, float]:
    found = [[name in row["expected"] for name in search(row["query"], 5)] for row in queries]
    first, five = (100 * statistics.mean(any(hits[:k]) for hits in found) for k in (1, 5))
    return first, five


def _catalogue(size: int) -> list[Row]:
    """The real tools over and over, each under a name of its own."""
    real = [tool for name in SETS for tool in tools_of(name)]
    drawn = random.Random(0).choices(real, k=size)
    return [tool | {"name": f"{tool['name']}_{number}"} for number, tool in enumerate(drawn)]


def _seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.thread_time()
    call(*arguments)
    return time.thread_time() - start


def _share(flags: list[bool]) -> str:
    return f"{100 * statistics.mean(flags):.1f}"


def _table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    with tempfile.TemporaryDirectory() as os.environ["RAILGRAPH_CACHE_DIR"]:
        measures = (loading, embedding_cache, ranking, refusals, planned_writes, speed)
        met = [measure() for measure in measures]
    sys.exit(0 if all(met) else 1)
