"""Kept pages as WARC."""

import subprocess
import sys

import pytest
from warcio.archiveiterator import ArchiveIterator

from scraperctl.exports.write import write_pages
from tests.exports.support import plan

BODY = "<title>Thé</title>\r\n\r\n".encode()
PAGE = {
    "n": 1,
    "url": "https://me:secret@a.example/thé",
    "fetched_at": "2026-01-02T03:04:05Z",
    "address": "127.0.0.1",
    "status": 200,
    "reason": "OK",
    "headers": [
        ("Content-Type", "text/html"),
        ("content-encoding", "gzip"),
        ("Transfer-Encoding", "chunked"),
        ("Content-Length", "3"),
        ("Content-MD5", "of-the-gzip"),
        ("SET-COOKIE", "session=secret"),
        ("X-Name", "caf\xe9"),
    ],
    "rendered": False,
    "size": len(BODY),
    "body": BODY[:3],
    "rest": [BODY[3:]],
}


def exported(path):
    empty = PAGE | {"status": 204, "reason": "", "headers": [], "size": 0, "body": b"", "rest": [], "address": None}
    assert write_pages(plan(path=path), {"name": "thé", "options": {}}, [[PAGE, empty]]) == 2
    return path


@pytest.mark.parametrize("name", ["pages.warc", "pages.warc.gz"])
def test_warcio_accepts_the_archive_and_reads_the_pages_back(tmp_path, name):
    path = exported(tmp_path / name)
    command = [sys.executable, "-c", "from warcio.cli import main; main()", "check", "-v", path]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("digest pass") == 3
    with path.open("rb") as file:
        _, page, empty = [(record, record.content_stream().read()) for record in ArchiveIterator(file)]
    record, body = page
    assert (body, empty[1]) == (BODY, b"")
    assert record.rec_headers.protocol == "WARC/1.1"
    assert record.rec_headers["WARC-Target-URI"] == "https://a.example/th%C3%A9"
    assert record.rec_headers["WARC-Date"] == PAGE["fetched_at"]


def test_the_headers_match_the_decoded_body_and_hold_no_secret(tmp_path):
    archive = exported(tmp_path / "pages.warc").read_bytes()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nX-Name: caf\xe9\r\nContent-Length: %d\r\n\r\n" % len(BODY)
    assert head + BODY in archive
    assert b"secret" not in archive


def test_a_rendered_page_is_a_resource_and_not_a_response(tmp_path):
    write_pages(plan(path=tmp_path / "x.warc"), {"name": "tea", "options": {}}, [[PAGE | {"rendered": True}]])
    with (tmp_path / "x.warc").open("rb") as file:
        _, page = [(it.rec_type, it.content_type, it.raw_stream.read()) for it in ArchiveIterator(file)]
    assert page == ("resource", "text/html; charset=utf-8", BODY)
