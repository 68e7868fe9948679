"""What only a method's variables hold goes on after a checkpoint from where it stood."""

import collections
import decimal
import itertools
import json
import os
import random
import sys
import threading
from dataclasses import replace

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from railgraph import ForwardConstruct, Node, compile
from railgraph.core.codec import Codec, UnreadableError, UnstorableError, readable
from railgraph.engine.flow.forms import forms
from railgraph.engine.flow.snapshots import Snapshots

THREAD = {"configurable": {"thread_id": "t"}}


def double(n):
    return 2 * n


class Empty(BaseModel): ...


def codec(**known):
    return Codec().knowing(known).extended(forms(known, set()))


TABLE = {"a": 1, "b": 2, "c": 3}
WALKED = [[1, 2, 3], (1, 2, 3), "abc", "ééé", b"abc", range(3), collections.deque([1, 2, 3])]
WALKED += [TABLE, TABLE.values(), TABLE.items(), collections.OrderedDict(TABLE).items()]
ITERATORS = [
    *(lambda w=walk, o=one: w(o) for walk in (iter, reversed) for one in WALKED),
    lambda: iter({1, 2, 3}),
    lambda: enumerate(zip("abc", map(double, filter(abs, range(4))), strict=True), 5),
    lambda: itertools.count(2),
    lambda: itertools.count(0.5, -2),
]
ITERTOOLS = [
    lambda: itertools.chain("a", itertools.islice(itertools.cycle("bc"), 3)),
    lambda: itertools.zip_longest(itertools.count(2), itertools.repeat(1, 2), fillvalue=0),
    lambda: itertools.accumulate([1, 2, 3], max),
    lambda: itertools.accumulate([1, 2, 3], initial=4),
    lambda: itertools.product("ab", repeat=2),
    lambda: itertools.combinations("abc", 2),
    lambda: itertools.permutations("abc"),
    lambda: itertools.count(decimal.Decimal("0.1")),
]


@pytest.mark.parametrize("taken", [0, 1, 9])
@pytest.mark.parametrize("make", ITERATORS)
def test_an_iterator_goes_on(make, taken):
    [*itertools.islice(iterator := make(), taken)]
    readable(text := codec().dumps(iterator))
    assert [*itertools.islice(codec().loads(text), 9)] == [*itertools.islice(iterator, 9)]


@pytest.mark.parametrize("taken", [0, 1, 9])
@pytest.mark.parametrize("make", ITERTOOLS)
def test_one_of_itertools_goes_on_where_python_tells_its_place(make, taken):
    if sys.version_info < (3, 14):
        test_an_iterator_goes_on(make, taken)
    else:
        with pytest.raises(UnstorableError, match="cannot tell where it stands"):
            test_an_iterator_goes_on(make, taken)


def test_dice_sentinels_and_functions():
    dice, mark, ordered = random.Random(1), object(), collections.OrderedDict(a=1)
    dice.gauss()
    rest = [double, len, ..., collections.ChainMap({1: 2}), str]
    back = codec().loads(codec().dumps([dice, mark, mark, ordered, ordered.keys(), rest]))
    assert back[0].getstate() == dice.getstate()
    assert back[1] is back[2]
    back[3]["b"] = 2
    assert [[*back[4]], back[5]] == [["a", "b"], rest]


@pytest.mark.parametrize("value", [os.system, json.dumps, lambda: 1, [].append, (n for n in "a")])
def test_other_code_is_refused(value):
    with pytest.raises(UnstorableError):
        codec().dumps(value)


def test_tampered_data_finds_no_library_function_and_drives_no_iterator():
    calls = []
    lazy = {"$": "map", "a": [{"$": "known", "name": "note"}, [1, 2, 3, 4]]}
    classes = [
        json.loads(Codec().dumps(value))["classes"][0] for value in (Empty(), SyntaxError("a"))
    ]
    for value in [
        {"$": "function", "a": [{"module": "subprocess", "path": "run"}]},
        {"$": "builtin", "a": ["eval"]},
        {"$": "product", "a": [lazy]},
        {"$": "model", "c": 0, "v": [lazy, None, None]},
        {"$": "exception", "c": 1, "a": ["a", lazy]},
    ]:
        text = json.dumps({"$": "typed", "classes": classes, "value": value})
        with pytest.raises(UnreadableError):
            codec(note=calls.append).loads(text)
    assert not calls


def test_the_runs_codec_carries_over(monkeypatch):
    keeping, derive = Codec().keeping({}), Snapshots.codec

    def kept(self, site):
        return derive(self, replace(site, run=replace(site.run, codec=keeping)))

    class Holding(ForwardConstruct):
        step = Node(fn=abs)

        def forward(self, n: int):
            guard, left = threading.Lock(), (one for one in "ab")
            return self.step(self.step(n)), guard.locked(), [*left]

    monkeypatch.setattr(Snapshots, "codec", kept)
    graph = compile(Holding(), checkpointer=InMemorySaver())
    graph.invoke({"n": -1}, THREAD, interrupt_after=["step"])
    assert graph.invoke(None, THREAD)["output"] == (1, False, ["a", "b"])
