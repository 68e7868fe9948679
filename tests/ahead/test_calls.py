"""Independent calls in `forward()`."""

import collections
import importlib.util
import random

import pytest
from ahead.kit import GLANCE, PATIENCE, Stage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from railgraph import ForwardConstruct, Node, NodeError, compile, resume, run
from railgraph.testing import ScriptedModel

STAGE = Stage()
THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture(autouse=True)
def fresh():
    STAGE.__init__()


def wait(name: str, seconds: float) -> bool:
    STAGE.log("wait")
    return STAGE.sees(name, seconds)


def say(text: str) -> str:
    STAGE.log(text)
    return f"{text}!"


class Doc(BaseModel):
    words: list[str]

    @property
    def first(self) -> str:
        STAGE.log("property")
        return self.words[0]


class Base(ForwardConstruct):
    wait = Node(fn=wait, pure=True)
    say = Node(fn=say, pure=True)
    shout = Node(fn=say)
    think = Node(prompt="{{ text }} please", outputs=str)
    suffix = "?"

    def forward(self, doc: Doc) -> tuple:
        waited = self.wait("A B!2?", PATIENCE)
        text = " ".join(doc.words).upper()
        first = self.say(text)
        return waited, self.think(f"{first}{len(doc.words)}{self.suffix}")


MODEL = ScriptedModel({"": lambda prompt: STAGE.log(prompt.removesuffix(" please")) or "thought"})
DOC = {"doc": {"words": ["a", "b"]}}


def test_later_calls_start_when_their_own_arguments_exist(go, events_of):
    graph = compile(Base(), models=MODEL)
    result = go(graph, DOC)
    assert result["output"] == (True, "thought") and result["say"] == "A B!"
    assert sorted(STAGE.calls) == ["A B", "A B!2?", "wait"] and [*result.usage.by_node] == ["think"]
    STAGE.__init__()
    ends = [one.node for one in events_of(graph, DOC) if one.kind == "node_finished"]
    assert sorted(ends) == ["say", "think", "wait"]


class Branch(Base):
    def forward(self, doc: Doc) -> bool:
        waited = self.wait("a", GLANCE)
        if doc.words:
            self.say("a")
        return waited


class Caught(Base):
    def forward(self, doc: Doc) -> bool:
        try:
            waited = self.wait("a", GLANCE)
            self.say("a")
        except OSError:
            return True
        return waited


class AfterAnEffect(Base):
    def forward(self, doc: Doc) -> bool:
        waited = self.wait("a", GLANCE)
        self.shout("b")
        self.say("a")
        return waited


class AfterPython(Base):
    def forward(self, doc: Doc) -> bool:
        waited = self.wait("a", GLANCE)
        doc.words.sort()
        self.say("a")
        return waited


class ThroughAProperty(Base):
    def forward(self, doc: Doc) -> bool:
        waited = self.wait("a", GLANCE)
        self.say(doc.first)
        return waited


class ReadsWhatIsAdded(Base):
    def forward(self, doc: Doc) -> bool:
        found = [1]
        found.append(self.wait("a", GLANCE))
        self.say("xxa"[len(found)])
        return found[1]


class InOrder(Base, parallel=False):
    def forward(self, doc: Doc) -> bool:
        return [self.wait("a", GLANCE), self.say("a")][0]


class Gathering(Base):
    same = Node(fn=lambda value: value, pure=True)

    def forward(self, doc: Doc) -> list:
        found, named = [], {}
        found.append(self.wait("b", PATIENCE))
        named["a"] = self.say("a")
        found.append(self.say("b"))
        words = "x y".split()  # noqa: SIM905
        self.same(words).append("z")
        return [found, named, words]


def test_outputs_may_be_gathered_between_calls_and_lists_keep_their_identity(go):
    output = go(compile(Gathering(), models=MODEL), DOC)["output"]
    assert output == [[True, "b!"], {"a": "a!"}, ["x", "y", "z"]]


class Plain(Base):
    def forward(self, doc: Doc) -> bool:
        waited = self.wait("a", GLANCE)
        self.say(doc.words[0])
        return waited


@pytest.mark.parametrize(
    "cls", [Branch, Caught, AfterAnEffect, AfterPython, ThroughAProperty, InOrder, ReadsWhatIsAdded]
)
def test_nothing_starts_beyond_what_could_change_it(cls):
    assert run(compile(cls(), models=MODEL), DOC)["output"] is False
    assert len(STAGE.calls) == len(set(STAGE.calls)) and "a" in STAGE.calls


def test_nothing_starts_beyond_a_breakpoint_or_when_it_is_off():
    graph = compile(Plain(), models=MODEL, checkpointer=InMemorySaver())
    assert graph.invoke(DOC, THREAD, interrupt_before=["say"])["wait"] is False
    assert STAGE.calls == ["wait"]
    assert run(graph, DOC, run_ahead=False)["output"] is False


def fail_once(name: str, seconds: float) -> bool:
    STAGE.log("wait")
    if STAGE.calls.count("wait") == 1 and STAGE.sees(name, seconds):
        raise OSError("down")
    return True


class Failing(Base):
    wait = Node(fn=fail_once, pure=True)


@pytest.mark.parametrize("is_on", [True, False])
def test_an_early_call_is_not_made_again_after_a_failure(db, go, is_on):
    with pytest.raises(NodeError, match="down"):
        go(compile(Failing(), models=MODEL, db=db), DOC, run_id="r")
    done = resume(compile(Failing(), models=MODEL, db=db), "r", run_ahead=is_on)
    assert done["output"] == (True, "thought")
    assert collections.Counter(STAGE.calls) == {"wait": 2, "A B": 1, "A B!2?": 1}


class Sampling(Base):
    def forward(self, doc: Doc) -> list:
        found = []
        while len(found) < 3:
            pair = self.think("one"), self.think("one")
            found.append(pair)
        return found


def test_repeated_early_calls_have_their_own_answers_in_the_cache(tmp_path, go):
    model = ScriptedModel([*"abcdef"])
    graph = compile(Sampling(), models=model, db=tmp_path / "r.db", cache=True)
    first = go(graph, DOC)
    assert len({text for pair in first["output"] for text in pair}) == first.usage.calls == 6
    for is_on in (True, False):
        again = go(graph, DOC, run_ahead=is_on)
        assert (again["output"], again.usage.calls) == (first["output"], 0)


def random_method(chance):
    names, lines = ["text"], []
    for number in range(chance.randint(3, 9)):
        a, b = chance.choice(names), chance.choice(names)
        value = chance.choice(
            [a, f"{a} + {b}", f'f"{{{a}}}{number}"', f"{a}.upper()[:3]", f"[{a}, {b}][1]"]
        )
        called = chance.choice(
            ["self.say", "self.say", "self.think", "self.shout", "str", "self.both"]
        )
        names.append(target := chance.choice([f"v{number}", f"v{number}", a]))
        line = f"{target} = {called}({value})"
        lines += chance.choices(
            [[line], [f"{target} = {a}", f"if len({b}) % 2:", f"    {line}"],
             [f"{target} = {a}", "for _ in range(2):", f"    {line}", f"    text = self.say({b})"]],
            [8, 1, 1],
        )[0]  # fmt: skip
    return [*lines, f"return [{', '.join(names)}]"]


def test_generated_methods_give_the_same_results_and_calls_with_it_on_and_off(tmp_path, go):
    chance = random.Random(2)
    source = ["from railgraph import ForwardConstruct"]
    for number in range(40):
        source += [f"class C{number}(Base):", "    def both(self, a: str) -> str:"]
        source += ["        return self.say(a + '1') + self.say(a + '2')"]
        source += ["    def forward(self, text: str) -> list:"]
        source += [f"        {line}" for line in random_method(chance)]
    (file := tmp_path / "made.py").write_text("\n".join(source))
    spec = importlib.util.spec_from_file_location("made", file)
    (module := importlib.util.module_from_spec(spec)).Base = Base
    spec.loader.exec_module(module)
    for number in range(40):
        where = {"checkpointer": InMemorySaver()} if number % 2 else {}
        graph, seen = compile(vars(module)[f"C{number}"](), models=MODEL, **where), []
        for is_on in (True, False):
            STAGE.__init__()
            seen.append((dict(go(graph, {"text": "t"}, run_ahead=is_on)), sorted(STAGE.calls)))
        assert seen[0] == seen[1]
