"""What the verifier finds across calls and branches, and the sound bodies that it must let pass."""

import pytest
from forward_twins import Twins

from railgraph import CompileError

SOUND = [
    "done = False\nwhile not done:\n    r = self.inc(n)\n    done = True\nreturn r",
    "k = 0\nwhile k < self.base:\n    r = self.inc(k)\n    k += 1\nreturn r",
    "for _ in range(self.base + 1):\n    r = self.inc(n)\nreturn r",
    "if not items:\n    return None\nfor v in items:\n    n = r = self.mix(v, n)\nreturn r",
    "if n > 1:\n    r = self.inc(n)\nself.say(n)\nif n > 1:\n    return self.inc(r)",
    "found = False\nfor v in items:\n    r = self.inc(v)\n    if r > 2:\n        found = True\n"
    "        break\nif found:\n    return r",
    "for k in range(3):\n    try:\n        r = self.risky(n + k + 1)\n        break\n"
    "    except Oops:\n        if k == 2:\n            raise\nreturn r",
    "if (r := self.maybe(n)) is None:\n    give_up(n)\nreturn self.inc(r)",
    "row = [self.say(n), 1]\nreturn self.inc(row[1])",
    "b = self.box(n)\nb.tags = [self.inc(n)]\nreturn self.total(b.tags)",
]
UNSOUND = {
    "for v in items:\n    r = self.inc(v)\nreturn r": "`r` has no value on one of the ways",
    "while n < 3:\n    r = n = self.inc(n)\nreturn r": "`r` has no value",
    "try:\n    r = self.risky(n)\nexcept Oops:\n    pass\nreturn r": "`r` has no value",
    "if n > 1:\n    r = self.inc(n)\nn = self.inc(n)\nif n > 1:\n    return r": "`r` has no value",
    "if n > 1:\n    r = self.inc(n)\nif not n > 1:\n    return r": "`r` has no value",
    "for k in range(3):\n    try:\n        r = self.risky(n)\n        break\n    except Oops:\n"
    "        if k == 3:\n            raise\nreturn r": "`r` has no value",
    "match self.inc(n):\n    case 1:\n        r = 2\nreturn r": "`r` has no value",
    "return self.inc(self.say(n))": "`inc` takes `x: int`, but its argument `say` is `str`",
    "for _ in range(2):\n    n = self.say(n)": "`say` takes `x: int`",
    "return self.total([self.say(v) for v in items])": "`list[str]`",
    "return self.inner(self.say(n))": "`inner` takes `x: int`, but the value may be `str`",
    "return self.helper(self.say(n), 0)": "`inc` takes `x: int`",
    "return self.each(self.inc(n))": "`each`",
}


@pytest.mark.parametrize("body", SOUND)
def test_a_sound_body_compiles_and_runs(body):
    assert Twins(body).compare()["resumed"]


@pytest.mark.parametrize("body", UNSOUND)
def test_an_unsound_body_is_reported(body):
    with pytest.raises(CompileError) as caught:
        Twins(body).compile()
    assert any(UNSOUND[body] in found.message for found in caught.value.diagnostics), caught.value
