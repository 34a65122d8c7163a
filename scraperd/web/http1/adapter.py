"""The transport adapter of requests that makes every request, over a kept connection or a new one."""

from collections.abc import Mapping
from time import monotonic
from typing import Any

import requests
from requests.adapters import BaseAdapter

from scraperd.model.config import Network
from scraperd.model.errors import FetchError, NotTried
from scraperd.web.http1 import mounted
from scraperd.web.http1.body import WireBody
from scraperd.web.http1.connection import Connection
from scraperd.web.http1.dialer import Dialer, forwards
from scraperd.web.http1.head import Head, Unanswered
from scraperd.web.http1.idle import IdleConnections, route_of
from scraperd.web.http1.mending import Mender
from scraperd.web.http1.message import framed, message
from scraperd.web.http1.tunnels import check_admitted
from scraperd.web.net.addresses import is_public, known_addresses
from scraperd.web.net.deadlines import deadline
from scraperd.web.net.proxies import Proxy, ProxyFault, Rotation
from scraperd.web.net.shortage import Shortage
from scraperd.web.request import Request
from scraperd.web.response import Peer, Response
from scraperd.web.terms import Terms

PROXY_SILENCE_SHARE = 2 / 3  # of the task's timeout


class Adapter(BaseAdapter):
    """Any requests.Session can mount it. It belongs to one thread, and any number of greenlets may share it."""

    def __init__(self, network: Network | None = None) -> None:
        super().__init__()
        self._network = network or Network()
        self._dialer = Dialer(self._network)
        self._mender = Mender(self._dialer, self._respond)
        self._idle = IdleConnections()

    def send(
        self,
        request: requests.PreparedRequest,
        stream: bool = False,
        timeout: Any = None,
        verify: bool | str = True,
        cert: Any = None,
        proxies: Mapping[str, str] | None = None,
        *,
        terms: Terms | None = None,
    ) -> requests.Response:
        """Returns once the response's head is in.

        The engine gives `terms`, and gets our errors and our Response as `raw`. A Session gives the other arguments,
        and gets the errors and the `raw` that requests expects.
        """
        if terms is None:
            with mounted.errors_of_requests(request):
                terms = mounted.terms_of(request, timeout, verify, cert, proxies)
                return mounted.for_session(self.send(request, terms=terms))
        response = self._respond(framed(request), terms)
        reply = requests.Response()
        reply.request, reply.url, reply.raw = request, request.url or "", response
        reply.status_code, reply.reason = response.status, response.reason
        reply.connection = self  # type: ignore[assignment]  # digest authentication sends again through it
        return reply

    def _respond(self, request: Request, terms: Terms) -> Response:
        rotation = terms.profile.proxies.rotation_for(request.url)
        try:
            connection, head = self._through(rotation, request, terms) if rotation else self._exchange(request, terms)
        except Shortage:
            self._idle.close_all()
            raise
        try:
            address = None if rotation else connection.peer[0]
            public = is_public(address) if address else all(map(is_public, known_addresses(request.url.host)))
            body = WireBody(head, request.method, connection, self._idle.keep)
            peer = Peer(address, public, connection.peer)
            return Response(head.status, head.reason, head.headers, body, peer, head.values)
        except BaseException:
            connection.close()
            raise

    def _through(self, rotation: Rotation, request: Request, terms: Terms) -> tuple[Connection, Head]:
        """An exchange through the next proxy, which is set aside if the failure is its own."""
        self._check_literal(request, terms)
        proxy = rotation.pick(monotonic())
        seconds = terms.profile.timeout * PROXY_SILENCE_SHARE

        def silent() -> ProxyFault | None:
            if proxy.proven or not rotation.has_other(proxy):
                return None
            return ProxyFault(f"gave no answer within {seconds:.3g} s")

        try:
            with deadline(None if proxy.proven else seconds, silent):
                return self._exchange(request, terms, proxy)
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

    def _exchange(self, request: Request, terms: Terms, proxy: Proxy | None = None) -> tuple[Connection, Head]:
        """Tries a kept connection, and if there is none or it turns out dead, a new one."""
        route = route_of(request, terms.profile, proxy)
        if connection := self._idle.take(route):
            if self._dialer.rules.allows(connection.peer[0], terms.public_only and proxy is None):
                try:
                    head = self._ask(connection, request, terms, proxy)
                    # A 408 here is the server's farewell to an idle connection, which crossed our request.
                    if head.status != 408:
                        return connection, head
                except Unanswered:
                    pass
            connection.close()
        while True:
            dialer = self._dialer
            sock, peer = self._mender.dial(request.url, proxy, terms)
            connection = Connection(sock, route, peer)
            if dialer is self._dialer:
                return connection, self._ask(connection, request, terms, proxy)
            connection.close()  # the rules changed meanwhile
            if proxy:
                self._check_literal(request, terms)

    def _ask(self, connection: Connection, request: Request, terms: Terms, proxy: Proxy | None) -> Head:
        """Sends the request once. On any exception, the connection is closed."""
        url, method, headers, body, _ = request
        try:
            terms.gate()
            if proxy and forwards(proxy, url):
                whole = message(method, url.origin + url.target, {**headers, **proxy.headers}, body)
                head = connection.exchange(whole, terms.read_timeout)
                check_admitted(head.status, proxy)
                if head.status == 401 and proxy.userinfo:
                    self._dialer.check_login(terms.profile, url, proxy)
            else:
                head = connection.exchange(message(method, url.target, headers, body), terms.read_timeout)
        except BaseException:
            connection.close()
            raise
        if proxy:
            proxy.answered()
        return head

    def _check_literal(self, request: Request, terms: Terms) -> None:
        """A proxy looks names up for itself, so only what the URL spells out can be checked."""
        for address in known_addresses(request.url.host):
            self._dialer.rules.allowed(request.url.host, [address], terms.public_only)

    def reconfigure(self, network: Network) -> None:
        if network != self._network:
            self.close()
            self._network, self._dialer = network, Dialer(network)
            self._mender = Mender(self._dialer, self._respond)

    def expire_idle(self, now: float) -> None:
        self._idle.expire(now)

    def close(self) -> None:
        self._idle.close_all()
        self._dialer.close()
