"""Resolves host names from /etc/hosts or with c-ares, which needs no threads, and caches the answers."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from ipaddress import ip_address
from pathlib import Path
from socket import AF_UNSPEC, EAI_NONAME, SOCK_STREAM
from time import monotonic
from typing import Any, NamedTuple

import gevent
from gevent.event import AsyncResult
from gevent.queue import Empty, Queue
from gevent.resolver.cares import channel

from scraperd.model.config import split_address
from scraperd.model.errors import FetchError
from scraperd.system.lru_cache import LruCache
from scraperd.web.addresses import known_addresses
from scraperd.web.tcp import require_free_descriptor

MAX_NAMES = 10_000
MAX_ADDRESSES = 8
ANSWER_SECONDS = 60.0
UNKNOWN_SECONDS = 30.0
FAILURE_SECONDS = 0.25  # shorter than any backoff, so that a retry asks again
NEXT_SERVER_SECONDS = 1.0
_DISTRUST_SECONDS = 5.0  # after a server has failed, "no such name" is asked a second time for this long

# c-ares keeps every answer for its TTL, with no bound, and reads resolv.conf once. So channels are replaced.
_CHANNEL_LOOKUPS = 1000
_CHANNEL_SECONDS = 300.0
# c-ares waits as little as 250 ms for a server that has been quick, doubling with each try. Slow names need many.
_TRIES = 6
# Do not add a flag that turns off the retry of a SERVFAIL. c-ares reports the status of whichever of the A and AAAA
# answers comes last, so an empty answer would turn the other's temporary failure into "no such name".
_NO_SEARCH_LIST = 1 << 5
_BAD_NAME = 8

HOSTS_FILE = Path("/etc/hosts")


class _DnsAnswer(NamedTuple):
    """The outcome of a look-up: the addresses, or else the problem and whether it is transient."""

    addresses: tuple[str, ...] = ()
    problem: str = ""
    retryable: bool = False


class _AresChannel:
    """A reference-counted c-ares channel. It is destroyed once it has been replaced and its last look-up has ended."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._ares: Any = channel(gevent.get_hub().loop, tries=_TRIES, timeout=1, **settings)
        self._until = monotonic() + _CHANNEL_SECONDS
        self._lookups = 0
        self._references = 1  # one for its name server, and one for each look-up in flight

    @property
    def is_expired(self) -> bool:
        return self._lookups >= _CHANNEL_LOOKUPS or monotonic() > self._until

    def query(self, name: str, reply: Callable[[_DnsAnswer], None]) -> None:
        self._lookups += 1
        self._references += 1
        self._ares.getaddrinfo(partial(self._on_result, reply), name.encode(), None, AF_UNSPEC, SOCK_STREAM, 0, 0)

    def release(self) -> None:
        self._references -= 1
        if not self._references:
            gevent.get_hub().loop.run_callback(self._ares.destroy)  # never from within its own callback

    def _on_result(self, reply: Callable[[_DnsAnswer], None], result: Any) -> None:
        self.release()
        if result.value:
            reply(_DnsAnswer(_interleave_families([entry[4][0] for entry in result.value])))
        elif result.exception is None or result.exception.errno in (EAI_NONAME, _BAD_NAME):
            reply(_DnsAnswer(problem="no such name is known"))
        else:
            reply(_DnsAnswer(problem=str(result.exception.strerror).rpartition(": ")[2], retryable=True))


class _NameServer:
    """One configured DNS server, or with no address all of the system's servers.

    Each has its own channel, because a channel can use only one port.
    """

    def __init__(self, address: str | None) -> None:
        self._settings: dict[str, Any] = {}
        self._channel: _AresChannel | None = None
        if address:
            ip, port = split_address(address, 53)
            self._settings = {"servers": [ip], "udp_port": port, "tcp_port": port, "flags": _NO_SEARCH_LIST}

    def query(self, name: str, reply: Callable[[_DnsAnswer], None]) -> None:
        """Starts a look-up, and calls `reply` with the answer later. An expired channel is replaced first."""
        if self._channel is None or self._channel.is_expired:
            self.retire()
            self._channel = _AresChannel(self._settings)
        self._channel.query(name, reply)

    def retire(self) -> None:
        if self._channel:
            self._channel.release()
            self._channel = None


class Resolver:
    """A caching DNS resolver. Greenlets that ask for the same name at the same time share one look-up."""

    def __init__(self, servers: Sequence[str]) -> None:
        self._servers = [_NameServer(address) for address in servers] or [_NameServer(None)]
        self._cache: LruCache[tuple[float, _DnsAnswer]] = LruCache(MAX_NAMES)  # each answer with its expiry
        self._in_flight: dict[str, Any] = {}  # an AsyncResult for each name that is being looked up
        self._closed = False
        self._distrust_until = 0.0

    def addresses(self, host: str) -> tuple[str, ...]:
        """Returns a host's addresses in the order in which to try them. Raises FetchError or ResourceShortage."""
        if addresses := known_addresses(host):
            return addresses
        until, answer = self._cache.get(host) or (0.0, _DnsAnswer())
        if until < monotonic():
            if host not in self._in_flight:
                require_free_descriptor()
                self._in_flight[host] = AsyncResult()
                # The look-up has its own greenlet, so killing this fetcher does not affect others that wait for it.
                gevent.spawn(self._look_up, host)
            answer = self._in_flight[host].get()
        if answer.addresses:
            return answer.addresses
        if answer.retryable:
            require_free_descriptor()
        raise FetchError("dns", f"could not look up {host}: {answer.problem}", retryable=answer.retryable)

    def close(self) -> None:
        """Releases the c-ares channels. Look-ups that are in flight still finish."""
        self._closed = True
        for server in self._servers:
            server.retire()

    def _look_up(self, name: str) -> None:
        """Resolves a name, caches the answer, and wakes all greenlets that wait for it."""
        try:
            listed = _hosts_file_addresses(name)
            answer = _DnsAnswer(_interleave_families(listed)) if listed else self._confirmed_answer(name)
        except OSError as error:
            answer = _DnsAnswer(problem=str(error.strerror), retryable=True)
        seconds = ANSWER_SECONDS if answer.addresses else FAILURE_SECONDS if answer.retryable else UNKNOWN_SECONDS
        self._cache.put(name, (monotonic() + seconds, answer))
        self._in_flight.pop(name).set(answer)
        if self._closed:
            self.close()

    def _confirmed_answer(self, name: str) -> _DnsAnswer:
        """Queries the servers, and repeats the query if they answer "no such name" shortly after a failure.

        When a server recovers between the last tries for IPv4 and for IPv6, c-ares sees one failure and one empty
        answer, and wrongly reports that the name does not exist.
        """
        answer = self._query_servers(name)
        if not (answer.addresses or answer.retryable) and monotonic() < self._distrust_until:
            answer = self._query_servers(name)
        if answer.retryable:
            self._distrust_until = monotonic() + _DISTRUST_SECONDS
        return answer

    def _query_servers(self, name: str) -> _DnsAnswer:
        """Queries the first server, and also the next one whenever a server fails or is slow.

        The server that gives a definite answer moves to the front for later look-ups.
        """
        replies: Queue[tuple[_NameServer, _DnsAnswer]] = Queue()
        untried, outstanding = self._servers[::-1], 0
        while True:
            if untried:
                server = untried.pop()
                server.query(name, partial(lambda asked, answer: replies.put((asked, answer)), server))
                outstanding += 1
            try:
                server, answer = replies.get(timeout=NEXT_SERVER_SECONDS if untried else None)
            except Empty:
                continue
            outstanding -= 1
            if not answer.retryable:
                self._servers.sort(key=lambda other: other is not server)
            if not (answer.retryable and (untried or outstanding)):
                return answer


def _interleave_families(addresses: list[str]) -> tuple[str, ...]:
    """Alternates IPv6 and IPv4 addresses (RFC 8305), so that a broken family costs only one short wait."""
    first = [address for address in addresses if (":" in address) == (":" in addresses[0])]
    turns = sorted([*enumerate(first), *enumerate(a for a in addresses if a not in first)], key=lambda turn: turn[0])
    return tuple(dict.fromkeys(address for _, address in turns))[:MAX_ADDRESSES]


def _hosts_file_addresses(name: str) -> list[str]:
    """Returns the addresses of the lines in /etc/hosts that have this name, in their order.

    c-ares can read that file too, but it wrongly merges lines that share any name into one host.
    """
    try:
        status = HOSTS_FILE.stat()
        table = _parse_hosts_file(HOSTS_FILE, (status.st_ino, status.st_mtime_ns, status.st_size))
    except (FileNotFoundError, PermissionError):
        return []
    return [address for written in table.get(name.rstrip("."), ()) if (address := _normalized_address(written))]


@lru_cache(1)
def _parse_hosts_file(path: Path, _version: object) -> dict[str, list[str]]:
    """Returns the addresses in a hosts file by name. `_version` only invalidates the cache when the file changes."""
    table: dict[str, list[str]] = {}
    for line in path.read_text("utf-8-sig", "replace").lower().splitlines():
        words = line.partition("#")[0].split()
        for name in words[1:]:
            table.setdefault(name.rstrip("."), []).append(words[0])
    return table


def _normalized_address(written: str) -> str | None:
    try:
        return None if "%" in written else str(ip_address(written))
    except ValueError:
        return None
