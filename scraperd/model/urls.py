"""URLs as a browser parses them, and the keys by which the queue tells URLs, hosts and shards apart."""

import re
from binascii import b2a_base64
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import quote

import ada_url

from scraperd.model.limits import MAX_URL_CHARS

SHARDS = 256
SHARD_SHIFT = 55  # a host key has 63 bits, and its top 8 are the shard

_PARTS = re.compile(r"((https?)://(?:([^/@]*)@)?(\[[^\]]*\]|[^/:]*)(?::(\d+))?(/[^#]*))")
# Most listed URLs are in their parsed form already, and to see that takes a third of the time of parsing them.
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_PLAINLY_PARSED = re.compile(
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
    """An HTTP or HTTPS URL in its WHATWG form, without its fragment, unless rendering has put that in its href."""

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
    """The URL, resolved against `base`; None if it does not parse, is not HTTP(S), or is too long."""
    if len(text) > MAX_URL_CHARS:
        return None
    if base is not None or not (parts := _PLAINLY_PARSED.fullmatch(text)):
        try:
            href = ada_url.normalize_url(text) if base is None else ada_url.join_url(base, text)
        except ValueError:
            return None
        if len(href) > MAX_URL_CHARS or not (parts := _PARTS.match(href)):
            return None
    href, scheme, userinfo, host, port, target = parts.groups()
    return Url(href, scheme, userinfo or "", host, int(port) if port else 443 if scheme == "https" else 80, target)


def route_of(text: str) -> str:
    """A fragment such as #/teas or #!teas, by which a script tells its pages apart; empty if the URL has none."""
    fragment = text.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("/!") else ""


def with_route(url: Url | None, text: str) -> Url | None:
    """The URL that was parsed from the text, as a task that renders tells it from others."""
    return url._replace(href=url.href + route) if url and (route := route_of(text)) else url


def with_fragment(url: Url | None, text: str) -> Url | None:
    """The same with any fragment, for where a script sends its page: the next page's scripts may read it."""
    fragment = text.partition("#")[2]
    return url._replace(href=f"{url.href}#{fragment}") if url and fragment else url


def has_scheme(text: str) -> bool:
    return _SCHEME.match(text) is not None


def parse_listed(text: str) -> Url | None:
    """A URL as people list it: a name with no scheme is taken as https."""
    if has_scheme(text):
        return parse_url(text)
    return parse_url("https://" + text.removeprefix("//")) if _BARE_HOST.match(text) else None


def fill_template(template: str, value: str) -> str:
    if value in (".", "..") and "?" not in template.partition("{}")[0]:
        return value  # which is no URL; in a path, even escaped, it would lead to another page
    return template.replace("{}", quote(value, safe=""))


def host_name(url: Url) -> str:
    """The name under which a host's permits are counted, whatever the scheme and port."""
    return url.host.rstrip(".")


def shares_origin(url: Url, home: Url) -> bool:
    """The step from http to https on the usual ports gives nothing away, so it counts as staying."""
    here, there = (url.scheme, url.port), (home.scheme, home.port)
    return url.host == home.host and (here == there or (here, there) == (("https", 443), ("http", 80)))


def host_key(name: str) -> int:
    """A stable hash of a host's name. It is stored, so it may never change."""
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest()) >> 1


def shard_of(key: int) -> int:
    return key >> SHARD_SHIFT


def url_key(identity: str) -> str:
    """96 bits that stand for a URL among those a task has seen. It is stored, so it may never change."""
    return b2a_base64(blake2b(identity.encode(), digest_size=12).digest(), newline=False).decode()
