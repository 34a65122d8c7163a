"""Passes a page's intercepted requests to the engine, and records them to tell when the page's network is idle."""

import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, time
from typing import NamedTuple

from gevent.pool import Pool

from scraperd.browser.cdp import Params
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PAGE_REQUESTS

NOT_LOADED = {
    "Image": "images are not loaded",
    "Font": "fonts are not loaded",
    "Media": "media is not loaded",
    "TextTrack": "media is not loaded",
    "Manifest": "manifests are not loaded",
    "Prefetch": "nothing is prefetched",
    "Ping": "beacons are not sent",
    "CSPViolationReport": "reports are not sent",
    "EventSource": "event streams are not opened",
}
_REPEATS_BEFORE_POLLING = 2  # A request that has completed this often, and is made again, counts as polling.


class InterceptedRequest(NamedTuple):
    """A request that the browser wants to make, and has paused until we answer it."""

    url: str
    kind: str  # CDP's resource type, such as Script or XHR.
    method: str
    headers: dict[str, str]
    body: bytes | None
    is_cross_origin: bool = False  # It comes, or may come, from a frame whose origin is not the page's.
    redirected_from: tuple[str, ...] = ()  # The URLs whose redirects led to this one.


class Fulfilment(NamedTuple):
    """The response that the browser gets for an intercepted request."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes  # Already decompressed.
    content_type: str | None = None
    is_cached: bool = False


RequestHandler = Callable[[InterceptedRequest], Fulfilment]  # Raises FetchError if the request is refused or fails.

# Images are not fetched. They get this blank one, since a page that sees an image fail may replace its URL.
_BLANK_IMAGE = Fulfilment(
    200,
    [("Content-Type", "image/svg+xml"), ("Access-Control-Allow-Origin", "*")],
    b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>',
)


@dataclass(slots=True)
class Subrequest:
    """The record of one request of a page. While the request is open, it has no response and no failure reason."""

    url: str
    kind: str
    method: str
    response: Fulfilment | None = None  # Without its headers and body.
    failure_reason: str | None = None
    error: FetchError | None = None  # Not set for the kinds that are never loaded, which a page can do without.
    is_polling: bool = False
    follows_action: bool = False  # It was made after a scroll or a click.

    @property
    def status(self) -> int:
        return self.response.status if self.response else 0

    @property
    def may_carry_data(self) -> bool:
        return self.kind in ("Script", "XHR", "Fetch")

    @property
    def is_open(self) -> bool:
        return not (self.response or self.failure_reason)


def parse_paused_request(event: Params) -> InterceptedRequest:
    """Converts a `Fetch.requestPaused` event into a request."""
    request = event["request"]
    parts = [b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ())]
    body = b"".join(parts) if request.get("hasPostData") else None
    return InterceptedRequest(request["url"], event["resourceType"], request["method"], request["headers"], body)


def fulfill_params(response: Fulfilment) -> Params:
    """Converts a response into the parameters of `Fetch.fulfillRequest`."""
    headers = "\0".join(f"{name}: {value}" for name, value in response.headers).encode("latin-1")
    return {
        "responseCode": response.status,
        "responsePhrase": "OK" if response.status == 200 else "Answered",
        "binaryResponseHeaders": b64encode(headers).decode(),
        "body": b64encode(response.body).decode(),
    }


def _polling_key(intercepted: InterceptedRequest) -> int:
    """Returns a key that is the same for repeats of a request, even if a timestamp or random number defeats caches."""
    now = int(time()) // 1000
    url = re.sub(rf"({now}|{now - 1})\d{{3,}}|0\.\d{{9,}}", "", intercepted.url)
    return hash((intercepted.method, url, intercepted.body))


class Traffic:
    """The requests of one page. Each one that is forwarded runs in its own greenlet, which ends with the page.

    A request that the page keeps repeating counts as polling. The page is not kept waiting for such requests, since
    they never stop.
    """

    def __init__(self, handler: RequestHandler, on_error: Callable[[Exception], None]) -> None:
        self.subrequests: list[Subrequest] = []
        self.activity_count = 0  # Goes up whenever a request starts or ends, unless it is polling.
        self._handler, self._on_error = handler, on_error
        self._pool = Pool(MAX_PAGE_REQUESTS)
        self._repeats: Counter[int] = Counter()
        self._forwarded = 0
        self._last_active_at = monotonic()
        self._is_closed = self._has_acted = False

    @property
    def pending(self) -> list[Subrequest]:
        """The open requests that the page may be waiting for, which are all but the polling ones."""
        return [each for each in self.subrequests if each.is_open and not each.is_polling] if self.open_count else []

    @property
    def open_count(self) -> int:
        return len(self._pool)

    @property
    def last_active_at(self) -> float:
        """The time at which any request, polling or not, was last open."""
        return monotonic() if self.open_count else self._last_active_at

    def begin_action(self) -> None:
        """Forgets what counted as polling.

        It is called before a scroll or click, which may load more by repeating an earlier request.
        """
        self._has_acted = True
        self._repeats.clear()

    def handle(self, intercepted: InterceptedRequest, reply: Callable[[Fulfilment | None], None]) -> None:
        """Refuses the request or starts forwarding it, without waiting. `reply` gets the response, or else None."""
        if self._is_closed or self._forwarded > MAX_PAGE_REQUESTS:
            reply(None)
            return
        subrequest = Subrequest(
            intercepted.url[:500], intercepted.kind, intercepted.method, failure_reason=NOT_LOADED.get(intercepted.kind)
        )
        subrequest.follows_action = self._has_acted
        if not subrequest.failure_reason:
            self._forwarded += 1
            if self._forwarded > MAX_PAGE_REQUESTS:
                subrequest.error = FetchError("too_large", f"a page may make {MAX_PAGE_REQUESTS:,} requests")
                subrequest.failure_reason = subrequest.error.detail
        if subrequest.error or not subrequest.failure_reason or len(self.subrequests) < MAX_PAGE_REQUESTS:
            self.subrequests.append(subrequest)
        if subrequest.failure_reason:
            reply(_BLANK_IMAGE if intercepted.kind == "Image" else None)
            return
        subrequest.is_polling = self._repeats[_polling_key(intercepted)] >= _REPEATS_BEFORE_POLLING
        self._note_activity(subrequest)
        self._pool.spawn(self._forward, intercepted, subrequest, reply)

    def close(self, grace: float = 0.0) -> None:
        """Refuses new requests, gives the open ones `grace` seconds to finish, and kills the rest."""
        self._is_closed = True
        try:
            if grace:
                self._pool.join(grace)
        finally:
            self._pool.kill()

    def _forward(
        self, intercepted: InterceptedRequest, subrequest: Subrequest, reply: Callable[[Fulfilment | None], None]
    ) -> None:
        response = None
        try:
            response = self._handler(intercepted)
            subrequest.response = response._replace(headers=[], body=b"")
        except FetchError as error:
            subrequest.failure_reason, subrequest.error = error.detail, error.with_traceback(None)
        except Exception as unexpected:
            self._on_error(unexpected)
        self._repeats[_polling_key(intercepted)] += 1
        self._note_activity(subrequest)
        reply(response)

    def _note_activity(self, subrequest: Subrequest) -> None:
        self._last_active_at = monotonic()
        self.activity_count += not subrequest.is_polling
