"""Cuts a list into the frames that carry it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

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
    batch: list[str | tuple[str, str]] = []
    chars = 0
    for row in rows(options) if callable(rows) else rows:
        if isinstance(row, str):
            batch.append(row)
            chars += len(row)
        else:
            columns = encode(row[1])
            batch.append((row[0], columns))
            chars += len(row[0]) + len(columns)
        if len(batch) >= _FRAME_ROWS or chars >= _FRAME_CHARS:
            yield {"rows": batch}
            batch, chars = [], 0
    if batch:
        yield {"rows": batch}
    yield {"end": True}
