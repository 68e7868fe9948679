"""Three levels of agents mend the broken links in a folder of Markdown files.

A lead gives each subfolder to an editor, and an editor gives each page to a fixer. They work in
parallel. A person approves each change, and plain code has the first word and the last.

    cp -r examples/link_repair/handbook my-handbook
    railgraph run examples/link_repair/team.py --model openai:gpt-5-mini \\
        --input '{"task": "Mend the links.", "folder": "my-handbook"}'
"""

import operator
import posixpath
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote, urlsplit

from langchain_core.messages import ToolMessage
from langgraph.prebuilt import InjectedState
from langgraph.types import Command

from railgraph import Tool
from railgraph.agents import BaseState, ReactGraph, SimpleGraph, SubagentPolicy, TodoGraph

LINK = re.compile(r"(`+).*?\1|(?<=\]\()(?P<to>[^)\s#?]+)", re.DOTALL)  # code has no links
Folder = Annotated[str, InjectedState("folder")]  # no model can choose another


class Repair(BaseState):
    folder: str
    found: dict[str, list[str]]
    changes: Annotated[list[str], operator.add]


def pages(folder: str) -> list[str]:
    return sorted(page.relative_to(folder).as_posix() for page in Path(folder).rglob("*.md"))


def read_page(page: str, folder: Folder) -> str:
    """The text of a page."""
    if page not in pages(folder):
        raise ValueError(f"there is no page {page}")
    return Path(folder, page).read_bytes().decode()


def dead_links(page: str, folder: str) -> list[str]:
    links = dict.fromkeys(m["to"] for m in LINK.finditer(read_page(page, folder)) if m["to"])
    local = (one for one in links if not urlsplit(one).scheme and not one.startswith("/"))
    return [one for one in local if not (Path(folder, page).parent / unquote(one)).exists()]


def broken_links(folder: Folder) -> dict[str, list[str]]:
    """Each page that has broken links, with those links."""
    return {page: dead for page in pages(folder) if (dead := dead_links(page, folder))}


def list_pages(folder: Folder) -> dict[str, str]:
    """Every page, with its first line."""
    return {page: read_page(page, folder).partition("\n")[0].strip() for page in pages(folder)}


def relink(page: str, link: str, target: str, folder: Folder) -> Command:
    """Point a broken link at another page.

    Args:
        page: The page that has the link.
        link: The link as it is now.
        target: The page that it should lead to, as `list_pages` names it.
    """
    if link not in dead_links(page, folder) or target not in pages(folder):
        raise ValueError(f"{link} is no broken link of {page}, or {target} is no page")
    new = quote(posixpath.relpath(target, posixpath.dirname(page) or "."))
    text = LINK.sub(lambda m: new if m["to"] == link else m[0], read_page(page, folder))
    Path(folder, page).write_bytes(text.encode())
    change = f"{page}: {link} -> {new}"
    return Command(update={"changes": [change], "messages": [ToolMessage(change, tool_call_id="")]})


class Staff(ReactGraph):
    state_schema = Repair
    subagent_policy = SubagentPolicy(pass_down=["folder"], pass_up=["changes"])


class Fixer(Staff):
    description = "Mends the broken links of one page. Name the page and its links in the task."
    message_system = (
        "You are fixer. Read the page, and find the page that each broken link was meant for. "
        "If no page fits, leave the link and say so."
    )
    tools = (
        Tool(read_page, effect="read"),
        Tool(list_pages, effect="read"),
        Tool(relink, approval=True),
    )
    max_iterations = 8


class Editor(Staff):
    description = "Has the links of one subfolder mended. Name the subfolder in the task."
    message_system = (
        "You are editor. Give each page with broken links in your subfolder to a fixer, all in "
        "one turn and none twice. Then report what they did."
    )
    tools = (Tool(broken_links, effect="read"),)
    compiled_subgraphs = (Fixer(),)


class Survey(SimpleGraph):
    state_schema = Repair

    def computation_node(self, state, config):
        if "folder" not in state or not pages(state["folder"]):
            raise ValueError("the input needs a `folder` that has Markdown files in it")
        found = broken_links(state["folder"])
        return {"found": found, "todos": sorted({posixpath.dirname(p) or "." for p in found})}


class Verify(SimpleGraph):
    """The report says what the files show, whatever the models claimed."""

    state_schema = Repair

    def computation_node(self, state, config):
        broken = broken_links(state["folder"])
        lines = sorted(
            f"{'still broken' if link in broken.get(page, ()) else 'mended'}: {page}: {link}"
            for page, links in state["found"].items()
            for link in links
        )
        return {"report": "\n".join(lines) or "No link is broken."}


class Lead(TodoGraph):
    state_schema = Repair
    message_system = (
        "You are lead. Each item of your TODO list is a subfolder with broken links. Give them "
        "all to editors in one turn, and complete each item once its editor has reported."
    )

    def todo_check(self, state):
        return all(state["todos"].values())  # the survey may have found nothing to do


team = Lead().compile_as_root([Editor()], [Survey()], [Verify()], max_model_calls=200)
