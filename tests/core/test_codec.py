"""Stored values come back equal in value and type, and stored data chooses no code to run."""

import collections
import dataclasses
import datetime as dt
import enum
import ipaddress
import json
import re
import subprocess
import sys
import threading
import types
import uuid
import zoneinfo
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import pydantic
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, RootModel, SecretStr

from railgraph.core.codec import Codec, UnreadableError, UnstorableError, readable
from railgraph.core.errors import Failure, NodeError
from railgraph.core.values import jsonable

T = TypeVar("T")


class Item(BaseModel):
    class Kind(enum.StrEnum):
        BOOK = "book"

    price: int = 1
    kind: Kind = Kind.BOOK

    @pydantic.field_validator("price")
    @classmethod
    def in_cents(cls, price):
        return price * 100


class Special(Item):
    note: Any = None


class Box(BaseModel, Generic[T]):
    items: list[T]


class Odd(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)
    name: str = Field(alias="Name")
    hidden: int = Field(0, exclude=True)
    _count: int = PrivateAttr(3)


class Counted(RootModel[int]):
    _count: int = 1


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: int
    y: int = dataclasses.field(init=False, default=2)


@pydantic.dataclasses.dataclass
class Checked:
    x: int

    def __post_init__(self):
        self.x += 1


@dataclasses.dataclass
class Held(Generic[T]):
    value: T


class Pair(NamedTuple):
    left: Any
    right: Any


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Plain:
    __slots__ = ("__dict__", "__own", "unset")

    def __init__(self, name):
        self.name = self.__own = name

    def __eq__(self, other):
        return (self.name, self.__own) == (other.name, other.__own)

    def __hash__(self):
        return hash(self.name)


@dataclasses.dataclass
class Ahead(dt.tzinfo):
    hours: int

    def utcoffset(self, when):
        return dt.timedelta(hours=self.hours)


class Text(str): ...


class Number(int): ...


class Rows(list): ...


class Table(dict): ...


RECORDS = [
    *(Item(price=5), Special(note=(1,)), Box[int | None](items=[None])),
    *(Box[list[Item]](items=[[Item()]]), Box[Literal["a"]](items=["a"]), Box(items=[1])),
    *(Odd(Name="a", hidden=4, more=Decimal(1)), RootModel[list[int]]([1]), Counted(1)),
    *(Point(1), Checked(1), Held[int](1), Pair(1, (2,)), Failure("a", "b"), Item.Kind.BOOK),
    *(Access.READ | Access.WRITE, Access(0), AIMessage("hi", id="1"), Text("a"), Number(3)),
    *(Rows([1]), Table(a=1), (), {1}, frozenset({1}), collections.deque([1], 3), range(1, 9, 2)),
    *(collections.OrderedDict(b=1, a=2), collections.Counter("aab"), {1: 2, (1, 2): 3}, b"a"),
    *(collections.defaultdict(list, a=[1]), {"$": "ref", "n": 0}, {"$#": 1}, [{"$": "id"}]),
    *(Decimal("1.10"), 1j, 2**70, -0.0, dt.date(2020, 1, 2), dt.time(1, fold=1)),
    dt.datetime(2020, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
    dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=1), "mine")),
    pydantic.TypeAdapter(dt.datetime).validate_python("2020-01-01T00:00:00+02:00"),
    *(dt.timedelta(-1, 2, 3), uuid.UUID(int=5), Path("a/b"), ipaddress.ip_network("10.0.0.0/8")),
    *(re.compile("a", re.I), pydantic.HttpUrl("https://example.com/a"), "a\0é", Fraction(1, 3)),
    pydantic.PostgresDsn("postgres://a:1,b:2/db"),
]
OTHERS = [
    dt.datetime(2020, 1, 1, tzinfo=Ahead(2)),
    *(Box[Item](items=[Special(note=1)]), float("inf")),
    *("\ud83d\ude00", {"\ud800": 1}, b"\xff", bytearray(b"a"), PureWindowsPath("c:/a"), Item),
    *(types.SimpleNamespace(a=1), AIMessage("hi").text, Item.model_construct(), slice(1, None)),
    Box[Annotated[int, Field(gt=0)]](items=[1]),
]


def again(value, codec=None):
    codec = codec or Codec()
    text = codec.dumps(value)
    assert b"\0" not in text.encode()
    json.loads(text, parse_constant=pytest.fail)
    json.dumps(readable(text), allow_nan=False, ensure_ascii=False).encode()
    return codec.loads(text)


@pytest.mark.parametrize("value", RECORDS + OTHERS, ids=ascii)
@pytest.mark.parametrize("codec", [Codec(), Codec([(Box[Item], {})]), Codec().keeping({})])
def test_a_value_comes_back_equal_in_value_and_type(value, codec):
    back = again(value, codec)
    assert (back, type(back), repr(back)) == (value, type(value), repr(value))
    for name in ("model_fields_set", "__dict__", "__pydantic_private__"):
        assert getattr(back, name, None) == getattr(value, name, None)


@pytest.mark.parametrize("value", RECORDS, ids=ascii)
def test_it_reads_as_its_json_does(value):
    assert readable(Codec().dumps(value)) == jsonable(value)


KEYS = st.text(st.characters() | st.sampled_from("$#\ud800\udc00")) | st.integers() | st.dates()
VALUES = st.recursive(
    KEYS | st.none() | st.floats() | st.decimals() | st.binary() | st.datetimes() | st.fractions(),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(KEYS, inner)
        | st.builds(Special, note=inner)
        | st.builds(Pair, inner, inner)
    ),
    max_leaves=12,
)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(VALUES)
def test_generated_values(value):
    assert repr(again([value, value])) == repr([value, value])


def test_plain_data_is_plain_json():
    assert Codec().dumps({"b": [1, 2.0, None], "a": "é"}) == '{"b":[1,2.0,null],"a":"é"}'


def test_a_number_too_long_to_print():
    assert again(-(10**5000)) == -(10**5000)


def test_sharing_and_cycles():
    shared, knot, one, other = [], ([],), Plain("a"), Plain("b")
    knot[0].append(knot)
    one.near, other.near = {other}, {one: 1}
    first, second, knot, one = again([shared, Special(note=shared), knot, one])
    assert first is second.note
    assert knot[0][0] is knot
    assert other in one.near
    assert next(iter(one.near)).near[one] == 1


def test_a_cycle_that_cannot_be_hashed_again_is_refused():
    one = Plain("a")
    one.near = frozenset({one})
    with pytest.raises(UnstorableError, match="cycle"):
        Codec().dumps(one)


@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: (v,), lambda v: Special(note=v)])
def test_depth(wrap):
    value = None
    for _ in range(195):
        value = wrap(value)
    again(value)
    for _ in range(2000):
        value = wrap(value)
    with pytest.raises(UnstorableError, match="too deeply"):
        Codec().dumps(value)
    assert again(value, Codec().keeping({})) is value


def test_exceptions():
    error = NodeError(("a",), "run", "why")
    error.lock, error.itself, error.__cause__ = threading.Lock(), error, OSError(2, "no", "file")
    back = again(error)
    assert (str(back), back.path, back.__cause__.filename) == (str(error), ("a",), "file")
    assert back.itself is back
    assert not hasattr(back, "lock")
    db = {"key": "hunter2"}
    assert "hunter2" not in Codec().refusing({"db": db}).dumps(ValueError(db, [error.lock, db]))
    with pytest.raises(pydantic.ValidationError) as caught:
        Item(price="x", kind=threading.Lock())
    assert [one["msg"] for one in again(caught.value).errors()] == [
        one["msg"] for one in caught.value.errors()
    ]


def test_numpy():
    numpy = pytest.importorskip("numpy")
    arrays = [numpy.arange(6).reshape(2, 3).T, numpy.array(1.5), numpy.zeros((0, 2)), numpy.str_()]
    for value in [*arrays, numpy.float64(1), numpy.array(["a"]), numpy.datetime64("2020-01-01")]:
        assert repr(again(value)) == repr(value)
    with pytest.raises(UnstorableError, match="plain dtype"):
        Codec().dumps(numpy.array([None]))


class Worker(threading.local): ...


@pytest.mark.parametrize(
    ("culprit", "what"),
    [
        (threading.Lock(), "a `lock`"),
        (SecretStr("a"), "a secret.*context"),
        (Worker(), "a `Worker`"),
        (len, "a `builtin_function"),
        (object(), "a `object`"),
        (subprocess.Popen, "`Popen`"),
    ],
)
def test_what_cannot_be_stored_is_placed_or_kept(culprit, what):
    value = Box(items=[1, 2, Special(note={"a": Pair(1, culprit)})])
    with pytest.raises(UnstorableError, match=rf"`.items\[2\].note\['a'\].right` is {what}"):
        Codec().dumps(value)
    back = again(value, Codec().keeping({}))
    assert back is not value
    assert back.items[2].note["a"].right is culprit


def test_resources():
    db, path = {"a": 1}, Path("a")
    codec = Codec().refusing({"db": db, "path": path})
    assert again([path, {"a": 1}], codec) == [path, db]
    with pytest.raises(UnstorableError, match="the resource `db`, which is never stored"):
        codec.dumps([db])
    assert again([db], codec.keeping({}))[0] is db
    text = codec.knowing({"db": db}).dumps([db])
    assert codec.knowing({"db": path}).loads(text) == [path]
    with pytest.raises(UnreadableError, match="no longer has"):
        codec.loads(text)


def local(**fields):
    return pydantic.create_model("Local", **fields)


def test_classes_of_one_name():
    one, other = local(a=int), local(b=int)
    values = [one(a=1), other(b=2)]
    assert again(values) == values
    text = Codec([(one | other, {})]).dumps(values)
    one, other = local(a=int), local(b=int)
    assert Codec([(one | other, {})]).loads(text) == [one(a=1), other(b=2)]


def test_a_class_that_is_gone_or_has_changed():
    was = local(a=int)
    text = Codec([(was, {})]).dumps(was(a=1))
    with pytest.raises(UnreadableError, match=r"fields were \(a\) and are now \(b\)"):
        Codec([(local(b=int), {})]).loads(text)
    with pytest.raises(UnreadableError, match="`Local`"):
        Codec().loads(text)


SCRIPT = """
from __future__ import annotations
import dataclasses, sys
from typing import Any, Generic, TypeVar
from pydantic import BaseModel
from railgraph.core.codec import Codec

T = TypeVar("T")
class Box(BaseModel, Generic[T]):
    held: T
class Loose(BaseModel): ...
class Parent(BaseModel): ...

def build():
    class Heir(Parent):
        more: int
    @dataclasses.dataclass
    class Inner:
        parent: Parent
    @dataclasses.dataclass
    class Outer:
        inner: Inner
        box: Box[list[Parent]]
        rest: Any
    box = Box[list[Parent]](held=[])
    return Codec([(Outer, locals())]), Outer(Inner(Heir(more=1)), box, Box[Loose](held=Loose()))

codec, value = build()
if sys.argv[1] == "dump":
    print(codec.dumps(value))
else:
    assert codec.loads(sys.stdin.read()) == value
"""


@pytest.mark.parametrize("order", [1, -1])
def test_a_script_and_its_module_read_each_other(tmp_path, order):
    (tmp_path / "app.py").write_text(SCRIPT)
    first, second = [["app.py"], ["-c", "import app"]][::order]
    text = subprocess.check_output([sys.executable, *first, "dump"], cwd=tmp_path)
    subprocess.run([sys.executable, *second, "load"], cwd=tmp_path, input=text, check=True)


@pytest.mark.parametrize("tag", ["object", "model", "enum", "exception", "class", "tuple"])
@pytest.mark.parametrize("name", ["os:system", "subprocess:Popen", "this:s", "lazy:Thing"])
def test_tampered_data_imports_and_calls_nothing(tag, name, tmp_path, monkeypatch):
    lazy = types.ModuleType("lazy")
    lazy.__getattr__ = lambda name: name.startswith("__") or pytest.fail(name)
    monkeypatch.setitem(sys.modules, "lazy", lazy)
    module, path = name.split(":")
    entry = {"name": path, "module": module, "path": path, "loaded": True}
    value = {"$": tag, "c": 0, "a": [f"touch {tmp_path}/ran"]}
    with pytest.raises(UnreadableError, match=path):
        Codec().loads(json.dumps({"$": "typed", "classes": [entry], "value": value}))
    assert "this" not in sys.modules
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    "text", ["", "{", '{"$":"nope"}', '{"$":"ref","n":1}', '{"$":"date","a":[1]}', "[" * 9999]
)
def test_malformed_data(text):
    with pytest.raises(UnreadableError):
        Codec().loads(text)


def test_only_a_remembering_codec_gives_its_last_text_again():
    plain, value = Codec(), [1]
    remembering = plain.remembering()
    assert plain.dumps(value) == remembering.dumps(value) == "[1]"
    value.append(2)
    assert (remembering.dumps_again(value), plain.dumps_again(value)) == ("[1]", "[1,2]")
    assert remembering.knowing({}).dumps_again(value) == "[1,2]"
    assert remembering.dumps(value) == remembering.dumps_again(value) == "[1,2]"
    assert remembering.dumps_again([3]) == "[3]"
