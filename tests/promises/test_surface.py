"""No public name, argument, flag or route is removed or narrowed."""

import inspect

import pytest
from promises.surface import broken, described, read, surface

import railgraph
from railgraph.engine.compiler import CompileOptions


def test_all_that_is_listed_still_holds_and_all_that_is_public_is_listed():
    promised, now = read(), surface()
    assert broken(promised, now) == []
    new = {subject for subject, facts in now.items() if promised.get(subject) != facts}
    assert not new, "if users need these, `make promises` adds them to surface.txt"


def test_what_passes_options_on_to_compile_names_them_all():
    keywords = inspect.signature(railgraph.compile).parameters.keys() - {"pipeline"}
    assert keywords == CompileOptions.__optional_keys__


def facts_of(signature):
    scope = {"__name__": __name__}
    exec(f"def f({signature}: ...", scope)
    return {subject: set(facts) for subject, facts in described("f", scope["f"])}


BEFORE = "a: int | str, b: bool = True) -> int"


@pytest.mark.parametrize(
    ("after", "problem"),
    [
        ("a: int | str) -> int", "f b is gone"),
        ("a: int, b: bool = True) -> int", "f a has lost: takes str"),
        ("a: int | str, *, b: bool = True) -> int", "f b has lost: at 1"),
        ("a: int | str, /, b: bool = True) -> int", "f a has lost: by name"),
        ("a: int | str, b: bool = False) -> int", "f b has lost: default True"),
        ("a: int | str, b: bool = True, *, c: int) -> int", "f c has become required"),
        ("a: int | str, b: bool = True) -> int | None", "f has lost: gives int"),
        ("a: int | str | None = None, b: object = True, c: int = 0) -> int", None),
    ],
)
def test_a_narrowed_signature_is_caught_and_a_widened_one_is_not(after, problem):
    assert broken(facts_of(BEFORE), facts_of(after)) == [problem] * bool(problem)
