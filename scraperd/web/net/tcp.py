"""Connects to whichever of a host's addresses answers first."""

import errno
import os
from collections.abc import Sequence
from select import POLLOUT
from socket import AF_INET, AF_INET6, IPPROTO_TCP, SO_ERROR, SOL_SOCKET, TCP_NODELAY

from gevent.select import poll
from gevent.socket import socket

from scraperd.model.errors import FetchError
from scraperd.web.net.shortage import Shortage, is_shortage

HEAD_START_MS = 250


def connect(host: str, addresses: Sequence[str], port: int) -> tuple[socket, str]:
    """A connected socket and its address. Each address gets a head start, and stays in the race after it."""
    untried = list(reversed(addresses))
    racing: dict[int, tuple[socket, str]] = {}
    writable = poll()
    failures: list[tuple[str, OSError]] = []
    try:
        while untried or racing:
            if untried:
                address = untried.pop()
                try:
                    sock = _start(address, port)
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
    raise _verdict(host, port, failures)


def _start(address: str, port: int) -> socket:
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


def _verdict(host: str, port: int, failures: list[tuple[str, OSError]]) -> Exception:
    for address, error in failures:
        # For IPv6 this code usually means that the machine has none, which waiting does not mend.
        if is_shortage(error) and not (":" in address and error.errno == errno.EADDRNOTAVAIL):
            return Shortage(error)
    _, error = min(failures, key=lambda failure: ":" in failure[0])
    return FetchError("connect", f"could not connect to {host}:{port}: {error.strerror}")
