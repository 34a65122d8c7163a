"""An engine's browser and its pool of tabs. Both are started on first use, reused, and closed when idle."""

import os
import re
import subprocess
import sys
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from socket import recv_fds
from time import monotonic

import gevent
import msgspec
from gevent.event import Event
from gevent.lock import Semaphore
from gevent.pool import Group
from gevent.socket import AF_UNIX, socket, socketpair

from scraperd.browser.cdp import BrowserLost, CdpConnection, CommandFailed
from scraperd.browser.launcher import BrowserStatus, LaunchSpec, find_program
from scraperd.browser.tab import PageNavigated, Persona, Tab, TabCrashed
from scraperd.model.config import Browser
from scraperd.model.errors import FetchError, Refused
from scraperd.protocol.views import BrowserView

SOCKET_VARIABLE = "SCRAPERD_BROWSER_SOCKET"  # Names the socket of the browser's systemd unit.
START_SECONDS = 30.0
REPLY_SECONDS = 15.0  # A browser counts as frozen if a command that involves no page takes longer.
PING_SECONDS = 3.0

PAGES_PER_TAB = 50  # Then the tab is closed, which frees the memory that its pages have leaked.
PAGES_PER_BROWSER = 2000
TAB_IDLE_SECONDS = 15.0
BROWSER_IDLE_SECONDS = 30.0
UNLOAD_SECONDS = 2.0
START_TRIES = 5
START_RETRY_SECONDS = 2.0


class Chromium:
    """One running Chromium, as seen from the process that uses it: a socket to its launcher and a CDP connection."""

    def __init__(self, settings: Browser) -> None:
        """Starts the browser. If that fails, it raises Refused with advice for the user."""
        self.settings, self.status = settings, BrowserStatus()
        spec = LaunchSpec(find_program(settings), settings.sandbox)
        try:
            self._socket = _connect_to_launcher()
        except OSError as error:
            where = os.environ.get(SOCKET_VARIABLE)
            advice = f" Start scraperd-browser.socket, which listens at {where}" if where else ""
            raise Refused(f"Chromium could not be started: {error.strerror}.{advice}") from None
        try:
            with gevent.Timeout(START_SECONDS, Refused(f"Chromium did not answer within {START_SECONDS:g} s")):
                self._start(spec)
        except BaseException:
            self.close()
            raise

    @property
    def is_lost(self) -> bool:
        return self.cdp.lost.ready()

    def close(self) -> None:
        """Closes both connections. The launcher notices that, kills Chromium and removes its profile."""
        self._socket.close()
        if hasattr(self, "cdp"):
            self.cdp.close()

    def _start(self, spec: LaunchSpec) -> None:
        """Asks the launcher to run Chromium, receives the CDP socket, and waits for the browser's first reply."""
        try:
            self._socket.sendall(msgspec.json.encode(spec) + b"\n")
            _, [descriptor], _, _ = recv_fds(self._socket, 1, 1)
        except (OSError, ValueError):
            raise Refused("Chromium could not be started: its launcher failed, as the log shows") from None
        os.set_inheritable(descriptor, False)
        self.cdp = CdpConnection(socket(fileno=descriptor))
        status_reader = gevent.spawn(self._read_status)
        try:
            self.cdp.call("Browser.getVersion")
        except BrowserLost:
            status_reader.join()
            raise Refused(_explain_start_failure(spec, self.status.exit_message)) from None
        gevent.spawn(self._close_if_frozen)

    def _close_if_frozen(self) -> None:
        """Pings the browser, and closes it if it stops replying. Otherwise each of its pages would time out."""
        with suppress(BrowserLost, CommandFailed):
            while True:
                self.cdp.wait(None, None, PING_SECONDS)
                with gevent.Timeout(REPLY_SECONDS, BrowserLost):
                    self.cdp.call("Browser.getVersion")
        self.close()

    def _read_status(self) -> None:
        """Keeps `status` up to date with the launcher's reports, until the launcher ends."""
        unread = b""
        with suppress(OSError):
            while data := self._socket.recv(65536):
                *lines, unread = (unread + data).split(b"\n")
                if lines:
                    self.status = msgspec.json.decode(lines[-1], type=BrowserStatus)
        self.close()


def _connect_to_launcher() -> socket:
    """Returns a socket to a new launcher: systemd's if the environment names one, and otherwise a child process."""
    if path := os.environ.get(SOCKET_VARIABLE):
        connection = socket(AF_UNIX)
        connection.connect(path)
        return connection
    connection, launcher_end = socketpair()
    with launcher_end:
        os.set_blocking(launcher_end.fileno(), True)
        command = [sys.executable, "-P", "-m", "scraperd.browser.launcher"]
        gevent.spawn(_reap, subprocess.Popen(command, stdin=launcher_end.fileno(), start_new_session=True))
    return connection


def _reap(launcher: "subprocess.Popen[bytes]") -> None:
    while launcher.poll() is None:  # In the supervisor, `wait` would block every greenlet.
        gevent.sleep(1)


def _explain_start_failure(spec: LaunchSpec, exit_message: str) -> str:
    """Turns the last output of a Chromium that did not start into advice for the user."""
    if spec.sandbox and re.search("sandbox|namespace", exit_message, re.IGNORECASE):
        return (
            "Chromium's sandbox does not start on this machine. Allow user namespaces; or in a container that "
            "confines it already, set sandbox = false under [browser] in the config"
        )
    last_line = (exit_message.splitlines() or ["it ended at once"])[-1][:300]
    return f"{spec.program} does not start as Chromium does ({last_line}). The package chromium-headless-shell has one"


@dataclass(eq=False)
class PooledTab:
    """A tab, with what the pool needs to decide whether to reuse it."""

    tab: Tab
    owner: Hashable  # Only pages with the same owner may reuse the tab.
    chromium: Chromium
    idle_since: float = 0.0


class TabPool:
    """Limits how many tabs an engine uses at once, and reuses them, since a new tab costs a new process.

    A tab is reused only for the same owner, so tasks share nothing. Tabs and the browser are replaced after a number of
    pages, to free the memory that pages have leaked.
    """

    def __init__(self) -> None:
        self.settings = Browser()
        self._chromium: Chromium | None = None
        self._idle: list[PooledTab] = []  # The tab that has been idle longest comes first.
        self._in_use = 0
        self._pages = self._pages_at_start = self._lost = 0
        self._used_at = 0.0
        self._queue, self._starting, self._released = Semaphore(), Semaphore(), Event()
        self._cleanups = Group()

    def acquire(self, owner: Hashable, persona: Persona) -> PooledTab:
        """Returns a blank tab, and waits if all are in use.

        If the browser needs a restart, this first waits for all its tabs to be released. Raises FetchError if no
        browser starts, and BrowserLost if it fails while the tab is opened.
        """
        with self._queue:
            while self._in_use >= (1 if self._needs_restart else self.settings.tabs):
                self._released.clear()
                self._released.wait()
            if self._needs_restart:
                self._close_browser()
            self._in_use += 1
        try:
            return self._find_or_open(owner, persona)
        except BaseException:
            self._note_release()
            raise

    def release(self, pooled: PooledTab, *, is_reusable: bool) -> None:
        """Takes a tab back without waiting. A tab that is not reusable is closed, which also ends a stuck page."""
        self._pages += 1
        self._cleanups.spawn(self._recycle, pooled, is_reusable)

    def tick(self, now: float) -> None:
        """Closes the tabs and the browser that have been idle for too long. The engine calls it periodically."""
        while self._idle and now - self._idle[0].idle_since > TAB_IDLE_SECONDS:
            self._cleanups.spawn(self._close, self._idle.pop(0))
        if self._chromium and not self._in_use and (self._needs_restart or now - self._used_at > BROWSER_IDLE_SECONDS):
            self._close_browser()

    def view(self) -> BrowserView | None:
        """Returns the figures that `status` shows, or None if this engine has never started a browser."""
        if not self._used_at:
            return None
        running = self._chromium.status if self._chromium and not self._chromium.is_lost else None
        pid, memory = (running.pid, running.memory) if running else (0, 0)
        return BrowserView(pid=pid or None, rss=memory, tabs=self._in_use, pages=self._pages, lost=self._lost)

    @property
    def _needs_restart(self) -> bool:
        """Whether the browser has rendered its share of pages, has been lost, or was started with other settings."""
        chromium, is_old = self._chromium, self._pages - self._pages_at_start >= PAGES_PER_BROWSER
        return chromium is not None and (is_old or chromium.is_lost or chromium.settings != self.settings)

    def _close_browser(self) -> None:
        assert self._chromium is not None
        self._lost += self._chromium.is_lost
        self._chromium.close()
        self._chromium, self._idle = None, []

    def _find_or_open(self, owner: Hashable, persona: Persona) -> PooledTab:
        """Returns an idle tab of this owner, or opens a new one and closes an idle one to make room."""
        chromium = self._ensure_browser()
        if found := next((pooled for pooled in reversed(self._idle) if pooled.owner == owner), None):
            self._idle.remove(found)
            return found
        if self._idle and len(self._idle) + self._in_use > self.settings.tabs:
            self._cleanups.spawn(self._close, self._idle.pop(0))
        pooled = None
        try:
            with gevent.Timeout(REPLY_SECONDS, BrowserLost("the browser stopped answering")):
                pooled = PooledTab(Tab(chromium.cdp), owner, chromium)
                pooled.tab.open(persona)
        except (BrowserLost, CommandFailed, TabCrashed) as error:
            chromium.close()
            raise BrowserLost(str(error) or "a new tab crashed") from None
        except BaseException:
            if pooled:
                self._cleanups.spawn(self._close, pooled)
            raise
        return pooled

    def _ensure_browser(self) -> Chromium:
        """Returns the browser, and starts it if needed. A start is retried, since its package may be mid-upgrade."""
        with self._starting:
            for tries_left in reversed(range(START_TRIES if self._chromium is None else 0)):
                try:
                    self._chromium = Chromium(self.settings)
                    self._pages_at_start, self._used_at = self._pages, monotonic()
                    break
                except Refused as error:
                    if not tries_left:
                        raise FetchError("render", str(error), retryable=True) from None
                    gevent.sleep(START_RETRY_SECONDS)
        assert self._chromium is not None
        return self._chromium

    def _recycle(self, pooled: PooledTab, is_reusable: bool) -> None:
        """Unloads a released tab's page and keeps the tab for reuse, or closes it."""
        try:
            if is_reusable and pooled.tab.pages < PAGES_PER_TAB and _try_to_unload(pooled.tab):
                pooled.idle_since = monotonic()
                self._idle.append(pooled)
            else:
                self._close(pooled)
        finally:
            self._note_release()

    def _close(self, pooled: PooledTab) -> None:
        """Closes a tab. If the browser cannot do even that, the whole browser is closed."""
        try:
            with gevent.Timeout(REPLY_SECONDS, BrowserLost):
                pooled.tab.close()
        except (BrowserLost, CommandFailed):
            pooled.chromium.close()

    def _note_release(self) -> None:
        self._in_use -= 1
        self._used_at = self._used_at and monotonic()
        self._released.set()


def _try_to_unload(tab: Tab) -> bool:
    """Unloads the tab's page and clears its storage. Returns False if that fails or takes too long."""
    errors = TimeoutError, BrowserLost, CommandFailed, TabCrashed, PageNavigated, FetchError
    with suppress(*errors), gevent.Timeout(UNLOAD_SECONDS, TimeoutError):
        tab.unload(clear_storage=True)
        return True
    return False
