"""Splits a list of URLs into the frames in which the client uploads it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from scraperd.model.errors import BadInput
from scraperd.model.limits import batches

Row = str | tuple[str, dict[str, Any]]  # a URL, or a URL and the other columns of its row
ListReader = Callable[[dict[str, Any]], Iterable[Row]]  # a function that gets the task's options, and reads the list
Rows = Iterable[Row] | ListReader

_FRAME_ROWS = 1000
_FRAME_CHARS = 512 * 1024  # even with the longest row added, a frame stays within the daemon's limit


def list_frames(rows: Rows, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the rows in `rows` frames of bounded size, followed by an `end` frame.

    If `rows` is a function, it is called with the task's options. A row's extra columns are sent as JSON text.
    """
    import json  # imported here so that `scraperctl list` starts faster

    if isinstance(rows, str):
        raise BadInput("expected a list of URLs, not one text")
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
    given = rows(options) if callable(rows) else rows
    encoded = (row if isinstance(row, str) else (row[0], encode(row[1])) for row in given)
    for batch in batches(encoded, _row_length, _FRAME_ROWS, _FRAME_CHARS):
        yield {"rows": batch}
    yield {"end": True}


def _row_length(row: str | tuple[str, str]) -> int:
    return len(row) if isinstance(row, str) else len(row[0]) + len(row[1])
