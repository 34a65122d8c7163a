"""Makes one request, over a kept connection or a new one."""

import os
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from scraperd.model.config import Network
from scraperd.model.errors import FetchError, NotTried
from scraperd.model.options import Options
from scraperd.model.urls import Url
from scraperd.web.http1.body import WireBody
from scraperd.web.http1.head import Head, Unanswered
from scraperd.web.http1.idle import IdleConnections
from scraperd.web.http1.transport import Connection
from scraperd.web.net.addresses import is_public, known_addresses
from scraperd.web.net.dialer import Dialer, deadline, forwards, route_of
from scraperd.web.net.proxies import Proxy, ProxyFault, Rotation
from scraperd.web.net.shortage import Shortage
from scraperd.web.net.tunnels import check_admitted
from scraperd.web.profile import Profile
from scraperd.web.request import Request
from scraperd.web.response import Peer, Response

PROXY_SILENCE_SHARE = 2 / 3  # of the task's timeout


class Terms(NamedTuple):
    """On what terms a request may be made."""

    profile: Profile  # its task's proxies and trust
    public_only: bool
    gate: Callable[[], None]  # is called just before each write of the request, and may raise NotTried
    connect_timeout: float | None = None  # bounds connecting and the handshake; nothing else has a time limit here


class _Request(NamedTuple):
    profile: Profile
    url: Url
    headers: dict[str, bytes]
    public_only: bool
    gate: Callable[[], None]
    connect_timeout: float | None


class Web:
    """An engine's connections and look-ups. A greenlet may be killed at any point in it, and leaves nothing behind."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._dialer = Dialer(network)
        self._idle = IdleConnections()

    def reconfigure(self, network: Network) -> None:
        if network != self._network:
            self.close()
            self._network, self._dialer = network, Dialer(network)

    def close(self) -> None:
        self._idle.close_all()
        self._dialer.close()

    def profile(self, options: Options) -> Profile:
        return Profile(options, os.environ)

    def expire_idle(self) -> None:
        self._idle.expire(monotonic())

    def send(self, asked: Request, terms: Terms) -> Response:
        """Returns once the response's head is in. Raises FetchError, or NotTried if the URL is not at fault."""
        url, profile = asked.url, terms.profile
        request = _Request(profile, url, dict(asked.headers), *terms[1:])
        try:
            rotation = profile.proxies.rotation_for(url)
            connection, head = self._through(rotation, request) if rotation else self._exchange(request, None)
        except Shortage:
            self._idle.close_all()
            raise
        address = None if rotation else connection.peer[0]
        public = is_public(address) if address else all(map(is_public, known_addresses(url.host)))
        try:
            body = WireBody(head, connection, self._idle.keep)
            peer = Peer(address, public, connection.peer)
            return Response(head.status, head.reason, head.headers, body, peer, head.values)
        except BaseException:
            connection.close()
            raise

    def _through(self, rotation: Rotation, request: _Request) -> tuple[Connection, Head]:
        self._check_literal(request)
        proxy = rotation.pick(monotonic())
        seconds = request.profile.timeout * PROXY_SILENCE_SHARE

        def silent() -> ProxyFault | None:
            if proxy.proven or not rotation.has_other(proxy):
                return None
            return ProxyFault(f"gave no answer within {seconds:.3g} s")

        try:
            with deadline(None if proxy.proven else seconds, silent):
                return self._exchange(request, proxy)
        except ProxyFault as fault:
            raise rotation.set_aside(proxy, fault) from None
        except Unanswered as error:
            if proxy.proven:
                raise
            raise rotation.set_aside(proxy, ProxyFault(f"failed: {error.detail}")) from None
        except (FetchError, NotTried):
            raise
        except BaseException:  # killed while waiting
            proxy.proven = False
            raise

    def _exchange(self, request: _Request, proxy: Proxy | None) -> tuple[Connection, Head]:
        if connection := self._idle.take(route_of(request.profile, request.url, proxy)):
            if self._may_use(connection, request, proxy):
                try:
                    head = self._send(connection, request, proxy)
                    # A 408 here is the server's farewell to an idle connection, which crossed our request.
                    if head.status != 408:
                        return connection, head
                except Unanswered:
                    pass
            connection.close()
        while True:
            dialer = self._dialer
            connection = dialer.dial(request.profile, request.url, proxy, request.public_only, request.connect_timeout)
            if dialer is self._dialer:
                return connection, self._send(connection, request, proxy)
            connection.close()  # the rules changed meanwhile
            if proxy:
                self._check_literal(request)

    def _may_use(self, connection: Connection, request: _Request, proxy: Proxy | None) -> bool:
        return self._dialer.rules.allows(connection.peer[0], request.public_only and proxy is None)

    def _check_literal(self, request: _Request) -> None:
        """A proxy looks names up for itself, so only what the URL spells out can be checked."""
        for address in known_addresses(request.url.host):
            self._dialer.rules.allowed(request.url.host, [address], request.public_only)

    def _send(self, connection: Connection, request: _Request, proxy: Proxy | None) -> Head:
        url = request.url
        try:
            request.gate()
            if proxy and forwards(proxy, url):
                head = connection.exchange(url.origin + url.target, request.headers | proxy.headers)
                check_admitted(head.status, proxy)
            else:
                head = connection.exchange(url.target, request.headers)
        except BaseException:
            connection.close()
            raise
        if proxy:
            proxy.answered()
        return head
