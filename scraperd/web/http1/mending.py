"""Connects to a host whose chain of certificates may have a gap, and mends the gap as a browser does."""

from collections.abc import Callable, Hashable
from contextlib import closing

from gevent.socket import socket

from scraperd.model.errors import FetchError
from scraperd.model.urls import Url
from scraperd.web.http1.dialer import Dialer
from scraperd.web.http1.issuers import Issuers
from scraperd.web.net import tls
from scraperd.web.net.addresses import is_public, known_addresses
from scraperd.web.net.proxies import Proxy
from scraperd.web.request import Request
from scraperd.web.response import Response
from scraperd.web.terms import Terms

MAX_GAP = 3  # files that are fetched for one chain
MAX_HOSTS = 256

_Dialled = tuple[socket, tuple[str, int]]


class Mender:
    def __init__(self, dialer: Dialer, send: Callable[[Request, Terms], Response]) -> None:
        self._dialer = dialer
        self._issuers = Issuers(send)
        self._lacking: dict[Hashable, tuple[bytes, ...]] = {}  # what completed each host's chain, the oldest first

    def dial(self, url: Url, proxy: Proxy | None, terms: Terms) -> _Dialled:
        """As Dialer.dial."""
        key = url.host, url.port, terms.profile.trust
        fetched = self._lacking.get(key, ())
        try:
            return self._dial(url, proxy, terms, tls.Trust(*terms.profile.trust, fetched))
        except FetchError as error:
            if error.error == "tls":
                self._lacking.pop(key, None)
            if not (isinstance(error, tls.UnknownIssuer) and terms.fetch_issuers):
                raise
            dialled, self._lacking[key] = self._mend(url, proxy, terms, error)
        if len(self._lacking) > MAX_HOSTS:
            del self._lacking[next(iter(self._lacking))]
        return dialled

    def _mend(
        self, url: Url, proxy: Proxy | None, terms: Terms, refusal: tls.UnknownIssuer
    ) -> tuple[_Dialled, tuple[bytes, ...]]:
        # A handshake that failed keeps no certificates, so one more is made to see them. Nothing is sent over it.
        sock, (address, _) = self._dial(url, proxy, terms, tls.Trust(None, insecure=True))
        with closing(sock):
            sent = tls.certificates_sent(sock)
        public = all(map(is_public, known_addresses(url.host) if proxy else [address]))
        for_issuers = terms._replace(public_only=terms.public_only or public, fetch_issuers=False)
        fetched: tuple[bytes, ...] = ()
        for _ in range(MAX_GAP):
            try:
                more = self._issuers.above([*sent, *fetched], for_issuers)
            except FetchError as error:
                raise FetchError("tls", f"{refusal.detail}; {error.detail}", passing=error.passing) from None
            if set(more) <= set(fetched):
                break
            fetched += more
            try:
                return self._dial(url, proxy, terms, tls.Trust(*terms.profile.trust, fetched)), fetched
            except tls.UnknownIssuer:
                continue
        raise refusal

    def _dial(self, url: Url, proxy: Proxy | None, terms: Terms, trust: tls.Trust) -> _Dialled:
        return self._dialer.dial(terms.profile, url, proxy, terms.public_only, terms.connect_timeout, trust)
