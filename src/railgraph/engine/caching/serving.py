"""Serves a step's work from the cache."""

from __future__ import annotations

from typing import TYPE_CHECKING

from railgraph.engine.calls import Work
from railgraph.ir.steps import Script, Step, Think

if TYPE_CHECKING:
    from railgraph.engine.builder import Shop


def cached(core: Script | Think, step: Step, shop: Shop, work: Work) -> Work:
    return work
