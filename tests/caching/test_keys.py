"""A call is served again only if nothing that decides its answer has changed."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from loopback import KEY, Loopback, calls
from pydantic import BaseModel, Field, field_validator

from railgraph import ForwardConstruct, FromContext, Node, NodeError, Tool, node, run, stream
from railgraph.testing import FillingModel, ScriptedModel

ASK = Node("ask", prompt="About {{ topic }}", outputs=str)
TOPIC = {"topic": "owls"}


def test_each_setting_of_a_model_has_its_own_entry_and_no_key_is_stored(build, server, file):
    with Loopback(lambda request: "elsewhere") as other:

        def models():
            yield from (server.openai(), other.openai(), server.responses())
            yield from (server.openai(model="gpt-other"), server.openai(temperature=0.5))
            yield from (server.openai(extra_body={"top_k": 1}), server.openai().bind(seed=1))
            yield from (server.openai().bind(seed=2), server.openai(default_headers={"a": "b"}))
            yield server.openai().with_fallbacks([other.openai()])
            yield server.openai().with_fallbacks([other.openai(temperature=1)])
            yield from (server.anthropic(), other.anthropic(), server.anthropic(top_k=3))
            yield from (
                FillingModel(1),
                FillingModel(2),
                ScriptedModel(["a"]),
                ScriptedModel(["b"]),
            )

        first, second = ([run(build(ASK, models=m), TOPIC) for m in models()] for _ in range(2))
    assert {(one.usage.calls, one.usage.cache_hits) for one in first} == {(1, 0)}
    assert {(one.usage.calls, one.usage.cache_hits) for one in second} == {(0, 1)}
    assert [one["ask"] for one in first] == [one["ask"] for one in second]
    assert run(build(ASK, models=server.openai(timeout=5), retries=1), TOPIC).usage.calls == 0
    assert KEY not in "".join(sqlite3.connect(file).iterdump())


def test_a_base_url_from_the_environment_is_in_the_key(build, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    answers = []
    with Loopback(lambda request: "elsewhere") as other:
        for one in (server, other, server):
            monkeypatch.setenv("OPENAI_BASE_URL", f"{one.url}/v1")
            answers.append(run(build(ASK, models="openai:gpt-test"), TOPIC)["ask"])
    assert answers == ["answer 1", "elsewhere", "answer 1"]


def test_descriptions_and_validators_are_in_the_key_and_run_once(build):
    def asked(description, suffix):
        class Note(BaseModel):
            text: str = Field(description=description)

            @field_validator("text")
            @classmethod
            def signed(cls, text):
                return text + suffix

        note = run(build(Node("ask", prompt="About {{ topic }}", outputs=Note)), TOPIC)["ask"]
        assert type(note) is Note
        return note.text

    given = [("short", "!"), ("short", "!"), ("long", "!"), ("short", "?")]
    assert [asked(*one) for one in given] == ["answer 1!", "answer 1!", "answer 2!", "answer 3?"]


HELPERS = """
OFFSET = 1
UNUSED = 1
def shift(x): return x + OFFSET
def late(x): return x + 0
"""
MODULE = """
import dataclasses, enum, functools, math, re
import cache_helpers
from railgraph import node

RATE = 2
WORDS = re.compile("a+")
class Size(enum.Enum):
    BIG = 10
@dataclasses.dataclass
class Box:
    width: int = 3
    @property
    def area(self): return self.width ** 2
@functools.cache
def scale(x): return RATE * x
def adder(n): return lambda x: x + n
add = adder(4)

@node(pure=True)
def total(x: int, *, more: int = 5) -> float:
    from cache_helpers import late
    parts = [scale(x), cache_helpers.shift(x), add(x), Box().area, Size.BIG.value, late(x)]
    return math.fsum(scale(one) for one in parts) + more + len(WORDS.findall("aab"))
"""


@pytest.mark.parametrize(
    ("old", "new", "hits"),
    [
        ("RATE = 2", "# a note\n\nRATE = 2", 1),
        ("UNUSED = 1", "UNUSED = 2", 1),
        ("RATE = 2", "RATE = 3", 0),
        ("RATE * x", "RATE + x", 0),
        ("OFFSET = 1", "OFFSET = 2", 0),
        ("x + 0", "x + 1", 0),
        ("adder(4)", "adder(5)", 0),
        ("** 2", "** 3", 0),
        ("width: int = 3", "width: int = 4", 0),
        ("BIG = 10", "BIG = 11", 0),
        ("more: int = 5", "more: int = 6", 0),
        ('"a+"', '"a"', 0),
        ("+ more", "- more", 0),
    ],
)
def test_a_function_is_keyed_by_all_the_code_that_it_reaches(
    build, tmp_path, monkeypatch, old, new, hits
):
    def ran(*edit):
        for name, source in (("cache_helpers", HELPERS), ("cache_subject", MODULE)):
            monkeypatch.setitem(sys.modules, name, module := type(sys)(name))
            module.__file__ = str(tmp_path / f"{name}.py")
            exec(compile(source.replace(*edit), module.__file__, "exec"), vars(module))
        result = run(build(module.total), {"x": 7})
        assert result["total"] == module.total(7)
        return result.usage.cache_hits

    assert [ran("", ""), ran(old, new)] == [0, hits]


def test_a_constant_that_changes_between_runs_and_an_equal_value_of_another_type(build):
    rates, seen = {"tax": 2}, []

    @node(pure=True)
    def taxed(x: object) -> str:
        seen.append(x)
        return f"{x!r} {rates['tax']}"

    graph = build(taxed)
    given = [1, 1.0, True, 1, (1,), [1]]
    assert [run(graph, {"x": x})["taxed"] for x in given] == [f"{x!r} 2" for x in given]
    rates["tax"] = 3
    assert run(graph, {"x": 1})["taxed"] == "1 3"
    assert len(seen) == 6


SCRIPT = """
import dataclasses, json, sys
from pydantic import BaseModel
from railgraph import Construct, compile, node, run
from railgraph.testing import FillingModel

STOP = {"a", "an", "the", "of"}
@dataclasses.dataclass
class Extra:
    marker: frozenset = frozenset("xyz")
class Tags(BaseModel):
    tags: set[str]
    count: int = 0

@node(pure=True)
def tags(words: set[str]) -> Tags:
    return Tags(tags={w for w in words - STOP if w not in {"x", "y", "z"} | Extra().marker})
@node(prompt="Sum up {{ tags }}")
def summary(tags: Tags) -> Tags: ...

graph = compile(Construct("p", nodes=[tags, summary]), models=FillingModel(), db=sys.argv[1])
result = run(graph, {"words": set("the quick brown fox of old".split())}, cache=True)
print(json.dumps([result.usage.calls, result.usage.cache_hits]))
"""


def test_another_process_with_another_hash_seed_has_the_same_keys(tmp_path, file):
    (script := Path(tmp_path, "script.py")).write_text(SCRIPT)
    seeds = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    done = (subprocess.check_output([sys.executable, script, file], env=env) for env in seeds)
    assert [*map(json.loads, done)] == [[1, 0], [0, 2]]


@dataclass
class User:
    name: str


class Session:
    """All its instances look alike from outside."""

    def whose(self):
        return OWNERS[self]


OWNERS = {}


def test_one_user_never_gets_the_result_of_another(build):
    @node(pure=True)
    def greet(user: Annotated[User, FromContext]) -> str:
        return f"hello {user.name}"

    @node(prompt="About {{ topic }}")
    def ask(topic: str, user: Annotated[User, FromContext]) -> str: ...

    graph = build(ask, greet)
    results = [run(graph, TOPIC, context={"user": User(name)}) for name in ("al", "bo", "al")]
    assert [(one["greet"], one["ask"], one.usage.cache_hits) for one in results] == [
        ("hello al", "answer 1", 0),
        ("hello bo", "answer 2", 0),
        ("hello al", "answer 1", 2),
    ]


def test_what_cannot_be_keyed_runs_and_says_why_or_fails_if_it_asked(build):
    def owner(session: Annotated[Session, FromContext]) -> str:
        return session.whose()

    graph = build(node(pure=True)(owner))
    for name in ("al", "bo"):
        OWNERS[session := Session()] = name
        events = list(stream(graph, context={"session": session}))
        assert events[-1].value["owner"] == name
        [skipped] = (one for one in events if one.kind == "cache_skipped")
        assert "the resource `session`" in skipped.text

    local = threading.local()

    @node(pure=True, cache=True)
    def ambient() -> str:
        return local.name

    with pytest.raises(NodeError, match=r"cache=True, but .*`local.name` in `ambient`"):
        run(build(ambient))


@node(pure=True)
def name_of(session: object) -> str:
    return str(id(session))


class Passing(ForwardConstruct):
    def forward(self, session: Annotated[object, FromContext]) -> str:
        return name_of(session)


def test_a_resource_that_a_flow_passes_on_is_still_a_resource(build):
    events = list(stream(build(pipeline=Passing()), context={"session": object()}))
    [skipped] = (one for one in events if one.kind == "cache_skipped")
    assert "the resource `session`" in skipped.text


def test_an_environment_variable_that_a_function_names_is_in_its_key(build, monkeypatch):
    @node(pure=True)
    def region() -> str:
        return os.environ["CACHE_REGION"]

    results = []
    for name in ("eu", "us", "eu"):
        monkeypatch.setenv("CACHE_REGION", name)
        results.append(run(build(region)))
    assert [(r["region"], r.usage.cache_hits) for r in results] == [("eu", 0), ("us", 0), ("eu", 1)]


def relay(request):
    return request.results[0] if request.results else calls((next(iter(request.tools)), {}))


def test_an_agent_is_cached_only_if_it_asks_and_for_each_user(build):
    def balance(user: Annotated[User, FromContext]) -> str:
        if user.name == "nobody":
            raise ConnectionError("the bank is down")
        return f"{user.name} has 5"

    def made(name, **options):
        tools = [Tool(balance, effect="read")]
        agent = Node("a", mode="agent", prompt="How much?", outputs=str, tools=tools, **options)
        result = run(build(agent, models=server.openai()), "", context={"user": User(name)})
        assert name in result["a"] or "down" in result["a"]
        return result.usage.calls, result.usage.saved_tokens

    with Loopback(relay) as server:
        assert [made("al"), made("al")] == [(2, 0), (2, 0)]
        assert [made(name, cache=True) for name in ("al", "bo", "al")] == [(2, 0), (2, 0), (0, 30)]
        assert [made("nobody", cache=True) for _ in range(2)] == [(2, 0), (2, 0)]


def test_a_langchain_tool_that_reads_its_config_gives_no_false_hit(build):
    @tool
    def whoami(config: RunnableConfig) -> str:
        """Who is asking."""
        return config["configurable"]["user"]

    agent = Node("a", mode="agent", prompt="Who am I?", outputs=str, tools=[whoami], cache=True)
    with Loopback(relay) as server:
        graph = build(agent, models=server.openai())
        results = [run(graph, "", config={"configurable": {"user": one}}) for one in "aba"]
    assert [(one["a"], one.usage.cache_hits) for one in results] == [("a", 0), ("b", 0), ("a", 1)]
