"""Cookie handling (RFC 6265): parsing Set-Cookie, choosing the cookies for a request, and a task's --cookies file."""

import re
import time
from collections.abc import Iterable, Sequence

from scraperd.model.cookies import (
    Cookie,
    FileCookie,
    merge_cookies,
    pack_cookies,
    parse_same_site,
    unpack_cookies,
)
from scraperd.model.limits import KIB
from scraperd.model.text import original_bytes
from scraperd.model.urls import Url, is_public_suffix, site_of
from scraperd.web.addresses import is_secure, known_addresses
from scraperd.web.headers import parse_date
from scraperd.web.request import Request

MAX_COOKIE_BYTES = 4 * KIB

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")


class Jar:
    """The cookies that sites have set, either during one URL's redirects or during a task's session with a site.

    `saved` is an earlier result of `save`. Cookies from the --cookies file are kept outside the jar, in FileCookies.
    """

    def __init__(self, saved: bytes = b"") -> None:
        self._cookies = unpack_cookies(saved) if saved else []
        self._unparsed: tuple[Url, Sequence[str]] | None = None
        self._updates: list[Cookie] = []

    @property
    def cookies(self) -> list[Cookie]:
        self._parse_pending()
        return self._cookies

    @property
    def size(self) -> int:
        """The jar's approximate size in memory, in bytes."""
        return sum(300 + len(cookie.value) for cookie in self._cookies)

    def save(self) -> bytes:
        return pack_cookies(self.cookies)

    def merge(self, saved: bytes) -> None:
        """Merges a saved jar into this one. Where both have a cookie, the one that was set later wins."""
        if saved:
            self._cookies = merge_cookies(unpack_cookies(saved), self.cookies)

    def take_updates(self) -> bytes:
        """Returns the cookies that were set since the last call, in their saved form."""
        self._parse_pending()
        updates, self._updates = self._updates, []
        return pack_cookies(updates)

    def receive(self, url: Url, lines: Sequence[str]) -> None:
        """Records a response's Set-Cookie headers.

        They are parsed only when needed, since usually no request follows.
        """
        self._parse_pending()
        self._unparsed = url, lines

    def put(self, cookies: Iterable[Cookie]) -> None:
        """Adds cookies that were set in the browser while it rendered a page."""
        self._parse_pending()
        now = self._next_timestamp()
        self._add([cookie._replace(set_at=now) for cookie in cookies])

    def overriding(self, from_file: Sequence[Cookie]) -> Iterable[Cookie]:
        """Returns the file's cookies and the jar's. Where both have the same cookie, the jar's wins."""
        return {cookie.identity: cookie for cookie in (*from_file, *self.cookies)}.values()

    def header(self, request: Request, from_file: Sequence[Cookie], given: bytes) -> bytes:
        """Returns the value of the Cookie header for a request.

        `given` is the Cookie header from the task's options. A cookie that a site has set replaces one of the same name
        from there or from the file.
        """
        if not (self.cookies or from_file):
            return given
        url, now = request.url, time.time()
        cookies = sorted((c for c in self.overriding(from_file) if _matches(c, url, now)), key=lambda c: -len(c.path))
        if cookies and _is_cross_site(request):
            cookies = [cookie for cookie in cookies if _may_cross_sites(cookie, request.method)]
        return cookie_header(given, [c.name + b"=" + c.value if c.name else c.value for c in cookies])

    def _parse_pending(self) -> None:
        if self._unparsed is None:
            return
        (url, lines), self._unparsed = self._unparsed, None
        now = self._next_timestamp()
        # Expired cookies are kept, because one may be deleting a cookie that came from the --cookies file.
        self._add([cookie for line in lines if (cookie := _parse_set_cookie(line, url, now))])

    def _next_timestamp(self) -> float:
        """Returns the timestamp for new cookies. It is later than all in the jar, even if another clock was ahead."""
        return max(time.time(), self._cookies[-1].set_at + 1e-3 if self._cookies else 0.0)

    def _add(self, cookies: list[Cookie]) -> None:
        self._cookies, self._updates = merge_cookies(self._cookies, cookies), merge_cookies(self._updates, cookies)


def cookie_header(given: bytes, pairs: list[bytes]) -> bytes:
    """Returns a Cookie header with these name=value pairs, after the pairs of `given` that have other names."""
    names = {pair.partition(b"=")[0] for pair in pairs}
    others = [pair for part in given.split(b";") if (pair := part.strip()) and pair.partition(b"=")[0] not in names]
    return b"; ".join(others + pairs)


def _matches(cookie: Cookie, url: Url, now: float) -> bool:
    """Returns whether the cookie's domain, path, Secure flag and expiry allow sending it to the URL."""
    path = url.target.partition("?")[0]
    return (
        (url.host == cookie.domain or (cookie.subdomains and cookie.domain in domains_of(url.host)))
        and (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
        and (not cookie.secure or is_secure(url))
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
    """Returns the host and each of its parent domains. An IP address has no parents."""
    if host[-1] in "]0123456789" and known_addresses(host):
        return [host]
    labels = host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def _parse_set_cookie(line: str, url: Url, now: float) -> Cookie | None:
    """Parses one Set-Cookie header of a response from `url`. Returns None if a browser would reject the cookie."""
    pair, *rest = line.split(";")
    name, value = (part.strip(" \t") for part in (pair.split("=", 1) if "=" in pair else ("", pair)))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES or _CONTROL.search(line):
        return None
    attributes = {key.strip().lower(): text.strip() for key, _, text in (part.partition("=") for part in rest)}
    secure = "secure" in attributes
    if secure and not is_secure(url):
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
    subdomains = bool(domain) and len(domains_of(domain)) > 1 and not is_public_suffix(domain)
    cookie = Cookie(name.encode("latin-1"), domain or url.host, path, value.encode("latin-1"), subdomains, secure)
    same_site = parse_same_site(attributes.get("samesite", ""), secure=secure)
    return cookie._replace(expires=expires, set_at=now, http_only="httponly" in attributes, same_site=same_site)


class FileCookies:
    """The cookies of a task's --cookies file. They are indexed by domain, since a browser's export holds thousands."""

    def __init__(self, cookies: Iterable[FileCookie]) -> None:
        self._by_domain: dict[str, list[tuple[int | None, Cookie]]] = {}
        for domain, subdomains, path, secure, expires, name, value, port, http_only, same_site in cookies:
            end, is_wide = expires or None, subdomains and len(domains_of(domain)) > 1  # An address has no subdomains.
            cookie = Cookie(original_bytes(name), domain, path, original_bytes(value), is_wide, secure, end)
            self._by_domain.setdefault(domain, []).append(
                (port, cookie._replace(http_only=http_only, same_site=same_site))
            )

    def for_seed(self, seed: Url) -> list[Cookie]:
        """Returns the cookies that belong to the host of the listed URL, `seed`.

        Other hosts' cookies are withheld, so that a redirect to another site cannot act there in the user's name.
        Secure cookies are withheld from a plain http server on this machine, since that could be any local program.
        """
        found = [entry for domain in domains_of(seed.host) for entry in self._by_domain.get(domain, ())]
        found.sort(key=lambda entry: entry[0] == seed.port)  # this port's cookie goes last, so that it wins
        is_plain_loopback = seed.scheme == "http" and is_secure(seed)
        return [
            cookie
            for _, cookie in found
            if (cookie.subdomains or cookie.domain == seed.host) and not (cookie.secure and is_plain_loopback)
        ]
