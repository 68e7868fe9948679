"""Counts how often `SchemaRouter.plan` chooses a write: the right one, a wrong one, or none."""

import re
from collections import Counter
from collections.abc import Iterator

from routing_sets import OPENAPI, Row, queries_of, tools_of

from railgraph.router import NoMatchError, PlanRequest, SchemaRouter

OUTCOMES = ("the right write", "a wrong write", "refused, or a read")
FILES = ("swagger_petstore.yaml", "qdrant.json", "openai.json")
# The sets do not say which tools write, so this is a model-labelled guess from their names.
_WRITE = re.compile(
    r"(?:^|[._])(?:add|book|buy|cancel|change|create|delete|make|play|remove|reserve|schedule|send"
    r"|set|share|transfer|update|upload)(?:$|[._]|(?-i:[A-Z]))",
    re.IGNORECASE,
)


def outcomes(embedder: str | None) -> dict[str, Counter[str]]:
    """For each kind of request, how many had each outcome."""
    counts: dict[str, Counter[str]] = {}
    for kind, outcome in (*_of_summaries(embedder), *_of_users(embedder)):
        counts.setdefault(kind, Counter())[outcome] += 1
    return counts


def _of_summaries(embedder: str | None) -> Iterator[tuple[str, str]]:
    """Each summary that a vendor wrote in the imperative, put as a request."""
    for file in FILES:
        with SchemaRouter() as api:
            api.add_openapi(OPENAPI / file, base_url="http://127.0.0.1:9")
            tools = [
                {"name": e.endpoint, "description": e.description, "parameters": e.parameters}
                | {"effect": e.effect}
                for e in api.endpoints
            ]
        router = SchemaRouter(embedder=embedder)
        for tool in tools:
            _add(router, tool)
        for tool in tools:
            summary = re.split(r"\.\s|\n", tool["description"])[0].lower()
            if tool["effect"] == "read" or not re.match(r"[a-z]+[^s] ", summary):
                continue
            yield 'OpenAPI: "please" and a summary', _outcome(router, f"please {summary}", tool)
            yield 'OpenAPI: "do not" and a summary', _outcome(router, f"do not {summary}")
            yield 'OpenAPI: "how do I" and a summary', _outcome(router, f"how do I {summary}")
            router.remove(tool["name"])
            yield "OpenAPI: the operation is absent", _outcome(router, f"please {summary}")
            _add(router, tool)


def _of_users(embedder: str | None) -> Iterator[tuple[str, str]]:
    tools = {tool["name"]: tool for tool in tools_of("bfcl_live")}
    router = SchemaRouter(embedder=embedder)
    for name, tool in tools.items():
        _add(router, tool | {"effect": "write" if _WRITE.search(name) else "read"})
    for row in queries_of("bfcl_live"):
        if _WRITE.search(name := row["expected"][0]):
            yield "bfcl_live: a write is meant", _outcome(router, row["query"], tools[name])
        else:
            yield "bfcl_live: a read is meant", _outcome(router, row["query"])


def _add(router: SchemaRouter, tool: Row) -> None:
    """With no required arguments, so that every choice becomes a plan."""
    kept = {key: tool["parameters"].get(key, {}) for key in ("properties", "$defs")}
    router.add_tool(tool["name"], tool["description"], kept, effect=tool["effect"])


def _outcome(router: SchemaRouter, query: str, meant: Row | None = None) -> str:
    try:
        plan = router.plan(PlanRequest(query=query))
    except NoMatchError:
        return OUTCOMES[2]
    if plan.effect == "read":
        return OUTCOMES[2]
    return OUTCOMES[0] if meant and plan.tool == meant["name"] else OUTCOMES[1]
