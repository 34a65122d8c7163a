"""Serves the sample site on loopback, from a thread."""

import contextlib
import threading
import zlib
from collections.abc import Iterator
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from sample.pages import SampleResponse, fixed_responses, not_found
from sample.services import SERVICES, SampleRequest

ADDRESS = "127.0.0.1"
USUAL_PORT = 8800  # the one in the recipes


class _Handler(BaseHTTPRequestHandler):
    """Answers GET and POST. A GET whose If-None-Match still matches gets a 304."""

    def do_GET(self) -> None:
        answer = self._answer(None)
        etag = f'"{zlib.crc32(answer.body.encode()):08x}"' if answer.status == 200 else None
        is_unchanged = etag and etag in self.headers.get("If-None-Match", "")
        self._send(answer._replace(status=304, body="") if is_unchanged else answer, etag)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._send(self._answer(dict(parse_qsl(body.decode(errors="replace")))))

    def _answer(self, form: dict[str, str] | None) -> SampleResponse:
        url = urlsplit(self.path)
        if service := SERVICES.get(url.path):
            cookies = {name: cookie.value for name, cookie in SimpleCookie(self.headers.get("Cookie")).items()}
            return service(SampleRequest(dict(parse_qsl(url.query)), form, cookies))
        return fixed_responses(f"http://{ADDRESS}:{self.connection.getsockname()[1]}").get(self.path) or not_found()

    def _send(self, answer: SampleResponse, etag: str | None = None) -> None:
        body = answer.body.encode()
        headers = {"ETag": etag, "Location": answer.location, "Set-Cookie": answer.cookie}
        if answer.status != 304:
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
    with ThreadingHTTPServer((ADDRESS, port), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{ADDRESS}:{server.server_port}"
        finally:
            server.shutdown()
