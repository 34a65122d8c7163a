"""An attempt's hold on a browser tab, and the rendering of a page in that tab."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from typing import NamedTuple

from scraperd.browser.cdp import BrowserLost, CommandFailed
from scraperd.browser.frames import DomSnapshot
from scraperd.browser.pictures import Pictures, take_pictures
from scraperd.browser.pool import PooledTab, TabPool
from scraperd.browser.readiness import PageWaiter, SnapshotReader
from scraperd.browser.tab import PageNavigated, Persona, TabCrashed
from scraperd.browser.traffic import Fulfilment, InterceptedRequest, RequestHandler, RequestRules, Subrequest
from scraperd.browser.visit import Visit
from scraperd.engine.budget import TimeBudget
from scraperd.engine.fetch.context import Attempt
from scraperd.engine.render.lost_requests import describe_failed_requests
from scraperd.engine.render.subrequests import languages_of
from scraperd.model.cookies import Cookie
from scraperd.model.entry import ActionProgress
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_TAB_MEMORY, MIB
from scraperd.model.login import WebStorage
from scraperd.model.options import Options

RENDER_TRIES = 3  # A tab or a browser may crash through no fault of the page that it is showing.
GRACE_SECONDS = 1.0  # How long the requests that are still open get, once the page has been read.

PageSteps = Callable[[PageWaiter, Visit], DomSnapshot]  # What is done in a page once it has been loaded.


class RenderRequest(NamedTuple):
    """Everything that is needed to render one page."""

    url: str
    document: Fulfilment
    cookies: list[Cookie]
    make_handler: Callable[[], RequestHandler]  # Each try gets a new handler, with a fresh limit of bytes.
    rules: RequestRules
    selectors: Mapping[str, object]
    reader: SnapshotReader
    steps: PageSteps
    progress: ActionProgress = ActionProgress()
    ignores_reloads: bool = False
    storage: WebStorage | None = None  # What a new tab starts with.
    reads_storage: bool = False


class RenderResult(NamedTuple):
    """What came of rendering one page."""

    outcome: DomSnapshot | InterceptedRequest  # The finished page, or the navigation that it started.
    cookies: list[Cookie]  # Those that the page set, changed or deleted.
    warnings: list[str]
    is_unsettled: bool
    pictures: Pictures
    storage: WebStorage


class TabLease:
    """Takes a tab from the pool when an attempt first renders, and holds it until `release`.

    The tab is kept when a script navigates, so the next page finds what the previous one has stored.
    """

    def __init__(self, tabs: TabPool, owner: Hashable, options: Options, budget: TimeBudget) -> None:
        self.subrequests: list[Subrequest] = []  # The requests of the latest page.
        self.visit = Visit(ActionProgress())  # What was done in the latest page.
        self.asks_for_password = False  # Whether the latest page ended with a password input in sight.
        self.waiting_for: str | None = None  # What the latest page was waiting for, if it did not finish.
        self.blocked_navigations: set[str] = set()  # URLs that turned out not to be pages, such as downloads.
        self._tabs, self._owner, self._options, self._budget = tabs, owner, options, budget
        self._pooled: PooledTab | None = None
        self._is_reusable = False

    @property
    def has_tab(self) -> bool:
        return self._pooled is not None

    def describe_wait(self) -> str | None:
        """Says what an unfinished page was waiting for, for a timeout's message. Returns None if there is none."""
        if not self.waiting_for:
            return None
        return f"it waited for {self.waiting_for}. {describe_failed_requests(self.subrequests)}".strip()

    def render(self, request: RenderRequest) -> RenderResult:
        """Renders the page. If the tab crashes or the browser is lost, it tries again with the timeout restored."""
        left = self._budget.left
        for _ in range(RENDER_TRIES):
            try:
                return self._render_once(request)
            except TabCrashed:
                detail = f"the page crashed its tab, or took more than {MAX_TAB_MEMORY // MIB} MiB of memory"
                failure = FetchError("render", f"{detail}, {RENDER_TRIES} times")
            except (BrowserLost, CommandFailed) as error:
                detail = f"the browser failed under this page, {RENDER_TRIES} times ({error})"
                failure = FetchError("render", detail, retryable=True)
            self.release()
            self._budget.swap(left)
        raise failure

    def release(self) -> None:
        """Returns the tab to the pool, if one is held. It never waits."""
        if pooled := self._pooled:
            self._pooled = None
            self._tabs.release(pooled, is_reusable=self._is_reusable)

    def _render_once(self, request: RenderRequest) -> RenderResult:
        """Loads the page, waits until it is ready or navigates, and collects its cookies.

        The timeout is paused during the wait for a tab, and while the page's last requests finish.
        """
        self._is_reusable, self.waiting_for, self.subrequests = False, "the browser", []
        self.visit, options, pictures = Visit(request.progress), self._options, Pictures()
        if self._pooled:
            self._pooled.tab.unload(clear_storage=False)
        else:
            with self._budget:
                self._pooled = self._tabs.acquire(
                    self._owner, Persona(self._options.user_agent, languages_of(self._options), request.storage)
                )
        tab = self._pooled.tab
        outcome: DomSnapshot | InterceptedRequest | None = None
        tab.set_cookies(request.cookies)
        before = tab.cookies() if request.cookies else []
        tab.blocked_navigations, tab.ignores_reloads = self.blocked_navigations, request.ignores_reloads
        traffic = tab.intercept_with(request.make_handler(), request.url, request.rules)
        self.subrequests = traffic.subrequests
        waiter = PageWaiter(tab, options, request.selectors, request.reader, self._budget)
        try:
            tab.load(request.url, request.document)
            outcome = request.steps(waiter, self.visit)
            self.subrequests = [*map(copy, traffic.subrequests)]  # An answer that comes from now on is too late.
            if options.takes_pictures and options.keep_pages:
                pictures = take_pictures(waiter)
        except PageNavigated as navigation:
            outcome = navigation.intercepted
        finally:
            self.waiting_for, self.asks_for_password = waiter.waiting_for, waiter.state.asks_for_password
            with self._budget:
                traffic.close(GRACE_SECONDS if outcome else 0.0)
        cookies, warnings = (
            _changed_cookies(before, tab.cookies()),
            [*waiter.warnings, *filter(None, [pictures.warning])],
        )
        storage = tab.storage() if request.reads_storage else {}
        result = RenderResult(outcome, cookies, warnings, waiter.is_unsettled, pictures, storage)
        self._is_reusable, self.waiting_for = True, None
        return result


def lease_of(attempt: Attempt) -> TabLease:
    """Returns the lease of an attempt that has begun to render."""
    lease = attempt.rendering.lease
    assert isinstance(lease, TabLease)
    return lease


def _changed_cookies(before: list[Cookie], after: list[Cookie]) -> list[Cookie]:
    """Returns the cookies that the page set or changed, and an expired copy of each one that it deleted."""
    still_there = {cookie.identity for cookie in after}
    deleted = [cookie._replace(expires=0.0) for cookie in before if cookie.identity not in still_there]
    return [*deleted, *(cookie for cookie in after if cookie not in before)]
