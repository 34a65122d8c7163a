"""The stages that read a response: a redirect, a failure, or a page."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import msgspec

from scraperd.engine.fetch.attempt import Attempt, Hop, Verdict
from scraperd.engine.fetch.findings import wants_links
from scraperd.engine.parser import Parsing
from scraperd.model.errors import FetchError
from scraperd.model.options import Options
from scraperd.model.result import KeptPage
from scraperd.model.urls import Url, parse_url, shares_origin, with_route
from scraperd.page.reader import Page, Reader, open_reader
from scraperd.page.recipe import compile_recipe
from scraperd.page.sitemap import open_sitemap
from scraperd.web.challenges import REFUSALS, START_BYTES, challenge_in
from scraperd.web.http1.body import DRAIN_SECONDS
from scraperd.web.net.deadlines import deadline
from scraperd.web.request import Request, redirected, started_by
from scraperd.web.response import Response

RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 522, 524})
_TITLE_ONLY = compile_recipe(Options())
PATIENCE_SECONDS = 1.0  # for a piece that the page could do without


def follow_redirect(attempt: Attempt, hop: Hop) -> Verdict:
    if (target := hop.response.location(hop.request.url)) is None:
        return None
    attempt.visit.let_go(hop.response)
    place = hop.response.header("location") or ""
    target = _routed(attempt, target, place if "#" in place else hop.request.url.href)
    if hop.request.body is None or hop.response.status not in (307, 308):
        return redirected(hop.request, target, attempt.visit.home)
    if not shares_origin(target, hop.request.url):
        raise FetchError("redirect", f"the POST is redirected to {target.origin}, and a body stays within its origin")
    return hop.request._replace(url=target)


def keep_page(attempt: Attempt, hop: Hop) -> None:
    """Reads the whole body, however little of it the later stages need, and hands it to them from memory."""
    if hop.is_read:
        return
    url, sent = hop.request.url, hop.response
    try:
        with sent:
            body = b"".join(attempt.body(sent))
    except FetchError:
        if sent.is_success:
            raise
        return  # its status says more
    packed = attempt.parse(partial(zlib.compress, body, 1))
    headers = [header for header in sent.headers if not (attempt.site and header[0].lower() == "set-cookie")]
    attempt.kept = KeptPage(
        msgspec.structs.replace(attempt.result),
        url.origin + url.target,
        sent.peer.address,
        sent.reason,
        headers,
        packed,
    )
    hop.response = sent.with_body(body)


def refuse_failure(attempt: Attempt, hop: Hop) -> None:
    response = hop.response
    if response.is_success or hop.is_read:
        return
    start = _start_of(attempt, response) if response.status in REFUSALS else b""
    challenge = challenge_in(response.status, response.headers, start)
    attempt.visit.let_go(response)
    detail = f"the server answered {response.status} {response.reason[:100]}".strip()
    detail += f", with a challenge by {challenge}, which scraperd does not solve" if challenge else ""
    raise FetchError("http", detail, passing=response.status in RETRIED_STATUSES)


def _start_of(attempt: Attempt, response: Response) -> bytes:
    """As much as comes at once. The status has settled the outcome, so the budget stands still."""
    pieces = []
    with suppress(FetchError), attempt.budget, deadline(DRAIN_SECONDS, lambda: FetchError("timeout", "")):
        for piece in response.body(START_BYTES):
            pieces.append(piece)
    return b"".join(pieces)


def read_page(attempt: Attempt, hop: Hop) -> None:
    """Passes the body to the parser, piece by piece, until it has heard enough."""
    if hop.is_read:
        return
    url, response, recipe = hop.request.url, hop.response, attempt.brief.recipe
    base = (parse_url(url.origin + url.target) if url.userinfo else None) or url  # no password in any link
    if attempt.role == "sitemap":
        reader = open_sitemap(base)
    elif attempt.role == "download":
        reader = open_reader(_TITLE_ONLY, base, response.headers, links=False)
    else:
        links = not attempt.options.offline and wants_links(attempt.entry, recipe, url)
        reader = open_reader(recipe, base, response.headers, links=links, explain=attempt.trace.is_on)
    pieces = attempt.body(response, gunzip=attempt.role == "sitemap")
    read = _read_whole if reader.needs_all else _read
    attempt.parse.fall_in()
    hop.page = read(reader, _unless_a_challenge(response, pieces), attempt.parse)
    attempt.parse.fall_in()
    attempt.visit.let_go(response)


def follow_refresh(attempt: Attempt, hop: Hop) -> Verdict:
    if not (hop.page.refresh and (target := parse_url(hop.page.refresh))):
        return None
    return Request(
        _routed(attempt, target, hop.page.refresh), initiator=started_by(hop.request.url, attempt.visit.home)
    )


def _routed(attempt: Attempt, target: Url, written: str) -> Url:
    return (attempt.options.renders and attempt.role == "page" and with_route(target, written)) or target


def _unless_a_challenge(response: Response, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Some come with a 2xx, and their title would pass for the page's."""
    first = next(pieces, b"")
    if challenge := challenge_in(response.status, response.headers, first):
        raise FetchError("unwanted", f"the page is a challenge by {challenge}, which scraperd does not solve")
    yield first
    yield from pieces


def _read_whole(reader: Reader, pieces: Iterable[bytes], parse: Parsing) -> Page:
    body = b"".join(pieces)
    parse.fall_in()
    return parse(partial(_finish, reader, body))


def _finish(reader: Reader, body: bytes) -> Page:
    reader.feed(body)
    return reader.finish()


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
