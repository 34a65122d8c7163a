"""The stages that read a response: a redirect, a failure, or a page."""

import zlib
from collections.abc import Iterable, Iterator
from functools import partial

from scraperd.engine.fetch.attempt import Attempt, Hop, Verdict
from scraperd.engine.fetch.findings import wants_links
from scraperd.engine.parser import Parsing
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_BODY_BYTES, MAX_SITEMAP_BYTES
from scraperd.model.result import KeptPage
from scraperd.model.urls import parse_url
from scraperd.page.reader import Page, Reader, open_reader
from scraperd.page.sitemap import open_sitemap
from scraperd.web.net.deadlines import deadline
from scraperd.web.request import Request
from scraperd.web.response import Response, WholeBody

RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 522, 524})
PATIENCE_SECONDS = 1.0  # for a piece that the page could do without


def follow_redirect(attempt: Attempt, hop: Hop) -> Verdict:
    if (target := hop.response.location(hop.request.url)) is None:
        return None
    attempt.visit.let_go(hop.response)
    return Request(target)


def keep_page(attempt: Attempt, hop: Hop) -> None:
    """Reads the whole body, however little of it the later stages need, and hands it to them from memory."""
    url, sent = hop.request.url, hop.response
    try:
        with sent:
            body = b"".join(sent.body(_most_bytes(attempt)))
    except FetchError:
        if 200 <= sent.status < 300:
            raise
        return  # its status says more
    packed = attempt.parse(partial(zlib.compress, body, 1))
    attempt.kept = KeptPage(
        attempt.result, url.origin + url.target, sent.peer.address, sent.reason, sent.headers, packed
    )
    hop.response = Response(sent.status, sent.reason, sent.headers, WholeBody(body), sent.peer)


def refuse_failure(attempt: Attempt, hop: Hop) -> None:
    response = hop.response
    if 200 <= response.status < 300:
        return
    attempt.visit.let_go(response)
    detail = f"the server answered {response.status} {response.reason[:100]}".strip()
    raise FetchError("http", detail, passing=response.status in RETRIED_STATUSES)


def read_page(attempt: Attempt, hop: Hop) -> None:
    """Passes the body to the parser, piece by piece, until it has heard enough."""
    url, response, recipe = attempt.url, hop.response, attempt.brief.recipe
    assert url is not None
    base = (parse_url(url.origin + url.target) if url.userinfo else None) or url  # no password in any link
    if attempt.role == "sitemap":
        reader = open_sitemap(base)
    else:
        links = not attempt.options.offline and wants_links(attempt.entry, recipe, url)
        reader = open_reader(recipe, base, response.headers, links=links)
    hop.page = _read(reader, response.body(_most_bytes(attempt), gunzip=attempt.role == "sitemap"), attempt.parse)
    attempt.visit.let_go(response)


def follow_refresh(attempt: Attempt, hop: Hop) -> Verdict:
    target = parse_url(hop.page.refresh) if hop.page.refresh else None
    return Request(target) if target else None


def _most_bytes(attempt: Attempt) -> int:
    limit = MAX_BODY_BYTES if attempt.options.offline else attempt.options.max_size
    return max(limit, MAX_SITEMAP_BYTES) if attempt.role == "sitemap" else limit


def _read(reader: Reader, pieces: Iterable[bytes], parse: Parsing) -> Page:
    so_far, rest = None, iter(pieces)
    while True:
        try:
            piece = _next_soon(rest) if so_far else next(rest, None)
        except FetchError:
            if so_far:
                return so_far
            raise
        if piece is None:
            return parse(reader.finish)
        so_far, is_enough = parse(partial(_feed, reader, piece))
        if so_far and is_enough:
            return so_far


def _feed(reader: Reader, piece: bytes) -> tuple[Page | None, bool]:
    return (reader.finish(), True) if reader.feed(piece) else (reader.fallback(), False)


def _next_soon(pieces: Iterator[bytes]) -> bytes | None:
    with deadline(PATIENCE_SECONDS, lambda: FetchError("timeout", "the body stalled")):
        return next(pieces, None)
