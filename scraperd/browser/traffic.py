"""Passes a page's intercepted requests to the engine, and records them to tell when the page's network is idle."""

import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic, time
from typing import Literal, NamedTuple

from gevent.pool import Pool

from scraperd.browser.cdp import Params
from scraperd.browser.request_names import Purpose, purpose_of
from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_PAGE_REQUESTS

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
DATA_KINDS = ("XHR", "Fetch")
PICTURE_KINDS = ("Image", "Font")  # These are loaded after all for --screenshot and --pdf.
_ANSWERS_BEFORE_POLLING = 2  # A request that has been answered this often, and is made again, counts as polling.
_TRIES_BEFORE_POLLING = 4  # So does one that has ended this often in any way.
_BACKGROUND_SECONDS = 2.5  # How long a page is kept waiting for a request that does not seem to be for its data.
_BODY_START_BYTES = 16 * KIB

Cause = Literal["load", "action", "click", "scroll"]  # What was last done to a page: --do, --click or --scroll.


class InterceptedRequest(NamedTuple):
    """A request that the browser wants to make, and has paused until we answer it."""

    url: str
    kind: str  # CDP's resource type, such as Script or XHR.
    method: str
    headers: dict[str, str]
    body: bytes | None
    is_cross_origin: bool = False  # It comes, or may come, from a frame whose origin is not the page's.
    redirected_from: tuple[str, ...] = ()  # The URLs whose redirects led to this one.
    origin: str = ""  # The origin of the frame that makes it, if that is known.
    repeats: int = 0  # How often the same request has ended since the last action.


class RequestRules(NamedTuple):
    """What a task asks of its pages' requests."""

    block: Sequence[str] = ()  # Requests to URLs that match are refused.
    wanted: Sequence[re.Pattern[str]] = ()  # Responses from URLs that match are kept, for `response:` steps.
    loads_pictures: bool = False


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
    key: int = 0  # It is the same for repeats of a request.
    purpose: Purpose = Purpose.UNKNOWN
    cause: Cause = "load"
    round: int = 0  # The number of actions, scrolls and clicks before it.
    started_at: float = 0.0
    response: Fulfilment | None = None  # Without its headers and body.
    body_start: bytes = b""  # Kept for data requests only.
    failure_reason: str | None = None
    error: FetchError | None = None  # Not set for what is never loaded, or is blocked, since a page can do without.
    is_wanted: bool = False  # A `response:` step names it.
    is_redirected: bool = False  # A redirect led to it.
    is_polling: bool = False
    is_read: bool = True  # The script waits for the response, as far as can be told. It does not for most analytics.

    @property
    def status(self) -> int:
        return self.response.status if self.response else 0

    @property
    def is_data(self) -> bool:
        return self.kind in DATA_KINDS

    @property
    def may_carry_data(self) -> bool:
        """Whether the page's values may depend on it. The user has said that they do not if it is blocked."""
        is_blocked = self.failure_reason and not self.error
        return self.kind in (*DATA_KINDS, "Script", "Document", "WebSocket") and not is_blocked

    @property
    def is_background(self) -> bool:
        """Whether it has been open for a while, and seems to be a long poll or a tracker's request."""
        is_incidental = self.purpose != Purpose.UNKNOWN or not self.is_read
        return is_incidental and not self.is_wanted and monotonic() - self.started_at > _BACKGROUND_SECONDS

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


def without_cache_buster(url: str) -> str:
    """Returns the URL without the current time or a random fraction, which pages add to defeat caches."""
    now = int(time()) // 1000
    return re.sub(rf"({now}|{now - 1})\d{{3,}}|0\.\d{{9,}}", "", url)


class Traffic:
    """The requests of one page. Each one that is forwarded runs in its own greenlet, which ends with the page.

    A request that the page keeps repeating counts as polling. The page is not kept waiting for such requests, since
    they never stop.
    """

    def __init__(
        self, page_url: str, handler: RequestHandler, on_error: Callable[[Exception], None], rules: RequestRules
    ) -> None:
        self.subrequests: list[Subrequest] = []
        self.activity_count = 0  # Goes up whenever a request starts or ends, unless it is polling.
        self._page_url, self._handler, self._on_error, self._rules = page_url, handler, on_error, rules
        self._pool = Pool(2 * MAX_PAGE_REQUESTS)
        self._repeats: Counter[int] = Counter()
        self._answers: Counter[int] = Counter()
        self._wanted: dict[tuple[int, bytes], tuple[float, str]] = {}  # By key and body: when it began, and its URL.
        self._forwarded: Counter[bool] = Counter()  # Pictures are counted apart, so that they cannot crowd out data.
        self._round = 0
        self._cause: Cause = "load"
        self._last_active_at = monotonic()
        self._is_closed = False

    @property
    def pending(self) -> list[Subrequest]:
        """The open requests that the page may be waiting for: those since the last action, unless they are polling."""
        if not self.open_count:
            return []
        return [each for each in self.subrequests if each.is_open and each.round == self._round and not each.is_polling]

    @property
    def wanted_count(self) -> int:
        return len(self._wanted)

    def wanted_responses(self) -> tuple[tuple[str, bytes], ...]:
        """Returns the URL and body of each response that the task wants, in the order of their requests.

        A request that the page repeats, and that brings the same answer, counts once.
        """
        return tuple((url, body) for (_, body), (_, url) in sorted(self._wanted.items(), key=lambda each: each[1]))

    def loads(self, kind: str) -> bool:
        return kind not in NOT_LOADED or (self._rules.loads_pictures and kind in PICTURE_KINDS)

    @property
    def open_count(self) -> int:
        return len(self._pool)

    @property
    def last_active_at(self) -> float:
        """The time at which any request, polling or not, was last open."""
        return monotonic() if self.open_count else self._last_active_at

    def begin_round(self, cause: Cause) -> None:
        """Starts a new round, before an action, a scroll or a click.

        What counted as polling is forgotten, since the page may load more by repeating an earlier request.
        """
        self._cause = cause
        self._round += 1
        self._repeats.clear()
        self._answers.clear()

    def note_script_activity(self, unread_urls: Sequence[str], socket_urls: Sequence[str]) -> None:
        """Records what only the page can tell: which responses no script waits for, and which WebSockets it wanted."""
        unread = set(unread_urls)
        for each in self.subrequests:
            each.is_read = each.url not in unread
        for url in socket_urls:
            if len(self.subrequests) < MAX_PAGE_REQUESTS:
                socket = self._add(url, "WebSocket", "GET")
                socket.error = FetchError("render", "WebSockets are not opened")
                socket.failure_reason = socket.error.detail

    def handle(self, intercepted: InterceptedRequest, reply: Callable[[Fulfilment | None], None]) -> None:
        """Refuses the request or starts forwarding it, without waiting. `reply` gets the response, or else None."""
        refusal = self._reason_to_skip(intercepted)
        if refusal and not self._is_closed and len(self.subrequests) < MAX_PAGE_REQUESTS:
            self._add(intercepted.url, intercepted.kind, intercepted.method).failure_reason = refusal
        is_picture = intercepted.kind in PICTURE_KINDS
        if refusal or self._is_closed or self._forwarded[is_picture] > MAX_PAGE_REQUESTS:
            reply(_BLANK_IMAGE if intercepted.kind == "Image" else None)
            return
        subrequest = self._add(intercepted.url, intercepted.kind, intercepted.method)
        subrequest.is_redirected = bool(intercepted.redirected_from)
        subrequest.is_wanted = subrequest.is_data and any(each.search(intercepted.url) for each in self._rules.wanted)
        self._forwarded[is_picture] += 1
        if self._forwarded[is_picture] > MAX_PAGE_REQUESTS:
            subrequest.error = FetchError("too_large", f"a page may make {MAX_PAGE_REQUESTS:,} requests")
            subrequest.failure_reason = subrequest.error.detail
            reply(None)
            return
        key = subrequest.key = hash((intercepted.method, without_cache_buster(intercepted.url), intercepted.body))
        repeats = self._repeats[key]
        subrequest.is_polling = self._answers[key] >= _ANSWERS_BEFORE_POLLING or repeats >= _TRIES_BEFORE_POLLING
        self._note_activity(subrequest)
        self._pool.spawn(self._forward, intercepted._replace(repeats=repeats), subrequest, reply)

    def close(self, grace: float = 0.0) -> None:
        """Refuses new requests, gives the open ones `grace` seconds to finish, and kills the rest."""
        self._is_closed = True
        try:
            if grace:
                self._pool.join(grace)
        finally:
            self._pool.kill()

    def _reason_to_skip(self, intercepted: InterceptedRequest) -> str | None:
        if any(re.search(pattern, intercepted.url) for pattern in self._rules.block):
            return "--block names it"
        return None if self.loads(intercepted.kind) else NOT_LOADED[intercepted.kind]

    def _add(self, url: str, kind: str, method: str) -> Subrequest:
        subrequest = Subrequest(url[:500], kind, method, cause=self._cause, round=self._round, started_at=monotonic())
        if kind not in NOT_LOADED:
            subrequest.purpose = purpose_of(subrequest.url, self._page_url)
        self.subrequests.append(subrequest)
        return subrequest

    def _forward(
        self, intercepted: InterceptedRequest, subrequest: Subrequest, reply: Callable[[Fulfilment | None], None]
    ) -> None:
        response = None
        try:
            response = self._handler(intercepted)
            subrequest.response = response._replace(headers=[], body=b"")
            subrequest.body_start = response.body[:_BODY_START_BYTES] if subrequest.is_data else b""
            if subrequest.is_wanted and 200 <= response.status < 300:
                self._wanted.setdefault((subrequest.key, response.body), (subrequest.started_at, intercepted.url))
        except FetchError as error:
            subrequest.failure_reason, subrequest.error = error.detail, error.with_traceback(None)
        except Exception as unexpected:
            self._on_error(unexpected)
        self._repeats[subrequest.key] += 1
        self._answers[subrequest.key] += 0 < subrequest.status < 500
        self._note_activity(subrequest)
        reply(response)

    def _note_activity(self, subrequest: Subrequest) -> None:
        self._last_active_at = monotonic()
        self.activity_count += not subrequest.is_polling
