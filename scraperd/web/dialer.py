"""Opens new connections.

It resolves the host, checks its address, connects directly or through a proxy, and starts TLS.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import monotonic

from gevent.socket import socket

from scraperd.model.config import Network
from scraperd.model.errors import FetchError
from scraperd.model.urls import Url
from scraperd.web import tcp, tls
from scraperd.web.addresses import AddressRules
from scraperd.web.dns import Resolver
from scraperd.web.profile import Profile
from scraperd.web.proxy import Proxy, ProxyFailure, forwards_request, http_tunnel, socks_greeting, socks_tunnel
from scraperd.web.tcp import deadline

PROXY_CONNECT_SHARE = 1 / 3  # the share of the task's timeout that connecting to a proxy may take
PROXY_LOGIN_CHECK_SECONDS = 60.0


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
        self,
        profile: Profile,
        url: Url,
        proxy: Proxy | None,
        public_only: bool,
        seconds: float | None,
        trust: tls.TrustSettings,
    ) -> tuple[socket, tuple[str, int]]:
        """Returns a socket that is ready for a request to `url`, and the address and port that it is connected to.

        `seconds` limits connecting, tunnelling and the TLS handshake. It does not limit the DNS look-up.
        """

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
