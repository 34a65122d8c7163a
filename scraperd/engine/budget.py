"""A fetcher's `alive` budget, which the manager counts down."""

from time import monotonic

TICK_SECONDS = 0.1
_MOST_PER_CHARGE = 3 * TICK_SECONDS  # more than this is the hub's stall, and not the page's fault


class Budget:
    """As a context manager, it stands still for the block."""

    __slots__ = ("_charged_at", "left")

    def __init__(self, seconds: float, now: float) -> None:
        self.left = seconds
        self._charged_at: float | None = now

    def charge(self, now: float) -> bool:
        """Returns whether it is spent."""
        if self._charged_at is None:
            return False
        self.left -= min(now - self._charged_at, _MOST_PER_CHARGE)
        self._charged_at = now
        return self.left <= 0

    def swap(self, seconds: float) -> float:
        """Starts counting down `seconds` instead, and returns what was left."""
        self.charge(monotonic())
        left, self.left = self.left, seconds
        return left

    def __enter__(self) -> None:
        self.charge(monotonic())
        self._charged_at = None

    def __exit__(self, *_: object) -> None:
        self._charged_at = monotonic()
