"""A client for the Chrome DevTools Protocol (CDP), which sends JSON messages over a socket, each ended by a NUL."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import gevent
from gevent.event import AsyncResult
from gevent.queue import Queue
from gevent.socket import socket

from scraperd.model.limits import MIB

MAX_MESSAGE_BYTES = 100 * MIB  # A longer message is skipped.

Params = dict[str, Any]
Listener = Callable[[str, Params], None]  # Gets one session's events, in the reading greenlet, so it must not wait.


class BrowserLost(Exception):
    """The browser has ended, or has stopped answering."""


class CommandFailed(Exception):
    """The browser answered a command with an error."""


class CdpConnection:
    """The connection to one browser, which all of its tabs share.

    One greenlet reads, and passes each reply to its caller and each event to its session's listener. Another greenlet
    does all the writing, so a caller that is killed cannot leave half a message on the socket.
    """

    def __init__(self, connection: socket) -> None:
        self.listeners: dict[str, Listener] = {}
        self.lost: AsyncResult[None] = AsyncResult()
        self._connection = connection
        self._ids = count(1)
        self._replies: dict[int, AsyncResult[Params]] = {}
        self._unsent: Queue[bytes] = Queue()
        self._greenlets = [gevent.spawn(self._run_until_lost, loop) for loop in (self._read, self._write)]

    def send(self, method: str, session: str | None = None, /, **params: Any) -> int:
        """Queues a command without waiting for its reply, and returns the message's id."""
        message_id = next(self._ids)
        message = {"id": message_id, "method": method, "params": params} | ({"sessionId": session} if session else {})
        self._unsent.put(json.dumps(message).encode() + b"\0")
        return message_id

    def call(
        self, method: str, session: str | None = None, interruption: AsyncResult[None] | None = None, /, **params: Any
    ) -> Params:
        """Sends a command and returns its reply. If `interruption` gets an exception first, that is raised instead."""
        message_id = self.send(method, session, **params)
        reply: AsyncResult[Params] = AsyncResult()
        self._replies[message_id] = reply
        try:
            self.wait(reply, interruption)
            return reply.get() or {}
        finally:
            del self._replies[message_id]

    def wait(self, what: Any, interruption: AsyncResult[None] | None, seconds: float | None = None) -> None:
        """Waits until `what` is ready or the time is up.

        It raises at once if the browser is lost, or if `interruption` gets an exception.
        """
        aborts = [self.lost, interruption] if interruption else [self.lost]
        gevent.wait([what, *aborts] if what else aborts, seconds, count=1)
        for abort in aborts:
            if abort.exception:
                raise abort.exception

    def close(self) -> None:
        """Closes the connection. Every call that is waiting, and every later one, raises BrowserLost."""
        if not self.lost.ready():
            self.lost.set_exception(BrowserLost("the browser ended"))
            gevent.killall(self._greenlets, block=False)
            self._connection.close()

    def _run_until_lost(self, loop: Callable[[], None]) -> None:
        try:
            with suppress(OSError):
                loop()
        finally:
            self.close()

    def _write(self) -> None:
        while True:
            self._connection.sendall(self._unsent.get())

    def _read(self) -> None:
        for message in map(json.loads, self._messages()):
            if (reply := self._replies.get(message.get("id"))) is None:
                if "method" in message and (listener := self.listeners.get(message.get("sessionId"))):
                    listener(message["method"], message.get("params", {}))
            elif "error" in message:
                reply.set_exception(CommandFailed(message["error"].get("message")))
            else:
                reply.set(message["result"])

    def _messages(self) -> Iterator[bytearray]:
        """Yields each complete message from the socket, and skips any that is longer than the limit."""
        partial_message, is_too_long = bytearray(), False
        while data := self._connection.recv(256 * 1024):
            *endings, rest = data.split(b"\0")
            for ending in endings:
                if not is_too_long:
                    yield partial_message + ending
                partial_message, is_too_long = bytearray(), False
            if is_too_long := is_too_long or len(partial_message) > MAX_MESSAGE_BYTES:
                partial_message.clear()
            else:
                partial_message += rest
            gevent.sleep(1e-6)  # A page can send events without end, and other greenlets must get to run.
