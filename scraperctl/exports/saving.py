"""--save-to DIR: each kept file under a folder, and its path in its result."""

import errno
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from scraperctl.display.terminal import warn
from scraperctl.exports.columns import Batches
from scraperctl.exports.file_names import file_path, flat_name
from scraperctl.exports.output import explained, write_within
from scraperctl.exports.temporary import temporary_database
from scraperd.model.units import counted
from scraperd.protocol.views import PageView

_IN_THE_WAY = (errno.ENOTDIR, errno.ELOOP, errno.EISDIR)
_USES = "CREATE TABLE uses (path TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID"
_USE = "INSERT INTO uses VALUES (?, 1) ON CONFLICT (path) DO UPDATE SET count = count + 1"


def with_files_saved(batches: Batches, pages: Iterator[PageView], options: Mapping[str, Any], folder: str) -> Batches:
    """The results, each with its `file`. Both they and the pages come in order of `n`."""
    with explained(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    displaced = 0
    page = next(pages, None)
    with temporary_database(_USES) as database:
        for batch in batches:
            for result in batch:
                while page and page["n"] < result["n"]:
                    page = next(pages, None)
                result["file"] = None
                if page and page["n"] == result["n"] and _is_the_file(page):
                    path = _unused_path(database, result, _posted(result, options))
                    saved = _save(folder, path, page["body"])
                    displaced += saved != path
                    result["file"] = "/".join(saved)
            yield batch
    if displaced:
        files = counted(displaced, "file")
        warn(f"a symbolic link or another entry was in the way of {files}, saved at the top of {folder} instead.")


def _is_the_file(page: PageView) -> bool:
    """An error's page must not take the place of the file from the run before."""
    return 200 <= page["status"] < 300 or page["status"] == 304


def _posted(result: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    """What the request's body was made of, if it had one."""
    body = options.get("form") or options.get("json_body")
    return json.dumps([body, result.get("input")], sort_keys=True) if body and not result.get("depth") else ""


def _unused_path(database: sqlite3.Connection, result: Mapping[str, Any], posted: str) -> list[str]:
    """Requests that a result does not tell apart, as when a cursor is in the body, are numbered in their order."""
    path = file_path(result["url"], result["content_type"], posted)
    key = ["/".join(path)]
    database.execute(_USE, key)
    [uses] = database.execute("SELECT count FROM uses WHERE path = ?", key).fetchone()
    return path if uses == 1 else file_path(result["url"], result["content_type"], f"{posted} {uses}")


def _save(folder: str, path: list[str], body: bytes) -> list[str]:
    """Returns the path that the file got."""
    with explained(str(Path(folder, *path))):
        try:
            _write_below(folder, path, body)
        except OSError as error:
            if error.errno not in _IN_THE_WAY:
                raise
            path = [flat_name(path)]
            _write_below(folder, path, body)
    return path


def _write_below(top: str, path: Sequence[str], body: bytes) -> None:
    """Follows no symbolic link below `top`."""
    with ExitStack() as stack:
        stack.callback(os.close, folder := os.open(top, os.O_PATH | os.O_DIRECTORY))
        for name in path[:-1]:
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=folder)
            stack.callback(os.close, folder := os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder))
        write_within(folder, path[-1], body)
