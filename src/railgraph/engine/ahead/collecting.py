"""What early steps and calls share: their place in the journal, and how they are collected."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import CONF, CONFIG_KEY_CHECKPOINT_NS
from langgraph.errors import GraphBubbleUp

from railgraph.core.errors import StoppedError
from railgraph.core.journaling import ABSENT
from railgraph.engine.ahead.errands import Errand
from railgraph.engine.frames import Frame
from railgraph.engine.runs import Site
from railgraph.runs.savers import TypedSaver


def steady_site(frame: Frame, step: int, mark: str = "") -> Site:
    """The id of a node's task is not known before its round, but the number of its step is."""
    site = frame.site
    return replace(site, place=f"{site.place}/{site.run.epoch} {frame.edit} {step} {mark}")


def step_number(config: Any) -> int:
    number: int = config["metadata"]["langgraph_step"]
    return number


async def note_edit(frame: Frame) -> None:
    """`update_state` in a nested graph makes a branch, which the run's epoch does not show."""
    if frame.edit is not None:
        return
    site, config = frame.site, var_child_runnable_config.get() or {}
    edit = ABSENT
    if frame.is_saved and site.path and isinstance(saver := site.run.saver, TypedSaver):
        namespace = config[CONF][CONFIG_KEY_CHECKPOINT_NS].rpartition("|")[0]
        if namespace in saver.edits:
            await site.keep("edit", saver.edits[namespace])
        edit = site.recall("edit")
    frame.edit = "" if edit is ABSENT else edit


async def collected(errand: Errand | None, frame: Frame) -> Any:
    """Its output or its failure; `ABSENT` if the node is to do the work, or the rest of it."""
    if errand is None:
        return ABSENT
    errand.fall_due()
    if not errand.ended.done():
        await frame.site.driver.wait(errand.ended)
    if isinstance(errand.error, StoppedError | GraphBubbleUp):
        return ABSENT
    if errand.error is not None:
        raise errand.error
    return errand.output
