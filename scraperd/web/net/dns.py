"""Looks names up with c-ares, which needs no thread for a look-up, and remembers the answers."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from socket import AF_UNSPEC, EAI_NONAME, SOCK_STREAM
from time import monotonic
from typing import Any, NamedTuple

import gevent
from gevent.event import AsyncResult
from gevent.queue import Empty, Queue
from gevent.resolver.cares import channel

from scraperd.model.config import split_address
from scraperd.model.errors import FetchError
from scraperd.web.net import hosts_file
from scraperd.web.net.addresses import known_addresses
from scraperd.web.net.shortage import need_descriptor

MAX_NAMES = 10_000
MAX_ADDRESSES = 8
ANSWER_SECONDS = 60.0
UNKNOWN_SECONDS = 30.0
FAILURE_SECONDS = 0.25  # shorter than any backoff, so that a retry asks again
NEXT_SERVER_SECONDS = 1.0

# c-ares keeps every answer for its TTL, with no bound, and reads resolv.conf once. So channels are replaced.
_CHANNEL_LOOKUPS = 1000
_CHANNEL_SECONDS = 300.0
# c-ares waits as little as 250 ms for a server that has been quick, doubling with each try. Slow names need many.
_TRIES = 6
# No flag may turn off the retry of a SERVFAIL: of A and AAAA, the answer that comes last speaks for both, so an empty
# one would make the failure "no such name".
_NO_SEARCH_LIST = 1 << 5
_BAD_NAME = 8


class _Answer(NamedTuple):
    addresses: tuple[str, ...] = ()
    problem: str = ""
    passing: bool = False


class _Channel:
    """A c-ares channel that is destroyed once it is retired and its last look-up has ended."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._ares: Any = channel(gevent.get_hub().loop, tries=_TRIES, timeout=1, **settings)
        self._until = monotonic() + _CHANNEL_SECONDS
        self._asked = 0
        self._users = 1  # its server, and each open look-up

    @property
    def worn(self) -> bool:
        return self._asked >= _CHANNEL_LOOKUPS or monotonic() > self._until

    def ask(self, name: str, reply: Callable[[_Answer], None]) -> None:
        self._asked += 1
        self._users += 1
        self._ares.getaddrinfo(partial(self._answered, reply), name.encode(), None, AF_UNSPEC, SOCK_STREAM, 0, 0)

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            gevent.get_hub().loop.run_callback(self._ares.destroy)  # never from within its own callback

    def _answered(self, reply: Callable[[_Answer], None], result: Any) -> None:
        self.release()
        if result.value:
            reply(_Answer(_alternating([entry[4][0] for entry in result.value])))
        elif result.exception is None or result.exception.errno in (EAI_NONAME, _BAD_NAME):
            reply(_Answer(problem="no such name is known"))
        else:
            reply(_Answer(problem=str(result.exception.strerror).rpartition(": ")[2], passing=True))


class _Server:
    """One configured DNS server, or all of the system's. Each has its own channel, since a channel has one port."""

    def __init__(self, address: str | None) -> None:
        self._settings: dict[str, Any] = {}
        self._channel: _Channel | None = None
        if address:
            ip, port = split_address(address, 53)
            self._settings = {"servers": [ip], "udp_port": port, "tcp_port": port, "flags": _NO_SEARCH_LIST}

    def ask(self, name: str, reply: Callable[[_Answer], None]) -> None:
        if self._channel is None or self._channel.worn:
            self.retire()
            self._channel = _Channel(self._settings)
        self._channel.ask(name, reply)

    def retire(self) -> None:
        if self._channel:
            self._channel.release()
            self._channel = None


class Resolver:
    def __init__(self, servers: Sequence[str]) -> None:
        self._servers = [_Server(address) for address in servers] or [_Server(None)]
        self._known: OrderedDict[str, tuple[float, _Answer]] = OrderedDict()
        self._open: dict[str, Any] = {}  # an AsyncResult for each name that is being looked up
        self._closed = False

    def addresses(self, host: str) -> tuple[str, ...]:
        """The addresses of a URL's host, in the order to try them. Raises FetchError or Shortage."""
        if addresses := known_addresses(host):
            return addresses
        until, answer = self._known.get(host, (0.0, _Answer()))
        if until < monotonic():
            if host not in self._open:
                need_descriptor()
                self._open[host] = AsyncResult()
                # In a greenlet of its own, so that it outlives a killed fetcher and serves all who wait for it.
                gevent.spawn(self._look_up, host)
            answer = self._open[host].get()
        if answer.addresses:
            return answer.addresses
        if answer.passing:
            need_descriptor()
        raise FetchError("dns", f"could not look up {host}: {answer.problem}", passing=answer.passing)

    def close(self) -> None:
        """Frees the channels once the open look-ups have ended."""
        self._closed = True
        for server in self._servers:
            server.retire()

    def _look_up(self, name: str) -> None:
        try:
            listed = hosts_file.addresses(name)
            answer = _Answer(_alternating(listed)) if listed else self._ask_in_turn(name)
        except OSError as error:
            answer = _Answer(problem=str(error.strerror), passing=True)
        seconds = ANSWER_SECONDS if answer.addresses else FAILURE_SECONDS if answer.passing else UNKNOWN_SECONDS
        self._known.pop(name, None)
        self._known[name] = monotonic() + seconds, answer
        if len(self._known) > MAX_NAMES:
            self._known.popitem(last=False)
        self._open.pop(name).set(answer)
        if self._closed:
            self.close()

    def _ask_in_turn(self, name: str) -> _Answer:
        """Brings in the next server when one fails or is slow. The first to know is asked first from then on."""
        replies: Queue[tuple[_Server, _Answer]] = Queue()
        unasked, awaited = self._servers[::-1], 0
        while True:
            if unasked:
                server = unasked.pop()
                server.ask(name, partial(lambda asked, answer: replies.put((asked, answer)), server))
                awaited += 1
            try:
                server, answer = replies.get(timeout=NEXT_SERVER_SECONDS if unasked else None)
            except Empty:
                continue
            awaited -= 1
            if not answer.passing:
                self._servers.sort(key=lambda other: other is not server)
            if not (answer.passing and (unasked or awaited)):
                return answer


def _alternating(addresses: list[str]) -> tuple[str, ...]:
    """The families take turns (RFC 8305), so that a broken one costs a single short wait."""
    first = [address for address in addresses if (":" in address) == (":" in addresses[0])]
    turns = sorted([*enumerate(first), *enumerate(a for a in addresses if a not in first)], key=lambda turn: turn[0])
    return tuple(dict.fromkeys(address for _, address in turns))[:MAX_ADDRESSES]
