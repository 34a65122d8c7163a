"""Serves the sample site on loopback, from a thread."""

import contextlib
import json
import threading
import zlib
from collections.abc import Iterator
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from sample.logins import LOGINS
from sample.pages import fixed_responses
from sample.services import SERVICES
from sample.shop import Shop
from sample.web import SampleRequest, SampleResponse, not_found

ADDRESS = "127.0.0.1"
USUAL_PORT = 8800  # the one in the manual


class _Server(ThreadingHTTPServer):
    """A server with a shop of its own, so that a change to it ends with the server."""

    def __init__(self, port: int) -> None:
        super().__init__((ADDRESS, port), _Handler)
        self.origin = f"http://{ADDRESS}:{self.server_port}"
        self.shop = Shop()
        self.services = SERVICES | LOGINS | {"/admin": self.shop.admin}


class _Handler(BaseHTTPRequestHandler):
    """Answers GET and POST. A GET whose If-None-Match still matches gets a 304."""

    server: _Server

    def do_GET(self) -> None:
        answer = self._answer(None)
        etag = f'"{zlib.crc32(answer.body.encode()):08x}"' if answer.status == 200 else None
        is_unchanged = etag and etag in self.headers.get("If-None-Match", "")
        self._send(answer._replace(status=304, body="") if is_unchanged else answer, etag)

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        try:
            body = dict(json.loads(text) if self.headers.get_content_type() == "application/json" else parse_qsl(text))
        except (ValueError, TypeError):
            self._send(SampleResponse(400, "The body is not a JSON object.\n", "text/plain"))
        else:
            self._send(self._answer(body))

    def _answer(self, body: dict[str, object] | None) -> SampleResponse:
        url = urlsplit(self.path)
        if service := self.server.services.get(url.path):
            headers = {name.lower(): value for name, value in self.headers.items()}
            cookies = {name: cookie.value for name, cookie in SimpleCookie(headers.get("cookie")).items()}
            return service(SampleRequest(dict(parse_qsl(url.query)), body, headers, cookies))
        return (fixed_responses(self.server.origin) | self.server.shop.pages()).get(self.path) or not_found()

    def _send(self, answer: SampleResponse, etag: str | None = None) -> None:
        body = answer.body.encode()
        headers = {"ETag": etag, "Location": answer.location, "Set-Cookie": answer.cookie}
        if answer.status not in (204, 304):
            headers |= {"Content-Type": f"{answer.content_type}; charset=utf-8", "Content-Length": str(len(body))}
        self.send_response(answer.status)
        for name, value in headers.items():
            if value:
                self.send_header(name, value)
        with contextlib.suppress(ConnectionError):  # a client may leave once it has what it wants
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, since the server shares the terminal with a progress bar."""


@contextlib.contextmanager
def serving(port: int = 0) -> Iterator[str]:
    """Serves the site while the block runs, and yields its origin. Port 0 picks a free port."""
    with _Server(port) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.origin
        finally:
            server.shutdown()
