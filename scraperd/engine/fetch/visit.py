"""One fetch's dealings with its host: each request passes the gate, and each answer tells on the host's health."""

from time import monotonic
from typing import Any

from scraperd.engine.budget import Budget
from scraperd.engine.parser import Parsing
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.tools import Tools
from scraperd.model.errors import FetchError, NotTried
from scraperd.model.result import Progress
from scraperd.model.text import without_password
from scraperd.model.urls import Url, host_name
from scraperd.protocol.link import Doubt, Place, Witness
from scraperd.web.client import Terms
from scraperd.web.cookies import Jar
from scraperd.web.http1.head import Unanswered
from scraperd.web.request import Request
from scraperd.web.response import Response

SERVER_AWAY = frozenset({502, 503, 504, 520, 521, 522, 523, 524, 530})


class Visit:
    home: Url  # the listed URL, to which credentials are bound

    def __init__(self, tools: Tools, lane: Lane, place: Place, progress: Progress, public: bool) -> None:
        self.tools, self.lane, self.work, self.host = tools, lane, lane.work, lane.host
        self.options, self.recipe, self._profile = self.work.options, self.work.recipe, self.work.profile
        self.budget = Budget(self.options.timeout - progress.spent, monotonic())
        self.parse = Parsing(tools.parser, place, self.budget)
        self.is_last_attempt = progress.attempts >= self.options.retries
        self._is_retry = progress.attempts > 0
        self.public = public  # a public address has had a say, so no private one may be asked
        self.steps = (progress.steps or []) if self.work.trial else None
        self.connect_timeout: float | None = None
        self._written_at = 0.0  # of the last request
        self.contacted = False  # whether the host has been troubled, so that the permit must be held
        self.doubt: Doubt | None = None  # if it fails now, what of ours might be the cause

    @property
    def speaks_for_host(self) -> bool:
        """Retries gather at the end of a host's line, where a few bad URLs would pass for a host that is down."""
        return not self._is_retry or self.host.health.is_down

    def request(self, url: Url, jar: Jar, public_only: bool) -> Response:
        self._check_gate()
        contacted, self.contacted, self.doubt = self.contacted, True, "names"
        try:
            terms = Terms(self._profile, public_only, self._pass_gate, self.connect_timeout)
            response = self.tools.web.send(self._profile.dress(Request(url), self.home, jar), terms)
            jar.receive(url, response.values("set-cookie"))
        except FetchError as error:
            if error.error in ("dns", "denied"):
                self.contacted = contacted
            if isinstance(error, Unanswered) and host_name(url) == self.host.name and self.speaks_for_host:
                self.host.faltered()
            unreached = error.error in ("connect", "proxy") or (error.error == "dns" and error.passing)
            self.doubt = None if not unreached else "names" if error.error == "dns" else "network"
            raise
        except NotTried:
            self.contacted = contacted or bool(self._written_at)  # a proxy that fell silent may have passed it on
            raise
        self.doubt = None
        if host_name(url) == self.host.name:  # robots.txt may lead elsewhere
            self._note_answer(url, response)
        return response

    def drain(self, response: Response) -> None:
        with self.budget:  # all that was needed is here, and draining has a short limit of its own
            response.drain()

    def step(self, step: str, **facts: Any) -> None:
        """Notes what happened, if this is a `try`."""
        if self.steps is not None:
            shown = {key: without_password(fact.href) if isinstance(fact, Url) else fact for key, fact in facts.items()}
            self.steps.append({"step": step, **shown})

    def _check_gate(self) -> None:
        host = self.host
        # The limit may have fallen since the permit was taken: another origin's robots.txt can have a Crawl-delay.
        is_surplus = not self._written_at and host.permits.out > host.limit
        if not self.tools.may_request(self.lane) or host.is_resting or is_surplus:
            raise NotTried("the gate is closed")

    def _pass_gate(self) -> None:
        self._check_gate()
        self.doubt, self._written_at = "network", monotonic()

    def _note_answer(self, url: Url, response: Response) -> None:
        if self.lane.witnessed:
            self.work.count_answer()
        else:
            self.lane.witnessed = True
            looked_up = response.peer.address not in (None, url.host.strip("[]"))
            witness = Witness(url.host, *response.peer.dialled, looked_up)
            self.work.count_answer(witness, just_resolved=looked_up and not self.host.has_answered)
        if response.status == 429 or (response.status == 503 and response.header("retry-after") is not None):
            self.host.pushed_back(response.status, response.retry_after(), self._written_at)
        elif response.status not in SERVER_AWAY:
            self.host.answered()
        elif self.speaks_for_host:
            self.host.faltered()
