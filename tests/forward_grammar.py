"""A grammar of `forward` methods. `<name>` in a rule stands for any rule of that name.

The first rules of each list are its leaves, which end the recursion; `LEAVES` counts them.
"""

import re
import textwrap

from hypothesis import strategies as st

RULES = {
    "var": ["a", "b", "c"],
    "lvar": ["xs", "ys"],
    "digit": ["1", "2", "0", "3", "4", "7"],
    "int": [
        *("<var>", "<digit>", "self.inc(<var>)", "self.risky(<var>)", "self.base", "n"),
        *("self.inc(<int>)", "self.risky(<int>)", "self.inc(x=<int>)", "self.mix(<int>, <int>)"),
        *("self.mix(<int>)", "self.mix(y=<int>, x=<int>)", "self.mix(*[<int>, <int>])"),
        *("self.mix(<int>, **{'y': <int>})", "self.box(<int>).value", "(<int> + <int>) % 11"),
        *("(<int> - <int>)", "(12 // <int>)", "(<int> if <bool> else <int>)", "(<int> or <int>)"),
        *("(<int> and <int>)", "(self.maybe(<int>) or <int>)", "len(<list>)", "sum(<list>)"),
        *("<list>[<int> % 2]", "d.get(<int>, <int>)", "d[<int>]", "max(<int>, <int>)", "late()"),
        *("self.helper(<int>)", "self.helper(<int>, step=<int>)", "self.inner(<int>)", "bump()"),
        *("self.pure(<int>)", "local(<int>)", "self.push(<lvar>, <int>)", "bx.value", "len(<str>)"),
        *(
            "self.total(<list>)",
            "<lvar>.pop()",
            "self.best(<int>)",
            "self.piped(<int>)",
            "<walrus>",
            "<chosen> #sync",
        ),
        *("sum([<item> for v in <list>])", "apply(self.inc, <int>)", "self.count", "next(it, 5)"),
    ],
    "chosen": [
        *("(self.inc if <bool> else self.risky)(<int>)", "self.table[<int> % 3](<int>)"),
        *("max(<list>, key=self.mix, default=0)", "min([1, <int>], key=lambda v: <item>)"),
        *("sum([go(<int>) for go in (self.inc, self.inner)])", "self.table.get(<int>, abs)(<int>)"),
        *("sorted([<int>, *<list>], key=lambda v: <item>)[0]", "len(set(map(self.inc, <list>)))"),
    ],
    "walrus": ["(c := <int>)"],
    "item": [
        *("v", "self.inc(v)", "self.risky(v)", "self.mix(v, <var>)", "self.mix(v, <int>)"),
        *("self.inc(self.risky(v))", "(self.inc(v) if v % 2 else <int>)", "self.helper(v)"),
        *("self.inner(v)", "sum([self.mix(v, w) for w in <list>])", "(self.inc(v) + <int>)"),
    ],
    "bool": [
        *("<var> > <digit>", "self.even(<var>)", "o is None", "<lvar>"),
        *("self.even(<int>)", "<int> < <int>", "<int> == <int>", "<int> <= <int> < <int>"),
        *("self.maybe(<int>) is None", "<int> in <list>", "<int> not in d", "not (<bool>)"),
        *("(<bool> and <bool>)", "(<bool> or <bool>)", "<str>.endswith('1')", "<int>", "<list>"),
        *("any(self.even(v) for v in <list>) #sync", "all(<item> > 1 for v in <list>) #sync"),
        *("(o := self.maybe(<int>)) is not None", "isinstance(self.maybe(<int>), int)"),
    ],
    "list": [
        *("<lvar>", "self.split(<var>)", "[1, 2, 3]", "items"),
        *("self.split(<int>)", "[<int>, <int>]", "[*<list>, <int>][:4]", "(<list> + <list>)[:4]"),
        *("[<item> for v in <list>]", "[<item> for v in <list> if <bool>]", "self.box(<int>).tags"),
        *("[v for v in <list> if self.even(v)]", "sorted({<item> for v in <list>})", "bx.tags"),
        *("[self.mix(v, w) for v in <list> for w in self.split(v)][:4]", "self.each(<list>)"),
        *("sorted(<item> for v in <list>) #sync", "list(range(<int> % 4))", "self.seen[:3]"),
        *("list({v: <item> for v in <list>}.values())", "[a + <item> for v, a in enumerate(xs)]"),
        *("[f() for f in [lambda: v for v in <list> if self.even(v)]]",),
    ],
    "str": [
        *("s", "self.say(<var>)", "self.say(<int>)", "f'{<int>}-{<lvar>}-{<int>!r:>3}'"),
        *("'+'.join([self.say(v) for v in <list>])", "(<str> + <str>)[-6:]", "<str>.upper()"),
        *("''.join(self.say(v) for v in <list>) #sync",),
    ],
    "over": [
        *("<lvar>", "range(3)", "<list>", "<list>", "reversed(<list>)", "tuple(<list>)", "d"),
        *("(w + a for w in <lvar>) #sync", "it", "self.seen"),
    ],
    "value": ["<var>", "<int>", "<list>", "<str>", "<bool>", "(<int>, <list>)", "{<int>: <str>}"],
    "kind": ["ValueError", "Oops", "Exception", "(KeyError, ZeroDivisionError)", "LookupError"],
    "statement": [
        *("<var> = <int>", "<var> = <int>", "<var> += <int>", "<lvar> = <list>", "s = <str>"),
        *(
            "o = self.maybe(<int>)",
            "bx = self.box(<int>)",
            "self.inc(<int>)",
            "a, b = <int>, <int>",
        ),
        *("a, *ys = <list>", "b = c = <int>", "d[<int>] = <int>", "d[<digit>] += <int>", "<jump>"),
        *("grow(<lvar>, <int>)", "out.append(<value>)", "out.append(<int>)", "bx.value = <int>"),
        *("bx.value += <int>", "self.count += <int>", "grow(self.seen, <int>)", "ys = xs"),
        *("late = lambda: <var>", "out += [<int>]", "note(<int>)", "c: int = <int>", "<rare>"),
        "if <bool>:\n<block>",
        "if <bool>:\n<block>\nelse:\n<block>",
        "if <bool>:\n<block>\nelif <bool>:\n<block>\nelse:\n<block>",
        "if <bool>:\n    <jump>",
        "if o is not None:\n    <var> = self.inc(o)",
        "for <var> in <over>:\n<loop>",
        "for <var> in <over>:\n<loop>\nelse:\n<block>",
        "for v in <over>:\n    out.append(<item>)",
        "got = []\nfor v in <over>:\n    got.append(<item>)\nout.append(got)",
        "for v in <over>:\n    t = <item>\n    if t % 2:\n        continue\n    <var> += t",
        "got = {}\nfor i, v in enumerate(<list>):\n    got[i] = <item>\nout.append(got)",
        "got = []\nfor v, w in zip(<list>, <list>):\n    try:\n        got.append(<item>)\n"
        "    except <kind>:\n        got.append(-w)\nout.append(got)",
        "got, more = {}, {}\nfor v in <over>:\n    got[v] = <item>\n    more[v % 2] = <item>\n"
        "out.append((got, more))",
        "got = {}\nfor v in <list>:\n    got.setdefault(<item> % 2, []).append(v)\nout.append(got)",
        "h = [1]\ngot = {0: h}\nfor v in <list>:\n    t = self.total(h)\n"
        "    got[0] += [t + <item>]",
        "for k, v in d.items():\n    d[2] = <item>",
        "while fuel > 0 and <bool>:\n    fuel -= 1\n<loop>",
        "while (fuel := fuel - 1) > 0:\n<loop>\nelse:\n<block>",
        "while True:\n    fuel -= 1\n    if fuel < 0 or <bool>:\n        break\n<loop>",
        "try:\n<block>\nexcept <kind>:\n<block>",
        "try:\n<block>\nexcept <kind> as e:\n    out.append(repr(e))\n<block>\nelse:\n<block>",
        "try:\n<block>\nfinally:\n<block>",
        "try:\n<block>\nexcept Oops as e:\n<block>\n    a = e.code\nexcept <kind>:\n<block>\n"
        "    raise\nfinally:\n<block>",
        "match <int>:\n    case 0 | 1:\n<deep>\n    case b if <bool>:\n<deep>\n    case _:\n<deep>",
        "match self.box(<int>):\n    case Box(value=2):\n<deep>\n"
        "    case Box(tags=[a, *_]):\n<deep>",
        "match self.maybe(<int>):\n    case None:\n<deep>\n    case int(c):\n<deep>",
    ],
    "jump": ["return <value>", "raise Oops(<int>)", "break #loop", "continue #loop", "pass"],
    "rare": [
        *(
            "pass",
            "assert <bool>, <str>",
            "del d[<int>]",
            "xs[:1] = <list>[:1]",
            "it = iter(<list>)",
        ),
        "go = self.helper if <bool> else self.mix\n<var> = go(<int>) #sync",
        "for go in self.table.values():\n    <var> = go(<int>) #sync",
        "with suppress(KeyError):\n    a = d[b]",
        "if <bool>:\n    u = <int>\nelse:\n    u = 0\n<var> = u",
        "if <bool>:\n    unsure = <int>\n<var> = unsure",
        "with suppress(Oops):\n<block>",
    ],
}
LEAVES = {"int": 6, "item": 4, "bool": 4, "list": 4, "str": 2, "statement": 27}

START = """\
a, b, c, fuel = n, 1, 2, 5
xs, ys, out, d = list(items), [2, 3], [], {0: 1, 1: 3, 2: 0}
o, s, bx, it = None, 'x', Box(value=1, tags=[4]), iter([3, 1, 2])
late = lambda: a
def bump():
    nonlocal b
    b += 1
    return b
def local(x, more=c):
    return self.mix(x, a) + more
"""
END = "return a, b, c, xs, ys, out, d, o, s, bx, self.count, self.seen"


@st.composite
def bodies(draw):
    """A body, and whether it is for an `async def`."""

    def expand(name, depth, size, in_loop, banned):
        if name in ("block", "loop", "deep"):
            inside = in_loop or name == "loop"
            count = draw(st.integers(1, 2))
            lines = [expand("statement", depth - 1, 2, inside, banned) for _ in range(count)]
            return textwrap.indent("\n".join(lines), " " * (8 if name == "deep" else 4))
        is_leaf = depth <= 0 if name == "statement" else size <= 0
        rules = RULES[name][: LEAVES.get(name) if is_leaf else None]
        marks = [*banned, *([] if in_loop else ["#loop"])]
        rule = draw(st.sampled_from([r for r in rules if not any(m in r for m in marks)]))
        rule = rule.partition(" #")[0]
        if re.search(r"[\[({].* for |^f'|key=", rule):  # Python allows no `:=` in some parts
            banned = (*banned, ":=", "<walrus>", *(["'"] if rule.startswith("f'") else []))
            banned += ("{",) * rule.startswith("f'") + ("<bool>", "<list>") * rule.startswith("f'")
        smaller = size - (name in LEAVES and name != "statement")
        return re.sub(r"<(\w+)>", lambda m: expand(m[1], depth, smaller, in_loop, banned), rule)

    is_async = draw(st.sampled_from([False, False, True]))
    banned = ("#sync",) if is_async else ()
    lines = [expand("statement", 2, 2, False, banned) for _ in range(draw(st.integers(1, 4)))]
    return START + "\n".join([*lines, END]), is_async
