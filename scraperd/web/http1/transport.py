"""Sends a request through requests and urllib3. Whatever relies on their private names is here, and nowhere else."""

from collections.abc import Hashable
from select import POLLIN
from typing import Any, ClassVar

import requests
from gevent.monkey import get_original
from gevent.socket import socket
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, Timeout
from urllib3.connection import HTTPConnection

from scraperd.web.http1.head import Head, Unanswered, read_head

_system_poll = get_original("select", "poll")  # gevent's would switch to the hub
_NO_TIMEOUT = Timeout(connect=None, read=None)  # a time limit for each read would bound nothing


class Connection(HTTPConnection):
    """An open connection. It is dialled by us, since urllib3 can neither vet an address nor use our resolver."""

    auto_open = 0
    sock: socket

    def __init__(self, sock: socket, route: Hashable, peer: tuple[str, int]) -> None:
        super().__init__(*peer, timeout=None)
        self.sock = sock
        self.route = route  # equal for connections that can stand in for each other
        self.peer = peer
        self._target = "/"
        self._input = _system_poll()
        self._input.register(sock.fileno(), POLLIN)

    @property
    def is_quiet(self) -> bool:
        """False if the server has hung up, or has sent something that nobody asked for."""
        return not self._input.poll(0)

    def exchange(self, target: str, headers: dict[str, bytes]) -> Head:
        """Writes a GET at once, and waits for the head of its response. On any exception, the connection is closed."""
        self._target = target
        try:
            reply: _Reply = _ADAPTER.send(_Request(self, headers), stream=True, timeout=_NO_TIMEOUT)
        except requests.RequestException:
            raise Unanswered("the connection broke while the request was being sent") from None
        return reply.head

    def putrequest(self, method: str, url: str, skip_host: bool = False, skip_accept_encoding: bool = False) -> None:
        # Both libraries would re-encode the target, so they are shown "/" until here.
        super().putrequest(method, self._target, skip_host=True, skip_accept_encoding=True)

    def getresponse(self) -> Any:
        # http.client's reader takes a 103 for the response, and drops all headers after a malformed one.
        head = read_head(self.sock.recv)
        self._HTTPConnection__state = "Idle"
        return _Reply(head)


class _Reply:
    """What urlopen needs to see of a response."""

    headers: ClassVar[dict[str, str]] = {}  # it looks only for Retry-After, which is the engine's business
    version_string = "HTTP/1.1"
    length_remaining = None

    def __init__(self, head: Head) -> None:
        self.head = head
        self.status = head.status


class _Request(requests.PreparedRequest):
    """Prepared already: the URL is in a browser's form, which `prepare_url` would spoil."""

    method, url, body = "GET", "/", None

    def __init__(self, connection: Connection, headers: Any) -> None:
        self.connection = connection
        self.headers = headers


class _Lease(HTTPConnectionPool):
    """A pool of the one connection in use. urllib3's own are costly to make, never expire, and have no joint bound."""

    host, port, proxy, proxy_config, num_requests = "", None, None, None, 0

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _get_conn(self, timeout: float | None = None) -> Any:
        return self._connection

    def _put_conn(self, conn: object) -> None:
        """Only the response can tell whether the connection is fit to be kept."""

    def _get_timeout(self, timeout: object) -> Timeout:
        return _NO_TIMEOUT.clone()


class _Adapter(HTTPAdapter):
    def get_connection_with_tls_context(self, request: Any, *_: object, **__: object) -> HTTPConnectionPool:
        return _Lease(request.connection)

    def cert_verify(self, *_: object) -> None:
        """The handshake is over by now. The original would have the CA bundle loaded for each connection."""

    def request_url(self, *_: object) -> str:
        return "/"

    def build_response(self, req: object, resp: Any) -> Any:
        return resp


_ADAPTER: Any = _Adapter()
