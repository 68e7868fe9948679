"""A loopback provider that plays every agent of a hierarchy, each from its own script."""

import re

from loopback import Fail, Loopback, calls

from railgraph.agents import BaseContext


def report(text, **options):
    return calls(("report_to_supervisor", {"report": text}), **options)


def finish(result, **options):
    return calls(("finish_task", {"result": result}), **options)


def ask(*children, **arguments):
    """Each child is a name, or a name and a task."""
    pairs = (one if isinstance(one, tuple) else (one, "work") for one in children)
    return calls(*((name, {"task": task, **arguments}) for name, task in pairs))


def speaker(request):
    system = (
        request.body.get("system") or request.body.get("instructions") or request.messages[0][1]
    )
    found = re.search(r"You are ([\w-]+)", str(system))
    return found[1] if found else "anyone"


def task_of(request):
    return next(text for role, text in request.messages if role == "user")


def turn_of(request):
    turns = request.body.get("messages") or request.body["input"]
    if request.api == "responses":
        kinds = "".join("c" if one.get("type") == "function_call" else " " for one in turns)
        return len(kinds.split())
    return sum(one["role"] == "assistant" for one in turns)


class Cast(Loopback):
    """A script is a reply for each turn, of which the last repeats. It keeps no place, so a
    request that is sent again gets the same reply. A reply may be a function of the request.
    """

    def __init__(self, **scripts):
        super().__init__(self._reply)
        self.scripts = scripts

    def _reply(self, request):
        if (script := self.scripts.get(speaker(request))) is None:
            return Fail(400, f"{speaker(request)} has no script")
        reply = script[min(turn_of(request), len(script) - 1)]
        return reply(request) if callable(reply) else reply

    def of(self, name):
        return [request for request in self.requests if speaker(request) == name]

    @property
    def context(self):
        return BaseContext(model=self.openai())
