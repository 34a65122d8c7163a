"""What an engine remembers within a bound: the least used is forgotten first."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    def __init__(self, most: int, most_bytes: float = math.inf) -> None:
        self._most, self._most_bytes = most, most_bytes
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> T | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def put(self, key: Hashable, value: T, size: int = 0) -> None:
        self.forget(key)
        self._entries[key] = value, size
        self._bytes += size
        while len(self._entries) > 1 and (len(self._entries) > self._most or self._bytes > self._most_bytes):
            self.forget(next(iter(self._entries)))

    def forget(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= entry[1]
