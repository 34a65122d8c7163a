"""The transport adapter for requests that sends every request, over a pooled connection or a new one."""

from collections.abc import Mapping
from time import monotonic
from typing import Any

import requests
from requests.adapters import BaseAdapter

from scraperd.model.config import Network
from scraperd.model.errors import FetchError, Requeue
from scraperd.web.addresses import is_public, known_addresses
from scraperd.web.aia import AiaDialer
from scraperd.web.http1.session import as_requests_errors, complete_response, send_options_from_arguments
from scraperd.web.pool import ConnectionPool, Dialer, HttpConnection, StreamingBody, pool_key
from scraperd.web.profile import SendOptions
from scraperd.web.proxy import Proxy, ProxyFailure, ProxyRotation, check_proxy_authentication, forwards_request
from scraperd.web.request import Request
from scraperd.web.response import Peer, Response
from scraperd.web.tcp import ResourceShortage, deadline
from scraperd.web.wire import NoResponse, ResponseHead, from_prepared, serialize_request

PROXY_TIMEOUT_SHARE = 2 / 3  # the share of the task's timeout within which an untested proxy must answer


class Adapter(BaseAdapter):
    """A gevent-based HTTP/1.1 transport that any requests.Session can mount.

    It belongs to one thread, and any number of greenlets in that thread may share it.
    """

    def __init__(self, network: Network | None = None) -> None:
        super().__init__()
        self._network = network or Network()
        self._dialer = Dialer(self._network)
        self._aia_dialer = AiaDialer(self._dialer, self._respond)
        self._pool = ConnectionPool()

    def send(
        self,
        request: requests.PreparedRequest,
        stream: bool = False,
        timeout: Any = None,
        verify: bool | str = True,
        cert: Any = None,
        proxies: Mapping[str, str] | None = None,
        *,
        send_options: SendOptions | None = None,
    ) -> requests.Response:
        """Sends the request, and returns as soon as the response's headers have arrived.

        The engine passes `send_options`, and gets our own exceptions and our Response as `raw`. A Session passes the
        other arguments, and gets the exceptions and the `raw` that requests expects.
        """
        if send_options is None:
            with as_requests_errors(request):
                send_options = send_options_from_arguments(request, timeout, verify, cert, proxies)
                return complete_response(self.send(request, send_options=send_options))
        response = self._respond(from_prepared(request), send_options)
        reply = requests.Response()
        reply.request, reply.url, reply.raw = request, request.url or "", response
        reply.status_code, reply.reason = response.status, response.reason
        reply.connection = self  # type: ignore[assignment]  # digest authentication sends again through it
        return reply

    def _respond(self, request: Request, send_options: SendOptions) -> Response:
        """Sends the request directly or through a proxy, and returns a Response that owns the connection.

        If the process is short of descriptors, all idle connections are closed to free some.
        """
        rotation = send_options.profile.proxies.rotation_for(request.url)
        try:
            connection, head = (
                self._exchange_through_proxy(rotation, request, send_options)
                if rotation
                else self._exchange(request, send_options)
            )
        except ResourceShortage:
            self._pool.close_all()
            raise
        try:
            address = None if rotation else connection.peer[0]
            public = is_public(address) if address else all(map(is_public, known_addresses(request.url.host)))
            body = StreamingBody(head, request.method, connection, self._pool.keep)
            peer = Peer(address, public, connection.peer)
            return Response(head.status, head.reason, head.headers, body, peer, head.values)
        except BaseException:
            connection.close()
            raise

    def _exchange_through_proxy(
        self, rotation: ProxyRotation, request: Request, send_options: SendOptions
    ) -> tuple[HttpConnection, ResponseHead]:
        """Sends the request through the next proxy of the rotation. A proxy that is at fault gets a cool-down."""
        self._check_literal_address(request, send_options)
        proxy = rotation.pick(monotonic())
        seconds = send_options.profile.timeout * PROXY_TIMEOUT_SHARE

        def timeout_error() -> ProxyFailure | None:
            if proxy.responsive or not rotation.has_working_alternative(proxy):
                return None
            return ProxyFailure(f"gave no answer within {seconds:.3g} s")

        try:
            with deadline(None if proxy.responsive else seconds, timeout_error):
                return self._exchange(request, send_options, proxy)
        except ProxyFailure as failure:
            raise rotation.start_cooldown(proxy, failure) from None
        except NoResponse as error:
            if proxy.responsive:
                raise
            raise rotation.start_cooldown(proxy, ProxyFailure(f"failed: {error.detail}")) from None
        except (FetchError, Requeue):
            raise
        except BaseException:  # the greenlet was killed while it waited, which may be the proxy's fault
            proxy.responsive = False
            raise

    def _exchange(
        self, request: Request, send_options: SendOptions, proxy: Proxy | None = None
    ) -> tuple[HttpConnection, ResponseHead]:
        """Sends the request and reads the response's head, on a pooled connection if there is one.

        If there is none, or the server turns out to have closed it, a new connection is opened.
        """
        key = pool_key(request, send_options.profile, proxy)
        if send_options.may_resend and (connection := self._pool.take(key)):
            if self._dialer.rules.allows(connection.peer[0], send_options.public_only and proxy is None):
                try:
                    head = self._send_once(connection, request, send_options, proxy)
                    # A 408 here means that the server timed the idle connection out just as our request was sent.
                    if head.status != 408:
                        return connection, head
                except NoResponse:
                    pass
            connection.close()
        while True:
            dialer = self._dialer
            dial = self._aia_dialer.dial if request.url.scheme == "https" else dialer.dial
            sock, peer = dial(request.url, proxy, send_options)
            connection = HttpConnection(sock, key, peer)
            if dialer is self._dialer:
                return connection, self._send_once(connection, request, send_options, proxy)
            connection.close()  # the network config was reloaded while connecting, so the address may be denied
            if proxy:
                self._check_literal_address(request, send_options)

    def _send_once(
        self, connection: HttpConnection, request: Request, send_options: SendOptions, proxy: Proxy | None
    ) -> ResponseHead:
        """Writes the request to the connection and reads the response's head. Any exception closes the connection."""
        url, method, headers, body, _ = request
        try:
            send_options.before_send()
            if proxy and forwards_request(proxy, url):
                data = serialize_request(method, url.origin + url.target, {**headers, **proxy.headers}, body)
                head = connection.exchange(data, send_options.read_timeout)
                check_proxy_authentication(head.status, proxy)
                if head.status == 401 and proxy.userinfo:
                    self._dialer.check_proxy_login(send_options.profile, url, proxy)
            else:
                head = connection.exchange(
                    serialize_request(method, url.target, headers, body), send_options.read_timeout
                )
        except BaseException:
            connection.close()
            raise
        if proxy:
            proxy.record_success()
        return head

    def _check_literal_address(self, request: Request, send_options: SendOptions) -> None:
        """Raises FetchError if the URL's host is a literal address that the rules forbid.

        This is all that can be checked behind a proxy, because the proxy resolves names itself.
        """
        for address in known_addresses(request.url.host):
            self._dialer.rules.allowed(request.url.host, [address], send_options.public_only)

    def reconfigure(self, network: Network) -> None:
        """Applies a reloaded `[network]` config. A change drops the idle connections and the cached DNS answers."""
        if network != self._network:
            self.close()
            self._network, self._dialer = network, Dialer(network)
            self._aia_dialer = AiaDialer(self._dialer, self._respond)

    def expire_idle(self, now: float) -> None:
        self._pool.expire(now)

    def close(self) -> None:
        self._pool.close_all()
        self._dialer.close()
