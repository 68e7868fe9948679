"""Runs a batch against a provider that enforces a limit, and reports how much of it was used.

OpenAI's client sends to a server on loopback, which answers 429 to whatever overfills a sliding
minute or a token bucket of one second, and for requests also a second of the clock. It counts a
token for every three bytes, which is not railgraph's estimate, and its replies vary in length and
take 0.1 to 0.5 s. The two limits are measured side by side, each for more than a minute.
"""

import asyncio
import multiprocessing
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from loopback import Fail, Loopback, Quota, Say

from railgraph import Construct, compile, node

TARGET = 0.9
CASES = (
    ("requests_per_minute", 600, 650, "batch"),
    ("tokens_per_minute", 300_000, 600, "abatch"),
)


@node(prompt="Summarise {{ text }}")
def summary(text: str) -> str: ...


def measure(setting: str, limit: int, rows: int, method: str) -> tuple[str, bool]:
    by_request = setting == "requests_per_minute"
    quota, chance = Quota(limit, by_second=by_request), random.Random(0)
    served, refused = [], []

    def answer(request):
        usage = len(request.prompt) // 3, chance.randint(50, 250)
        amount = 1 if by_request else sum(usage)
        if not quota.admits(amount, request.time):
            refused.append(request)
            return Fail(429, "Rate limit reached", "rate_limit_exceeded", retry_after="1")
        served.append(amount)
        return Say("A summary.", usage=usage, delay=chance.uniform(0.1, 0.5))

    inputs = [{"text": "word " * chance.randint(40, 420)} for _ in range(rows)]
    with Loopback(answer) as server:
        pipeline = Construct("digest", nodes=[summary])
        graph = compile(pipeline, models=server.openai(), **{setting: limit})
        started = time.monotonic()
        ended = getattr(graph, method)(inputs, {"max_concurrency": 32}, return_exceptions=True)
        ended = asyncio.run(ended) if method == "abatch" else ended
        seconds = time.monotonic() - started
    failed = sum(isinstance(one, Exception) for one in ended)
    share = sum(served) / (limit * seconds / 60)
    cells = f"`{setting}={limit:_}`", f"`{method}`", rows, f"{seconds:.1f}", f"{share:.1%}"
    row = " | ".join(map(str, (*cells, len(refused), failed)))
    return f"| {row} |", share >= TARGET and not failed


def main() -> None:
    with ProcessPoolExecutor(len(CASES), multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(measure, *zip(*CASES, strict=True)))
    print("| Limit | Through | Runs | Seconds | Of the limit | 429s | Failed runs |")
    print("|---|---|---|---|---|---|---|")
    print(*(row for row, _ in results), sep="\n")
    sys.exit(not all(is_met for _, is_met in results))


if __name__ == "__main__":
    main()
