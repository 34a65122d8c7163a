"""One running Chromium, as the process that uses it sees it."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from socket import recv_fds

import gevent
import msgspec
from gevent.socket import AF_UNIX, socket, socketpair

from scraperd.browser.devtools import BrowserLost, CommandFailed, DevTools
from scraperd.browser.program import find_program
from scraperd.browser.warden import Bulletin, Order
from scraperd.model.config import Browser
from scraperd.model.errors import Refused

SOCKET_VARIABLE = "SCRAPERD_BROWSER_SOCKET"  # where the browser's own unit listens
START_SECONDS = 30.0
ANSWER_SECONDS = 15.0  # for what the browser does with no page's help; then it counts as frozen
PULSE_SECONDS = 3.0


class Chromium:
    def __init__(self, settings: Browser) -> None:
        """Raises Refused, with what a user can do about it, if it does not start."""
        self.settings, self.bulletin = settings, Bulletin()
        order = Order(find_program(settings), settings.sandbox)
        try:
            self._line = _line_to_a_warden()
        except OSError as error:
            where = os.environ.get(SOCKET_VARIABLE)
            advice = f" Start scraperd-browser.socket, which listens at {where}" if where else ""
            raise Refused(f"Chromium could not be started: {error.strerror}.{advice}") from None
        try:
            with gevent.Timeout(START_SECONDS, Refused(f"Chromium did not answer within {START_SECONDS:g} s")):
                self._start(order)
        except BaseException:
            self.close()
            raise

    @property
    def is_lost(self) -> bool:
        return self.devtools.lost.ready()

    def close(self) -> None:
        """The warden sees to the rest."""
        self._line.close()
        if hasattr(self, "devtools"):
            self.devtools.close()

    def _start(self, order: Order) -> None:
        try:
            self._line.sendall(msgspec.json.encode(order) + b"\n")
            _, [descriptor], _, _ = recv_fds(self._line, 1, 1)
        except (OSError, ValueError):
            raise Refused("Chromium could not be started: its warden failed, as the log shows") from None
        os.set_inheritable(descriptor, False)
        self.devtools = DevTools(socket(fileno=descriptor))
        listening = gevent.spawn(self._listen)
        try:
            self.devtools.call("Browser.getVersion")
        except BrowserLost:
            listening.join()
            raise Refused(_why_not(order, self.bulletin.last_words)) from None
        gevent.spawn(self._end_if_frozen)

    def _end_if_frozen(self) -> None:
        """Its pages would else be blamed, each with a timeout."""
        with suppress(BrowserLost, CommandFailed):
            while True:
                self.devtools.wait(None, None, PULSE_SECONDS)
                with gevent.Timeout(ANSWER_SECONDS, BrowserLost):
                    self.devtools.call("Browser.getVersion")
        self.close()

    def _listen(self) -> None:
        unread = b""
        with suppress(OSError):
            while data := self._line.recv(65536):
                *lines, unread = (unread + data).split(b"\n")
                if lines:
                    self.bulletin = msgspec.json.decode(lines[-1], type=Bulletin)
        self.close()


def _line_to_a_warden() -> socket:
    if path := os.environ.get(SOCKET_VARIABLE):
        line = socket(AF_UNIX)
        line.connect(path)
        return line
    line, theirs = socketpair()
    with theirs:
        os.set_blocking(theirs.fileno(), True)
        command = [sys.executable, "-P", "-m", "scraperd.browser.warden"]
        gevent.spawn(_bury, subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True))
    return line


def _bury(warden: "subprocess.Popen[bytes]") -> None:
    while warden.poll() is None:  # in the supervisor, `wait` would hold up every greenlet
        gevent.sleep(1)


def _why_not(order: Order, last_words: str) -> str:
    if order.sandbox and re.search("sandbox|namespace", last_words, re.IGNORECASE):
        return (
            "Chromium's sandbox does not start on this machine. Allow user namespaces; or in a container that "
            "confines it already, set sandbox = false under [browser] in the config"
        )
    said = (last_words.splitlines() or ["it ended at once"])[-1][:300]
    return f"{order.program} does not start as Chromium does ({said}). The package chromium-headless-shell has one"
