"""The hosts that an engine has in memory: each one's permits, delay and rests."""

from collections import OrderedDict
from collections.abc import Iterator
from time import monotonic
from typing import Any

import gevent
from gevent.lock import Semaphore

from scraperd.engine.hosts.health import Health
from scraperd.engine.hosts.permits import Permits
from scraperd.engine.outbox import Outbox
from scraperd.engine.schedule.lane import Lane
from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.options import Options
from scraperd.model.units import show_duration
from scraperd.model.urls import shard_of
from scraperd.protocol.link import LONG_REST, HostNote, Plan, Takeover

MAX_IDLE_HOSTS = 1024
VERDICT_SECONDS = 60.0  # a host that a task gave up on gets a new chance once it has been left alone this long
_MAX_ORIGINS = 64


class Host:
    def __init__(self, key: int, table: "HostTable") -> None:
        self.key = key
        self.name = ""  # comes with its first URL
        self.permits = Permits()
        self.lanes: dict[int, Lane] = {}  # by task
        self.health = Health()
        self.delay = 0.0
        self.limit = 1  # when it is not resting
        self.free_at = 0.0  # when its rest, or what a takeover owes, is over
        self.why = ""
        self.delay_ends_at = 0.0  # for the permit that went into `wait` last
        self.has_answered = False
        self.is_recalled = False
        self.no_https: set[int] = set()  # ports where a name with no scheme needed http
        self.robots_failures: dict[tuple[int, str], tuple[int, float]] = {}
        self.robots_turn: Semaphore | None = None
        self._table = table
        self._ceiling = Ceiling()
        self._rest_until, self._rest_why = 0.0, ""
        self._crawl_delays: dict[tuple[str, str], float] = {}  # by origin and user agent, once robots.txt is known
        self._last_crawl_delay = 0.0
        self._given_up: dict[int, float] = {}
        self._pushed_at = 0.0
        self._timer: Any = None

    def refresh(self) -> None:
        """Works out the limits: the strictest of the operator's, the tasks' and the host's own."""
        limit, asked, own = self._ceiling.per_host, 0.0, self.health.delay
        for lane in self.lanes.values():
            if lane.taken:
                options = lane.work.options
                limit, asked = min(limit, options.per_host), max(asked, options.delay)
                if (crawl_delay := self._crawl_delay(options)) is None:
                    limit, crawl_delay = 1, self._last_crawl_delay
                own = max(own, crawl_delay)
        self.limit = 1 if own or self.health.is_down else limit
        self.delay = max(asked, own, self._ceiling.delay)
        self.free_at, self.why = self._rest_until, self._rest_why
        if (takeover := self._table.shards.get(shard_of(self.key))) and self.name:
            owed = max(min(asked, takeover.longest), own, self._ceiling.delay)
            if (clear_at := max(takeover.ended + owed, takeover.quiet_at)) > self.free_at:
                self.free_at, self.why = clear_at, "the delay from before a restart or handover"
        self.stop_timer()
        left = self.free_at - monotonic()
        if left > 0 and self.lanes:
            self._timer = gevent.get_hub().loop.timer(left)
            self._timer.start(self.refresh, update=True)
        self.permits.set_limit(0 if left > 0 else self.limit)

    def stop_timer(self) -> None:
        if self._timer:
            self._timer.close()
            self._timer = None

    def take_name(self, name: str) -> None:
        self.name = name
        self._ceiling = ceiling_for(self._table.ceilings, name) if name else Ceiling()

    def delay_for(self, options: Options) -> float:
        """How long this task's permit stays held. The task's own limits count even if it has just left the host."""
        return max(self.delay, options.delay, self._crawl_delay(options) or 0.0)

    def _crawl_delay(self, options: Options) -> float | None:
        if options.no_robots or options.offline:
            return 0.0
        known = (delay for (_, agent), delay in self._crawl_delays.items() if agent == options.user_agent)
        return max(known, default=None)

    def learn_crawl_delay(self, origin: str, agent: str, delay: float) -> None:
        if self._crawl_delays.get((origin, agent)) != delay:
            if len(self._crawl_delays) >= _MAX_ORIGINS:
                del self._crawl_delays[min(self._crawl_delays, key=self._crawl_delays.__getitem__)]
            self._crawl_delays[origin, agent] = delay
            if (longest := max(self._crawl_delays.values())) != self._last_crawl_delay:
                self._last_crawl_delay = longest
                self._store()
            self.refresh()

    def begin_delay(self, seconds: float, *, edited: bool = False) -> None:
        self.delay_ends_at = monotonic() + seconds
        if seconds >= LONG_REST or edited:
            self._store(seconds)

    def rest(self, seconds: float, why: str, *, tell: bool = True) -> None:
        """No request goes to the host for this long, whatever happens to this process."""
        if (until := monotonic() + seconds) > self._rest_until:
            self._rest_until, self._rest_why = until, why
            for task in self.lanes if tell and seconds else ():
                self._table.outbox.tell(task, "rest", f"{self.name} rests for {show_duration(seconds)}: {why}")
        self._store()
        self.refresh()

    @property
    def is_resting(self) -> bool:
        return self._rest_until > monotonic()

    def answered(self) -> None:
        self.has_answered = True
        if self.health.pushback or self.health.failures or self.health.falters:
            was_stored = self.health.pushback or self.health.is_down
            self.health.answered()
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

    def faltered(self) -> None:
        if self.health.faltered():
            self.failed()

    def failed(self) -> None:
        if not self.is_resting and not self._give_up() and (rest := self.health.failed(self._table.host_down_after)):
            self.health.down_for += rest
            self.rest(rest, f"it has failed {max(self.health.failures, self.health.falters)} times in a row")

    def _give_up(self) -> bool:
        if self.health.down_for < self._table.host_down_after - 1e-6:
            return False
        self.health.down_for = 0.0
        for task, lane in self.lanes.items():
            self._given_up[lane.work.serial] = monotonic()
            self._table.outbox.tell(task, "rest", f"{self.name} is down, so its other URLs fail as host_down")
        return True

    def is_given_up(self, work_serial: int) -> bool:
        if work_serial not in self._given_up or monotonic() - self._given_up.pop(work_serial) > VERDICT_SECONDS:
            return False
        self._given_up[work_serial] = monotonic()
        return True

    def forgive(self) -> None:
        """Its failures were the network's."""
        if self.health.failures and not self.health.pushback:
            self.health = Health()
            self._given_up.clear()
            self._rest_until = 0.0
            self.rest(0.0, "")

    def recall(self, note: HostNote) -> None:
        self.health = Health(note.pushback, note.failures, note.down_for)
        self._last_crawl_delay = note.crawl_delay
        if note.rest:
            self._rest_until, self._rest_why = max(self._rest_until, monotonic() + note.rest), note.why

    def _store(self, delay: float = 0.0) -> None:
        now, health = monotonic(), self.health
        rest, why = max((self._rest_until - now, self._rest_why), (delay or self.delay_ends_at - now, "its delay"))
        note = HostNote(self.key, max(rest, 0.0), why, self._last_crawl_delay)
        note.pushback, note.failures, note.down_for = health.pushback, health.failures, health.down_for
        self._table.outbox.note(note)


class HostTable:
    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self.shards: dict[int, Takeover] = {}
        self.ceilings: dict[str, Ceiling] = {}
        self.host_down_after = 0.0
        self._active: dict[int, Host] = {}
        self._idle: OrderedDict[int, Host] = OrderedDict()

    def __iter__(self) -> Iterator[Host]:
        """The hosts that have work, or permits out."""
        return iter(list(self._active.values()))

    def resting_idle(self) -> list[Host]:
        return [host for host in self._idle.values() if host.is_resting]

    def owns(self, key: int) -> bool:
        return shard_of(key) in self.shards

    def activate(self, key: int) -> Host:
        host = self._active.get(key) or self._idle.pop(key, None) or Host(key, self)
        self._active[key] = host
        return host

    def retire_if_idle(self, host: Host) -> None:
        if not host.lanes and not host.permits.out and self._active.get(host.key) is host:
            host.stop_timer()
            self._idle[host.key] = self._active.pop(host.key)
            if len(self._idle) > MAX_IDLE_HOSTS:
                self._idle.popitem(last=False)

    def forgive_all(self) -> None:
        for host in (*self._active.values(), *self._idle.values()):
            host.forgive()

    def apply(self, plan: Plan) -> None:
        self.host_down_after = plan.host_down_after
        if (self.shards, self.ceilings) == (plan.shards, plan.ceilings):
            return
        self.shards = plan.shards
        new_ceilings, self.ceilings = plan.ceilings != self.ceilings, plan.ceilings
        for host in (*self._active.values(), *self._idle.values()):
            if not self.owns(host.key):
                host.is_recalled = False  # another owner will know better by the time that it is back
            if new_ceilings:
                host.take_name(host.name)
