"""Writes rows as a Parquet file, in which each column has one type."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as arrow  # type: ignore[import-untyped]
from pyarrow.parquet import ParquetWriter  # type: ignore[import-untyped]

from scraperctl.display.terminal import warn
from scraperctl.exports.column_types import ValueKind, spooled
from scraperctl.exports.columns import Rows, Table, cell_text
from scraperctl.exports.files import write_via_temporary_file
from scraperctl.exports.request import Export


def write(export: Export, table: Table) -> None:
    write_via_temporary_file(export.destination.open(), lambda path: _build(path, table.names, table.batches))


def _build(path: Path, names: Sequence[str], batches: Iterable[Rows]) -> None:
    with spooled(names, batches) as (kinds, groups):
        schema = arrow.schema(zip(names, map(_type, kinds), strict=True))
        with ParquetWriter(path, schema) as writer:
            for rows in groups:
                arrays = list(map(_array, zip(*rows, strict=True), kinds))
                writer.write_batch(arrow.record_batch(arrays, schema=schema))
    mixed = [
        name for name, it in zip(names, kinds, strict=True) if _type(it) == arrow.string() and it - {"text", "json"}
    ]
    if mixed:
        warn(f"these columns are text, since no other Parquet type holds all of their values: {', '.join(mixed)}.")


def _type(kinds: set[ValueKind]) -> Any:
    if kinds == {"boolean"}:
        return arrow.bool_()
    if kinds <= {"integer", "long"}:
        return arrow.int64()
    if kinds <= {"integer", "float"}:
        return arrow.float64()
    return arrow.string()


def _array(values: Sequence[Any], kinds: set[ValueKind]) -> Any:
    if _type(kinds) == arrow.string() and kinds != {"text"}:
        values = [None if value is None else cell_text(value) for value in values]
    return arrow.array(values, _type(kinds))
