"""HTTP connections: opening one, the pool of idle ones, and a body that is still being read from one.

To open a connection, `Dialer` resolves the host, checks its address, connects directly or through a proxy, and starts
TLS.
"""

import resource
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing, contextmanager, suppress
from select import POLLIN, poll
from time import monotonic
from typing import Any, TypeVar

from gevent.socket import socket

from scraperd.model.config import Network
from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB
from scraperd.model.urls import Url
from scraperd.web import tcp, tls
from scraperd.web.addresses import AddressRules
from scraperd.web.decoding import decoded, gzipped_once
from scraperd.web.dns import Resolver
from scraperd.web.profile import Profile, SendOptions
from scraperd.web.proxy import Proxy, ProxyFailure, forwards_request, http_tunnel, socks_greeting, socks_tunnel
from scraperd.web.request import Request
from scraperd.web.response import cooperatively
from scraperd.web.tcp import deadline
from scraperd.web.tls import describe_error
from scraperd.web.wire import RECEIVE_BYTES, NoResponse, ResponseHead, framing_of, read_head

PROXY_CONNECT_SHARE = 1 / 3  # the share of the task's timeout that connecting to a proxy may take
PROXY_LOGIN_CHECK_SECONDS = 60.0

MAX_IDLE = 512  # with TLS, each holds some 40 KB
IDLE_SECONDS = 30.0

_CONNECTION_AUTH_SCHEMES = (b"ntlm ", b"negotiate ")  # these authenticate the connection, not just one request

_Result = TypeVar("_Result")

DRAIN_BYTES = 192 * KIB
DRAIN_SECONDS = 0.1


class ConnectTimeout(FetchError):
    """Raised when a connection was not established within the connect timeout."""


class Dialer:
    """Opens connections under one `[network]` config, whose DNS servers and denied networks it applies."""

    def __init__(self, network: Network) -> None:
        self.rules = AddressRules(network.deny)
        self._resolver = Resolver(network.resolvers)

    def close(self) -> None:
        self._resolver.close()

    def dial(
        self, url: Url, proxy: Proxy | None, send_options: SendOptions, trust: tls.TrustSettings | None = None
    ) -> tuple[socket, tuple[str, int]]:
        """Returns a socket that is ready for a request to `url`, and the address and port that it is connected to.

        The connect timeout limits connecting, tunnelling and the TLS handshake, but not the DNS look-up. `trust`
        replaces the task's own TLS settings.
        """
        profile, public_only, seconds = send_options.profile, send_options.public_only, send_options.connect_timeout
        trust = trust or tls.TrustSettings(*profile.trust)

        def too_slow() -> FetchError:
            return ConnectTimeout("connect", f"could not connect to {url.host}:{url.port} within {seconds:g} s")

        # The TLS context is made before the socket, so that a descriptor is still free for reading the certificates.
        context = None
        if url.scheme == "https":
            context = profile.context if trust == (*profile.trust, ()) else tls.shared_context(trust)
        if proxy:
            sock, address = self._connect_to_proxy(proxy, profile)
        else:
            addresses = self.rules.allowed(url.host, self._resolver.addresses(url.host), public_only)
        with deadline(seconds, too_slow):
            if not proxy:
                sock, address = tcp.connect(url.host, addresses, url.port)
            elif not forwards_request(proxy, url):
                with _closed_on_failure(sock):
                    if proxy.socks:
                        socks_tunnel(sock, proxy, url)
                    else:
                        http_tunnel(sock, proxy, url, profile.user_agent.encode())
            if context:
                sock = tls.handshake(sock, context, url.host, trust.fetched)
        return sock, (address, proxy.port if proxy else url.port)

    def check_proxy_login(self, profile: Profile, url: Url, proxy: Proxy) -> None:
        """Raises ProxyFailure if a 401 for `url` came from the proxy and not from the site.

        The response does not say who sent it. So this asks the proxy for a tunnel, which only the proxy can answer.
        """
        if proxy.login_good_until > monotonic():
            return
        sock, _ = self._connect_to_proxy(proxy, profile)
        slow = FetchError("timeout", "the proxy opened no tunnel")
        with closing(sock), suppress(FetchError), deadline(profile.timeout * PROXY_CONNECT_SHARE, lambda: slow):
            http_tunnel(sock, proxy, url, profile.user_agent.encode())
        proxy.login_good_until = monotonic() + PROXY_LOGIN_CHECK_SECONDS

    def _connect_to_proxy(self, proxy: Proxy, profile: Profile) -> tuple[socket, str]:
        """Connects to the proxy, and does its TLS handshake or SOCKS greeting.

        No site is involved yet, so any failure is raised as ProxyFailure.
        """
        if proxy.host is None:
            raise ProxyFailure("has no valid host name")
        seconds = profile.timeout * PROXY_CONNECT_SHARE
        try:
            context = profile.context if proxy.secure else None
            with deadline(seconds, lambda: ProxyFailure(f"could not be reached within {seconds:.3g} s")):
                addresses = self.rules.allowed(proxy.host, self._resolver.addresses(proxy.host), public_only=False)
                sock, address = tcp.connect(proxy.host, addresses, proxy.port)
                if context:
                    sock = tls.handshake(sock, context, proxy.host)
                if proxy.socks:
                    with _closed_on_failure(sock):
                        socks_greeting(sock, proxy)
        except FetchError as error:
            raise ProxyFailure(f"failed: {error.detail}") from None
        return sock, address


@contextmanager
def _closed_on_failure(sock: socket) -> Iterator[None]:
    try:
        yield
    except BaseException:
        sock.close()
        raise


class HttpConnection:
    """An open connection to a host or a proxy, which carries one request at a time."""

    def __init__(self, sock: socket, key: Hashable, peer: tuple[str, int]) -> None:
        self.sock = sock
        self.key = key  # equal for connections that are interchangeable
        self.peer = peer
        self._timeout: float | None = None
        self._input = poll()  # not gevent's, which would switch to the hub
        self._input.register(sock.fileno(), POLLIN)

    @property
    def is_reusable(self) -> bool:
        """False if the server has closed this idle connection, or has sent data that no request asked for."""
        return not self._input.poll(0)

    def exchange(self, data: bytes, timeout: float | None) -> ResponseHead:
        """Writes a whole request and returns the head of its response. `timeout` applies to each socket operation."""
        self._timeout = timeout
        self.sock.settimeout(None)  # draining the previous body may have left a timeout set
        try:
            self._call_with_timeout(self._send, data)
        except OSError:
            return self._read_early_response()
        return read_head(self.receive)

    def receive(self, size: int) -> bytes:
        return self._call_with_timeout(self.sock.recv, size)

    def close(self) -> None:
        self.sock.close()

    def _send(self, data: bytes) -> None:
        if (sent := self.sock.send(data)) < len(data):  # rare; `sendall` alone would cost an extra system call
            self.sock.sendall(memoryview(data)[sent:])

    def _read_early_response(self) -> ResponseHead:
        """Looks for a response after a write failed, since a server may answer and close before reading a long body."""
        try:
            return read_head(self.receive)
        except NoResponse:
            raise NoResponse("the connection broke while the request was being sent") from None

    def _call_with_timeout(self, call: Callable[[Any], _Result], argument: object) -> _Result:
        if (seconds := self._timeout) is None:
            return call(argument)
        with deadline(seconds, lambda: FetchError("timeout", f"the server was silent for {seconds:g} s")):
            return call(argument)


def pool_key(request: Request, profile: Profile, proxy: Proxy | None) -> Hashable:
    """Returns the key under which a request's connection is pooled.

    The key holds everything that the connection depends on, so that a task never gets one that was opened with another
    task's TLS trust, proxy or login.
    """
    url = request.url
    authorization = request.headers.get("Authorization", b"")
    if not authorization.lower().startswith(_CONNECTION_AUTH_SCHEMES):
        authorization = b""
    if proxy is None:
        return url.host, url.port, url.scheme == "https" and profile.trust, authorization
    if forwards_request(proxy, url):
        return proxy.url, profile.trust, authorization
    return (
        proxy.url,
        profile.trust,
        authorization,
        url.origin,
        profile.user_agent,
    )  # a proxy may filter tunnels by User-Agent


class ConnectionPool:
    """Keeps idle connections for reuse. It bounds their total number over all hosts, and how long each stays idle."""

    def __init__(self) -> None:
        self._by_key: dict[Hashable, list[HttpConnection]] = {}
        self._idle_since: OrderedDict[HttpConnection, float] = OrderedDict()  # the oldest first
        self._max_idle = _capacity()

    def take(self, key: Hashable) -> HttpConnection | None:
        """Removes and returns the most recently used live connection with this key, or None."""
        while kept := self._by_key.get(key):
            connection = kept.pop()
            del self._idle_since[connection]
            if not kept:
                del self._by_key[key]
            if connection.is_reusable:
                return connection
            connection.close()
        return None

    def keep(self, connection: HttpConnection) -> None:
        """Adds an idle connection. If the pool is full, the one that has been idle longest is closed."""
        self._by_key.setdefault(connection.key, []).append(connection)
        self._idle_since[connection] = monotonic()
        if len(self._idle_since) > self._max_idle:
            self._close_oldest()

    def expire(self, now: float) -> None:
        """Closes the connections that have been idle for too long, or that exceed the pool's current capacity."""
        self._max_idle = _capacity()
        while self._idle_since and (
            len(self._idle_since) > self._max_idle or next(iter(self._idle_since.values())) < now - IDLE_SECONDS
        ):
            self._close_oldest()

    def close_all(self) -> None:
        while self._idle_since:
            self._close_oldest()

    def _close_oldest(self) -> None:
        connection, _ = self._idle_since.popitem(last=False)
        kept = self._by_key[connection.key]
        kept.remove(connection)
        if not kept:
            del self._by_key[connection.key]
        connection.close()


def _capacity() -> int:
    """Returns how many idle connections may be kept. They may use at most a quarter of the process's descriptors."""
    return min(MAX_IDLE, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)


class StreamingBody:
    """A response's body that is read from its connection on demand. `release` returns the connection to the pool."""

    def __init__(
        self, head: ResponseHead, method: str, connection: HttpConnection, release: Callable[[HttpConnection], None]
    ) -> None:
        self._head = head
        self._connection: HttpConnection | None = connection
        self._release = release
        self._framing = framing_of(head, method)
        self._first_piece = self._framing.feed(head.rest)

    def close(self) -> None:
        """Returns the connection to the pool if it is reusable and the whole body has arrived, or else closes it."""
        connection, self._connection = self._connection, None
        if connection and self._framing.done and self._framing.keep_alive:
            self._release(connection)
        elif connection:
            connection.close()

    def pieces(self, *, keep_gzip: bool = False) -> Iterator[bytes]:
        codings = self._head.tokens("content-encoding") + self._head.tokens("transfer-encoding")
        if keep_gzip and [coding for coding in codings if coding != "chunked"] in (["gzip"], ["x-gzip"]):
            return cooperatively(gzipped_once(self._raw_pieces()))
        return cooperatively(decoded(self._raw_pieces(), codings))

    def drain(self) -> None:
        """Discards the rest of the body if it is small and arrives quickly, so the connection can be reused."""
        framing, connection = self._framing, self._connection
        if framing.done or connection is None:
            return
        bytes_left, until = DRAIN_BYTES, monotonic() + DRAIN_SECONDS
        try:
            while framing.keep_alive and not (framing.done or framing.error_detail) and framing.left <= bytes_left:
                if (time_left := until - monotonic()) < -DRAIN_SECONDS:
                    break
                # After the deadline, data that has already arrived is still read: our event loop may have been slow.
                connection.sock.settimeout(max(time_left, 0.0))
                if not (data := connection.sock.recv(RECEIVE_BYTES)):
                    break
                bytes_left -= len(data)
                framing.feed(data)
        except OSError:
            framing.keep_alive = False
        self.close()

    def _raw_pieces(self) -> Iterator[bytes]:
        """Yields the body without its framing, but still compressed."""
        framing = self._framing
        yield self._first_piece
        while not framing.done:
            if framing.error_detail or self._connection is None:
                raise FetchError("protocol", framing.error_detail or "the body was not read to its end")
            try:
                data = self._connection.receive(RECEIVE_BYTES)
            except OSError as error:
                raise FetchError("protocol", f"the connection broke within the body: {describe_error(error)}") from None
            if data:
                yield framing.feed(data)
            else:
                framing.feed_eof()
