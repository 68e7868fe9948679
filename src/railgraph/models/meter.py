"""Counts the tokens of one run, and holds it to its budgets."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import replace

from railgraph.core.errors import BudgetError, node_of
from railgraph.core.limit import Limit
from railgraph.core.usage import Usage

Path = tuple[str, ...]


_spent: ContextVar[list[Usage] | None] = ContextVar("railgraph_spent", default=None)


@contextlib.contextmanager
def spending() -> Iterator[list[Usage]]:
    """Gathers the usage of the calls within it, and of none that are under way beside it."""
    token = _spent.set(spent := list[Usage]())
    try:
        yield spent
    finally:
        _spent.reset(token)


def estimate(text: str) -> int:
    """About how many tokens `text` is. Counting bytes allows for scripts other than Latin."""
    return -(-len(text.encode(errors="replace")) // 4)


class Meter:
    """The usage of one run. No call starts once `budget` tokens are spent.

    What a call costs is known only afterwards, so a wide fan-out could spend many budgets at
    once. The meter therefore lets only as many calls be under way as the rest of the budget would
    pay for if each were as large as the largest so far.
    """

    def __init__(self, budget: int | None, most_calls: int | None = None) -> None:
        self.budget = budget
        self._most_calls = most_calls
        self._under_way = 0
        self._total = Usage()
        self._by_node: dict[str, Usage] = {}
        self._by_path: dict[Path, Usage] = {}
        self._largest = 0
        self._affordable = Limit(1)
        self._first_calls: dict[str, Limit] = {}
        self._lock = threading.RLock()

    def usage(self) -> Usage:
        with self._lock:
            return replace(self._total, by_node=dict(self._by_node))

    def restore(self, usage: Usage, budget: int | None) -> None:
        """Go on from what a stored run has spent, and with its own budget if it has one."""
        self.budget = budget or self.budget
        self._total, self._by_node = usage + Usage(), dict(usage.by_node)

    def usage_of(self, path: Path) -> Usage:
        """That of a node and all inside it. For one item or delegation, since the last resume."""
        node = node_of(path)
        with self._lock:
            if any(part.startswith("[") for part in path):
                return self._by_path.get(path, Usage())
            shares = self._by_node.items()
            return sum((u for n, u in shares if n == node or n.startswith(f"{node}.")), Usage())

    def limits(self, node: str, prompt: str) -> list[Limit]:
        """The limits that a call must hold, in order, until its usage is recorded."""
        if self.budget is None:
            return []
        with self._lock:
            if self._total.calls:
                self._allow_for(estimate(prompt))
            # A node's first call goes alone: other nodes say little about the size of its replies.
            return [self._first_calls.setdefault(node, Limit(1)), self._affordable]

    @contextlib.contextmanager
    def calling(self) -> Iterator[Callable[[Path, Usage], None]]:
        """Let one call start, if the run can afford it. What it gives records the call's usage."""
        is_open = True

        def record(path: Path, usage: Usage) -> None:
            nonlocal is_open
            with self._lock:  # at once, or another call would count this one twice
                self._under_way, is_open = self._under_way - 1, False
                self.record(path, usage)

        with self._lock:
            self._check()
            self._under_way += 1
        try:
            yield record
        finally:
            with self._lock:
                self._under_way -= is_open

    def _check(self) -> None:
        spent, most = self._total.total_tokens, self._most_calls
        if self.budget is not None and spent >= self.budget:
            message = f"the run has used {spent:,} tokens, and its token budget is {self.budget:,}"
            raise BudgetError(message, "token_budget")
        if most is not None and self._total.calls + self._under_way >= most:
            message = f"the run has used all its model calls, of max_model_calls={most}"
            raise BudgetError(message, "max_model_calls")

    def record(self, path: Path, usage: Usage) -> None:
        node = node_of(path)
        if (spent := _spent.get()) is not None:
            spent.append(usage)
        with self._lock:
            self._add(path, usage)
            self._allow_for(usage.total_tokens)
            if node in self._first_calls:
                self._first_calls[node].resize(sys.maxsize)

    def record_hit(self, path: Path, saved_tokens: int) -> Usage:
        """A hit spends no budget, and says nothing of the size of the next reply."""
        with self._lock:
            self._add(path, usage := Usage(cache_hits=1, saved_tokens=saved_tokens))
        return usage

    def _add(self, path: Path, usage: Usage) -> None:
        node = node_of(path)
        for around in (path[:end] for end in range(2, len(path) + 1)):
            self._by_path[around] = self._by_path.get(around, Usage()) + usage
        self._total += usage
        self._by_node[node] = self._by_node.get(node, Usage()) + usage

    def _allow_for(self, tokens: int) -> None:
        if self.budget is not None:
            self._largest = max(self._largest, tokens, 1)
            remaining = self.budget - self._total.total_tokens
            self._affordable.resize(max(1, remaining // self._largest))
