"""Cuts a list into the frames that carry it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from scraperd.model.batches import batches
from scraperd.model.errors import BadInput

Row = str | tuple[str, dict[str, Any]]  # a URL, or a URL and the other columns of its row
Rows = Iterable[Row] | Callable[[dict[str, Any]], Iterable[Row]]  # the function gets the task's options

_FRAME_ROWS = 1000
_FRAME_CHARS = 512 * 1024  # with the longest row on top, still within the daemon's limit for a frame


def list_frames(rows: Rows, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    import json  # not needed by the commands that must start fastest

    if isinstance(rows, str):
        raise BadInput("expected a list of URLs, not one text")
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
    given = rows(options) if callable(rows) else rows
    encoded = (row if isinstance(row, str) else (row[0], encode(row[1])) for row in given)
    for batch in batches(encoded, _chars, _FRAME_ROWS, _FRAME_CHARS):
        yield {"rows": batch}
    yield {"end": True}


def _chars(row: str | tuple[str, str]) -> int:
    return len(row) if isinstance(row, str) else len(row[0]) + len(row[1])
