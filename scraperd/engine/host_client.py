"""Sends the requests of one fetch within its host's limits, and updates the host's health from what comes back."""

from collections.abc import Callable
from time import monotonic

from scraperd.engine.budget import TimeBudget
from scraperd.engine.scheduler.queues import HostQueue
from scraperd.engine.scheduler.task import CompiledOptions
from scraperd.model.errors import FetchError, Requeue
from scraperd.model.urls import Url, host_name
from scraperd.protocol.engine_messages import Canary, SuspectedCause
from scraperd.web.client import HttpClient
from scraperd.web.cookies import Jar
from scraperd.web.profile import SendOptions
from scraperd.web.refusals import RATE_LIMIT_STATUSES, Wait, is_throttling, requested_wait, wait_for_quota
from scraperd.web.request import Request
from scraperd.web.response import Response
from scraperd.web.wire import NoResponse

SERVER_UNAVAILABLE = frozenset({502, 503, 504, 520, 521, 522, 523, 524, 530})

# Returns whether a request may go out now: the queue's task is still working, and this engine still owns the host.
Gate = Callable[[HostQueue], bool]


class HostClient:
    """The HTTP client of one attempt at a URL.

    A task can be paused, or a host can start to cool down, while a connection is being made. So the client checks that
    a request is still allowed both before it connects and just before it writes the request.
    """

    seed: Url  # the listed URL; only its origin gets the task's credentials

    def __init__(
        self,
        web: HttpClient,
        gate: Gate,
        queue: HostQueue,
        compiled: CompiledOptions,
        budget: TimeBudget,
        *,
        is_retry: bool,
    ) -> None:
        self.connect_timeout: float | None = None
        self.may_resend = True  # whether a request may be written again if a kept connection turns out to be dead
        self.requests_written = 0
        self.has_contacted_host = False  # if so, the permit must be held through the delay
        self.is_rate_limited = False  # the host refused a request for its rate limit, and said how long to wait
        self.suspected_cause: SuspectedCause | None = None  # what on our side might explain a failure at this point
        self._web, self._gate, self._queue, self._budget, self._is_retry = web, gate, queue, budget, is_retry
        self._host, self._profile, self._route_key = queue.host, compiled.profile, compiled.limits.route_key
        self._written_at = 0.0  # when the last request was written

    def send(self, request: Request, jar: Jar, public_only: bool, token: str | None = None) -> Response:
        """Sends a request with the task's headers and the jar's cookies, and stores the response's cookies in the jar.

        Raises FetchError if the request fails, or `Requeue` if the URL is not at fault and should stay pending.
        """
        self._check_allowed()
        url = request.url
        options = SendOptions(
            self._profile, public_only, self._before_write, self.connect_timeout, may_resend=self.may_resend
        )
        had_contacted, self.has_contacted_host, self.suspected_cause = self.has_contacted_host, True, "names"
        try:
            response = self._web.send(self._profile.apply_headers(request, self.seed, jar, token), options)
        except FetchError as error:
            if error.error in ("dns", "denied"):
                self.has_contacted_host = had_contacted
            if isinstance(error, NoResponse) and host_name(url) == self._host.name and self._counts_for_health:
                self._host.record_soft_failure(self._route_key)
            unreached = error.error in ("connect", "proxy") or (error.error == "dns" and error.retryable)
            self.suspected_cause = None if not unreached else "names" if error.error == "dns" else "network"
            raise
        except Requeue:
            # A proxy that fell silent may still have passed the request on.
            self.has_contacted_host = had_contacted or bool(self._written_at)
            raise
        self.suspected_cause = None
        if cookies := response.values("set-cookie"):
            jar.receive(url, cookies)
        if host_name(url) == self._host.name:  # a robots.txt may redirect to another host
            self._record_response(url, response)
        return response

    def send_subrequest(self, request: Request, seed: Url | None, public_only: bool) -> Response:
        """Sends a subrequest of a rendered page. The response affects the host only if it signals a rate limit."""
        self._check_allowed()
        sent_at = monotonic()
        options = SendOptions(self._profile, public_only, self._check_allowed)
        response = self._web.send(
            self._profile.apply_headers_for_browser(request, seed, self._queue.task.session.token), options
        )
        if host_name(request.url) == self._host.name:
            self._obey_rate_limit(response, sent_at)
        return response

    def record_rate_limit(self, status: int, wait: Wait) -> None:
        """Cools the host down for a rate limit that the last response names only in its body."""
        self.is_rate_limited = True
        self._host.record_throttling(status, wait, self._written_at)

    def drain_and_close(self, response: Response) -> None:
        """Discards the rest of a body so that its connection can be reused, and closes the response."""
        with response, self._budget:  # the fetch has all that it needs, and draining has a short timeout of its own
            response.drain()

    def record_failure(self, error: FetchError) -> SuspectedCause | None:
        """Counts the error that ended the attempt against the host, if it may be the host's fault.

        Returns what on our side may have caused the error instead, so that the supervisor can check for an outage.
        """
        if (error.retryable and not self.is_rate_limited) or error.error in ("dns", "tls"):
            self._host.last_failures[self._route_key] = error.detail
        cause = self.suspected_cause if error.retryable else None
        may_be_the_hosts = error.error != "proxy" and (error.error != "timeout" or self._counts_for_health)
        if cause and may_be_the_hosts and not self._queue.task.outage:
            self._host.record_failure(self._route_key)
        return cause

    @property
    def _counts_for_health(self) -> bool:
        """Whether a timeout or a soft failure of this attempt counts against the host.

        Retries gather at the end of a host's queue, where a few bad URLs would look like a host that is down. So they
        count only if the host is down already.
        """
        return not self._is_retry or self._host.health.is_down

    def _check_allowed(self) -> None:
        """Raises `Requeue` if no request may go to the host now."""
        host = self._host
        # The limit may have fallen since the permit was taken: another origin's robots.txt can have a Crawl-delay.
        is_over_limit = not self._written_at and host.permits.held > host.limits.permits
        if not self._gate(self._queue) or host.is_cooling_down or is_over_limit:
            raise Requeue("the gate is closed")

    def _before_write(self) -> None:
        self._check_allowed()
        self.suspected_cause, self._written_at = "network", monotonic()
        self.requests_written += 1

    def _record_response(self, url: Url, response: Response) -> None:
        """Updates the host's health from a response. A queue's first response also reports the host as a canary."""
        queue, host = self._queue, self._host
        if queue.has_canary:
            queue.task.count_response()
        else:
            queue.has_canary = True
            looked_up = response.peer.address not in (None, url.host.strip("[]"))
            canary = Canary(url.host, *response.peer.endpoint, looked_up)
            queue.task.count_response(canary, just_resolved=looked_up and not host.has_responded)
        if host.last_failures and response.status < 500:
            host.last_failures.pop(self._route_key, None)
        if self._obey_rate_limit(response, self._written_at):
            return
        if response.status not in SERVER_UNAVAILABLE:
            host.record_success()
        elif self._counts_for_health:
            host.record_soft_failure(self._route_key)

    def _obey_rate_limit(self, response: Response, sent_at: float) -> bool:
        """Cools the host down if the response is throttling or used up a quota. Returns whether it is throttling."""
        if is_throttling(response):
            wait = requested_wait(response)
            self.is_rate_limited = wait is not None and response.status in RATE_LIMIT_STATUSES
            self._host.record_throttling(response.status, wait, sent_at)
            return True
        if wait := wait_for_quota(response):
            self._host.cool_down(wait.seconds, f"its quota is used up, as {wait.source} says")
        return False
