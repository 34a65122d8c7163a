"""An engine's browser and its tabs: started on first need, used again and again, and ended when idle."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

import gevent
from gevent.event import Event
from gevent.lock import Semaphore
from gevent.pool import Group

from scraperd.browser.chromium import ANSWER_SECONDS, Chromium
from scraperd.browser.devtools import BrowserLost, CommandFailed
from scraperd.browser.tab import PageLeft, Tab, TabCrashed
from scraperd.model.config import Browser
from scraperd.model.errors import FetchError, Refused
from scraperd.protocol.views import BrowserView

PAGES_PER_TAB = 50  # then its process ends, and with it whatever its pages have leaked
PAGES_PER_BROWSER = 2000
TAB_IDLE_SECONDS = 15.0
BROWSER_IDLE_SECONDS = 30.0
LEAVE_SECONDS = 2.0
START_TRIES = 5
START_PAUSE = 2.0


@dataclass(eq=False)
class Lent:
    tab: Tab
    owner: Hashable  # pages of one owner may follow each other in a tab
    chromium: Chromium
    idle_since: float = 0.0


class Tabs:
    def __init__(self) -> None:
        self.settings = Browser()
        self._chromium: Chromium | None = None
        self._idle: list[Lent] = []  # the longest idle first
        self._out = 0
        self._pages = self._pages_at_start = self._lost = 0
        self._used_at = 0.0
        self._line, self._starting, self._returned = Semaphore(), Semaphore(), Event()
        self._chores = Group()

    def take(self, owner: Hashable, user_agent: str) -> Lent:
        """Waits its turn. Raises FetchError if no browser starts, and BrowserLost."""
        with self._line:
            while self._out >= (1 if self._is_outworn else self.settings.tabs):
                self._returned.clear()
                self._returned.wait()
            if self._is_outworn:
                self._end_browser()
            self._out += 1
        try:
            return self._find_or_open(owner, user_agent)
        except BaseException:
            self._count_return()
            raise

    def give_back(self, lent: Lent, *, is_sound: bool) -> None:
        """Never waits. A tab that is not sound is closed, which ends whatever its page is stuck in."""
        self._pages += 1
        self._chores.spawn(self._tidy, lent, is_sound)

    def tick(self, now: float) -> None:
        while self._idle and now - self._idle[0].idle_since > TAB_IDLE_SECONDS:
            self._chores.spawn(self._close, self._idle.pop(0))
        if self._chromium and not self._out and (self._is_outworn or now - self._used_at > BROWSER_IDLE_SECONDS):
            self._end_browser()

    def view(self) -> BrowserView | None:
        """None if there has never been a browser."""
        if not self._used_at:
            return None
        running = self._chromium.bulletin if self._chromium and not self._chromium.is_lost else None
        pid, memory = (running.pid, running.memory) if running else (0, 0)
        return BrowserView(pid=pid or None, rss=memory, tabs=self._out, pages=self._pages, lost=self._lost)

    @property
    def _is_outworn(self) -> bool:
        chromium, is_old = self._chromium, self._pages - self._pages_at_start >= PAGES_PER_BROWSER
        return chromium is not None and (is_old or chromium.is_lost or chromium.settings != self.settings)

    def _end_browser(self) -> None:
        assert self._chromium is not None
        self._lost += self._chromium.is_lost
        self._chromium.close()
        self._chromium, self._idle = None, []

    def _find_or_open(self, owner: Hashable, user_agent: str) -> Lent:
        chromium = self._running()
        if found := next((lent for lent in reversed(self._idle) if lent.owner == owner), None):
            self._idle.remove(found)
            return found
        if self._idle and len(self._idle) + self._out > self.settings.tabs:
            self._chores.spawn(self._close, self._idle.pop(0))
        lent = None
        try:
            with gevent.Timeout(ANSWER_SECONDS, BrowserLost("the browser stopped answering")):
                lent = Lent(Tab(chromium.devtools), owner, chromium)
                lent.tab.open(user_agent)
        except (BrowserLost, CommandFailed, TabCrashed) as error:
            chromium.close()
            raise BrowserLost(str(error) or "a new tab crashed") from None
        except BaseException:
            if lent:
                self._chores.spawn(self._close, lent)
            raise
        return lent

    def _running(self) -> Chromium:
        """A browser may be missing for a moment, as while its package is upgraded."""
        with self._starting:
            for tries_left in reversed(range(START_TRIES if self._chromium is None else 0)):
                try:
                    self._chromium = Chromium(self.settings)
                    self._pages_at_start, self._used_at = self._pages, monotonic()
                    break
                except Refused as error:
                    if not tries_left:
                        raise FetchError("render", str(error), passing=True) from None
                    gevent.sleep(START_PAUSE)
        assert self._chromium is not None
        return self._chromium

    def _tidy(self, lent: Lent, is_sound: bool) -> None:
        try:
            if is_sound and lent.tab.pages < PAGES_PER_TAB and _has_left(lent.tab):
                lent.idle_since = monotonic()
                self._idle.append(lent)
            else:
                self._close(lent)
        finally:
            self._count_return()

    def _close(self, lent: Lent) -> None:
        try:
            with gevent.Timeout(ANSWER_SECONDS, BrowserLost):
                lent.tab.close()
        except (BrowserLost, CommandFailed):
            lent.chromium.close()

    def _count_return(self) -> None:
        self._out -= 1
        self._used_at = self._used_at and monotonic()
        self._returned.set()


def _has_left(tab: Tab) -> bool:
    troubles = TimeoutError, BrowserLost, CommandFailed, TabCrashed, PageLeft, FetchError
    with suppress(*troubles), gevent.Timeout(LEAVE_SECONDS, TimeoutError):
        tab.leave(forget=True)
        return True
    return False
