"""Decides how long a daemon that has gone away is waited for."""

import time
from collections.abc import Callable

from scraperd.model.errors import ScraperdError, Unavailable, Unreachable

AWAY = (Unreachable, Unavailable)
AWAY_SECONDS = 60.0
_RETRY_SECONDS = 0.2


class Patience:
    """One caller's count of the time since the daemon last answered."""

    def __init__(self, tell: Callable[[str], object], clock: Callable[[], float] = time.monotonic) -> None:
        self._tell = tell
        self._clock = clock
        self._away_since: float | None = None

    def heard(self) -> None:
        if self._away_since is not None:
            self._tell("The daemon is back.")
        self._away_since = None

    def bear(self, error: ScraperdError) -> None:
        """Returns when it is time to try again, or raises the error if the daemon has been away too long."""
        if self._away_since is None:
            self._away_since = self._clock()
            why = f"cannot work just now ({error})" if isinstance(error, Unavailable) else "is away"
            self._tell(f"The daemon {why}. Waiting for up to a minute.")
        if self._clock() - self._away_since >= AWAY_SECONDS:
            raise error
        time.sleep(_RETRY_SECONDS)
