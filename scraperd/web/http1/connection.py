"""An open connection, on which a request is written and the head of its response is read."""

from collections.abc import Callable, Hashable
from select import POLLIN
from typing import Any, TypeVar

from gevent.monkey import get_original
from gevent.socket import socket

from scraperd.model.errors import FetchError
from scraperd.web.http1.head import Head, Unanswered, read_head
from scraperd.web.net.deadlines import deadline

_Result = TypeVar("_Result")
_system_poll = get_original("select", "poll")  # gevent's would switch to the hub


class Connection:
    def __init__(self, sock: socket, route: Hashable, peer: tuple[str, int]) -> None:
        self.sock = sock
        self.route = route  # equal for connections that can stand in for each other
        self.peer = peer
        self._timeout: float | None = None
        self._input = _system_poll()
        self._input.register(sock.fileno(), POLLIN)

    @property
    def is_quiet(self) -> bool:
        """False if the server has hung up, or has sent something that nobody asked for."""
        return not self._input.poll(0)

    def exchange(self, message: bytes, timeout: float | None) -> Head:
        """Writes a whole request at once, and waits for the head of its response."""
        self._timeout = timeout
        self.sock.settimeout(None)  # draining the last body may have left one
        try:
            self._in_time(self._send, message)
        except OSError:
            return self._early_answer()
        return read_head(self.receive)

    def receive(self, size: int) -> bytes:
        return self._in_time(self.sock.recv, size)

    def close(self) -> None:
        self.sock.close()

    def _send(self, message: bytes) -> None:
        if (sent := self.sock.send(message)) < len(message):  # seldom, and `sendall` takes a system call to set out
            self.sock.sendall(memoryview(message)[sent:])

    def _early_answer(self) -> Head:
        """A server may answer and hang up before it has read a long body."""
        try:
            return read_head(self.receive)
        except Unanswered:
            raise Unanswered("the connection broke while the request was being sent") from None

    def _in_time(self, call: Callable[[Any], _Result], argument: object) -> _Result:
        if (seconds := self._timeout) is None:
            return call(argument)
        with deadline(seconds, lambda: FetchError("timeout", f"the server was silent for {seconds:g} s")):
            return call(argument)
