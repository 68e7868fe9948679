"""The critical path and the time axis, on steps whose times are known."""

import functools
import random

import pytest

from railgraph.inspector.timing import Axis, critical_path
from railgraph.runs.history import Spell, Step


def step(name, *times, parent=None, kind="node", path=None, **facts):
    spells = [Spell(*one, "running" if one[1] is None else "ok") for one in times]
    made = Step(name, kind, name, path or (name,), parent, facts, spells)
    if parent is not None:
        parent.children.append(made)
    return made


def names(root):
    return {one.name for one in critical_path(root) if one is not root}


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_longest_of_all_through_a_random_graph(seed):
    rng = random.Random(seed)
    for _ in range(60):
        nodes = [f"n{number}" for number in range(rng.randint(1, 10))]
        after = {n: rng.sample(nodes[:i], rng.randint(0, min(i, 3))) for i, n in enumerate(nodes)}
        takes = {name: rng.uniform(0.01, 5) for name in nodes}

        @functools.cache
        def chains(name, after=after):
            return [(name,), *((*chain, name) for one in after[name] for chain in chains(one))]

        def length(chain, takes=takes):
            return sum(takes[one] for one in chain)

        root, ends = step("run", (0, 99)), {}
        for name in nodes:
            start = max((ends[one] for one in after[name]), default=0)
            ends[name] = start + takes[name]
            step(name, (start, ends[name]), parent=root, after=after[name])
        rng.shuffle(root.children)
        longest = max((chain for name in nodes for chain in chains(name)), key=length)
        assert names(root) == set(longest)


def test_a_step_that_ran_ahead_still_waited_for_what_it_needs():
    root = step("run", (0, 9))
    step("quick", (0, 1), parent=root, after=[])
    step("feed", (0, 6), parent=root, after=[])
    step("early", (2, 9), parent=root, after=["feed"])
    assert names(root) == {"feed", "early"}


def test_a_step_that_waited_for_its_round_waited_for_the_slowest_of_it():
    root = step("run", (0, 9))
    step("quick", (0, 1), parent=root, after=[])
    step("slow", (0, 6), parent=root, after=[])
    step("held", (6.1, 9), parent=root, after=["quick"])
    assert names(root) == {"slow", "held"}


def test_within_a_step_the_times_alone_tell():
    root = step("run", (0, 9))
    agent = step("agent", (0, 9), parent=root)
    for name, times in {"ask": (0, 1), "slow": (1, 6), "fast": (1, 2), "say": (6, 9)}.items():
        step(name, times, parent=agent)
    step("kept", (-50, 50), parent=root, reused=True)
    assert names(root) == {"agent", "ask", "slow", "say"}


def test_the_path_stays_within_one_iteration_of_a_parallel_loop():
    root = step("run", (0, 9))
    loop = step("loop", (0, 9), parent=root, kind="loop")
    loop.path = ()
    step("a0", (0, 2), parent=loop, path=("a", "[0]"))
    step("a1", (0, 2.05), parent=loop, path=("a", "[1]"))
    step("b0", (2.1, 9), parent=loop, path=("b", "[0]"))
    assert names(root) == {"loop", "a0", "b0"}


def test_waits_take_no_time_and_reused_steps_have_none():
    root = step("run", (100, 102), (5000, 5003), (9000, None))
    review = step("review", (101, 102), (5000, 5001), parent=root)
    going = step("going", (9001, None), parent=root)
    kept = step("kept", (1, 20_000), parent=root, reused=True)
    axis = Axis(root)
    assert (axis.total(9004), axis.waits()) == (9, [(2, 4898), (5, 3997)])
    assert [axis.stretch(one, 9004) for one in review.spells] == [(0, 1, 2), (1, 2, 3)]
    assert [axis.seconds(one, 9004) for one in (review, going, kept)] == [2, 3, None]


def test_a_spell_whose_process_died_ends_with_the_last_that_was_heard_of_it():
    root = step("run", (0, None), (100, 101))
    step("done", (1, 4), parent=root)
    lost = step("lost", (2, None), parent=root)
    axis = Axis(root)
    assert (axis.total(500), axis.waits(), axis.seconds(lost, 500)) == (5, [(4, 96)], 2)
