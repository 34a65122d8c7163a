"""Reads lists of URLs as people save them, in bounded memory.

A file's type is detected from its content (`detect`), and each type has a module that reads it. A row is a URL or a
keyword, alone or with a dictionary of the list's other columns.
"""

import math
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scraperctl.client.upload import Row
from scraperctl.lists.cells import ListOptions, trim
from scraperd.model.errors import BadInput
from scraperd.model.text import printable
from scraperd.model.urls import parse_listed, parse_url

__all__ = [
    "Row",
    "check_sources",
    "default_name",
    "is_job_file",
    "is_url",
    "read_for_task",
    "read_sources",
    "source_size",
]


def check_sources(sources: Sequence[str]) -> None:
    """Raises BadInput for a source that cannot be read. It opens no file, because a pipe can be read only once."""
    if sources.count("-") > 1:
        raise BadInput("- is given twice, and stdin can be read only once")
    for source in sources:
        if source == "-" or is_url(source):
            continue
        try:
            if stat.S_ISDIR(os.stat(source).st_mode):  # noqa: PTH116 (a Path takes "" for ".")
                raise BadInput(printable(f"{source} is a folder; name the files in it, as in {Path(source) / '*'}"))
        except (OSError, ValueError) as error:
            raise _unreadable(source, error) from None
        if not os.access(source, os.R_OK):
            raise BadInput(printable(f"cannot read {source}: Permission denied"))


def source_size(source: str) -> float:
    """Returns the length of a URL or the size of a file. A pipe's size is unknown, and is given as infinity."""
    if is_url(source):
        return len(source)
    return Path(source).stat().st_size if source != "-" and Path(source).is_file() else math.inf


def default_name(sources: Sequence[str]) -> str:
    """Returns the name that a task gets if the user gives none: the first source's file name or host."""
    first = sources[0] if sources else "-"
    if is_url(first):
        return url.host if (url := parse_url(trim(first))) else "url"
    if first in ("-", "/dev/stdin") or first.startswith(("/dev/fd/", "/proc/self/fd/")):
        return "stdin"
    return printable(Path(first).name)


def read_sources(
    sources: Sequence[str],
    *,
    column: str | None = None,
    keywords: bool = False,
    note: Callable[[str], None] = lambda text: None,
    encoding: str | None = None,
    of_sitemaps: bool = False,
) -> Iterator[Row]:
    """Yields the rows of each source in turn. A source is a file, "-" for stdin, or a URL, which is its own row.

    `note` is called with a sentence for each thing that was guessed or skipped.
    """
    for source in sources:
        if is_url(source):
            yield trim(source.encode(errors="replace").decode() if not source.isascii() else source)
        else:
            yield from _read_file(source, ListOptions(column, keywords, False, note, encoding, of_sitemaps))


def read_for_task(
    sources: Sequence[str],
    options: Mapping[str, Any],
    *,
    column: str | None = None,
    encoding: str | None = None,
    note: Callable[[str], None] = lambda text: None,
) -> Iterator[Row]:
    """Yields the rows of the sources, read as a task's options say. `column` overrides the task's --column."""
    return read_sources(
        sources,
        column=column or options.get("column"),
        keywords=bool(options.get("url_template")),
        note=note,
        encoding=encoding,
        of_sitemaps=bool(options.get("sitemap")),
    )


def _read_file(source: str, given: ListOptions) -> Iterator[Row]:
    """Yields the rows of one file, and puts the file's name before each note and error."""
    from scraperctl.lists.detect import read_list  # a command that reads no file starts without it

    name = "stdin" if source == "-" else source
    named_as_table = re.search(r"\.(csv|tsv|tab)(\.\w+)?$", source, re.IGNORECASE) is not None
    options = given._replace(is_table=named_as_table, note=lambda text: given.note(printable(f"{name}: {text}")))
    try:
        if source != "-":
            with Path(source).open("rb") as file:
                yield from read_list(file, options)
        elif sys.stdin is None:
            raise BadInput("it is closed")
        else:
            yield from read_list(sys.stdin.buffer, options)
    except BadInput as error:
        raise BadInput(printable(f"{name}: {error}")) from None
    except OSError as error:
        raise _unreadable(name, error) from None


def is_job_file(source: str) -> bool:
    """Returns whether an argument of a command names a job, and not a list or a URL."""
    return source.lower().endswith(".toml") and not is_url(source)


def is_url(source: str) -> bool:
    return trim(source).lower().startswith(("http://", "https://"))


def _unreadable(source: str, error: Exception) -> BadInput:
    """Returns the error for a source that cannot be opened, with a hint if it looks like a mistyped URL."""
    message = f"cannot read {source}: {getattr(error, 'strerror', None) or error}"
    if isinstance(error, FileNotFoundError):
        if "://" in source:
            message += ". A URL must start with http:// or https://"
        elif not re.search(r"\.(txt|[ct]sv|json\w*|ndjson|xls\w?|ods|gz|zip|li?st)$", source, re.I) and parse_listed(
            source
        ):
            message += f". If it is a URL, write https://{source}"
    return BadInput(printable(message))
