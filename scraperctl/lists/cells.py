"""What all list readers share: their options, and the tests of whether a cell looks like a URL or a heading."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple, TypeVar

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS
from scraperd.model.urls import has_scheme, parse_listed

NumberedRow = tuple[int, list[str]]  # the number of a row's first line, and its cells
T = TypeVar("T")

SAMPLE_ROWS = 500
BLANKS = (
    " \0\t\n\r\x0b\x0c\x1a\x1c\x1d\x1e\x1f\x85\xa0\xad\u061c\u1680\u180e\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
    + "".join(map(chr, [*range(0x2000, 0x2010), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]))
)
_URL_WORDS = (
    r"(?:url|uri|href|(?:hyper|perma)?link|loc|(?:web[ -]?)?(?:site|page|seite)|home[ -]?page|domain|host(?:name)?"
    r"|web|www|(?:(?:web|internet)[ -]?)?add?ress?e?"
    r"|lien|enlace|sitio web|site web|ссылка|сайт|网址|链接|リンク)(?:s|n|es)?"
)
_QUALIFIERS = r"(?:page|site|web|website|product|company|shop|start|seed|source|target|final|full|root|top|list of)"
_ID_WORDS = (
    r"(?:(?:product|item|article|part|order|search)[ _-]?)?"
    r"(?:id|sku|ean|gtin|upc|isbn|asin|code|number|keyword|term|query)s?"
)
_URL_HEADING = re.compile(rf"(?:# ?)?(?:{_QUALIFIERS}[ _.-]?)?{_URL_WORDS}(?:[ _-]?(?:name|list))?:?", re.I)
_ID_HEADING = re.compile(_ID_WORDS, re.I)
_URL_ATTEMPT = re.compile(r":/|//|^www\.|^https?\b|^mailto:|^tel:", re.I)
_COMMENT = re.compile(r"(?<=\s)#(?:\s|$)|(?<=\s\s)#|(?<=\t)#")
_PRIVATE_ENDINGS = ("localhost", "example", "test", "invalid", "local", "internal", "lan", "corp")


class ListOptions(NamedTuple):
    """The options with which one file is read."""

    column: str | None  # --column: a name, or a number from 1
    keywords: bool  # the list holds ids or keywords for a URL template, and not URLs
    is_table: bool  # the file's name or format says that it is a table; this decides where the content is ambiguous
    note: Callable[[str], None]  # tells the user what was guessed or skipped
    encoding: str | None = None
    of_sitemaps: bool = False  # the task reads each URL as a sitemap


class UrlLikeness(IntEnum):
    """How much a cell looks like a URL, from not at all to a URL with its scheme."""

    NONE = 0
    DOTTED = 1  # report.pdf, jane.doe
    HOST = 2  # example.com
    URL = 3


def trim(text: str) -> str:
    """Strips white space, and the invisible marks that come with pasted text."""
    return text.strip(BLANKS)


def without_comment(line: str) -> str:
    """Removes a comment such as " # old shop" from the end of a line. A URL's own #fragment stays."""
    return trim(line[: found.start()]) if (found := _COMMENT.search(line)) else line


def url_likeness(cell: str) -> UrlLikeness:
    """Returns how much a cell looks like a URL.

    A name with no scheme counts as a host only if it is an IP address, has a port, or ends in a real top-level domain
    or a private one such as .local.
    """
    if not (url := parse_listed(cell)):
        return UrlLikeness.NONE
    if has_scheme(cell):
        return UrlLikeness.URL
    ending = url.host.rstrip(".").rpartition(".")[2]
    real = ending.isdigit() or ":" in url.authority or ending in _PRIVATE_ENDINGS or _is_top_level_domain()(ending)
    return UrlLikeness.HOST if real else UrlLikeness.DOTTED


def is_known_heading(cell: str, keywords: bool) -> bool:
    """Returns whether the cell is a usual name for a column of URLs or, with `keywords`, of ids or keywords."""
    return (_ID_HEADING if keywords else _URL_HEADING).fullmatch(cell) is not None


def could_be_heading(cell: str) -> bool:
    """Returns whether the cell holds words, and not a URL (even a mistyped one), a number or a date."""
    return any(map(str.isalpha, cell)) and not _URL_ATTEMPT.search(cell) and url_likeness(cell) < UrlLikeness.HOST


def same_name(one: str, other: str) -> bool:
    """Compares two column names, ignoring case and spacing."""
    return one.casefold().split() == other.casefold().split()


def take_sample(items: Iterator[T]) -> list[T]:
    """Takes the first rows from the iterator. The readers detect a list's separator, header and columns from these."""
    sample, size = [], 0
    for item in items:
        sample.append(item)
        size += len(str(item))
        if len(sample) == SAMPLE_ROWS or size > MAX_LINE_CHARS:
            break
    return sample


def quoted(text: str) -> str:
    """Quotes text for a message, and shortens it to 60 characters."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:59]}…"'


def line_too_long(line: int) -> BadInput:
    return BadInput(f"line {line} is over the limit of {MAX_LINE_CHARS:,} characters; a list has one URL on each line")


@cache
def _is_top_level_domain() -> Callable[[str], bool]:
    from publicsuffixlist import PublicSuffixList  # slow to load, and needed only for names with no scheme

    known = PublicSuffixList(accept_unknown=False, only_icann=True)
    return lambda ending: known.publicsuffix(f"a.{ending}") is not None
