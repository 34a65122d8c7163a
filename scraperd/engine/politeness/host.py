"""The state of each host that all tasks share: its permits, its delay, its cool-downs and its health.

A cool-down is a time in which a host gets no request at all. Messages to users call it a rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import gevent

from scraperd.engine.outbox import Outbox
from scraperd.engine.politeness.health import HostHealth
from scraperd.engine.politeness.limits import Constraint, HostLimits, Permits, TaskLimits, TaskLimitsIndex, strictest
from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.text import format_duration
from scraperd.model.urls import shard_of
from scraperd.protocol.engine_messages import DELAY_REASON, MIN_STORED_DELAY, Plan, SavedHostState, Takeover
from scraperd.system.lru_cache import LruCache
from scraperd.web.refusals import Wait

GIVEN_UP_SECONDS = 60.0  # a host that a task gave up on gets a new chance once the task has left it alone this long
MAX_IDLE_HOSTS = 1024
_MAX_CRAWL_DELAYS = 64


@dataclass(slots=True)
class HostPolicy:
    """The parts of the supervisor's plan that concern hosts. All of an engine's hosts share one instance."""

    shards: dict[int, Takeover] = field(default_factory=dict)
    ceilings: dict[str, Ceiling] = field(default_factory=dict)
    host_down_after: float = 0.0


class Host:
    """The politeness state of one host name. It adjusts the host's permits to the limits and cool-downs in force."""

    def __init__(self, key: int, policy: HostPolicy, outbox: Outbox, on_idle: Callable[["Host"], None]) -> None:
        self.key = key
        self.name = ""  # it is known once the first URL has come from the store
        self.permits = Permits()
        self.task_ids: set[int] = set()  # the tasks that have a queue for this host
        self.task_limits = TaskLimitsIndex()  # of the tasks that are known to have URLs here
        self.health = HostHealth()
        self.limits = HostLimits()  # these apply whenever the host is not cooling down
        self.available_at = 0.0  # when the cool-down ends, or the delay that the shard's last owner left
        self.unavailable_reason = ""
        self.delay_ends_at = 0.0  # when the most recently started delay ends
        self.has_responded = False
        self.last_failures: dict[int, str] = {}  # by route key, the detail of a failure since the last response
        self.is_restored = False  # whether the state that the store has of this host has been read
        self._policy, self._outbox, self._on_idle = policy, outbox, on_idle
        self._is_suspended = False
        self._ceiling = Ceiling()
        self._cool_down_until, self._cool_down_reason = 0.0, ""
        self._crawl_delays: dict[tuple[str, int], float] = {}  # by origin, and the cache key of its robots.txt
        self._last_crawl_delay = 0.0
        self._failed_routes: set[int] = set()  # the route keys that have failed since the last response
        self._given_up: dict[int, float] = {}  # by the serial of each task that gave up: when it last skipped a URL
        self._throttled_at = 0.0
        self._timer: Any = None

    # Tasks

    def set_name(self, name: str) -> None:
        """Sets the host's name, and looks up the limits that the config has for that name."""
        self.name = name
        self._ceiling = ceiling_for(self._policy.ceilings, name) if name else Ceiling()

    def apply_task_limits(self, task_id: int, limits: TaskLimits) -> None:
        """Makes a task's limits apply to all requests to this host.

        If the task reaches the host by a route that has not failed yet, such as another proxy, the host's failures are
        cleared.
        """
        self.task_limits.add(task_id, limits)
        if self._failed_routes and limits.route_key not in self._failed_routes:
            self.clear_failures()
        self.update_limits()

    def remove_task(self, task_id: int) -> None:
        self.task_ids.discard(task_id)
        self.task_limits.remove(task_id)
        if self.task_limits.by_task:
            self.update_limits()
        self.retire_if_idle()

    def retire_if_idle(self) -> None:
        """Moves the host to the registry's idle hosts, if no task has a queue for it and no permit is held."""
        if not self.task_ids and not self.permits.held:
            self._stop_timer()
            self._on_idle(self)

    # Limits

    def suspend(self) -> None:
        """Stops giving out permits until it is known whether a stricter task has URLs here.

        The host's delay cannot get shorter while it is suspended.
        """
        self._is_suspended = True
        self.permits.set_limit(0)

    def resume(self) -> None:
        self._is_suspended = False
        self.update_limits()

    def update_limits(self) -> None:
        """Recomputes the limits as the strictest of the config's, the host's own and the tasks', and applies them.

        If the host is not available yet, it gets no permits, and a timer calls this again when it is.
        """
        imposed = [Constraint(self._ceiling.per_host, self._ceiling.delay, "the config"), *self._own_constraints()]
        limits = strictest([*imposed, *self.task_limits.constraints()])
        if not self._is_suspended or limits.delay >= self.limits.delay:
            self.limits = limits
        self.available_at, self.unavailable_reason = self._cool_down_until, self._cool_down_reason
        if (takeover := self._policy.shards.get(shard_of(self.key))) and self.name:
            # Short delays are not stored, so assume that the shard's last owner used this host until its very end.
            owed = max(min(self.limits.delay, takeover.longest), *(constraint.delay for constraint in imposed))
            if (clear_at := max(takeover.ended + owed, takeover.quiet_at)) > self.available_at:
                self.available_at, self.unavailable_reason = clear_at, "the delay from before a restart or handover"
        self._stop_timer()
        left = self.available_at - monotonic()
        if left > 0 and self.task_ids:
            self._timer = gevent.get_hub().loop.timer(left)
            self._timer.start(self.update_limits, update=True)
        self.permits.set_limit(0 if left > 0 or self._is_suspended else self.limits.permits)

    def _own_constraints(self) -> Iterator[Constraint]:
        """Yields the limits that follow from the host's robots.txt and from its health."""
        known: dict[int, float] = {}
        for (_, key), delay in self._crawl_delays.items():
            known[key] = max(delay, known.get(key, 0.0))
        if delay := self.task_limits.crawl_delay(known):
            yield Constraint(1, delay, "Crawl-delay")
        if self.task_limits.any_lacks_robots(known):
            delay = self._last_crawl_delay
            yield Constraint(1, delay, "Crawl-delay" if delay else "robots.txt, until it is read")
        if self.health.min_delay:
            yield Constraint(1, self.health.min_delay, "the host, which pushes back")
        if self.health.is_down:
            yield Constraint(1, 0.0, "the host, which is down")

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.close()
            self._timer = None

    def delay_for(self, limits: TaskLimits) -> float:
        """Returns how long a task holds its permit after a fetch.

        The task's own delay applies even if the task has just been removed from the host.
        """
        crawl_delays = (delay for (_, key), delay in self._crawl_delays.items() if key in limits.robots_keys)
        return max(self.limits.delay, limits.delay, *crawl_delays)

    def learn_crawl_delay(self, origin: str, key: int, delay: float) -> None:
        """Records the Crawl-delay, or 0, of a robots.txt that is cached under `key`, and updates the limits."""
        if self._crawl_delays.get((origin, key)) != delay:
            if len(self._crawl_delays) >= _MAX_CRAWL_DELAYS:
                del self._crawl_delays[min(self._crawl_delays, key=self._crawl_delays.__getitem__)]
            self._crawl_delays[origin, key] = delay
            if (longest := max(self._crawl_delays.values())) != self._last_crawl_delay:
                self._last_crawl_delay = longest
                self._save()
            self.update_limits()

    def begin_delay(self, seconds: float, *, edited: bool = False) -> None:
        """Records that a permit is held for a delay. A long or edited delay is stored, so that it outlasts a crash."""
        self.delay_ends_at = monotonic() + seconds
        if seconds >= MIN_STORED_DELAY or edited:
            self._save(seconds)

    # Cool-downs and health

    def cool_down(self, seconds: float, reason: str, *, log: bool = True) -> None:
        """Keeps all requests from the host for at least this long. The cool-down is stored, so it outlasts a crash."""
        if (until := monotonic() + seconds) > self._cool_down_until:
            self._cool_down_until, self._cool_down_reason = until, reason
            for task_id in self.task_ids if log and seconds else ():
                self._outbox.log_event(task_id, "rest", f"{self.name} rests for {format_duration(seconds)}: {reason}")
        self._save()
        self.update_limits()

    @property
    def is_cooling_down(self) -> bool:
        return self._cool_down_until > monotonic()

    def record_success(self) -> None:
        """Records a normal response, which clears the host's failures and lowers its throttling by one step."""
        self.has_responded = True
        if self.health.throttle_level or self.health.failures or self.health.soft_failures or self._failed_routes:
            was_saved = self.health.throttle_level or self.health.is_down
            self.health.record_success()
            self._failed_routes.clear()
            self._given_up.clear()
            if was_saved:
                self._save()
                self.update_limits()

    def record_throttling(self, status: int, wait: Wait | None, sent_at: float) -> None:
        """Starts a cool-down because the host asked us to slow down.

        If several requests were in flight together, only the first such response raises the throttle level.
        """
        reason = f"it answered {status}" + (f" with {wait.source}" if wait else "")
        seconds = wait.seconds if wait else None
        if self.is_cooling_down or sent_at < self._throttled_at:
            self.cool_down(seconds or 0.0, reason)
        else:
            self._throttled_at = monotonic()
            self.cool_down(0.0 if self._give_up_if_due() else self.health.record_throttling(seconds), reason)

    def record_soft_failure(self, route_key: int) -> None:
        """Records that the host accepted the connection, and then hung up or said that its server is unavailable."""
        self._failed_routes.add(route_key)
        if self.health.record_soft_failure():
            self.record_failure(route_key)

    def record_failure(self, route_key: int) -> None:
        """Records a failure to reach the host, and starts a cool-down if the host is down.

        The failure counts only once every task's route has failed, because one task's dead proxy or short timeout is
        not the host's fault.
        """
        self._failed_routes.add(route_key)
        all_limits = self.task_limits.by_task.values()
        if self.is_cooling_down or any(limits.route_key not in self._failed_routes for limits in all_limits):
            return
        if not self._give_up_if_due() and (seconds := self.health.record_failure(self._policy.host_down_after)):
            self.health.down_for += seconds
            count = max(self.health.failures, self.health.soft_failures)
            self.cool_down(seconds, f"it has failed {count} times in a row")

    def _give_up_if_due(self) -> bool:
        """Marks the host as given up for all its tasks, if it has been down for `host_down_after`.

        Returns whether it did so.
        """
        if self.health.down_for < self._policy.host_down_after - 1e-6:
            return False
        self.health.down_for = 0.0
        for task_id, limits in self.task_limits.by_task.items():
            self._given_up[limits.serial] = monotonic()
            self._outbox.log_event(task_id, "rest", f"{self.name} is down, so its other URLs fail as host_down")
        return True

    def is_given_up(self, limits: TaskLimits) -> bool:
        """Returns whether the task has given up on this host, so that its URLs here fail without a request.

        Each call that returns True extends that state by `GIVEN_UP_SECONDS`.
        """
        if limits.serial not in self._given_up or monotonic() - self._given_up.pop(limits.serial) > GIVEN_UP_SECONDS:
            return False
        self._given_up[limits.serial] = monotonic()
        return True

    def clear_failures(self) -> None:
        """Forgets failures that may have been our network's, or those of another task's route. Throttling is kept."""
        if self.health.failures and not self.health.throttle_level:
            if self._cool_down_reason != DELAY_REASON:
                self._cool_down_until = 0.0
            self.health = HostHealth()
            self._given_up.clear()
            self.cool_down(0.0, "")  # this saves the state and updates the limits

    # State that outlasts this process

    def restore(self, saved: SavedHostState) -> None:
        """Takes over the health, Crawl-delay and cool-down that this or another engine has stored."""
        self.health = HostHealth(saved.throttle_level, saved.failures, saved.down_for)
        self._last_crawl_delay, self._failed_routes = saved.crawl_delay, set(saved.failed_routes)
        if saved.cool_down:
            self._cool_down_until = max(self._cool_down_until, monotonic() + saved.cool_down)
            self._cool_down_reason = saved.cool_down_reason

    def _save(self, delay: float = 0.0) -> None:
        """Has the supervisor store the host's state. A delay that ends after the cool-down is stored in its place."""
        now, health = monotonic(), self.health
        cool_down = self._cool_down_until - now, self._cool_down_reason
        seconds, reason = max(cool_down, (delay or self.delay_ends_at - now, DELAY_REASON))
        saved = SavedHostState(self.key, max(seconds, 0.0), reason, self._last_crawl_delay)
        saved.throttle_level, saved.failures, saved.down_for = health.throttle_level, health.failures, health.down_for
        saved.failed_routes = list(self._failed_routes)
        self._outbox.save_host_state(saved)


class HostRegistry:
    """The hosts that an engine has in memory: the active ones, with a queue or a held permit, and recent idle ones."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._policy = HostPolicy()
        self._active: dict[int, Host] = {}
        self._idle: LruCache[Host] = LruCache(MAX_IDLE_HOSTS)

    def __iter__(self) -> Iterator[Host]:
        """Iterates over a copy of the active hosts, so that the caller may retire some."""
        return iter(list(self._active.values()))

    @property
    def shards(self) -> list[int]:
        return sorted(self._policy.shards)

    def owns(self, key: int) -> bool:
        """Returns whether the host with this key is in one of this engine's shards."""
        return shard_of(key) in self._policy.shards

    def active(self, key: int) -> Host | None:
        return self._active.get(key)

    def idle_and_cooling_down(self) -> list[Host]:
        return [host for host in self._idle.values() if host.is_cooling_down]

    def add_task(self, key: int, task_id: int) -> Host:
        """Finds or creates the host with this key, and keeps it active until the task is removed from it."""
        host = self._active.get(key) or self._idle.pop(key) or Host(key, self._policy, self._outbox, self._retire)
        self._active[key] = host
        host.task_ids.add(task_id)
        return host

    def _retire(self, host: Host) -> None:
        if self._active.get(host.key) is host:
            self._idle.put(host.key, self._active.pop(host.key))

    def clear_failures(self) -> None:
        """Forgets every host's failures, when they turn out to be due to an outage of our own network."""
        for host in (*self._active.values(), *self._idle.values()):
            host.clear_failures()

    def apply_plan(self, plan: Plan) -> bool:
        """Takes over a plan's shards and per-host config, and returns whether any host's limits may have changed."""
        policy = self._policy
        policy.host_down_after = plan.host_down_after
        if (policy.shards, policy.ceilings) == (plan.shards, plan.ceilings):
            return False
        has_new_ceilings = plan.ceilings != policy.ceilings
        policy.shards, policy.ceilings = plan.shards, plan.ceilings
        for host in (*self._active.values(), *self._idle.values()):
            if not self.owns(host.key):
                host.is_restored = False  # if the host comes back, its other owner will have stored a newer state
            if has_new_ceilings:
                host.set_name(host.name)
        for host in self:
            host.update_limits()
        return True
