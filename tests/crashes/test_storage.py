"""A database that is full, away, crowded, too new or no database at all."""

import contextlib
import itertools
import os
import resource
import socket
import sqlite3
import threading
import traceback
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from crashes.harness import note_what_is_stored
from crashes.processes import until
from crashes.shop import EFFECTS, Shop, live
from crashes.traps import Trap, hold
from postgres import MISSING, PG_CTL, Postgres, rows_of

from railgraph import ConfigError, Construct, Each, Node, StorageError, compile, resume, run
from railgraph.runs import catalog, database, tables
from railgraph.runs.database import Database


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def make_room(*details):
    limit_files(resource.getrlimit(resource.RLIMIT_FSIZE)[1])


def fill_the_disk(shop):
    """Every commit adds to SQLite's log. The shop's own is far smaller, and can still grow."""
    limit_files(os.path.getsize(f"{shop.db}-wal"))


def fill_the_disk_for_one_write(shop):
    """With room again, a handler that had swallowed the error would carry on."""
    sa.event.listen(sa.Engine, "handle_error", make_room)
    fill_the_disk(shop)


def run_out_of_room(shop, trap, *, goes_on):
    shop.watch(trap)
    graph = shop.graph()
    with pytest.raises(StorageError, match=r"runs.db cannot be used: .*disk (is )?full"):
        shop.finish(graph)
    make_room()
    return shop.finish(graph) if goes_on else None


@pytest.mark.parametrize("fill", [fill_the_disk, fill_the_disk_for_one_write])
@pytest.mark.parametrize(
    "place", ["within weigh pen", "within box pen 0", "within tape", "after pay 30"]
)
def test_a_full_disk_stops_the_run_until_there_is_room(nursery, tmp_path, expected, place, fill):
    shop = Shop(tmp_path, str(tmp_path / "runs.db"), is_async=place == "within box pen 0")
    goes_on = fill is fill_the_disk
    outcome = nursery.call(run_out_of_room, shop, Trap(place, action=fill), goes_on=goes_on)
    assert (outcome or shop.finish()) == expected[False]
    assert (shop.noted("effect"), shop.noted("swallowed")) == (EFFECTS, [])


def fail_one_write(shop, table, text, *, after):
    """The disk is full for the first row with this text, once this work has begun."""

    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def executing(connection, cursor, statement, parameters, *details):
        is_due = f"INSERT INTO {table}" in statement and text in repr(parameters)
        if is_due and after in ["", *shop.noted("began")] and not shop.noted("full"):
            shop.note("full")
            fill_the_disk_for_one_write(shop)

    return run_out_of_room(shop, None, goes_on=False)


@pytest.mark.parametrize(
    ("table", "text", "after"),
    [
        ("railgraph_checkpoints", "seal:", "<<tape>>"),  # within a `try` of a forward()
        ("railgraph_writes", "seal:", "<<tape>>"),
        ("railgraph_checkpoints", "item:", ""),  # within Each(on_error="collect")
        ("railgraph_journal", "unanswered", ""),  # the entry that comes before a write
    ],
)
def test_nothing_swallows_a_failed_write(nursery, tmp_path, ended_well, table, text, after):
    shop = Shop(tmp_path, str(tmp_path / "runs.db"))
    nursery.call(fail_one_write, shop, table, text, after=after)
    assert (shop.noted("swallowed"), shop.noted("effect")) == ([], [])
    note_what_is_stored(shop)
    ended_well(shop, shop.finish())


@pytest.mark.parametrize(
    ("text", "mark"), [("<<describe pen>>", "<<describe pen>>"), ("'tool'", "<<pay 30>>")]
)
def test_a_result_whose_write_failed_is_stored_as_the_run_stops(
    nursery, tmp_path, ended_well, text, mark
):
    shop = Shop(tmp_path, str(tmp_path / "runs.db"))
    nursery.call(fail_one_write, shop, "railgraph_journal", text, after=mark)
    note_what_is_stored(shop)
    ended_well(shop, shop.finish())
    assert (shop.noted("began").count(mark), shop.noted("doubt")) == (1, [])


def overflow(shop):
    has_failed = threading.Event()
    sa.event.listen(sa.Engine, "handle_error", lambda context: has_failed.set())

    def work(item: int) -> str:
        shop.note("began", item)
        if item == 0:
            until(lambda: "1" in shop.noted("began"))
            return os.urandom(2_000_000).hex()
        assert has_failed.wait(60)
        return "small"

    graph = compile(Construct("p", nodes=[Node("work", fn=work) | Each("items")]), db=shop.db)
    limit_files(1_500_000)
    with pytest.raises(StorageError):
        run(graph, {"items": [0, 1]}, run_id="t")
    make_room()
    return catalog.record_of(Database(shop.db), "t").status, resume(graph, "t")["work"][1]


def test_a_result_that_does_not_fit_keeps_no_other_from_being_stored(nursery, tmp_path):
    shop = Shop(tmp_path, str(tmp_path / "runs.db"))
    assert nursery.call(overflow, shop) == ("failed", "small")
    assert sorted(shop.noted("began")) == ["0", "0", "1"]


@pytest.fixture(scope="module")
def own_server():
    if PG_CTL is None:
        pytest.skip(MISSING)
    with Postgres() as server:
        yield server


def live_and_note_errors(shop, trap, patience):
    database.PATIENCE = patience
    sa.event.listen(sa.Engine, "handle_error", lambda context: shop.note("error"))
    return live(shop, trap)


@pytest.mark.parametrize(
    ("mode", "trap"),
    [("fast", Trap("before a commit", 20, hold)), ("immediate", Trap("after pay 30", 1, hold))],
)
def test_a_run_outlasts_a_restart(nursery, own_server, tmp_path, ended_well, mode, trap):
    shop = Shop(tmp_path, own_server.fresh())
    child = nursery.start(live_and_note_errors, shop, trap, 600)
    until(lambda: shop.noted("held"))
    with own_server.stopped(mode):
        shop.note("go")
        until(lambda: len(shop.noted("error")) > 1)
    ended_well(shop, child.result())
    assert shop.noted("doubt") == []


def test_a_server_that_stays_away_stops_the_run(nursery, own_server, tmp_path, ended_well):
    shop = Shop(tmp_path, own_server.fresh())
    child = nursery.start(live_and_note_errors, shop, Trap("after pay 30", 1, hold), 0.3)
    until(lambda: shop.noted("held"))
    with own_server.stopped("fast"):
        shop.note("go")
        with pytest.raises(StorageError, match=f"{shop.db} cannot be used: connection"):
            child.result()
    note_what_is_stored(shop)
    ended_well(shop, shop.finish())
    assert len(shop.noted("doubt")) == 1


def lose_replies(shop):
    """Each commit is made, but every third time the connection is lost before that is known."""
    commit, count = psycopg.Connection.commit, itertools.count()

    def commit_unheard(self):
        commit(self)
        if shop.noted("connected") and next(count) % 3 == 0:
            raise psycopg.OperationalError("the connection was lost")

    psycopg.Connection.commit = commit_unheard
    graph = shop.graph()
    graph.get_state({"configurable": {"thread_id": shop.run_id}})
    shop.note("connected")
    return shop.finish(graph)


def test_a_commit_whose_reply_was_lost_does_no_harm(nursery, postgres, tmp_path, ended_well):
    shop = Shop(tmp_path, postgres.fresh(), is_short=True)
    ended_well(shop, nursery.call(lose_replies, shop))


def join_a_crowd(shop, crowd, size):
    graph = shop.graph()
    crowd.note("ready")
    until(lambda: len(crowd.noted("ready")) == size)
    return shop.finish(graph)


def test_eight_processes_create_and_share_one_database(nursery, db, tmp_path, ended_well):
    # On PostgreSQL only creating the tables is a contest, and a short run shows that.
    is_short, crowd, children = db.startswith("postgresql://"), Shop(tmp_path, db), []
    for name in "abcdefgh":
        (tmp_path / name).mkdir()
        shop = Shop(tmp_path / name, db, run_id=name, is_short=is_short, is_async=name < "e")
        children.append((shop, nursery.start(join_a_crowd, shop, crowd, 8)))
    for shop, child in children:
        ended_well(shop, child.result())
    assert [one.status for one in catalog.list_runs(Database(db))] == ["completed"] * 8


def graph_on(db):
    return compile(Construct("p", nodes=[Node("size", fn=abs, inputs="n")]), db=db)


def set_the_version(db, version):
    change = sa.text(f"UPDATE {tables.VERSION_TABLE} SET version_num = '{version}'")
    run(graph_on(db), {"n": 1}, run_id="t")
    Database(db).write(lambda connection: connection.execute(change))


def contents(db):
    if db.startswith("postgresql://"):
        return rows_of(db)
    return {file.name: file.read_bytes() for file in Path(db).parent.iterdir()}


def is_refused_untouched(db, message):
    before, graph = contents(db), graph_on(db)
    for attempt in (lambda: run(graph, {"n": 1}), lambda: resume(graph, "t")):
        with pytest.raises(StorageError, match=message):
            attempt()
        assert contents(db) == before


@pytest.mark.parametrize("journal_mode", ["WAL", "DELETE"])
def test_a_newer_sqlite_file_is_refused_untouched(nursery, tmp_path, journal_mode):
    nursery.call(set_the_version, db := str(tmp_path / "runs.db"), "9999")
    with contextlib.closing(sqlite3.connect(db)) as connection:
        connection.execute(f"PRAGMA journal_mode = {journal_mode}")
    is_refused_untouched(db, "newer railgraph: its schema has version 9999")


@pytest.mark.parametrize(("version", "message"), [("9999", "newer"), ("0000", "unknown version")])
def test_another_version_on_postgresql_is_refused_unchanged(postgres, version, message):
    set_the_version(db := postgres.fresh(), version)
    is_refused_untouched(db, message)


def test_the_migrations_make_the_tables(db):
    def compare(connection):
        options = {"version_table": tables.VERSION_TABLE, "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        for name, table in tables.metadata.tables.items():  # Alembic does not compare these
            key = sa.inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == [column.name for column in table.primary_key]

    Database(db).read(compare)
    scripts = ScriptDirectory(str(Path(tables.__file__).with_name("migrations")))
    assert scripts.get_heads() == [tables.VERSION]


def test_a_file_that_is_no_database(tmp_path):
    (file := tmp_path / "notes.txt").write_text("Buy more ink.\n" * 100)
    is_refused_untouched(str(file), "notes.txt cannot be used: file is not a database")


def test_a_directory_and_a_path_through_a_file(tmp_path):
    with pytest.raises(StorageError, match=f"{tmp_path} cannot be used: it is a directory"):
        run(graph_on(tmp_path), {"n": 1})
    (tmp_path / "notes").touch()
    with pytest.raises(StorageError, match=r"cannot be used: .*notes is not a directory"):
        run(graph_on(tmp_path / "notes" / "runs.db"), {"n": 1})


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound, so that nothing else can listen there
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://tests:open-sesame@127.0.0.1:{}/runs",
        "postgresql://tests:open%2Fsesame@127.0.0.1:{}/runs",
        "postgresql://tests@127.0.0.1:{}/runs?password=open-sesame",
    ],
)
def test_an_unreachable_server_is_named_without_its_password(closed_port, form):
    name = f"postgresql://tests@127.0.0.1:{closed_port}/runs"
    with pytest.raises(StorageError, match=f"{name} cannot be used: .*refused") as caught:
        run(graph_on(form.format(closed_port)), {"n": 1})
    assert "sesame" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://tests:open@sesame@127.0.0.1:{}/runs",
        "postgresql://tests:sesame@127.0.0.1:port/runs",
        "postgresql:/tests:sesame@127.0.0.1:{}/runs",
        "mysql://tests:sesame@127.0.0.1:{}/runs",
        "host=127.0.0.1 port={} password=sesame",
    ],
)
def test_a_mistyped_url_does_not_show_its_password(closed_port, form):
    with pytest.raises(ConfigError, match="db= takes") as caught:
        graph_on(form.format(closed_port))
    assert "sesame" not in "".join(traceback.format_exception(caught.value))
