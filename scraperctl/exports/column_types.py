"""Finds which kinds of value each column holds, for the formats whose columns have types."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, Literal

from scraperctl.exports.columns import Rows

# A double holds an "integer" exactly, 64 bits hold a "long" one, and only text holds a "huge" one.
ValueKind = Literal["boolean", "integer", "long", "huge", "float", "text", "json"]
EXACT_IN_A_DOUBLE = range(-(2**53), 2**53 + 1)
FITS_64_BITS = range(-(2**63), 2**63)

_GROUP_BYTES = 4 << 20
_KINDS: dict[type, ValueKind] = {bool: "boolean", float: "float", str: "text", list: "json", dict: "json"}
# These columns keep their usual type even in a run where they have no value.
_USUAL_KINDS: dict[str, ValueKind] = {
    "ok": "boolean",
    "n": "integer",
    "status": "integer",
    "attempts": "integer",
    "elapsed_ms": "integer",
    "depth": "integer",
}


@contextmanager
def spooled(names: Sequence[str], batches: Iterable[Rows]) -> Iterator[tuple[list[set[ValueKind]], Iterator[Rows]]]:
    """Writes all rows to a temporary file, because a column's type is known only after its last value.

    It gives the kinds of value in each column, and the rows again, in groups of a few megabytes.
    """
    found: list[set[ValueKind]] = [set() for _ in names]
    with tempfile.TemporaryFile() as file:
        for rows in filter(None, batches):
            for kinds, values in zip(found, zip(*rows, strict=True), strict=True):
                kinds |= _kinds_of(values)
            pickle.dump(rows, file)
        yield (
            [kinds or {_USUAL_KINDS.get(name, "text")} for name, kinds in zip(names, found, strict=True)],
            _groups(file),
        )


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
