"""What is known of one attempt at a pending URL, and of each of its hops. The stages read it and add to it."""

from collections.abc import Callable
from time import monotonic
from typing import Literal

from scraperd.engine.budget import Budget
from scraperd.engine.fetch.findings import Findings, role_of
from scraperd.engine.parser import Parsing
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.trace import Trace
from scraperd.engine.visit import Visit
from scraperd.model.result import KeptPage, Progress, Result
from scraperd.model.urls import Url
from scraperd.page.reader import Page
from scraperd.protocol.link import Job, Place
from scraperd.web.cookies import Jar
from scraperd.web.request import Request
from scraperd.web.response import Response


class Attempt:
    def __init__(self, lane: Lane, job: Job, place: Place, budget: Budget, visit: Visit, parse: Parsing) -> None:
        # What it sets out from
        self.place, self.n, self.entry, self.progress = place, job.n, job.entry, job.progress or Progress()
        self.host, self.brief, self.options = lane.host, lane.work.brief, lane.work.brief.options
        self.role = role_of(job.entry, self.options)
        self.budget, self.visit, self.parse = budget, visit, parse
        # Where it stands
        self.listed: Url | None = None
        self.url: Url | None = None
        self.jar = Jar(self.progress.cookies)
        self.public = job.entry.public or self.progress.public  # a public address had a say, so no private one is asked
        # What it has found
        self.result = Result(0, 0, self.progress.attempts + 1)
        self.findings = Findings()
        self.empty_fields: list[str] = []
        self.kept: KeptPage | None = None
        self.trace = Trace((self.progress.steps or []) if lane.work.trial else None)

    @property
    def is_last(self) -> bool:
        return self.progress.attempts >= self.options.retries

    @property
    def spent(self) -> float:
        self.budget.charge(monotonic())
        return self.options.timeout - self.budget.left


class Hop:
    """One request. The stages that come to them set the response and the page."""

    __slots__ = ("page", "request", "response")
    response: Response
    page: Page

    def __init__(self, request: Request) -> None:
        self.request = request

    def close(self) -> None:
        if hasattr(self, "response"):
            self.response.__exit__()


# None goes on to the next stage. A request ends the hop and is the next one's; "done" ends the attempt.
Verdict = Request | Literal["done"] | None
Stage = Callable[[Attempt, Hop], Verdict]
