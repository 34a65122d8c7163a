"""One host as all tasks share it: its permits, its delay, its rests and its health."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import gevent

from scraperd.engine.hosts.claims import Claims
from scraperd.engine.hosts.health import Health
from scraperd.engine.hosts.pace import Bound, Claim, Pace, strictest
from scraperd.engine.hosts.permits import Permits
from scraperd.engine.outbox import Outbox
from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.units import show_duration
from scraperd.model.urls import shard_of
from scraperd.protocol.engine_messages import MIN_STORED_DELAY, SavedHostState, Takeover

VERDICT_SECONDS = 60.0  # a host that a task gave up on gets a new chance once it has been left alone this long
ITS_DELAY = "its delay"  # why a host rests when no fetcher holds its permit for it
_MAX_CRAWL_DELAYS = 64


@dataclass(slots=True)
class Regime:
    """What the plan says of hosts."""

    shards: dict[int, Takeover] = field(default_factory=dict)
    ceilings: dict[str, Ceiling] = field(default_factory=dict)
    host_down_after: float = 0.0


class Host:
    def __init__(self, key: int, regime: Regime, outbox: Outbox, on_idle: Callable[["Host"], None]) -> None:
        self.key = key
        self.name = ""  # comes with its first URL
        self.permits = Permits()
        self.tasks: set[int] = set()  # those that have a lane here
        self.claims = Claims()  # of those that are known to have rows here
        self.health = Health()
        self.pace = Pace()  # when it is not resting
        self.free_at = 0.0  # when its rest, or what a takeover owes, is over
        self.why = ""
        self.delay_ends_at = 0.0  # for the permit that went into `wait` last
        self.has_answered = False
        self.is_recalled = False
        self._regime, self._outbox, self._on_idle = regime, outbox, on_idle
        self._is_suspended = False
        self._ceiling = Ceiling()
        self._rest_until, self._rest_why = 0.0, ""
        self._crawl_delays: dict[tuple[str, int], float] = {}  # by origin, and the key that robots.txt is known under
        self._last_crawl_delay = 0.0
        self._failed_ways: set[int] = set()
        self._given_up: dict[int, float] = {}
        self._pushed_at = 0.0
        self._timer: Any = None

    # Its tasks

    def take_name(self, name: str) -> None:
        self.name = name
        self._ceiling = ceiling_for(self._regime.ceilings, name) if name else Ceiling()

    def claim(self, task: int, claim: Claim) -> None:
        """The task's limits bind all the others from now on."""
        self.claims.add(task, claim)
        if self._failed_ways and claim.way not in self._failed_ways:
            self.forgive()
        self.refresh()

    def leave(self, task: int) -> None:
        self.tasks.discard(task)
        self.claims.remove(task)
        if self.claims.by_task:
            self.refresh()
        self.retire_if_idle()

    def retire_if_idle(self) -> None:
        if not self.tasks and not self.permits.out:
            self._stop_timer()
            self._on_idle(self)

    # Its limits

    def suspend(self) -> None:
        """Gives out no permit and keeps its delay, until it is known whether a stricter task has URLs here."""
        self._is_suspended = True
        self.permits.set_limit(0)

    def resume(self) -> None:
        self._is_suspended = False
        self.refresh()

    def refresh(self) -> None:
        """Works out the limits: the strictest of the operator's, the host's own and the tasks'."""
        imposed = [Bound(self._ceiling.per_host, self._ceiling.delay, "the config"), *self._own_bounds()]
        pace = strictest([*imposed, *self.claims.bounds()])
        if not self._is_suspended or pace.delay >= self.pace.delay:
            self.pace = pace
        self.free_at, self.why = self._rest_until, self._rest_why
        if (takeover := self._regime.shards.get(shard_of(self.key))) and self.name:
            owed = max(min(self.pace.delay, takeover.longest), *(bound.delay for bound in imposed))
            if (clear_at := max(takeover.ended + owed, takeover.quiet_at)) > self.free_at:
                self.free_at, self.why = clear_at, "the delay from before a restart or handover"
        self._stop_timer()
        left = self.free_at - monotonic()
        if left > 0 and self.tasks:
            self._timer = gevent.get_hub().loop.timer(left)
            self._timer.start(self.refresh, update=True)
        self.permits.set_limit(0 if left > 0 or self._is_suspended else self.pace.permits)

    def _own_bounds(self) -> Iterator[Bound]:
        known: dict[int, float] = {}
        for (_, key), delay in self._crawl_delays.items():
            known[key] = max(delay, known.get(key, 0.0))
        if delay := self.claims.crawl_delay(known):
            yield Bound(1, delay, "Crawl-delay")
        if self.claims.any_lacks_robots(known):
            delay = self._last_crawl_delay
            yield Bound(1, delay, "Crawl-delay" if delay else "robots.txt, until it is read")
        if self.health.delay:
            yield Bound(1, self.health.delay, "the host, which pushes back")
        if self.health.is_down:
            yield Bound(1, 0.0, "the host, which is down")

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.close()
            self._timer = None

    def delay_for(self, claim: Claim) -> float:
        """How long this task's permit stays held. The task's own limits count even if it has just left the host."""
        crawl_delays = (delay for (_, key), delay in self._crawl_delays.items() if key in claim.robots)
        return max(self.pace.delay, claim.delay, *crawl_delays)

    def learn_crawl_delay(self, origin: str, key: int, delay: float) -> None:
        if self._crawl_delays.get((origin, key)) != delay:
            if len(self._crawl_delays) >= _MAX_CRAWL_DELAYS:
                del self._crawl_delays[min(self._crawl_delays, key=self._crawl_delays.__getitem__)]
            self._crawl_delays[origin, key] = delay
            if (longest := max(self._crawl_delays.values())) != self._last_crawl_delay:
                self._last_crawl_delay = longest
                self._store()
            self.refresh()

    def begin_delay(self, seconds: float, *, edited: bool = False) -> None:
        self.delay_ends_at = monotonic() + seconds
        if seconds >= MIN_STORED_DELAY or edited:
            self._store(seconds)

    # Its rests and its health

    def rest(self, seconds: float, why: str, *, tell: bool = True) -> None:
        """No request goes to the host for this long, whatever happens to this process."""
        if (until := monotonic() + seconds) > self._rest_until:
            self._rest_until, self._rest_why = until, why
            for task in self.tasks if tell and seconds else ():
                self._outbox.tell(task, "rest", f"{self.name} rests for {show_duration(seconds)}: {why}")
        self._store()
        self.refresh()

    @property
    def is_resting(self) -> bool:
        return self._rest_until > monotonic()

    def answered(self) -> None:
        self.has_answered = True
        if self.health.pushback or self.health.failures or self.health.falters or self._failed_ways:
            was_stored = self.health.pushback or self.health.is_down
            self.health.answered()
            self._failed_ways.clear()
            self._given_up.clear()
            if was_stored:
                self._store()
                self.refresh()

    def pushed_back(self, status: int, retry_after: float | None, asked_at: float) -> None:
        why = f"it answered {status}" + ("" if retry_after is None else " with Retry-After")
        if self.is_resting or asked_at < self._pushed_at:  # this request was in flight when another was refused
            self.rest(retry_after or 0.0, why)
        else:
            self._pushed_at = monotonic()
            self.rest(0.0 if self._give_up() else self.health.pushed_back(retry_after), why)

    def faltered(self, way: int) -> None:
        self._failed_ways.add(way)
        if self.health.faltered():
            self.failed(way)

    def failed(self, way: int) -> None:
        """It counts once every task's way has failed: one's dead proxy or short timeout is not the host's fault."""
        self._failed_ways.add(way)
        if self.is_resting or any(claim.way not in self._failed_ways for claim in self.claims.by_task.values()):
            return
        if not self._give_up() and (rest := self.health.failed(self._regime.host_down_after)):
            self.health.down_for += rest
            self.rest(rest, f"it has failed {max(self.health.failures, self.health.falters)} times in a row")

    def _give_up(self) -> bool:
        if self.health.down_for < self._regime.host_down_after - 1e-6:
            return False
        self.health.down_for = 0.0
        for task, claim in self.claims.by_task.items():
            self._given_up[claim.serial] = monotonic()
            self._outbox.tell(task, "rest", f"{self.name} is down, so its other URLs fail as host_down")
        return True

    def is_given_up(self, claim: Claim) -> bool:
        if claim.serial not in self._given_up or monotonic() - self._given_up.pop(claim.serial) > VERDICT_SECONDS:
            return False
        self._given_up[claim.serial] = monotonic()
        return True

    def forgive(self) -> None:
        """Its failures were the network's, or may have been another task's own."""
        if self.health.failures and not self.health.pushback:
            if self._rest_why != ITS_DELAY:
                self._rest_until = 0.0
            self.health = Health()
            self._given_up.clear()
            self.rest(0.0, "")

    # What outlasts this process

    def recall(self, note: SavedHostState) -> None:
        self.health = Health(note.pushback, note.failures, note.down_for)
        self._last_crawl_delay, self._failed_ways = note.crawl_delay, set(note.failed_ways)
        if note.rest:
            self._rest_until, self._rest_why = max(self._rest_until, monotonic() + note.rest), note.why

    def _store(self, delay: float = 0.0) -> None:
        now, health = monotonic(), self.health
        rest, why = max((self._rest_until - now, self._rest_why), (delay or self.delay_ends_at - now, ITS_DELAY))
        note = SavedHostState(self.key, max(rest, 0.0), why, self._last_crawl_delay)
        note.pushback, note.failures, note.down_for = health.pushback, health.failures, health.down_for
        note.failed_ways = list(self._failed_ways)
        self._outbox.note(note)
