"""The stages that get a response, act on its status, and read its body into a page."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial

from scraperd.engine.fetch.context import Attempt, Hop, NextStep
from scraperd.engine.fetch.links import wants_links
from scraperd.engine.parser import ParseContext
from scraperd.formats.mime import may_be_html
from scraperd.model.errors import FetchError
from scraperd.model.options import Options
from scraperd.model.relative_dates import FetchTime
from scraperd.model.urls import Url, parse_url, shares_origin, with_route
from scraperd.page.page import Page
from scraperd.page.reader import Reader, open_reader
from scraperd.page.recipe import Recipe, compile_recipe
from scraperd.web.pool import DRAIN_SECONDS
from scraperd.web.refusals import REFUSALS, START_BYTES, challenge_in, wait_in_body
from scraperd.web.request import Request, redirected, started_by
from scraperd.web.response import Response
from scraperd.web.tcp import deadline

RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 522, 524})
STALL_SECONDS = 1.0  # The wait for more of a body whose title is already known.


def send_request(attempt: Attempt, hop: Hop) -> None:
    """Sends the hop's request to the host, and receives the response's headers. Later stages read the body."""
    request = hop.request
    before = attempt.spent if attempt.trace.is_on else 0.0
    response = attempt.client.send(
        request, attempt.session.jar, attempt.location.public_only, attempt.session.login.token
    )
    if attempt.trace.is_on:
        facts = {"status": response.status, "address": response.peer.address, "content_type": response.content_type}
        ms = round((attempt.spent - before) * 1000)
        attempt.trace.note("hop", url=request.url, method=request.method, **facts, ms=ms)
    set_response(attempt, hop, response)


def set_response(attempt: Attempt, hop: Hop, response: Response) -> None:
    """Makes this the hop's response, and copies its status and type into the result."""
    hop.response = response
    attempt.result.status, attempt.result.content_type = response.status, response.content_type
    attempt.location.public_only |= response.peer.public


def follow_redirect(attempt: Attempt, hop: Hop) -> NextStep:
    """Returns the request that an HTTP redirect asks for. Only 307 and 308 resend a body, and only to its origin."""
    if (target := hop.response.location(hop.request.url)) is None:
        return None
    attempt.client.drain_and_close(hop.response)
    location = hop.response.header("location") or ""
    target = _keep_hash_route(attempt, target, location if "#" in location else hop.request.url.href)
    if hop.request.body is None or hop.response.status not in (307, 308):
        return redirected(hop.request, target, attempt.client.seed)
    if not shares_origin(target, hop.request.url):
        raise FetchError("redirect", f"the POST is redirected to {target.origin}, and a body stays within its origin")
    return hop.request._replace(url=target)


def check_status(attempt: Attempt, hop: Hop) -> None:
    """Fails the attempt unless the status is 2xx. The message names the vendor if the response is a bot challenge.

    For `try`, it notes what the error page says, unless that answers a login and so may repeat the password.
    """
    response = hop.response
    if response.is_success or hop.not_modified:
        return
    is_explained = attempt.trace.is_on and not attempt.traits.is_login
    start = read_start(attempt, response) if response.status in REFUSALS or is_explained else b""
    if is_explained and start:
        from scraperd.page.explanation import explain_error_page  # Only `try` needs it.

        attempt.trace.note(
            "error_page", **attempt.parse(partial(explain_error_page, hop.request.url, response.headers, start))
        )
    challenge = challenge_in(response.status, response.headers, start)
    if wait := wait_in_body(response, start):
        attempt.client.record_rate_limit(response.status, wait)
    attempt.client.drain_and_close(response)
    detail = f"the server answered {response.status} {response.reason[:100]}".strip()
    detail += f", with a challenge by {challenge}, which scraperd does not solve" if challenge else ""
    is_rate_limited = attempt.client.is_rate_limited
    detail += ", since its rate limit was reached" if is_rate_limited else ""
    raise FetchError("http", detail, retryable=response.status in RETRIED_STATUSES or is_rate_limited)


def read_start(attempt: Attempt, response: Response) -> bytes:
    """Returns as much of an error's body as arrives promptly.

    The timeout is paused, so that a slow body cannot turn an HTTP error into a timeout.
    """
    pieces = []
    with suppress(FetchError), attempt.budget, deadline(DRAIN_SECONDS, lambda: FetchError("timeout", "")):
        for piece in response.body(START_BYTES):
            pieces.append(piece)
    return b"".join(pieces)


def read_page(attempt: Attempt, hop: Hop) -> None:
    """Parses the body into `hop.page`. It reads only as much as the task needs, which for a title is the start."""
    if hop.not_modified:
        return
    hop.page = _read_body(attempt, hop)
    attempt.parse.yield_to_hub()
    attempt.client.drain_and_close(hop.response)


def _read_body(attempt: Attempt, hop: Hop) -> Page:
    """Feeds the body to a reader, and returns the page.

    The reader and the decompressor are freed on return, so the next fetcher reuses memory that is in the CPU's cache.
    """
    reader = _open_reader(attempt, hop)
    pieces = attempt.read_body(hop.response, gunzip=attempt.traits.is_sitemap)
    read = _read_whole if reader.needs_all else _read_until_enough
    attempt.parse.yield_to_hub()
    return read(reader, _check_start(hop, pieces), attempt.parse)


def _open_reader(attempt: Attempt, hop: Hop) -> Reader:
    """Returns the reader for the URL's role: a sitemap, a download or a page."""
    url, headers, recipe = hop.request.url, hop.response.headers, attempt.compiled.recipe
    base = (parse_url(url.origin + url.target) if url.userinfo else None) or url  # Keeps the password out of links.
    if attempt.traits.is_sitemap:
        return attempt.parse(lambda: _open_sitemap(base))
    if attempt.traits.is_file:
        return open_reader(_recipe_for_files(attempt.options.fail_if), base, headers, links=False)
    is_crawling = attempt.options.follows_links and not attempt.options.offline
    links = is_crawling and wants_links(attempt.entry, recipe, url)
    if attempt.options.fields and not attempt.output.fetch_time:  # An offline task has the original fetch's time.
        attempt.output.fetch_time = FetchTime(attempt.result.fetched_at or time.time())
    return open_reader(
        recipe, base, headers, links=links, explain=attempt.trace.is_on, fetch_time=attempt.output.fetch_time
    )


@lru_cache(maxsize=64)
def _recipe_for_files(fail_if: tuple[str, ...]) -> Recipe:
    """Returns the recipe for a download, from which nothing is taken but a title and what --fail-if looks for."""
    return compile_recipe(Options(fail_if=fail_if))


def follow_refresh(attempt: Attempt, hop: Hop) -> NextStep:
    """Returns the request that a Refresh header or a <meta> refresh asks for, which counts as a redirect."""
    if not (hop.page.refresh and (target := parse_url(hop.page.refresh))):
        return None
    initiator = started_by(hop.request.url, attempt.client.seed)
    return Request(_keep_hash_route(attempt, target, hop.page.refresh), initiator=initiator)


def check_not_empty(attempt: Attempt, hop: Hop) -> None:
    """Fails a 200 whose body is empty although the task takes something from it, as a crashed script's often is.

    Some sites answer so past the last page number, so paging judges those pages itself.
    """
    if not hop.is_empty or hop.response.status != 200 or (attempt.options.counts_pages and attempt.paging.before):
        return
    has_fields_in_body = attempt.compiled.recipe.needs - {"headers"}
    if has_fields_in_body or (attempt.options.follows_links and may_be_html(hop.response.content_type or "")):
        detail = "the server answered 200 with an empty body"
        raise FetchError("protocol", detail, retryable=not attempt.options.offline)


def _keep_hash_route(attempt: Attempt, target: Url, written: str) -> Url:
    """Adds a fragment such as #/products back to a redirect's target, if the page may be rendered."""
    return (attempt.options.renders and attempt.traits.is_in_scope and with_route(target, written)) or target


def _check_start(hop: Hop, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Yields the pieces of a body, and notes if it is empty.

    It fails a bot challenge that comes with a 2xx, whose title would pass for the page's.
    """
    response, first = hop.response, next(pieces, b"")
    while first.isspace() and len(first) < START_BYTES and (more := next(pieces, b"")):
        first += more
    hop.is_empty = not first or (first.isspace() and len(first) < START_BYTES)
    if challenge := challenge_in(response.status, response.headers, first):
        raise FetchError("unwanted", f"the page is a challenge by {challenge}, which scraperd does not solve")
    yield first
    yield from pieces


def _open_sitemap(url: Url) -> Reader:
    from scraperd.page.sitemap import open_sitemap  # Most tasks read no XML.

    return open_sitemap(url)


def _read_whole(reader: Reader, pieces: Iterable[bytes], parse: ParseContext) -> Page:
    """Receives the whole body, and then parses it in one step."""
    body = b"".join(pieces)
    parse.yield_to_hub()
    return parse(partial(_feed_and_finish, reader, body))


def _feed_and_finish(reader: Reader, body: bytes) -> Page:
    reader.feed(body)
    return reader.finish()


def _read_until_enough(reader: Reader, pieces: Iterable[bytes], parse: ParseContext) -> Page:
    """Feeds the body to the reader piece by piece, and stops as soon as the reader has all that it needs.

    Once the reader could give a usable page, a body that stalls or breaks gives that page instead of an error.
    """
    partial_page, rest = None, iter(pieces)
    while True:
        try:
            piece = _next_unless_stalled(rest) if partial_page else next(rest, None)
        except FetchError:
            if partial_page:
                return partial_page
            raise
        if piece is None:
            return parse(reader.finish)
        partial_page, is_enough = parse(partial(_feed, reader, piece))
        if partial_page and is_enough:
            return partial_page


def _feed(reader: Reader, piece: bytes) -> tuple[Page | None, bool]:
    """Feeds one piece to the reader. Returns the page so far, if it is usable, and whether that page is final."""
    return (reader.finish(), True) if reader.feed(piece) else (reader.fallback(), False)


def _next_unless_stalled(pieces: Iterator[bytes]) -> bytes | None:
    with deadline(STALL_SECONDS, lambda: FetchError("timeout", "the body stalled")):
        return next(pieces, None)
