"""What answers the desk's prompts when no model is named: a few fixed rules, and no model at all.

It is given each prompt as text, with the results of its earlier calls at the end. So its answers
follow what the shop says, but it knows only the words and the steps that are written here.
"""

import json
import re

from railgraph.testing import Call, ScriptedModel

WORDS = {
    "damaged": "broken|cracked|damaged",
    "overcharged": "twice|too much",
    "not_arrived": "not arrived|never|where",
}


def name_problem(prompt: str) -> str:
    return next((name for name, words in WORDS.items() if re.search(words, prompt, re.I)), "other")


def look_into(prompt: str) -> Call | str:
    """Search for the endpoint, call it, and report what it gave."""
    task, *results = prompt.split("\n\n")[1:]
    if not results:
        return Call("search_tools", query=task)
    if len(results) == 1:
        best = re.findall(r"`(.+?)`", results[0])[0]
        return Call(best, order_id=int(task.split()[-1]))
    return results[-1]


def lead(prompt: str) -> Call | list[Call]:
    case, *reports = map(json.loads, prompt.split("\n\n")[1:])
    number = case["facts"]["order_id"]
    if not reports:
        return [
            Call("shipping", task=f"Track the parcel of order {number}"),
            Call("billing", task=f"List the payments for order {number}"),
        ]
    parcel, account = reports
    paid, price = sum(account["payments"]), case["order"]["price"]
    owed = paid if parcel["status"] in ("lost", "damaged") else paid - price
    reason = f"The parcel is {parcel['status'].replace('_', ' ')}, and you paid {paid} euros."
    euros = max(owed - account["refunded"], 0)
    return Call("finish_task", result={"euros": euros, "reason": reason})


stand_in = ScriptedModel(
    {"Which problem": name_problem, "Finds out": look_into, "You decide what the shop owes": lead}
)
