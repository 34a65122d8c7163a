"""What is known of one attempt at a pending URL, and of each of its hops. The stages read it and add to it."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import Literal, NamedTuple

from scraperd.engine.budget import Budget
from scraperd.engine.fetch.findings import Findings
from scraperd.engine.parser import Parsing
from scraperd.engine.render.sitting import Sitting
from scraperd.engine.room import FREE_BYTES, Room
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.trace import Trace
from scraperd.engine.visit import Visit
from scraperd.model.comparing import Known, role_of
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_BODY_BYTES, MAX_REDIRECTS, MAX_SITEMAP_BYTES
from scraperd.model.result import KeptPage, Memo, MoreOfProgress, Progress, Result, Sending
from scraperd.model.text import without_password
from scraperd.model.urls import Url
from scraperd.page.reader import Page
from scraperd.protocol.link import Job, Place, RowInput
from scraperd.web.cookies import Jar
from scraperd.web.request import Request
from scraperd.web.response import Response


class SessionEnded(Exception):
    """The page asks for a login."""


class LeftPage(NamedTuple):
    """One that its script has sent elsewhere."""

    request: Request
    response: Response
    hops: int  # that led to it
    target: str


class Attempt:
    def __init__(
        self, lane: Lane, job: Job, place: Place, budget: Budget, visit: Visit, parse: Parsing, room: Room
    ) -> None:
        # What it sets out from
        self.place, self.n, self.entry, self.progress = place, job.n, job.entry, job.progress or Progress()
        self.host, self.brief, self.options = lane.host, lane.work.brief, lane.work.brief.options
        self.role, self.session = role_of(job.entry, self.options), lane.work.session
        self.input: RowInput | None = None  # once it has been asked for
        self.known: Known | None = None
        self.must_recall = lane.work.has_known_pages
        self.budget, self.visit, self.parse, self._room = budget, visit, parse, room
        # Where it stands
        self.listed: Url | None = None
        self.url: Url | None = None
        self.jar = Jar(self.progress.cookies)
        self.site: str | None = None  # if the jar is that of a site's session, and not the chain's own
        self.public = job.entry.public or self.progress.public  # a public address had a say, so no private one is asked
        self.sitting: Sitting | None = None
        self.left_page: LeftPage | None = None
        # What it has found
        self.result = Result(0, 0, self.progress.attempts + 1)
        self.findings = Findings()
        self.empty_fields: list[str] = []
        self.item_keys: list[str] = []
        self.has_no_values = self.role in ("sitemap", "download")
        self.anchors: list[tuple[str, str]] = []
        self.memo: Memo | None = None
        self.kept: KeptPage | None = None
        self.is_rendered = self.is_shell = False
        self.may_be_recalled = True  # whether a 304 could stand for all this
        steps = (self.progress.steps or []) if lane.work.trial else None
        self.trace = Trace(steps, hides_queries=self.role == "login")

    @property
    def is_last(self) -> bool:
        return self.progress.attempts >= self.options.retries

    @property
    def spent(self) -> float:
        self.budget.charge(monotonic())
        return self.options.timeout - self.budget.left

    @property
    def more(self) -> MoreOfProgress:
        self.progress.more = self.progress.more or MoreOfProgress()
        return self.progress.more

    def body(self, response: Response, *, gunzip: bool = False) -> Iterator[bytes]:
        """Its pieces, each once the engine has room for it."""
        limit = MAX_BODY_BYTES if self.options.offline else self.options.max_size
        limit = max(limit, MAX_SITEMAP_BYTES) if self.role == "sitemap" else limit
        size, allowed = 0, FREE_BYTES
        for piece in response.body(limit, gunzip=gunzip):
            if (size := size + len(piece)) > allowed:
                self.hold(allowed := min(4 * size, limit))
            yield piece

    def hold(self, size: int) -> None:
        """Waits until the engine has room for so many bytes of this attempt's. That is not the host's fault."""
        if not (self.sitting and self.sitting.has_tab):  # those who have the room may be waiting for that tab
            with self.budget:
                self._room.take(self, size)

    def close(self) -> None:
        self._room.release(self)
        if self.sitting:
            self.sitting.end()

    def go_on(self, request: Request) -> None:
        """Ends a hop, and stands before the next."""
        result, chain = self.result, self.progress.chain
        assert self.url is not None
        assert result.status is not None
        chain.append((without_password(self.url.href), result.status))
        result.status = result.content_type = self.kept = self.memo = None
        self.is_rendered, self.may_be_recalled = False, True
        if len(chain) > MAX_REDIRECTS:
            raise FetchError("redirect", f"the URL redirects more than {MAX_REDIRECTS} times")
        self.url = request.url
        if request.body is not None:
            self.more.sending = Sending(request.method, dict(request.headers), request.body)
        elif self.progress.more:
            self.more.sending = None
        if request.initiator or self.progress.more:
            self.more.initiator = request.initiator


class Hop:
    """One request. The stages that come to them set the response and the page."""

    __slots__ = ("held", "page", "request", "response")
    response: Response
    page: Page

    def __init__(self, request: Request) -> None:
        self.request = request
        self.held: Response | None = None  # as it came, while `response` is one that can be read again

    @property
    def is_read(self) -> bool:
        return hasattr(self, "page")

    def close(self) -> None:
        if hasattr(self, "response"):
            self.response.close()
        if self.held:
            self.held.close()


# None goes on to the next stage. A request ends the hop and is the next one's; "done" ends the attempt.
Verdict = Request | Literal["done"] | None
Stage = Callable[[Attempt, Hop], Verdict]
