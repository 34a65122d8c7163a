"""Implements --save-to: writes each kept file or each page's --save-field, and adds its path to its result."""

import errno
import filecmp
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from scraperctl.display.terminal import warn
from scraperctl.exports.columns import Batches, cell_text, picture_columns
from scraperctl.exports.file_names import SavePath, field_path, name_from_headers, page_path
from scraperctl.exports.file_types import HEAD_BYTES
from scraperctl.exports.files import new_draft, publish, sync_folder, temporary_database, write_errors_explained
from scraperctl.exports.specs import field_extension
from scraperd.model.text import format_count
from scraperd.protocol.views import PageStream, is_set_anywhere

# A file that is named by its server has this extended attribute, so that a later export knows which URL it came from.
_SOURCE_ATTRIBUTE = "user.scraperd.source"
_SCHEMA = "CREATE TABLE uses (path TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID"


def with_files_saved(
    batches: Batches,
    pages: Iterator[PageStream],
    options: Mapping[str, Any],
    folder: str,
    field: str | None = None,
    *,
    is_bad: bool = False,
) -> Batches:
    """Saves the files, and yields the results with their `file`. The results and the pages come in order of `n`.

    A result that has a value for `field` is saved as that value. Any other is saved as its page, if that is given.
    The files of a bad run replace none that exist.
    """
    with write_errors_explained(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    page = next(pages, None)
    with temporary_database(_SCHEMA) as database:
        saver = _Saver(Path(folder), options, database, is_bad)
        for batch in batches:
            for result in batch:
                while page and page["n"] < result["n"]:
                    page = next(pages, None)
                result["file"] = None
                for kind in picture_columns(options):
                    is_there = page and page["n"] == result["n"] and _is_worth_saving(result, page)
                    result[kind] = saver.save_picture(result, page and page[kind], kind) if is_there else None
                if field is not None and (values := _field_values(result, field)):
                    result["file"] = saver.save_field(result, values, field_extension(options, field))
                elif page and page["n"] == result["n"] and _is_worth_saving(result, page):
                    result["file"] = saver.save_page(result, page)
            saver.sync_folders()
            yield batch
    if saver.displaced:
        files = format_count(saver.displaced, "file")
        warn(f"a symbolic link or another entry was in the way of {files}, saved at the top of {folder} instead.")


def _is_worth_saving(result: Mapping[str, Any], page: PageStream) -> bool:
    """Returns False for an error page, whether its status shows that or --fail-if does."""
    return (200 <= page["status"] < 300 or page["status"] == 304) and result["error"] != "unwanted"


def _field_values(result: Mapping[str, Any], field: str) -> list[Any]:
    """Returns the field's values on a page that succeeded: its one value, or that of each item or match."""
    values: list[Any] = []
    for record in (result.get("items") or [result.get("fields") or {}]) if result["error"] is None else ():
        value = record.get(field)
        is_texts = isinstance(value, list) and all(isinstance(member, str) for member in value)
        values += value if is_texts else [value]
    return [value for value in values if value not in (None, "")]


class _Saver:
    """Writes files below one folder, so that each appears whole and none replaces the file of another URL."""

    def __init__(self, top: Path, options: Mapping[str, Any], database: sqlite3.Connection, is_bad: bool) -> None:
        self._top, self._database, self._is_bad = top, database, is_bad
        self._request_body = is_set_anywhere(options, "form", "json_body", "do")
        self._changed_folders = {top.absolute().parent}
        self.displaced = 0  # the files that went to the top, because something blocked their path

    def save_page(self, result: Mapping[str, Any], page: PageStream) -> str | None:
        path_for = partial(
            page_path,
            content_type=result["content_type"],
            head=page["body"][:HEAD_BYTES],
            server_name=name_from_headers(page["headers"]),
        )
        return self._save(result, path_for, lambda file: file.writelines(chain([page["body"]], page["rest"])))

    def save_field(self, result: Mapping[str, Any], values: Sequence[Any], extension: str) -> str | None:
        text = "\n\n".join(cell_text(value).rstrip("\n") for value in values) + "\n"
        return self._save(result, partial(field_path, extension=extension), lambda file: file.write(text.encode()))

    def save_picture(self, result: Mapping[str, Any], picture: bytes | None, kind: str) -> str | None:
        path_for = partial(field_path, extension=".pdf" if kind == "pdf" else ".png")
        return self._save(result, path_for, lambda file: file.write(picture)) if picture else None

    def sync_folders(self) -> None:
        """Makes the new names survive a power cut. Doing this once for a batch is much faster than for each file."""
        while self._changed_folders:
            sync_folder(self._changed_folders.pop())

    def _save(
        self, result: Mapping[str, Any], path_for: Callable[[str, str], SavePath], write: Callable[[BinaryIO], object]
    ) -> str | None:
        """Writes a result's file, and returns its path from the top folder, or None if it was not saved."""
        variant = self._post_signature(result)
        path = path_for(result["url"], variant)
        # Requests that look alike, as when a cursor is in the body, are numbered in order.
        if (uses := self._count_use(*path.folders, path.hashed_name)) > 1:
            path = path_for(result["url"], f"{variant} {uses}")
        # A page that lacks a required field is saved to be looked at, but never in place of last run's good one.
        may_replace = result["error"] in (None, "notitle") and not self._is_bad
        with write_errors_explained(str(self._top.joinpath(*path.folders, path.plain_name))), ExitStack() as stack:
            folder, is_displaced = self._open_folder_for(path, stack)
            file, draft_name = stack.enter_context(new_draft(folder))
            write(file)  # a large body streams from the daemon, so it can be written only once
            file.flush()
            name = (
                path.flat_name if is_displaced else self._choose_name(path, _path_of(folder), _path_of(file.fileno()))
            )
            if not may_replace and os.path.lexists(_path_of(folder) / name):
                return None
            publish(file, folder, draft_name, name)
        return name if is_displaced else "/".join([*path.folders, name])

    def _open_folder_for(self, path: SavePath, stack: ExitStack) -> tuple[int, bool]:
        """Opens the file's folder, or the top one if something blocks its path. Also returns whether something does."""
        try:
            folder = stack.enter_context(self._open_below(path.folders))
        except OSError as error:
            if error.errno not in (errno.ENOTDIR, errno.ELOOP):
                raise
        else:
            entry = _path_of(folder) / (path.plain_name if path.is_spelt_out else path.hashed_name)
            if entry.is_symlink() or not entry.is_dir():
                return folder, False
        self.displaced += 1
        return stack.enter_context(self._open_below(())), True

    def _choose_name(self, path: SavePath, folder: Path, draft: Path) -> str:
        """Returns the name without a hash if it is free or already this URL's. Otherwise it returns the hashed name."""
        plain = folder / path.plain_name
        source = _source_of(plain)
        if not path.is_from_server:
            is_ours = path.is_spelt_out and source in (None, path.source)
        elif not os.path.lexists(plain):
            is_ours = not os.path.lexists(folder / path.hashed_name)
        elif source is None:  # the user's own file, or one whose file system has no extended attributes
            is_ours = not plain.is_symlink() and filecmp.cmp(plain, draft, shallow=False)
            filecmp.clear_cache()  # its cache is keyed by path, and a descriptor's path is reused
        else:
            is_ours = source == path.source
        if not is_ours or self._count_use(*path.folders, path.plain_name) > 1:
            return path.hashed_name
        if path.is_from_server:
            with suppress(OSError):
                os.setxattr(draft, _SOURCE_ATTRIBUTE, path.source.encode())
        return path.plain_name

    def _post_signature(self, result: Mapping[str, Any]) -> str:
        """Returns the values that the request's body was made of, or "" if it had no body."""
        if not self._request_body or result.get("depth"):
            return ""
        return json.dumps([self._request_body, result.get("input")], sort_keys=True)

    def _count_use(self, *parts: str) -> int:
        """Counts a use of a path in this export, and returns the count. Some file systems ignore case, so this does."""
        key = ["/".join(parts).casefold()]
        self._database.execute("INSERT INTO uses VALUES (?, 1) ON CONFLICT (path) DO UPDATE SET count = count + 1", key)
        return int(self._database.execute("SELECT count FROM uses WHERE path = ?", key).fetchone()[0])

    @contextmanager
    def _open_below(self, folders: Sequence[str]) -> Iterator[int]:
        """Creates and opens a folder below the top one, without following any symbolic link."""
        with ExitStack() as stack:
            stack.callback(os.close, folder := os.open(self._top, os.O_PATH | os.O_DIRECTORY))
            for depth, name in enumerate(folders):
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                    self._changed_folders.add(self._top.joinpath(*folders[:depth]))
                folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                stack.callback(os.close, folder)
            self._changed_folders.add(self._top.joinpath(*folders))
            yield folder


def _path_of(descriptor: int) -> Path:
    return Path(f"/proc/self/fd/{descriptor}")


def _source_of(file: Path) -> str | None:
    try:
        return os.getxattr(file, _SOURCE_ATTRIBUTE, follow_symlinks=False).decode(errors="replace")
    except OSError:
        return None
