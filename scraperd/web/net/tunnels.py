"""Asks a proxy for a connection to a host: HTTP's CONNECT, and SOCKS5 (RFC 1928 and 1929)."""

from ipaddress import ip_address

from gevent.socket import socket

from scraperd.model.errors import FetchError
from scraperd.model.urls import Url
from scraperd.web.http1.head import Unanswered, read_head
from scraperd.web.net.proxies import Proxy, ProxyFault, credentials
from scraperd.web.net.tls import describe

_NO_PASSWORD, _PASSWORD = 0, 2
_IPV4, _NAME, _IPV6 = 1, 3, 4
_UNREACHABLE = {1: "general failure", 3: "network unreachable", 4: "host unreachable", 5: "refused", 6: "timed out"}


def check_admitted(status: int, proxy: Proxy) -> None:
    if status == 407:
        raise _not_admitted(proxy)


def http_tunnel(sock: socket, proxy: Proxy, url: Url, user_agent: bytes) -> None:
    place = f"{url.host}:{url.port}".encode()
    headers = {"Host": place, "User-Agent": user_agent, **proxy.headers}
    lines = [b"CONNECT %b HTTP/1.1" % place, *(b"%b: %b" % (name.encode(), value) for name, value in headers.items())]
    _send(sock, b"\r\n".join(lines) + b"\r\n\r\n")
    try:
        status = read_head(sock.recv).status
    except FetchError as error:
        raise Unanswered(error.detail) from None
    check_admitted(status, proxy)
    proxy.answered()
    if status >= 500 and status != 501:
        raise _unreachable(proxy, url, f"status {status}")
    if not 200 <= status < 300:
        raise _forbidden(proxy, url, f"status {status}")


def socks_greeting(sock: socket, proxy: Proxy) -> None:
    methods = [_NO_PASSWORD, _PASSWORD] if proxy.userinfo else [_NO_PASSWORD]
    _send(sock, bytes([5, len(methods), *methods]))
    version, method = _receive(sock, 2)
    if version != 5:
        raise ProxyFault("does not speak SOCKS5")
    if method not in methods:
        raise _not_admitted(proxy)
    if method == _PASSWORD:
        parts = credentials(proxy.userinfo)
        if max(map(len, parts)) > 255:
            raise ProxyFault("cannot take a user name or password of over 255 bytes")
        _send(sock, b"\1" + b"".join(bytes([len(part)]) + part for part in parts))
        if _receive(sock, 2)[1]:
            raise _not_admitted(proxy)


def socks_tunnel(sock: socket, proxy: Proxy, url: Url) -> None:
    """A name is left for the proxy to look up, as browsers do, so that no look-up gives the crawl away."""
    try:
        ip = ip_address(url.host.strip("[]"))
        place = bytes([_IPV4 if ip.version == 4 else _IPV6]) + ip.packed
    except ValueError:
        if len(url.host) > 255:
            raise FetchError("dns", "the host's name is too long to be looked up") from None
        place = bytes([_NAME, len(url.host)]) + url.host.encode()
    _send(sock, b"\5\1\0" + place + url.port.to_bytes(2))
    _, code, _, kind = _receive(sock, 4)
    proxy.answered()
    if code in _UNREACHABLE:
        raise _unreachable(proxy, url, _UNREACHABLE[code])
    if code:
        raise _forbidden(proxy, url, f"SOCKS code {code}")
    _receive(sock, 2 + (_receive(sock, 1)[0] if kind == _NAME else 16 if kind == _IPV6 else 4))


def _send(sock: socket, data: bytes) -> None:
    try:
        sock.sendall(data)
    except OSError as error:
        raise Unanswered(f"the connection broke ({describe(error)})") from None


def _receive(sock: socket, count: int) -> bytes:
    data = b""
    try:
        while len(data) < count:
            if not (more := sock.recv(count - len(data))):
                raise Unanswered("the connection was closed")
            data += more
    except OSError as error:
        raise Unanswered(f"the connection broke ({describe(error)})") from None
    return data


def _not_admitted(proxy: Proxy) -> ProxyFault:
    return ProxyFault("refused the user name or password" if proxy.userinfo else "wants a user name and password")


def _unreachable(proxy: Proxy, url: Url, cause: str) -> FetchError:
    return FetchError("connect", f"the proxy {proxy.name} could not connect to {url.host}:{url.port}: {cause}")


def _forbidden(proxy: Proxy, url: Url, cause: str) -> FetchError:
    return FetchError("proxy", f"the proxy {proxy.name} would not connect to {url.host}:{url.port}: {cause}")
