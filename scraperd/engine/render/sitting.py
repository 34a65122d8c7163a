"""One attempt's time in the browser: the tab that it holds, and the drawing of each of its pages."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from scraperd.browser.devtools import BrowserLost, CommandFailed
from scraperd.browser.readiness import Onlooker, Readiness, Snapshot
from scraperd.browser.tab import PageLeft, TabCrashed
from scraperd.browser.tabs import Lent, Tabs
from scraperd.browser.traffic import Answer, Asked, Exchange, Network
from scraperd.engine.budget import Budget
from scraperd.model.errors import FetchError
from scraperd.model.jars import Cookie
from scraperd.model.limits import MAX_TAB_MEMORY, MIB
from scraperd.model.options import Options

TRIES = 3  # for a page whose tab or browser ends under it, which may be through no fault of its own
GRACE_SECONDS = 1.0  # for the requests that are open when a page has been read
_MOST_NAMED = 3


class Script(NamedTuple):
    """All that it takes to draw a page."""

    url: str
    document: Answer
    cookies: list[Cookie]
    network: Callable[[], Network]  # a new one for each try
    onlooker: Onlooker


class Drawn(NamedTuple):
    outcome: Snapshot | Asked  # the page, or where its script has sent it
    cookies: list[Cookie]  # that were set, changed or deleted
    remarks: list[str]


class Sitting:
    """The tab is held from hop to hop, so that a page finds what the one that led to it has stored."""

    def __init__(self, tabs: Tabs, owner: Hashable, options: Options, budget: Budget) -> None:
        self.exchanges: list[Exchange] = []  # of the last page
        self.awaited: str | None = None  # what the last page waited for, if it was cut off
        self.stays_for: set[str] = set()  # URLs that turned out to be no page, such as downloads
        self._tabs, self._owner, self._options, self._budget = tabs, owner, options, budget
        self._lent: Lent | None = None
        self._is_sound = False

    @property
    def has_tab(self) -> bool:
        return self._lent is not None

    def draw(self, script: Script) -> Drawn:
        left = self._budget.left
        for _ in range(TRIES):
            try:
                return self._draw(script)
            except TabCrashed:
                detail = f"the page crashed its tab, or took more than {MAX_TAB_MEMORY // MIB} MiB of memory"
                failure = FetchError("render", f"{detail}, {TRIES} times")
            except (BrowserLost, CommandFailed) as error:
                detail = f"the browser failed under this page, {TRIES} times ({error})"
                failure = FetchError("render", detail, passing=True)
            self.end()
            self._budget.swap(left)
        raise failure

    def end(self) -> None:
        """Never waits."""
        if lent := self._lent:
            self._lent = None
            self._tabs.give_back(lent, is_sound=self._is_sound)

    def _draw(self, script: Script) -> Drawn:
        self._is_sound, self.awaited, self.exchanges = False, "the browser", []
        if self._lent:
            self._lent.tab.leave(forget=False)
        else:
            with self._budget:
                self._lent = self._tabs.take(self._owner, self._options.user_agent)
        tab = self._lent.tab
        outcome: Snapshot | Asked | None = None
        tab.set_cookies(script.cookies)
        before = tab.cookies() if script.cookies else []
        tab.stays_for, traffic = self.stays_for, tab.connect(script.network())
        self.exchanges, readiness = traffic.exchanges, Readiness(tab, self._options, script.onlooker)
        try:
            tab.show(script.url, script.document)
            readiness.wait()
            outcome = readiness.snapshot()
        except PageLeft as left:
            outcome = left.asked
        finally:
            self.awaited = readiness.awaited
            with self._budget:
                traffic.close(GRACE_SECONDS if outcome else 0.0)
        drawn = Drawn(outcome, _changes(before, tab.cookies()), readiness.remarks)
        self._is_sound, self.awaited = True, None
        return drawn


def refusals_among(exchanges: list[Exchange]) -> str:
    """A sentence on the requests that a page may have missed; empty if there were none."""
    missed = [each for each in exchanges if each.error or (each.is_for_data and each.status >= 400)]
    missed.sort(key=lambda each: not each.is_for_data)
    named = "; ".join(f"{each.url[:200]} ({each.why_not or each.status})" for each in missed[:_MOST_NAMED])
    more = "; and more" * (len(missed) > _MOST_NAMED)
    return named and f"Refused or failed, of its requests: {named}{more}."


def _changes(before: list[Cookie], after: list[Cookie]) -> list[Cookie]:
    still_there = {cookie[:3] for cookie in after}
    deleted = [cookie._replace(expires=0.0) for cookie in before if cookie[:3] not in still_there]
    return [*deleted, *(cookie for cookie in after if cookie not in before)]
