"""AIA chasing: downloads the intermediate certificates that a server leaves out of its chain, as browsers do.

A certificate's Authority Information Access (AIA) extension gives the URL of its issuer. `cryptography` is imported
inside the functions that use it, because it is slow to import and rarely needed.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from time import monotonic

from gevent.lock import Semaphore
from gevent.socket import socket

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB
from scraperd.model.urls import Url, parse_url
from scraperd.system.lru_cache import LruCache
from scraperd.web import tls
from scraperd.web.addresses import is_public, known_addresses
from scraperd.web.pool import Dialer
from scraperd.web.profile import SendOptions
from scraperd.web.proxy import Proxy
from scraperd.web.request import Request
from scraperd.web.response import Response
from scraperd.web.tcp import deadline, require_free_descriptor

MAX_CACHED_ISSUERS = 256
MAX_FILE_BYTES = 64 * KIB
MAX_ISSUER_URLS = 2  # how many of the URLs that a certificate gives for its issuer are tried
MAX_REDIRECTS = 3
MAX_CERTIFICATES = 16  # how many are taken from one file
MAX_GAP = 3  # how many missing certificates are fetched for one chain
MAX_HOSTS = 256
TIMEOUT_SHARE = 1 / 3  # the share of the task's timeout that one download may take
CACHE_SECONDS = 86400.0
MISSING_SECONDS = 600.0
FAILURE_SECONDS = 1.0

_Connected = tuple[socket, tuple[str, int]]


@dataclass
class _CachedIssuer:
    """The outcome of downloading one issuer URL: its certificates, or the problem that occurred."""

    lock: Semaphore = field(default_factory=Semaphore)
    expires_at: float = 0.0
    certificates: tuple[bytes, ...] = ()
    problem: str = ""
    retryable: bool = False


class IssuerCache:
    """Downloads and caches issuers' certificates. Each is fetched once, however many hosts and greenlets need it."""

    def __init__(self, send: Callable[[Request, SendOptions], Response]) -> None:
        self._send = send
        self._entry: Callable[[Hashable], _CachedIssuer] = lru_cache(MAX_CACHED_ISSUERS)(lambda _key: _CachedIssuer())

    def issuers_for(self, certificates: Sequence[bytes], send_options: SendOptions) -> tuple[bytes, ...]:
        """Returns the certificates that may extend the given chain, whose first certificate is the server's own.

        The result is empty if the chain gives no issuer URL. Raises FetchError if no URL could be downloaded.
        """
        require_free_descriptor()
        failure = None
        for url in _issuer_urls(certificates)[:MAX_ISSUER_URLS]:
            entry = self._entry((url, send_options.public_only, send_options.profile.proxies.identity))
            with entry.lock:
                if entry.expires_at < monotonic():
                    self._refresh(entry, url, send_options)
            if not entry.problem:
                return entry.certificates
            shown_url = url.origin + url.target[:200]
            failure = FetchError(
                "tls", f"its issuer could not be had from {shown_url}: {entry.problem}", retryable=entry.retryable
            )
        if failure:
            raise failure
        return ()

    def _refresh(self, entry: _CachedIssuer, url: Url, send_options: SendOptions) -> None:
        """Downloads an issuer into its cache entry. A failure is cached too, but only briefly if it is transient."""
        seconds = send_options.profile.timeout * TIMEOUT_SHARE
        try:
            with deadline(seconds, lambda: FetchError("timeout", f"it took over {seconds:.3g} s")):
                data = self._download(url, send_options)
        except FetchError as error:
            entry.problem, entry.retryable = error.detail, error.retryable
            entry.expires_at = monotonic() + (FAILURE_SECONDS if error.retryable else MISSING_SECONDS)
        else:
            entry.certificates, entry.problem = _intermediates_in(data), ""
            entry.expires_at = monotonic() + (CACHE_SECONDS if entry.certificates else MISSING_SECONDS)

    def _download(self, url: Url, send_options: SendOptions) -> bytes:
        """Downloads a certificate file, following redirects.

        The task's headers and cookies are meant for its own site, and are not sent.
        """
        for _ in range(MAX_REDIRECTS + 1):
            headers = {"Host": url.authority.encode(), "User-Agent": send_options.profile.user_agent.encode()}
            with self._send(Request(url, headers=headers), send_options) as response:
                if response.status == 200:
                    return b"".join(response.body(MAX_FILE_BYTES))
                if not (following := response.location(url)):
                    retryable = response.status >= 500 or response.status == 429
                    raise FetchError("http", f"status {response.status}", retryable=retryable)
                url, send_options = (
                    following,
                    send_options._replace(public_only=send_options.public_only or response.peer.public),
                )
        raise FetchError("redirect", "too many redirects")


class AiaDialer:
    """Wraps a Dialer, and completes the certificate chain of a host whose issuer is unknown.

    It remembers which intermediates each host needs, so that later connections succeed at the first handshake.
    """

    def __init__(self, dialer: Dialer, send: Callable[[Request, SendOptions], Response]) -> None:
        self._dialer = dialer
        self._issuers = IssuerCache(send)
        self._intermediates: LruCache[tuple[bytes, ...]] = LruCache(MAX_HOSTS)  # what each host omits

    def dial(self, url: Url, proxy: Proxy | None, send_options: SendOptions) -> _Connected:
        """Opens a connection as `Dialer.dial` does.

        If the certificate chain is incomplete, it fetches the issuers and tries again.
        """
        key = url.host, url.port, send_options.profile.trust
        fetched = self._intermediates.get(key) or ()
        try:
            return self._dialer.dial(url, proxy, send_options, tls.TrustSettings(*send_options.profile.trust, fetched))
        except FetchError as error:
            if error.error == "tls":
                self._intermediates.pop(key)
            if not (isinstance(error, tls.UnknownIssuer) and send_options.fetch_issuers):
                raise
            connected, fetched = self._dial_with_fetched_issuers(url, proxy, send_options, error)
        self._intermediates.put(key, fetched)
        return connected

    def _dial_with_fetched_issuers(
        self, url: Url, proxy: Proxy | None, send_options: SendOptions, original_error: tls.UnknownIssuer
    ) -> tuple[_Connected, tuple[bytes, ...]]:
        """Fetches missing issuers one level at a time until the handshake succeeds.

        Returns the connection and the certificates that it needed. Raises `original_error` if they do not help.
        """
        # A handshake that failed keeps no certificates, so one more is made to see them. Nothing is sent over it.
        sock, (address, _) = self._dialer.dial(url, proxy, send_options, tls.TrustSettings(None, insecure=True))
        with closing(sock):
            sent = tls.certificates_sent(sock)
        public = all(map(is_public, known_addresses(url.host) if proxy else [address]))
        for_issuers = send_options._replace(public_only=send_options.public_only or public, fetch_issuers=False)
        fetched: tuple[bytes, ...] = ()
        for _ in range(MAX_GAP):
            try:
                more = self._issuers.issuers_for([*sent, *fetched], for_issuers)
            except FetchError as error:
                raise FetchError("tls", f"{original_error.detail}; {error.detail}", retryable=error.retryable) from None
            if set(more) <= set(fetched):
                break
            fetched += more
            try:
                return self._dialer.dial(
                    url, proxy, send_options, tls.TrustSettings(*send_options.profile.trust, fetched)
                ), fetched
            except tls.UnknownIssuer:
                continue
        raise original_error


def _intermediates_in(data: bytes) -> tuple[bytes, ...]:
    """Returns, as DER, the certificates in a DER, PEM or PKCS#7 file that are not self-issued."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

    loaders: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
        lambda der: [x509.load_der_x509_certificate(der)],
        x509.load_pem_x509_certificates,
        pkcs7.load_der_pkcs7_certificates,
        pkcs7.load_pem_pkcs7_certificates,
    )
    for load in loaders:
        with suppress(*_parse_errors()):
            found = load(data)[:MAX_CERTIFICATES]
            return tuple(each.public_bytes(Encoding.DER) for each in found if each.subject != each.issuer)
    return ()


def _issuer_urls(certificates: Sequence[bytes]) -> list[Url]:
    """Returns the issuer URLs of the topmost certificate that the chain leads to from its first one."""
    from cryptography import x509
    from cryptography.x509.oid import AuthorityInformationAccessOID

    with suppress(*_parse_errors(), x509.ExtensionNotFound, x509.UnsupportedGeneralNameType):
        top, *others = map(x509.load_der_x509_certificate, certificates)
        by_subject = {each.subject: each for each in others}
        while top.issuer in by_subject:
            top = by_subject.pop(top.issuer)
        locations = [
            str(access.access_location.value)
            for access in top.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
            if access.access_method == AuthorityInformationAccessOID.CA_ISSUERS
        ]
        return [url for url in map(parse_url, locations) if url]
    return []


def _parse_errors() -> tuple[type[Exception], ...]:
    """Returns the exceptions that `cryptography` raises for a malformed certificate."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm

    return ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension
