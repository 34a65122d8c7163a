"""Reads lists of URLs as people save them, in bounded memory. What a file is, its content tells."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from scraperctl.client.upload import Row
from scraperctl.lists.cells import Reading, trim
from scraperd.model.errors import BadInput
from scraperd.model.text import printable
from scraperd.model.urls import parse_listed, parse_url

__all__ = ["Row", "check_sources", "default_name", "read_sources"]


def check_sources(sources: Sequence[str]) -> None:
    """Refuses a file that cannot be read. It opens none, since a pipe can be read only once."""
    if sources.count("-") > 1:
        raise BadInput("- is given twice, and stdin can be read only once")
    for source in sources:
        if source == "-" or _is_url(source):
            continue
        try:
            if stat.S_ISDIR(os.stat(source).st_mode):  # noqa: PTH116 (a Path takes "" for ".")
                raise BadInput(printable(f"{source} is a folder; name the files in it, as in {Path(source) / '*'}"))
        except (OSError, ValueError) as error:
            raise _unreadable(source, error) from None
        if not os.access(source, os.R_OK):
            raise BadInput(printable(f"cannot read {source}: Permission denied"))


def default_name(sources: Sequence[str]) -> str:
    first = sources[0] if sources else "-"
    if _is_url(first):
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
    """The rows of each file, of stdin for "-", or a URL itself. `note` is told what was guessed or passed over."""
    for source in sources:
        if _is_url(source):
            yield trim(source.encode(errors="replace").decode() if not source.isascii() else source)
        else:
            yield from _read_file(source, Reading(column, keywords, False, note, encoding, of_sitemaps))


def _read_file(source: str, asked: Reading) -> Iterator[Row]:
    from scraperctl.lists.kinds import read_list  # a command that reads no file starts without it

    name = "stdin" if source == "-" else source
    named_as_table = re.search(r"\.(csv|tsv|tab)(\.\w+)?$", source, re.IGNORECASE) is not None
    reading = asked._replace(tabular=named_as_table, note=lambda text: asked.note(printable(f"{name}: {text}")))
    try:
        if source != "-":
            with Path(source).open("rb") as file:
                yield from read_list(file, reading)
        elif sys.stdin is None:
            raise BadInput("it is closed")
        else:
            yield from read_list(sys.stdin.buffer, reading)
    except BadInput as error:
        raise BadInput(printable(f"{name}: {error}")) from None
    except OSError as error:
        raise _unreadable(name, error) from None


def _is_url(source: str) -> bool:
    return trim(source).lower().startswith(("http://", "https://"))


def _unreadable(source: str, error: Exception) -> BadInput:
    message = f"cannot read {source}: {getattr(error, 'strerror', None) or error}"
    if isinstance(error, FileNotFoundError):
        if "://" in source:
            message += ". A URL must start with http:// or https://"
        elif not re.search(r"\.(txt|[ct]sv|json\w*|ndjson|xls\w?|ods|gz|zip|li?st)$", source, re.I) and parse_listed(
            source
        ):
            message += f". If it is a URL, write https://{source}"
    return BadInput(printable(message))
