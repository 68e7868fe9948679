"""A model that is never called, and only has the dialect of the one that was."""

from __future__ import annotations

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult

from railgraph.core.limit import Limit
from railgraph.models.model import Dialect, Model


class _Absent(BaseChatModel):
    takes_schemas: bool

    @property
    def _llm_type(self) -> str:
        return "recorded"

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("a replay has the replies in its recording")

    def bind(self, *args: Any, **kwargs: Any) -> Any:
        if not self.takes_schemas:
            raise NotImplementedError  # so the schema goes in the prompt
        return self

    with_structured_output = bind

    def bind_tools(self, *args: Any, **kwargs: Any) -> Any:
        return self


def absent_model(
    name: str = "recorded", dialect: Dialect = "offline", *, is_prompted: bool = False
) -> Model:
    return Model(name, _Absent(takes_schemas=not is_prompted), dialect, Limit(1), 1.0, 0)
