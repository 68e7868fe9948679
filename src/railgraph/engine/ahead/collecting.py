"""What early steps and calls share: their place in the journal, and how they are collected."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from langgraph.errors import GraphBubbleUp

from railgraph.core.journaling import ABSENT
from railgraph.engine.ahead.errands import Errand
from railgraph.engine.runs import Frame, Site, StoppedError


def steady_site(frame: Frame, mark: str = "") -> Site:
    """The id of a node's task is not known before its round, so the run's epoch stands for it."""
    return replace(frame.site, place=f"{frame.site.place}/{frame.site.run.epoch}{mark}")


async def collected(errand: Errand | None, frame: Frame) -> Any:
    """Its output or its failure; `ABSENT` if the node is to do the work, or the rest of it."""
    if errand is None:
        return ABSENT
    errand.is_due = True
    if not errand.ended.done():
        await frame.site.driver.wait(errand.ended)
    if isinstance(errand.error, StoppedError | GraphBubbleUp):
        return ABSENT
    if errand.error is not None:
        raise errand.error
    return errand.output
