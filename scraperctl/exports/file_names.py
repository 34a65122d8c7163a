"""The path at which a URL's file is saved. It depends on no other URL, so it is the same in every run.

A path that spells its URL out is used as it is. Any other gets a hash after a `~`, which the first kind never has.
A file's name always has a dot, and a folder's below the host's never has, so the two cannot meet.
"""

import mimetypes
import re
from collections.abc import Sequence
from hashlib import blake2b
from urllib.parse import unquote

from scraperd.model.urls import parse_listed

_MAX_FOLDERS = 12
_PART_BYTES = 120
_EXTENSION = re.compile(r"(.+?)((?:\.tar)?\.[A-Za-z0-9]{1,8})", re.DOTALL)
_SCRIPT_EXTENSIONS = {
    ".php",
    ".asp",
    ".aspx",
    ".ashx",
    ".jsp",
    ".cgi",
    ".cfm",
    ".do",
}  # these say nothing about the content
_TYPES = mimetypes.MimeTypes()  # without the machine's own tables, so that every machine gives the same name
_TYPES.add_type("image/webp", ".webp")


def file_path(url: str, content_type: str | None, variant: str = "") -> list[str]:
    """Returns the folders and the name of a URL's file. `variant` distinguishes requests that have the same URL."""
    parsed = parse_listed(url)
    if parsed is None:
        return [f"file~{_hash(url, variant)}{_extension_for(content_type)}"]
    *folders, last = parsed.target.partition("?")[0].removeprefix("/").split("/")
    named = _EXTENSION.fullmatch(unquote(last))
    stem, extension = named.groups() if named else (unquote(last), "")
    if not extension or extension.lower() in _SCRIPT_EXTENSIONS:
        extension = _extension_for(content_type)
    host, stem = _safe_name(parsed.host.replace("_", "-")), _safe_name(stem or "index")
    folders = [_safe_name(unquote(folder).replace(".", "_")) for folder in folders[:_MAX_FOLDERS]]
    origin = f"https://{host}" if parsed.port == 443 else f"http://{host}" + f":{parsed.port}" * (parsed.port != 80)
    spelt = "/".join([origin, *folders, stem + extension])
    if variant or spelt.lower() != parsed.href or spelt != parsed.href:  # some file systems ignore case
        stem += "~" + _hash(parsed.href, variant)
    return [host if parsed.port == 443 else f"{host}_{parsed.port}", *folders, stem + extension]


def flat_name(path: Sequence[str]) -> str:
    """Returns a name for the same file that needs no folder."""
    return f"{_hash('/'.join(path), '')}~{path[-1]}"


def _safe_name(text: str) -> str:
    """Returns a name that is not hidden, does not look like a flag, and is allowed on any file system."""
    text = re.sub(r"[^\w.-]+", "_", text).encode()[:_PART_BYTES].decode(errors="ignore")
    return text.lstrip(".-").rstrip(".") or "_"


def _extension_for(content_type: str | None) -> str:
    return _TYPES.guess_extension((content_type or "").partition(";")[0].strip(), strict=False) or ".bin"


def _hash(url: str, variant: str) -> str:
    return blake2b(f"{url} {variant}".encode(), digest_size=8).hexdigest()
