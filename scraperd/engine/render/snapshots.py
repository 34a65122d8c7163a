"""Extracts a task's values from snapshots of a rendered page, and tells which values a page is missing."""

from collections import Counter
from itertools import filterfalse
from typing import Any, NamedTuple

import msgspec

from scraperd.browser.readiness import Content, DomSnapshot, LastAction
from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.engine.fetch.links import wants_links
from scraperd.engine.fetch.response import read_page
from scraperd.engine.render.placeholders import is_placeholder, may_be_placeholder
from scraperd.engine.render.subrequests import headers_for_browser
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_VALUES_BYTES, MIB
from scraperd.model.options import Options
from scraperd.model.result import empty_in_every_row, is_empty
from scraperd.model.urls import parse_url, with_route
from scraperd.page.page import Page
from scraperd.web.response import InMemoryBody, Response

_XHTML = "application/xhtml+xml"
_PLAIN_BODY_HEADERS = ("content-type", "etag", "last-modified", "refresh")

_ItemRow = dict[str, Any]
_row_key = msgspec.json.encode


class SnapshotExtractor:
    """Parses DOM snapshots just as a plain response is parsed. It is the browser's `SnapshotReader`."""

    def __init__(self, attempt: Attempt, plain: Hop) -> None:
        self._attempt, self._plain = attempt, plain
        self._last: tuple[DomSnapshot, Hop] | None = None
        self._rows = RowAccumulator()

    def parse_snapshot(self, snapshot: DomSnapshot) -> Hop:
        """Returns a hop whose response and page are the snapshot's. The latest one is cached."""
        if self._last is None or self._last[0] != snapshot:
            attempt, request, sent = self._attempt, self._plain.request, self._plain.response
            shown = with_route(parse_url(snapshot.url), snapshot.url)  # A script may have changed the path.
            url = shown if shown and shown.origin == request.url.origin else request.url
            hop = Hop(request._replace(url=url))
            headers = [*headers_for_browser(sent, *_PLAIN_BODY_HEADERS), content_type_header(sent, "utf-8")]
            hop.response = Response(sent.status, sent.reason, headers, InMemoryBody(snapshot.html), sent.peer)
            attempt.parse.reset_cpu_limit()
            read_page(attempt, hop)
            self._last = snapshot, hop
        return self._last[1]

    def final_hop(self, snapshot: DomSnapshot) -> Hop:
        """Parses the last snapshot, and adds the rows that the page dropped earlier."""
        hop = self.parse_snapshot(snapshot)
        self._rows.add_to(hop.page)
        return hop

    def rows_were_replaced(self, snapshot: DomSnapshot, action: LastAction) -> bool:
        return self._rows.observe(self.parse_snapshot(snapshot).page, action)

    def content_of(self, snapshot: DomSnapshot) -> Content:
        """Returns how much the snapshot has of the task's values. The shell that the server sent counts as nothing."""
        page, plain = self.parse_snapshot(snapshot).page, self._plain.page
        missing = missing_values(self._attempt, page, plain)
        if missing.is_loading:
            return Content.LOADING
        if missing.is_everything or (page.is_shell and page.title == plain.title):
            return Content.NOTHING
        return Content.DOUBTFUL if missing.doubtful else Content.SOME if missing.names else Content.ALL


def content_type_header(response: Response, charset: str | None) -> tuple[str, str]:
    essence = _XHTML if response.content_type == _XHTML else "text/html"
    return "Content-Type", f"{essence}; charset={charset or 'utf-8'}"


class MissingValues(NamedTuple):
    """What the task asks for and a page lacks. A placeholder is no value."""

    names: frozenset[str]  # Such as "items", "title" or "field price".
    is_everything: bool  # The page has nothing at all of what the task asks for.
    doubtful: frozenset[str] = frozenset()  # Those of `names` whose value could also be real, such as $0.00.
    is_loading: bool = False  # One of them is certainly a placeholder.


def missing_values(attempt: Attempt, page: Page, plain: Page) -> MissingValues:
    """Compares a page with what the task wants from it: fields, items, a title, links and downloads.

    `plain` is the page before it was rendered. A zero or a dash that a script has written is a real value.
    """
    assert attempt.location.url is not None
    options, columns, plain_columns = attempt.options, _columns(attempt.options, page), _columns(attempt.options, plain)
    found: dict[str, object] = {name: not all(map(is_empty, values)) for name, values in columns.items()}
    if options.has_items:
        found["items"] = any(not is_empty(value) for row in page.items or () for value in row.values())
    if wants_links(attempt.entry, attempt.compiled.recipe, attempt.location.url):
        found["links"] = page.links or page.nofollow
    if options.download:
        found["downloads"] = page.downloads
    if options.keep_links:
        found["anchors"] = page.anchors
    loading = {name for name, values in columns.items() if is_placeholder([*filterfalse(is_empty, values)])}
    if page.is_shell and found.keys() != {"title"}:
        return MissingValues(frozenset(found), is_everything=True, is_loading=bool(loading))
    absent = {name for name, is_there in found.items() if not is_there}
    doubtful = {
        name
        for name, values in columns.items()
        if values and name not in absent and values == plain_columns[name] and may_be_placeholder(values)
    }
    is_everything = bool(found) and len(absent | loading) == len(found)
    return MissingValues(frozenset(absent | loading | doubtful), is_everything, frozenset(doubtful), bool(loading))


def _columns(options: Options, page: Page) -> dict[str, list[Any]]:
    """Returns the values, in all of the page's rows, of each thing that the task must have."""
    rows = [page.fields or {}] if page.items is None else page.items
    names = [name for name in options.field_names if name not in options.optional] or options.field_names
    columns = {f"field {name}": [row.get(name) for row in rows] for name in names}
    if options.has_own_columns:
        columns["cells"] = [value for row in rows for value in row.values()]
    if "title" in options.require or not (options.fields or options.has_items or "title" in options.optional):
        columns["title"] = [page.title]
    return columns


class RowAccumulator:
    """Keeps the rows that a page removes as it is scrolled or clicked, as virtual lists and in-page pagination do."""

    def __init__(self) -> None:
        self._last: list[_ItemRow] = []
        self._dropped: dict[bytes, _ItemRow] = {}
        self._links: dict[str, None] = {}
        self._size = 0

    def observe(self, page: Page, action: LastAction) -> bool:
        """Keeps the rows that the page has dropped since the previous call, and returns whether there were any."""
        if action == "start":
            self._last, self._dropped, self._links, self._size = [], {}, {}, 0
        last, self._last = self._last, page.items or []
        self._links |= dict.fromkeys(page.links)
        if _are_same_rows(last, self._last) and (
            action == "scroll" or len(self._last) > len(last) or self._last == last
        ):
            return False
        known = self._dropped.keys() | set(map(_row_key, self._last))
        dropped = {key: row for row in last if (key := _row_key(row)) not in known}
        self._dropped |= dropped
        self._size += sum(map(len, dropped))
        if self._size > MAX_VALUES_BYTES:
            raise FetchError("too_large", f"the page's fields come to more than {MAX_VALUES_BYTES // MIB} MiB")
        return bool(dropped)

    def add_to(self, page: Page) -> None:
        """Puts the dropped rows before the page's own, and adds the links that were seen along the way."""
        if not self._dropped:
            return
        page.items = rows = [
            *self._dropped.values(),
            *(row for row in page.items or [] if _row_key(row) not in self._dropped),
        ]
        page.links = list(self._links | dict.fromkeys(page.links))
        page.empty_fields = empty_in_every_row(page.empty_fields, rows)


def _are_same_rows(last: list[_ItemRow], now: list[_ItemRow]) -> bool:
    """Returns whether most rows are still in their places.

    A row may change, as when its picture loads late. So it is recognized by any value that no other row had.
    """
    counts = Counter(_row_key(pair) for row in last for pair in row.items())
    same = sum(
        was == row or any(counts[_row_key(pair)] == 1 and pair in row.items() for pair in was.items())
        for was, row in zip(last, now, strict=False)
    )
    return same > len(last) / 2 or not last
