"""A proxy on loopback that speaks HTTP, CONNECT and SOCKS5 on one port, and logs every request."""

import base64
import contextlib
import selectors
import socket
import threading
from ipaddress import ip_address
from urllib.parse import urlsplit

from tests.support.site import reply


class ProxyServer:
    """A running proxy. It connects only to loopback addresses and to the `names` that map to them, and uses no DNS.

    `login` is the "user:password" that it requires, and `refusal` is the status that it answers any other with. `log`
    holds a pair for each request: the method or "SOCKS", and the target.
    """

    def __init__(self, login=None, names=None, tls=None, refusal=407):
        self.log = []
        self.login = login
        self._names = names or {}
        self._tls = tls
        self._refusal = refusal
        self._listener = socket.create_server(("127.0.3.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, scheme="http", login=None):
        return f"{scheme}://{f'{login}@' if login else ''}127.0.3.1:{self.port}"

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._converse, args=self._listener.accept()[:1], daemon=True).start()

    def _converse(self, client):
        with contextlib.suppress(OSError, EOFError), contextlib.ExitStack() as cleanup:
            cleanup.enter_context(client)
            if self._tls:
                client = cleanup.enter_context(self._tls.wrap_socket(client, server_side=True))
            first = _read(client, 1)
            if server := self._socks(client) if first == b"\5" else self._http(client, first):
                _relay(client, cleanup.enter_context(server))

    def _http(self, client, head):
        while not head.endswith(b"\r\n\r\n"):
            head += _read(client, 1)
        request, *lines = head.decode("latin-1").split("\r\n")[:-2]
        method, target, _ = request.split(" ")
        self.log.append((method, target))
        if self.login and f"Proxy-Authorization: Basic {base64.b64encode(self.login.encode()).decode()}" not in lines:
            return client.sendall(reply(status=self._refusal))
        place = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not (server := self._dial(place.hostname, place.port)):
            return client.sendall(reply(status=502))
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return server
        passed = [
            f"{method} /{target.split('/', 3)[3]} HTTP/1.1",
            *(line for line in lines if not line.startswith("Proxy-")),
        ]
        length = sum(int(line.partition(":")[2]) for line in lines if line.lower().startswith("content-length:"))
        with server:
            server.sendall("\r\n".join([*passed, "", ""]).encode("latin-1") + _read(client, length))
            server.shutdown(socket.SHUT_WR)
            while data := server.recv(65536):
                client.sendall(data)
        return self._http(client, b"")

    def _socks(self, client):
        methods = _counted(client)
        if self.login and 2 not in methods:
            return client.sendall(b"\5\xff")
        client.sendall(b"\5\2" if self.login else b"\5\0")
        if self.login:
            _read(client, 1)
            if (_counted(client) + b":" + _counted(client)).decode() != self.login:
                return client.sendall(b"\1\1")
            client.sendall(b"\1\0")
        kind = _read(client, 4)[3]
        host = _counted(client).decode() if kind == 3 else str(ip_address(_read(client, 4 if kind == 1 else 16)))
        port = int.from_bytes(_read(client, 2))
        self.log.append(("SOCKS", f"{host}:{port}"))
        server = self._dial(host, port)
        client.sendall(bytes([5, 0 if server else 5, 0, 1, *bytes(6)]))
        return server

    def _dial(self, host, port):
        with contextlib.suppress(OSError, ValueError):
            if (ip := ip_address(self._names.get(host, host))).is_loopback:
                return socket.create_connection((str(ip), port))
        return None


def _read(sock, count):
    data = b""
    while len(data) < count:
        if not (more := sock.recv(count - len(data))):
            raise EOFError
        data += more
    return data


def _counted(sock):
    """Reads a SOCKS field, which is one byte of length and then that many bytes."""
    return _read(sock, _read(sock, 1)[0])


def _relay(client, server):
    with selectors.DefaultSelector() as selector:
        selector.register(client, selectors.EVENT_READ, server)
        selector.register(server, selectors.EVENT_READ, client)
        while True:
            for key, _ in selector.select():
                if not (data := key.fileobj.recv(65536)):
                    return
                key.data.sendall(data)
