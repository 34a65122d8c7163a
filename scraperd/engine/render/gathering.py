"""Keeps the rows that a page lets go of as it is scrolled or clicked: a long list's, or those of its earlier pages."""

from collections import Counter
from typing import Any

import msgspec

from scraperd.browser.readiness import Turn
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_VALUES_BYTES, MIB
from scraperd.page.page import Page

Row = dict[str, Any]
_key = msgspec.json.encode


class Gathering:
    def __init__(self) -> None:
        self._last: list[Row] = []
        self._gone: dict[bytes, Row] = {}
        self._links: dict[str, None] = {}
        self._size = 0

    def take(self, page: Page, turn: Turn) -> bool:
        """Returns whether the page has other rows in the place of earlier ones."""
        if turn == "start":
            self._last, self._gone, self._links, self._size = [], {}, {}, 0
        last, self._last = self._last, page.items or []
        self._links |= dict.fromkeys(page.links)
        if _stay_in_place(last, self._last) and (turn == "scroll" or len(self._last) > len(last) or self._last == last):
            return False
        known = self._gone.keys() | set(map(_key, self._last))
        gone = {key: row for row in last if (key := _key(row)) not in known}
        self._gone |= gone
        self._size += sum(map(len, gone))
        if self._size > MAX_VALUES_BYTES:
            raise FetchError("too_large", f"the page's fields come to more than {MAX_VALUES_BYTES // MIB} MiB")
        return bool(gone)

    def add_to(self, page: Page) -> None:
        if not self._gone:
            return
        page.items = rows = [*self._gone.values(), *(row for row in page.items or [] if _key(row) not in self._gone)]
        page.links = list(self._links | dict.fromkeys(page.links))
        page.empty_fields = [name for name in page.empty_fields if all(row[name] in (None, "", []) for row in rows)]


def _stay_in_place(last: list[Row], now: list[Row]) -> bool:
    """A row may change, as when its picture is loaded late. It is known by any value that no other row had."""
    counts = Counter(_key(pair) for row in last for pair in row.items())
    same = sum(
        was == row or any(counts[_key(pair)] == 1 and pair in row.items() for pair in was.items())
        for was, row in zip(last, now, strict=False)
    )
    return same > len(last) / 2 or not last
