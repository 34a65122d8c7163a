"""Keeps a bounded window of the store's pending URLs in memory, host by host, and asks for more as it drains."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count, groupby, islice
from operator import attrgetter
from time import monotonic
from typing import NamedTuple, Protocol

import msgspec
from gevent.event import Event

from scraperd.engine.hosts.health import LONGEST_BACKOFF
from scraperd.engine.hosts.host import Host
from scraperd.engine.hosts.register import HostRegister
from scraperd.engine.outbox import Outbox
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.lap import Lap
from scraperd.engine.schedule.work import Work
from scraperd.model.urls import host_name, parse_listed
from scraperd.protocol.link import SCAN_ROWS, Feed, HostNote, Job, Need, Place, Supply, Want
from scraperd.protocol.views import HostLimit

MAX_LANES = 2048  # shared evenly by the working tasks
USUAL_LANES = 256  # a task opens more only while its threads lack work
MAX_JOBS = 12_000
MAX_BATCH = 256
SHELVE_SECONDS = 5.0  # in a crowded table, a host that is not ready within this makes way
_SAMPLED_LANES = 8

_decode_jobs = msgspec.json.Decoder(list[Job]).decode


class Staff(Protocol):
    """What the frontier needs of the fetchers."""

    @property
    def has_room(self) -> bool: ...
    def assign(self, lane: Lane) -> None: ...
    def dismiss(self, lane: Lane) -> None: ...
    def end_waits(self, hosts: set[Host]) -> None: ...


@dataclass(slots=True, eq=False)
class _Window:
    """One working task's part of the frontier."""

    work: Work
    lap: Lap
    lanes: dict[int, Lane] = field(default_factory=dict)  # by host, the oldest first
    hungry: set[Lane] = field(default_factory=set)


class _Asked(NamedTuple):
    window: _Window
    lanes: dict[int, Lane]
    lap: Lap | None  # if it asked for a scan


class Frontier:
    def __init__(self, hosts: HostRegister, outbox: Outbox, staff: Staff) -> None:
        self._hosts, self._outbox, self._staff = hosts, outbox, staff
        self._windows: dict[int, _Window] = {}
        self._lane_count = 0
        self._sleepers: list[tuple[float, int, Lane, Job]] = []
        self._order = count()
        self._wake = Event()
        self._asked: dict[int, _Asked] | None = None  # one Want is out at a time
        self._held_acks: list[Place] = []

    # What the supervisor changes

    def open(self, work: Work) -> None:
        self._windows[work.id] = _Window(work, Lap(self._hosts.shards))
        self.nudge(work.id, [host.key for host in self._hosts if host.tasks])
        self._wake.set()

    def close(self, work: Work) -> None:
        for lane in list(self._windows[work.id].lanes.values()):
            self._close(lane)
        del self._windows[work.id]

    def renew_claims(self, work: Work) -> None:
        """The task has been edited."""
        for lane in self._windows[work.id].lanes.values() if work.id in self._windows else ():
            if lane.taken:
                lane.host.claim(work.id, work.brief.claim)

    def change_shards(self) -> None:
        for window in self._windows.values():
            for lane in [lane for key, lane in window.lanes.items() if not self._hosts.owns(key)]:
                self._close(lane)
            window.lap = Lap(self._hosts.shards)
        self._wake.set()

    def nudge(self, task: int, hosts: Iterable[int] | None) -> None:
        """The task has new rows on these hosts, or with None on any."""
        if not (window := self._windows.get(task)):
            return
        if hosts is None:
            window.lap.pass_over(monotonic())
        for key in window.lanes.copy() if hosts is None else filter(self._hosts.owns, hosts):
            if lane := window.lanes.get(key) or (self._has_room(window) and self._open_lane(window, key)):
                lane.life.on("hint")
                self._review(lane)
            else:
                window.lap.pass_over(monotonic())

    def acknowledge(self, places: list[Place]) -> None:
        """A feed that is on its way may have been read before these were committed, so they count only after it."""
        self._held_acks += places
        if self._asked is not None:
            return
        acks, self._held_acks = self._held_acks, []
        self._outbox.acknowledge(acks)
        for place in acks:
            window = self._windows.get(place.task)
            if window and (lane := window.lanes.get(place.host)) and place.ticket in lane.awaited:
                lane.awaited.remove(place.ticket)
                lane.life.on("hint")
                self._review(lane)

    # What the manager calls

    def tick(self, now: float) -> None:
        while self._sleepers and self._sleepers[0][0] <= now:
            *_, lane, job = heapq.heappop(self._sleepers)
            lane.sleeping -= 1
            if not lane.is_closed:
                lane.jobs.append(job)
                self._review(lane)
        for window in self._windows.values():
            if not window.lap.ranges and now >= window.lap.due_at:
                window.lap = Lap(self._hosts.shards)
            if window.hungry or self._wants_scan(window):
                self._wake.set()

    def shelve_resting_hosts(self, now: float) -> None:
        """Their rests are in the store, so they can leave memory, and a later lap brings them back."""
        if self._is_crowded():
            shelved = {host for host in self._hosts if _is_far_off(host, self._lanes_of(host), now)}
            self._staff.end_waits(shelved)
            for lane in [lane for host in shelved for lane in self._lanes_of(host)]:
                self._windows[lane.work.id].lap.pass_over(now)
                self._close(lane)

    def find_who_slows(self) -> None:
        """Tells each task whose limit holds on most of the hosts where it has waited longest, if not its own."""
        for window in self._windows.values():
            hosts = [lane.host for lane in islice(window.lanes.values(), _SAMPLED_LANES)]
            parties = [host.pace.stricter_than(window.work.brief.claim) for host in hosts]
            party = Counter(parties).most_common(1)[0][0] if parties else None
            window.work.slowed_by = HostLimit(host=hosts[parties.index(party)].name, set_by=party) if party else None

    # Asking the store

    def ask_forever(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            self.ask()

    def ask(self) -> None:
        if self._asked is not None:
            return
        most = max(SCAN_ROWS, min(MAX_BATCH, MAX_JOBS // max(self._lane_count, 1)))
        needs, asked = [], {}
        for task, window in self._windows.items():
            lanes = {lane.host.key: lane for lane in window.hungry}
            window.hungry.clear()
            for lane in lanes.values():
                lane.life.on("ask")
                lane.batch = min(lane.batch * 4 if lane.taken else SCAN_ROWS, most)
            scan = window.lap.ranges[0] if self._wants_scan(window) else None
            asked[task] = _Asked(window, lanes, window.lap if scan else None)
            if lanes or scan:
                needs.append(Need(task, [(key, lane.taken, lane.batch) for key, lane in lanes.items()], scan))
        if needs:
            self._asked = asked
            self._outbox.send(Want(needs))

    def receive(self, feed: Feed) -> None:
        asked, self._asked = self._asked or {}, None
        notes = {note.host: note for note in feed.notes}
        for supply in sorted(feed.supplies, key=lambda supply: not supply.asked):
            if (want := asked.get(supply.task)) and self._windows.get(supply.task) is want.window:
                self._receive_jobs(want.window, supply, want.lanes if supply.asked else {}, notes)
                if supply.asked and want.lap is want.window.lap:
                    want.window.lap.advance(supply.scanned, monotonic())
        for lane in [lane for want in asked.values() for lane in want.lanes.values()]:
            lane.life.on("answer")
            if not feed.supplies:  # the store could not be read
                lane.life.on("hint")
            self._review(lane)
        self.acknowledge([])
        self._wake.set()

    def _receive_jobs(
        self, window: _Window, supply: Supply, asked: dict[int, Lane], notes: dict[int, HostNote]
    ) -> None:
        now = monotonic()
        for key, rows in groupby(_decode_jobs(supply.jobs), attrgetter("host")):
            note = notes.get(key)
            if lane := asked.get(key):
                self._fill(lane, list(rows), note, now)
            elif lane := window.lanes.get(key):
                lane.life.on("hint")  # it knows better than a scan where it stands
            elif note and note.rest > SHELVE_SECONDS and self._is_crowded():
                window.lap.pass_over(now)
                window.lap.due_at = now + 0.05  # skipping costs no waiting, and so would take all the CPU
            elif self._hosts.owns(key):
                self._fill(lane := self._open_lane(window, key), list(rows), note, now)
            if lane:
                self._review(lane)

    def _fill(self, lane: Lane, jobs: list[Job], note: HostNote | None, now: float) -> None:
        if lane.is_closed:
            return
        if not lane.taken:
            _introduce(lane, jobs[0], note)
        lane.taken = jobs[-1].ticket
        if len(jobs) >= lane.batch:
            lane.life.on("hint")
        for job in jobs:
            if self._outbox.is_in_flight(Place(lane.work.id, job.host, job.ticket)):
                continue
            if job.due > 0:
                lane.sleeping += 1
                heapq.heappush(self._sleepers, (now + min(job.due, LONGEST_BACKOFF), next(self._order), lane, job))
            else:
                lane.jobs.append(job)

    def _wants_scan(self, window: _Window) -> bool:
        if not window.lap.ranges or monotonic() < window.lap.due_at or not self._has_room(window):
            return False
        threads = window.work.threads
        return len(window.lanes) < USUAL_LANES or threads.waiting < 16 + threads.limit // 2

    def _has_room(self, window: _Window) -> bool:
        lanes = len(window.lanes)
        has_few = window.work.threads.running + lanes < 16
        return lanes < MAX_LANES // len(self._windows) and (self._staff.has_room or has_few)

    def _is_crowded(self) -> bool:
        full = any(len(window.lanes) >= MAX_LANES // 2 // len(self._windows) for window in self._windows.values())
        return full or not self._staff.has_room

    # Lanes

    def _lanes_of(self, host: Host) -> list[Lane]:
        return [self._windows[task].lanes[host.key] for task in host.tasks]

    def _open_lane(self, window: _Window, key: int) -> Lane:
        lane = window.lanes[key] = Lane(window.work, self._hosts.enter(key, window.work.id), self._review)
        self._lane_count += 1
        return lane

    def _review(self, lane: Lane) -> None:
        """Does whatever the lane needs now: a fetcher, more rows, or closing."""
        if lane.jobs:
            self._staff.assign(lane)
        if lane.is_hungry:
            self._windows[lane.work.id].hungry.add(lane)
            if len(lane.jobs) <= SCAN_ROWS:  # else it can wait for the tick, and share a Want with others
                self._wake.set()
        elif lane.is_spent:
            self._close(lane)
            if self._asked is None and self._wants_scan(self._windows[lane.work.id]):
                self._wake.set()

    def _close(self, lane: Lane) -> None:
        window = self._windows[lane.work.id]
        lane.life.on("close")
        lane.jobs.clear()
        window.hungry.discard(lane)
        del window.lanes[lane.host.key]
        self._lane_count -= 1
        self._staff.dismiss(lane)
        lane.host.leave(lane.work.id)


def _introduce(lane: Lane, first: Job, note: HostNote | None) -> None:
    """A lane's first rows tell its host's name, bring what is stored of the host, and make the task's limits bind."""
    host, brief = lane.host, lane.work.brief
    if not host.name and not brief.options.offline:
        url = parse_listed((first.progress and first.progress.url) or first.entry.url)
        host.take_name(host_name(url) if url else "")
    if note and not host.is_recalled:
        host.recall(note)
    host.is_recalled = True
    host.claim(lane.work.id, brief.claim)


def _is_far_off(host: Host, lanes: list[Lane], now: float) -> bool:
    if any(lane.running for lane in lanes):
        return False
    all_held = host.permits.out >= host.pace.permits or not lanes
    return (host.is_resting and host.free_at > now + SHELVE_SECONDS) or (
        all_held and host.delay_ends_at > now + SHELVE_SECONDS
    )
