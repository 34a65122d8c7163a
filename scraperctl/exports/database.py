"""What the SQLite and PostgreSQL writers share: names in SQL, adding columns, and replacing or upserting rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, Literal, NamedTuple

from scraperctl.display.terminal import warn
from scraperctl.exports.column_types import EXACT_IN_A_DOUBLE, ValueKind, misfit_error
from scraperctl.exports.columns import Rows
from scraperctl.exports.plan import WriteMark
from scraperd.model.text import format_count

LOCK_SECONDS = 60  # how long a load waits for another program that holds the table
# A database that has these is scraperd's own store. That has a table `results` too, which a load would destroy.
STORE_TABLES = ("task_options", "pending", "migrations")
MARKS_TABLE = "scraperctl_deliveries"
MARKS_COLUMNS = "(output text PRIMARY KEY, token text)"

# How an existing column stores a number: as a double, in some other numeric type, or without converting anything.
Storage = Literal["double", "numeric", "other"]

_STAGING = "scraperctl_rows"
_CHANGES_AS_A_NUMBER = re.compile(r"\s*[-+]?(?:0[0-9]+|[0-9]{16,})\s*")


class DatabaseColumn(NamedTuple):
    """A column that the export writes, as the database is to see it."""

    name: str
    sql_type: str  # for a table that lacks the column
    kinds: set[ValueKind]

    @property
    def definition(self) -> str:
        return f"{quoted(self.name)} {self.sql_type}"


class LoadTransaction(NamedTuple):
    """An open transaction on SQLite or PostgreSQL, with the operations and SQL in which the two differ."""

    execute: Callable[[str], Any]  # returns a cursor
    insert: Callable[[str, Sequence[str], Iterable[Rows]], None]  # takes a table and its columns, both as SQL
    rows_differ: str  # the condition that two lists of values, {0} and {1}, are not the same
    prepare_join: str  # the statement that makes joining the table {0} by its column {1} fast


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def distinct_names(names: Sequence[str], fold: Callable[[str], str], max_bytes: int | None = None) -> list[str]:
    """Returns names that the database allows and tells apart, and warns of any that differ from the given ones.

    `fold` gives the form in which the database compares names. Neither database allows a NUL.
    """

    def cut(name: str, suffix: str = "") -> str:
        bytes_left = None if max_bytes is None else max_bytes - len(suffix)
        return name.replace("\0", " ").encode(errors="replace")[:bytes_left].decode(errors="ignore") + suffix

    reserved = {fold(cut(name)) for name in names}
    chosen: dict[str, str] = {}
    for name in names:
        free = cut(name) or "_"
        if fold(free) in chosen:
            free = next(it for number in count(2) if fold(it := cut(name, f"_{number}")) not in reserved)
            reserved.add(fold(free))
        chosen[fold(free)] = free
    if renamed := [f"{old} is {new}" for old, new in zip(names, chosen.values(), strict=True) if old != new]:
        warn(f"the database cannot hold or tell apart some names, so the column {', and '.join(renamed)}.")
    return list(chosen.values())


def load(
    connection: LoadTransaction,
    table: str,
    existing: Mapping[str, Storage] | None,
    columns: Sequence[DatabaseColumn],
    groups: Iterable[Rows],
    key: int | None,
    *,
    replaces_rows: bool,
) -> None:
    """Puts the rows into a table. If `key` is the index of a column, they are merged with its old rows by that.

    `table` is SQL. `existing` is None if there is no such table, and otherwise has those of `columns` that it has.
    """
    if existing is None:
        connection.execute(f"CREATE TABLE {table} ({', '.join(column.definition for column in columns)})")
    else:
        for column in columns:
            if column.name not in existing:
                connection.execute(f"ALTER TABLE {table} ADD COLUMN {column.definition}")
        groups = _refusing_lossy_values(groups, columns, existing)
    names = [quoted(column.name) for column in columns]
    if replaces_rows:
        connection.execute(f"DELETE FROM {table}")
    if key is None:
        connection.insert(table, names, groups)
    else:
        _upsert(connection, table, names, _with_keys_only(groups, key, columns[key].name), key)


def leave_mark(execute: Callable[[str], Any], marks_table: str, mark: WriteMark) -> None:
    execute(
        f"INSERT INTO {marks_table} VALUES ('{mark.output}', '{mark.token}') "
        "ON CONFLICT (output) DO UPDATE SET token = excluded.token"
    )


def _refusing_lossy_values(
    groups: Iterable[Rows], columns: Sequence[DatabaseColumn], existing: Mapping[str, Storage]
) -> Iterator[Rows]:
    """Raises BadInput for a value that an existing numeric column would silently change, such as the text 007."""
    at_risk = [
        (at, column.name, storage)
        for at, column in enumerate(columns)
        if (storage := existing.get(column.name, "other")) != "other" and column.kinds & {"text", "long", "huge"}
    ]
    for rows in groups:
        for at, name, storage in at_risk:
            for value in (row[at] for row in rows):
                if (isinstance(value, str) and _CHANGES_AS_A_NUMBER.fullmatch(value)) or (
                    type(value) is int and storage == "double" and value not in EXACT_IN_A_DOUBLE
                ):
                    reason = "would lose digits in the table's numeric column. Change that column's type to text"
                    raise misfit_error(name, value, reason)
        yield rows


def _with_keys_only(groups: Iterable[Rows], key: int, key_name: str) -> Iterator[Rows]:
    """Yields the rows that have a key, each with its position added.

    A row without a key matches nothing, so every load would insert it again.
    """
    positions, left_out = count(), 0
    for rows in groups:
        left_out += sum(row[key] in (None, "") and row[-1] is not False for row in rows)
        yield [[*row[:-1], row[-1] is not False, next(positions)] for row in rows if row[key] not in (None, "")]
    if left_out:
        warn(f"--upsert left out {format_count(left_out, 'row')} with no {key_name}.")


def _upsert(connection: LoadTransaction, table: str, names: Sequence[str], groups: Iterable[Rows], key: int) -> None:
    """Merges the rows into the table through a temporary one, so that the table needs no unique index.

    The row of a failed page is inserted if its key is new, and updates nothing. Of rows that share a key, the last good
    one is taken.
    """
    execute = connection.execute
    staged = [f"c{at}" for at in range(len(names))]
    aliases = ", ".join(f"{name} AS {alias}" for name, alias in zip(names, staged, strict=True))
    execute(f"CREATE TEMP TABLE {_STAGING} AS SELECT {aliases}, TRUE AS ok, 0 AS place FROM {table} LIMIT 0")
    connection.insert(_STAGING, [*staged, "ok", "place"], groups)
    execute(connection.prepare_join.format(_STAGING, staged[key]))
    _remove_repeated_keys(execute, staged[key])
    old_values, new_values = ", ".join(f"t.{it}" for it in names), ", ".join(f"s.{it}" for it in staged)
    same_key = f"t.{names[key]} = s.{staged[key]}"
    if updates := [f"{name} = s.{staged[at]}" for at, name in enumerate(names) if at != key]:
        execute(
            f"UPDATE {table} AS t SET {', '.join(updates)} FROM {_STAGING} AS s "
            f"WHERE {same_key} AND s.ok AND {connection.rows_differ.format(old_values, new_values)}"
        )
    execute(
        f"INSERT INTO {table} ({', '.join(names)}) SELECT {new_values} "
        f"FROM {_STAGING} AS s LEFT JOIN {table} AS t ON {same_key} WHERE t.{names[key]} IS NULL ORDER BY s.place"
    )


def _remove_repeated_keys(execute: Callable[[str], Any], key: str) -> None:
    """Leaves one staged row for each key: the last good one, or else the last failed one."""
    repeats = f"SELECT count(*) - count(DISTINCT {key}) FROM {_STAGING}"
    if not execute(repeats).fetchone()[0]:
        return
    if good_repeats := execute(f"{repeats} WHERE ok").fetchone()[0]:
        warn(f"the key of {format_count(good_repeats, 'row')} came again in a later row, which --upsert took instead.")
    ranking = f"row_number() OVER (PARTITION BY {key} ORDER BY ok DESC, place DESC)"
    ranked = f"SELECT place, {ranking} AS ranking FROM {_STAGING}"
    execute(f"DELETE FROM {_STAGING} WHERE place IN (SELECT place FROM ({ranked}) AS ranked WHERE ranking > 1)")
