"""The scripts and styles that an engine keeps for its pages, by the rules of a private HTTP cache (RFC 9111)."""

import time
from collections.abc import Callable, Hashable, Mapping
from time import monotonic
from typing import NamedTuple
from weakref import WeakValueDictionary

from gevent.lock import Semaphore

from scraperd.engine.recent import Recent
from scraperd.model.limits import MAX_ASSETS_BYTES
from scraperd.model.options import DAY
from scraperd.web.dates import parse_date
from scraperd.web.response import REDIRECTS, Response

MAX_ASSETS = 4096


class Whole(NamedTuple):
    response: Response
    body: bytes
    is_cached: bool = False


class _Asset(NamedTuple):
    whole: Whole
    fresh_until: float
    varied_by: list[str | None]


class Assets:
    def __init__(self) -> None:
        self._kept: Recent[_Asset] = Recent(MAX_ASSETS, MAX_ASSETS_BYTES)
        self._turns: WeakValueDictionary[Hashable, Semaphore] = WeakValueDictionary()

    def get(self, key: Hashable, headers: Mapping[str, str], fetch: Callable[[dict[str, bytes]], Whole]) -> Whole:
        """`headers` are the request's, by lower-case name. `fetch` makes it with some more, for one page at a time."""
        with self._turns.setdefault(key, Semaphore()):
            kept = self._kept.get(key)
            if kept and kept.varied_by != _varied_by(kept.whole.response, headers):
                kept = None
            if kept and monotonic() < kept.fresh_until:
                return kept.whole
            whole = fetch(_conditions(kept.whole.response) if kept else {})
            latest = whole.response
            if kept and latest.status == 304:
                whole = kept.whole
            stored = whole.response
            seconds = _lifetime(latest if latest.values("cache-control") or latest.values("expires") else stored)
            if seconds is not None and (stored.status == 200 or stored.status in REDIRECTS):
                asset = _Asset(whole._replace(is_cached=True), monotonic() + seconds, _varied_by(stored, headers))
                self._kept.put(key, asset, len(whole.body))
            else:
                self._kept.forget(key)
            return whole


def _varied_by(response: Response, headers: Mapping[str, str]) -> list[str | None]:
    return [headers.get(name.strip().lower()) for name in ",".join(response.values("vary")).split(",")]


def _conditions(response: Response) -> dict[str, bytes]:
    named = {"If-None-Match": response.header("etag"), "If-Modified-Since": response.header("last-modified")}
    return {name: value.encode("latin-1") for name, value in named.items() if value}


def _lifetime(response: Response) -> float | None:
    """For how many seconds it may be used with no request; None if it may not be kept."""
    written = ",".join(response.values("cache-control")).lower().replace('"', "").split(",")
    rules = {name.strip(): value.strip() for name, _, value in (rule.partition("=") for rule in written)}
    if "no-store" in rules or "*" in response.values("vary"):
        return None
    now = parse_date(response.header("date") or "") or time.time()
    modified = parse_date(response.header("last-modified") or "")
    if "no-cache" in rules:
        seconds = 0.0
    elif "max-age" in rules:
        seconds = _seconds(rules["max-age"])
    elif expires := response.header("expires"):
        seconds = (parse_date(expires) or 0.0) - now
    else:
        seconds = (now - modified) / 10 if modified else 0.0
    seconds = min(seconds - _seconds(response.header("age")), DAY)
    return seconds if seconds > 0 or _conditions(response) else None


def _seconds(text: str | None) -> float:
    return float(text) if text and text.isascii() and text.isdecimal() else 0.0
