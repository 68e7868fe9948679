"""A `ForwardConstruct` as a LangGraph graph, with models, and beside the other surfaces."""

import asyncio
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from railgraph import (
    BudgetError,
    CompileError,
    ConfigError,
    Construct,
    Each,
    ForwardConstruct,
    FromContext,
    InputError,
    Loop,
    ModelError,
    Node,
    NodeError,
    Oracle,
    OutputError,
    compile,
    load_spec,
    node,
    run,
)
from railgraph.ir.printer import to_mermaid, to_text
from railgraph.testing import FillingModel, ScriptedModel


class CheckResult(BaseModel):
    confidence: float


class Result(BaseModel):
    text: str


class Analysis(ForwardConstruct):
    check = Node(outputs=CheckResult, prompt="check", model="fast")
    deep = Node(outputs=Result, prompt="deep-analysis", model="reason")
    shallow = Node(outputs=Result, prompt="quick-scan", model="fast")

    def forward(self, topic):
        checked = self.check(topic)
        if checked.confidence > 0.8:
            return self.shallow(checked)
        return self.deep(checked)


PROMPTS = {"check": "Check {{ topic }}", "deep-analysis": "Dig in", "quick-scan": "Skim it"}


def analysis(model):
    return compile(Analysis(), models=model, prompts=PROMPTS)


def edges_of(graph):
    return {
        (e.source, e.target): e.data if e.conditional else None for e in graph.get_graph().edges
    }


@pytest.mark.parametrize(("confidence", "taken"), [(0.9, "shallow"), (0.2, "deep")])
def test_only_the_branch_that_is_taken_asks_its_model(confidence, taken, go):
    with ScriptedModel([{"confidence": confidence}, {"text": "done"}]) as model:
        result = go(analysis(model), {"topic": "owls"})
    assert list(result) == ["check", taken, "output"]
    assert result["output"] == result[getattr(Analysis, taken)] == Result(text="done")
    assert result.usage.calls == 2
    assert "Check owls" in model.prompts[0] and str(confidence) in model.prompts[1]


def test_an_if_is_a_conditional_edge_with_its_condition():
    graph = analysis(FillingModel())
    assert edges_of(graph) == {
        ("__start__", "check"): None,
        ("check", "shallow"): "checked.confidence > 0.8",
        ("check", "deep"): "not (checked.confidence > 0.8)",
        ("shallow", "output"): None,
        ("deep", "output"): None,
        ("output", "__end__"): None,
    }
    assert "checked.confidence" in graph.get_graph().draw_mermaid()
    assert '-. "checked.confidence #62; 0.8, CheckResult" .->' in to_mermaid(graph.plan.program)


class Shapes(ForwardConstruct):
    step = Node(fn=lambda n: n - 1)
    other = Node(fn=str)

    def forward(self, n: int):
        if n < 0:
            return None
        while n % 3:
            n = self.step(n)
        try:
            return self.step(n)
        except KeyError:
            return self.other(n)


def test_early_returns_loops_and_handlers_are_edges_too():
    edges = edges_of(compile(Shapes()))
    assert edges["forward", "output"] == "n < 0"
    assert edges["step", "step"] == "n % 3"
    assert edges["step", "step#2"] == "not (n % 3)"
    assert edges["step#2", "other"] == "except KeyError"


def test_guards_patterns_and_branches_with_no_call_have_labels():
    class Guarded(ForwardConstruct):
        first, second, third = Node(fn=abs), Node(fn=abs), Node(fn=abs)

        def forward(self, n: int):
            if (n := self.first(n)) > 9:
                return "big"
            if n == 5:
                return "five"
            match n:
                case 1:
                    n = self.second(n)
                    return "odd" if n else "even"
                case _:
                    if (n := self.third(n)) == 7:
                        raise ValueError(n)
                    return [self.first(one) for one in range(n) if one % 2]

    graph = compile(Guarded())
    edges = edges_of(graph)
    assert (
        edges["first", "output"]
        == "(n := self.first(n)) > 9; or not ((n := self.first(n)) > 9), n == 5"
    )
    assert edges["first", "second"].endswith("n matches 1")
    assert edges["third", "first#2"] == "not ((n := self.third(n)) == 7)"
    about = graph.get_graph().nodes["first#2"].metadata
    assert about == {"in parallel": "for one in range(n)", "branches on": "one % 2"}


def test_every_argument_reaches_the_model_and_none_is_swapped():
    class Improve(ForwardConstruct):
        edit = Node(outputs=str, prompt="Improve this essay on {{ topic }}")

        def forward(self, topic: str, draft: str):
            return self.edit(topic, draft), self.edit(draft=draft, topic=topic)

    class Swapped(Improve):
        def forward(self, topic: str, draft: str):
            return self.edit(draft, topic)

    model = FillingModel()
    run(compile(Improve(), models=model), {"topic": "owls", "draft": "They hoot."})
    assert [("on owls" in one, "They hoot." in one) for one in model.prompts] == [(True, True)] * 2
    with pytest.raises(CompileError, match=r"pass them by name: \(topic=...\)"):
        compile(Swapped(), models=model)


def test_nodes_in_a_list_are_named_after_their_place(go):
    class Chain(ForwardConstruct):
        last = Node(fn=str)

        def __init__(self):
            self.steps = [Node(fn=abs), Node("twice", fn=lambda n: 2 * n)]

        @classmethod
        def finish(cls, n):
            return cls.last(n)

        def forward(self, n: int):
            for step in self.steps:
                n = step(n)
            return self.finish(n)

    assert dict(go(compile(Chain()), -2)) == {"steps-0": 2, "twice": 4, "last": "4", "output": "4"}


def test_each_call_is_a_step_of_the_graph():
    updates = compile(Shapes()).stream({"n": 5}, stream_mode="updates")
    assert [one for one in updates if "forward" not in one] == [
        {"step": {"step": 4}},
        {"step": {"step": 3}},
        {"step#2": {"step": 2}},
        {"output": {"output": 2}},
    ]


def test_it_is_batched_and_used_as_a_subgraph():
    class State(TypedDict, total=False):
        n: int
        output: int

    graph = compile(Shapes())
    assert [one["output"] for one in graph.batch([{"n": n} for n in range(8)])] == [
        Shapes().forward(n) for n in range(8)
    ]
    parent = StateGraph(State).add_node("inner", graph).add_edge(START, "inner").compile()
    assert parent.invoke({"n": 4}) == {"n": 4, "output": 2}


def test_the_events_name_each_call(events_of):
    events = events_of(compile(Shapes()), 4)
    assert [(e.node, e.value) for e in events if e.kind == "node_finished"] == [
        ("step", 3),
        ("step", 2),
    ]


def test_inputs_have_types_defaults_and_resources(go):
    def save(text: str, log: Annotated[list, FromContext]) -> int:
        log.append(text)
        return len(log)

    class Form(ForwardConstruct):
        saved = Node(fn=save)

        def forward(self, check: CheckResult, unit: Annotated[str, FromContext], *, times: int = 2):
            return self.saved(f"{check.confidence * times}{unit}")

    graph, log = compile(Form()), []
    context = {"log": log, "unit": "%"}
    assert go(graph, {"check": {"confidence": 1.5}}, context=context)["output"] == 1
    assert log == ["3.0%"]
    with pytest.raises(InputError, match="times"):
        go(graph, {"check": {"confidence": 1}, "times": "many"}, context=context)


def test_a_handler_sees_a_models_own_error_but_never_a_spent_budget(go):
    class Careful(ForwardConstruct):
        ask = Node(outputs=int, prompt="Count {{ what }}")

        def forward(self):
            found = []
            for what in ("sheep", "goats"):
                try:
                    found.append(self.ask(f"{what} after {found}"))
                except Exception as error:
                    found.append(type(error))
            return found

    model = ScriptedModel({"sheep": "lots", "goats": 2})
    [kind, count] = go(compile(Careful(), models=model))["output"]
    assert issubclass(kind, ModelError | OutputError) and count == 2
    with pytest.raises(NodeError) as caught:
        go(compile(Careful(), models=FillingModel()), token_budget=1)
    assert isinstance(caught.value.__cause__, BudgetError)


def test_a_direct_call_asks_the_model_of_the_environment(monkeypatch):
    class Direct(ForwardConstruct):
        ask = Node(outputs=int, prompt="Count {{ what }}", model=ScriptedModel({"sheep": 7}))
        tier = Node(outputs=int, prompt="Count {{ what }}", model="fast")

        def forward(self, what: str):
            return self.ask(what) if what == "sheep" else self.tier(what)

    assert Direct().forward("sheep") == Direct()("sheep") == 7
    with pytest.raises(CompileError, match="RAILGRAPH_MODEL"):
        Direct().forward("goats")


def test_an_async_method_awaits_nodes_and_anything_else(go):
    async def fetch(n: int) -> int:
        await asyncio.sleep(0)
        return n + 1

    class Waits(ForwardConstruct):
        get = Node(fn=fetch)
        ask = Node(outputs=int, prompt="Double {{ n }}", model=ScriptedModel({"2": 4, "3": 6}))

        async def forward(self, n: int):
            n = await asyncio.sleep(0, await self.get.acall(n))
            return [await self.ask.acall(one) for one in (n, await fetch(n))]

    assert go(compile(Waits()), 1)["output"] == asyncio.run(Waits().forward(1)) == [4, 6]


def test_subclasses_replace_nodes_and_extend_the_method(go):
    class Base(ForwardConstruct):
        step = Node(fn=lambda n: n + 1)

        def __init__(self, times=1):
            self.times = times
            self.last = Node(fn=lambda n: n * times)

        def forward(self, n: int):
            return self.finish(self.step(n))

        def finish(self, n):
            return n

    class Child(Base):
        step = Node(fn=lambda n: n + 10)

        def forward(self, n: int):
            return super().forward(super().forward(n))

        def finish(self, n):
            return self.last(n)

    assert [go(compile(one), 1)["output"] for one in (Base(), Child(), Child(2))] == [2, 21, 64]


def words(text: str) -> list[str]:
    return text.split()


def size(word: str) -> int:
    return len(word)


def total(sizes: list[int]) -> int:
    return sum(sizes)


def test_modifiers_apply_to_attributes(go):
    class Modified(ForwardConstruct):
        sizes = Node(fn=size) | Each(over="words", key=str.upper)
        vote = Node(outputs=int, prompt="Guess {{ n }}") | Oracle(3, merge_fn=max)
        halve = Node(fn=lambda n: n // 2) | Loop(lambda n: n < 3)

        def forward(self, text: str):
            found = self.sizes(text.split())
            return found, self.halve(self.vote(sum(found.values())))

    graph = compile(Modified(), models=ScriptedModel([3, 20, 4]))
    assert go(graph, "to be")["output"] == ({"TO": 2, "BE": 2}, 2)


def test_it_is_a_node_of_a_construct_and_takes_modifiers(go):
    class Measure(ForwardConstruct, name="sizes"):
        length = Node(fn=size)

        def forward(self, word: str) -> int:
            return self.length(word) if word != "um" else 0

    pipeline = Construct("count", nodes=[words, Measure() | Each("words"), total])
    assert go(compile(pipeline), "um three four")["total"] == 9
    with pytest.raises(CompileError, match="type-mismatch"):
        Construct("count", nodes=[words, Measure()])


def test_a_model_node_called_inside_another_node_is_an_error():
    inner = Node("inner", outputs=int, prompt="Count {{ what }}", model=FillingModel())

    class Hidden(ForwardConstruct):
        outer = Node(fn=lambda what: inner(what))

        def forward(self, what: str):
            return self.outer(what)

    with pytest.raises(NodeError, match="from inside another node") as caught:
        run(compile(Hidden()), "sheep")
    assert isinstance(caught.value.__cause__, ConfigError)


def test_a_call_that_could_not_be_seen_fails_even_inside_a_handler():
    class Holder:
        def __init__(self, part):
            self.parts = {"a": [part]}

        def __getitem__(self, key):
            return self.parts[key][0]

    holder = Holder(Node("hidden", fn=abs))

    class Hiding(ForwardConstruct):
        def forward(self, n: int):
            try:
                return holder["a"](n)
            except BaseException:
                return "swallowed"

    with pytest.raises(NodeError, match="`hidden` was called from code that the compiler could"):
        run(compile(Hiding()), 1)


def test_the_four_surfaces_print_one_program_and_give_one_result(go):
    prompt = "List the words of {{ text }}"

    @node(name="listed", prompt=prompt, model="fast")
    def first(text: str) -> list[str]: ...

    @node(name="sizes", map_over="listed")
    def second(word: str) -> int:
        return len(word)

    class Count(ForwardConstruct, name="count"):
        listed = Node(outputs=list[str], prompt=prompt, model="fast")
        sizes = Node(fn=size) | Each("listed")
        summed = Node(fn=total)

        def forward(self, text: str):
            return self.summed(self.sizes(self.listed(text)))

    piped = [
        Node("listed", outputs=list[str], prompt=prompt, model="fast", inputs={"text": str}),
        Node("sizes", fn=size) | Each("listed"),
        Node("summed", fn=total),
    ]
    spec = f"""
        name: count
        inputs: {{text: str}}
        nodes:
          - {{name: listed, prompt: "{prompt}", model: fast, outputs: "list[str]"}}
          - {{name: sizes, fn: size, each: {{over: listed}}}}
          - {{name: summed, fn: total}}
    """
    pipelines = [
        Construct("count", nodes=[first, second, node(name="summed")(total)]),
        Count(),
        Construct("count", nodes=piped),
        load_spec(text=spec, functions=[size, total]),
    ]
    graphs = [compile(one, models=ScriptedModel([["to", "see"]])) for one in pipelines]
    texts = [to_text(graph.plan.program) for graph in graphs]
    assert texts == [texts[0]] * 4
    for graph in graphs:
        result = go(graph, {"text": "..."})
        assert (result["listed"], result["sizes"], result["summed"]) == (["to", "see"], [2, 3], 5)
