"""A client for Chromium's DevTools protocol: JSON messages on a socket, each ended by a NUL."""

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

MAX_MESSAGE_BYTES = 100 * MIB  # a longer one is passed over

Params = dict[str, Any]
Listener = Callable[[str, Params], None]  # of one session's events; it must not wait


class BrowserLost(Exception):
    """The browser has ended, or has stopped answering."""


class CommandFailed(Exception):
    pass


class DevTools:
    """One greenlet writes, so that a caller who is killed cannot cut a message short."""

    def __init__(self, connection: socket) -> None:
        self.listeners: dict[str, Listener] = {}
        self.lost: AsyncResult[None] = AsyncResult()
        self._connection = connection
        self._serials = count(1)
        self._replies: dict[int, AsyncResult[Params]] = {}
        self._unsent: Queue[bytes] = Queue()
        self._parts = [gevent.spawn(self._until_lost, part) for part in (self._read, self._write)]

    def tell(self, method: str, session: str | None = None, /, **params: Any) -> int:
        """Sends a command whose reply is of no interest."""
        serial = next(self._serials)
        message = {"id": serial, "method": method, "params": params} | ({"sessionId": session} if session else {})
        self._unsent.put(json.dumps(message).encode() + b"\0")
        return serial

    def call(
        self, method: str, session: str | None = None, unless: AsyncResult[None] | None = None, /, **params: Any
    ) -> Params:
        """Waits for the reply. If `unless` is given an exception first, that is raised."""
        serial = self.tell(method, session, **params)
        reply: AsyncResult[Params] = AsyncResult()
        self._replies[serial] = reply
        try:
            self.wait(reply, unless)
            return reply.get() or {}
        finally:
            del self._replies[serial]

    def wait(self, what: Any, unless: AsyncResult[None] | None, seconds: float | None = None) -> None:
        ends = [self.lost, unless] if unless else [self.lost]
        gevent.wait([what, *ends] if what else ends, seconds, count=1)
        for end in ends:
            if end.exception:
                raise end.exception

    def close(self) -> None:
        if not self.lost.ready():
            self.lost.set_exception(BrowserLost("the browser ended"))
            gevent.killall(self._parts, block=False)
            self._connection.close()

    def _until_lost(self, part: Callable[[], None]) -> None:
        try:
            with suppress(OSError):
                part()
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
        begun, is_too_long = bytearray(), False
        while data := self._connection.recv(256 * 1024):
            *endings, rest = data.split(b"\0")
            for ending in endings:
                if not is_too_long:
                    yield begun + ending
                begun, is_too_long = bytearray(), False
            if is_too_long := is_too_long or len(begun) > MAX_MESSAGE_BYTES:
                begun.clear()
            else:
                begun += rest
            gevent.sleep(1e-6)  # a page can ask without end, and the others must have their turn
