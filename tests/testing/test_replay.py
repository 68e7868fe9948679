"""Replays of pipelines, flows and machines."""

import json
import sqlite3
import threading
import time
from typing import Annotated

import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from loopback import KEY, Fail, Loopback, Say
from pydantic import AfterValidator, BaseModel, Field
from tickets import Refund, Ticket

from railgraph import (
    Approve,
    ConfigError,
    Construct,
    Each,
    Edit,
    ForwardConstruct,
    FromContext,
    InputError,
    Node,
    NodeError,
    Operator,
    Oracle,
    ProviderError,
    RefusalError,
    Reject,
    compile,
    fork,
    node,
    resume,
    run,
)
from railgraph.machine import END, Edge, Handler, Machine, SchemaNode, SemanticRouter
from railgraph.models.local import LocalModel
from railgraph.testing import ReplayError, ScriptedModel, record, replay
from railgraph.testing.replays import player


class Review(BaseModel):
    stars: int = Field(ge=1, le=5)
    notes: dict[str, int] = {}


@node(prompt="rate", model="openai:gpt-5")
def review(text: str) -> Review: ...


@node(prompt="count", model="anthropic:claude-x")
def count(review: Review) -> int: ...


REVIEWS = Construct("reviews", nodes=[review, count])
PROMPTS = {"rate": "Rate this.\nBe fair: {{ text }}", "count": "Count {{ review.stars }}."}


def reviewed(runs, model, run_id="r", **options):
    models = {"openai:gpt-5": model, "anthropic:claude-x": model}
    graph = compile(REVIEWS, models=models, prompts=PROMPTS, db=runs, **options)
    run(graph, {"text": "Good."}, run_id=run_id)
    return graph


def asking(name="ask", prompt="Say {{ word }}.", outputs=str):
    return Node(name, outputs=outputs, prompt=prompt, inputs={"word": str})


def ran(runs, pipeline, replies, given, **options):
    graph = compile(pipeline, models=ScriptedModel(replies), db=runs, retries=0, **options)
    return graph, run(graph, given, run_id="r")


def one(part):
    return Construct("p", nodes=[part])


@pytest.mark.parametrize("client", ["openai", "responses", "anthropic"])
def test_a_run_of_a_real_client_needs_no_client_again(runs, taped, client):
    with Loopback([{"stars": 9}, {"stars": 4}, {"value": 3}] * 2) as server:
        graph = reviewed(runs, getattr(server, client)())
        reviewed(runs, getattr(server, client)(), "again")
        path = taped()
        assert replay(graph, path)[review] == Review(stars=4)
        assert len(server.requests) == 6
    assert replay(REVIEWS, path, prompts=PROMPTS)[count] == 3
    assert path.read_bytes() == taped("again").read_bytes() and KEY not in path.read_text()
    assert sqlite3.connect(runs).execute("select count(*) from railgraph_runs").fetchone() == (2,)


def test_a_run_in_the_local_models_dialect(runs, taped):
    class Weightless(LocalModel):
        def load(self):
            """The weights take longer to load than all these tests take to run."""

        def _stream(self, *args, json_schema, **kwargs):
            reply = {"stars": 4} if "stars" in json_schema["properties"] else {"value": 3}
            yield ChatGenerationChunk(message=AIMessageChunk(json.dumps(reply)))

    reviewed(runs, Weightless())
    assert '"dialect": "local"' in taped().read_text()
    assert replay(REVIEWS, taped(), prompts=PROMPTS)[count] == 3


def test_a_schema_that_the_provider_refused_goes_in_the_prompt_again(runs, taped):
    script = [Fail(400, "bad response_format"), *[{"stars": 4}, {"value": 3}] * 2]
    with Loopback(script) as server:
        run(reviewed(runs, server.openai()), {"text": "Good."}, run_id="later")
    for run_id in ("r", "later"):
        assert replay(REVIEWS, taped(run_id), prompts=PROMPTS)[count] == 3


def test_a_changed_template_fails_with_its_step_a_diff_and_what_to_do(runs, taped):
    reviewed(runs, ScriptedModel([{"stars": 4}, 3]))
    with pytest.raises(AssertionError) as caught:
        replay(
            REVIEWS, path := taped(), prompts=PROMPTS | {"rate": "Rate this. \nBe fair: {{ text }}"}
        )
    assert caught.value.step == "review"
    assert str(caught.value).splitlines() == [
        *("the prompt of `review` has changed", "", f"--- {path}", "+++ now", "@@ -1,5 +1,5 @@"),
        *(
            " user:",
            "-  Rate this.",
            "+  Rate this. $",
            "   Be fair: Good.",
            " output:",
            "   {",
            "",
        ),
        "If the change is meant, run the pipeline again with db=, and record that run:",
        f"  railgraph.testing.record(db, run_id, {str(path)!r})",
    ]


def test_a_changed_schema_a_missing_call_an_extra_one_and_another_output(runs, taped):
    def shout(ask: Refund) -> int:
        return ask.amount

    last = Node("last", fn=shout)
    ran(runs, Construct("p", nodes=[asking(outputs=Refund), last]), [{"amount": 2}], "a")
    scripted = Node("ask", fn=lambda word: Refund(amount=2), inputs={"word": str}, outputs=Refund)
    other = Node("last", fn=lambda ask: 3, inputs={"ask": Refund}, outputs=int)
    broken = Node("last", fn=lambda ask: 1 // 0, inputs={"ask": Refund}, outputs=int)
    for nodes, said in [
        ([asking(outputs=Review)], r'(?s)prompt of `ask` has changed.*\n\+ +"stars"'),
        ([scripted, last], r"(?s)`ask` did not make a model call that was recorded.*-  Say a\."),
        ([asking(outputs=Refund), last, asking("more")], "`more` made a model call that was not"),
        ([asking(outputs=Refund), other], r'(?s)output of `last` has changed.*\+ +"last": 3'),
        ([asking(outputs=Refund), broken], "(?s)was completed .* now failed.*ZeroDivisionError"),
    ]:
        with pytest.raises(ReplayError, match=said):
            replay(Construct("p", nodes=nodes), taped())


def test_no_handler_swallows_a_difference_or_goes_on_from_it(runs, taped):
    went_on = []

    class Careless(ForwardConstruct):
        ask = asking(prompt="one")
        each = asking("each", "many") | Each("words", on_error="collect")

        def forward(self, word: str) -> str:
            try:
                self.ask(word)
                self.each([word])
            except BaseException:
                went_on.append(True)
            return "the same"

    prompts = {"one": "One {{ word }}", "many": "Many {{ word }}"}
    ran(runs, Careless(), ["x", "y"], "a", prompts=prompts)
    for name in prompts:
        with pytest.raises(ReplayError, match="has changed"):
            replay(Careless(), taped(), prompts=prompts | {name: "Other {{ word }}"})
    assert not went_on


def test_equal_prompts_keep_their_own_replies(runs, taped):
    class Twice(ForwardConstruct):
        ask = asking()
        vote = asking("vote") | Oracle(4, merge_fn="".join)

        def forward(self, word: str) -> list[str]:
            return [self.ask(word), self.ask(word), self.vote(word)]

    _, result = ran(runs, Twice(), [*"abcdef"], "x")
    assert replay(Twice(), taped())["output"] == result["output"]


def test_items_may_come_in_another_order_as_those_of_a_set_do(runs, taped):
    order = ["a", "b"]

    class Unordered(ForwardConstruct):
        ask = asking()

        def forward(self, word: str) -> list[str]:
            return sorted([self.ask(one) for one in [*order, word]])

    _, result = ran(runs, Unordered(), {"Say": str.upper}, "c")
    order.reverse()
    assert replay(Unordered(), taped())["output"] == result["output"]


def test_a_failure_that_was_caught_is_raised_again_with_its_type(runs, taped):
    class Catching(ForwardConstruct):
        ask = asking()

        def forward(self, word: str) -> str:
            try:
                return self.ask(word)
            except RefusalError as error:
                return error.refusal

    with Loopback([Say("I will not.", finish="refusal")]) as server:
        run(compile(Catching(), models=server.openai(), db=runs), "a", run_id="r")
    assert replay(Catching(), taped())["output"] == "I will not."


def test_a_failed_run_fails_in_the_same_way_and_a_resumed_one_skips_what_was_given_up(runs, taped):
    graph = compile(one(asking(outputs=int)), models=ScriptedModel([*"xyz", 7]), db=runs)
    with pytest.raises(NodeError):
        run(graph, "a", run_id="r")
    failed = replay(graph, taped())
    assert failed.status == "failed" and "`ScriptedModel` gave no valid `int`" in failed.reason
    resume(graph, "r")
    assert replay(graph, taped())["ask"] == 7


def test_calls_that_a_failure_had_cut_off_are_no_difference(runs, taped, monkeypatch):
    def answer(prompt):
        time.sleep(0 if "bad" in prompt else 0.2)
        return ProviderError("no", 403) if "bad" in prompt else "not a number"

    pipeline = one(asking(outputs=int) | Each("words"))
    with pytest.raises(NodeError):
        ran(runs, pipeline, {"Say": answer}, {"words": ["a", "b", "bad", "c"]})
    assert replay(pipeline, taped()).reason.startswith("`ask[2]` failed")
    with pytest.raises(ReplayError, match="has changed"):
        replay(one(asking(prompt="Tell {{ word }}.", outputs=int) | Each("words")), taped())
    data = json.loads((path := taped()).read_text())
    data["steps"]["ask[2]"]["model_calls"][0].pop("raised")
    path.write_text(json.dumps(data))
    monkeypatch.setattr(player, "PATIENCE", 0.1)
    with pytest.raises(ReplayError, match="was not recorded"):
        replay(pipeline, path)


def test_iterations_after_the_one_that_ends_a_loop_are_no_difference(runs, taped):
    class Searching(ForwardConstruct):
        ask = asking(outputs=int)

        def forward(self, words: list[str]) -> str:
            for word in words:
                if 10 // self.ask(word):
                    pass
            return "none"

    def answer(prompt):
        time.sleep(0.1 if "a." in prompt else 0)
        return 0 if "a." in prompt else 1

    with pytest.raises(NodeError):
        ran(runs, Searching(), {"Say": answer}, {"words": [*"abcdef"]}, max_concurrency=2)
    assert "ZeroDivisionError" in replay(Searching(), taped()).reason


def test_a_call_that_began_early_with_arguments_that_were_then_mended(runs, taped):
    def flows():
        class Both(ForwardConstruct):
            ask = asking()

            def forward(self, word: str, more: str) -> list[str]:
                return [self.ask(word), self.ask(more + "?")]

        class Mended(ForwardConstruct):
            ask = asking()

            def forward(self, word: str, more: str) -> list[str]:
                return [self.ask(word), self.ask(more + "!")]

        Mended.__name__ = "Both"
        return Both(), Mended()

    both, mended = flows()
    script = {"a.": lambda _: time.sleep(0.1) or ProviderError("no", 403), "b?": "early"}
    with pytest.raises(NodeError):
        ran(runs, both, script, {"word": "a", "more": "b"})
    resume(compile(mended, models=ScriptedModel({"": str.upper}), db=runs), "r")
    assert replay(mended, taped())["output"] == ["SAY A.", "SAY B!."]


def test_answers_are_given_again_and_a_question_that_is_gone_is_a_difference(runs, taped):
    doubled = Annotated[int, AfterValidator(lambda x: 2 * x)]
    pipeline = one(asking(outputs=doubled) | Operator() | Each("words"))
    graph, paused = ran(runs, pipeline, {"Say": 1}, {"words": ["a", "b", "c"]})
    first, second, third = paused.pending
    resume(graph, "r", {second: Edit(5), first: Approve()})
    assert [question.path for question in replay(pipeline, taped()).pending] == [third.path]
    done = resume(graph, "r", {third: Approve()})
    assert replay(pipeline, taped())["ask"] == done["ask"] == [2, 10, 2]
    with pytest.raises(ReplayError, match="did not ask the question"):
        replay(one(asking(outputs=doubled) | Each("words")), taped())


def test_an_answer_to_langgraphs_own_interrupt(runs, taped):
    from langgraph.types import interrupt

    def name(word: str) -> str:
        return interrupt(word)

    graph, paused = ran(runs, one(Node("name", fn=name)), [], "who?")
    resume(graph, "r", {paused.pending[0]: "me"})
    assert replay(graph, taped())["name"] == "me"


def test_scripted_nodes_run_unless_they_are_named(runs, taped):
    charged = []

    def charge(word: str) -> Refund:
        charged.append(word)
        if word == "bad":
            raise KeyError(word)
        return Refund(amount=len(charged))

    class Paying(ForwardConstruct):
        pay = Node(fn=charge)
        each = Node(fn=charge) | Each("words")

        def forward(self, word: str) -> int:
            paid = []
            try:
                self.pay("bad")
            except KeyError:
                paid = [self.pay(one) for one in (word, "b")]
            return sum(one.amount for one in [*paid, *self.each([word])])

    _, result = ran(runs, Paying(), [], "a", max_concurrency=1)
    assert replay(Paying(), taped(), recorded=["pay", "each"])["output"] == result["output"] == 9
    assert len(charged) == 4
    with pytest.raises(ReplayError, match="the output of"):
        replay(Paying(), taped(), recorded=["pay"])
    assert len(charged) == 5
    with pytest.raises(ConfigError, match="did you mean `pay`"):
        replay(Paying(), taped(), recorded=["pey"])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_scripted_node_reaches_no_model_and_no_database_through_a_graph(runs, taped, is_stored):
    inner = compile(
        one(asking()), models=(model := ScriptedModel({"Say": "x"})), db=runs if is_stored else None
    )

    def outer(word: str) -> str:
        return run(inner, word)["ask"]

    graph, _ = ran(runs, one(Node("outer", fn=outer)), [], "a")
    with pytest.raises(ReplayError, match="name that step in recorded="):
        replay(graph, taped())
    assert replay(graph, taped(), recorded=[outer])["outer"] == "x" and len(model.prompts) == 1


@pytest.mark.parametrize("value", [{}, {"value": "edited"}])
def test_a_fork(runs, taped, value):
    then = Node("then", outputs=str, prompt="Join {{ ask }}", inputs={"ask": list[str]})
    pipeline = Construct("p", nodes=[asking() | Each("words"), then])
    graph, _ = ran(runs, pipeline, {"": str.upper}, {"words": ["a", "b"]})
    forked = fork(graph, "r", "ask[1]", fork_id="f", **value)
    assert replay(pipeline, taped("f")).outputs == forked.outputs


def test_a_fork_of_a_flow_at_a_later_pass(runs, taped):
    class Again(ForwardConstruct):
        ask = asking()

        def forward(self, word: str) -> str:
            while len(word) < 15:
                word = self.ask(word)
            return word

    graph, _ = ran(runs, Again(), {"": str.upper}, "a")
    forked = fork(graph, "r", "ask@2", fork_id="f", value="b")
    assert replay(Again(), taped("f"))["output"] == forked["output"] == "SAY SAY SAY B..."


def test_a_machine_with_its_approval_its_rejection_and_its_fork(runs, taped):
    paid = []

    def machine(prompt="How much? {{ message }}"):
        def pay(ticket: Ticket):
            paid.append(ticket.refund.amount)
            return {"paid": ticket.refund.amount}

        nodes = [
            SchemaNode("read", prompt=prompt, writes="refund"),
            Handler("pay", pay, writes=["paid"]),
        ]
        edges = [Edge("read", "pay", approval=True), Edge("pay", END)]
        return Machine("m", state=Ticket, entry="read", nodes=nodes, edges=edges)

    graph, paused = ran(runs, machine(), {"How": {"amount": 30}}, {"message": "30"})
    resume(graph, "r", {paused.pending[0]: Edit({"refund": {"amount": 20}})})
    assert replay(machine(), taped(), recorded=["pay"])["paid"] == 20 and paid == [20]
    assert replay(machine(), taped()).audit.path == ["read", "pay"] and paid == [20, 20]
    with pytest.raises(ReplayError, match="prompt of `read`"):
        replay(machine("How many? {{ message }}"), taped())
    value = {"refund": {"amount": 5}}
    forked = fork(graph, "r", "read", value=value, fork_id="f", repeat_effects=True)
    resume(graph, "f", {forked.pending[0]: Reject("too little")})
    assert "too little" in replay(machine(), taped("f")).reason


@pytest.mark.parametrize("message", ["money back", "hello"])
def test_a_routers_embedder_is_not_called(runs, taped, message):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0 + text.count(letter) for letter in "aemoy"] for text in texts]

    def machine(about="a refund of money"):
        routes = {"refund": about, "ship": "a parcel"}
        router = SemanticRouter(
            "sort", text="message", routes=routes, fallback="ship", embedder=embed, model="fast"
        )
        nodes = [router, *(Handler(name, lambda ticket: {}, writes=[]) for name in routes)]
        edges = [Edge(name, END) for name in routes]
        return Machine("m", state=Ticket, entry="sort", nodes=nodes, edges=edges)

    _, result = ran(runs, machine(), {"Choose": "none"}, {"message": message})
    assert message in embedded
    embedded.clear()
    assert replay(machine(), taped()).audit.path == result.audit.path
    with pytest.raises(ReplayError, match="the routes that `sort` gives its embedder"):
        replay(machine("a complaint"), taped())
    assert embedded == []


def test_the_text_of_the_context_stays_out_of_the_file(runs, taped, monkeypatch):
    @node(prompt="Greet {{ word }} with {{ pass_phrase }}.")
    def greet(word: str, pass_phrase: Annotated[str, FromContext]) -> str: ...

    monkeypatch.setenv("SHOP_TOKEN", "token-of-the-shop")
    graph = compile(one(greet), models=ScriptedModel([lambda prompt: prompt]), db=runs)
    run(graph, "token-of-the-shop", run_id="r", context=(context := {"pass_phrase": "open sesame"}))
    text = (path := taped(context=context)).read_text()
    assert "sesame" not in text and "of-the-shop" not in text
    result = replay(graph, path, context={"pass_phrase": "something else"})
    assert result[greet] == "Greet [redacted] with something else."


def test_a_run_that_cannot_be_recorded_is_refused(runs, tmp_path):
    def refused(run_id, said, db=runs):
        with pytest.raises(InputError, match=said):
            record(db, run_id, tmp_path / "out.json")
        assert not (tmp_path / "out.json").exists()

    refused("r", "has no run `r`", tmp_path / "other.db")
    assert not (tmp_path / "other.db").exists()
    model = ScriptedModel({"Rate": {"stars": 4}, "Count": 3})
    reviewed(runs, model, "quiet", store_prompts=False)
    refused("quiet", "store_prompts=True")
    reviewed(runs, model, "first", cache=True)
    graph = reviewed(runs, model, "second", cache=True)
    refused("second", "`review` came from the cache")
    record(runs, "first", tmp_path / "first.json")
    assert replay(graph, tmp_path / "first.json")[count] == 3
    began, ends = threading.Event(), threading.Event()
    slow = ScriptedModel([lambda _: began.set() or str(ends.wait(5))])
    graph = compile(one(asking()), models=slow, db=runs)
    (thread := threading.Thread(target=lambda: run(graph, "a", run_id="busy"))).start()
    began.wait(5)
    refused("busy", "still running")
    ends.set()
    thread.join()
    with pytest.raises(InputError, match="is no recording, so it was not replaced"):
        record(runs, "first", runs)


def test_a_file_as_people_save_it_and_one_that_is_damaged(runs, taped):
    reviewed(runs, ScriptedModel([{"stars": 9}, {"stars": 4}, 3]))
    text = (path := taped()).read_text()
    saved = text.replace('"maximum": 5', '"maximum": 5.0').replace("\n", "\r\n")
    path.write_bytes(saved.encode("utf-8-sig"))
    assert replay(REVIEWS, path, prompts=PROMPTS)[count] == 3
    for damaged, said in [
        (text[:200], "cannot be read as JSON"),
        ("[" * 100_000, "cannot be read as JSON"),
        ("{}", "is no recording"),
        (text.replace('"version": 1', '"version": 2'), "has version 2"),
        (text.replace('"dialect"', '"dialekt"'), "is damaged: .*dialect"),
        (text.replace('"count": {', '"review": {', 1), "`review` appears twice"),
        (text.replace('"output": "count"', '"output": "gone"'), "names `gone`"),
        (text.replace('"repeats": [\n                0', '"repeats": [7'), "repeats messages"),
    ]:
        path.write_text(damaged)
        with pytest.raises(InputError, match=said):
            replay(REVIEWS, path, prompts=PROMPTS)
    with pytest.raises(InputError, match=r"make it with record\("):
        replay(REVIEWS, path.with_name("none.json"))
