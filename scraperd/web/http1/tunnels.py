"""Asks a proxy for a connection to a host: HTTP's CONNECT, and SOCKS5 (RFC 1928 and 1929)."""

from gevent.socket import socket
from socksio import ProtocolError, socks5
from socksio.socks5 import SOCKS5AType, SOCKS5AuthMethod, SOCKS5ReplyCode

from scraperd.model.errors import FetchError
from scraperd.model.urls import Url
from scraperd.web.http1.head import Unanswered, read_head
from scraperd.web.http1.message import message
from scraperd.web.net.proxies import Proxy, ProxyFault, credentials
from scraperd.web.net.tls import describe

_UNREACHABLE = {
    SOCKS5ReplyCode.GENERAL_SERVER_FAILURE: "general failure",
    SOCKS5ReplyCode.NETWORK_UNREACHABLE: "network unreachable",
    SOCKS5ReplyCode.HOST_UNREACHABLE: "host unreachable",
    SOCKS5ReplyCode.CONNECTION_REFUSED: "refused",
    SOCKS5ReplyCode.TTL_EXPIRED: "timed out",
}
_ADDRESS_BYTES: dict[bytes, int] = {SOCKS5AType.IPV4_ADDRESS: 4, SOCKS5AType.IPV6_ADDRESS: 16}
_LONGEST_FIELD = 255


def check_admitted(status: int, proxy: Proxy) -> None:
    if status == 407:
        raise _not_admitted(proxy)


def http_tunnel(sock: socket, proxy: Proxy, url: Url, user_agent: bytes) -> None:
    place = f"{url.host}:{url.port}"
    _send(sock, message("CONNECT", place, {"Host": place.encode(), "User-Agent": user_agent, **proxy.headers}))
    try:
        status = read_head(sock.recv).status
    except FetchError as error:
        raise Unanswered(error.detail) from None
    check_admitted(407 if status == 401 else status, proxy)  # no site has been asked, so a 401 is the proxy's own
    proxy.answered()
    if status >= 500 and status != 501:
        raise _unreachable(proxy, url, f"status {status}")
    if not 200 <= status < 300:
        raise _forbidden(proxy, url, f"status {status}")


def socks_greeting(sock: socket, proxy: Proxy) -> None:
    methods = [SOCKS5AuthMethod.NO_AUTH_REQUIRED, *([SOCKS5AuthMethod.USERNAME_PASSWORD] if proxy.userinfo else [])]
    _send(sock, socks5.SOCKS5AuthMethodsRequest(methods).dumps())
    try:
        method = socks5.SOCKS5AuthReply.loads(_receive(sock, 2)).method
    except ProtocolError:
        raise ProxyFault("does not speak SOCKS5") from None
    if method not in methods:
        raise _not_admitted(proxy)
    if method == SOCKS5AuthMethod.USERNAME_PASSWORD:
        login = socks5.SOCKS5UsernamePasswordRequest(*credentials(proxy.userinfo))
        if max(map(len, login)) > _LONGEST_FIELD:
            raise ProxyFault(f"cannot take a user name or password of over {_LONGEST_FIELD} bytes")
        _send(sock, login.dumps())
        if _receive(sock, 2)[1]:  # socksio insists on version 1 here, and some proxies send 5
            raise _not_admitted(proxy)


def socks_tunnel(sock: socket, proxy: Proxy, url: Url) -> None:
    """A name is left for the proxy to look up, as browsers do, so that no look-up gives the crawl away."""
    if len(url.host) > _LONGEST_FIELD:
        raise FetchError("dns", "the host's name is too long to be looked up")
    place = url.host.strip("[]"), url.port
    _send(sock, socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, place).dumps())
    try:
        code = socks5.SOCKS5Reply.loads(_socks_reply(sock)).reply_code
    except ProtocolError:
        raise ProxyFault("gave an answer that is not SOCKS5") from None
    proxy.answered()
    if code in _UNREACHABLE:
        raise _unreachable(proxy, url, _UNREACHABLE[code])
    if code != SOCKS5ReplyCode.SUCCEEDED:
        raise _forbidden(proxy, url, code.name.lower().replace("_", " "))


def _socks_reply(sock: socket) -> bytes:
    """socksio parses a whole reply, and leaves it to us to find its end: an address, and a port."""
    start = _receive(sock, 5)
    return start + _receive(sock, _ADDRESS_BYTES.get(start[3:4], 1 + start[4]) - 1 + 2)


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
