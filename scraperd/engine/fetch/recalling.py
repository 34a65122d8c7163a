"""The stages of a task with --since: what was known of a page, asking whether it has changed, and noting it anew."""

import zlib

import msgspec

from scraperd import __version__
from scraperd.engine.fetch.attempt import Attempt, Hop
from scraperd.engine.fetch.findings import wants_links
from scraperd.engine.fetch.posting import input_of
from scraperd.engine.lookups import Lookups
from scraperd.model.bodies import places_in
from scraperd.model.comparing import Known, page_key
from scraperd.model.digests import digest
from scraperd.model.errors import FetchError
from scraperd.model.options import Options
from scraperd.model.result import KeptPage, Memo
from scraperd.page.reader import Page
from scraperd.protocol.link import Question
from scraperd.web.dates import parse_date
from scraperd.web.response import Response

_decode_known = msgspec.json.Decoder(Known).decode


def shape_of(options: Options) -> int:
    """Stands for all that decides what is taken from a response. With another shape, an old page is of no use."""
    values = options.fields, options.each, options.table, options.fail_if, options.parser, options.max_size
    links = options.links, options.next, options.download, options.keep_links, options.keep_pages, options.sitemap
    asking = options.headers, options.user_agent, options.cookies, options.login
    return digest(
        __version__, values, links, asking, options.render, options.render_if_needed, options.scroll, options.click
    )


def recall(lookups: Lookups, attempt: Attempt, hop: Hop) -> None:
    if not attempt.must_recall:
        return
    places = places_in(attempt.brief.body) - {""}
    cells = msgspec.json.decode(input_of(lookups, attempt).cells or "{}") if places else {}
    with attempt.budget:
        answer = lookups.ask(Question("known", attempt.place.task, page_key(attempt.entry, cells, places)))
    attempt.known, attempt.must_recall = _decode_known(answer) if answer else None, False


def ask_if_changed(shape: int, attempt: Attempt, hop: Hop) -> None:
    if memo := _usable_memo(shape, attempt, hop):
        conditions = {"If-None-Match": memo.etag, "If-Modified-Since": memo.modified}
        headers = {name: value.encode("latin-1") for name, value in conditions.items() if value}
        hop.request = hop.request._replace(headers={**hop.request.headers, **headers})


def carry_on(shape: int, lookups: Lookups, attempt: Attempt, hop: Hop) -> None:
    """A 304 stands for the page as it was, and the later stages take that for what they have read."""
    if hop.response.status != 304 or not (memo := _usable_memo(shape, attempt, hop)):
        return
    assert attempt.known is not None
    attempt.visit.let_go(hop.response)
    was = attempt.known.row.result
    if attempt.options.keep_pages or attempt.role == "download":
        with attempt.budget:
            kept = lookups.ask(Question("kept", attempt.place.task, -attempt.known.id))
        if kept is None:
            raise FetchError("not_kept", "the page has not changed, and its last copy is no longer kept", passing=True)
        attempt.hold(len(kept))
        attempt.kept = msgspec.msgpack.decode(kept, type=KeptPage)
    attempt.result.content_type = was.content_type
    rows = [was.fields or {}] if was.items is None else was.items
    hop.page = Page(
        title=was.title,
        fields=was.fields,
        items=was.items,
        empty_fields=[name for name in attempt.options.field_names if all(row[name] in (None, "", []) for row in rows)],
        anchors=was.more.anchors or [] if was.more else [],
        **{name: getattr(memo, name) for name in _OF_THE_PAGE},
    )
    attempt.memo = msgspec.structs.replace(memo, etag=hop.response.header("etag") or memo.etag)


def remember(shape: int, attempt: Attempt, hop: Hop) -> None:
    """Notes what the next run needs to take a 304 for this page."""
    response = hop.response
    etag, modified = response.header("etag"), _trusty_date(response)
    may_be_stored = attempt.may_be_recalled and "no-store" not in ",".join(response.values("cache-control")).lower()
    if response.status == 200 and hop.request.body is None and (etag or modified) and may_be_stored:
        found = {name: getattr(hop.page, name) for name in _OF_THE_PAGE}
        if attempt.options.next == "rel":  # a 304 need not repeat the header
            found["next_url"] = response.links.get("next") or hop.page.next_url
        attempt.memo = Memo(_mark(shape, attempt, hop), etag, modified, **found)


_OF_THE_PAGE = ("is_html", "item_keys", "links", "nofollow", "sitemaps", "downloads", "next", "next_url", "detail")


def _usable_memo(shape: int, attempt: Attempt, hop: Hop) -> Memo | None:
    """A retry asks with no condition, in case that was what went wrong."""
    more = attempt.known.row.result.more if attempt.known else None
    is_plain = hop.request.body is None and not attempt.progress.attempts
    return more.memo if more and more.memo and is_plain and more.memo.mark == _mark(shape, attempt, hop) else None


def _mark(shape: int, attempt: Attempt, hop: Hop) -> int:
    url = hop.request.url
    with_links = wants_links(attempt.entry, attempt.brief.recipe, url)
    return shape ^ zlib.crc32(f"{attempt.role} {with_links} {url.href}".encode())


def _trusty_date(response: Response) -> str | None:
    """A page that was made in the very second of its response could change again under the same date."""
    modified = response.header("last-modified")
    if modified is None or (then := parse_date(modified)) is None:
        return None
    now = parse_date(response.header("date") or "")
    return modified if now is None or then < now else None
