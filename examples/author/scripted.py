"""Stand-ins for a model. The author gives two fixed drafts, and does not read the diagnostics."""

from typing import Any, Self

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from railgraph.testing import ScriptedModel


def draft(*, over: str, function: str, compared: str) -> dict[str, Any]:
    return {
        "name": "reviews",
        "inputs": {"reviews": "list[str]"},
        "nodes": [
            {
                "name": "stars",
                "prompt": "Rate this review from 1 to 5 stars: {{ item }}",
                "outputs": "int",
                "each": {"over": over},
            },
            {"name": "mean", "fn": function},
            {
                "name": "note",
                "if": f"{compared} < 3",
                "then": {"name": "warning", "prompt": "Warn of {{ reviews }}", "outputs": "str"},
                "else": {"name": "praise", "prompt": "Praise {{ reviews }}", "outputs": "str"},
            },
        ],
    }


DRAFTS = [
    draft(over="review", function="statistics.mean", compared="mean.value"),
    draft(over="reviews", function="average", compared="mean"),
]
DRAFTS[0]["nodes"][1]["output"] = "float"
REPLIES = {
    "stars: The kettle": 1,
    "stars: It arrived": 3,
    "Warn of": "Customers report a leak and a late delivery.",
}


class _Author(GenericFakeChatModel):
    def bind_tools(self, tools: object, **options: object) -> Self:
        return self


def author() -> GenericFakeChatModel:
    calls = [{"name": "write_pipeline", "args": d, "id": f"call_{n}"} for n, d in enumerate(DRAFTS)]
    return _Author(messages=iter([AIMessage("", tool_calls=[call]) for call in calls]))


def worker() -> ScriptedModel:
    return ScriptedModel(REPLIES)
