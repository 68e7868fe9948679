"""The tools of one conversation: those it began with, those it has found, and their budgets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from railgraph.tools.budgets import Budget
from railgraph.tools.specs import Found, ToolSpec

MOST_FOUND_ON_OFFER = 10


class Toolbox:
    """`shared` gives a tool a budget that outlives the conversation, in place of its own."""

    def __init__(self, tools: Sequence[ToolSpec], shared: Mapping[str, Budget] = {}) -> None:
        self._listed = {tool.name: tool for tool in tools}
        self._found: dict[str, ToolSpec] = {}
        own = {tool.name: Budget(tool.budget) for tool in tools if tool.budget is not None}
        self._budgets = {**own, **shared}
        self._is_closed = False

    @property
    def offered(self) -> list[ToolSpec]:
        """A tool that was found long ago can still be called, but is no longer paid for."""
        tools = [*self._listed.values(), *[*self._found.values()][-MOST_FOUND_ON_OFFER:]]
        return [tool for tool in tools if not self.is_spent(tool)]

    @property
    def budgets(self) -> int:
        return sum(tool.budget or 0 for tool in self._listed.values())

    def close(self) -> None:
        """Withdraw every tool."""
        self._is_closed = True

    def get(self, name: str) -> ToolSpec | None:
        return self._listed.get(name) or self._found.get(name)

    def add(self, search: ToolSpec, found: Sequence[Found]) -> None:
        """What a search has found shares the search's budget."""
        assert search.catalogue is not None
        for tool in map(search.catalogue.tool, found):
            self._found.pop(tool.name, None)
            self._found[tool.name] = tool
            if search.name in self._budgets:
                self._budgets[tool.name] = self._budgets[search.name]

    def is_spent(self, tool: ToolSpec) -> bool:
        budget = self._budgets.get(tool.name)
        return self._is_closed or (budget is not None and not budget.remaining)

    def take(self, tool: ToolSpec) -> bool:
        """Count a call, if one is left. A search is free."""
        if self._is_closed or tool.catalogue or tool.name not in self._budgets:
            return not self.is_spent(tool)
        return self._budgets[tool.name]._take()

    def count(self, tool: ToolSpec, calls: int) -> None:
        if tool.name in self._budgets and not tool.catalogue:
            self._budgets[tool.name]._count(calls)
