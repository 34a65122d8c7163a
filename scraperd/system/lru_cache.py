"""A cache with a bounded size, for everything that a process remembers about an unbounded number of hosts or pages."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class LruCache(Generic[T]):
    """A map that evicts its least recently used entries when it has too many, or when they take too many bytes.

    The newest entry is always kept, even if it exceeds `max_bytes` by itself.
    """

    def __init__(self, max_entries: int, max_bytes: float = math.inf) -> None:
        self._max_entries, self._max_bytes = max_entries, max_bytes
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> T | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def put(self, key: Hashable, value: T, size: int = 0) -> None:
        """Adds or replaces an entry. `size` is how many bytes it counts towards `max_bytes`."""
        self.pop(key)
        self._entries[key] = value, size
        self._bytes += size
        while len(self._entries) > 1 and (len(self._entries) > self._max_entries or self._bytes > self._max_bytes):
            self.pop(next(iter(self._entries)))

    def pop(self, key: Hashable) -> T | None:
        """Removes an entry and returns its value, or returns None if there is no such entry."""
        if (entry := self._entries.pop(key, None)) is None:
            return None
        self._bytes -= entry[1]
        return entry[0]

    def values(self) -> list[T]:
        """Returns all values, the least recently used first. This does not count as using them."""
        return [value for value, _ in self._entries.values()]
