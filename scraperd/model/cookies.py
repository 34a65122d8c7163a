"""Cookies as they are stored, and the files in which other programs save them.

The rules for which cookie goes with which request are in `web/cookies.py`. No error message here repeats a cookie.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec

from scraperd.model.limits import KIB
from scraperd.model.option_checks import FileText, file_text
from scraperd.model.urls import parse_url

MAX_JAR_BYTES = 32 * KIB
MAX_COOKIES = 180

SameSite = Literal["Strict", "Lax", "None"]
_SAME_SITE_WORDS: dict[str, SameSite] = {"strict": "Strict", "lax": "Lax", "none": "None", "no_restriction": "None"}


class Cookie(NamedTuple):
    """One cookie. It is stored by position, so new fields go at the end."""

    name: bytes
    domain: str
    path: str
    value: bytes
    subdomains: bool = False
    secure: bool = False
    expires: float | None = None
    set_at: float = 0.0  # decides which is newest, since pages may be committed out of order
    http_only: bool = False
    same_site: SameSite | None = None  # a cookie without the attribute is treated as Lax

    @property
    def identity(self) -> tuple[bytes, str, str, bool]:
        """The key by which a new cookie replaces an old one. A host-only cookie and a domain cookie differ in it."""
        return self.name, self.domain, self.path, self.subdomains


def parse_same_site(written: str, *, secure: bool) -> SameSite | None:
    """Reads the SameSite attribute of a header or a cookie file. As in a browser, "None" counts only with Secure."""
    value = _SAME_SITE_WORDS.get(written.lower())
    return None if value == "None" and not secure else value


def merge_cookies(*groups: Iterable[Cookie]) -> list[Cookie]:
    """Merges groups of cookies, keeping the newest version of each, and returns them with the newest last.

    Past the jar's limits, expired cookies are dropped first, and then the oldest.
    """
    in_order = sorted((cookie for group in groups for cookie in group), key=attrgetter("set_at"))
    cookies = sorted({cookie.identity: cookie for cookie in in_order}.values(), key=attrgetter("set_at"))
    count, size, dropped = len(cookies), sum(map(_size, cookies)), set()
    if count <= MAX_COOKIES and size <= MAX_JAR_BYTES:
        return cookies
    now = cookies[-1].set_at
    for cookie in sorted(cookies, key=lambda cookie: cookie.expires is None or cookie.expires > now):
        if count <= MAX_COOKIES and size <= MAX_JAR_BYTES:
            break
        dropped.add(cookie.identity)
        count, size = count - 1, size - _size(cookie)
    return [cookie for cookie in cookies if cookie.identity not in dropped]


def pack_cookies(cookies: list[Cookie]) -> bytes:
    return msgspec.msgpack.encode(cookies) if cookies else b""


def unpack_cookies(saved: bytes) -> list[Cookie]:
    return msgspec.msgpack.decode(saved, type=list[Cookie]) if saved else []


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.domain) + len(cookie.path) + len(cookie.value)


_JSON = re.compile(r"\s*(?:\{|\[\s*[{\]])")  # a cookies.txt may start with [::1]
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


class FileCookie(NamedTuple):
    """A cookie as it was read from the file that --cookies names."""

    domain: str  # as a URL's host, with no leading dot
    subdomains: bool
    path: str
    secure: bool
    expires: int  # in Unix time, or 0 for a session cookie
    name: str
    value: str  # see original_bytes
    port: int | None = None  # the port of the server that set it, which only wget records
    http_only: bool = False
    same_site: SameSite | None = None  # only JSON files record it


class _JsonCookie(msgspec.Struct, rename="camel"):
    """A cookie in a JSON file. Browser extensions, Playwright and Selenium each name the expiry time differently."""

    name: str
    value: str
    domain: str
    path: str | None = None
    secure: bool | None = None
    host_only: bool | None = None
    http_only: bool | None = None
    same_site: object = None
    expiration_date: float | datetime | None = None
    expires: float | datetime | None = None
    expiry: float | datetime | None = None


class _BrowserState(msgspec.Struct):
    """Playwright's saved state, of which only the cookies are used."""

    cookies: list[_JsonCookie]


def cookies_file(value: object) -> FileText:
    """The check for --cookies. Returns the file, or raises ValueError if a cookie in it cannot be read."""
    cookies_in(file := file_text(value))
    return file


def cookies_in(file: FileText) -> list[FileCookie]:
    """Reads a cookies.txt or a JSON export. Raises ValueError, naming the line or the cookie at fault."""
    found = []
    for place, cookie in _read_json_cookies(file) if _JSON.match(file.text) else _read_cookies_txt(file):
        if _CONTROL.search(cookie.name + cookie.value):
            raise ValueError(f"{file.name}, {place}: a cookie cannot hold a line break or control character")
        found += [cookie._replace(domain=host, port=port) for host, port in _hosts_and_ports(cookie.domain)]
    return found


def has_cookies_for(file: FileText, now: float) -> Callable[[str], bool]:
    """Returns a quick test of whether a host gets any of the file's cookies that have not expired by `now`."""
    live = [cookie for cookie in cookies_in(file) if not cookie.expires or cookie.expires > now]
    hosts = {cookie.domain for cookie in live}
    domains = {cookie.domain for cookie in live if cookie.subdomains}

    def applies(host: str) -> bool:
        labels = host.split(".")
        return host in hosts or any(".".join(labels[start:]) in domains for start in range(1, len(labels)))

    return applies


def _read_cookies_txt(file: FileText) -> Iterator[tuple[str, FileCookie]]:
    """Yields each cookie of a Netscape cookies.txt, with its place in the file for error messages."""
    # Not str.splitlines and str.strip, which know of breaks and spaces that a value may hold.
    for number, written in enumerate(re.split("\r\n?|\n", file.text), 1):
        line = written.strip(" \t").removeprefix("#HttpOnly_")
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        cells = line.split("\t") if "\t" in line else line.split(maxsplit=6)
        if len(cells) not in (6, 7) or not re.fullmatch(r"-?[0-9]{0,20}(\.[0-9]*)?", cells[4]):
            raise ValueError(f"{file.name}, line {number}: expected the seven columns of a cookies.txt")
        domain, subdomains, path, secure, expires, name, value = (cell.strip(" ") for cell in [*cells, ""][:7])
        wide = subdomains.upper() == "TRUE" or domain.startswith(".")
        end = int(expires.partition(".")[0].partition("-")[0] or 0)
        cookie = FileCookie(domain, wide, path or "/", secure.upper() == "TRUE", end, name, value)
        yield f"line {number}", cookie._replace(http_only=written.lstrip(" \t").startswith("#HttpOnly_"))


def _read_json_cookies(file: FileText) -> Iterator[tuple[str, FileCookie]]:
    """Yields each cookie of a JSON export, with its place in the file for error messages."""
    try:
        saved = msgspec.json.decode(file.text, type=list[_JsonCookie] | _BrowserState)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{file.name}: expected a JSON list of cookies with name, value and domain: {error}") from None
    for number, each in enumerate(saved if isinstance(saved, list) else saved.cookies, 1):
        end = each.expiration_date or each.expires or each.expiry or 0
        seconds = max(int(end.timestamp() if isinstance(end, datetime) else end), 0)
        wide = each.domain.startswith(".") if each.host_only is None else not each.host_only
        cookie = FileCookie(each.domain, wide, each.path or "/", bool(each.secure), seconds, each.name, each.value)
        same_site = parse_same_site(str(each.same_site or ""), secure=cookie.secure)
        yield f"cookie {number}", cookie._replace(http_only=bool(each.http_only), same_site=same_site)


def _hosts_and_ports(written: str) -> Iterator[tuple[str, int | None]]:
    """Yields each host and port that a cookie's domain could mean.

    wget appends `:port`, even to an IPv6 address with no brackets, so `::1:8080` can be read in two ways.
    """
    domain = written.lower().lstrip(".")
    readings: list[tuple[str, int | None]] = [(domain, None)]
    if with_port := re.fullmatch("(.+):([0-9]{1,5})", domain):
        readings.append((with_port[1], int(with_port[2])))
    for name, port in readings:
        host = f"[{name}]" if ":" in name and not name.startswith("[") else name
        if not re.search(r"[/\\?#@]", host) and (url := parse_url(f"http://{host}:1/")):
            yield url.host, port
