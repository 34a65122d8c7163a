"""TCP connections, and two things that all network code needs: deadlines, and detection of local resource shortages."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from select import POLLOUT
from socket import AF_INET, AF_INET6, IPPROTO_TCP, SO_ERROR, SOL_SOCKET, TCP_NODELAY

import gevent
from gevent.select import poll
from gevent.socket import socket

from scraperd.model.errors import FetchError, Requeue

HEAD_START_MS = 250

_SHORTAGE_ERRNOS = {
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOBUFS,
    errno.ENOMEM,
    errno.EADDRINUSE,
    errno.EADDRNOTAVAIL,
    errno.EAGAIN,
}
_SHORTAGE_RETRY_SECONDS = 0.25


def connect(host: str, addresses: Sequence[str], port: int) -> tuple[socket, str]:
    """Connects to whichever of a host's addresses answers first, and returns the socket and that address.

    This is Happy Eyeballs: each address gets a head start before the next one is tried, and earlier tries continue.
    """
    untried = list(reversed(addresses))
    racing: dict[int, tuple[socket, str]] = {}
    writable = poll()
    failures: list[tuple[str, OSError]] = []
    try:
        while untried or racing:
            if untried:
                address = untried.pop()
                try:
                    sock = _start_connecting(address, port)
                except OSError as error:
                    failures.append((address, error.with_traceback(None)))
                    continue
                racing[sock.fileno()] = sock, address
                writable.register(sock, POLLOUT)
            for descriptor, _ in writable.poll(HEAD_START_MS if untried else None):
                writable.unregister(descriptor)
                sock, address = racing[descriptor]
                if not (code := sock.getsockopt(SOL_SOCKET, SO_ERROR)):
                    sock.settimeout(None)
                    return racing.pop(descriptor)
                racing.pop(descriptor)[0].close()
                failures.append((address, OSError(code, os.strerror(code))))
    finally:
        for sock, _ in racing.values():
            sock.close()
    raise _connect_error(host, port, failures)


def _start_connecting(address: str, port: int) -> socket:
    sock = socket(AF_INET6 if ":" in address else AF_INET)
    try:
        sock.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
        sock.settimeout(0)
        if (code := sock.connect_ex((address, port))) not in (0, errno.EINPROGRESS):
            raise OSError(code, os.strerror(code))
    except BaseException:
        sock.close()
        raise
    return sock


def _connect_error(host: str, port: int, failures: list[tuple[str, OSError]]) -> Exception:
    """Returns the exception to raise when all addresses have failed. A local shortage takes precedence."""
    for address, error in failures:
        # For IPv6 this code usually means that the machine has none, which waiting does not fix.
        if is_shortage(error) and not (":" in address and error.errno == errno.EADDRNOTAVAIL):
            return ResourceShortage(error)
    _, error = min(failures, key=lambda failure: ":" in failure[0])
    return FetchError("connect", f"could not connect to {host}:{port}: {error.strerror}")


class ResourceShortage(Requeue):
    """Raised when this machine is out of descriptors, ports or buffers.

    The host is not blamed, and the URL is queued again.
    """

    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"the daemon is short of descriptors, ports or buffers ({error.strerror})", _SHORTAGE_RETRY_SECONDS
        )


def is_shortage(error: OSError) -> bool:
    return error.errno in _SHORTAGE_ERRNOS


def require_free_descriptor() -> None:
    """Raises ResourceShortage if no file descriptor is free.

    Call it around libraries that would otherwise blame the host for the shortage, or ignore it silently.
    """
    try:
        os.close(os.eventfd(0))
    except OSError as error:
        if is_shortage(error):
            raise ResourceShortage(error) from None


@contextmanager
def deadline(seconds: float | None, error: Callable[[], Exception | None]) -> Iterator[None]:
    """Interrupts the block after `seconds` by raising the exception that `error` returns.

    If `seconds` is None or `error` returns None, the block is not interrupted.
    """
    if seconds is None:
        yield
        return
    waiting = gevent.getcurrent()
    # The timer has a low priority, so that after a stall of the event loop, data that has arrived is read first.
    timer = gevent.get_hub().loop.timer(seconds, priority=-1)
    timer.start(lambda: (raised := error()) and waiting.throw(raised), update=True)
    try:
        yield
    finally:
        timer.close()
