"""Implements --save-to: writes each kept file under a folder, and adds its path to its result."""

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
from scraperctl.exports.files import temporary_database, write_errors_explained, write_within
from scraperd.model.units import counted
from scraperd.protocol.views import PageView

_BLOCKED_PATH_ERRORS = (errno.ENOTDIR, errno.ELOOP, errno.EISDIR)
_USES = "CREATE TABLE uses (path TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID"
_USE = "INSERT INTO uses VALUES (?, 1) ON CONFLICT (path) DO UPDATE SET count = count + 1"


def with_files_saved(batches: Batches, pages: Iterator[PageView], options: Mapping[str, Any], folder: str) -> Batches:
    """Saves the pages, and yields the results with their `file`. The results and the pages come in order of `n`."""
    with write_errors_explained(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    displaced = 0
    page = next(pages, None)
    with temporary_database(_USES) as database:
        for batch in batches:
            for result in batch:
                while page and page["n"] < result["n"]:
                    page = next(pages, None)
                result["file"] = None
                if page and page["n"] == result["n"] and _is_success(page):
                    path = _unused_path(database, result, _post_signature(result, options))
                    saved = _save(folder, path, page["body"])
                    displaced += saved != path
                    result["file"] = "/".join(saved)
            yield batch
    if displaced:
        files = counted(displaced, "file")
        warn(f"a symbolic link or another entry was in the way of {files}, saved at the top of {folder} instead.")


def _is_success(page: PageView) -> bool:
    """Returns whether the status is a success. An error page must not replace the file from the previous run."""
    return 200 <= page["status"] < 300 or page["status"] == 304


def _post_signature(result: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    """Returns the values that the request's body was made of, or "" if it had no body."""
    body = options.get("form") or options.get("json_body")
    return json.dumps([body, result.get("input")], sort_keys=True) if body and not result.get("depth") else ""


def _unused_path(database: sqlite3.Connection, result: Mapping[str, Any], posted: str) -> list[str]:
    """Returns the result's path. Requests that look alike, as when a cursor is in the body, are numbered in order."""
    path = file_path(result["url"], result["content_type"], posted)
    key = ["/".join(path)]
    database.execute(_USE, key)
    [uses] = database.execute("SELECT count FROM uses WHERE path = ?", key).fetchone()
    return path if uses == 1 else file_path(result["url"], result["content_type"], f"{posted} {uses}")


def _save(folder: str, path: list[str], body: bytes) -> list[str]:
    """Writes the file and returns its path, which is at the top of the folder if its own path is blocked."""
    with write_errors_explained(str(Path(folder, *path))):
        try:
            _write_below(folder, path, body)
        except OSError as error:
            if error.errno not in _BLOCKED_PATH_ERRORS:
                raise
            path = [flat_name(path)]
            _write_below(folder, path, body)
    return path


def _write_below(top: str, path: Sequence[str], body: bytes) -> None:
    """Writes a file below `top` and creates its folders, without following any symbolic link."""
    with ExitStack() as stack:
        stack.callback(os.close, folder := os.open(top, os.O_PATH | os.O_DIRECTORY))
        for name in path[:-1]:
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=folder)
            stack.callback(os.close, folder := os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder))
        write_within(folder, path[-1], body)
