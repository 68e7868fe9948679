import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pet_shop import shop

from railgraph.router import SchemaRouter


def kept(data, *fields):
    router = SchemaRouter()
    router.add_tool("t", "", None, lambda: data, effect="read")
    [result] = router.invoke({"tool": "t", "fields": list(fields)})
    return result.data, result.projected_fields


def test_fields_reach_through_models_and_lists():
    [result] = shop()[0].invoke({"query": "list pets", "fields": ["id", "owner.name"]})
    assert result.data == [{"id": n, "owner": {"name": "Ann"}} for n in (0, 1)]
    assert result.projected_fields == ["id", "owner.name"]


@pytest.mark.parametrize(
    ("data", "fields", "left", "found"),
    [
        ({"a": 1, "b": 2}, [], {"a": 1, "b": 2}, []),
        ({"a": 1, "b": 2}, ["a", "c"], {"a": 1}, ["a"]),
        ({"a.b": 1, "a": {"b": 2}}, ["a.b"], {"a.b": 1}, ["a.b"]),
        ({"a": {"b": 1, "c": 2}}, ["a.b", "a"], {"a": {"b": 1, "c": 2}}, ["a.b", "a"]),
        ({"a": None, "z": 1}, ["a.b"], {"a": None}, ["a.b"]),
        ({"a": "secret"}, ["a.b"], {}, []),
        ("text", ["a"], "text", []),
    ],
)
def test_projection(data, fields, left, found):
    assert kept(data, *fields) == (left, found)


names = st.sampled_from("abc")
values = st.recursive(
    st.integers(), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner)
)


def leaves(data, path=(), places=()):
    if isinstance(data, dict):
        return {x for k, v in data.items() for x in leaves(v, (*path, k), (*places, k))}
    if isinstance(data, list):
        return {x for n, v in enumerate(data) for x in leaves(v, path, (*places, n))}
    return set() if data is None else {(path, places, data)}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.dictionaries(names, values), st.lists(st.lists(names, min_size=1, max_size=3), min_size=1)
)
def test_exactly_the_leaves_under_the_fields_are_kept_in_their_places(data, paths):
    wanted = {one for one in leaves(data) if any(list(one[0][: len(p)]) == p for p in paths)}
    assert leaves(kept(data, *map(".".join, paths))[0]) == wanted


@pytest.mark.parametrize(
    ("text", "kept"), [('{"a": 1, "private": 2}', {"a": 1}), ("[see a]", "[see a]")]
)
def test_json_that_comes_as_text_is_projected_too(text, kept):
    router = SchemaRouter()
    router.add_tool("t", "", None, lambda: text, effect="read")
    assert router.invoke({"tool": "t", "fields": ["a"]})[0].data == kept
    assert router.invoke({"tool": "t"})[0].data == text
