"""A page's requests as the browser asks for them: which are passed on, and when they have gone quiet."""

import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, time
from typing import NamedTuple

from gevent.pool import Pool

from scraperd.browser.devtools import Params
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
_ROUNDS_THAT_COUNT = 2  # a request that has ended so often, and is made again, is polling


class Asked(NamedTuple):
    url: str
    kind: str  # the protocol's resource type, such as Script or XHR
    method: str
    headers: dict[str, str]
    body: bytes | None
    is_a_strangers: bool = False  # it comes from a frame of another origin than the page's
    redirected_from: tuple[str, ...] = ()  # the URLs whose redirects led to this one


class Answer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes  # decoded
    content_type: str | None = None
    is_cached: bool = False


Network = Callable[[Asked], Answer]  # raises FetchError for a request that is refused, or fails

# A page that saw an image fail might put another address in its place.
_BLANK_IMAGE = Answer(
    200,
    [("Content-Type", "image/svg+xml"), ("Access-Control-Allow-Origin", "*")],
    b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>',
)


@dataclass(slots=True)
class Exchange:
    """What became of one request. It has neither an answer nor a reason while it is open."""

    url: str
    kind: str
    method: str
    answer: Answer | None = None  # less its headers and body
    why_not: str | None = None
    error: FetchError | None = None  # if the page might have had a use for it
    is_polling: bool = False
    is_for_more: bool = False  # it came after a scroll or a click

    @property
    def status(self) -> int:
        return self.answer.status if self.answer else 0

    @property
    def is_for_data(self) -> bool:
        return self.kind in ("Script", "XHR", "Fetch")

    @property
    def is_open(self) -> bool:
        return not (self.answer or self.why_not)


def asked_in(event: Params) -> Asked:
    request = event["request"]
    parts = [b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ())]
    body = b"".join(parts) if request.get("hasPostData") else None
    return Asked(request["url"], event["resourceType"], request["method"], request["headers"], body)


def fulfilment(answer: Answer) -> Params:
    headers = "\0".join(f"{name}: {value}" for name, value in answer.headers).encode("latin-1")
    return {
        "responseCode": answer.status,
        "responsePhrase": "OK" if answer.status == 200 else "Answered",
        "binaryResponseHeaders": b64encode(headers).decode(),
        "body": b64encode(answer.body).decode(),
    }


def _likeness(asked: Asked) -> int:
    """The same for requests that differ only by the present time or a random fraction, as is done to defeat caches."""
    now = int(time()) // 1000
    return hash((asked.method, re.sub(rf"({now}|{now - 1})\d{{3,}}|0\.\d{{9,}}", "", asked.url), asked.body))


class Traffic:
    """Each request that is passed on has a greenlet, which ends with the page."""

    def __init__(self, network: Network, on_fault: Callable[[Exception], None]) -> None:
        self.exchanges: list[Exchange] = []
        self.news = 0  # the beginnings and ends of those that are no polling
        self._network, self._on_fault = network, on_fault
        self._pool = Pool(MAX_PAGE_REQUESTS)
        self._rounds: Counter[int] = Counter()
        self._passed_on = 0
        self._stirred_at = monotonic()
        self._is_closed = self._expects_more = False

    @property
    def awaited(self) -> list[Exchange]:
        return [each for each in self.exchanges if each.is_open and not each.is_polling] if self.open else []

    @property
    def open(self) -> int:
        return len(self._pool)

    @property
    def stirred_at(self) -> float:
        """When a request was last open, polling or not."""
        return monotonic() if self.open else self._stirred_at

    def expect_more(self) -> None:
        """Before a scroll or a click, which may ask for more with the very request that brought the last."""
        self._expects_more = True
        self._rounds.clear()

    def take(self, asked: Asked, reply: Callable[[Answer | None], None]) -> None:
        if self._is_closed or self._passed_on > MAX_PAGE_REQUESTS:
            reply(None)
            return
        exchange = Exchange(asked.url[:500], asked.kind, asked.method, why_not=NOT_LOADED.get(asked.kind))
        exchange.is_for_more = self._expects_more
        if not exchange.why_not:
            self._passed_on += 1
            if self._passed_on > MAX_PAGE_REQUESTS:
                exchange.error = FetchError("too_large", f"a page may make {MAX_PAGE_REQUESTS:,} requests")
                exchange.why_not = exchange.error.detail
        if exchange.error or not exchange.why_not or len(self.exchanges) < MAX_PAGE_REQUESTS:
            self.exchanges.append(exchange)
        if exchange.why_not:
            reply(_BLANK_IMAGE if asked.kind == "Image" else None)
            return
        exchange.is_polling = self._rounds[_likeness(asked)] >= _ROUNDS_THAT_COUNT
        self._stir(exchange)
        self._pool.spawn(self._pass_on, asked, exchange, reply)

    def close(self, grace: float = 0.0) -> None:
        """Returns once none is open."""
        self._is_closed = True
        try:
            if grace:
                self._pool.join(grace)
        finally:
            self._pool.kill()

    def _pass_on(self, asked: Asked, exchange: Exchange, reply: Callable[[Answer | None], None]) -> None:
        answer = None
        try:
            answer = self._network(asked)
            exchange.answer = answer._replace(headers=[], body=b"")
        except FetchError as error:
            exchange.why_not, exchange.error = error.detail, error.with_traceback(None)
        except Exception as fault:
            self._on_fault(fault)
        self._rounds[_likeness(asked)] += 1
        self._stir(exchange)
        reply(answer)

    def _stir(self, exchange: Exchange) -> None:
        self._stirred_at = monotonic()
        self.news += not exchange.is_polling
