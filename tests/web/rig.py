"""Helpers that send requests in one line, and servers and ports that misbehave below the level of HTTP."""

import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gevent
import pytest

from scraperd.model.errors import FetchError
from scraperd.model.options import Options
from scraperd.model.urls import parse_url
from scraperd.web.cookies import Jar
from scraperd.web.profile import SendOptions
from scraperd.web.request import Request
from tests.support.site import reply

LIMIT = 10**7


class Client:
    """Sends requests through an HttpClient with one task's options."""

    def __init__(self, web, **options):
        self.web = web
        self.profile = web.profile(Options(**options))

    def get(self, url, *, seed=None, jar=None, public_only=False, before_send=lambda: None, **more):
        url, seed = parse_url(url), parse_url(seed or url)
        jar = jar or Jar()
        request = self.profile.apply_headers(Request(url), seed, jar)
        response = self.web.send(request, SendOptions(self.profile, public_only, before_send, **more))
        jar.receive(url, response.values("set-cookie"))
        return response

    def read(self, url, **how):
        with self.get(url, **how) as response:
            return b"".join(response.body(LIMIT))

    def failure(self, url, **how):
        with pytest.raises(FetchError) as caught:
            self.read(url, **how)
        return caught.value


def then_close(data):
    return lambda request: request.connection.sendall(data)


def then_hang(data):
    def route(request):
        request.connection.sendall(data)
        request.connection.recv(1)

    return route


def chunked(*chunks, end=b"0\r\n\r\n"):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    return head + b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks) + end


def connections(site):
    return len({request.connection for request in site.log})


def named(url, name):
    """Returns the URL with a host name in place of its address."""
    return url.replace(parse_url(url).host, name, 1)


def until(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        gevent.sleep(0.005)


def server_context(authority, *names):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    return context


class Echo:
    """Answers a POST with its body, and with the length that it stated in X-Length."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (length,) = self.headers.get_all("Content-Length")
            self.wfile.write(reply(self.rfile.read(int(length)), headers={"X-Length": length, "Connection": "close"}))

    def __init__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Ports:
    """Ports on which no HTTP is spoken. Each method returns "ADDRESS:PORT"."""

    def __init__(self):
        self.sockets = []

    def refusing(self, address="127.0.3.2", port=0):
        self.sockets.append(sock := socket.socket())
        sock.bind((address, port))
        return "{}:{}".format(*sock.getsockname())

    def silent(self):
        """Connections succeed, and nothing is ever read from them."""
        place = self.refusing()
        self.sockets[-1].listen(16)
        return place

    def unanswering(self, address="127.0.3.2", port=0):
        """Its backlog is full, so that connecting hangs."""
        place = self.refusing(address, port)
        listener = self.sockets[-1]
        listener.listen(0)
        for _ in range(4):
            self.sockets.append(filler := socket.socket())
            filler.setblocking(False)
            filler.connect_ex(listener.getsockname())
        return place

    def close(self):
        for sock in self.sockets:
            sock.close()
