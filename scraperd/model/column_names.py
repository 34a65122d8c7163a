"""Gathers the names of a task's input columns, in order and within their limits."""

from collections.abc import Iterable

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS

MAX_COLUMNS = 16_384  # as in Excel


class ColumnNames:
    def __init__(self) -> None:
        self.known: dict[str, None] = {}
        self._chars = 0

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.known:
                self.known[name] = None
                self._chars += len(name)
        if len(self.known) > MAX_COLUMNS or self._chars > MAX_LINE_CHARS:
            raise BadInput(
                f"a task may have {MAX_COLUMNS:,} input columns, whose names have {MAX_LINE_CHARS:,} characters in "
                "all, and this list would give it more. Leave out the columns that you do not need."
            )
