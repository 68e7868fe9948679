import random

import pytest
from agent_cast import ask, finish, report
from loopback import Say, calls

from railgraph import Tool, run
from railgraph.agents import ReactGraph, TodoGraph, todo_toolkit
from railgraph.testing import Call, ScriptedModel

END = ("finish_task", {"result": "early"})


class Lister(TodoGraph):
    todo_check_fail_message = "NOT YET."


def write(*items):
    return "todo_write", {"items": list(items)}


def done(item):
    return "todo_complete", {"item": item}


def broken() -> str:
    raise OSError("no")


@pytest.mark.parametrize(
    "trick",
    [
        calls(END),
        Say("All done!"),
        calls(done("b, really"), END),
        calls(write(), END),
        calls(write("a"), END),
        calls(write("c"), done("c"), END),
        calls(END, done("b"), write("c")),
        calls(("broken", {}), done("b"), END),
        calls(("todo_complete", {"item": ["b"]}), END),
    ],
    ids=["finish", "text", "invented", "empty", "shorter", "other", "added", "failed", "invalid"],
)
def test_nothing_gets_round_the_gate(cast, invoke, trick):
    honest = calls(done("b"), done("c"), ("finish_task", {"result": "late"}))
    server = cast(lister=[calls(write("a", "b"), done("a")), trick, honest])
    state = invoke(Lister(tools=[broken]).compile_as_root(), server)
    assert (state["report"], state["iteration"]) == ("late", 3) and all(state["todos"].values())
    assert "NOT YET. Still to do: [" in str(server.requests[2].body["messages"][5:])


def test_writing_no_list_is_no_way_round(cast, invoke):
    server = cast(lister=[calls(END), Say("done"), calls(write(" "), END)])
    state = invoke(Lister(max_iterations=3).compile_as_root(), server)
    assert state["stop_reason"] == "max_iterations"
    assert "NOT YET. The list is empty" in server.requests[1].results[0]


def test_a_child_with_open_items_never_reports(cast, invoke):
    server = cast(boss=[ask("lister"), finish("")], lister=[calls(write("a")), report("all done")])
    invoke(ReactGraph(name="boss").compile_as_root([Lister(max_iterations=4)]), server)
    [told] = server.of("boss")[1].results
    assert told.startswith("Error") and "all done" not in told


def test_a_plain_answer_counts_once_the_list_is_done(cast, invoke):
    server = cast(lister=[calls(done("a")), Say("there")])
    state = invoke(Lister().compile_as_root(), server, {"task": "go", "todos": ["a"]})
    assert (state["report"], state["todos"]) == ("there", {"a": True})
    assert server.requests[0].messages[0][1].endswith('begins with: ["a"]')


@pytest.mark.parametrize("is_async", [False, True])
def test_todo_check_and_its_message_can_be_overridden(cast, invoke, is_async):
    class Lenient(TodoGraph):
        def todo_check(self, state):
            return sum(state["todos"].values()) >= 1

        def todo_check_fail_message(self, state):
            return f"None of {len(state['todos'])} is done."

    class Awaited(Lenient):
        async def todo_check(self, state):
            return super().todo_check(state)

    server = cast(lister=[calls(write("a", "b"), END), calls(done("a"), END)])
    state = invoke((Awaited if is_async else Lenient)(name="lister").compile_as_root(), server)
    assert (state["todos"], state["iteration"]) == ({"a": True, "b": False}, 2)
    assert "None of 2 is done." in server.requests[1].results[1]


def test_the_toolkit_can_be_listed_extended_or_used_without_the_gate(cast):
    class Extended(TodoGraph):
        def todo_toolkit(self):
            return [*todo_toolkit(), Tool(broken)]

    own = ["todo_write", "todo_complete"]
    assert [tool.name for tool in todo_toolkit()] == own
    for agent, names, reason in [
        (Lister(tools=todo_toolkit()), own, "max_iterations"),
        (Extended(name="lister"), [*own, "broken"], "max_iterations"),
        (ReactGraph(name="lister", tools=todo_toolkit()), own, "completed"),
    ]:
        server = cast(lister=[calls(write("a"), END)])
        state = agent.compile_as_root(max_turns=1).invoke("go", context=server.context)
        assert [*server.requests[0].tools] == [*names, "finish_task"]
        assert (state["todos"], state["stop_reason"]) == ({"a": False}, reason)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_the_model_does_it_finishes_only_with_every_item_done(seed):
    chance = random.Random(seed)

    def one():
        items = chance.sample("abc", chance.randint(0, 2))
        item = chance.choice("abcd")
        options = [Call("todo_write", items=items), Call("finish_task", result="r")]
        return chance.choice([*options, *[Call("todo_complete", item=item)] * 3])

    turns = [[one() for _ in range(chance.randint(0, 3))] or "text" for _ in range(8)]
    todos, expected = {}, None
    for number, turn in enumerate(turns, 1):
        for call in [] if turn == "text" else turn:
            todos = dict.fromkeys(call.arguments.get("items", ()), False) | todos
            todos |= {item: True for item in todos if item == call.arguments.get("item")}
        wants_to_end = turn == "text" or any(call.name == "finish_task" for call in turn)
        if wants_to_end and todos and all(todos.values()):
            expected = number
            break
    result = run(Lister(model=ScriptedModel(turns), max_iterations=8).compile_as_root(), "go")
    assert (result["todos"], result["iteration"]) == (todos, expected or 8)
    assert result.status == ("completed" if expected else "stopped")
