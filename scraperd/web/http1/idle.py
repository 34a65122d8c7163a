"""Keeps connections between requests: a bounded number in all, each for a short time."""

import resource
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic

from scraperd.web.http1.connection import Connection
from scraperd.web.http1.dialer import forwards
from scraperd.web.net.proxies import Proxy
from scraperd.web.profile import Profile
from scraperd.web.request import Request

MAX_IDLE = 512  # with TLS, each holds some 40 KB
IDLE_SECONDS = 30.0

_LOGINS_OF_A_CONNECTION = (b"ntlm ", b"negotiate ")  # a server goes on trusting the connection that these came on


def route_of(request: Request, profile: Profile, proxy: Proxy | None) -> Hashable:
    """All that a connection depends on, so that none made with another task's trust or login stands in for it."""
    url = request.url
    login = request.headers.get("Authorization", b"")
    if not login.lower().startswith(_LOGINS_OF_A_CONNECTION):
        login = b""
    if proxy is None:
        return url.host, url.port, url.scheme == "https" and profile.trust, login
    if forwards(proxy, url):
        return proxy.url, profile.trust, login
    return proxy.url, profile.trust, login, url.origin, profile.user_agent  # a proxy may grant a tunnel by the agent


class IdleConnections:
    def __init__(self) -> None:
        self._by_route: dict[Hashable, list[Connection]] = {}
        self._since: OrderedDict[Connection, float] = OrderedDict()  # the oldest first
        self._most = _capacity()

    def take(self, route: Hashable) -> Connection | None:
        while kept := self._by_route.get(route):
            connection = kept.pop()
            del self._since[connection]
            if not kept:
                del self._by_route[route]
            if connection.is_quiet:
                return connection
            connection.close()
        return None

    def keep(self, connection: Connection) -> None:
        self._by_route.setdefault(connection.route, []).append(connection)
        self._since[connection] = monotonic()
        if len(self._since) > self._most:
            self._close_oldest()

    def expire(self, now: float) -> None:
        self._most = _capacity()
        while self._since and (len(self._since) > self._most or next(iter(self._since.values())) < now - IDLE_SECONDS):
            self._close_oldest()

    def close_all(self) -> None:
        while self._since:
            self._close_oldest()

    def _close_oldest(self) -> None:
        connection, _ = self._since.popitem(last=False)
        kept = self._by_route[connection.route]
        kept.remove(connection)
        if not kept:
            del self._by_route[connection.route]
        connection.close()


def _capacity() -> int:
    return min(MAX_IDLE, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)
