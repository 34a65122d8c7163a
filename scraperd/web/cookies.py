"""A jar of cookies: what responses set, and what goes with a request (RFC 6265)."""

import re
import time
from collections.abc import Iterable, Sequence

from scraperd.model.jars import MAX_COOKIES, Cookie, merged, packed, parse_same_site, unpacked
from scraperd.model.limits import KIB
from scraperd.model.sites import is_public_suffix, site_of
from scraperd.model.urls import Url
from scraperd.web.dates import parse_date
from scraperd.web.net.addresses import known_addresses
from scraperd.web.request import Request

MAX_COOKIE_BYTES = 4 * KIB

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")


class Jar:
    def __init__(self, saved: bytes = b"") -> None:
        self._cookies = unpacked(saved)
        self._unread: tuple[Url, Sequence[str]] | None = None
        self._news: list[Cookie] = []

    @property
    def cookies(self) -> list[Cookie]:
        self._read()
        return self._cookies

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return sum(300 + len(cookie.value) for cookie in self._cookies)

    def save(self) -> bytes:
        return packed(self.cookies)

    def merge(self, saved: bytes) -> None:
        if saved:
            self._cookies = merged(unpacked(saved), self.cookies)

    def take_news(self) -> bytes:
        """The cookies that have been set since this was last asked."""
        self._read()
        news, self._news = self._news, []
        return packed(news)

    def receive(self, url: Url, lines: Sequence[str]) -> None:
        """Notes a response's Set-Cookie headers. Most chains end there, so they are parsed only when needed."""
        self._read()
        self._unread = url, lines

    def put(self, cookies: Iterable[Cookie]) -> None:
        """Notes cookies that a browser has taken in."""
        self._read()
        now = self._now()
        self._add([cookie._replace(set_at=now) for cookie in cookies])

    def over(self, from_file: Sequence[Cookie]) -> Iterable[Cookie]:
        """What a site has set replaces what the file has."""
        return {cookie[:3]: cookie for cookie in (*from_file, *self.cookies)}.values()

    def header(self, request: Request, from_file: Sequence[Cookie], given: bytes) -> bytes:
        """The Cookie header. What a site has set replaces what the file or the `given` header has under that name."""
        if not (self.cookies or from_file):
            return given
        url, now = request.url, time.time()
        cookies = sorted((c for c in self.over(from_file) if _goes_to(c, url, now)), key=lambda c: -len(c.path))
        if cookies and _is_cross_site(request):
            cookies = [cookie for cookie in cookies if _may_cross_sites(cookie, request.method)]
        return cookie_header(given, [c.name + b"=" + c.value if c.name else c.value for c in cookies])

    def _read(self) -> None:
        if self._unread is None:
            return
        (url, lines), self._unread = self._unread, None
        now = self._now()
        # Expired ones stay, since they may be there to delete one of the file's.
        self._add([cookie for line in lines[-MAX_COOKIES:] if (cookie := _parse(line, url, now))])

    def _now(self) -> float:
        """Later than any cookie that a new one replaces, even if that was set by a clock that is ahead."""
        return max(time.time(), self._cookies[-1].set_at + 1e-3 if self._cookies else 0.0)

    def _add(self, cookies: list[Cookie]) -> None:
        self._cookies, self._news = merged(self._cookies, cookies), merged(self._news, cookies)


def cookie_header(given: bytes, pairs: list[bytes]) -> bytes:
    """The pairs, after those of the given header that have other names."""
    names = {pair.partition(b"=")[0] for pair in pairs}
    others = [pair for part in given.split(b";") if (pair := part.strip()) and pair.partition(b"=")[0] not in names]
    return b"; ".join(others + pairs)


def _goes_to(cookie: Cookie, url: Url, now: float) -> bool:
    path = url.target.partition("?")[0]
    return (
        (url.host == cookie.domain or (cookie.subdomains and cookie.domain in domains_of(url.host)))
        and (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
        and (url.scheme == "https" or not cookie.secure)
        and (cookie.expires is None or cookie.expires > now)
    )


def _is_cross_site(request: Request) -> bool:
    """Returns whether a page of another site started this navigation. As in Chromium, the scheme is part of a site."""
    page, url = request.initiator, request.url
    if page is None:
        return False
    return page.scheme != url.scheme or (page.host != url.host and site_of(page.host) != site_of(url.host))


def _may_cross_sites(cookie: Cookie, method: str) -> bool:
    """Returns whether the cookie goes with a navigation that another site started (RFC 6265bis, section 5.8.3)."""
    return cookie.same_site == "None" or (cookie.same_site != "Strict" and method == "GET")


def domains_of(host: str) -> list[str]:
    """The host, and each domain above it."""
    if host[-1] in "]0123456789" and known_addresses(host):
        return [host]
    labels = host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def _parse(line: str, url: Url, now: float) -> Cookie | None:
    pair, *rest = line.split(";")
    name, value = (part.strip(" \t") for part in (pair.split("=", 1) if "=" in pair else ("", pair)))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES or _CONTROL.search(line):
        return None
    attributes = {key.strip().lower(): text.strip() for key, _, text in (part.partition("=") for part in rest)}
    secure = "secure" in attributes
    if secure and url.scheme != "https":
        return None
    domain = attributes.get("domain", "").lower().removeprefix(".")
    if domain and domain != url.host and (domain not in domains_of(url.host) or is_public_suffix(domain)):
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = url.target.partition("?")[0].rpartition("/")[0] or "/"
    if re.fullmatch("-?[0-9]+", age := attributes.get("max-age", "")):
        expires: float | None = time.time() + float(age) if float(age) > 0 else 0.0
    else:
        expires = parse_date(attributes.get("expires", ""))
    cookie = Cookie(name.encode("latin-1"), domain or url.host, path, value.encode("latin-1"), bool(domain), secure)
    same_site = parse_same_site(attributes.get("samesite", ""), secure=secure)
    return cookie._replace(expires=expires, set_at=now, http_only="httponly" in attributes, same_site=same_site)
