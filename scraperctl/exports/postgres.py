"""Writes rows into one table of a PostgreSQL database, with COPY and in one transaction."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict

from scraperctl.display.terminal import warn
from scraperctl.exports.column_types import ValueKind, spooled
from scraperctl.exports.columns import Column, Rows, Table, cell_text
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
from scraperctl.exports.plan import Export, WriteMark
from scraperd.model.errors import BadInput
from scraperd.model.secrets import hide_in_message
from scraperd.model.text import HIDDEN, printable

_MAX_NAME_BYTES = 63
_PARTIAL = ".partial"
_OUR_COMMENT = "Written by scraperctl."
_DEFAULT_PARAMETERS: dict[str, Any] = {
    "application_name": "scraperctl",
    "connect_timeout": "15",
    "keepalives_idle": "30",  # a server that vanishes must not leave the export waiting for hours
    "keepalives_interval": "10",
    "target_session_attrs": "read-write",
}
_NUL_IN_JSON = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")
_STORAGE: dict[str, Storage] = {
    **dict.fromkeys(("float4", "float8"), "double"),
    **dict.fromkeys(("int2", "int4", "int8", "numeric"), "numeric"),
}
# The types that an export gives to columns, as `format_type` spells them. Any other type is the user's choice.
_OUR_TYPES = ("text", "double precision", "numeric", "bigint", "boolean", "jsonb", "timestamp with time zone")
_SCHEMA_OF = "SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass(%s)"
_ROWS_DIFFER = "ROW({0})::record *<> ROW({1})::record"  # it compares stored bytes, so it works for json and NULL too
_Database = psycopg.Connection[tuple[Any, ...]]


class _Target(NamedTuple):
    """The table that an export writes."""

    sql: str  # its quoted name, with its schema
    marks_sql: str  # the same for the table of marks beside it
    oid: int | None  # None if it does not exist
    is_ours: bool = False  # an export created it


def write(export: Export, table: Table) -> None:
    with spooled(table) as (kinds, groups), _transaction(export) as database:
        names = distinct_names(table.names, str, _MAX_NAME_BYTES)
        columns = list(map(DatabaseColumn, names, map(_sql_type, table.columns, kinds), kinds))
        target, existing = _lock_target(database, export), None
        if target.oid is not None and export.destination.is_partial:
            database.execute(f"DROP TABLE {target.sql}")
        elif target.oid is not None:
            if target.is_ours and export.replaces_rows:
                _apply_fixed_types(database, export, target, zip(table.columns, columns, strict=True))
            query = "SELECT attname, typname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = %s"
            existing = {name: _STORAGE.get(it, "other") for name, it in database.execute(query, [target.oid])}
        connection = LoadTransaction(database.execute, partial(_copy, database), _ROWS_DIFFER, "ANALYZE {0} ({1})")
        rows = _as_copy_values(groups, kinds)
        load(connection, target.sql, existing, columns, rows, table.key, replaces_rows=export.replaces_rows)
        if existing is None:
            database.execute(f"COMMENT ON TABLE {target.sql} IS '{_OUR_COMMENT}'")
        if export.mark:
            # The user may have rights to the one table only, and another job may be creating the table of marks.
            with suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.UniqueViolation), database.transaction():
                if _oid(database, target.marks_sql) is None:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {target.marks_sql} {MARKS_COLUMNS}")
                leave_mark(database.execute, target.marks_sql, export.mark)


def has_mark(export: Export, mark: WriteMark) -> bool:
    with _transaction(export) as database, suppress(psycopg.errors.InsufficientPrivilege), database.transaction():
        marks = _lock_target(database, export).marks_sql  # The lock waits for a commit that is still under way.
        query = f"SELECT 1 FROM {marks.replace('%', '%%')} WHERE output = %s AND token = %s"
        return bool(_oid(database, marks) and _value(database, query, *mark))
    return False


def check(export: Export) -> None:
    """Raises BadInput if the server cannot be reached, or the table cannot be created or written."""
    with _transaction(export) as database, database.transaction(force_rollback=True):
        target = _lock_target(database, export)
        if target.oid is None:
            database.execute(f"CREATE TABLE {target.sql} ()")
            return
        for right in ("INSERT", "DELETE" if export.request.upsert is None else "UPDATE"):
            if not _value(database, "SELECT has_table_privilege(%s::oid, %s)", target.oid, right):
                raise _refusal(export, f"the user lacks the {right} privilege")


def remove_partial(export: Export) -> None:
    with _transaction(export) as database:
        if (target := _lock_target(database, export)).oid is not None:
            database.execute(f"DROP TABLE {target.sql}")


@contextmanager
def _transaction(export: Export) -> Iterator[_Database]:
    """Connects, and commits if the block has no error. An error becomes a BadInput that holds no password."""
    try:
        given: dict[str, Any] = conninfo_to_dict(export.destination.address)
    except (psycopg.Error, ValueError):  # the message may quote the password
        raise _refusal(export, "the URL has an unknown parameter, or a % that is not written as %25") from None
    parameters: dict[str, Any] = _DEFAULT_PARAMETERS | given | {"client_encoding": "UTF8"}
    try:
        with psycopg.connect(**parameters) as database:
            database.execute(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
            yield database
    except (psycopg.Error, UnicodeError) as error:
        cause = hide_in_message(export.destination.secrets, " ".join(str(error).split()))
        for secret in filter(None, (given.get("password"), given.get("sslpassword"))):
            cause = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, cause)
        raise _refusal(export, cause[:500]) from None


def _lock_target(database: _Database, export: Export) -> _Target:
    """Finds the table, and waits for any other export to it. Raises BadInput if writing it would harm other data."""
    schema, _, name = export.table_name.partition(".")
    if not name or not _value(database, "SELECT 1 FROM pg_namespace WHERE nspname = %s", schema):
        name = export.table_name
        schema = _value(database, _SCHEMA_OF, quoted(name)) or _value(database, "SELECT current_schema()") or "public"
    if len(name.encode()) > _MAX_NAME_BYTES - len(_PARTIAL):
        raise _refusal(export, f"a table's name may have {_MAX_NAME_BYTES - len(_PARTIAL)} bytes")
    sql = f"{quoted(schema)}.{quoted(name + _PARTIAL * export.destination.is_partial)}"
    marks_sql = f"{quoted(schema)}.{MARKS_TABLE}"
    database.execute("SELECT pg_advisory_xact_lock(hashtext('scraperctl'), hashtext(%s))", [sql])
    if (oid := _oid(database, sql)) is None:
        return _Target(sql, marks_sql, None)
    is_ours = _value(database, "SELECT obj_description(%s::oid, 'pg_class')", oid) == _OUR_COMMENT
    if not is_ours and all(_oid(database, f"{quoted(schema)}.{it}") for it in STORE_TABLES):
        raise _refusal(export, "this is scraperd's own store. Use another database, or a new name for --db-table")
    if not is_ours and export.destination.is_partial:
        raise _refusal(export, "scraperctl did not create that table")
    cascading = (
        "SELECT conrelid::regclass::text FROM pg_constraint WHERE confrelid = %s AND confdeltype IN ('c','n','d')"
    )
    if export.replaces_rows and (other := _value(database, cascading, oid)):
        raise _refusal(export, f"replacing its rows would change the table {other}, which refers to it. Use --upsert")
    return _Target(sql, marks_sql, oid, is_ours)


def _apply_fixed_types(
    database: _Database, export: Export, target: _Target, columns: Iterable[tuple[Column, DatabaseColumn]]
) -> None:
    """Gives existing columns the types that --type or their specs fix. It deletes the rows, which are to be replaced.

    PostgreSQL may refuse, as for a column that a view uses. That is an error only if --type asked for the type.
    """
    query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s"
    types: dict[str, str] = dict(database.execute(query, [target.oid]).fetchall())
    for column, (name, wanted, _) in columns:
        present = types.get(name, wanted)
        if present == wanted or not (column.is_forced or (column.type and present in _OUR_TYPES)):
            continue
        try:
            with database.transaction():
                database.execute(f"DELETE FROM {target.sql}")
                database.execute(f"ALTER TABLE {target.sql} ALTER COLUMN {quoted(name)} TYPE {wanted} USING NULL")
        except (psycopg.NotSupportedError, psycopg.ProgrammingError) as error:
            reason = f"the column {name} cannot take the type {wanted}: {error.diag.message_primary}"
            if column.is_forced:
                raise _refusal(export, reason) from None
            warn(printable(f"{reason}. It stays {present}."))


def _oid(database: _Database, table: str) -> int | None:
    oid: int | None = _value(database, "SELECT to_regclass(%s)::oid", table)
    return oid


def _value(database: _Database, query: str, *parameters: object) -> Any:
    """Returns the first value that the query gives, or None."""
    return (database.execute(query, parameters).fetchone() or [None])[0]


def _refusal(export: Export, reason: str) -> BadInput:
    return BadInput(printable(f"cannot write {export.destination_name}: {reason}"))


def _sql_type(column: Column, kinds: set[ValueKind]) -> str:
    if column.type in ("integer", "time"):
        return "bigint" if column.type == "integer" else "timestamp with time zone"
    if "float" in kinds and kinds <= {"integer", "float"}:
        return "double precision"
    if kinds and kinds <= {"integer", "long", "huge", "float"}:
        return "numeric"  # it is exact, and still takes a fraction on a later night
    return "boolean" if kinds == {"boolean"} else "jsonb" if kinds == {"json"} else "text"


def _as_copy_values(groups: Iterable[Rows], kinds: Sequence[set[ValueKind]]) -> Iterator[Rows]:
    """Turns lists, objects and booleans into their JSON text, and replaces NUL, which PostgreSQL cannot store."""
    places = [at for at, it in enumerate(kinds) if it & {"text", "json", "boolean"}]
    has_nul = False
    for rows in groups:
        for row in rows:
            for at in places:
                value = row[at]
                if type(value) is str:
                    if "\0" in value:
                        row[at], has_nul = value.replace("\0", "\ufffd"), True
                elif type(value) in (list, dict, bool):
                    row[at] = cell_text(value)
                    if "\\u0000" in row[at]:
                        row[at], replaced = _NUL_IN_JSON.subn("\\1\ufffd", row[at])
                        has_nul |= replaced > 0
        yield rows
    if has_nul:
        warn("PostgreSQL cannot store the character NUL, so it was replaced by U+FFFD.")


def _copy(database: _Database, table: str, names: Sequence[str], groups: Iterable[Rows]) -> None:
    with database.cursor().copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy:
        for rows in groups:
            for row in rows:
                copy.write_row(row)
