"""Writes rows into one table of an SQLite database, in one transaction.

An existing database is changed through SQLite, and never replaced as a file. So its other tables stay, and a program
that has it open sees the new rows.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from scraperctl.exports.column_types import FITS_64_BITS, ValueKind, spooled
from scraperctl.exports.columns import Rows, Table, cell_text
from scraperctl.exports.database import (
    LOCK_SECONDS,
    MARKS_COLUMNS,
    MARKS_TABLE,
    STORE_TABLES,
    DatabaseColumn,
    LoadTransaction,
    Storage,
    distinct_names,
    leave_mark,
    load,
    quoted,
)
from scraperctl.exports.files import write_via_temporary_file
from scraperctl.exports.plan import Export, WriteMark
from scraperd.model.errors import BadInput
from scraperd.model.text import printable


def write(export: Export, table: Table) -> None:
    with spooled(table) as (kinds, groups):
        columns = list(map(DatabaseColumn, distinct_names(table.names, _folded), map(_sql_type, kinds), kinds))
        write_into = partial(_write_into, export, columns, _bindable(groups, kinds), table.key)
        if export.writes_in_place:
            write_into(Path(export.destination.path))
        else:
            write_via_temporary_file(export.destination.open(), write_into)


def check(export: Export) -> None:
    """Raises BadInput if the table's name is not allowed, or the file exists and is not a database that may be used."""
    if _folded(export.table_name).startswith("sqlite_"):
        raise BadInput("SQLite reserves the names that start with sqlite_; give --db-table another")
    if (path := Path(export.destination.path)).exists():
        with _connected(export, path) as database:
            _stored_definition(database, export)


def has_mark(export: Export, mark: WriteMark) -> bool:
    if not (path := Path(export.destination.path)).is_file():
        return False
    with _connected(export, path) as database:
        has_marks = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [MARKS_TABLE]).fetchone()
        query = f"SELECT 1 FROM {MARKS_TABLE} WHERE output = ? AND token = ?"
        return bool(has_marks and database.execute(query, mark).fetchone())


def remove_partial(export: Export) -> None:
    """Drops the table from FILE.partial, and deletes that file unless another export's table is still in it."""
    if (path := Path(export.destination.path)).is_file():
        with _connected(export, path) as database:
            database.execute(f"DROP TABLE IF EXISTS {quoted(export.table_name)}")
            is_empty = database.execute("SELECT 1 FROM sqlite_master").fetchone() is None
        if is_empty:
            path.unlink()


def _write_into(
    export: Export, columns: Sequence[DatabaseColumn], groups: Iterable[Rows], key: int | None, path: Path
) -> None:
    table = f"main.{quoted(export.table_name)}"
    with _connected(export, path) as database:
        database.execute("BEGIN IMMEDIATE")
        existing = None
        if (definition := _stored_definition(database, export)) is not None:
            types = dict(database.execute("SELECT name, type FROM pragma_table_info(?)", [export.table_name]))
            if export.replaces_rows and _is_unaltered(database, export.table_name, definition, types):
                database.execute(f"DROP TABLE {table}")  # so that it has exactly this export's columns and types
            else:
                storage = {_folded(name): _storage(sql_type) for name, sql_type in types.items()}
                existing = {it.name: storage[_folded(it.name)] for it in columns if _folded(it.name) in storage}
        connection = LoadTransaction(
            database.execute, partial(_insert, database), "({0}) IS NOT ({1})", "CREATE INDEX {0}_key ON {0} ({1})"
        )
        load(connection, table, existing, columns, groups, key, replaces_rows=export.replaces_rows)
        if export.mark:
            database.execute(f"CREATE TABLE IF NOT EXISTS {MARKS_TABLE} {MARKS_COLUMNS}")
            leave_mark(database.execute, MARKS_TABLE, export.mark)
        database.execute("COMMIT")


@contextmanager
def _connected(export: Export, path: Path) -> Iterator[sqlite3.Connection]:
    """Opens the database, and explains its errors. Whatever the block has not committed is rolled back."""
    try:
        # The path is made absolute so that no name, such as :memory:, has a special meaning.
        with closing(sqlite3.connect(path.absolute(), timeout=LOCK_SECONDS, isolation_level=None)) as database:
            yield database
    except sqlite3.Error as error:
        raise BadInput(printable(f"cannot write {export.destination_name}: {error}")) from None


def _stored_definition(database: sqlite3.Connection, export: Export) -> str | None:
    """Returns the SQL that created the table, or None if there is none. Raises BadInput if it may not be written."""
    rows = database.execute("SELECT name, type, sql FROM sqlite_master WHERE type != 'trigger'")
    objects = {_folded(name): (kind, sql) for name, kind, sql in rows}
    kind, definition = objects.get(_folded(export.table_name), ("table", None))
    if all(name in objects for name in STORE_TABLES):
        raise BadInput(printable(f"{export.destination.name} is scraperd's own store; export to another file"))
    if kind != "table":
        raise BadInput(printable(f"cannot write {export.destination_name}: that is the name of an SQLite {kind}"))
    return None if definition is None else str(definition)


def _is_unaltered(database: sqlite3.Connection, name: str, definition: str, types: dict[str, str]) -> bool:
    """Returns whether the table is as an export creates one, with no constraint, index or trigger of the user's."""
    columns = ", ".join(f"{quoted(column)} {sql_type}" for column, sql_type in types.items())
    [parts] = database.execute(
        "SELECT count(*) FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE", [name]
    ).fetchone()
    return parts == 1 and definition.endswith(f" ({columns})")


def _insert(database: sqlite3.Connection, table: str, names: Sequence[str], groups: Iterable[Rows]) -> None:
    statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    for rows in groups:
        database.executemany(statement, rows)


def _sql_type(kinds: set[ValueKind]) -> str:
    if not kinds:
        return ""
    if kinds <= {"boolean", "integer", "long"}:
        return "INTEGER"
    if kinds <= {"integer", "float"}:
        return "REAL"
    return "TEXT" if kinds <= {"text", "json"} else ""  # any declared type would convert some values, as "007" to 7


def _storage(sql_type: str) -> Storage:
    """Applies SQLite's rules of type affinity."""
    name = sql_type.upper()
    if "INT" not in name and re.search("CHAR|CLOB|TEXT|BLOB|^$|^ANY$", name):
        return "other"
    return "double" if "INT" not in name and re.search("REAL|FLOA|DOUB", name) else "numeric"


def _bindable(groups: Iterable[Rows], kinds: Sequence[set[ValueKind]]) -> Iterator[Rows]:
    """Turns lists, objects and integers beyond 64 bits into text, because SQLite has no type for them."""
    places = [at for at, it in enumerate(kinds) if it & {"json", "huge"}]
    for rows in groups:
        for row in rows:
            for at in places:
                value: Any = row[at]
                if type(value) in (list, dict) or (type(value) is int and value not in FITS_64_BITS):
                    row[at] = cell_text(value)
        yield rows


def _folded(name: str) -> str:
    """Returns a name as SQLite compares it, which ignores the case of ASCII letters only."""
    return name.encode().lower().decode()
