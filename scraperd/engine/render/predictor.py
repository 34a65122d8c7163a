"""Learns on which pages --render-if-needed is of no use, to spare the browser's time."""

from collections.abc import Hashable
from dataclasses import dataclass

from scraperd.system.lru_cache import LruCache

MAX_HISTORIES = 4096
TRIES_BEFORE_SKIPPING = 3
MAX_SKIPPED_IN_A_ROW = 100


@dataclass(slots=True)
class _History:
    """What rendering has recently achieved for one kind of page."""

    useless_renders: int = 0  # The renderings in a row that added nothing. It is negative after a useful one.
    pages_to_skip: int = 0


class RenderPredictor:
    """Learns where --render-if-needed adds nothing, and renders such pages less and less often.

    The key holds the task, the host and the names of the missing values, because a site's listings and its detail pages
    lack different things.
    """

    def __init__(self) -> None:
        self._histories: LruCache[_History] = LruCache(MAX_HISTORIES)

    def should_render(self, key: Hashable) -> bool:
        """Returns whether to render the next such page. The gap between tries doubles while they add nothing."""
        if (history := self._histories.get(key)) is None or history.useless_renders < TRIES_BEFORE_SKIPPING:
            return True
        if history.pages_to_skip:
            history.pages_to_skip -= 1
            return False
        history.pages_to_skip = min(2 ** (history.useless_renders - TRIES_BEFORE_SKIPPING + 1), MAX_SKIPPED_IN_A_ROW)
        return True

    def record(self, key: Hashable, *, added_values: bool) -> None:
        """Notes whether a rendering added values.

        After one that did, it takes many useless ones before a page is skipped again.
        """
        history = self._histories.get(key) or _History()
        history.useless_renders = -10 * TRIES_BEFORE_SKIPPING if added_values else min(history.useless_renders + 1, 20)
        self._histories.put(key, history)
