"""Parses URLs as a browser does, and derives the hosts, sites and stored hashes by which the queue tells them apart."""

import re
from binascii import b2a_base64
from functools import cache, lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_plus

import ada_url
import msgspec

from scraperd.model.limits import MAX_URL_CHARS

SHARDS = 256
SHARD_SHIFT = 55  # a host key has 63 bits, and its top 8 are the shard

_PARTS = re.compile(r"((https?)://(?:([^/@]*)@)?(\[[^\]]*\]|[^/:]*)(?::(\d+))?(/[^#]*))")
# Most listed URLs are normalized already, and checking for that takes a third as long as parsing them.
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_ALREADY_NORMALIZED = re.compile(
    rf"((https?)://()((?>(?!xn--)[a-z0-9-]++\.)*+[a-z]++|(?:{_OCTET}\.){{3}}{_OCTET})"
    r"(?::(?!80/|443/)([1-5]\d{4}|[1-9]\d{0,3}))?((?>/(?!\.|%2[eE])[\w.~?=&%+,:;@!$*()-]*+)++))",
    re.ASCII,
)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d+(?:[/?#]|$))")
# Without a scheme, only what looks like a host counts: a word, a number or a mail address does not.
_BARE_HOST = re.compile(
    r"(?://)?(?:\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:.]+\]|localhost|[^\W\d][\w-]*(?=:\d)"
    r"|(?:[^\s/?#@:.。,;]+[.。])+[^\s/?#@:.。,;\d][^\s/?#@:.。,;]+\.?)(?::\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)


class Url(NamedTuple):
    """A normalized HTTP or HTTPS URL. It has no fragment, except in `href` where a task that renders needs one."""

    href: str
    scheme: str
    userinfo: str  # "user:password", still percent-encoded; empty if there is none
    host: str  # in ASCII and lower case; an IPv6 address keeps its brackets
    port: int
    target: str  # the path and the query, as they go on the wire

    @property
    def authority(self) -> str:
        """The value of the Host header."""
        return self.host if self.port == (443 if self.scheme == "https" else 80) else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


def parse_url(text: str, base: str | None = None) -> Url | None:
    """Parses a URL, resolved against `base`. Returns None if it is invalid, is not HTTP or HTTPS, or is too long."""
    if len(text) > MAX_URL_CHARS:
        return None
    if base is not None or not (parts := _ALREADY_NORMALIZED.fullmatch(text)):
        try:
            href = ada_url.normalize_url(text) if base is None else ada_url.join_url(base, text)
        except ValueError:
            return None
        if len(href) > MAX_URL_CHARS or not (parts := _PARTS.match(href)):
            return None
    href, scheme, userinfo, host, port, target = parts.groups()
    return Url(href, scheme, userinfo or "", host, int(port) if port else 443 if scheme == "https" else 80, target)


def route_of(text: str) -> str:
    """Returns the URL's fragment if it is a single-page app's route, such as #/teas or #!teas, and otherwise ""."""
    fragment = text.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("/!") else ""


def with_route(url: Url | None, text: str) -> Url | None:
    """Adds the route in `text` to the URL that was parsed from it. With rendering, each route is its own page."""
    return url._replace(href=url.href + route) if url and (route := route_of(text)) else url


def with_fragment(url: Url | None, text: str) -> Url | None:
    """Adds any fragment in `text` to the URL. It is for a script's navigation, as the next page may read it."""
    fragment = text.partition("#")[2]
    return url._replace(href=f"{url.href}#{fragment}") if url and fragment else url


def has_scheme(text: str) -> bool:
    return _SCHEME.match(text) is not None


def parse_listed(text: str) -> Url | None:
    """Parses a URL as people write it in a list, where a host name with no scheme means https."""
    if has_scheme(text):
        return parse_url(text)
    return parse_url("https://" + text.removeprefix("//")) if _BARE_HOST.match(text) else None


def fill_template(template: str, value: str) -> str:
    """Puts a value from the user's list, escaped, in place of each {} in a --url-template."""
    if value in (".", "..") and "?" not in template.partition("{}")[0]:
        return value  # this fails as a bad URL; in a path, even escaped, it would lead to another page
    return template.replace("{}", quote(value, safe=""))


def query_parameter(href: str, name: str) -> str | None:
    pairs = (part.partition("=") for part in href.partition("#")[0].partition("?")[2].split("&"))
    return next((unquote_plus(value) for key, _, value in pairs if unquote_plus(key) == name), None)


def with_query_parameter(href: str, name: str, value: str | None) -> str:
    """Returns the URL with one query parameter set, or removed for None. The rest stays exactly as it was written."""
    start, _, query = href.partition("?")
    parts = [part for part in query.split("&") if part]
    keys = [part.partition("=")[0] for part in parts]
    at = next((at for at, key in enumerate(keys) if unquote_plus(key) == name), len(parts))
    key = keys[at] if at < len(keys) else quote(name)
    parts[at : at + 1] = [] if value is None else [f"{key}={quote(value, safe='')}"]
    return f"{start}?{'&'.join(parts)}" if parts else start


def host_name(url: Url) -> str:
    """Returns the name under which a host's permits are counted, whatever the scheme and port."""
    return url.host.rstrip(".")


def shares_origin(url: Url, other: Url) -> bool:
    """Returns whether a URL has the same origin as another.

    An upgrade from http to https on the default ports counts as the same origin, since it exposes nothing.
    """
    here, there = (url.scheme, url.port), (other.scheme, other.port)
    return url.host == other.host and (here == there or (here, there) == (("https", 443), ("http", 80)))


def host_key(name: str) -> int:
    """Returns a 63-bit hash of a host's name. It is stored, so it may never change."""
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest()) >> 1


def shard_of(key: int) -> int:
    return key >> SHARD_SHIFT


def url_key(identity: str) -> str:
    """Returns a 96-bit hash by which a task recognizes a URL that it has seen. It is stored, so it may never change."""
    return b2a_base64(blake2b(identity.encode(), digest_size=12).digest(), newline=False).decode()


_ADDRESS = re.compile(r"\[.*|[\d.]+")


@lru_cache(maxsize=1024)
def site_of(host: str) -> str:
    """Returns a host's site: its registrable domain, within which cookies and logins hold.

    An IP address, or a name that is itself a public suffix, is its own site.
    """
    host = host.rstrip(".")
    return host if _ADDRESS.fullmatch(host) else _suffixes().privatesuffix(host) or host


def is_public_suffix(domain: str) -> bool:
    return bool(_suffixes().is_public(domain))


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # the list takes megabytes, and most tasks never need it

    return PublicSuffixList()


def digest(*values: object) -> int:
    """Returns a 48-bit hash of some JSON values. It is the same in every process and version, since some are stored."""
    return int.from_bytes(blake2b(msgspec.json.encode(values), digest_size=6).digest())
