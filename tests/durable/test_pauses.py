"""A run stops for a person, anywhere, and goes on without doing anything again."""

import asyncio
import itertools
import operator
import random
import threading
from collections import Counter
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

from railgraph import (
    Approve,
    ConflictError,
    Construct,
    Each,
    Edit,
    ForwardConstruct,
    If,
    InputError,
    Loop,
    Node,
    NodeError,
    Operator,
    Oracle,
    Reject,
    RejectedError,
    compile,
    node,
    resume,
    run,
    stream,
)
from railgraph.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "t"}}


class Verdict(BaseModel):
    passed: bool
    issues: list[str] = []


def checking(calls):
    @node
    def claims(text: str) -> list[str]:
        calls["claims"] += 1
        return text.split()

    @node
    def count(claims: list[str]) -> int:
        return len(claims)

    def doubt(s):
        calls["condition"] += 1
        return not s.validate.passed and {"issues": s.validate.issues, "of": (s.claims, s.text)}

    @node(interrupt_when=doubt)
    def validate(count: int) -> Verdict:
        calls["validate"] += 1
        return Verdict(passed=count < 2, issues=["too many"])

    @node
    def publish(validate: Verdict) -> str:
        calls["publish"] += 1
        return f"{validate.passed} {validate.issues}"

    return Construct("checking", nodes=[claims, count, validate, publish])


def test_a_review_pauses_and_approving_goes_on(graphs, go, again):
    calls = Counter()
    graph = graphs(checking(calls))
    paused = go(graph(), "a b", run_id="t")
    [question] = paused.pending
    assert (paused.status, list(paused)) == ("paused", ["claims", "count"])
    assert (question.node, question.kind) == ("validate", "review")
    assert question.payload == {"issues": ["too many"], "of": (["a", "b"], "a b")}
    assert question.value == Verdict(passed=False, issues=["too many"])
    assert again(graph(), "t").pending == [question]
    done = again(graph(), "t", {question.id: Approve()})
    assert (done.status, done.pending, done["claims"]) == ("completed", [], ["a", "b"])
    assert done["publish"] == "False ['too many']"
    assert calls == {"claims": 1, "validate": 1, "condition": 1, "publish": 1}


def test_a_condition_that_gives_nothing_does_not_pause(graphs):
    assert run(graphs(checking(Counter()))(), "a").status == "completed"


def test_an_edit_is_held_to_the_type(graphs):
    graph = graphs(checking(Counter()))
    [question] = run(graph(), "a b", run_id="t").pending
    with pytest.raises(
        InputError, match=r"`validate` does not fit, so the run still waits: passed"
    ):
        resume(graph(), "t", {question.id: Edit({"passed": "perhaps"})})
    with pytest.raises(InputError, match=r"must be Approve\(\), Reject\(reason\) or Edit"):
        resume(graph(), "t", {question.id: "yes"})
    with pytest.raises(InputError, match=f"no open question 'other'. It waits for `{question.id}`"):
        resume(graph(), "t", {question.id: Approve(), "other": Approve()})
    done = resume(graph(), "t", {question: Edit({"passed": True})})
    assert (done["validate"], done["publish"]) == (Verdict(passed=True), "True []")


def test_after_a_rejection_nothing_runs(graphs, again):
    ran = []
    first = Node("first", fn=abs, inputs="n") | Operator()
    side = Node("side", fn=abs, inputs="n")
    after = [Node(f"after_{one.name}", fn=ran.append, inputs=one) for one in (first, side)]
    graph = graphs(Construct("p", nodes=[first, side, *after]))
    [question] = run(graph(), {"n": -1}, run_id="t").pending
    ended = again(graph(), "t", {question.id: Reject("no good")})
    assert (ended.status, ended.reason) == ("rejected", "`first` was rejected: no good")
    assert (dict(ended), ended.pending, ran) == ({"side": 1}, [], [])


def test_a_rejected_run_stays_rejected(db):
    calls = Counter()
    graph = compile(checking(calls), db=db)
    [question] = run(graph, "a b", run_id="t").pending
    assert graph.invoke(Command(resume={question.id: Reject()}), THREAD)["count"] == 2
    assert resume(graph, "t").status == "rejected"
    assert "publish" not in graph.invoke(None, THREAD)
    assert graph.get_state(THREAD).next == ()
    with pytest.raises(
        ConflictError, match="has ended, so nothing was done: `validate` was rejected"
    ):
        resume(graph, "t", {question.id: Approve()})
    assert calls["publish"] == 0


def reviewed_shapes(work):
    """Each gives three questions for the numbers 1, 2 and 3, in one round or several."""

    def reviewed():
        return Node("step", fn=work) | Operator(lambda s: s.step)

    class Fanning(ForwardConstruct, name="all"):
        step = reviewed()

        def forward(self, numbers: list[int]):
            return [self.step(n) for n in numbers]

    class InTurn(ForwardConstruct, name="all", parallel=False):
        step = reviewed()

        def forward(self, numbers: list[int]):
            found = []
            for n in numbers:
                try:
                    found.append(self.step(n))
                except BaseException:
                    found.append("a pause is no exception")
            return found

    class Single(ForwardConstruct, name="single"):
        step, same = reviewed(), Node(fn=lambda n: n)

        def forward(self, n: int):
            drawn = random.random()
            seen = self.same(drawn)
            found = self.step(n)
            return found if seen == drawn else "the variables were made again"

    def fanned(part):
        return Construct("p", nodes=[part | Each("numbers")])

    inner = Construct("inner", nodes=[reviewed(), Node("same", fn=lambda n: n)])
    return {
        "each": fanned(reviewed()),
        "each of a construct": fanned(inner),
        "each in a construct": Construct("outer", nodes=[fanned(inner)]),
        "each of a forward": fanned(Construct("holder", nodes=[Single()])),
        "parallel for": Fanning(),
        "for": InTurn(),
        "for in a construct": Construct("outer", nodes=[Fanning()]),
    }


@pytest.mark.parametrize("shape", reviewed_shapes(abs))
def test_questions_are_answered_one_at_a_time_in_any_order(graphs, shape):
    calls = []

    def work(n: int) -> int:
        calls.append(n)
        return n * 10

    graph = graphs(reviewed_shapes(work)[shape])
    result = run(graph(), {"numbers": [1, 2, 3]}, run_id="t")
    assert [one.payload for one in result.pending] == ([10] if shape == "for" else [10, 20, 30])
    for _ in range(3):
        *others, last = result.pending
        answer = Approve() if last.payload == 20 else Edit(last.payload + 1)
        result = resume(graph(), "t", {last.id: answer})
        assert shape == "for" or result.pending == others
    assert (result.status, [*result.values()][-1]) == ("completed", [11, 20, 31])
    assert sorted(calls) == [1, 2, 3]


def test_each_pass_of_a_loop_is_reviewed_and_an_edit_feeds_the_next(graphs, go, again):
    calls = []
    double = Node("double", fn=lambda n: calls.append(n) or 2 * n, outputs=int)
    graph = graphs(Construct("p", nodes=[double | Operator() | Loop(lambda n: n > 15)]))
    result, asked = go(graph(), 1, run_id="t"), []
    while result.pending:
        asked += result.pending
        result = again(graph(), "t", {asked[-1].id: Edit(5) if len(asked) == 1 else Approve()})
    assert (result["double"], calls) == (20, [1, 5, 10])
    assert [(one.path, one.payload) for one in asked][1] == (("double", "[pass 2]"), 10)


def test_reviews_stack_and_a_skipped_node_is_not_reviewed(graphs):
    calls = itertools.count()
    draw = Node("draw", fn=lambda n: next(calls), outputs=int)
    draw = draw | Oracle(2, merge_fn=sum) | Operator() | Operator() | If(lambda s: s.n > 0)
    graph = graphs(Construct("p", nodes=[draw]))
    assert run(graph(), 0)["draw"] is None
    [first] = run(graph(), 1, run_id="t").pending
    [second] = resume(graph(), "t", {first.id: Edit(7)}).pending
    assert (first.payload, second.payload) == (1, 7)
    assert (resume(graph(), "t", {second.id: Approve()})["draw"], next(calls)) == (7, 2)


def test_a_model_is_not_asked_again_and_usage_adds_up(graphs):
    @node(prompt="Draft {{ topic }}", interrupt_when=lambda s: "look")
    def draft(topic: str) -> str: ...

    @node(prompt="Polish {{ draft }}")
    def polish(draft: str) -> str: ...

    with ScriptedModel(["rough", "smooth"]) as model:
        graph = graphs(Construct("p", nodes=[draft, polish]), models=model)
        [question] = run(graph(), "owls", run_id="t").pending
        done = resume(graph(), "t", {question.id: Approve()})
    assert (done["polish"], done.usage.calls, done.usage.by_node["draft"].calls) == ("smooth", 2, 1)


def test_a_token_budget_holds_across_a_pause(graphs):
    steps = [Node(name, prompt="Say something.", outputs=str) for name in "ab"]
    pipeline = Construct("p", nodes=[steps[0] | Operator(), steps[1]])
    graph = graphs(pipeline, models=ScriptedModel({"Say": "something"}))
    [question] = run(graph(), run_id="t", token_budget=1).pending
    with pytest.raises(NodeError, match="its token budget is 1"):
        resume(graph(), "t", {question.id: Approve()})
    assert resume(graph(), "t", token_budget=1000).status == "completed"


def test_a_question_stays_open_when_another_item_fails(graphs):
    broken, asked = {2}, threading.Event()

    def work(n: int) -> int:
        assert n == 1 or asked.wait(20)
        return n // (n not in broken)

    step = Node("step", fn=work) | Operator(lambda s: s.step == 1 and (asked.set() or "look"))
    graph = graphs(Construct("p", nodes=[step | Each("numbers")]))
    with pytest.raises(NodeError, match="ZeroDivisionError"):
        run(graph(), {"numbers": [1, 2]}, run_id="t")
    broken.clear()
    [question] = resume(graph(), "t").pending
    assert resume(graph(), "t", {question.id: Approve()})["step"] == [1, 2]


def test_keys_that_print_alike_and_sets_keep_their_own_answers(graphs):
    step = Node("step", fn=repr, outputs=str) | Operator()
    graph = graphs(Construct("p", nodes=[step | Each("items", key=lambda item: item)]))
    pending = run(graph(), {"items": [1, "1"]}, run_id="t").pending
    answers = {one.id: Edit(f"was {one.payload}") for one in pending}
    assert resume(graph(), "t", answers)["step"] == {1: "was 1", "1": "was '1'"}


def test_a_condition_that_reads_a_stranger_fails_and_the_work_is_kept(db):
    calls = []

    def pipeline(when):
        paid = Node("paid", fn=lambda n: calls.append(n) or n)
        return compile(Construct("p", nodes=[paid | Operator(when)]), db=db)

    with pytest.raises(
        NodeError, match=r"reads `payd`, which is not its node.*did you mean `paid`"
    ):
        run(pipeline(lambda s: s.payd), 1, run_id="t")
    assert (resume(pipeline(lambda s: s.paid), "t").pending[0].payload, calls) == (1, [1])


def test_langgraphs_own_command_answers(graphs):
    step = Node("step", fn=abs, outputs=int) | Operator()
    graph = graphs(Construct("p", nodes=[step | Each("numbers")]))
    first, second = graph().invoke({"numbers": [-1, -2]}, THREAD)["__interrupt__"]
    assert graph().get_state(THREAD).interrupts == (first, second)
    with pytest.raises(InputError, match="an answer with no id could be for another"):
        graph().invoke(Command(resume=Approve()), THREAD)
    here = graph().get_state(THREAD).config
    assert graph().invoke(Command(resume={second.id: Edit(7)}), here)["__interrupt__"] == [first]
    with pytest.raises(InputError, match="an answer with no id could be for another"):
        graph().invoke(Command(resume=Approve()), THREAD)
    last = Command(resume={first.id: Approve()})
    assert asyncio.run(graph().ainvoke(last, THREAD)) == {"step": [1, 7]}


def test_with_no_database_and_no_config_the_question_finds_its_run():
    graph = compile(checking(Counter()))
    [one], [other] = (graph.invoke({"text": text})["__interrupt__"] for text in ("a b", "a b c"))
    assert graph.invoke(Command(resume={other.id: Approve()}))["count"] == 3
    assert graph.invoke(Command(resume={one.id: Approve()}))["count"] == 2
    assert graph.plan.memory == {}


def test_with_no_database_any_value_passes_a_pause():
    lock = threading.Lock()
    nodes = [Node("make", fn=lambda: lock) | Operator(), Node("use", fn=lambda held: held is lock)]
    graph = compile(Construct("p", nodes=nodes))
    paused = run(graph, run_id="t")
    with pytest.raises(InputError, match="already has a run `t`"):
        run(graph, run_id="t")
    assert resume(graph, "t", {paused.pending[0].id: Approve()})["use"] is True
    with pytest.raises(InputError, match="there is no run `t` to resume"):
        resume(graph, "t")


def test_a_question_can_be_answered_from_within_the_stream(graphs):
    graph = graphs(checking(Counter()))()
    answered = [
        graph.invoke(Command(resume={update["__interrupt__"][0].id: Approve()}), THREAD)
        for update in graph.stream({"text": "a b"}, THREAD)
        if "__interrupt__" in update
    ]
    assert [state["publish"] for state in answered] == ["False ['too many']"]


def test_a_pause_is_an_event():
    *_, paused, last = stream(compile(checking(Counter())), "a b")
    assert (paused.kind, paused.node, last.value.status) == ("node_paused", "validate", "paused")


@pytest.mark.parametrize(
    ("answer", "output"), [(Approve(), True), (Edit("text"), "text"), ({"as": 1}, {"as": 1})]
)
def test_resume_answers_langgraphs_interrupt(db, answer, output):
    graph = compile(Construct("p", nodes=[Node("ask", fn=lambda: interrupt("well?"))]), db=db)
    [question] = run(graph, run_id="t").pending
    assert (question.kind, resume(graph, "t", {question.id: answer})["ask"]) == (
        "interrupt",
        output,
    )


class Outer(TypedDict, total=False):
    text: str
    publish: str
    after: bool


def around(graph, saver):
    builder = StateGraph(Outer).add_node("inner", graph).add_edge(START, "inner")
    return (
        builder.add_node("last", lambda _: {"after": True}).add_edge("inner", "last").compile(saver)
    )


@pytest.mark.parametrize("has_db", [False, True])
def test_a_subgraph_pauses_its_parent(has_db, tmp_path):
    calls, saver = Counter(), InMemorySaver()

    def parent():
        return around(compile(checking(calls), db=tmp_path / "runs.db" if has_db else None), saver)

    [question] = parent().invoke({"text": "a b"}, THREAD)["__interrupt__"]
    with pytest.raises(InputError, match=r"answered with Command\(resume=\{id: answer\}\)"):
        parent().invoke(Command(resume="yes"), THREAD)
    done = parent().invoke(Command(resume={question.id: Edit({"passed": True})}), THREAD)
    assert (done["publish"], done["after"], calls["validate"]) == ("True []", True, 1)

    other = {"configurable": {"thread_id": "u"}}
    [question] = parent().invoke({"text": "a b"}, other)["__interrupt__"]
    for given in (Command(resume={question.id: Reject("no")}), None):
        with pytest.raises(RejectedError, match="`validate` was rejected: no"):
            parent().invoke(given, other)
    assert "after" not in parent().get_state(other).values


def test_a_subgraph_that_nothing_stores_cannot_pause():
    with pytest.raises(NodeError, match="give that graph a checkpointer"):
        around(compile(checking(Counter())), None).invoke({"text": "a b"})


def test_plain_python_cannot_get_round_a_review():
    class Reviewed(ForwardConstruct):
        step = Node(fn=abs) | Operator()

        def forward(self, n: int):
            return self.step(n)

    with pytest.raises(ValueError, match="plain Python cannot pause"):
        Reviewed().forward(1)


def test_a_condition_in_a_forward_sees_the_inputs_and_earlier_calls(graphs):
    class Staged(ForwardConstruct):
        first = Node(fn=lambda n: n + 1) | Operator()
        second = Node(fn=lambda n: n * 2) | Operator(lambda s: (s.start, s.first, s.second))

        def forward(self, start: int):
            return self.second(self.first(start) + 1)

    graph = graphs(Staged())
    [question] = run(graph(), 1, run_id="t").pending
    assert resume(graph(), "t", {question.id: Edit(5)}).pending[0].payload == (1, 5, 12)


def test_a_failure_that_a_parallel_loop_has_dealt_with_stays_in_its_past(graphs):
    tried = []

    def fetch(n: int) -> int:
        tried.append(n)
        return 1 // (tried.count(n) - 1)

    class Careful(ForwardConstruct):
        risky, check = Node(fn=lambda n: _through(fetch, n)), Node(fn=abs) | Operator()

        def forward(self, numbers: list[int]):
            found = []
            for n in numbers:
                try:
                    value = self.risky(n)
                except ZeroDivisionError:
                    value = -n
                found.append((value, self.check(value)))
            return found

    graph = graphs(Careful())
    first, second = run(graph(), [5, 6], run_id="t").pending
    result = resume(graph(), "t", {first.id: Approve(), second.id: Approve()})
    assert (result["output"], sorted(tried)) == ([(-5, 5), (-6, 6)], [5, 6])


_through = operator.call  # hides the shared list, so that the loop runs in parallel


def test_a_rejection_through_langgraph_never_reads_as_a_yes(graphs):
    paid = []
    pay = Node("pay", fn=lambda: interrupt("pay?") and paid.append(1))
    graph = graphs(Construct("p", nodes=[pay]))
    graph().invoke({}, THREAD)
    assert (graph().invoke(Command(resume=Reject("no")), THREAD), paid) == ({}, [])


def test_an_edited_instance_is_held_to_its_fields(graphs):
    class Draft(BaseModel):
        text: str
        stars: int = Field(le=5)

    draft = Node("draft", fn=lambda: [Draft(text="a", stars=1)], outputs=list[Draft])
    graph = graphs(Construct("p", nodes=[draft | Operator()]))
    [question] = run(graph(), run_id="t").pending
    for field, value, why in (("text", 5, "valid string"), ("stars", 6, "less than or equal")):
        with pytest.raises(InputError, match=f"{field}: Input should be .*{why}"):
            resume(
                graph(),
                "t",
                {question: Edit([question.value[0].model_copy(update={field: value})])},
            )
    question.value[0].stars = 5
    assert resume(graph(), "t", {question: Edit(question.value)})["draft"][0].stars == 5


def test_an_answer_is_refused_once_update_state_has_dropped_its_question(graphs):
    calls = Counter()
    graph = graphs(checking(calls))
    [old] = run(graph(), "a b", run_id="t").pending
    assert graph().invoke(None, graph().get_state(THREAD).config)["__interrupt__"][0].id == old.id
    graph().update_state(THREAD, {"count": 7})
    with pytest.raises(ConflictError, match="update_state has made a branch"):
        resume(graph(), "t", {old.id: Approve()})
    assert calls["validate"] == 1
    [new] = resume(graph(), "t").pending
    assert (new.id != old.id, resume(graph(), "t", {new: Approve()})["count"]) == (True, 7)


def test_the_question_of_a_pipeline_that_a_node_invokes_is_passed_on(tmp_path, db):
    calls = Counter()
    inner = compile(checking(calls), db=tmp_path / "inner.db")
    outer = Node("outer", fn=lambda text: inner.invoke({"text": text})["publish"])
    graph = compile(Construct("p", nodes=[outer]), db=db)
    [question] = run(graph, "a b", run_id="t").pending
    assert (question.node, question.kind) == ("outer.validate", "review")
    done = resume(graph, "t", {question: Edit({"passed": True})})
    assert (done["outer"], calls["validate"]) == ("True []", 1)


def test_a_misspelt_field_in_an_edit_is_refused_but_an_open_model_keeps_its_own():
    class Tags(BaseModel, extra="allow"):
        pass

    class Payment(BaseModel):
        euros: int = 900
        tags: Tags

    draft = Node("draft", fn=lambda: Payment(tags={}), outputs=Payment | None)
    graph = compile(Construct("p", nodes=[draft | Operator()]))
    [question] = run(graph, run_id="t").pending
    with pytest.raises(InputError, match="it has no field `euro`: did you mean `euros`"):
        resume(graph, "t", {question: Edit({"euro": 9, "tags": {}})})
    done = resume(graph, "t", {question: Edit({"euros": 9, "tags": {"any": 1}})})
    assert done["draft"].model_dump() == {"euros": 9, "tags": {"any": 1}}
