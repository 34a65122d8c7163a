"""Gives columns their types: converts values for --type, and finds which kinds of value each column holds."""

import math
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import IO, Any, Literal

from scraperctl.exports.columns import Column, Rows, Table, cell_text
from scraperctl.exports.files import temporary_space_error
from scraperctl.exports.specs import PLAIN_NUMBER, ColumnType
from scraperd.model.errors import BadInput
from scraperd.model.text import printable

# A double holds an "integer" exactly, 64 bits hold a "long" one, and a "huge" one fits neither.
ValueKind = Literal["boolean", "integer", "long", "huge", "float", "text", "json"]
EXACT_IN_A_DOUBLE = range(-(2**53), 2**53 + 1)
FITS_64_BITS = range(-(2**63), 2**63)

_GROUP_BYTES = 4 << 20
_KINDS: dict[type, ValueKind] = {bool: "boolean", float: "float", str: "text", list: "json", dict: "json"}
# A column of such a type counts as holding this kind of value, even on a night when it has none.
_KIND_OF_TYPE: dict[ColumnType | None, ValueKind] = {
    "number": "float",
    "integer": "long",
    "boolean": "boolean",
    "json": "json",
}
_TRUTH = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}


def converted(columns: Sequence[Column], batches: Iterable[Rows]) -> Iterator[Rows]:
    """Converts the values of each column whose type is forced. Raises BadInput for a value that does not fit."""
    forced = [(at, column, _CONVERTERS[column.type]) for at, column in enumerate(columns) if column.is_forced]
    for rows in batches:
        for at, column, convert in forced:
            for row in rows:
                try:
                    row[at] = None if row[at] is None else convert(row[at])
                except ValueError as error:
                    raise misfit_error(column.header, row[at], str(error)) from None
        yield rows


def misfit_error(header: str, value: Any, reason: str) -> BadInput:
    shown = cell_text(value)
    shown = shown if len(shown) <= 80 else shown[:79] + "…"
    return BadInput(printable(f'the column {header} has the value "{shown}", which {reason}'))


def _as_decimal(value: Any, expected: str) -> Decimal | None:
    """Reads a number, or text in the plain form of one. Blank text is null. "1,234" is ambiguous, so it is refused."""
    text = cell_text(value).strip()
    if text and not re.fullmatch(PLAIN_NUMBER, text):
        hint = ". The step `>> number` reads text such as a price" if isinstance(value, str) else ""
        raise ValueError(f"is not {expected}{hint}")
    return Decimal(text) if text else None


def _as_number(value: Any) -> int | float | None:
    if type(value) is float or (type(value) is int and value in EXACT_IN_A_DOUBLE):
        return value
    if (number := _as_decimal(value, "a number")) is None:
        return None
    is_whole = number.as_tuple().exponent == 0
    if (is_whole and abs(number) > 2**53) or not math.isfinite(number):
        raise ValueError("has more digits than the type number holds. Give the column --type integer or text")
    return int(number) if is_whole else float(number)


def _as_integer(value: Any) -> int | None:
    if type(value) is int and value in FITS_64_BITS:
        return value
    if (number := _as_decimal(value, "an integer")) is None:
        return None
    if not FITS_64_BITS.start <= number < FITS_64_BITS.stop:
        raise ValueError("is too large for the type integer. Give the column --type text")
    if number != int(number):
        raise ValueError("is not an integer")
    return int(number)


def _as_boolean(value: Any) -> bool | None:
    text = cell_text(value).strip().lower()
    if text and text not in _TRUTH:
        raise ValueError("is not true, false, yes, no, 1 or 0")
    return _TRUTH.get(text)


_CONVERTERS: dict[ColumnType | None, Callable[[Any], Any]] = {
    "text": cell_text,
    "number": _as_number,
    "integer": _as_integer,
    "boolean": _as_boolean,
}


@contextmanager
def spooled(table: Table) -> Iterator[tuple[list[set[ValueKind]], Iterator[Rows]]]:
    """Writes all rows to a temporary file, because a column's type may be known only after its last value.

    It gives the kinds of value in each column, and the rows again, in groups of a few megabytes. The kinds are an empty
    set for a column that has neither a value nor a type. A database is opened only after this, so it is never locked
    while the rows are still being read.
    """
    found: list[set[ValueKind]] = [set() for _ in table.columns]
    with tempfile.TemporaryFile() as file:
        for rows in filter(None, table.batches):
            for kinds, values in zip(found, zip(*rows, strict=True), strict=False):
                kinds |= _kinds_of(values)
            try:
                pickle.dump(rows, file)
                file.flush()
            except OSError as error:
                raise temporary_space_error(error) from None
        for kinds, column in zip(found, table.columns, strict=True):
            if column.type in _KIND_OF_TYPE or (column.type and not kinds):
                kinds.add(_KIND_OF_TYPE.get(column.type, "text"))
        yield found, _groups(file)


def _kinds_of(values: Sequence[Any]) -> set[ValueKind]:
    types = set(map(type, values))
    kinds = {_KINDS[it] for it in types if it in _KINDS}
    if int in types:
        integers = [value for value in values if type(value) is int]
        for extreme in (min(integers), max(integers)):
            kinds.add("integer" if extreme in EXACT_IN_A_DOUBLE else "long" if extreme in FITS_64_BITS else "huge")
    return kinds


def _groups(file: IO[bytes]) -> Iterator[Rows]:
    size = file.tell()
    file.seek(0)
    while file.tell() < size:
        end = min(size, file.tell() + _GROUP_BYTES)
        rows: Rows = []
        while file.tell() < end:
            rows += pickle.load(file)
        yield rows
        rows.clear()  # otherwise the caller would hold this group while the next is loaded
