"""Web servers on 127.0.2.x that send exactly the bytes that a test gives them, and log every request."""

import contextlib
import socket
import socketserver
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit


def reply(body=b"", status=200, headers=None):
    """Returns an HTTP/1.1 response, which is UTF-8 HTML unless `headers` say otherwise. A None header is left out."""
    body = body.encode() if isinstance(body, str) else body
    fields = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)} | (headers or {})
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"HTTP/1.1 {status} Status\r\n{head}\r\n".encode() + body


def titled(title, body=""):
    return reply(f"<!doctype html><html><head><title>{title}</title></head><body>{body}</body></html>")


def linking(*hrefs, title="links"):
    """Returns a page with a link to each of `hrefs`."""
    return titled(title, "".join(f'<a href="{href}">link</a>' for href in hrefs))


def moved(location, headers=None):
    return reply(status=302, headers={"Location": location} | (headers or {}))


def silence(request):
    """A route that answers nothing until the client hangs up."""
    request.connection.recv(1)


def sequence(*routes):
    """Returns a route that uses these routes in turn, one for each request, and then keeps using the last."""
    turns = iter(routes)

    def route(request):
        turn = next(turns, routes[-1])
        return turn(request) if callable(turn) else turn

    return route


def most_at_once(requests, held=0.0):
    """Returns the largest number of requests that overlapped, counting each until `held` seconds after its end."""
    spans = [(request.start, (request.end or time.monotonic()) + held) for request in requests]
    return max((sum(start <= moment < end for start, end in spans) for moment, _ in spans), default=0)


@dataclass
class Request:
    """A request that a site has received. `host` is the last number of the address that it came to."""

    host: int
    method: str
    target: str
    headers: dict
    connection: socket.socket
    body: bytes = b""
    start: float = field(default_factory=time.monotonic)
    end: float | None = None


class Site:
    """A set of web servers, one for each `host` number, which start when a URL on them is first asked for.

    `/page/X` has the title X, and takes `?ms=` milliseconds. Other targets are 404 until `route` names them. A route is
    bytes, or a function of the request that returns bytes; if it returns None, the connection is closed. The route "*"
    answers every target but /robots.txt.
    """

    def __init__(self, tls=None, plain_too=False):
        self.log = []
        self._tls, self._plain_too = tls, plain_too
        self._routes = {}
        self._ports = {}
        self._servers = {}
        self._connections = set()

    def url(self, target, host=1):
        if host not in self._ports:
            self.listen(host)
        return f"http{'s' if self._tls else ''}://127.0.2.{host}:{self._ports[host]}{target}"

    def route(self, target, route, host=1):
        """Sets what the host answers for this target, and returns the target's URL."""
        self._routes[host, target] = route
        return self.url(target, host)

    def pages(self, count, host=1, ms=0):
        """Returns URLs whose titles are "HOST-0", "HOST-1" and so on."""
        return [self.url(f"/page/{host}-{n}" + (f"?ms={ms}" if ms else ""), host) for n in range(count)]

    def requests(self, host=None, target=None):
        """Returns the requests so far. Those for robots.txt are included only if it is the `target`."""
        mine = [request for request in self.log if host in (None, request.host)]
        return [r for r in mine if (r.target == target if target else r.target != "/robots.txt")]

    def listen(self, host):
        """Opens a host's port: a new one, or the one that it had before `close`."""
        server = _Server((f"127.0.2.{host}", self._ports.get(host, 0)), lambda sock, *_: self._converse(sock, host))
        self._servers[host], self._ports[host] = server, server.server_address[1]
        threading.Thread(target=server.accept_until_closed, daemon=True).start()

    def close(self):
        """Stops listening, and hangs up on every client."""
        for sock in [*(server.socket for server in self._servers.values()), *self._connections.copy()]:
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        while self._servers:
            self._servers.popitem()[1].server_close()

    def _converse(self, sock, host):
        with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as cleanup:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls and not (self._plain_too and sock.recv(1, socket.MSG_PEEK).isalpha()):
                sock = cleanup.enter_context(self._tls.wrap_socket(sock, server_side=True))
            self._connections.add(sock)
            cleanup.callback(self._connections.discard, sock)
            lines = cleanup.enter_context(sock.makefile("rb"))
            while lines.peek(1)[:1].isalpha():
                method, target, _ = lines.readline().decode("latin-1").split(" ")
                head = iter(lambda: lines.readline().decode("latin-1").strip(), "")
                headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in head)}
                body = lines.read(int(headers.get("content-length", 0)))
                if not (answer := self._answer(Request(host, method, target, headers, sock, body))):
                    return
                sock.sendall(answer)

    def _answer(self, request):
        self.log.append(request)
        route = self._routes.get((request.host, request.target))
        if route is None and request.target != "/robots.txt":
            route = self._routes.get((request.host, "*"))
        try:
            return route if isinstance(route, bytes) else (route or _default_route)(request)
        finally:
            request.end = time.monotonic()


class _Server(socketserver.ThreadingTCPServer):
    """The listener of one host, with a thread for each connection."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def accept_until_closed(self):
        with contextlib.suppress(OSError):
            while True:
                self.process_request(*self.get_request())


def _default_route(request):
    parts = urlsplit(request.target)
    if not parts.path.startswith("/page/"):
        return reply("<title>Missing</title>", 404)
    time.sleep(int(parse_qs(parts.query).get("ms", [0])[0]) / 1000)
    return titled(parts.path.removeprefix("/page/"))


def dead_url(host=1):
    """Returns a URL whose port is closed."""
    return f"http://127.0.2.{host}:1/"
