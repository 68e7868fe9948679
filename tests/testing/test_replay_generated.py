"""A generated pipeline passes its own recording, and fails it once any one prompt is edited.

`REPLAYS=300 pytest -s tests/testing/test_replay_generated.py` tries more, and prints the counts.
"""

import asyncio
import builtins
import contextlib
import itertools
import json
import linecache
import os
import random
import textwrap
import time
import warnings
from collections import Counter

import pytest
from forward_grammar import bodies
from forward_twins import INPUTS, SOURCE, Box, Oops, _modified
from hypothesis import HealthCheck, Phase, given, note, seed, settings

from railgraph import (
    Approve,
    CompileError,
    Construct,
    Each,
    Edit,
    ForwardConstruct,
    Loop,
    Node,
    NodeError,
    Operator,
    Oracle,
    ProviderError,
    Reject,
    arun,
    compile,
    node,
    resume,
    run,
)
from railgraph.testing import ReplayError, ScriptedModel, replay

COUNT = int(os.environ.get("REPLAYS", "6"))
SEED = int(os.environ.get("REPLAY_SEED", "1"))


def fickle(rng, failures):
    """Equal prompts get different replies, after different times. Some need a repair."""

    def answer(prompt):
        time.sleep(rng.choice([0, 0, 0.002, 0.02]))
        if (luck := rng.random()) < failures:
            return ProviderError("refused", 403)
        if luck > 0.9:
            return "no JSON"
        return (
            [rng.randrange(9) for _ in range(3)] if prompt.startswith("many") else rng.randrange(9)
        )

    return ScriptedModel({"": answer})


def drawn_pipeline(rng):
    nodes, prompts, single, several = [], {}, ["n"], ["items"]
    for number in range(rng.randint(2, 5)):
        name, kind = f"s{number}", rng.choice(["one", "many", "each", "each", "vote", "loop"])
        source = rng.choice(several if kind == "each" else single)
        reads = {"n": int, "items": list[int]} if not number else {}
        reads |= {"item": int} if kind == "each" else {source: int}
        prompts[name] = f"{kind} {name}: {{{{ {[*reads][-1] if number else 'n'} }}}}"
        if not number:
            kind, reads = "many", {"n": int, "items": list[int]}
            prompts[name] = "many of {{ n }} and {{ items }}"
        made = Node(name, outputs=list[int] if kind == "many" else int, prompt=name, inputs=reads)
        if rng.random() < 0.2:
            made |= Operator()
        if kind == "vote" or (kind == "each" and rng.random() < 0.3):
            prompts[f"{name}_merge"] = f"merge {name}: {{{{ variants }}}}"
            made |= Oracle(3, **rng.choice([{"merge_fn": max}, {"merge_prompt": f"{name}_merge"}]))
        if kind == "loop":
            made |= Loop(lambda x: x > 5, max_iterations=3, on_limit="keep")
        collects = kind == "each" and rng.random() < 0.3
        if kind == "each":
            made |= Each(source, on_error="collect" if collects else "raise")
        nodes.append(made)
        if not collects:
            (several if kind in ("many", "each") else single).append(name)
    return Construct("drawn", nodes=nodes), prompts


def lived(graph, run_id, given, rng, persists):
    """Runs it, and answers and resumes as a person might, who may also walk away."""
    begin = rng.choice([run, lambda *args, **named: asyncio.run(arun(*args, **named))])
    step = lambda: begin(graph, given, run_id=run_id)  # noqa: E731
    while True:
        try:
            result = step()
        except NodeError:
            if not persists and rng.random() < 0.5:
                return "failed", None
            step = lambda: resume(graph, run_id)  # noqa: E731
            continue
        if result.status != "paused" or (not persists and rng.random() < 0.3):
            return result.status, result.outputs
        answers = {
            one.id: rng.choice(
                [Approve()] * 5 + [Edit(one.value * 2)] * 3 + [Reject("no")] * (not persists)
            )
            for one in rng.sample(result.pending, rng.randint(1, len(result.pending)))
        }
        step = lambda answers=answers: resume(graph, run_id, answers)  # noqa: E731


def check(make, prompts, path, status, outputs, counts, rng, first=None):
    result = replay(make(), path, prompts=prompts)
    assert result.status == status
    assert status != "completed" or result.outputs == outputs
    counts[status] += 1
    steps = json.loads(path.read_text()).get("steps", {}).values()
    calls = [call for step in steps for call in step.get("model_calls", ())]
    sure = json.dumps([call["messages"] for call in calls if not call.get("optional")])
    leads = {name: '"' + text.partition("{")[0] for name, text in prompts.items()}
    used = [name for name, lead in leads.items() if lead in sure or name == first]
    for name in used if "REPLAYS" in os.environ else rng.sample(used, min(1, len(used))):
        with pytest.raises(ReplayError, match=r"the prompt of `.*` has changed") as caught:
            replay(make(), path, prompts=prompts | {name: f"{prompts[name]} Please."})
        assert "Please." in caught.value.diff
        counts["edits"] += 1


def test_generated_pipelines(runs, taped):
    counts = Counter()
    for number in range(COUNT):
        rng = random.Random(f"{SEED} {number}")
        pipeline, prompts = drawn_pipeline(rng)
        model = fickle(random.Random(rng.random()), rng.choice([0, 0.05, 0.2]))
        graph = compile(pipeline, prompts=prompts, models=model, db=runs)
        ending = lived(graph, f"r{number}", {"n": 1, "items": [4, 4, 5]}, rng, number % 2 == 0)
        check(lambda p=pipeline: p, prompts, taped(f"r{number}"), *ending, counts, rng)
    print(dict(counts))  # noqa: T201
    assert counts["edits"] >= COUNT // 2


def inc(x: int) -> int: ...
def mix(x: int, y: int = 5) -> int: ...
def total(xs: list[int]) -> int: ...


PROMPTS = {"inc": "inc {{ x }}", "mix": "mix {{ x }} {{ y }}", "total": "total {{ xs }}"}
_numbers = itertools.count()


def flow_of(body):
    """The grammar's flow, in which three of the nodes ask a model. `inc` always comes first."""

    def made(function):
        name = function.__name__
        return node(prompt=name)(globals()[name]) if name in PROMPTS else Node(fn=function)

    source, file = (
        SOURCE + textwrap.indent(f"self.inc(n)\n{body}", " " * 8),
        f"<replayed {next(_numbers)}>",
    )
    linecache.cache[file] = (0, None, source.splitlines(keepends=True), file)
    names = {"Box": Box, "Oops": Oops, "suppress": contextlib.suppress, "__name__": __name__}
    names |= {"Base": ForwardConstruct, "made": made, "modified": _modified}
    with warnings.catch_warnings(action="ignore"):
        exec(builtins.compile(source, file, "exec"), names := names | {"log": lambda *_: None})
    return names["Flow"]


def test_generated_flows(runs, taped):
    counts, rng = Counter(), random.Random(SEED)

    @seed(SEED)
    @settings(
        max_examples=4 * COUNT,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(bodies().filter(lambda drawn: any(f"self.{one}" in drawn[0] for one in PROMPTS)))
    def compare(drawn):
        note(drawn[0])
        if counts["flows"] == COUNT:
            return
        flow, run_id = flow_of(drawn[0]), f"f{next(_numbers)}"
        try:
            graph = compile(flow(), prompts=PROMPTS, models=fickle(rng, 0.02), db=runs)
        except CompileError:
            return
        counts["flows"] += 1
        n, items = rng.choice(INPUTS)
        try:
            ending = "completed", run(graph, {"n": n, "items": items}, run_id=run_id).outputs
        except NodeError:
            ending = "failed", None
        check(flow, PROMPTS, taped(run_id), *ending, counts, rng, "inc")

    compare()
    print(dict(counts))  # noqa: T201
    assert counts["flows"] == COUNT and counts["edits"] >= COUNT
