"""Proxies: choosing one for a request, cooling down those that fail, and opening tunnels through them.

A tunnel is opened with HTTP's CONNECT, or with SOCKS5 (RFC 1928 and 1929).
"""

import contextlib
from collections.abc import Iterable, Mapping
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from time import monotonic
from urllib.parse import unquote_to_bytes, urlsplit

from gevent.socket import socket
from requests import PreparedRequest
from requests.auth import HTTPBasicAuth
from socksio import ProtocolError, socks5
from socksio.socks5 import SOCKS5AType, SOCKS5AuthMethod, SOCKS5ReplyCode

from scraperd.model.errors import FetchError, Requeue
from scraperd.model.options import Options
from scraperd.model.proxies import proxies_in, proxy_url
from scraperd.model.urls import Url, parse_url
from scraperd.web.addresses import known_addresses
from scraperd.web.tls import describe_error
from scraperd.web.wire import NoResponse, read_head, serialize_request

FIRST_COOLDOWN = 10.0
MAX_COOLDOWN = 300.0
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080

_SOCKS_UNREACHABLE = {
    SOCKS5ReplyCode.GENERAL_SERVER_FAILURE: "general failure",
    SOCKS5ReplyCode.NETWORK_UNREACHABLE: "network unreachable",
    SOCKS5ReplyCode.HOST_UNREACHABLE: "host unreachable",
    SOCKS5ReplyCode.CONNECTION_REFUSED: "refused",
    SOCKS5ReplyCode.TTL_EXPIRED: "timed out",
}
_SOCKS_ADDRESS_BYTES: dict[bytes, int] = {SOCKS5AType.IPV4_ADDRESS: 4, SOCKS5AType.IPV6_ADDRESS: 16}
_MAX_SOCKS_FIELD_BYTES = 255


def credentials(userinfo: str) -> tuple[bytes, bytes]:
    """Splits the `user:password` part of a URL, and percent-decodes both halves."""
    user, _, password = userinfo.partition(":")
    return unquote_to_bytes(user), unquote_to_bytes(password)


def basic_authorization(userinfo: str) -> bytes:
    """Returns the Basic value of an Authorization or Proxy-Authorization header for a URL's `user:password`."""
    request = PreparedRequest()
    request.prepare_headers(None)
    HTTPBasicAuth(*credentials(userinfo))(request)
    return str(request.headers["Authorization"]).encode()


class ProxyFailure(Exception):
    """Raised when the proxy failed, and not the host behind it. Its text completes the phrase "the proxy NAME ..."."""


class Proxy:
    """One proxy's address, credentials and current health."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.url = url
        self.userinfo, _, authority = parts.netloc.rpartition("@")
        parsed = parse_url(f"http://{authority}/")
        self.host = parsed.host if parsed else None
        self.port = parts.port or _DEFAULT_PORTS.get(parts.scheme, _SOCKS_PORT)
        self.name = f"{parts.scheme}://{authority}"
        self.socks = parts.scheme not in _DEFAULT_PORTS
        self.secure = parts.scheme == "https"
        self.headers = {"Proxy-Authorization": basic_authorization(self.userinfo)} if self.userinfo else {}
        self.responsive = False  # it has answered since its last failure, so a timeout is blamed on the host
        self.cooldown = 0.0  # in seconds; 0 while the proxy works
        self.retry_at = 0.0
        self.login_good_until = 0.0  # until then, a 401 through this proxy is assumed to come from the site

    def record_success(self) -> None:
        """Records that the proxy answered, which ends any cool-down."""
        self.responsive, self.cooldown, self.retry_at = True, 0.0, 0.0


class ProxyRotation:
    """Uses a list of proxies in turn, and skips those that are in a cool-down after a failure."""

    def __init__(self, urls: Iterable[str]) -> None:
        self._proxies = [Proxy(url) for url in dict.fromkeys(urls)]
        self._turn = -1

    def pick(self, now: float) -> Proxy:
        """Returns the next proxy that is not in a cool-down. If all of them are, they are used in turn anyway."""
        count = len(self._proxies)
        turns = range(self._turn + 1, self._turn + 1 + count)
        self._turn = next((turn for turn in turns if self._proxies[turn % count].retry_at <= now), turns[0]) % count
        proxy = self._proxies[self._turn]
        if proxy.cooldown and proxy.retry_at <= now:  # only this one request tests whether it works again
            proxy.cooldown = min(2 * proxy.cooldown, MAX_COOLDOWN)
            proxy.retry_at = now + proxy.cooldown
        return proxy

    def has_working_alternative(self, proxy: Proxy) -> bool:
        """Returns whether another proxy is believed to work.

        One whose cool-down has merely run out does not count, or dead proxies could pass a URL around for ever.
        """
        return any(not other.cooldown and other is not proxy for other in self._proxies)

    def start_cooldown(self, proxy: Proxy, failure: ProxyFailure) -> Requeue | FetchError:
        """Puts a failed proxy in a cool-down, and returns the exception to raise for the URL.

        If another proxy works, the URL is queued again without using up an attempt. Otherwise the attempt fails.
        """
        proxy.responsive = False
        proxy.cooldown = proxy.cooldown or FIRST_COOLDOWN
        proxy.retry_at = monotonic() + proxy.cooldown
        sentence = f"the proxy {proxy.name} {failure}"
        return Requeue(sentence) if self.has_working_alternative(proxy) else FetchError("proxy", sentence)


def forwards_request(proxy: Proxy | None, url: Url) -> bool:
    """Returns whether the request itself is sent to the proxy, and not through a tunnel.

    That is how an HTTP proxy is used for an http URL.
    """
    return proxy is not None and not proxy.socks and url.scheme == "http"


def _task_rotation(options: Options) -> ProxyRotation | str:
    """Returns the rotation of a task's own proxies, or an error message if one is invalid.

    That can happen when the task was stored by a version that checked proxies less strictly.
    """
    try:
        urls = [proxy_url(options.proxy)] if options.proxy else []
        return ProxyRotation(urls + (proxies_in(options.proxies) if options.proxies else []))
    except ValueError as error:
        return f"the task's proxy is wrong: {error}"


class ProxySelector:
    """Chooses the proxies for a URL: the task's own, or else those of `http_proxy` and the related variables."""

    def __init__(self, options: Options, environment: Mapping[str, str]) -> None:
        self._by_scheme: dict[str, ProxyRotation | str] = {}  # a string is the error for an invalid setting
        self._exempt_names: set[str] = set()
        self._exempt_networks: list[IPv4Network | IPv6Network] = []
        self.identity = options.proxy, options.proxies  # equal for tasks that use the same proxies
        if options.proxy or options.proxies:
            self._by_scheme = dict.fromkeys(_DEFAULT_PORTS, _task_rotation(options))
        else:
            self._read_environment(environment)

    def rotation_for(self, url: Url) -> ProxyRotation | None:
        """Returns the proxies to use for the URL, or None for a direct connection.

        Raises FetchError if the setting is invalid.
        """
        found = self._by_scheme.get(url.scheme)
        if found is None or self._is_exempt(url):
            return None
        if isinstance(found, str):  # going direct instead would give away what the proxy was meant to hide
            raise FetchError("proxy", found)
        return found

    def _read_environment(self, environment: Mapping[str, str]) -> None:
        """Reads `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`. Lower case overrides upper case."""

        def variable(name: str) -> str:
            return environment.get(name, environment.get(name.upper(), "")).strip()

        for scheme in _DEFAULT_PORTS:
            if name := next(filter(variable, (f"{scheme}_proxy", "all_proxy")), None):
                try:
                    self._by_scheme[scheme] = ProxyRotation([proxy_url(variable(name))])
                except ValueError as error:
                    self._by_scheme[scheme] = f"{name} in the daemon's environment is wrong: {error}"
        for entry in variable("no_proxy").lower().replace(",", " ").split():
            self._exempt_names.add(entry if entry == "*" else entry.lstrip("*").strip("."))
            with contextlib.suppress(ValueError):
                self._exempt_networks.append(ip_network(entry.strip("[]"), strict=False))

    def _is_exempt(self, url: Url) -> bool:
        """Returns whether `no_proxy` covers the URL's host."""
        if not self._exempt_names:
            return False
        labels = url.host.rstrip(".").split(".")
        names = [".".join(labels[start:]) for start in range(len(labels))]
        if not self._exempt_names.isdisjoint(["*", *names, *(f"{name}:{url.port}" for name in names)]):
            return True
        addresses = known_addresses(url.host)
        return any(ip_address(address) in network for address in addresses for network in self._exempt_networks)


def check_proxy_authentication(status: int, proxy: Proxy) -> None:
    """Raises ProxyFailure if the status says that the proxy wants other credentials."""
    if status == 407:
        raise _authentication_failure(proxy)


def http_tunnel(sock: socket, proxy: Proxy, url: Url, user_agent: bytes) -> None:
    """Asks an HTTP proxy, with CONNECT, to turn the socket into a tunnel to the URL's host."""
    target = f"{url.host}:{url.port}"
    _send(
        sock, serialize_request("CONNECT", target, {"Host": target.encode(), "User-Agent": user_agent, **proxy.headers})
    )
    try:
        status = read_head(sock.recv).status
    except FetchError as error:
        raise NoResponse(error.detail) from None
    check_proxy_authentication(
        407 if status == 401 else status, proxy
    )  # no site has been asked, so a 401 is the proxy's own
    proxy.record_success()
    if status >= 500 and status != 501:
        raise _unreachable(proxy, url, f"status {status}")
    if not 200 <= status < 300:
        raise _forbidden(proxy, url, f"status {status}")


def socks_greeting(sock: socket, proxy: Proxy) -> None:
    """Agrees on an authentication method with a SOCKS5 proxy, and logs in if the proxy asks for that."""
    methods = [SOCKS5AuthMethod.NO_AUTH_REQUIRED, *([SOCKS5AuthMethod.USERNAME_PASSWORD] if proxy.userinfo else [])]
    _send(sock, socks5.SOCKS5AuthMethodsRequest(methods).dumps())
    try:
        method = socks5.SOCKS5AuthReply.loads(_receive(sock, 2)).method
    except ProtocolError:
        raise ProxyFailure("does not speak SOCKS5") from None
    if method not in methods:
        raise _authentication_failure(proxy)
    if method == SOCKS5AuthMethod.USERNAME_PASSWORD:
        login = socks5.SOCKS5UsernamePasswordRequest(*credentials(proxy.userinfo))
        if max(map(len, login)) > _MAX_SOCKS_FIELD_BYTES:
            raise ProxyFailure(f"cannot take a user name or password of over {_MAX_SOCKS_FIELD_BYTES} bytes")
        _send(sock, login.dumps())
        if _receive(sock, 2)[1]:  # socksio insists on version 1 here, and some proxies send 5
            raise _authentication_failure(proxy)


def socks_tunnel(sock: socket, proxy: Proxy, url: Url) -> None:
    """Asks a SOCKS5 proxy to turn the socket into a tunnel to the URL's host.

    The proxy resolves the name, as it does for browsers, so that no local DNS query reveals the crawl.
    """
    if len(url.host) > _MAX_SOCKS_FIELD_BYTES:
        raise FetchError("dns", "the host's name is too long to be looked up")
    target = url.host.strip("[]"), url.port
    _send(sock, socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, target).dumps())
    try:
        code = socks5.SOCKS5Reply.loads(_socks_reply(sock)).reply_code
    except ProtocolError:
        raise ProxyFailure("gave an answer that is not SOCKS5") from None
    proxy.record_success()
    if code in _SOCKS_UNREACHABLE:
        raise _unreachable(proxy, url, _SOCKS_UNREACHABLE[code])
    if code != SOCKS5ReplyCode.SUCCEEDED:
        raise _forbidden(proxy, url, code.name.lower().replace("_", " "))


def _socks_reply(sock: socket) -> bytes:
    """Reads one whole SOCKS5 reply.

    Its length depends on the type of its address, and socksio does not find the end.
    """
    start = _receive(sock, 5)
    return start + _receive(sock, _SOCKS_ADDRESS_BYTES.get(start[3:4], 1 + start[4]) - 1 + 2)


def _send(sock: socket, data: bytes) -> None:
    try:
        sock.sendall(data)
    except OSError as error:
        raise NoResponse(f"the connection broke ({describe_error(error)})") from None


def _receive(sock: socket, count: int) -> bytes:
    """Reads exactly `count` bytes, or raises NoResponse."""
    data = b""
    try:
        while len(data) < count:
            if not (more := sock.recv(count - len(data))):
                raise NoResponse("the connection was closed")
            data += more
    except OSError as error:
        raise NoResponse(f"the connection broke ({describe_error(error)})") from None
    return data


def _authentication_failure(proxy: Proxy) -> ProxyFailure:
    return ProxyFailure("refused the user name or password" if proxy.userinfo else "wants a user name and password")


def _unreachable(proxy: Proxy, url: Url, cause: str) -> FetchError:
    return FetchError("connect", f"the proxy {proxy.name} could not connect to {url.host}:{url.port}: {cause}")


def _forbidden(proxy: Proxy, url: Url, cause: str) -> FetchError:
    return FetchError("proxy", f"the proxy {proxy.name} would not connect to {url.host}:{url.port}: {cause}")
