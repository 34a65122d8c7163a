"""Opens a connection for a URL, directly or through a proxy, to an address that the rules allow."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import monotonic

from gevent.socket import socket

from scraperd.model.config import Network
from scraperd.model.errors import FetchError
from scraperd.model.urls import Url
from scraperd.web.http1 import tunnels
from scraperd.web.net import tcp, tls
from scraperd.web.net.addresses import AddressRules
from scraperd.web.net.deadlines import deadline
from scraperd.web.net.dns import Resolver
from scraperd.web.net.proxies import Proxy, ProxyFault
from scraperd.web.profile import Profile

PROXY_CONNECT_SHARE = 1 / 3  # of the task's timeout
LOGIN_SECONDS = 60.0


class SlowToConnect(FetchError):
    """The time for connecting ran out."""


def forwards(proxy: Proxy | None, url: Url) -> bool:
    """Whether the proxy is handed the request itself, and not asked for a tunnel."""
    return proxy is not None and not proxy.socks and url.scheme == "http"


class Dialer:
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
        trust: tls.Trust,
    ) -> tuple[socket, tuple[str, int]]:
        """A socket that is ready for a request, and the address and port at its other end."""

        def too_slow() -> FetchError:
            return SlowToConnect("connect", f"could not connect to {url.host}:{url.port} within {seconds:g} s")

        # First, so that a descriptor is free for reading the certificates.
        context = None
        if url.scheme == "https":
            context = profile.context if trust == (*profile.trust, ()) else tls.shared_context(trust)
        if proxy:
            sock, address = self._reach(proxy, profile)
        else:
            addresses = self.rules.allowed(url.host, self._resolver.addresses(url.host), public_only)
        with deadline(seconds, too_slow):
            if not proxy:
                sock, address = tcp.connect(url.host, addresses, url.port)
            elif not forwards(proxy, url):
                with _closed_on_failure(sock):
                    if proxy.socks:
                        tunnels.socks_tunnel(sock, proxy, url)
                    else:
                        tunnels.http_tunnel(sock, proxy, url, profile.user_agent.encode())
            if context:
                sock = tls.shake_hands(sock, context, url.host, trust.fetched)
        return sock, (address, proxy.port if proxy else url.port)

    def check_login(self, profile: Profile, url: Url, proxy: Proxy) -> None:
        """Raises ProxyFault if a 401 that came for the URL was the proxy's own.

        The response does not say whose it is, but the answer to a request for a tunnel can only be the proxy's.
        """
        if proxy.login_good_until > monotonic():
            return
        sock, _ = self._reach(proxy, profile)
        slow = FetchError("timeout", "the proxy opened no tunnel")
        with closing(sock), suppress(FetchError), deadline(profile.timeout * PROXY_CONNECT_SHARE, lambda: slow):
            tunnels.http_tunnel(sock, proxy, url, profile.user_agent.encode())
        proxy.login_good_until = monotonic() + LOGIN_SECONDS

    def _reach(self, proxy: Proxy, profile: Profile) -> tuple[socket, str]:
        """Does all that involves the proxy alone, so that any failure in it is the proxy's."""
        if proxy.host is None:
            raise ProxyFault("has no valid host name")
        seconds = profile.timeout * PROXY_CONNECT_SHARE
        try:
            context = profile.context if proxy.secure else None
            with deadline(seconds, lambda: ProxyFault(f"could not be reached within {seconds:.3g} s")):
                addresses = self.rules.allowed(proxy.host, self._resolver.addresses(proxy.host), public_only=False)
                sock, address = tcp.connect(proxy.host, addresses, proxy.port)
                if context:
                    sock = tls.shake_hands(sock, context, proxy.host)
                if proxy.socks:
                    with _closed_on_failure(sock):
                        tunnels.socks_greeting(sock, proxy)
        except FetchError as error:
            raise ProxyFault(f"failed: {error.detail}") from None
        return sock, address


@contextmanager
def _closed_on_failure(sock: socket) -> Iterator[None]:
    try:
        yield
    except BaseException:
        sock.close()
        raise
