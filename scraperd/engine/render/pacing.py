"""Slows down a rendered page's requests, so that its scripts cannot hammer a host."""

from collections import Counter
from collections.abc import Iterator
from time import monotonic

from scraperd.browser.request_names import endpoint_of
from scraperd.browser.traffic import InterceptedRequest
from scraperd.engine.fetch.response import RETRIED_STATUSES
from scraperd.engine.politeness.health import backoff

_FREE_REPEATS = 10  # A page may repeat one request this often before it is held to one repeat a second.
_FREE_REFUSALS = 2  # A script may get a new token after a 401 and ask again at once.


class Backoff:
    """Holds back one page's requests to an endpoint that keeps failing, for as long as a URL's retries would wait."""

    def __init__(self) -> None:
        self._failures: Counter[str] = Counter()  # In a row, by endpoint.
        self._ready_at: dict[str, float] = {}

    def seconds_left(self, request: InterceptedRequest) -> float:
        return self._ready_at.get(endpoint_of(request.url), 0.0) - monotonic() if self._ready_at else 0.0

    def record(self, request: InterceptedRequest, status: int | None) -> None:
        """Notes how a request that reached the network ended. `status` is None if it got no response.

        An answer such as 404 is no failure of the endpoint, unless the page keeps asking the same.
        """
        is_refused_again = status and status >= 400 and request.repeats >= _FREE_REFUSALS
        if status is None or status >= 500 or status in RETRIED_STATUSES or is_refused_again:
            self._failures[endpoint := endpoint_of(request.url)] += 1
            self._ready_at[endpoint] = monotonic() + backoff(self._failures[endpoint])
        elif request.repeats >= _FREE_REPEATS:
            self._ready_at[endpoint_of(request.url)] = monotonic() + 1.0
        elif self._failures:
            self._failures.pop(endpoint_of(request.url), None)


class Spacing:
    """Keeps a delay between the data requests that pages send to one host."""

    def __init__(self, last_used_at: float = 0.0) -> None:
        self._last_used_at = last_used_at

    def waits(self, delay: float) -> Iterator[float]:
        """Yields the times to sleep until `delay` has passed since the last request, and then records a new one."""
        while (left := self._last_used_at + delay - monotonic()) > 0:
            yield left
        self.note_use()

    def note_use(self) -> None:
        self._last_used_at = monotonic()
