"""--link-report: a row for each link on each page, with what became of its URL."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from scraperctl.exports.columns import LINK_COLUMNS, Batches
from scraperctl.exports.temporary import temporary_database
from scraperd.model.text import without_password
from scraperd.model.urls import parse_listed, parse_url

_NOT_ASKED = {"robots", "denied", "not_kept", "login", "internal"}  # so nothing is known of the link
_ANSWERED = {None, "notitle", "missing", "unwanted", "too_large", "parse", "render"}  # whatever the content was
_OTHER_SCHEME = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_ROWS_PER_BATCH = 2000
_SCHEMA = """
    CREATE TABLE fates (url TEXT PRIMARY KEY, status INTEGER, error TEXT, final_url TEXT) WITHOUT ROWID;
    CREATE TABLE reported (page BLOB PRIMARY KEY) WITHOUT ROWID
"""


class _Fate(NamedTuple):
    status: int | None = None
    error: str | None = None
    final_url: str | None = None

    @property
    def verdict(self) -> str | None:
        """Which of --ok and --failed leaves the link, if either does."""
        if self.error in _NOT_ASKED:
            return None
        if self.error in _ANSWERED and (self.status or 0) < 400:
            return "ok" if self.status else None
        return "failed"


def link_batches(results: Batches, with_links: Batches, only: str | None) -> Batches:
    """Reads all of `results` to learn each URL's fate, and then the same results `with_links`."""
    with temporary_database(_SCHEMA) as database:
        for batch in results:
            _learn(database, batch)
        fate_of = lru_cache(4096)(partial(_fate, database))  # most links are a site's navigation
        rows: list[dict[str, Any]] = []
        for batch in with_links:
            for result in batch:
                if result.get("links") and _is_first_sight(database, result):
                    rows += _rows(result, fate_of, only)
                if len(rows) >= _ROWS_PER_BATCH:
                    yield rows
                    rows = []
        yield rows


def _learn(database: sqlite3.Connection, batch: list[dict[str, Any]]) -> None:
    """A URL's own result beats one whose redirects led through it or to it."""
    own, passed = [], []
    for result in batch:
        fate = (result["status"], result["error"], result["final_url"])
        if url := parse_listed(result["url"]):
            own.append((url.href, *fate))
        others = {result["final_url"], *(hop["url"] for hop in result["redirects"])} - {None, url and url.href}
        passed += [(other.href, *fate) for other in map(parse_url, others) if other]
    database.executemany("INSERT OR REPLACE INTO fates VALUES (?, ?, ?, ?)", own)
    database.executemany("INSERT OR IGNORE INTO fates VALUES (?, ?, ?, ?)", passed)


def _is_first_sight(database: sqlite3.Connection, result: Mapping[str, Any]) -> bool:
    """Several URLs may have led to one page."""
    sign = blake2b(msgspec.json.encode([result["final_url"], result["links"]]), digest_size=16).digest()
    return database.execute("INSERT OR IGNORE INTO reported VALUES (?)", [sign]).rowcount == 1


def _rows(result: Mapping[str, Any], fate_of: Callable[[str], _Fate], only: str | None) -> Iterator[dict[str, Any]]:
    page = result["final_url"] or result["url"]
    for link, text in result["links"]:
        url = without_password(link)  # as in a result
        fate = fate_of(url)
        if only is None or fate.verdict == only:
            yield dict(zip(LINK_COLUMNS, (page, text, url, *fate), strict=True))


def _fate(database: sqlite3.Connection, link: str) -> _Fate:
    if url := parse_url(link):
        found = database.execute("SELECT status, error, final_url FROM fates WHERE url = ?", [url.href]).fetchone()
        return _Fate(*found or ())
    return _Fate() if _OTHER_SCHEME.match(link) else _Fate(error="bad_url")
