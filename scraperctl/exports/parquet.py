"""Writes rows as a Parquet file, in which each column has one type.

Programs read a folder of nightly files with the first file's types, and DuckDB then rounds 11.25 to fit a column of
integers. So numbers are doubles unless the column's type says that they are integers.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as arrow  # type: ignore[import-untyped]
from pyarrow.parquet import ParquetWriter  # type: ignore[import-untyped]

from scraperctl.display.terminal import warn
from scraperctl.exports.column_types import ValueKind, converted, spooled
from scraperctl.exports.columns import Table, cell_text
from scraperctl.exports.files import write_via_temporary_file
from scraperctl.exports.plan import Export


def write(export: Export, table: Table) -> None:
    if not export.destination.is_partial:  # a value that no double holds is an error, and does not change the type
        numbers = [column._replace(is_forced=column.type == "number") for column in table.columns]
        table = table._replace(batches=converted(numbers, table.batches))
    write_via_temporary_file(export.destination.open(), lambda path: _build(path, table))


def _build(path: Path, table: Table) -> None:
    with spooled(table) as (kinds, groups):
        schema = arrow.schema(zip(table.names, map(_type, kinds), strict=True))
        with ParquetWriter(path, schema) as writer:
            for rows in groups:
                arrays = list(map(_array, zip(*rows, strict=True), kinds))
                writer.write_batch(arrow.record_batch(arrays, schema=schema))
    columns = zip(table.names, kinds, strict=True)
    if mixed := [name for name, it in columns if _type(it) == arrow.string() and it - {"text", "json"}]:
        warn(f"these columns are text, since no other Parquet type holds all of their values: {', '.join(mixed)}.")


def _type(kinds: set[ValueKind]) -> Any:
    if kinds == {"boolean"}:
        return arrow.bool_()
    if kinds and kinds <= {"integer", "float"}:
        return arrow.float64()
    if kinds and kinds <= {"integer", "long"}:
        return arrow.int64()
    return arrow.string()


def _array(values: Sequence[Any], kinds: set[ValueKind]) -> Any:
    if _type(kinds) == arrow.string() and kinds != {"text"}:
        values = [None if value is None else cell_text(value) for value in values]
    return arrow.array(values, _type(kinds))
