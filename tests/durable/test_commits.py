"""Which writes of a stored run share a commit, and that each is on disk when it is needed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa
from crashes.processes import until

from railgraph import ConflictError, Construct, Node, compile, node, run, stream
from railgraph.core.codec import readable
from railgraph.runs import catalog, spans
from railgraph.runs.database import Database
from railgraph.runs.leases import Lease, rows_for
from railgraph.runs.records import Entry, Record
from railgraph.runs.shelter import sheltered

THREAD = {"configurable": {"thread_id": "t"}}


def outputs_in(db):
    entries = catalog.read_run(Database(db), "t").entries.values()
    return {one.path[0]: readable(one.data) for one in entries if one.kind == "output"}


def more(number: int) -> int:
    return number + 1


def chain(db, length, fn=more):
    nodes = [Node(f"n{place}", fn=fn) for place in range(length)]
    return compile(Construct("chain", nodes=nodes), db=db, lease=3600)


@pytest.fixture
def no_slow_steps(monkeypatch):
    """The spans of a step that a busy machine holds up would get a commit of their own."""
    monkeypatch.setattr(spans, "SHOWN_AFTER", 3600)


def commits_a_step(db, drive):
    def count(length):
        graph, commits = chain(db, length), []
        graph.get_state(THREAD)  # opens the database
        sa.event.listen(graph.plan.db._opened()[0], "commit", commits.append)
        drive(graph, {"number": 0})
        return len(commits)

    return (count(12) - count(2)) / 10


def test_a_nodes_writes_share_the_commit_of_its_checkpoint(db, no_slow_steps):
    assert commits_a_step(db, lambda graph, given: [*stream(graph, given)]) == 2


def test_with_no_events_a_step_of_a_chain_takes_one_commit(db, no_slow_steps):
    assert commits_a_step(db, run) == 1


def test_a_step_is_stored_before_the_next_begins(db):
    seen = []

    def looking(number: int) -> int:
        state = chain(db, 3).get_state(THREAD)
        seen.append((outputs_in(db), state.values.get(f"n{number - 1}"), state.next))
        return number + 1

    graph = chain(db, 3, looking)
    run(graph, {"number": 0}, run_id="t")
    assert seen == [
        ({}, None, ("n0",)),
        ({"n0": 1}, 1, ("n1",)),
        ({"n0": 1, "n1": 2}, 2, ("n2",)),
    ]
    results = [task.result for state in graph.get_state_history(THREAD) for task in state.tasks]
    assert results[:3] == [{"n2": 3}, {"n1": 2}, {"n0": 1}]


def test_a_node_is_stored_while_its_sibling_is_under_way(db):
    @node
    def quick(number: int) -> int:
        return 1

    @node
    def slow(number: int) -> int:
        until(lambda: graph.get_state(THREAD).next == ("slow",))
        return outputs_in(db)["quick"]

    graph = compile(Construct("pair", nodes=[quick, slow]), db=db)
    assert run(graph, {"number": 0}, run_id="t")["slow"] == 1


def test_an_object_that_each_node_changes_is_stored_as_each_gave_it(db):
    shared = []

    def grow(before: object) -> list[int]:
        shared.append(len(shared))
        return shared

    run(chain(db, 3, grow), {"before": 0}, run_id="t")
    wanted = {"n0": [0], "n1": [0, 1], "n2": [0, 1, 2]}
    assert outputs_in(db) == wanted
    assert chain(db, 3, grow).get_state(THREAD).values == {"before": 0, **wanted}


def claimed(database):
    lease = Lease(database, "t")
    assert lease.claim(catalog.record_of(database, "t"), Record("t", "p", "f"), ())
    return lease


def lines_in(database):
    return {key: one.data for key, one in catalog.read_run(database, "t").entries.items()}


def test_one_commit_takes_many_rows_and_the_last_of_a_key_stands(db):
    lease, long = claimed(database := Database(db)), "%s ? " * 100
    entries = [Entry(f"key {number % 20}", f"{number // 2} {long}") for number in range(30)]
    lease.defer(rows_for(entries[:5]))
    assert lines_in(database) == {}
    lease.write(rows_for(entries[5:]))
    assert lines_in(database) == {one.key: one.data for one in entries}
    lease.release(Record("t", "p", "f", "completed"), ())


def test_what_is_deferred_is_stored_by_the_release_or_after_it(db):
    lease = claimed(database := Database(db))
    lease.defer(rows_for([Entry("early", "1")]))
    lease.release(Record("t", "p", "f", "paused"), ())
    assert lines_in(database) == {"early": "1"}
    lease.defer(rows_for([Entry("late", "2")]))
    assert lines_in(database) == {"early": "1", "late": "2"}


def test_an_owner_that_was_replaced_stores_none_of_its_rows(db):
    old = claimed(database := Database(db))
    old.defer(rows_for([Entry("deferred", "1")]))
    new, record = claimed(database), Record("t", "p", "f", "paused")
    with pytest.raises(ConflictError):
        old.write(rows_for(Entry(f"key {number}", "1") for number in range(20)))
    with pytest.raises(ConflictError):
        old.release(replace(record, status="failed"), ())
    assert (lines_in(database), catalog.record_of(database, "t").status) == ({}, "running")
    new.release(record, ())


def test_the_main_threads_work_is_done_on_another_which_then_ends():
    worker = sheltered(threading.current_thread)
    assert worker is not threading.current_thread()
    until(lambda: not worker.is_alive())
    with pytest.raises(ZeroDivisionError):
        sheltered(lambda: 1 / 0)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: sheltered(threading.get_ident) == threading.get_ident()).result()
