"""Where responses come from. A new source is a function of the type `Source`, and a line in `source_for`."""

import zlib
from collections.abc import Callable
from functools import partial

import msgspec

from scraperd.engine.fetch.attempt import Attempt, Hop, Verdict
from scraperd.engine.lookups import Lookups
from scraperd.model.errors import FetchError
from scraperd.model.options import Options
from scraperd.model.result import KeptPage
from scraperd.model.urls import parse_url
from scraperd.protocol.link import Question
from scraperd.web.request import Request
from scraperd.web.response import Peer, Response, WholeBody

# None: there is no page to read, and the attempt's result stands as it is.
Source = Callable[[Attempt, Request], Response | None]


def source_for(options: Options, lookups: Lookups) -> Source:
    return partial(kept, lookups) if options.offline else live


def ask(source: Source, attempt: Attempt, hop: Hop) -> Verdict:
    """The stage at which the request becomes a response."""
    if (response := source(attempt, hop.request)) is None:
        return "done"
    hop.response = response
    attempt.result.status, attempt.result.content_type = response.status, response.content_type
    attempt.public |= response.peer.public
    return None


def live(attempt: Attempt, request: Request) -> Response:
    """From the host."""
    before = attempt.spent if attempt.trace.is_on else 0.0
    response = attempt.visit.send(request, attempt.jar, attempt.public)
    if attempt.trace.is_on:
        facts = {"status": response.status, "address": response.peer.address, "content_type": response.content_type}
        attempt.trace.note(
            "hop", url=request.url, method=request.method, **facts, ms=round((attempt.spent - before) * 1000)
        )
    return response


def kept(lookups: Lookups, attempt: Attempt, request: Request) -> Response | None:
    """From the store: the last response that the URL gave. One that gave no page gives the same failure again."""
    with attempt.budget:
        stored = lookups.ask(Question("kept", attempt.place.task, attempt.n))
    if stored is None:
        raise FetchError("not_kept", "the task that was copied has no kept page for this URL")
    page = msgspec.msgpack.decode(stored, type=KeptPage)
    attempt.result = result = page.result
    attempt.url, attempt.is_rendered = parse_url(page.url), bool(result.more and result.more.rendered)
    if attempt.role == "sitemap" or not attempt.url or page.body is None or not 200 <= (result.status or 0) < 300:
        attempt.has_no_values = True
        return None
    result.error = result.detail = None
    body = WholeBody(attempt.parse(partial(zlib.decompress, page.body)))
    return Response(result.status or 200, page.reason, page.headers, body, Peer(page.address, result.public))
