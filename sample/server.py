"""Serves the sample site on loopback, from a thread."""

import contextlib
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sample.pages import answers, not_found

ADDRESS = "127.0.0.1"
USUAL_PORT = 8800  # the one in the recipes


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        answer = answers(f"http://{ADDRESS}:{self.connection.getsockname()[1]}").get(self.path) or not_found()
        body = answer.body.encode()
        self.send_response(answer.status)
        self.send_header("Content-Type", f"{answer.content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if answer.location:
            self.send_header("Location", answer.location)
        with contextlib.suppress(ConnectionError):  # a client may leave once it has what it wants
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps quiet, since it shares the terminal with a progress bar."""


@contextlib.contextmanager
def serving(port: int = 0) -> Iterator[str]:
    """Gives the site's origin. Port 0 is any free one."""
    with ThreadingHTTPServer((ADDRESS, port), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{ADDRESS}:{server.server_port}"
        finally:
            server.shutdown()
