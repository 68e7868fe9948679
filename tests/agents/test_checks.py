"""What is wrong with a hierarchy is found when it is compiled."""

import operator
from typing import Annotated, NotRequired, TypedDict

import pytest
from langgraph.graph import START
from pydantic import BaseModel

from railgraph import CompileError, ConfigError, Construct, FromInput, Node, Tool
from railgraph.agents import (
    BaseGraph,
    BaseState,
    ReactGraph,
    SimpleGraph,
    SubagentPolicy,
    TodoGraph,
)


class State(BaseState):
    notes: Annotated[list[str], operator.add]


class Plain(BaseState):
    notes: list[str]


class Counted(BaseState):
    notes: int


class Stage(SimpleGraph):
    def computation_node(self, state, config):
        return {}


def worker(schema=BaseState, name="worker", **policy):
    policy = SubagentPolicy(**policy) if policy else None
    return ReactGraph(schema, name=name, subagent_policy=policy).compile_graph()


def boss(*children, schema=BaseState, tools=(), **options):
    return ReactGraph(schema, name="boss", tools=tools).compile_as_root(list(children), **options)


def named(name):
    def tool() -> str: ...

    tool.__name__ = name
    return tool


def drawn(build):
    return type("Drawn", (BaseGraph,), {"build_topology": build})().compile_graph()


def having(base=ReactGraph, **attributes):
    return type("Agent", (base,), attributes)().compile_graph()


def tower(height, **options):
    child = worker()
    for level in range(height - 2):
        child = ReactGraph(name=f"level{level}").compile_graph([child])
    return boss(child, **options)


def itself():
    agent = ReactGraph(name="loop")
    agent.compiled_subgraphs = [agent]
    return agent.compile_as_root()


def needs(topic: Annotated[int, FromInput]) -> str:
    return str(topic)


def takes(task: Annotated[int, FromInput]) -> str:
    return str(task)


def node(state):
    return None


class OWN_TODOS(TypedDict):
    todos: list[str]


class UNREAD(TypedDict):
    notes: "Annotated[list, nowhere]"  # noqa: F821


CASES = {
    "two children": (lambda: boss(worker(), worker()), "duplicate-name", "both called `worker`"),
    "child and tool": (
        lambda: boss(worker(), tools=[named("worker")]),
        "duplicate-name",
        "a tool and a child",
    ),
    "child and built-in": (lambda: boss(worker(name="finish_task")), "duplicate-name", "built-in"),
    "tool and built-in": (
        lambda: boss(tools=[named("report_to_supervisor")]),
        "duplicate-name",
        "built-in",
    ),
    "tool and list": (
        lambda: having(TodoGraph, tools=[named("todo_write")]),
        "duplicate-name",
        "todo_write",
    ),
    "two stages": (
        lambda: ReactGraph().compile_graph(None, [Stage()], [Stage()]),
        "duplicate-name",
        "`stage`",
    ),
    "stage and node": (
        lambda: ReactGraph().compile_graph(None, [Stage(name="tool")]),
        "duplicate-name",
        "`tool`",
    ),
    "stage and child": (
        lambda: ReactGraph().compile_graph([Stage()], [Stage()]),
        "duplicate-name",
        "`stage`",
    ),
    "own field": (lambda: worker(OWN_TODOS), "duplicate-name", "`todos`"),
    "name": (lambda: worker(name="my worker"), "bad-name", "my worker"),
    "misspelt": (lambda: worker(State, pass_up=["ntoes"]), "unknown-key", "did you mean `notes`"),
    "not the parent's": (lambda: boss(worker(State, pass_down=["notes"])), "unknown-key", "`boss`"),
    "messages": (lambda: worker(pass_down=["messages"]), "bad-option", "built in"),
    "types": (
        lambda: boss(worker(Counted, pass_up=["notes"]), schema=State),
        "type-mismatch",
        "`int`",
    ),
    "counted twice": (
        lambda: boss(worker(Plain, pass_down=["notes"], pass_up=["notes"]), schema=State),
        "type-mismatch",
        "added again",
    ),
    "schema": (lambda: worker(BaseModel), "bad-option", "no TypedDict"),
    "lost reducer": (lambda: worker(UNREAD), "unknown-type", "nowhere"),
    "context": (lambda: having(context_schema=3), "bad-option", "context_schema"),
    "args": (lambda: boss(ReactGraph(args_schema=dict)), "bad-option", "pydantic"),
    "iterations": (lambda: having(max_iterations=0), "bad-option", "1 or more"),
    "history": (lambda: having(max_history_tokens=None), "bad-option", "1 or more"),
    "policy": (lambda: having(subagent_policy=["notes"]), "bad-option", "SubagentPolicy"),
    "class as child": (lambda: boss(ReactGraph), "bad-option", "give an instance"),
    "root as child": (
        lambda: boss(ReactGraph().compile_as_root(token_budget=5)),
        "bad-option",
        "token_budget",
    ),
    "child's timeout": (lambda: boss(Tool(worker(), timeout=3)), "bad-tool", "no `timeout`"),
    "tier": (lambda: boss(ReactGraph(model="fast").compile_graph()), "missing-model", "`fast`"),
    "tool": (lambda: boss(ReactGraph(tools=["search"]).compile_graph()), "missing-tool", "search"),
    "pipeline's model": (
        lambda: boss(Construct("p", [Node("n", prompt="Say so", outputs=str)])),
        "missing-model",
        "default",
    ),
    "depth": (lambda: tower(9), "over-limit", "more than 8 levels"),
    "own depth": (lambda: tower(3, max_depth=2), "over-limit", "boss > level0 > worker"),
    "itself": (itself, "over-limit", "loop > loop"),
    "no computation": (lambda: SimpleGraph().compile_graph(), "empty-body", "computation_node"),
    "no topology": (lambda: BaseGraph().compile_graph(), "empty-pipeline", "build_topology"),
    "unused child": (lambda: Stage().compile_graph([worker()]), "bad-option", "never uses"),
    "hook": (lambda: having(entry_hook=lambda self: None), "bad-signature", "too few"),
    "check": (lambda: having(TodoGraph, todo_check=lambda s, a, b, c: 1), "bad-signature", "`c`"),
    "edge": (
        lambda: drawn(lambda s: (s.add_node(node), s.add_edge(START, "ndoe"))),
        "unknown-key",
        "did you mean `node`",
    ),
    "unreached": (lambda: drawn(lambda s: s.add_node(node)), "unreachable-node", "never run"),
    "stage's input": (
        lambda: ReactGraph().compile_graph(None, [Construct("p", [needs])]),
        "unknown-input",
        "`topic`",
    ),
    "stage's type": (
        lambda: ReactGraph().compile_graph(None, [Construct("p", [takes])]),
        "type-mismatch",
        "`task`",
    ),
}


@pytest.mark.parametrize(("build", "code", "words"), CASES.values(), ids=CASES)
def test_a_mistake_is_one_diagnostic_at_the_user_s_own_line(build, code, words):
    with pytest.raises(CompileError) as caught:
        build()
    [found] = caught.value.diagnostics
    assert (found.code, found.file) == (code, __file__)
    assert words in f"{found.message} {found.hint}"


def test_a_deeper_hierarchy_can_be_allowed():
    assert tower(8).name == tower(12, max_depth=12).name == "boss"


def test_a_reducer_is_found_under_a_qualifier_and_in_a_postponed_annotation():
    def longest(a, b):
        return max(a, b, key=len)

    class Own(TypedDict):
        best: "NotRequired[Annotated[str, longest]]"

    class Offer(SimpleGraph):
        def computation_node(self, state, config):
            return {"best": "no"}

    assert Offer(Own).compile_graph().invoke({"best": "longer"})["best"] == "longer"


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: SubagentPolicy(pass_up="notes"), "list of the names"),
        (lambda: ReactGraph(tools=node).compile_graph(), "tools= is a list"),
        (lambda: ReactGraph().compile_graph(worker()), "compiled_subgraphs= is a list"),
        (lambda: ReactGraph().add_node(node), "in `build_topology`"),
        (lambda: boss(max_depth=0), "max_depth"),
        (lambda: boss(max_model_calls=0), "max_model_calls"),
        (lambda: drawn(lambda s: s.insert_node("a", node, before="b")), "no node `b`"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(build, words):
    with pytest.raises(ConfigError, match=words):
        build()
