"""The result of fetching a URL, as it is stored. `columns.py` turns it into what users see."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec

from scraperd.model.entry import ROLES, Entry, Notice, Paging, Role, SparseRecord
from scraperd.model.options import Options
from scraperd.model.relative_dates import RelativeDates
from scraperd.model.text import without_password

Change = Literal["new", "changed", "same", "gone", "unknown"]
Values = dict[str, Any]

GONE_STATUSES = (404, 410)


def is_empty(value: object) -> bool:
    """Returns whether a field has no value. Zero and false are values."""
    return value is None or value == "" or value == []


def empty_in_every_row(names: Iterable[str], rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns the names of the fields that have no value in any of a page's rows."""
    return [name for name in names if all(is_empty(row.get(name)) for row in rows)]


class PagingClues(SparseRecord):
    """What paging needs to know of a page, apart from its values and its next link."""

    item_marks: list[int] = []  # a hash of each item as the page has it, with the parts that no field takes
    words: int = 0  # a hash of the page's words in any order, if it has no items
    notices: dict[Notice, str] = {}  # what the page says about itself, with its own words where they help a user


class CacheEntry(SparseRecord, rename={"key": "mark"}):
    """What the next run needs to revalidate a page: its validators, and all that a 304 answer will not send again."""

    key: int  # a hash of the URL, and of the options under which the values were taken
    etag: str | None = None
    modified: str | None = None
    is_html: bool = False
    item_keys: list[str] = []
    links: list[str] = []
    nofollow: int = 0
    sitemaps: list[str] = []
    downloads: list[str] = []
    next: Any = None
    next_url: str | None = None
    detail: str | None = None
    clues: PagingClues | None = None
    logout_links: list[str] = []


class Incomplete(SparseRecord):
    """Says that a page, or the listing that it ends, may lack items or values.

    Retries, change detection and the verdict all read this one record, and none of them parses a result's `detail`.
    """

    # "paging": later pages of the listing were not read. "rendering": the page lost a request, or had not settled.
    cause: Literal["paging", "rendering"]
    message: str  # whole sentences for the user: what was expected, what was found, and what to do


def listing_cut_short(
    entry: Entry, problem: str, advice: str, consequence: str = "the later pages were not read"
) -> Incomplete:
    """Returns the `Incomplete` for a listing that ended early at this entry's page.

    `problem` completes a sentence that begins "Page 2 of URL", as "answered 500" does.
    """
    paging = (entry.extras and entry.extras.paging) or Paging()
    url = paging.listing.url if paging.listing else without_password(entry.url)
    return Incomplete("paging", f"Page {paging.before + 1:,} of {url[:500]} {problem}, so {consequence}. {advice}")


def cut_short_by_failure(entry: Entry, result: "Result") -> Incomplete | None:
    """Returns the `Incomplete` for a failed page of a listing, or None if it is not one of the later pages."""
    if not (entry.extras and entry.extras.paging):
        return None
    advice = "`scraperctl retry` goes on from there."
    if result.error == "http" and (result.status or 0) >= 300:
        return listing_cut_short(entry, f"answered {result.status}", advice)
    return listing_cut_short(entry, "failed", f"{result.detail} {advice}")


class ResultExtras(SparseRecord, rename={"cache_entry": "memo"}):
    """The optional parts of a `Result`."""

    anchors: list[tuple[str, str]] | None = None  # each link with its text, for --keep-links
    is_past_the_end: bool = False  # it is the page after a listing's last one, or only repeats earlier pages
    change: Change | None = None
    is_deeper: bool = False  # it lies deeper than in the last run, so that --depth cuts off its links
    cache_entry: CacheEntry | None = None
    rendered: bool = False
    incomplete: Incomplete | None = None
    next_page: str | None = None  # the `page_key` of its next page, which the next run checks if it names none any more
    is_unproven_end: bool = False  # its listing is shorter than in the last run, and may go on all the same
    relative_dates: RelativeDates | None = None  # the values that were read from "3 days ago" and the like


class Result(msgspec.Struct, array_like=True, gc=False):
    """The final outcome of one URL. It is stored by position, so new data goes into `extras`."""

    fetched_at: int
    elapsed_ms: int
    attempts: int
    status: int | None = None
    final_url: str | None = None  # empty where it is the entry's own URL, to save space
    content_type: str | None = None
    title: str | None = None
    public: bool = False  # it came from, or by way of, a public address
    error: str | None = None  # an ErrorKind
    detail: str | None = None
    redirects: list[tuple[str, int]] | None = None
    fields: dict[str, Any] | None = None
    items: list[dict[str, Any]] | None = None
    steps: list[dict[str, Any]] | None = None  # only for `try`
    extras: ResultExtras | None = None

    @property
    def relative_dates(self) -> RelativeDates:
        return (self.extras and self.extras.relative_dates) or {}

    @property
    def incomplete(self) -> Incomplete | None:
        return self.extras.incomplete if self.extras else None

    @property
    def is_whole(self) -> bool:
        """Whether the page was read and is known to be complete. Only such a result is compared between runs."""
        return not (self.error or self.incomplete)


class LaterChunks(msgspec.Struct):
    """Refers to the rest of a large body, which the store keeps in chunks. `KeptPage.body` has the first chunk."""

    body: int  # their id
    count: int = 0
    size: int = 0  # in bytes, before compression
    checksum: int = 0  # their CRC-32


class KeptPage(msgspec.Struct):
    """The response that --keep-pages stores for a URL, as msgpack. It has no body if no complete response came."""

    result: Result  # without its fields and items
    url: str
    address: str | None = None
    reason: str = ""
    headers: list[tuple[str, str]] = []
    body: bytes | None = None  # decoded, then compressed with zlib
    later: LaterChunks | None = None  # if this is set, `body` is only the start
    is_repeat: bool = False  # it only repeats earlier pages of its listing
    repeated_items: list[bool] | None = None  # for each of its items, whether an earlier page had it
    screenshot: bytes | None = None  # a PNG
    pdf: bytes | None = None


class ResultRow(msgspec.Struct, array_like=True, gc=False):
    """A result together with its entry and input columns, as the store returns it."""

    n: int
    arrival: int
    entry: Entry
    input: dict[str, Any] | None
    result: Result


def role_of(entry: Entry, options: Options) -> Role:
    """Returns the reason why a task fetches this URL, such as that it is a page or a sitemap."""
    return entry.provenance.role if entry.provenance else "sitemap" if options.sitemap else "page"


def gives_rows(entry: Entry, options: Options) -> bool:
    """Returns whether a URL is on the level that a task's rows come from, which in a job is the last one."""
    return not options.levels or entry.level == len(options.levels) - 1


def values_of(role: Role, result: Result) -> Values | None:
    """Returns the values of a page that are counted and compared between runs, or None if it has none."""
    if result.error or not ROLES[role].has_values or (result.extras and result.extras.is_past_the_end):
        return None
    if result.items is not None:
        return {"items": result.items}
    return {"title": result.title} if result.fields is None else result.fields
