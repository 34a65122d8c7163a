"""The cookies of one chain of redirects (RFC 6265)."""

import re
import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import msgspec
from publicsuffixlist import PublicSuffixList

from scraperd.model.limits import KIB
from scraperd.model.urls import Url
from scraperd.web.dates import parse_date
from scraperd.web.net.addresses import known_addresses

MAX_COOKIE_BYTES = 4 * KIB
MAX_JAR_BYTES = 32 * KIB
MAX_COOKIES = 180

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")


class Cookie(NamedTuple):
    name: bytes
    domain: str
    path: str
    value: bytes
    subdomains: bool = False
    secure: bool = False
    expires: float | None = None

    def goes_to(self, url: Url, now: float) -> bool:
        path = url.target.partition("?")[0]
        return (
            (url.host == self.domain or (self.subdomains and self.domain in domains_of(url.host)))
            and (path == self.path or path.startswith(self.path.removesuffix("/") + "/"))
            and (url.scheme == "https" or not self.secure)
            and (self.expires is None or self.expires > now)
        )


class Jar:
    def __init__(self, saved: bytes = b"") -> None:
        self._cookies = msgspec.msgpack.decode(saved, type=list[Cookie]) if saved else []
        self._unread: tuple[Url, Sequence[str]] | None = None

    def save(self) -> bytes:
        self._read()
        return msgspec.msgpack.encode(self._cookies) if self._cookies else b""

    def receive(self, url: Url, lines: Sequence[str]) -> None:
        """Notes a response's Set-Cookie headers. Most chains end there, so they are parsed only when needed."""
        self._read()
        self._unread = url, lines

    def header(self, url: Url, from_file: Sequence[Cookie], given: bytes) -> bytes:
        """The Cookie header. What a site has set replaces what the file or the `given` header has under that name."""
        self._read()
        if not (self._cookies or from_file):
            return given
        now = time.time()
        newest = {cookie[:3]: cookie for cookie in (*from_file, *self._cookies)}.values()
        cookies = sorted((c for c in newest if c.goes_to(url, now)), key=lambda cookie: -len(cookie.path))
        names = {cookie.name for cookie in cookies}
        pairs = [pair for part in given.split(b";") if (pair := part.strip()) and pair.split(b"=")[0] not in names]
        return b"; ".join(pairs + [c.name + b"=" + c.value if c.name else c.value for c in cookies])

    def _read(self) -> None:
        if self._unread is None:
            return
        (url, lines), self._unread = self._unread, None
        # Expired ones stay, since they may be there to delete one of the file's.
        parsed = filter(None, (_parse(line, url) for line in lines[-MAX_COOKIES:]))
        self._cookies = list({cookie[:3]: cookie for cookie in (*self._cookies, *parsed)}.values())[-MAX_COOKIES:]
        excess = sum(map(_size, self._cookies)) - MAX_JAR_BYTES
        while excess > 0:
            excess -= _size(self._cookies.pop(0))


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.domain) + len(cookie.path) + len(cookie.value)


def domains_of(host: str) -> list[str]:
    """The host, and each domain above it."""
    if host[-1] in "]0123456789" and known_addresses(host):
        return [host]
    labels = host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def _parse(line: str, url: Url) -> Cookie | None:
    pair, *rest = line.split(";")
    name, value = (part.strip(" \t") for part in (pair.split("=", 1) if "=" in pair else ("", pair)))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES or _CONTROL.search(line):
        return None
    attributes = {key.strip().lower(): text.strip() for key, _, text in (part.partition("=") for part in rest)}
    secure = "secure" in attributes
    if secure and url.scheme != "https":
        return None
    domain = attributes.get("domain", "").lower().removeprefix(".")
    if domain and domain != url.host and (domain not in domains_of(url.host) or _suffixes().is_public(domain)):
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = url.target.partition("?")[0].rpartition("/")[0] or "/"
    if re.fullmatch("-?[0-9]+", age := attributes.get("max-age", "")):
        expires: float | None = time.time() + float(age) if float(age) > 0 else 0.0
    else:
        expires = parse_date(attributes.get("expires", ""))
    return Cookie(
        name.encode("latin-1"), domain or url.host, path, value.encode("latin-1"), bool(domain), secure, expires
    )
