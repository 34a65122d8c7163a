"""The store runs on SQLite 3.34, and refuses older versions with a clear message."""

import re
import sqlite3
from importlib.resources import files

import pytest

from scraperd.model.errors import Refused
from scraperd.store.queries import load_migrations, load_queries
from scraperd.store.sqlite import check_library

AFTER_3_34 = re.compile(
    r"->|\b(RETURNING|MATERIALIZED|STRICT|DROP COLUMN|(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM)\b"
    r"|\b(unixepoch|format|concat|concat_ws|string_agg|octet_length|unhex|floor|ceil|ceiling|pow|power|jsonb\w*)\(",
    re.IGNORECASE,
)


def test_no_query_needs_a_sqlite_after_3_34():
    names = {file.name.removesuffix(".sql") for file in (files("scraperd.store") / "sql").iterdir() if file.is_file()}
    queries = load_queries("sqlite", *names - {"postgres"})
    assert [sql for sql in (*queries.values(), *load_migrations("sqlite")) if AFTER_3_34.search(sql)] == []


def test_an_older_sqlite_is_refused_with_a_clear_message(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 0))
    check_library()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(Refused, match=r"needs SQLite 3\.34 or newer, and this Python uses 3\.31\.1"):
        check_library()
