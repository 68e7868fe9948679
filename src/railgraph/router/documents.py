"""Says what text an endpoint is found by."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from railgraph.router.outlines import target_of
from railgraph.search.index import Document

# A vendor's schema can reach thousands of others, and the far ones say little about its purpose.
_MAX_SCHEMAS, _MAX_DEPTH, _MAX_VALUES, _MAX_DESCRIPTION = 100, 3, 50, 300
_PARTS = ("items", "prefixItems", "allOf", "anyOf", "oneOf", "additionalProperties")


def document_of(
    tool: str,
    endpoint: str,
    description: str,
    parameters: Mapping[str, Any],
    labels: Sequence[str] = (),
) -> Document:
    keywords: list[str] = []
    details: list[str] = []
    for name, schema in islice(_schemas(parameters), _MAX_SCHEMAS):
        values = schema.get("enum")
        values = values[:_MAX_VALUES] if isinstance(values, list | tuple) else []
        keywords += [word for word in (name, schema.get("const"), *values) if isinstance(word, str)]
        if isinstance(text := schema.get("description"), str) and text != description:
            details.append(text[:_MAX_DESCRIPTION])
    name, source = (tool, []) if endpoint == "call" else (endpoint, [tool])
    context = [label for label in (*labels, *source) if label not in description]
    return Document(
        name,
        description,
        details=" ".join(dict.fromkeys(details)),
        keywords=", ".join(dict.fromkeys(keywords)),
        context=" ".join(context),
    )


def _schemas(root: Mapping[str, Any]) -> Iterator[tuple[str | None, Mapping[str, Any]]]:
    """The schemas within, nearest first, each with its name if it is a property's."""
    queue: deque[tuple[str | None, object, int]] = deque([(None, root, 0)])
    followed = {"#"}
    while queue:
        name, schema, depth = queue.popleft()
        if not isinstance(schema, Mapping):
            schema = {}
        yield name, schema
        if isinstance(ref := schema.get("$ref"), str) and ref not in followed:
            followed.add(ref)
            queue.appendleft((None, target_of(ref, root), depth))
        if depth < _MAX_DEPTH and isinstance(properties := schema.get("properties"), Mapping):
            named = islice(properties.items(), _MAX_SCHEMAS)
            queue.extend((key, value, depth + 1) for key, value in named)
        for parts in filter(None, map(schema.get, _PARTS)):
            parts = parts[:_MAX_SCHEMAS] if isinstance(parts, list | tuple) else [parts]
            queue.extend((None, part, depth) for part in parts)
