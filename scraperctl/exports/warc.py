"""Writes kept pages as a WARC 1.1 archive."""

from collections.abc import Iterable
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from scraperctl.exports.plan import Export
from scraperd import __version__
from scraperd.model.limits import MIB
from scraperd.model.text import printable
from scraperd.model.urls import parse_url
from scraperd.protocol.views import PageStream, TaskView

_MAX_BYTES_IN_MEMORY = 8 * MIB
_SECRET_HEADERS = {"set-cookie", "set-cookie2", "authentication-info", "proxy-authentication-info"}
_FRAMING_HEADERS = {"content-length", "transfer-encoding", "trailer"}
_ENCODED_BODY_HEADERS = {"content-encoding", "content-md5", "digest", "content-digest", "repr-digest"}


class _HttpHeaders(StatusAndHeaders):  # type: ignore[misc]
    """HTTP headers that are written byte for byte. warcio's own class would percent-encode bytes beyond ASCII."""

    def to_ascii_bytes(self, filter_func: Any = None) -> bytes:
        return str(self.to_str(filter_func)).encode("latin-1", "replace") + b"\r\n"


def write(export: Export, task: TaskView, pages: Iterable[PageStream]) -> None:
    with export.destination.open_raw() as out:  # in a .warc.gz, each record is compressed by itself
        _write_records(WARCWriter(out, gzip=export.destination.is_compressed, warc_version="1.1"), task, pages)
        out.flush()


def _write_records(writer: WARCWriter, task: TaskView, pages: Iterable[PageStream]) -> None:
    about = {
        "software": f"scraperd/{__version__}",
        "format": "WARC File Format 1.1",
        "isPartOf": printable(task["name"]),
        "robots": "ignore" if task["options"].get("no_robots") else "obey",
    }
    info = writer.create_warcinfo_record("", about)
    info.rec_headers.remove_header("WARC-Filename")
    writer.write_record(info)
    for page in pages:
        headers = {"WARC-Date": page["fetched_at"], "WARC-Warcinfo-ID": info.rec_headers["WARC-Record-ID"]}
        if page["address"]:
            headers["WARC-IP-Address"] = page["address"]
        url = parse_url(page["url"])
        # A record starts with its body's digest, so the body is read twice.
        with SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY) as payload:
            for piece in chain([page["body"]], page["rest"]):
                payload.write(piece)
            payload.seek(0)
            record = writer.create_warc_record(
                url.origin + url.target if url else printable(page["url"]),  # with no user name or password
                "resource" if page["rendered"] else "response",  # a response record must hold what was received
                payload=payload,
                length=page["size"],
                warc_headers_dict=headers,
                warc_content_type="text/html; charset=utf-8" if page["rendered"] else "",
                http_headers=None if page["rendered"] else _http_headers(page),
            )
            writer.write_record(record)


def _http_headers(page: PageStream) -> _HttpHeaders:
    """Returns the response's headers without its secrets, and corrected to match the decoded body that follows them."""
    coded = any(name.lower() == "content-encoding" for name, _ in page["headers"])
    dropped = _SECRET_HEADERS | _FRAMING_HEADERS | (_ENCODED_BODY_HEADERS if coded else set())
    headers = [(_one_line(name), _one_line(value)) for name, value in page["headers"] if name.lower() not in dropped]
    headers.append(("Content-Length", str(page["size"])))
    return _HttpHeaders(f"{page['status']} {_one_line(page['reason'])}", headers, protocol="HTTP/1.1")


def _one_line(text: str) -> str:
    return text.replace("\r", " ").replace("\n", " ")
