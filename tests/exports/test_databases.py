"""Loading rows into a table of SQLite or PostgreSQL."""

import socket
import sqlite3
from contextlib import closing

import psycopg
import pytest

from scraperctl.exports.plan import check_destination
from scraperctl.exports.write import remove_stale_partial
from scraperd.model.errors import BadInput
from tests.exports.support import plan, write_items


class Database:
    """A database as another program of the user's sees it, through a connection that stays open."""

    def __init__(self, address, connection):
        self.address, self.connection = address, connection

    def run(self, *statements):
        for statement in statements:
            cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def plan(self, **keys):
        return plan(path=self.address, **{"data_only": True} | keys)

    def load(self, items, *, failed=(), **keys):
        check_destination(export := self.plan(**keys))
        write_items(export, items, failed=failed)


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mine.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        yield Database(tmp_path / "mine.db", connection)


@pytest.fixture
def server(postgres):
    with psycopg.connect(url := postgres.new_database(), autocommit=True) as connection:
        yield Database(url, connection)


@pytest.fixture(params=["sqlite", pytest.param("server", marks=pytest.mark.postgres)])
def database(request):
    return request.getfixturevalue(request.param)


def test_a_load_replaces_the_rows_of_one_table_and_leaves_the_rest(database):
    database.run("CREATE TABLE notes (note text)", "INSERT INTO notes VALUES ('keep me')")
    database.load([{"sku": "a", "price": 1}, {"sku": "b", "price": 2}])
    database.run("CREATE VIEW cheap AS SELECT sku, price FROM results")
    database.load([{"sku": "007", "price": 11.25, "size": "large"}])
    assert database.run("SELECT note, sku, price FROM notes, cheap") == [("keep me", "007", 11.25)]
    assert database.run("SELECT size FROM results") == [("large",)]


def test_the_users_own_table_keeps_its_constraints_and_a_failed_load_changes_nothing(database):
    database.run("CREATE TABLE results (sku text PRIMARY KEY, source text DEFAULT 'shop')")
    database.load([{"sku": "a"}])
    with pytest.raises(BadInput, match=r"(?i)cannot write the table results.*unique"):
        database.load([{"sku": "b"}, {"sku": "b"}])
    assert database.run("SELECT sku, source FROM results") == [("a", "shop")]


def test_names_and_values_stay_text(database):
    name, value = 'a"; DROP TABLE x; %s ?', "'); \\N\t\\.\n%s"
    for _ in range(2):
        database.load([{name: value, "v": 1}], db_table=name, upsert=name)
    assert database.run('SELECT * FROM "a""; DROP TABLE x; %s ?"') == [(value, 1, "U0", None)]


def test_upsert_inserts_and_updates_and_keeps_the_other_rows(database, capsys):
    database.load([{"sku": "a", "price": 1}, {"sku": "b", "price": 2}], upsert="sku", columns="sku,price")
    second = [{"sku": "b", "price": 9}, {"sku": "c", "price": None}, {"sku": "b", "price": 2.5}, {"price": 4}]
    for _ in range(2):
        database.load(second, upsert="sku", columns="sku,price")
        assert database.run("SELECT * FROM results ORDER BY sku") == [("a", 1), ("b", 2.5), ("c", None)]
    notes = capsys.readouterr().err
    assert "left out 1 row with no sku" in notes and "the key of 1 row came again" in notes


def test_upsert_lets_a_failed_page_overwrite_nothing(database):
    database.load([{"price": 1}, {"price": 2}], upsert="url")
    database.load([{"price": 3}], failed=[{"url": "U0"}, {"url": "U1"}, {"url": "U2"}, {}], upsert="url")
    assert database.run("SELECT * FROM results ORDER BY url") == [
        (3, "U0", None),
        (2, "U1", None),
        (None, "U2", "http"),
    ]


@pytest.mark.parametrize("value", ["007", 2**53 + 1])
def test_a_value_that_an_existing_column_would_change_is_refused(database, value):
    database.load([{"id": 0.5}], upsert="url")
    with pytest.raises(BadInput, match=f'"{value}", which would lose digits'):
        database.load([{"id": value}], upsert="url")


def test_scraperds_own_store_is_not_written(database):
    database.run(*(f"CREATE TABLE {name} (n bigint)" for name in ("migrations", "task_options", "pending", "results")))
    with pytest.raises(BadInput, match="scraperd's own store"):
        check_destination(database.plan())


def test_a_table_that_only_exports_wrote_gets_exactly_the_new_columns_in_sqlite(sqlite):
    sqlite.load([{"id": 7, "old": 1}])
    sqlite.load([{"id": "007"}])
    assert sqlite.run("SELECT * FROM results") == [("007", "U0", None)]


def test_a_file_that_is_not_a_database_is_refused_beforehand(tmp_path):
    (tmp_path / "x.db").write_text("Some notes of the user's. " * 10)
    with pytest.raises(BadInput, match="not a database"):
        check_destination(plan(path=tmp_path / "x.db"))


def test_a_partial_database_stays_while_another_export_has_a_table_in_it(tmp_path):
    one, other = (plan(path=tmp_path / "x.db", db_table=name) for name in "ab")
    for export in (one, other):
        write_items(export.as_partial(), [{"v": 1}])
    remove_stale_partial(one)
    assert (tmp_path / "x.db.partial").exists()
    remove_stale_partial(other)
    assert not any(tmp_path.iterdir())


@pytest.mark.postgres
def test_postgresql_columns_have_their_types_and_any_name_or_text_can_be_stored(server, capsys):
    long = "é" * 40
    item = {"n1": 10**30, "f": 0.1, "b": True, "j": ["a\0", "\\u0000"], "t": "a\0", f"{long}1": None, f"{long}2": "x"}
    server.load([item], columns=[*item, "n", "fetched_at"])
    assert server.run("SELECT * FROM results") == [
        (10**30, 0.1, True, ["a\ufffd", "\\u0000"], "a\ufffd", None, "x", 0, None)
    ]
    types = server.run(
        "SELECT udt_name FROM information_schema.columns WHERE table_name = 'results' ORDER BY ordinal_position"
    )
    assert " ".join(name for (name,) in types) == "numeric float8 bool jsonb text text text int8 timestamptz"
    assert "NUL" in capsys.readouterr().err


@pytest.mark.postgres
def test_a_table_that_an_export_created_takes_a_type_that_is_fixed_later(server):
    server.load([{"price": None, "sku": 7}])
    server.load([{"price": "4.5", "sku": "007"}], types=["price=number", "sku=text"])
    assert server.run("SELECT price, sku FROM results") == [(4.5, "007")]
    server.load([{"price": 5, "sku": "007"}], types=["price=text"], upsert="sku")
    server.run("CREATE VIEW prices AS SELECT price FROM results")
    with pytest.raises(BadInput, match=r"price cannot take the type text.*view"):
        server.load([{"price": 6}], types=["price=text"])
    assert server.run("SELECT price, sku FROM results") == [(5, "007")]
    server.run("CREATE TABLE mine (price text)")
    server.load([{"price": 6}], types=["price=number"], db_table="mine")
    assert server.run("SELECT price FROM mine") == [("6",)]


@pytest.mark.postgres
def test_a_second_upsert_of_the_same_rows_writes_none_of_them(server):
    versions = []
    for _ in range(2):
        server.load([{"sku": "a", "tags": ["x"], "price": None}], upsert="sku")
        versions += server.run("SELECT xmin::text FROM results")
    assert versions[0] == versions[1]


@pytest.mark.postgres
def test_a_bad_runs_rows_go_to_a_table_beside_the_good_one_in_its_schema(server):
    server.run("CREATE SCHEMA shop")
    server.load([{"v": "good"}], db_table="shop.prices")
    write_items((export := server.plan(db_table="shop.prices")).as_partial(), [{"v": "bad"}])
    assert server.run('SELECT a.v, b.v FROM shop.prices a, shop."prices.partial" b') == [("good", "bad")]
    remove_stale_partial(export)
    assert server.run("SELECT tablename FROM pg_tables WHERE schemaname = 'shop'") == [("prices",)]


@pytest.mark.postgres
def test_rows_are_not_replaced_if_that_would_cascade_into_another_table(server):
    server.run(
        "CREATE TABLE results (v text UNIQUE)", "CREATE TABLE notes (v text REFERENCES results (v) ON DELETE CASCADE)"
    )
    with pytest.raises(BadInput, match="would change the table notes"):
        server.load([{"v": "a"}])


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@HOST/shop",
        "postgres://HOST/shop?password=hunter2",
        "postgresql://ann:x@hunter2@HOST/shop",
        "postgresql://ann:hunter2/x@HOST/shop",
        "postgresql://ann:hunter2%zz@HOST/shop",
        "postgresql://ann:hunter2/shop",
        "postgresql://HOST?password=x@hunter2",
        "postgresql://HOST/shop?password=x&hunter2=1",
        "postgresql:/ann:hunter2@HOST/shop",
        "mysql://ann:hunter2@HOST/shop",
        "dbname=shop password=hunter2",
    ],
)
def test_no_message_shows_a_databases_password(url):
    with socket.socket() as closed:  # it is bound and does not listen, so each connection is refused
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(BadInput) as error:
            check_destination(plan(path=url.replace("HOST", f"127.0.0.1:{closed.getsockname()[1]}")))
    assert "hunter2" not in str(error.value)
