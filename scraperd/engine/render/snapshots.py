"""Extracts a task's values from snapshots of a rendered page, and tells which values a page is missing."""

from functools import partial
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

from scraperd.browser.frames import DomSnapshot
from scraperd.browser.readiness import Content, RowChange
from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.engine.fetch.links import wants_links
from scraperd.engine.fetch.response import read_page
from scraperd.engine.render.rows import Row, RowAccumulator
from scraperd.engine.render.subrequests import headers_for_browser
from scraperd.model.options import Options
from scraperd.model.result import empty_in_every_row, is_empty
from scraperd.model.urls import parse_url, with_route
from scraperd.page.page import Page
from scraperd.page.placeholders import is_placeholder, may_be_placeholder
from scraperd.page.rendered import with_responses, with_stand_ins_noted
from scraperd.web.response import InMemoryBody, Response

_XHTML = "application/xhtml+xml"
_PLAIN_BODY_HEADERS = ("content-type", "etag", "last-modified", "refresh")
_LINK_LISTS = ("links", "downloads", "anchors")


class SnapshotExtractor:
    """Parses DOM snapshots just as a plain response is parsed. It is the browser's `SnapshotReader`."""

    def __init__(self, attempt: Attempt, plain: Hop) -> None:
        self._attempt, self._plain = attempt, plain
        self._last: tuple[DomSnapshot, Hop] | None = None
        self._lists: dict[str | None, RowAccumulator] = {}  # The items, and each field that has all values by its name.
        self._links: dict[str, dict[Any, None]] = {}  # All that were seen, by their attribute of the page.

    def parse_snapshot(self, snapshot: DomSnapshot) -> Hop:
        """Returns a hop whose response and page are the snapshot's. The latest one is cached."""
        if self._last is None or self._last[0] != snapshot:
            attempt, request, sent = self._attempt, self._plain.request, self._plain.response
            shown = with_route(parse_url(snapshot.url), snapshot.url)  # A script may have changed the path.
            url = shown if shown and shown.origin == request.url.origin else request.url
            hop = Hop(request._replace(url=url))
            headers = [*headers_for_browser(sent, *_PLAIN_BODY_HEADERS), content_type_header(sent, "utf-8")]
            hop.response = Response(sent.status, sent.reason, headers, InMemoryBody(_markup(snapshot)), sent.peer)
            attempt.parse.reset_cpu_limit()
            read_page(attempt, hop)
            self._last = snapshot, hop
        return self._last[1]

    def final_hop(self, snapshot: DomSnapshot) -> Hop:
        """Parses the last snapshot, and adds the rows and links that the page dropped earlier."""
        page = (hop := self.parse_snapshot(snapshot)).page
        for name, rows in self._lists.items():
            if name is None:
                page.items = rows.rows
                page.item_keys = page.item_keys and [*dict.fromkeys(key for row in page.items for key in row)]
            elif page.fields:
                page.fields[name] = [row[name] for row in rows.rows]
        if self._lists:
            page.empty_fields = empty_in_every_row(self._attempt.options.field_names, page.items or [page.fields or {}])
        for name, links in self._links.items():
            setattr(page, name, list(links))
        return hop

    @property
    def may_have_merged_rows(self) -> bool:
        return any(rows.may_have_merged_rows for rows in self._lists.values())

    def start_rows(self, snapshot: DomSnapshot) -> None:
        page = self.parse_snapshot(snapshot).page
        self._lists = {name: RowAccumulator(rows) for name, rows in self._lists_in(page).items()}
        self._links = {name: dict.fromkeys(getattr(page, name)) for name in _LINK_LISTS}

    def note_rows(self, snapshot: DomSnapshot, cause: Literal["scroll", "click"], *, is_virtual: bool) -> RowChange:
        page, links_before = self.parse_snapshot(snapshot).page, sum(map(len, self._links.values()))
        changes = [
            self._attempt.parse(partial(self._lists[name].add_view, rows, cause, is_virtual=is_virtual))
            for name, rows in self._lists_in(page).items()
        ]
        for name, links in self._links.items():
            links.update(dict.fromkeys(getattr(page, name)))
        has_new = any(each.has_new for each in changes) or sum(map(len, self._links.values())) > links_before
        return RowChange(has_new, any(each.has_dropped for each in changes))

    def _lists_in(self, page: Page) -> dict[str | None, list[Row]]:
        options = self._attempt.options
        if options.has_items:
            return {None: page.items or []}
        names = [name.removesuffix("[]") for name in options.fields if name.endswith("[]")]
        return {name: [{name: value} for value in (page.fields or {}).get(name) or ()] for name in names}

    def values_of(self, snapshot: DomSnapshot) -> object:
        return values_of(self.parse_snapshot(snapshot).page)

    def content_of(self, snapshot: DomSnapshot) -> Content:
        """Returns how much the snapshot has of the task's values. The shell that the server sent counts as nothing."""
        page, plain = self.parse_snapshot(snapshot).page, self._plain.page
        missing = missing_values(self._attempt, page, plain)
        if missing.is_loading:
            return Content.LOADING
        if missing.is_everything or (page.is_shell and page.title == plain.title):
            return Content.NOTHING
        return Content.DOUBTFUL if missing.doubtful else Content.SOME if missing.names else Content.ALL


def _markup(snapshot: DomSnapshot) -> bytes:
    html = with_stand_ins_noted(snapshot.html)
    if not snapshot.responses:
        return html
    return with_responses(html, [(url, body.decode("utf-8-sig", "replace")) for url, body in snapshot.responses])


def values_of(page: Page) -> object:
    """Returns what the task takes from the page: its items, its fields, or its title."""
    return page.items if page.items is not None else page.fields or page.title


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
    if page.is_shell and found.keys() - {"title"}:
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
    if "title" in options.require or not (
        options.fields or options.has_items or options.takes_pictures or "title" in options.optional
    ):
        columns["title"] = [page.title]
    return columns
