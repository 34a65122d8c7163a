"""Works out the path at which --save-to puts a URL's file.

A path that spells out its URL exactly can belong to no other URL, so it is used as it is. Any other path gets a hash of
the URL after a `~`, which the first kind never has. A name that the server gave is tried without the hash first. A
file's name always has a dot, and no folder below the host's has one, so a file and a folder never share a name.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from email.message import Message
from email.utils import collapse_rfc2231_value
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote

from scraperctl.exports.file_types import split_by_real_type
from scraperd.model.urls import parse_listed

_MAX_FOLDERS = 12
_MAX_PART_BYTES = 120


class SavePath(NamedTuple):
    """Where a file goes below the folder of --save-to."""

    folders: tuple[str, ...]
    stem: str
    extension: str
    source: str  # a hash of the URL, and of whatever else distinguishes its request
    is_spelt_out: bool = False  # the path without the hash spells out the URL
    is_from_server: bool = False  # the server chose the name, so other URLs may ask for the same one

    @property
    def plain_name(self) -> str:
        return self.stem + self.extension

    @property
    def hashed_name(self) -> str:
        return f"{self.stem}~{self.source}{self.extension}"

    @property
    def flat_name(self) -> str:
        """A name for the same file that needs no folder."""
        name = self.plain_name if self.is_spelt_out else self.hashed_name
        return f"{_hash('/'.join([*self.folders, name]), '')}~{name}"


def page_path(url: str, variant: str, content_type: str | None, head: bytes, server_name: str = "") -> SavePath:
    """Returns the path for a response whose body starts with `head`. `variant` separates requests with the same URL."""
    stem, extension = split_by_real_type(server_name or _last_segment(url) or "index", content_type, head)
    path = _path(url, variant, stem, extension, last_segment=_safe_name(stem) + extension)
    return path._replace(is_from_server=bool(server_name) and not path.is_spelt_out)


def field_path(url: str, variant: str, extension: str) -> SavePath:
    """Returns the path for a field of a page: the URL's own with the extension added, or index for a folder's URL."""
    stem = _last_segment(url) or "index"
    return _path(url, variant, stem, extension, last_segment="" if stem == "index" else _safe_name(stem))


def name_from_headers(headers: Iterable[tuple[str, str]]) -> str:
    """Returns the file name in a Content-Disposition header, without any folder, or "" if there is none."""
    message = Message()
    message["Content-Disposition"] = next((value for key, value in headers if key.lower() == "content-disposition"), "")
    try:
        names = [value for key, value in message.get_params([], "Content-Disposition") if key.lower() == "filename"]
        # filename* is parsed into a tuple, and RFC 6266 prefers it to a plain filename.
        name = next((collapse_rfc2231_value(value) for value in names if isinstance(value, tuple)), "")
    except (TypeError, ValueError):  # the email package raises these for some malformed parameters
        return ""
    if not name and names and isinstance(names[0], str):
        name = names[0]
        with suppress(UnicodeError):  # headers are read as Latin-1, and servers send UTF-8
            name = name.encode("latin-1").decode()
        name = unquote(name)
    return re.split(r"[/\\]", name)[-1].strip(". ")


def _path(url: str, variant: str, stem: str, extension: str, *, last_segment: str) -> SavePath:
    """Builds a file's path from the URL's folders and a name.

    The path needs no hash if those folders and `last_segment` together reproduce the URL exactly.
    """
    parsed = parse_listed(url)
    if parsed is None:
        return SavePath((), "file", extension, _hash(url, variant))
    host = _safe_name(parsed.host.replace("_", "-"))
    segments = parsed.target.partition("?")[0].removeprefix("/").split("/")[:-1]
    folders = [_safe_name(unquote(segment).replace(".", "_")) for segment in segments[:_MAX_FOLDERS]]
    origin = f"https://{host}" if parsed.port == 443 else f"http://{host}" + f":{parsed.port}" * (parsed.port != 80)
    spelt = "/".join([origin, *folders, last_segment])
    return SavePath(
        (host if parsed.port == 443 else f"{host}_{parsed.port}", *folders),
        _safe_name(stem),
        extension,
        _hash(parsed.href, variant),
        is_spelt_out=not variant and spelt == spelt.lower() == parsed.href,  # some file systems ignore case
    )


def _last_segment(url: str) -> str:
    parsed = parse_listed(url)
    return unquote(parsed.target.partition("?")[0].rpartition("/")[2]) if parsed else ""


def _safe_name(text: str) -> str:
    """Returns a name that is not hidden, does not look like a flag, and is allowed on any file system."""
    text = re.sub(r"[^\w.-]+", "_", text).encode()[:_MAX_PART_BYTES].decode(errors="ignore")
    return text.lstrip(".-").rstrip(".") or "_"


def _hash(url: str, variant: str) -> str:
    return blake2b(f"{url} {variant}".encode(), digest_size=8).hexdigest()
