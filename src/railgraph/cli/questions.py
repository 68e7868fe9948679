"""How each kind of question reads."""

from __future__ import annotations

from railgraph.cli.layout import plain, section
from railgraph.cli.terminal import one_line
from railgraph.core.answers import Pending
from railgraph.core.errors import show_path
from railgraph.ir.machines import shown

SHORT = 8
"""The characters of a question's id that are shown, which `--question` takes."""

_IN_DOUBT = " --approve says yes, --edit says yes and gives its result, and --reject says no."


def title(question: Pending) -> str:
    place = one_line(show_path(question.path) or question.node, 80)
    match question.kind:
        case "review":
            what = "waits for a review"
        case "approval":
            what = f"asks to call `{one_line(question.payload['tool'])}`"
        case "in_doubt":
            what = f"may or may not have called `{one_line(question.payload['tool'])}`"
        case "transition":
            what = f"asks to go on to `{one_line(shown(question.payload['to']))}`"
        case "handler":
            what = "waits for a client to run it"
        case _:
            what = "waits for an answer"
    return f"question {question.id[:SHORT]}: {place} {what}"


def described(question: Pending, *, is_prompted: bool = False) -> str:
    heading, payload = title(question), question.payload
    if question.kind == "approval":
        return section(f"{heading} with", payload["arguments"])
    if question.kind == "in_doubt":
        why = payload["question"].partition(". ")[0]
        return (
            section(f"{heading} with", payload["arguments"])
            + f"{why}; its idempotency key is {payload['idempotency_key']}.\n"
            + f"Did it happen?{'' if is_prompted else _IN_DOUBT}\n"
        )
    if question.kind == "transition":
        writes = section("it writes:", payload["writes"]) if payload["writes"] else ""
        return section(f"{heading}, with the state", payload["state"]) + writes
    text = section(heading, payload)
    if question.kind == "review" and plain(question.value) != plain(payload):
        text += section("its output:", question.value)
    return text
