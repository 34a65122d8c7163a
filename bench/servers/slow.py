"""Serves hosts that answer slowly or never, and logs when each request began and ended."""

import asyncio
import contextlib
import re
import socket
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TextIO, cast

from bench.pages import BenchPage
from bench.servers.paged_api import PagedApi
from bench.servers.site import FLUSH_SECONDS, BenchSite, RequestLog, in_background
from bench.urls import HOSTS, PAGE_PATTERN, ROBOTS_TXT, addresses, free_port

SHELL, SHELL_DATA = "/app/shell/", "/app/data/"
_SHELL = f"""<script>Promise.all(["a", "b"].map(part => fetch("{SHELL_DATA}" + location.pathname.split("/")[3] + part)
.then(answer => answer.text()))).then(parts => document.title = parts.join(" "))</script>"""
# An app whose script draws the login form and keeps its token in localStorage. A page shows its value after actions.
MEMBERS, MEMBERS_LOGIN, MEMBERS_SESSION = "/app/members/", "/app/login", f"{SHELL_DATA}session"
_MEMBERS_LOGIN = f"""<body><script>
document.body.innerHTML = "<input id=user><input id=password type=password><button id=enter>Sign in</button>";
enter.onclick = () => fetch("{MEMBERS_SESSION}", {{method: "POST", body: password.value}}).then(answer => answer.text())
.then(token => {{ localStorage.token = token; document.body.innerHTML = "Welcome" }})</script>"""
_MEMBERS = f"""<input id=word><script>if (!localStorage.token) location = "{MEMBERS_LOGIN}";
word.onchange = () => fetch("{SHELL_DATA}" + location.pathname.split("/")[3] + word.value).then(answer => answer.text())
.then(text => document.title = `${{text}} ${{localStorage.token}}`)</script>"""
_APP_PAGES = {SHELL: _SHELL, MEMBERS: _MEMBERS, MEMBERS_LOGIN: _MEMBERS_LOGIN}


class _ServerSettings(NamedTuple):
    """What the server answers, how slowly, and where it logs."""

    answers: list[bytes]
    latency: float
    hanging: Collection[str]
    log: TextIO
    archive: PagedApi | None


@contextlib.contextmanager
def slow_site(
    pages: list[BenchPage],
    latency: float,
    hosts: int = HOSTS,
    hanging: Collection[str] = (),
    archive: PagedApi | None = None,
) -> Iterator[BenchSite]:
    """Starts the server. A page takes `latency` seconds, or for ever on a hanging host. robots.txt comes at once."""
    with contextlib.ExitStack() as stack:
        log, port = RequestLog(Path(stack.enter_context(TemporaryDirectory(prefix="site-"))) / "requests"), free_port()
        listeners = [stack.enter_context(socket.create_server((address, port))) for address in addresses(hosts)]
        answers = [_answer(page.gzipped, "text/html; charset=utf-8\r\nContent-Encoding: gzip") for page in pages]
        settings = _ServerSettings(answers, latency, hanging, stack.enter_context(log.path.open("a")), archive)
        stack.enter_context(in_background(lambda: asyncio.run(_serve(listeners, settings))))
        yield BenchSite([f"http://{address}:{port}" for address in addresses(hosts)], port, log)


def _answer(body: bytes, content: str) -> bytes:
    return f"HTTP/1.1 200 OK\r\nContent-Type: {content}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


async def _serve(listeners: list[socket.socket], settings: _ServerSettings) -> None:
    for listener in listeners:
        await asyncio.get_running_loop().create_server(lambda: _Connection(settings), sock=listener)
    while True:
        await asyncio.sleep(FLUSH_SECONDS)
        settings.log.flush()


class _Connection(asyncio.Protocol):
    """One client's connection, which has at most one unanswered request at a time."""

    def __init__(self, settings: _ServerSettings) -> None:
        self._settings = settings
        self._received = b""
        self._open: tuple[float, str] | None = None  # the start and the target of the unanswered request

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._host = transport.get_extra_info("sockname")[0]

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, is_whole, body = self._received.decode().partition("\r\n\r\n")
        length = re.search(r"\r\nContent-Length: (\d+)", head)
        if not is_whole or (length and len(body) < int(length[1])):
            return
        target, self._received = head.split(" ", 2)[1], b""
        self._open = time.time(), target
        if self._settings.archive and target.startswith("/archive/"):
            answer = self._settings.archive.answer(target, head, body)
            asyncio.get_running_loop().call_later(self._settings.latency, self._end, answer)
        elif target.startswith("/app/"):
            pages = (page for start, page in _APP_PAGES.items() if target.startswith(start))
            text = next(pages, target.removeprefix(SHELL_DATA))
            answer = _answer(text.encode(), "text/html")
            asyncio.get_running_loop().call_later(self._settings.latency, self._end, answer)
        elif not (page := re.match(PAGE_PATTERN, target)):
            self._end(_answer(ROBOTS_TXT.encode(), "text/plain"))
        elif self._host not in self._settings.hanging:
            asyncio.get_running_loop().call_later(
                self._settings.latency, self._end, self._settings.answers[int(page[1])]
            )

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(b"")

    def _end(self, answer: bytes) -> None:
        if self._open:
            (start, target), now, self._open = self._open, time.time(), None
            self._settings.log.write(f"{now:.6f} {now - start:.6f} {self._host} {target}\n")
            self._transport.write(answer)
