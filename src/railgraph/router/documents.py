"""Says what text an endpoint is found by."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from railgraph.search.index import Document


def document_of(
    tool: str,
    endpoint: str,
    description: str,
    parameters: Mapping[str, Any],
    labels: Sequence[str] = (),
) -> Document:
    return Document(tool if endpoint == "call" else endpoint, " ".join([description, *labels]))
