"""Builds the rows of --link-report: one for each link on each page, with what happened when its URL was fetched."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from scraperctl.exports.columns import LINK_COLUMNS, Batches
from scraperctl.exports.files import temporary_database
from scraperd.model.text import without_password
from scraperd.model.urls import parse_listed, parse_url, route_of

_NOT_REQUESTED = {"robots", "denied", "not_kept", "login", "internal"}  # so nothing is known of the link
_ANSWERED = {
    None,
    "notitle",
    "missing",
    "unwanted",
    "too_large",
    "parse",
    "render",
    "action",
}  # the host answered, whatever became of the content
_OTHER_SCHEME = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_ROWS_PER_BATCH = 2000
_SCHEMA = """
    CREATE TABLE outcomes (url TEXT PRIMARY KEY, status INTEGER, error TEXT, final_url TEXT) WITHOUT ROWID;
    CREATE TABLE reported (page BLOB PRIMARY KEY) WITHOUT ROWID
"""


class _LinkOutcome(NamedTuple):
    """What happened when a link's URL was fetched. All is None if it never was."""

    status: int | None = None
    error: str | None = None
    final_url: str | None = None

    @property
    def category(self) -> str | None:
        """Which of --ok and --failed selects the link, or None if neither does."""
        if self.error in _NOT_REQUESTED:
            return None
        if self.error in _ANSWERED and (self.status or 0) < 400:
            return "ok" if self.status else None
        return "failed"


def link_batches(results: Batches, with_links: Batches, only: str | None) -> Batches:
    """Yields the report's rows in batches.

    It first reads all of `results` into a temporary database of each URL's outcome. It then reads `with_links`, which
    are the same results with their links.
    """
    with temporary_database(_SCHEMA) as database:
        for batch in results:
            _store_outcomes(database, batch)
        outcome_of = lru_cache(4096)(partial(_look_up, database))  # most links are a site's navigation
        rows: list[dict[str, Any]] = []
        for batch in with_links:
            for result in batch:
                if result.get("links") and _is_new_page(database, result):
                    rows += _rows(result, outcome_of, only)
                if len(rows) >= _ROWS_PER_BATCH:
                    yield rows
                    rows = []
        yield rows


def _store_outcomes(database: sqlite3.Connection, batch: list[dict[str, Any]]) -> None:
    """Stores each URL's outcome. A URL's own result overrides one whose redirects led through it or to it."""
    own, passed = [], []
    for result in batch:
        outcome = (result["status"], result["error"], result["final_url"])
        if url := parse_listed(result["url"]):
            own.append((url.href + (route_of(result["url"]) if result.get("rendered") else ""), *outcome))
        others = {result["final_url"], *(hop["url"] for hop in result["redirects"])} - {None, url and url.href}
        passed += [(other.href, *outcome) for other in map(parse_url, others) if other]
    database.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)", own)
    database.executemany("INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?, ?)", passed)


def _is_new_page(database: sqlite3.Connection, result: Mapping[str, Any]) -> bool:
    """Returns whether this page has not been reported yet. Several URLs may have redirected to the same page."""
    digest = blake2b(msgspec.json.encode([result["final_url"], result["links"]]), digest_size=16).digest()
    return database.execute("INSERT OR IGNORE INTO reported VALUES (?)", [digest]).rowcount == 1


def _rows(
    result: Mapping[str, Any], outcome_of: Callable[[str], _LinkOutcome], only: str | None
) -> Iterator[dict[str, Any]]:
    page = result["final_url"] or result["url"]
    for link, text in result["links"]:
        url = without_password(link)  # as in a result
        outcome = outcome_of(url)
        if only is None or outcome.category == only:
            yield dict(zip(LINK_COLUMNS, (page, text, url, *outcome), strict=True))


def _look_up(database: sqlite3.Connection, link: str) -> _LinkOutcome:
    if url := parse_url(link):
        # A #/route is a page of its own only if it was rendered. Otherwise the link leads to the URL without it.
        query = "SELECT status, error, final_url FROM outcomes WHERE url IN (?, ?) ORDER BY length(url) DESC"
        found = database.execute(query, [url.href + route_of(link), url.href]).fetchone()
        return _LinkOutcome(*found or ())
    return _LinkOutcome() if _OTHER_SCHEME.match(link) else _LinkOutcome(error="bad_url")
