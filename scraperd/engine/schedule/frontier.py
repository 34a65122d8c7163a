"""Keeps a bounded window of the store's pending URLs in memory, host by host, and asks for more as it drains."""

import heapq
from collections import deque
from collections.abc import Iterable
from itertools import count, groupby
from operator import attrgetter
from time import monotonic
from typing import Protocol

import msgspec
from gevent.event import Event

from scraperd.engine.hosts.health import LONGEST_BACKOFF
from scraperd.engine.hosts.host import Host, HostTable
from scraperd.engine.outbox import Outbox
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.work import Work
from scraperd.model.urls import SHARD_SHIFT, host_name, parse_listed
from scraperd.protocol.link import SCAN_HOSTS, SCAN_ROWS, Defer, Feed, HostNote, Job, Need, Place, Record, Supply, Want

MAX_LANES = 2048  # shared evenly by the working tasks
USUAL_LANES = 256  # a task opens more only while its threads lack work
MAX_JOBS = 12_000
MAX_BATCH = 256
LAP_SECONDS = 10.0  # nudges announce new rows, so a lap with no cause is only a safety net
SHELVE_SECONDS = 5.0  # in a crowded table, a host that is not ready within this makes way

_decode_jobs = msgspec.json.Decoder(list[Job]).decode


class Staff(Protocol):
    """What the frontier needs of the fetchers."""

    @property
    def has_room(self) -> bool: ...
    def assign(self, lane: Lane) -> None: ...
    def dismiss(self, lane: Lane) -> None: ...
    def end_waits(self, hosts: set[Host]) -> None: ...


class Frontier:
    def __init__(self, hosts: HostTable, outbox: Outbox, staff: Staff) -> None:
        self._hosts, self._outbox, self._staff = hosts, outbox, staff
        self._works: dict[int, Work] = {}  # the open ones
        self._lane_count = 0
        self._sleepers: list[tuple[float, int, Lane, Job]] = []
        self._order = count()
        self._wake = Event()
        # One Want is out at a time. These say what it asked.
        self._asked: dict[int, tuple[Work, dict[int, Lane], deque[tuple[int, int]] | None]] | None = None
        self._held_acks: list[Place] = []
        self._awaited: dict[Place, Lane] = {}

    # What the plan changes

    def open(self, work: Work) -> None:
        self._works[work.id] = work
        self.start_lap(work)
        self.nudge(work.id, [host.key for host in self._hosts if host.lanes])

    def close(self, work: Work) -> None:
        del self._works[work.id]
        work.unscanned = deque()
        for lane in list(work.lanes.values()):
            self._close(lane)

    def change_shards(self) -> None:
        for work in self._works.values():
            for lane in [lane for key, lane in work.lanes.items() if not self._hosts.owns(key)]:
                self._close(lane)
            self.start_lap(work)

    def start_lap(self, work: Work) -> None:
        runs = [[shard for _, shard in run] for _, run in groupby(enumerate(sorted(self._hosts.shards)), _offset)]
        work.unscanned = deque((run[0] << SHARD_SHIFT, ((run[-1] + 1) << SHARD_SHIFT) - 1) for run in runs)
        work.scan_at, work.passed_over = 0.0, False
        self._wake.set()

    def nudge(self, task: int, hosts: Iterable[int] | None) -> None:
        if not (work := self._works.get(task)):
            return
        if hosts is None:
            self._pass_over(work)
        for key in work.lanes.copy() if hosts is None else filter(self._hosts.owns, hosts):
            if lane := work.lanes.get(key) or (self._has_room(work) and self._open_lane(work, key)):
                lane.more = True
                self._review(lane)
            else:
                self._pass_over(work)

    # What fetchers call

    def take(self, lane: Lane) -> Job:
        job = lane.jobs.popleft()
        self._outbox.taken[Place(lane.work.id, job.host, job.ticket)] = 0
        lane.running += 1
        lane.next_in_line = None
        self._review(lane)
        return job

    def finish(self, lane: Lane, outcome: Record | Defer) -> None:
        lane.running -= 1
        # If the lane closed until its next rows came, its task's limits would stop binding the others meanwhile.
        if len(lane.host.lanes) > 1 and (isinstance(outcome, Defer) or outcome.links):
            self._awaited[outcome.place] = lane
            lane.awaited += 1
        self._review(lane)

    # What the manager calls

    def tick(self, now: float) -> None:
        while self._sleepers and self._sleepers[0][0] <= now:
            *_, lane, job = heapq.heappop(self._sleepers)
            lane.sleeping -= 1
            if not lane.closed:
                lane.jobs.append(job)
                self._review(lane)
        for work in self._works.values():
            if not work.unscanned and now >= work.scan_at:
                self.start_lap(work)
            if work.hungry or self._wants_scan(work):
                self._wake.set()

    def shelve_resting_hosts(self, now: float) -> None:
        """Their rests are in the store, so they can leave memory, and a later lap brings them back."""
        if self._is_crowded():
            shelved = {host for host in self._hosts if _is_far_off(host, now)}
            self._staff.end_waits(shelved)
            for lane in [lane for host in shelved for lane in host.lanes.values()]:
                self._pass_over(lane.work)
                self._close(lane)

    # Asking the store

    def ask_forever(self) -> None:
        while True:
            self._wake.wait()
            self._wake.clear()
            if self._asked is None:
                self._ask()

    def _ask(self) -> None:
        most = max(SCAN_ROWS, min(MAX_BATCH, MAX_JOBS // max(self._lane_count, 1)))
        needs, asked = [], {}
        for work in self._works.values():
            lanes = {lane.host.key: lane for lane in work.hungry}
            work.hungry.clear()
            for lane in lanes.values():
                lane.asked, lane.more, lane.batch = True, False, min(lane.batch * 4 if lane.taken else SCAN_ROWS, most)
            scan = work.unscanned[0] if self._wants_scan(work) else None
            asked[work.id] = work, lanes, work.unscanned if scan else None
            if lanes or scan:
                needs.append(Need(work.id, [(key, lane.taken, lane.batch) for key, lane in lanes.items()], scan))
        if needs:
            self._asked = asked
            self._outbox.send(Want(needs))

    def acknowledge(self, places: list[Place]) -> None:
        """A feed that is on its way may have been read before these were committed, so they count only after it."""
        self._held_acks += places
        if self._asked is None:
            self._outbox.acknowledge(self._held_acks)
            acks, self._held_acks = self._held_acks, []
            for place in acks if self._awaited else ():
                if lane := self._awaited.pop(place, None):
                    lane.awaited, lane.more = lane.awaited - 1, True
                    self._review(lane)

    def receive(self, feed: Feed) -> None:
        asked, self._asked = self._asked or {}, None
        notes = {note.host: note for note in feed.notes}
        for supply in sorted(feed.supplies, key=lambda supply: not supply.asked):
            work, lanes, lap = asked.get(supply.task, (None, {}, None))
            if work is not None and self._works.get(work.id) is work:
                self._receive_jobs(work, supply, lanes if supply.asked else {}, notes)
                if supply.asked and lap is work.unscanned:
                    self._advance(work, supply.scanned)
        for _, lanes, _ in asked.values():
            for lane in lanes.values():
                lane.asked = False
                lane.more |= not feed.supplies
                self._review(lane)
        self.acknowledge([])
        self._wake.set()

    def _receive_jobs(self, work: Work, supply: Supply, asked: dict[int, Lane], notes: dict[int, HostNote]) -> None:
        now = monotonic()
        for key, rows in groupby(_decode_jobs(supply.jobs), attrgetter("host")):
            lane = asked.get(key)
            if lane is None and (lane := work.lanes.get(key)):
                lane.more = True  # it knows better than a scan where it stands
            elif lane is None and self._hosts.owns(key):
                if key in notes and notes[key].rest > SHELVE_SECONDS and self._is_crowded():
                    self._pass_over(work)
                    work.scan_at = now + 0.05  # skipping costs no waiting, and so would take all the CPU
                    continue
                lane = self._open_lane(work, key)
                lane.more = False
                self._fill(lane, list(rows), notes.get(key), now)
            elif lane and not lane.closed:
                self._fill(lane, list(rows), notes.get(key), now)
            if lane:
                self._review(lane)

    def _fill(self, lane: Lane, jobs: list[Job], note: HostNote | None, now: float) -> None:
        host, is_first = lane.host, not lane.taken
        lane.taken = jobs[-1].ticket
        lane.more |= len(jobs) >= lane.batch
        if is_first:
            if not host.name and not lane.work.options.offline:
                url = parse_listed((jobs[0].progress and jobs[0].progress.url) or jobs[0].entry.url)
                host.take_name(host_name(url) if url else "")
            if note and not host.is_recalled:
                host.recall(note)
            host.is_recalled = True
            host.refresh()
        for job in jobs:
            if Place(lane.work.id, job.host, job.ticket) in self._outbox.taken:
                continue
            if job.due > 0:
                lane.sleeping += 1
                heapq.heappush(self._sleepers, (now + min(job.due, LONGEST_BACKOFF), next(self._order), lane, job))
            else:
                lane.jobs.append(job)

    def _advance(self, work: Work, scanned: list[int]) -> None:
        _, high = work.unscanned.popleft()
        if len(scanned) >= SCAN_HOSTS and scanned[-1] < high:
            work.unscanned.appendleft((scanned[-1] + 1, high))
        elif not work.unscanned:
            work.scan_at = monotonic() + (0.5 if work.passed_over else LAP_SECONDS)

    def _pass_over(self, work: Work) -> None:
        work.passed_over = True
        if not work.unscanned:
            work.scan_at = min(work.scan_at, monotonic() + 0.5)

    def _wants_scan(self, work: Work) -> bool:
        if not work.unscanned or monotonic() < work.scan_at or not self._has_room(work):
            return False
        return len(work.lanes) < USUAL_LANES or work.threads.waiting < 16 + work.threads.limit // 2

    def _has_room(self, work: Work) -> bool:
        lanes = len(work.lanes)
        return lanes < MAX_LANES // len(self._works) and (self._staff.has_room or work.threads.running + lanes < 16)

    def _is_crowded(self) -> bool:
        full = any(len(work.lanes) >= MAX_LANES // 2 // len(self._works) for work in self._works.values())
        return full or not self._staff.has_room

    # Lanes

    def _open_lane(self, work: Work, key: int) -> Lane:
        host = self._hosts.activate(key)
        lane = work.lanes[key] = host.lanes[work.id] = Lane(work, host)
        self._lane_count += 1
        return lane

    def _review(self, lane: Lane) -> None:
        """Does whatever the lane needs now: a fetcher, more rows, or closing."""
        if lane.closed:
            return
        if lane.jobs and not lane.next_in_line:
            self._staff.assign(lane)
        if lane.asked:
            return
        if lane.more:
            if len(lane.jobs) <= lane.batch // 2 and lane.sleeping < 2 * lane.batch:
                lane.work.hungry.add(lane)
                if len(lane.jobs) <= SCAN_ROWS:  # else it can wait for the tick, and share a Want with others
                    self._wake.set()
        elif not (lane.jobs or lane.running or lane.sleeping or lane.awaited):
            self._close(lane)
            if lane.work.unscanned and self._asked is None and self._wants_scan(lane.work):
                self._wake.set()

    def _close(self, lane: Lane) -> None:
        lane.closed = True
        lane.jobs.clear()
        lane.work.hungry.discard(lane)
        del lane.work.lanes[lane.host.key], lane.host.lanes[lane.work.id]
        self._lane_count -= 1
        self._staff.dismiss(lane)
        if lane.host.lanes:
            lane.host.refresh()
        self._hosts.retire_if_idle(lane.host)


def _offset(numbered: tuple[int, int]) -> int:
    """The same for all the members of a run of consecutive numbers."""
    return numbered[1] - numbered[0]


def _is_far_off(host: Host, now: float) -> bool:
    if any(lane.running for lane in host.lanes.values()):
        return False
    all_held = host.permits.out >= host.limit or not host.lanes
    return (host.is_resting and host.free_at > now + SHELVE_SECONDS) or (
        all_held and host.delay_ends_at > now + SHELVE_SECONDS
    )
