"""Kept pages as a WARC 1.1 archive."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any, BinaryIO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from scraperd import __version__
from scraperd.model.text import printable
from scraperd.model.urls import parse_url
from scraperd.protocol.views import PageView, TaskView

_SECRETS = {"set-cookie", "set-cookie2", "authentication-info", "proxy-authentication-info"}
_FRAMING = {"content-length", "transfer-encoding", "trailer"}
_OF_THE_CODED_BODY = {"content-encoding", "content-md5", "digest", "content-digest", "repr-digest"}


class _Head(StatusAndHeaders):  # type: ignore[misc]
    """Keeps a header's bytes, where warcio would percent-encode those beyond ASCII."""

    def to_ascii_bytes(self, filter_func: Any = None) -> bytes:
        return str(self.to_str(filter_func)).encode("latin-1", "replace") + b"\r\n"


def write_archive(out: BinaryIO, task: TaskView, pages: Iterable[PageView], *, compressed: bool) -> int:
    writer = WARCWriter(out, gzip=compressed, warc_version="1.1")
    about = {
        "software": f"scraperd/{__version__}",
        "format": "WARC File Format 1.1",
        "isPartOf": printable(task["name"]),
        "robots": "ignore" if task["options"].get("no_robots") else "obey",
    }
    info = writer.create_warcinfo_record("", about)
    info.rec_headers.remove_header("WARC-Filename")
    writer.write_record(info)
    count = 0
    for page in pages:
        headers = {"WARC-Date": page["fetched_at"], "WARC-Warcinfo-ID": info.rec_headers["WARC-Record-ID"]}
        if page["address"]:
            headers["WARC-IP-Address"] = page["address"]
        url = parse_url(page["url"])
        record = writer.create_warc_record(
            url.origin + url.target if url else printable(page["url"]),  # with no user name or password
            "response",
            payload=BytesIO(page["body"]),
            length=len(page["body"]),
            warc_headers_dict=headers,
            http_headers=_head(page),
        )
        writer.write_record(record)
        count += 1
    out.flush()
    return count


def _head(page: PageView) -> _Head:
    """The response's head, made true to the decoded body that follows it."""
    coded = any(name.lower() == "content-encoding" for name, _ in page["headers"])
    dropped = _SECRETS | _FRAMING | (_OF_THE_CODED_BODY if coded else set())
    headers = [(_one_line(name), _one_line(value)) for name, value in page["headers"] if name.lower() not in dropped]
    headers.append(("Content-Length", str(len(page["body"]))))
    return _Head(f"{page['status']} {_one_line(page['reason'])}", headers, protocol="HTTP/1.1")


def _one_line(text: str) -> str:
    return text.replace("\r", " ").replace("\n", " ")
