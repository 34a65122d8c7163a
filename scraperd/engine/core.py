"""An engine's parts put together, and what it does with each message from the supervisor."""

import math
import os
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress

import gevent
import msgspec
from gevent.event import Event
from gevent.pool import Group
from gevent.socket import socket

from scraperd.browser.pool import TabPool
from scraperd.engine import inspection
from scraperd.engine.crew.fetcher import Fetcher
from scraperd.engine.crew.manager import manage
from scraperd.engine.crew.pool import Crew
from scraperd.engine.fetch.manners import Manners
from scraperd.engine.fetch.pipeline import FetchPipeline, StageTable
from scraperd.engine.hosts.register import HostRegister
from scraperd.engine.lookups import Lookups
from scraperd.engine.outbox import Outbox
from scraperd.engine.parser import Parser
from scraperd.engine.probe import probe
from scraperd.engine.render.stage import Renderer
from scraperd.engine.render.subrequests import ThirdPartyLimiter
from scraperd.engine.room import SHARE_OF_MEMORY, Room
from scraperd.engine.schedule.frontier import Frontier
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.work import Work
from scraperd.model.config import Network
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_REPLY_BYTES
from scraperd.protocol import engine_messages
from scraperd.protocol.frames import FrameStream
from scraperd.protocol.parse_marker import ParseMarker
from scraperd.system.clock import uptime
from scraperd.web.client import HttpClient
from scraperd.web.tcp import is_shortage


class Engine:
    def __init__(self, connection: socket, note: ParseMarker) -> None:
        self._frames = FrameStream(connection, MAX_REPLY_BYTES)
        self._outbox = Outbox(self._frames, self._report)
        self._outbox.on_choke = self._follow_choke
        self._web, self._hosts = HttpClient(Network()), HostRegister(self._outbox)
        self._parser = Parser(note, self._outbox.at_once)
        self._lookups, self._room = Lookups(self._outbox.send), Room(0)
        self._tabs, self._other_hosts = TabPool(), ThirdPartyLimiter()
        robots = Manners()
        stages = StageTable(robots, Renderer(self._tabs, self._other_hosts, robots).stages())
        pipeline = FetchPipeline(self._web, self._may_request, self._parser, self._lookups, self._room, stages)
        self._crew = Crew(pipeline, self._outbox)
        self._frontier = Frontier(self._hosts, self._outbox, self._crew)
        self._works: dict[int, Work] = {}
        self._rejections: dict[
            int, engine_messages.Rejection
        ] = {}  # of tasks that are in the plan, and that cannot run
        self._plan = engine_messages.Plan(0, [], {}, 0.0, {}, Network(), 0.0)
        self._grant = engine_messages.ThreadGrant(0, {})  # all that the grants so far come to
        self._was_choked = False
        self._reminded_at = 0.0
        self._lease_until = -math.inf
        self._had_lease = False
        self._has_tasks = Event()
        self._tidied_at = 0.0
        self._strays: dict[Fetcher, tuple[object, float]] = {}  # each with its attempt, and when it is cancelled

    def serve(self) -> None:
        """Returns when the supervisor is gone."""
        parts = Group()
        for part in (
            self._outbox.write_forever,
            self._outbox.report_forever,
            self._frontier.asker.ask_forever,
            self._crew.admission.admit_forever,
            lambda: manage(self._crew, self._outbox, self._has_tasks, self._tick),
        ):
            parts.spawn(_vital, part)
        decode = msgspec.msgpack.Decoder(engine_messages.ToEngine).decode
        with suppress(EOFError, ConnectionError), self._parser.timing():
            while True:
                self._handle(decode(self._frames.receive()))
        parts.kill()

    def _handle(self, message: engine_messages.ToEngine) -> None:
        match message:
            case engine_messages.UrlBatch():
                self._frontier.receive(message)
                self._follow_choke()
            case engine_messages.Ack():
                self._frontier.acknowledge(message.places)
                self._follow_choke()
            case engine_messages.NewUrlsNotice():
                self._frontier.nudge(message.task, message.hosts)
            case engine_messages.ThreadGrant():
                self._grant.serial = message.serial
                self._grant.threads |= message.threads
                self._set_threads(message.threads.keys() & self._works.keys())
                self._outbox.soon()
            case engine_messages.Plan():
                self._apply(message)
            case engine_messages.Lease():
                self._lease_until = message.until
                self._enforce_plan()
            case engine_messages.LookupReply():
                self._lookups.deliver(message)
            case engine_messages.Inspect(serial, "fetchers"):
                self._outbox.send(engine_messages.EngineReply(serial, fetchers=inspection.busy_fetchers(self._crew)))
            case engine_messages.Inspect(serial):
                self._outbox.send(
                    engine_messages.EngineReply(serial, hosts=inspection.active_hosts(self._hosts, list(self._works)))
                )
            case engine_messages.Probe(serial):
                network = self._plan.network
                gevent.spawn(
                    lambda: self._outbox.send(engine_messages.EngineReply(serial, reached=probe(message, network)))
                )

    def _tick(self, now: float) -> None:
        self._enforce_plan()
        self._frontier.tick(now)
        self._parser.tick()
        if now - self._tidied_at >= 1:
            self._tidied_at = now
            self._frontier.make_room(now)
            self._frontier.find_who_slows()
            self._web.expire_idle()
            self._tabs.tick(now)

    def _may_request(self, lane: Lane) -> bool:
        """The gate."""
        return lane.work.open and self._hosts.owns(lane.host.key) and self._has_lease()

    def _has_lease(self) -> bool:
        return self._lease_until == math.inf or uptime() < self._lease_until

    def _apply(self, plan: engine_messages.Plan) -> None:
        old, self._plan = self._plan, plan
        changed = plan.tasks
        plan.tasks = [*(task for task in old.tasks if task.id in plan.kept), *changed]
        self._outbox.tasks = len(plan.tasks)
        self._web.reconfigure(plan.network)
        self._tabs.settings, self._other_hosts.ceilings = plan.browser, plan.ceilings
        self._room.size = plan.memory * SHARE_OF_MEMORY
        has_new_limits = self._hosts.apply(plan)
        generations = {task.id: task.generation for task in plan.tasks}
        for work in [work for work in self._works.values() if generations.get(work.id) != work.generation]:
            self._drop(work)
        for gone in {task.id for task in old.tasks} - generations.keys():
            self._grant.threads.pop(gone, None)
            self._rejections.pop(gone, None)
        for task in changed:
            has_new_limits |= self._assign(task)
        if plan.shards.keys() != old.shards.keys():
            self._frontier.change_shards()
        self._open_and_close()
        if has_new_limits:
            self._crew.reconsider_waits()
        (self._has_tasks.set if plan.tasks else self._has_tasks.clear)()
        self._outbox.report_now()  # `pause` and `stop` wait for it
        gevent.sleep(0)  # fetchers that were just killed end before the next message is read

    def _assign(self, task: engine_messages.Assignment) -> bool:
        """Takes on a new or changed task, or rejects it. Returns whether the task's options have been edited."""
        self._rejections.pop(task.id, None)
        work = self._works.get(task.id)
        is_edited = work is not None and task.options != work.brief.options
        try:
            if work is None:
                work = self._works[task.id] = Work(task, self._web.profile(task.options), self._outbox.soon)
            elif is_edited:
                work.edit(task, self._web.profile(task.options))
        except Exception as error:
            if isinstance(error, OSError) and is_shortage(error):
                raise  # the task is not at fault, and a new engine will have what this one lacks
            self._reject(task, error)
            return False
        if task.outage and not work.outage:
            self._hosts.forgive_all()
        work.outage, work.session, work.has_known_pages = task.outage, task.session, task.has_known_pages
        if is_edited:
            self._frontier.renew_claims(work)
        return is_edited

    def _reject(self, task: engine_messages.Assignment, error: Exception) -> None:
        """Gives up a task whose options cannot be compiled, so that the other tasks can go on."""
        reason = str(error) if isinstance(error, BadInput) else f"{type(error).__name__}: {error!s:.200}"
        self._rejections[task.id] = engine_messages.Rejection(task.id, task.options, reason)
        if work := self._works.get(task.id):
            self._drop(work)

    def _drop(self, work: Work) -> None:
        self._set_open(work, False)
        del self._works[work.id]

    def _open_and_close(self) -> None:
        """Brings tasks and requests in flight into line with the plan and the lease."""
        self._had_lease = leased = self._has_lease()
        for task in self._plan.tasks:
            if work := self._works.get(task.id):
                self._set_open(work, task.open and leased)
        self._set_threads(self._works)
        now = time.monotonic()
        for fetcher in self._crew.running:
            assert fetcher.lane is not None
            if not leased or self._works.get(fetcher.lane.work.id) is not fetcher.lane.work:
                self._strays[fetcher] = fetcher.attempt, now
            elif not self._hosts.owns(fetcher.lane.host.key) and fetcher not in self._strays:
                self._strays[fetcher] = fetcher.attempt, now + self._plan.grace
        self._cancel_strays()

    def _enforce_plan(self) -> None:
        if self._has_lease() != self._had_lease:
            self._open_and_close()
        elif self._strays:
            self._cancel_strays()

    def _cancel_strays(self) -> None:
        self._strays = {fetcher: stray for fetcher, stray in self._strays.items() if fetcher.attempt is stray[0]}
        for fetcher, (_, deadline) in self._strays.items():
            if deadline <= time.monotonic():
                self._crew.kill(fetcher)

    def _set_open(self, work: Work, is_open: bool) -> None:
        if work.open != is_open:
            work.open = is_open
            (self._frontier.open if is_open else self._frontier.close)(work)

    def _follow_choke(self) -> None:
        if self._outbox.is_choked != self._was_choked:
            self._was_choked = self._outbox.is_choked
            self._room.shut(self._was_choked)
            self._set_threads(self._works)

    def _set_threads(self, tasks: Iterable[int]) -> None:
        for task in tasks:
            self._works[task].threads.set_limit(0 if self._was_choked else self._grant.threads.get(task, 0))

    def _report(self) -> engine_messages.Report:
        strays = sum(fetcher.attempt is attempt for fetcher, (attempt, _) in self._strays.items())
        # Scarce threads go round the engines by the clock, so a task that lacks some says so again and again.
        if reminds := time.monotonic() - self._reminded_at >= engine_messages.HEARTBEAT_SECONDS / 2:
            self._reminded_at = time.monotonic()
        loads = {
            task: work.take_load() for task, work in self._works.items() if work.has_news(or_lacks_threads=reminds)
        }
        report = engine_messages.Report(
            self._plan.serial, self._grant.serial, strays, loads, [], [], [], self._tabs.view()
        )
        report.rejections = list(self._rejections.values())  # repeated until the task is stopped, in case one is lost
        return report


def _vital(part: Callable[[], None]) -> None:
    """An engine that lacks one of its parts would only hang. The supervisor replaces one that exits."""
    try:
        part()
    except ConnectionError:
        pass  # the supervisor is gone, which the reader sees too
    except Exception:
        traceback.print_exc()
        os._exit(1)
