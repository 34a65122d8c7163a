"""Cookies as they are kept: in an engine, in a pending row, and in the store."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec

from scraperd.model.limits import KIB

MAX_JAR_BYTES = 32 * KIB
MAX_COOKIES = 180

SameSite = Literal["Strict", "Lax", "None"]
_SAME_SITE_WORDS: dict[str, SameSite] = {"strict": "Strict", "lax": "Lax", "none": "None", "no_restriction": "None"}


class Cookie(NamedTuple):
    """It is stored by position. The first three fields tell one from another."""

    name: bytes
    domain: str
    path: str
    value: bytes
    subdomains: bool = False
    secure: bool = False
    expires: float | None = None
    set_at: float = 0.0  # pages are not committed in the order in which their cookies came
    http_only: bool = False
    same_site: SameSite | None = None  # a cookie without the attribute is treated as Lax


def parse_same_site(written: str, *, secure: bool) -> SameSite | None:
    """Reads the SameSite attribute of a header or a cookie file. As in a browser, "None" counts only with Secure."""
    value = _SAME_SITE_WORDS.get(written.lower())
    return None if value == "None" and not secure else value


def merged(*groups: Iterable[Cookie]) -> list[Cookie]:
    """The newest of each cookie, less the oldest ones past the limits."""
    in_order = sorted((cookie for group in groups for cookie in group), key=attrgetter("set_at"))
    cookies = list({cookie[:3]: cookie for cookie in in_order}.values())
    cookies = sorted(cookies, key=attrgetter("set_at"))[-MAX_COOKIES:]
    excess = sum(map(_size, cookies)) - MAX_JAR_BYTES
    while excess > 0:
        excess -= _size(cookies.pop(0))
    return cookies


def packed(cookies: list[Cookie]) -> bytes:
    return msgspec.msgpack.encode(cookies) if cookies else b""


def unpacked(saved: bytes) -> list[Cookie]:
    return msgspec.msgpack.decode(saved, type=list[Cookie]) if saved else []


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.domain) + len(cookie.path) + len(cookie.value)
