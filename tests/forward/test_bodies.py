"""Each kind of Python does in a graph what it does in plain Python, or is refused at its line."""

import pytest
from forward_twins import Twins

from railgraph import CompileError

BODIES = {
    "elif": """
        if self.inc(n) > 5:
            return "big"
        elif self.even(n) and items:
            return self.say(n)
        else:
            return None
    """,
    "is None": "found = self.maybe(n)\nif found is None:\n    return -1\nreturn self.inc(found)",
    "in": "return self.say(1) if self.inc(n) in self.split(n + 1) else self.say(2)",
    "short circuit": "return self.even(n) and self.maybe(n) or self.inc(n)",
    "chained comparison": "return self.inc(n) < self.mix(n) <= self.risky(n)",
    "method call": "return self.say(n).upper().startswith('N2') or self.box(n).tags.count(2)",
    "two results": "if self.inc(n) > self.mix(n):\n    return self.say(n)",
    "match": """
        match self.box(n):
            case Box(value=0):
                return self.say(0)
            case Box(tags=[first, *rest]) if self.even(first + n):
                return self.total(rest)
            case other:
                return other
    """,
    "reassignment": "n = self.inc(n)\nkept = n\nn = self.inc(n)\nreturn kept, n",
    "unpacking": "a, *b = [self.inc(n), *self.split(n)]\na, b = b, self.mix(a)\nreturn a, b",
    "f-string": "return f'{self.inc(n):03d} {items} {self.push(items, 1)} {self.say(n)!r}'",
    "keywords": "return self.mix(y=self.inc(n), x=self.risky(n)), self.mix(**{'x': n})",
    "nested calls": "return self.inc(self.inc(self.mix(self.inc(n), self.inc(1))))",
    "no call": "return [n] * 2 + items",
    "for with all its exits": """
        for v in items:
            if self.even(v):
                continue
            if self.inc(v) > 3:
                break
        else:
            return self.say(n)
        return v
    """,
    "loop variable outlives the loop": "v = -1\nfor v in items:\n    self.inc(v)\nreturn v",
    "nested loops": """
        rows = []
        for v in items:
            row = []
            for w in self.split(v):
                row.append(self.mix(v, w))
            rows.append(row)
        return rows
    """,
    "a list that grows while it is read": """
        for v in items:
            if len(items) < 6:
                items.append(self.inc(v))
        return items
    """,
    "comprehensions": """
        return (
            [self.inc(n) for n in items if self.even(n)],
            sorted({self.mix(v) for v in items}),
            {self.say(v): self.inc(v) for v in items},
            n,
        )
    """,
    "while": "while not self.even(n := self.inc(n)):\n    note(n)\nelse:\n    n += 1\nreturn n",
    "the node's own exception": """
        try:
            return self.risky(n + 2)
        except Oops as error:
            return type(error) is Oops, error.code, self.inc(error.code), str(error)
        finally:
            self.say(n)
    """,
    "finally overrides": """
        for v in items:
            try:
                return self.risky(v)
            finally:
                if self.even(v + 1):
                    continue
    """,
    "chained exceptions": """
        try:
            try:
                self.risky(3)
            except KeyError:
                return "wrong"
            except ValueError as error:
                self.inc(n)
                raise KeyError(n) from error
        except KeyError as outer:
            self.inc(n)
            return repr(outer.__cause__), repr(outer.__context__)
    """,
    "retry": """
        for attempt in range(3):
            try:
                found = self.risky(n + 2 + attempt * 4 * (n == 5))
                break
            except Oops:
                continue
        else:
            raise RuntimeError("gave up")
        return found
    """,
    "raise": "if self.even(n):\n    raise LookupError(self.say(n))\nreturn n",
    "helpers": "return self.helper(n, step=2) + apply(self.inc, n) + self.pure(n)",
    "closures": """
        scale = lambda: n
        def step(x):
            nonlocal n
            n += 1
            return self.mix(x, n)
        return step(1), step(2), scale()
    """.replace("step", "local"),
    "attributes": "self.count += self.inc(n)\nself.seen.append(self.inc(self.count))"
    "\nreturn self.seen",
    "aliases": "same = items\nself.push(same, n)\nsame.append(self.inc(n))\nreturn items",
    "a changed output": "b = self.box(n)\nb.tags.append(self.inc(n))\nreturn self.total(b.tags), b",
    "modifiers and constructs": "return self.each(items), self.best(n), self.piped(self.inner(n))",
    "imports and classes": """
        import math
        from collections import Counter
        counted = Counter(self.split(n))
        return math.sqrt(self.inc(n)), counted.most_common(1)
    """,
    "a private name": "self.__kept = self.inc(n)\nreturn self.inc(self.__kept)",
}
ONLY_SYNC = {
    "any and all": "return any(self.even(v) for v in items), all(self.even(v) for v in items)",
    "next": "return next((v for v in items if self.even(v)), None)",
    "sum and join": "return sum(self.inc(v) for v in items), ','.join(self.say(v) for v in items)",
    "max of pairs": "return max(((self.inc(v), v) for v in items), default=None)",
    "a node in a variable": "step = self.inc if self.even(n) else self.risky\nreturn step(n)",
    "an alias": "step = self.inc\nreturn step(step(n))",
    "a tuple of nodes": "for step in (self.inc, self.risky):\n    n = step(n)\nreturn n",
    "a table of nodes": "return {0: self.inc, 1: self.risky}[n % 2](n)",
    "map": "return list(map(self.inc, items))",
    "key": "return sorted(items, key=self.mix), max([1, 2], key=lambda v: self.inc(v))",
    "lambda": "twice = lambda v: self.inc(self.inc(v))\nreturn twice(n)",
    "a choice in place": "return (self.inner if n else self.helper)(self.inc(n))",
    "a node or a function": "step = self.inc if n else abs\nreturn [step(v) for v in items]",
    "a node or none": """
        table = {2: self.inc, 5: self.helper}
        step = table.get(n)
        if step is None or n not in table:
            return len(table)
        return step(n)
    """,
    "named nodes": """
        table = {"a": self.say, "b": self.split}
        return {f"{i}{name}": step(n) for i, (name, step) in enumerate(table.items())}
    """,
    "a helper as an argument": "return apply(self.helper, n)",
    "a separator": "sep = str(n)\nreturn sep.join(self.say(v) for v in items)",
    "a node from a test": "if (step := self.table.get(n)) is not None:\n    return step(n)",
    "a missing node": "return {0: self.inc}.get(n)(self.inc(n))",
}
REFUSED = {
    "return sum(self.push(items, v) for v in [1, 2])": "square brackets",
    "with suppress(Oops):\n    self.risky(n)": "`try` and `finally`",
    "step = self.inc\nnote(n)\nitems.append(step)": "written out whole",
    "return self.even(n) and note(lambda: self.inc(n))": "a name of its own",
    "later = (self.inc(v) for v in items)": "square brackets",
    "return getattr(self, 'in' + 'c')(n)": "by its own name",
    "return self.inc(n), locals()": "in a dict",
    "yield self.inc(n)": "return a list",
    "def down(v): return v and down(self.inc(v))\nreturn down(n)": "`while` loop",
    "self.inc = None": "in `__init__`",
    "return self.icn(n)": "did you mean `inc`?",
    "return self.inc(n, n)": "it takes `x`",
    "return self.box(n).valeu": "did you mean `value`?",
}


@pytest.mark.parametrize("is_async", [False, True], ids=["def", "async def"])
@pytest.mark.parametrize("name", BODIES)
def test_a_body_means_what_it_does_in_python(name, is_async):
    assert Twins(BODIES[name], is_async).compare()["resumed"]


@pytest.mark.parametrize("name", ONLY_SYNC)
def test_a_body_with_functions_as_values_does_too(name):
    assert Twins(ONLY_SYNC[name]).compare()["resumed"]


@pytest.mark.parametrize("body", REFUSED)
def test_a_refusal_has_the_line_and_a_way_out(body):
    twins = Twins(body)
    with pytest.raises(CompileError) as caught:
        twins.compile()
    [found] = caught.value.diagnostics
    line = twins.source.splitlines()[found.line - 1].strip()
    assert line in body or (line.startswith("def forward") and "yield" in body)
    assert REFUSED[body] in found.hint
