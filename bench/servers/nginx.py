"""Runs nginx on one core, serving the gzipped pages on every host."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import trustme

from bench.machine import SERVER_CORE, on_cores
from bench.pages import BenchPage
from bench.servers.site import FLUSH_SECONDS, BenchSite, RequestLog
from bench.urls import DOMAIN, PAGE_PATTERN, ROBOTS_TXT, addresses, free_port
from tests.support.daemon import ENV, eventually

_CONFIG = """
daemon off;
master_process off;
pid pid;
events {{ worker_connections 16000; }}
http {{
    {temp_paths}
    log_format requests '$msec $request_time $host $request_uri';
    access_log requests requests buffer=256k flush={flush_ms}ms;
    root pages;
    types {{ text/html html; text/plain txt; }}
    charset utf-8;
    gzip_static always;
    sendfile on;
    tcp_nopush on;
    open_file_cache max=2000;
    open_file_cache_valid 1s;
    keepalive_requests 1000000;
    keepalive_timeout {keepalive};
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_session_tickets off;
    {servers}
}}
"""


@contextlib.contextmanager
def nginx(
    pages: list[BenchPage], authority: trustme.CA | None = None, *, keep_alive: bool = True
) -> Iterator[BenchSite]:
    """Starts nginx. With an `authority` it serves HTTPS, with certificates that also cover the named hosts."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        raise SystemExit("nginx was not found; install it, or run this through make")
    with tempfile.TemporaryDirectory(prefix="nginx-") as name:
        folder, port = Path(name), free_port()
        (folder / "pages").mkdir()
        (folder / "pages/robots.txt").write_text(ROBOTS_TXT)
        for n, page in enumerate(pages):
            put_page(folder, n, page.gzipped, days_old=2)
        config = _CONFIG.format(
            temp_paths="".join(f"{use}_temp_path tmp;" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")),
            flush_ms=round(FLUSH_SECONDS * 1000),
            keepalive=75 if keep_alive else 0,
            servers="\n".join(_server(folder, address, port, authority) for address in addresses()),
        )
        (folder / "nginx.conf").write_text(config)
        log = RequestLog(folder / "requests")
        with on_cores(SERVER_CORE):
            process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], env=ENV)
        try:
            eventually((folder / "pid").exists)  # written once it listens
            yield BenchSite(
                [f"http{'s' if authority else ''}://{address}:{port}" for address in addresses()], port, log, folder
            )
        finally:
            process.kill()
            process.wait()


def put_page(folder: Path, n: int, gzipped: bytes, *, days_old: int) -> None:
    """Writes page number `n`. nginx derives its ETag and Last-Modified from `days_old`."""
    (draft := folder / "draft").write_bytes(gzipped)
    os.utime(draft, (time.time() - days_old * 86400,) * 2)
    draft.rename(folder / f"pages/{n}.html.gz")


def _server(folder: Path, address: str, port: int, authority: trustme.CA | None) -> str:
    listen = f"listen {address}:{port}"
    if authority:
        certificate = authority.issue_cert(address, f"*.{DOMAIN}")
        certificate.private_key_and_cert_chain_pem.write_to_path(pem := folder / f"{address}.pem")
        listen += f" ssl; ssl_certificate {pem}; ssl_certificate_key {pem}"
    return f"server {{ {listen}; rewrite {PAGE_PATTERN} /$1.html break; }}"
