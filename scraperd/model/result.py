"""A URL of a task and its result: as they are stored, and as users see them.

Records are stored as JSON arrays, whose positions are fixed for good. Whatever is added goes by name into `more`.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from scraperd.model.login import Rebuffs
from scraperd.model.text import without_password
from scraperd.model.units import show_time

Role = Literal[
    "page", "outside", "sitemap", "download", "login"
]  # an outside page is fetched, and its links are not followed


Change = Literal["new", "changed", "same", "gone", "unknown"]


class Trail(msgspec.Struct, array_like=True, frozen=True):
    """How a crawl came to a URL that the user did not list."""

    depth: int
    parent: str
    role: Role
    home: str  # the origin of the listed URL, to which credentials are bound
    scope: tuple[str, ...]  # the hosts of the listed URL and of where it led


class Named(msgspec.Struct, omit_defaults=True, gc=False):
    """A JSON object of the fields that are not at their defaults."""


class Paging(Named):
    """How a next page came about. Signs of content tell when the pages begin to repeat."""

    before: int = 0  # pages
    posts: bool = False
    value: Any = None  # of the paging parameter, where that is in the body
    first: int = 0
    previous: int = 0
    barren: int = 0  # the last so many pages had nothing new


class MoreOfEntry(Named):
    value: str | None = None  # the list's own, for a body's {}
    paging: Paging | None = None


class Sending(Named):
    method: str
    headers: dict[str, bytes]
    body: bytes


class Initiator(Named):
    """The page that started a navigation, by a script, a form or a refresh. It stays the same through redirects.

    It decides which SameSite cookies go with each request, and whether the task's credentials do.
    """

    scheme: str = ""
    host: str = ""  # empty if a frame of another origin may have started the navigation
    may_use_credentials: bool = False  # the page, and each redirect since, was at the listed URL's origin


class MoreOfProgress(Named):
    rebuffs: Rebuffs | None = None
    forms_sent: int = 0  # by a login, over all its attempts
    # Of an attempt that stands between two hops
    sending: Sending | None = None
    form_page: str | None = None  # once a login's form is on its way
    initiator: Initiator | None = None


class Memo(Named):
    """What a later run needs beside a page's values, to ask whether it has changed and to go on from a 304."""

    mark: int  # of the URL, and of the options that shaped all this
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


class MoreOfResult(Named):
    anchors: list[tuple[str, str]] | None = None  # each link with its text, for --keep-links
    is_past_the_end: bool = False  # the page that showed where counted pages end
    change: Change | None = None
    is_deeper: bool = False  # than in the last run, and so deep that --depth cuts off its links
    memo: Memo | None = None
    rendered: bool = False


class Entry(msgspec.Struct, array_like=True, gc=False):
    """One URL of a task."""

    url: str
    public: bool = False  # a page at a public address named it, so it may not lead to a private one
    trail: Trail | None = None
    more: MoreOfEntry | None = None


class Progress(msgspec.Struct, array_like=True, gc=False):
    """How far a pending URL has come."""

    attempts: int = 0  # that ended
    strikes: int = 0  # times that an engine died while it parsed this page
    # The rest describes an attempt that stands between two hops.
    url: str | None = None
    chain: list[tuple[str, int]] = []
    cookies: bytes = b""
    spent: float = 0.0
    public: bool = False
    plain: bool = False  # listed with no scheme, and https did not work
    steps: list[dict[str, Any]] | None = None
    more: MoreOfProgress | None = None


class Result(msgspec.Struct, array_like=True, gc=False):
    """What became of an entry."""

    fetched_at: int
    elapsed_ms: int
    attempts: int
    status: int | None = None
    final_url: str | None = None  # empty where it is the entry's own URL, to save space
    content_type: str | None = None
    title: str | None = None
    public: bool = False  # it came from, or by way of, a public address
    error: str | None = None  # an ErrorKind, perhaps of a newer node
    detail: str | None = None
    redirects: list[tuple[str, int]] | None = None
    fields: dict[str, Any] | None = None
    items: list[dict[str, Any]] | None = None
    steps: list[dict[str, Any]] | None = None  # only for `try`
    more: MoreOfResult | None = None


class KeptPage(msgspec.Struct):
    """What --keep-pages stores for a URL, as msgpack. It has no response if the URL gave none that was whole."""

    result: Result  # less the fields
    url: str
    address: str | None = None
    reason: str = ""
    headers: list[tuple[str, str]] = []
    body: bytes | None = None  # decoded, then compressed with zlib


def stored(record: Entry | Progress | Result) -> str:
    """The JSON text that the store keeps. Values at its end that are their fields' defaults are left off."""
    values = list(msgspec.structs.astuple(record))
    for default in reversed(record.__struct_defaults__):
        if values[-1] is not default:
            break
        values.pop()
    return _encode(values).decode()


_encode = msgspec.json.Encoder().encode


class ResultRow(msgspec.Struct, array_like=True, gc=False):
    """A result with its URL, as the store gives it."""

    n: int
    arrival: int
    entry: Entry
    input: dict[str, Any] | None
    result: Result


class Column(NamedTuple):
    name: str
    value: Callable[[ResultRow], Any]
    # Whether a task with these options, as users see them, has the column. Any other shows only a value that it has.
    of_task: Callable[[Mapping[str, Any]], object] = lambda options: True
    blank: Any = None  # where the task has the column and a result has no value


def _final_url(row: ResultRow) -> str | None:
    return without_password(row.entry.url) if row.result.final_url == "" else row.result.final_url


def _crawls(options: Mapping[str, Any]) -> object:
    return options.get("depth") is not None or any(
        map(options.get, ("links", "sitemap", "next", "next_param", "download"))
    )


def _is_tracked(options: Mapping[str, Any]) -> object:
    return options.get("since")


def _renders(options: Mapping[str, Any]) -> object:
    return options.get("render") or options.get("render_if_needed")


def _nested(options: Mapping[str, Any]) -> bool:
    """A table has a column for each of its keys instead."""
    return False


# In the order of JSON's keys and of a table's header.
_FIRST_COLUMNS = (
    Column("n", lambda row: row.n),
    Column("url", lambda row: without_password(row.entry.url)),
    Column("final_url", _final_url),
    Column("ok", lambda row: row.result.error is None),
    Column("status", lambda row: row.result.status),
    Column("title", lambda row: row.result.title),
    Column("error", lambda row: row.result.error),
    Column("detail", lambda row: row.result.detail),
    Column("content_type", lambda row: row.result.content_type),
    Column("redirects", lambda row: [{"url": url, "status": status} for url, status in row.result.redirects or ()]),
    Column("attempts", lambda row: row.result.attempts),
    Column("fetched_at", lambda row: show_time(row.result.fetched_at)),
    Column("elapsed_ms", lambda row: row.result.elapsed_ms),
    Column("depth", lambda row: row.entry.trail and row.entry.trail.depth, _crawls, blank=0),
    Column("parent", lambda row: row.entry.trail and row.entry.trail.parent, _crawls),
    Column("fields", lambda row: row.result.fields, _nested),
    Column("items", lambda row: row.result.items, _nested),
    Column("input", lambda row: row.input or None, _nested),
)
# A field with one of these names has the column fields.NAME in every task.
RESULT_KEYS = tuple(column.name for column in _FIRST_COLUMNS)
# These claim their names only in the tasks that have them, so that no field loses its column to one.
COLUMNS = (
    *_FIRST_COLUMNS,
    Column("change", lambda row: row.result.more and row.result.more.change, _is_tracked, blank="unknown"),
    Column("rendered", lambda row: (row.result.more and row.result.more.rendered) or None, _renders, blank=False),
)


def column_names(options: Mapping[str, Any]) -> tuple[str, ...]:
    """The columns that every result of a task with these options has."""
    return tuple(column.name for column in COLUMNS if column.of_task(options))


def result_viewer(options: Mapping[str, Any], *, with_links: bool = False) -> Callable[[ResultRow], dict[str, Any]]:
    """A function that gives a result of a task with these options as users see it."""
    columns = [(column.name, column.value, bool(column.of_task(options)), column.blank) for column in COLUMNS]
    if with_links:
        columns.append(("links", lambda row: row.result.more and row.result.more.anchors, True, []))

    def shown(row: ResultRow) -> dict[str, Any]:
        return {
            name: blank if value is None else value
            for name, value_of, is_always, blank in columns
            if (value := value_of(row)) is not None or is_always
        }

    return shown
