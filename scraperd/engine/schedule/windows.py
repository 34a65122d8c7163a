"""Each working task's lanes, and how many it may have."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic
from typing import Protocol

from scraperd.engine.hosts.host import Host
from scraperd.engine.hosts.register import HostRegister
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.lap import Lap
from scraperd.engine.schedule.work import Work
from scraperd.protocol.engine_messages import SCAN_HOSTS
from scraperd.protocol.views import HostLimit

MAX_LANES = 2048  # shared evenly by the working tasks
USUAL_LANES = 256  # a task opens more only while its threads lack work
LEAST_LANES = 2
SHELVE_SECONDS = 5.0  # in a crowded table, a host that is not ready within this makes way
_SAMPLED_LANES = 8
_BRISK_TASKS = 100  # with more, each one's laps come less often


class Staff(Protocol):
    """What the frontier needs of the fetchers."""

    @property
    def has_room(self) -> bool: ...
    @property
    def is_busy(self) -> bool: ...
    def assign(self, lane: Lane) -> None: ...
    def dismiss(self, lane: Lane) -> None: ...
    def end_waits(self, hosts: set[Host]) -> None: ...


@dataclass(slots=True, eq=False)
class Window:
    """One working task's part of the frontier."""

    work: Work
    lap: Lap
    lanes: dict[int, Lane] = field(default_factory=dict)  # by host, the oldest first
    hungry: set[Lane] = field(default_factory=set)
    loan: int = 0  # how many lanes it may have beyond its share
    borrowed: set[Lane] = field(default_factory=set)
    lent_at: float = 0.0

    @property
    def seeks_hosts(self) -> bool:
        if not self.lap.ranges or monotonic() < self.lap.due_at:
            return False
        threads = self.work.threads
        return len(self.lanes) < USUAL_LANES or threads.waiting < 16 + threads.limit // 2

    def find_who_slows(self) -> None:
        """Tells the task whose limit holds on most of the hosts where it has waited longest, if not its own."""
        hosts = [lane.host for lane in islice(self.lanes.values(), _SAMPLED_LANES)]
        parties = [host.pace.stricter_than(self.work.brief.claim) for host in hosts]
        party = Counter(parties).most_common(1)[0][0] if any(parties) else None
        self.work.slowed_by = HostLimit(host=hosts[parties.index(party)].name, set_by=party) if party else None


class Windows(dict[int, Window]):
    """By task."""

    def __init__(self, hosts: HostRegister, staff: Staff) -> None:
        self._hosts, self._staff = hosts, staff
        self.lane_count = 0

    def new_lap(self, task: int) -> Lap:
        shards = self._hosts.shards
        # Tasks with few lanes each start at different places, or all would stand in line for the same few hosts.
        start = task * 89 % len(shards) if shards and self._share < SCAN_HOSTS else 0
        return Lap(shards[start:] + shards[:start], slowness=max(1.0, len(self) / _BRISK_TASKS))

    @property
    def _share(self) -> int:
        return max(LEAST_LANES, MAX_LANES // max(len(self), 1))

    def room(self, window: Window) -> int:
        """How many more lanes it may open."""
        loan = window.loan if self._staff.has_room else min(window.loan, LEAST_LANES)
        return self._own_room(window) + max(0, loan - len(window.borrowed))

    def _own_room(self, window: Window) -> int:
        own = len(window.lanes) - len(window.borrowed)
        has_few = window.work.threads.running + own < 16
        return max(0, self._share - own) if has_few or self._staff.has_room else 0

    def wants_scan(self, window: Window) -> bool:
        return window.seeks_hosts and self.room(window) > 0

    def add_lane(self, lane: Lane) -> None:
        window = self[lane.work.id]
        if len(window.borrowed) < window.loan and not self._own_room(window):
            window.borrowed.add(lane)
        window.lanes[lane.host.key] = lane
        self.lane_count += 1

    def remove_lane(self, lane: Lane) -> None:
        window = self[lane.work.id]
        del window.lanes[lane.host.key]
        window.hungry.discard(lane)
        window.borrowed.discard(lane)
        self.lane_count -= 1

    @property
    def is_crowded(self) -> bool:
        half = self._share // 2
        return any(len(window.lanes) >= half for window in self.values()) or not self._staff.has_room

    def lanes_of(self, host: Host) -> list[Lane]:
        return [self[task].lanes[host.key] for task in host.tasks]

    def far_off_hosts(self, now: float) -> set[Host]:
        """Those that should make way for others."""
        if not self.is_crowded:
            return set()
        return {host for host in self._hosts if _is_far_off(host, self.lanes_of(host), now)}

    def surplus_lanes(self) -> Iterator[Lane]:
        """Those that tasks opened while they were fewer, once they overfill the table."""
        for window in self.values() if self.lane_count > MAX_LANES * 3 // 2 else ():
            own = [lane for lane in window.lanes.values() if lane not in window.borrowed]
            for lane in own[self._share :]:
                if not lane.running and not lane.host.claims.is_decisive(window.work.id):
                    yield lane


def _is_far_off(host: Host, lanes: list[Lane], now: float) -> bool:
    if any(lane.running for lane in lanes):
        return False
    all_held = host.permits.out >= host.pace.permits or not lanes
    return (host.is_resting and host.free_at > now + SHELVE_SECONDS) or (
        all_held and host.delay_ends_at > now + SHELVE_SECONDS
    )
