"""The shop's clerk at the foot of three levels of agents, beside others who wait for approvals."""

import operator
import zlib
from typing import Annotated

from crashes.shop import Shop, tools_of
from langchain_core.messages import AIMessage

from railgraph import Construct, Node, Tool
from railgraph.agents import BaseState, ReactGraph, SimpleGraph, SubagentPolicy, TodoGraph
from railgraph.testing import ScriptedModel


class State(BaseState):
    notes: Annotated[list[str], operator.add]


_SCRIPTS = {
    "close the books": [
        [("todo_write", {"items": ["close"]})],
        [("manager", {"task": "get it paid"}), ("manager", {"task": "get it checked"})],
        [("todo_complete", {"item": "close"}), ("finish_task", {"result": "closed"})],
    ],
    "get it paid": [[("clerk", {"task": "Settle it. That is all."}), ("auditor", {"task": "#x"})]],
    "get it checked": [[("auditor", {"task": "#y"}), ("auditor", {"task": "#z"})]],
    **{f"#{what}": [[("examine", {"what": what})]] for what in "xyz"},
}


class Firm(Shop):
    input = "close the books"

    def graph(self):
        script = dict.fromkeys(_SCRIPTS, self._reply) | {"Settle": self._settle}
        return _boss(self).compile_as_root(
            models=ScriptedModel(script), db=self.db, lease=self.lease
        )

    def _reply(self, prompt):
        mark = self.work(f"reply {zlib.crc32(prompt.encode())}", place="a turn of the model")
        _, task, *results = prompt.split("\n\n")
        for turn in _SCRIPTS[task]:
            if not results:
                asked = [{"name": name, "args": given, "id": None} for name, given in turn]
                return AIMessage(mark, tool_calls=asked)
            results = results[len(turn) :]
        return f"{mark} {prompt}".replace("\n", " ").replace("#", "").replace("get it", "")

    def summary(self, result):
        status, state, calls = super().summary(result)
        return status, state | {"messages": [one.text for one in state["messages"]]}, calls


def _boss(shop):
    def examine(what: str) -> str:
        return shop.work(f"examine {what}")

    def sign(report: str) -> str:
        return f"{report} {shop.work('sign')}"

    class Opening(SimpleGraph):
        state_schema = State

        def computation_node(self, state, config):
            return {"notes": [shop.work("open")]}

    class Member(ReactGraph):
        state_schema = State
        subagent_policy = SubagentPolicy(pass_up=["notes"])

    class Auditor(Member):
        def exit_hook(self, state):
            return {"notes": [shop.work(f"note {state['task'][1:]}")]}

    class Boss(TodoGraph):
        def entry_hook(self, state):
            return {"notes": [shop.work("enter")]}

    auditor = Auditor(tools=[Tool(examine, effect="read", approval=True)])
    staff = [Member(name="clerk", tools=tools_of(shop)), auditor]
    return Boss(
        State,
        compiled_subgraphs=[Member(name="manager", compiled_subgraphs=staff)],
        compiled_subgraphs_front=[Opening()],
        compiled_subgraphs_back=[Construct("signing", nodes=[Node("signed", fn=sign)])],
    )
