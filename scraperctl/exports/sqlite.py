"""Writes rows as the table `results` of a new SQLite database."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from scraperctl.display.terminal import warn
from scraperctl.exports.column_types import FITS_64_BITS, ValueKind, spooled
from scraperctl.exports.columns import Rows, Table, cell_text
from scraperctl.exports.files import write_via_temporary_file
from scraperctl.exports.request import Export


def write(export: Export, table: Table) -> None:
    write_via_temporary_file(export.destination.open(), lambda path: _build(path, table.names, table.batches))


def _build(path: Path, names: Sequence[str], batches: Iterable[Rows]) -> None:
    with spooled(names, batches) as (kinds, groups), closing(sqlite3.connect(path)) as database:
        columns = ", ".join(f"{_quoted(name)} {_type(it)}" for name, it in zip(_distinct(names), kinds, strict=True))
        database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE results ({columns})")
        insert = f"INSERT INTO results VALUES ({', '.join('?' * len(names))})"
        unbindable = [at for at, it in enumerate(kinds) if it & {"json", "huge"}]
        for rows in groups:
            for row in rows:
                for at in unbindable:
                    row[at] = _bindable(row[at])
            database.executemany(insert, rows)
        database.commit()


def _type(kinds: set[ValueKind]) -> str:
    if kinds <= {"boolean", "integer", "long"}:
        return "INTEGER"
    if kinds <= {"integer", "float"}:
        return "REAL"
    if kinds <= {"text", "json"}:
        return "TEXT"
    return ""  # any declared type would convert some of the values, as "007" to 7


def _bindable(value: Any) -> Any:
    is_huge = type(value) is int and value not in FITS_64_BITS
    return cell_text(value) if is_huge or isinstance(value, list | dict) else value


def _distinct(names: Sequence[str]) -> list[str]:
    """Renames columns whose names differ only in the case of ASCII letters, which SQLite ignores."""
    names = [name.replace("\0", " ") for name in names]
    reserved = set(map(_folded, names))
    given: dict[bytes, str] = {}
    renamed = []
    for name in names:
        free = name
        if _folded(name) in given:
            free = next(it for number in count(2) if _folded(it := f"{name}_{number}") not in reserved)
            reserved.add(_folded(free))
            renamed.append(f"{name} is {free}")
        given[_folded(free)] = free
    if renamed:
        warn(f"SQLite cannot tell names apart by their case, so the column {', and '.join(renamed)}.")
    return list(given.values())


def _folded(name: str) -> bytes:
    return name.encode().lower()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
