"""Caches the scripts and style sheets of rendered pages in memory, by the rules of a private HTTP cache (RFC 9111)."""

import time
from collections.abc import Callable, Hashable, Mapping
from time import monotonic
from typing import NamedTuple
from weakref import WeakValueDictionary

from gevent.lock import Semaphore

from scraperd.model.limits import MAX_ASSETS_BYTES
from scraperd.model.options import DAY
from scraperd.system.lru_cache import LruCache
from scraperd.web.headers import parse_date
from scraperd.web.response import REDIRECTS, Response

MAX_ASSETS = 4096


class BufferedResponse(NamedTuple):
    """A response whose whole body is in memory."""

    response: Response
    body: bytes
    is_cached: bool = False


class _CacheEntry(NamedTuple):
    """A cached response, with its expiry time and the values of the request headers that its Vary header names."""

    buffered: BufferedResponse
    fresh_until: float
    vary_values: list[str | None]


class AssetCache:
    """An engine's cache of scripts and style sheets, limited in count and in bytes."""

    def __init__(self) -> None:
        self._entries: LruCache[_CacheEntry] = LruCache(MAX_ASSETS, MAX_ASSETS_BYTES)
        self._locks: WeakValueDictionary[Hashable, Semaphore] = WeakValueDictionary()

    def get(
        self, key: Hashable, headers: Mapping[str, str], fetch: Callable[[dict[str, bytes]], BufferedResponse]
    ) -> BufferedResponse:
        """Returns the cached response if it is fresh, and otherwise fetches or revalidates it.

        `headers` are the request's, with lower-case names. `fetch` sends the request with the conditional headers that
        it is given. Only one page at a time fetches a key, so the others find it in the cache.
        """
        with self._locks.setdefault(key, Semaphore()):
            entry = self._entries.get(key)
            if entry and entry.vary_values != _vary_values(entry.buffered.response, headers):
                entry = None
            if entry and monotonic() < entry.fresh_until:
                return entry.buffered
            buffered = fetch(_conditional_headers(entry.buffered.response) if entry else {})
            latest = buffered.response
            if entry and latest.status == 304:
                buffered = entry.buffered
            stored = buffered.response
            seconds = _lifetime(latest if latest.values("cache-control") or latest.values("expires") else stored)
            if seconds is not None and (stored.status == 200 or stored.status in REDIRECTS):
                asset = _CacheEntry(
                    buffered._replace(is_cached=True), monotonic() + seconds, _vary_values(stored, headers)
                )
                self._entries.put(key, asset, len(buffered.body))
            else:
                self._entries.pop(key)
            return buffered


def _vary_values(response: Response, headers: Mapping[str, str]) -> list[str | None]:
    return [headers.get(name.strip().lower()) for name in ",".join(response.values("vary")).split(",")]


def _conditional_headers(response: Response) -> dict[str, bytes]:
    named = {"If-None-Match": response.header("etag"), "If-Modified-Since": response.header("last-modified")}
    return {name: value.encode("latin-1") for name, value in named.items() if value}


def _lifetime(response: Response) -> float | None:
    """Returns for how many seconds the response may be used without revalidation, or None if it is not to be cached."""
    written = ",".join(response.values("cache-control")).lower().replace('"', "").split(",")
    directives = {name.strip(): value.strip() for name, _, value in (directive.partition("=") for directive in written)}
    if "no-store" in directives or "*" in response.values("vary"):
        return None
    now = parse_date(response.header("date") or "") or time.time()
    modified = parse_date(response.header("last-modified") or "")
    if "no-cache" in directives:
        seconds = 0.0
    elif "max-age" in directives:
        seconds = _seconds(directives["max-age"])
    elif expires := response.header("expires"):
        seconds = (parse_date(expires) or 0.0) - now
    else:
        seconds = (now - modified) / 10 if modified else 0.0
    seconds = min(seconds - _seconds(response.header("age")), DAY)
    return seconds if seconds > 0 or _conditional_headers(response) else None


def _seconds(text: str | None) -> float:
    return float(text) if text and text.isascii() and text.isdecimal() else 0.0
