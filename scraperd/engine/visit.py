"""One attempt's dealings with its host: each request passes the gate, and each answer tells on the host's health."""

from collections.abc import Callable
from time import monotonic

from scraperd.engine.budget import Budget
from scraperd.engine.schedule.lane import Lane
from scraperd.model.errors import FetchError, NotTried
from scraperd.model.urls import Url, host_name
from scraperd.protocol.engine_messages import Canary, SuspectedCause
from scraperd.web.client import HttpClient
from scraperd.web.cookies import Jar
from scraperd.web.profile import SendOptions
from scraperd.web.request import Request
from scraperd.web.response import Response
from scraperd.web.wire import NoResponse

SERVER_AWAY = frozenset({502, 503, 504, 520, 521, 522, 523, 524, 530})

Gate = Callable[[Lane], bool]  # the task works, and the shard is still ours


def pushes_back(response: Response) -> bool:
    return response.status == 429 or (response.status == 503 and response.header("retry-after") is not None)


class Visit:
    home: Url  # the listed URL, to which credentials are bound

    def __init__(self, web: HttpClient, gate: Gate, lane: Lane, budget: Budget, *, is_retry: bool) -> None:
        self.connect_timeout: float | None = None
        self.contacted = False  # whether the host has been troubled, so that the permit must be held
        self.doubt: SuspectedCause | None = None  # if it fails now, what of ours might be the cause
        self._web, self._gate, self._lane, self._budget, self._is_retry = web, gate, lane, budget, is_retry
        self._host, self._profile, self._way = lane.host, lane.work.brief.profile, lane.work.brief.claim.way
        self._written_at = 0.0  # of the last request

    def send(self, request: Request, jar: Jar, public_only: bool) -> Response:
        """Raises FetchError, or NotTried if the URL is not at fault."""
        self._check_gate()
        url, terms = request.url, SendOptions(self._profile, public_only, self._pass_gate, self.connect_timeout)
        contacted, self.contacted, self.doubt = self.contacted, True, "names"
        try:
            response = self._web.send(self._profile.apply_headers(request, self.home, jar), terms)
        except FetchError as error:
            if error.error in ("dns", "denied"):
                self.contacted = contacted
            if isinstance(error, NoResponse) and host_name(url) == self._host.name and self._speaks_for_host:
                self._host.faltered(self._way)
            unreached = error.error in ("connect", "proxy") or (error.error == "dns" and error.passing)
            self.doubt = None if not unreached else "names" if error.error == "dns" else "network"
            raise
        except NotTried:
            self.contacted = contacted or bool(self._written_at)  # a proxy that fell silent may have passed it on
            raise
        self.doubt = None
        if cookies := response.values("set-cookie"):
            jar.receive(url, cookies)
        if host_name(url) == self._host.name:  # robots.txt may lead elsewhere
            self._note_answer(url, response)
        return response

    def send_for_page(self, request: Request, home: Url | None, public_only: bool) -> Response:
        """One of a rendered page's many. It passes the gate, but tells on the host only if that pushes back."""
        self._check_gate()
        asked_at = monotonic()
        terms = SendOptions(self._profile, public_only, self._check_gate)
        response = self._web.send(self._profile.apply_headers_for_browser(request, home), terms)
        if pushes_back(response) and host_name(request.url) == self._host.name:
            self._host.pushed_back(response.status, response.retry_after(), asked_at)
        return response

    def let_go(self, response: Response) -> None:
        with response, self._budget:  # all that was needed is here, and draining has a short limit of its own
            response.drain()

    def end_in(self, error: FetchError) -> SuspectedCause | None:
        """Counts the failure against the host, if it may be the host's. Returns what of ours may be the cause."""
        doubt = self.doubt if error.passing else None
        is_the_hosts = error.error != "proxy" and (error.error != "timeout" or self._speaks_for_host)
        if doubt and is_the_hosts and not self._lane.work.outage:
            self._host.failed(self._way)
        return doubt

    @property
    def _speaks_for_host(self) -> bool:
        """Retries gather at the end of a host's line, where a few bad URLs would pass for a host that is down."""
        return not self._is_retry or self._host.health.is_down

    def _check_gate(self) -> None:
        host = self._host
        # The limit may have fallen since the permit was taken: another origin's robots.txt can have a Crawl-delay.
        is_surplus = not self._written_at and host.permits.out > host.pace.permits
        if not self._gate(self._lane) or host.is_resting or is_surplus:
            raise NotTried("the gate is closed")

    def _pass_gate(self) -> None:
        self._check_gate()
        self.doubt, self._written_at = "network", monotonic()

    def _note_answer(self, url: Url, response: Response) -> None:
        lane, host = self._lane, self._host
        if lane.has_witness:
            lane.work.count_answer()
        else:
            lane.has_witness = True
            looked_up = response.peer.address not in (None, url.host.strip("[]"))
            witness = Canary(url.host, *response.peer.endpoint, looked_up)
            lane.work.count_answer(witness, just_resolved=looked_up and not host.has_answered)
        if pushes_back(response):
            host.pushed_back(response.status, response.retry_after(), self._written_at)
        elif response.status not in SERVER_AWAY:
            host.answered()
        elif self._speaks_for_host:
            host.faltered(self._way)
