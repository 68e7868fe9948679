"""One process owns a run at a time, whether the others are alive, dead or frozen."""

import signal
from dataclasses import replace

import psutil
import psycopg
import pytest
import sqlalchemy as sa
from crashes.harness import stored_rows
from crashes.processes import until
from crashes.shop import EFFECTS, Shop, live
from crashes.traps import Trap, hold

from railgraph import Approve, ConflictError, StorageError
from railgraph.runs import catalog, database
from railgraph.runs.database import Database


def record_of(shop):
    return catalog.record_of(Database(shop.db), shop.run_id)


def race(shop, answers, trap):
    graph = shop.graph()
    graph.get_state({"configurable": {"thread_id": shop.run_id}})  # connects before the start
    shop.watch(trap)
    shop.note("ready")
    until(lambda: len(shop.noted("ready")) == 2, every=0.0003)
    return shop.go_on(graph, answers).status


def racers(nursery, shop, answers, trap=None):
    return [nursery.start(race, shop, answers, trap) for _ in range(2)]


def shops(tmp_path, db, count, **options):
    for number in range(count):
        (folder := tmp_path / str(number)).mkdir()
        yield Shop(folder, db, run_id=f"order {number}", **options)


def test_of_two_processes_that_give_one_answer_at_once_one_pays(nursery, db, tmp_path, ended_well):
    for shop in shops(tmp_path, db, 8, is_short=True):
        [question] = shop.begin(graph := shop.graph()).pending
        outcomes = [one.outcome() for one in racers(nursery, shop, {question.id: Approve()})]
        assert {type(one) for one in outcomes} == {str, ConflictError}, outcomes
        ended_well(shop, shop.finish(graph))


def test_of_two_processes_that_resume_a_crash_at_once_one_pays(nursery, db, tmp_path, ended_well):
    for shop in shops(tmp_path, db, 3, is_short=True):
        assert nursery.start(live, shop, Trap("before look_up ink")).was_killed()
        shop.note("stored")  # the tables hold the marks of the other runs too
        both = racers(nursery, shop, None, Trap("within pay 30", action=hold))
        [loser] = until(lambda both=both: [one for one in both if one.has_ended()])
        with pytest.raises(ConflictError, match="is under way in process"):
            loser.result()
        shop.note("go")
        assert [one.result() for one in both if one is not loser] == ["paused"]
        ended_well(shop, shop.finish())


def test_a_live_owner_keeps_its_run_for_longer_than_its_lease(nursery, db, tmp_path, ended_well):
    shop = Shop(tmp_path, db, lease=3, is_short=True)
    owner = nursery.start(live, shop, Trap("within pay 30", action=hold))
    until(lambda: shop.noted("held"))
    graph, watched = shop.graph(), Database(db)
    end = record_of(shop).updated + shop.lease
    until(lambda: catalog.record_of(watched, shop.run_id).updated > end)
    with pytest.raises(ConflictError, match=f"under way in process {owner.pid} on"):
        shop.go_on(graph)
    shop.note("go")
    ended_well(shop, owner.result())


@pytest.mark.parametrize("is_zombie", [False, True])
def test_a_dead_owner_is_replaced_at_once(nursery, db, tmp_path, ended_well, is_zombie):
    shop = Shop(tmp_path, db, lease=3600, is_short=True)
    owner = nursery.start(live, shop, Trap("after pay 30"))
    until(lambda: psutil.Process(owner.pid).status() == psutil.STATUS_ZOMBIE)
    assert is_zombie or owner.was_killed()
    assert record_of(shop).status == "interrupted"
    ended_well(shop, shop.finish())


def freeze(shop):
    signal.raise_signal(signal.SIGSTOP)


def freeze_between_transactions(shop):
    places = shop.places
    with places.still:
        places.still.wait_for(lambda: not places.connections)
        freeze(shop)


def frozen(nursery, shop, *given, life=live):
    owner = nursery.start(life, replace(shop, lease=1), *given)
    until(lambda: psutil.Process(owner.pid).status() == psutil.STATUS_STOPPED)
    watched = Database(shop.db)
    until(lambda: catalog.record_of(watched, shop.run_id).status == "interrupted")
    return owner


def wakes_to_no_effect(owner, shop):
    before = stored_rows(shop), shop.noted("effect"), shop.noted("key")
    owner.signal(signal.SIGCONT)
    with pytest.raises(ConflictError, match="taken over or deleted by another process"):
        owner.result()
    assert (stored_rows(shop), shop.noted("effect"), shop.noted("key")) == before


@pytest.mark.parametrize(
    ("place", "nth"),
    [("within a turn of the model", 2), ("after pay 30", 1)],
)
def test_a_frozen_owner_is_replaced_and_does_no_more(nursery, db, tmp_path, expected, place, nth):
    shop = Shop(tmp_path, db, is_short=True)
    owner = frozen(nursery, shop, Trap(place, nth, freeze_between_transactions))
    assert shop.finish() == expected[True]
    wakes_to_no_effect(owner, shop)
    assert shop.noted("effect") == EFFECTS


def freeze_before_paying(shop):
    """The payment's entry has been sent to the database, but not committed."""

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def executed(connection, cursor, statement, parameters, *details):
        if "unanswered" in repr(parameters) and not shop.noted("frozen"):
            shop.note("frozen")
            freeze(shop)

    return shop.finish()


def freeze_within_a_batch(shop):
    """While it waits for the rest of a batch, PostgreSQL does not count a client as idle."""
    many = psycopg.Cursor.executemany

    def once(statement):
        """The input is stored as several rows, before any node starts."""
        if "INSERT INTO railgraph_writes" in statement and not shop.noted("frozen"):
            shop.note("frozen")
            freeze(shop)

    def batch(self, statement, rows, **how):
        def slowly():
            yield from rows
            once(statement)

        return many(self, statement, slowly(), **how)

    psycopg.Cursor.executemany = batch
    sa.event.listen(sa.Engine, "after_cursor_execute", lambda *details: once(details[2]))
    return shop.finish()


@pytest.mark.parametrize("life", [freeze_before_paying, freeze_within_a_batch])
def test_an_owner_frozen_in_a_transaction_on_postgresql(
    nursery, postgres, tmp_path, expected, life
):
    shop = Shop(tmp_path, postgres.fresh(), is_short=True)
    owner = frozen(nursery, shop, life=life)
    assert nursery.call(live, shop) == expected[True]
    wakes_to_no_effect(owner, shop)
    assert (shop.noted("effect"), shop.noted("doubt")) == (EFFECTS, [])


def test_a_row_that_stays_locked_is_not_waited_for_without_end(postgres, tmp_path, monkeypatch):
    shop = Shop(tmp_path, postgres.fresh(), is_short=True)
    shop.begin(shop.graph())
    with psycopg.connect(shop.db) as other, monkeypatch.context() as patch:
        other.execute("SELECT FROM railgraph_runs FOR UPDATE")
        patch.setattr(database, "PATIENCE", 0.1)
        with pytest.raises(StorageError, match=r"lock timeout .* suspended"):
            shop.go_on(replace(shop, lease=1).graph())
    assert shop.go_on(shop.graph()).status == "paused"


def test_an_owner_frozen_in_a_transaction_locks_a_sqlite_file(
    nursery, tmp_path, ended_well, monkeypatch
):
    shop = Shop(tmp_path, str(tmp_path / "runs.db"), is_short=True)
    owner = frozen(nursery, shop, life=freeze_before_paying)
    with monkeypatch.context() as patch:
        patch.setattr(database, "PATIENCE", 0.1)
        for one in (shop, replace(shop, run_id="another")):
            with pytest.raises(StorageError, match=r"locked \(.* suspended"):
                one.go_on(one.graph()) if one is shop else one.begin(one.graph())
    owner.signal(signal.SIGCONT)
    ended_well(shop, owner.result())
