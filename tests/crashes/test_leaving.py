"""A run that one process left, by Ctrl-C, a cancellation or a pause, goes on in another."""

import asyncio
import importlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading

import pytest
import sqlalchemy as sa
from crashes.harness import note_what_is_stored
from crashes.processes import LONGEST_WAIT, environment, until
from crashes.shop import EFFECTS, ORDER, Shop, live
from crashes.traps import Trap, hold

from railgraph import Edit, arun, resume, run

SCRIPT = """
import enum, json, sys
from pydantic import BaseModel
from railgraph import Construct, NodeError, compile, node, run

class Colour(enum.Enum):
    RED = "red"

class Card(BaseModel):
    word: str
    colour: Colour = Colour.RED

made = []

@node
def words(text: str) -> set[str]:
    return set(text.split())

@node(map_over="words")
def cards(word: str) -> Card:
    if __name__ == "__main__" and len(made) == 4:
        raise OSError("out of cards")
    made.append(word)
    return Card(word=word)

@node(interrupt_when=lambda s: s.cover)
def cover(text: str) -> Card:
    return Card(word=text)

def graphs(db):
    pipelines = [Construct("fanning", nodes=[words, cards]), Construct("pausing", nodes=[cover])]
    return [compile(one, db=db, max_concurrency=1) for one in pipelines]

if __name__ == "__main__":
    fanning, pausing = graphs(sys.argv[1])
    [question] = run(pausing, "a", run_id="paused").pending
    try:
        run(fanning, "a b c d e f g h", run_id="failed")
    except NodeError:
        print(json.dumps([question.id, made]))
"""


def import_and_go_on(folder, db, question):
    sys.path.insert(0, str(folder))
    deck = importlib.import_module("deck")
    fanning, pausing = deck.graphs(db)
    [asked] = resume(pausing, "paused").pending
    assert (asked.id, asked.value) == (question, deck.Card(word="a"))
    done = resume(pausing, "paused", {question: Edit({"word": "edited"})})
    assert done["cover"] == deck.Card(word="edited")
    done = resume(fanning, "failed")
    assert all(type(one) is deck.Card and one.colour is deck.Colour.RED for one in done["cards"])
    return deck.made, list(done["words"]), [one.word for one in done["cards"]]


def test_another_module_name_and_another_hash_seed(nursery, db, tmp_path):
    (script := tmp_path / "deck.py").write_text(SCRIPT)
    printed = subprocess.check_output(
        [sys.executable, script, db], env=environment(PYTHONHASHSEED="1"), timeout=LONGEST_WAIT
    )
    question, first = json.loads(printed)
    rest, other_order, cards = nursery.call(import_and_go_on, tmp_path, db, question)
    assert set(first) != set(other_order[:4]), "these seeds prove nothing"
    assert (len(first), sorted(first + rest)) == (4, list("abcdefgh"))
    assert cards == first + rest


def keyboard():
    """Gives what presses Ctrl-C. Python misses a signal that comes just as a thread blocks."""
    caught = threading.Event()

    def interrupt_once(*details):
        if not caught.is_set():
            caught.set()
            raise KeyboardInterrupt

    def press():
        until(lambda: os.kill(os.getpid(), signal.SIGINT) or caught.wait(0.1))

    signal.signal(signal.SIGINT, interrupt_once)
    return press


def interrupted(shop, place):
    press = keyboard()
    shop.watch(Trap(place, action=lambda shop: press() or hold(shop)))
    graph = shop.graph()
    try:
        paused = run(graph, ORDER, run_id=shop.run_id)
        shop.go_on(graph, {one: shop.answer(one) for one in paused.pending})
    except KeyboardInterrupt:
        return "interrupted"


@pytest.mark.parametrize(
    ("place", "is_short"), [("within describe pen", False), ("after pay 30", True)]
)
def test_ctrl_c_leaves_a_run_resumable(nursery, db, tmp_path, ended_well, place, is_short):
    shop = Shop(tmp_path, db, is_short=is_short)
    assert nursery.call(interrupted, shop, place) == "interrupted"
    note_what_is_stored(shop)
    ended_well(shop, shop.finish())


def interrupted_in_a_transaction(shop, nth):
    """As at a Python prompt, the process lives on after Ctrl-C."""
    graph, count, press = shop.graph(), itertools.count(), keyboard()
    graph.get_state({"configurable": {"thread_id": shop.run_id}})  # makes the tables

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def executed(connection, cursor, statement, *details):
        if "INSERT INTO railgraph_journal" in statement and next(count) == nth:
            press()

    with pytest.raises(KeyboardInterrupt) as raised:
        run(graph, ORDER, run_id=shop.run_id)
    sys.last_value = raised.value  # a prompt keeps it, and with it all that its frames held
    return shop.finish()


@pytest.mark.parametrize("nth", [0, 1])
def test_ctrl_c_within_a_transaction_leaves_nothing_locked(nursery, db, tmp_path, expected, nth):
    shop = Shop(tmp_path, db, is_short=True)
    assert nursery.call(interrupted_in_a_transaction, shop, nth) == expected[True]
    assert shop.noted("effect") == EFFECTS


def cancelled(shop, trap):
    """It lives on, so the run must have been given up, and not merely orphaned."""

    async def main():
        task = asyncio.create_task(arun(shop.graph(), ORDER, run_id=shop.run_id))
        await asyncio.to_thread(until, lambda: shop.noted("held"))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        shop.note("cancelled")
        await asyncio.to_thread(until, lambda: shop.noted("go"))

    shop.watch(trap)
    asyncio.run(main())


@pytest.mark.parametrize(
    ("place", "is_short"), [("within box pen 0", False), ("after pay 30", True)]
)
def test_a_cancelled_run_is_resumable(nursery, db, tmp_path, expected, place, is_short):
    shop = Shop(tmp_path, db, is_short=is_short)
    child = nursery.start(cancelled, shop, Trap(place, action=hold))
    until(lambda: shop.noted("cancelled") or child.has_ended())
    assert nursery.call(live, shop) == expected[is_short]
    shop.note("go")
    child.result()
    assert shop.noted("effect") == EFFECTS
