"""A URL of a task and its result: as they are stored, and as users see them."""

from typing import Any, Literal

import msgspec

from scraperd.model.errors import ErrorKind
from scraperd.model.text import without_password
from scraperd.model.units import show_time

# The keys that every result has, in the order of a CSV's header.
COMMON_KEYS = (
    "n", "url", "final_url", "ok", "status", "title", "error", "detail", "content_type", "redirects",
    "attempts", "fetched_at", "elapsed_ms",
)  # fmt: skip
RESULT_KEYS = (*COMMON_KEYS, "depth", "parent", "fields", "items", "input")

Role = Literal["page", "outside", "sitemap"]  # an outside page is fetched, and its links are not followed


class Trail(msgspec.Struct, array_like=True, frozen=True):
    """How a crawl came to a URL that the user did not list."""

    depth: int
    parent: str
    role: Role
    home: str  # the origin of the listed URL, to which credentials are bound
    scope: tuple[str, ...]  # the hosts of the listed URL and of where it led


class Entry(msgspec.Struct, array_like=True, gc=False):
    """One URL of a task. It is stored by position, so new fields go at the end."""

    url: str
    public: bool = False  # a page at a public address named it, so it may not lead to a private one
    trail: Trail | None = None


class Progress(msgspec.Struct, array_like=True, gc=False):
    """How far a pending URL has come. It is stored by position, so new fields go at the end."""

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


class Result(msgspec.Struct, array_like=True, gc=False):
    """What became of an entry. It is stored by position, so new fields go at the end."""

    fetched_at: int
    elapsed_ms: int
    attempts: int
    status: int | None = None
    final_url: str | None = None  # empty where it is the entry's own URL, to save space
    content_type: str | None = None
    title: str | None = None
    public: bool = False  # it came from, or by way of, a public address
    error: ErrorKind | None = None
    detail: str | None = None
    redirects: list[tuple[str, int]] | None = None
    fields: dict[str, Any] | None = None
    items: list[dict[str, Any]] | None = None
    steps: list[dict[str, Any]] | None = None  # only for `try`


class KeptPage(msgspec.Struct):
    """What --keep-pages stores for a URL, as msgpack. It has no response if the URL gave none that was whole."""

    result: Result  # less the fields
    url: str
    address: str | None = None
    reason: str = ""
    headers: list[tuple[str, str]] = []
    body: bytes | None = None  # decoded, then compressed with zlib


def stored(record: Entry | Progress | Result) -> str:
    """The JSON text that the store keeps. Nulls and falses at its end are defaults, and are left off."""
    values = list(msgspec.structs.astuple(record))
    while values[-1] is None or values[-1] is False:
        values.pop()
    return _encode(values).decode()


_encode = msgspec.json.Encoder().encode


def shown_result(n: int, entry: Entry, columns: object, result: Result, crawls: bool) -> dict[str, Any]:
    url = without_password(entry.url)
    shown = {
        "n": n,
        "url": url,
        "final_url": url if result.final_url == "" else result.final_url,
        "ok": result.error is None,
        "status": result.status,
        "title": result.title,
        "error": result.error,
        "detail": result.detail,
        "content_type": result.content_type,
        "redirects": [{"url": url, "status": status} for url, status in result.redirects or ()],
        "attempts": result.attempts,
        "fetched_at": show_time(result.fetched_at),
        "elapsed_ms": result.elapsed_ms,
    }
    if entry.trail:
        shown["depth"], shown["parent"] = entry.trail.depth, entry.trail.parent
    elif crawls:
        shown["depth"], shown["parent"] = 0, None
    if result.fields is not None:
        shown["fields"] = result.fields
    if result.items is not None:
        shown["items"] = result.items
    if columns:
        shown["input"] = columns
    return shown
