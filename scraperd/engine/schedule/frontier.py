"""Keeps a bounded window of the store's pending URLs in memory, host by host, and asks for more as it drains."""

import heapq
from collections.abc import Iterable
from itertools import chain, count, groupby
from operator import attrgetter
from time import monotonic

import msgspec

from scraperd.engine.hosts.health import LONGEST_BACKOFF
from scraperd.engine.hosts.register import HostRegister
from scraperd.engine.outbox import Outbox
from scraperd.engine.schedule.asking import Asker
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.loans import lend
from scraperd.engine.schedule.rivals import Rivals
from scraperd.engine.schedule.windows import SHELVE_SECONDS, Staff, Window, Windows
from scraperd.engine.schedule.work import Work
from scraperd.protocol.engine_messages import SCAN_ROWS, PendingKey, PendingUrl, SavedHostState, TaskUrls, UrlBatch

_decode_jobs = msgspec.json.Decoder(list[PendingUrl]).decode


class Frontier:
    def __init__(self, hosts: HostRegister, outbox: Outbox, staff: Staff) -> None:
        self._hosts, self._outbox, self._staff = hosts, outbox, staff
        self._windows, self._rivals = Windows(hosts, staff), Rivals(hosts)
        self.asker = Asker(self._windows, self._rivals, outbox)
        self._sleepers: list[tuple[float, int, Lane, PendingUrl]] = []
        self._order = count()
        self._held_acks: list[PendingKey] = []

    # What the supervisor changes

    def open(self, work: Work) -> None:
        self._windows[work.id] = Window(work, self._windows.new_lap(work.id))
        self._rivals.enter(work.id, work.brief.claim.strictness)
        self.asker.want(work.id)

    def close(self, work: Work) -> None:
        self._rivals.leave(work.id)
        for lane in list(self._windows[work.id].lanes.values()):
            self._close(lane)
        del self._windows[work.id]

    def renew_claims(self, work: Work) -> None:
        """The task has been edited."""
        if window := self._windows.get(work.id):
            self._rivals.enter(work.id, work.brief.claim.strictness)
            for lane in window.lanes.values():
                if work.id in lane.host.claims.by_task:
                    lane.host.claim(work.id, work.brief.claim)
                    self._rivals.suspect(lane.host)
            self.asker.want(work.id)

    def change_shards(self) -> None:
        for task, window in self._windows.items():
            for lane in [lane for key, lane in window.lanes.items() if not self._hosts.owns(key)]:
                self._close(lane)
            window.lap = self._windows.new_lap(task)
            self.asker.want(task)

    def nudge(self, task: int, hosts: Iterable[int] | None) -> None:
        """The task has new rows on these hosts, or with None on any."""
        if not (window := self._windows.get(task)):
            return
        if hosts is None:
            window.lap.pass_over(monotonic())
            self._rivals.suspect_everywhere(task)
        for key in window.lanes.copy() if hosts is None else filter(self._hosts.owns, hosts):
            if lane := window.lanes.get(key) or (self._windows.room(window) and self._open_lane(window, key)):
                lane.life.on("hint")
                self._review(lane)
            else:
                window.lap.pass_over(monotonic())
                if host := self._hosts.active(key):
                    self._rivals.suspect(host, window.work.brief.claim.strictness)
        self.asker.mind_rivals()

    def acknowledge(self, places: list[PendingKey]) -> None:
        """A feed that is on its way may have been read before these were committed, so they count only after it."""
        self._held_acks += places
        if self.asker.awaits_answer:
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
        for task, window in self._windows.items():
            if not window.lap.ranges and now >= window.lap.due_at:
                window.lap = self._windows.new_lap(task)
            if window.hungry or self._windows.wants_scan(window):
                self.asker.want(task)

    def make_room(self, now: float) -> None:
        """Rests are in the store, so resting hosts can leave memory. A later lap brings back what is closed here."""
        if shelved := self._windows.far_off_hosts(now):
            self._staff.end_waits(shelved)
        loans = lend(self._windows, now, is_busy=self._staff.is_busy)
        for lane in chain(*map(self._windows.lanes_of, shelved), self._windows.surplus_lanes(), loans):
            self._windows[lane.work.id].lap.pass_over(now)
            self._close(lane)
        self._sleepers = [sleeper for sleeper in self._sleepers if not sleeper[2].is_closed]
        heapq.heapify(self._sleepers)

    def find_who_slows(self) -> None:
        for window in self._windows.values():
            window.find_who_slows()

    # What the store answers

    def receive(self, feed: UrlBatch) -> None:
        asked = self.asker.take_answered()
        notes = {note.host: note for note in feed.notes}
        for supply in feed.supplies:
            if (want := asked.get(supply.task)) and self._windows.get(supply.task) is want.window:
                self._receive_jobs(want.window, supply, want.lanes, notes)
                if want.lap is want.window.lap:
                    want.window.lap.advance(supply.scanned, want.hosts, monotonic())
        for want in asked.values():
            for lane in want.lanes.values():
                lane.life.on("answer")
                if not feed.is_read:
                    lane.life.on("hint")
                self._review(lane)
        for task, key in feed.rivals:
            self._bring_in(task, key)
        self._rivals.settle(is_answered=feed.is_read)
        self.acknowledge([])

    def _receive_jobs(
        self, window: Window, supply: TaskUrls, asked: dict[int, Lane], notes: dict[int, SavedHostState]
    ) -> None:
        now = monotonic()
        for key, rows in groupby(_decode_jobs(supply.jobs), attrgetter("host")):
            note = notes.get(key)
            if lane := asked.get(key):
                self._fill(lane, list(rows), note, now)
            elif lane := window.lanes.get(key):
                lane.life.on("hint")  # it knows better than a scan where it stands
            elif note and note.rest > SHELVE_SECONDS and self._windows.is_crowded:
                window.lap.skip(now)
            elif self._hosts.owns(key):
                self._fill(lane := self._open_lane(window, key), list(rows), note, now)
            if lane:
                self._review(lane)

    def _bring_in(self, task: int, key: int) -> None:
        """A rival gets a lane whether it has room or not. The lane's end tells when its limits stop binding."""
        window, host = self._windows.get(task), self._hosts.active(key)
        if window and host and host.claims.by_task:
            lane = window.lanes.get(key) or self._open_lane(window, key)
            host.claim(task, window.work.brief.claim)
            lane.life.on("hint")
            self._review(lane)
        elif host:
            self._rivals.suspect(host)  # the task has stopped meanwhile, and may have hidden the next

    def _fill(self, lane: Lane, jobs: list[PendingUrl], note: SavedHostState | None, now: float) -> None:
        if lane.is_closed:
            return
        is_first = not lane.host.claims.by_task
        lane.receive(jobs, note)
        if is_first:
            self._rivals.suspect(lane.host)
        for job in jobs:
            if self._outbox.is_in_flight(PendingKey(lane.work.id, job.host, job.ticket)):
                if len(lane.host.tasks) > 1:  # if the lane closed, this row would bring it back at once as a rival
                    lane.awaited.add(job.ticket)
            elif job.due > 0:
                lane.sleeping += 1
                heapq.heappush(self._sleepers, (now + min(job.due, LONGEST_BACKOFF), next(self._order), lane, job))
            else:
                lane.jobs.append(job)

    # Lanes

    def _open_lane(self, window: Window, key: int) -> Lane:
        lane = Lane(window.work, self._hosts.enter(key, window.work.id), self._review)
        self._windows.add_lane(lane)
        return lane

    def _review(self, lane: Lane) -> None:
        """Does whatever the lane needs now: a fetcher, more rows, or closing."""
        if lane.jobs:
            self._staff.assign(lane)
        if lane.is_hungry:
            self._windows[lane.work.id].hungry.add(lane)
            # With rows in hand it can wait for the tick, and share a Want with others.
            self.asker.want(lane.work.id, at_once=len(lane.jobs) <= SCAN_ROWS)
        elif lane.is_spent:
            self._close(lane)
            if self._windows.wants_scan(self._windows[lane.work.id]):
                self.asker.want(lane.work.id)

    def _close(self, lane: Lane) -> None:
        host = lane.host
        lane.life.on("close")
        lane.jobs.clear()
        self._windows.remove_lane(lane)
        self._staff.dismiss(lane)
        if host.claims.is_decisive(lane.work.id):
            host.claims.remove(lane.work.id)
            self._rivals.suspect(host)  # before the host's limits are worked out afresh
            self.asker.mind_rivals()
        host.leave(lane.work.id)
