"""Builds an engine from its parts, and handles each message from the supervisor."""

import math
import os
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import gevent
import msgspec
from gevent.event import Event
from gevent.pool import Group
from gevent.socket import socket

from scraperd.engine import inspection
from scraperd.engine.budget import SHARE_OF_MEMORY, MemoryBudget
from scraperd.engine.fetch.pipeline import FetchPipeline, StageTable
from scraperd.engine.fetch.robots import RobotsPolicy
from scraperd.engine.fetchers import Fetcher, FetcherPool
from scraperd.engine.lookups import Lookups
from scraperd.engine.manager import manage
from scraperd.engine.outbox import Outbox
from scraperd.engine.parser import Parser
from scraperd.engine.politeness.host import HostRegistry
from scraperd.engine.probe import probe
from scraperd.engine.scheduler.frontier import Frontier
from scraperd.engine.scheduler.queues import HostQueue
from scraperd.engine.scheduler.task import ActiveTask
from scraperd.model.config import Network
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_REPLY_BYTES
from scraperd.protocol import engine_messages as messages
from scraperd.protocol.frames import FrameStream
from scraperd.protocol.parse_marker import ParseMarker
from scraperd.system.process import uptime
from scraperd.web.client import HttpClient
from scraperd.web.tcp import is_shortage

if TYPE_CHECKING:
    from scraperd.engine.render.stage import Renderer


class Engine:
    """Works on the tasks and shards that the supervisor's plan gives it, for as long as the node's lease lasts."""

    def __init__(self, connection: socket, marker: ParseMarker) -> None:
        self._frames = FrameStream(connection, MAX_REPLY_BYTES)
        self._outbox = Outbox(self._frames, self._new_report)
        self._outbox.on_full = self._apply_backpressure
        self._web, self._hosts = HttpClient(Network()), HostRegistry(self._outbox)
        self._parser = Parser(marker, self._outbox.report_urgently)
        self._lookups, self._memory = Lookups(self._outbox.send), MemoryBudget(0)
        self._robots = RobotsPolicy()
        self._stages = stages = StageTable(self._robots)
        self._renderer: Renderer | None = None  # until a task needs it
        pipeline = FetchPipeline(self._web, self._may_request, self._parser, self._lookups, self._memory, stages)
        self._pool = FetcherPool(pipeline, self._outbox)
        self._frontier = Frontier(self._hosts, self._outbox, self._pool)
        self._tasks: dict[int, ActiveTask] = {}
        self._rejections: dict[int, messages.Rejection] = {}  # of the tasks in the plan that cannot run
        self._plan = messages.Plan(0, [], {}, 0.0, {}, Network(), 0.0)
        self._grant = messages.ThreadGrant(0, {})  # all grants so far, merged
        self._is_backed_up = False
        self._shortage_reported_at = 0.0
        self._lease_until = -math.inf
        self._had_lease = False
        self._has_tasks = Event()
        self._cleaned_up_at = 0.0
        # The fetchers whose requests the plan no longer covers, each with its attempt and the time to cancel it.
        self._unplanned: dict[Fetcher, tuple[object, float]] = {}

    def serve(self) -> None:
        """Starts the engine's greenlets, and handles messages until the supervisor closes the connection."""
        greenlets = Group()
        for loop in (
            self._outbox.write_forever,
            self._outbox.report_forever,
            self._frontier.prefetcher.prefetch_forever,
            self._pool.admission.admit_forever,
            lambda: manage(self._pool, self._outbox, self._has_tasks, self._tick),
        ):
            greenlets.spawn(_exit_on_crash, loop)
        decode = msgspec.msgpack.Decoder(messages.ToEngine).decode
        with suppress(EOFError, ConnectionError), self._parser.limiting_cpu():
            while True:
                self._handle(decode(self._frames.receive()))
        greenlets.kill()

    def _handle(self, message: messages.ToEngine) -> None:
        send = self._outbox.send
        match message:
            case messages.UrlBatch():
                self._frontier.receive(message)
                self._apply_backpressure()
            case messages.Ack():
                self._frontier.acknowledge(message.pending_keys)
                self._apply_backpressure()
            case messages.NewUrlsNotice():
                self._frontier.on_new_urls(message.task, message.hosts)
            case messages.ThreadGrant():
                self._grant.serial = message.serial
                self._grant.threads |= message.threads
                self._set_thread_limits(message.threads.keys() & self._tasks.keys())
                self._outbox.report_soon()
            case messages.Plan():
                self._apply_plan(message)
            case messages.Lease():
                self._lease_until = message.until
                self._enforce_deadlines()
            case messages.ChunkReply():
                self._lookups.confirm(message)
            case messages.LookupReply():
                self._lookups.deliver(message)
            case messages.Inspect(serial, "fetchers"):
                send(messages.EngineReply(serial, fetchers=inspection.busy_fetchers(self._pool)))
            case messages.Inspect(serial):
                send(messages.EngineReply(serial, hosts=inspection.active_hosts(self._hosts, list(self._tasks))))
            case messages.Probe(serial):
                network = self._plan.network
                gevent.spawn(lambda: send(messages.EngineReply(serial, reached=probe(message, network))))

    def _tick(self, now: float) -> None:
        """Does the engine's periodic work. The manager calls this on each tick, and the clean-up runs once a second."""
        self._enforce_deadlines()
        self._frontier.tick(now)
        self._parser.tick()
        if now - self._cleaned_up_at >= 1:
            self._cleaned_up_at = now
            self._frontier.evict_queues(now)
            self._frontier.update_slowed_by()
            self._web.expire_idle()
            if self._renderer:
                self._renderer.tabs.tick(now)

    def _may_request(self, queue: HostQueue) -> bool:
        """Returns whether a request may be written: its task is working, and this engine still owns its host."""
        return queue.task.is_open and self._hosts.owns(queue.host.key) and self._has_lease()

    def _has_lease(self) -> bool:
        return self._lease_until == math.inf or uptime() < self._lease_until

    # The plan

    def _apply_plan(self, plan: messages.Plan) -> None:
        """Takes over a new plan's config, shards and tasks, and reports at once that the plan is in force."""
        old, self._plan = self._plan, plan
        changed = plan.tasks
        plan.tasks = [*(assignment for assignment in old.tasks if assignment.id in plan.kept), *changed]
        self._outbox.task_count = len(plan.tasks)
        self._web.reconfigure(plan.network)
        self._memory.size = plan.memory * SHARE_OF_MEMORY
        has_new_limits = self._hosts.apply_plan(plan)
        generations = {assignment.id: assignment.generation for assignment in plan.tasks}
        for task in [task for task in self._tasks.values() if generations.get(task.id) != task.generation]:
            self._drop_task(task)
        for gone in {assignment.id for assignment in old.tasks} - generations.keys():
            self._grant.threads.pop(gone, None)
            self._rejections.pop(gone, None)
        for assignment in changed:
            has_new_limits |= self._apply_assignment(assignment)
        if self._renderer:
            self._renderer.configure(plan.browser, plan.ceilings)
        if plan.shards.keys() != old.shards.keys():
            self._frontier.on_shards_changed()
        self._open_and_close_tasks()
        if has_new_limits:
            self._pool.recheck_delays()
        (self._has_tasks.set if plan.tasks else self._has_tasks.clear)()
        self._outbox.report_now()  # `pause` and `stop` wait for this report
        gevent.sleep(0)  # fetchers that were just killed end before the next message is read

    def _apply_assignment(self, assignment: messages.Assignment) -> bool:
        """Takes on a new or changed task, or rejects it. Returns whether the task's options have been edited."""
        self._rejections.pop(assignment.id, None)
        task, options = self._tasks.get(assignment.id), assignment.options
        is_edited = task is not None and options != task.options
        try:
            if options.needs_browser and not self._renderer:
                self._load_renderer()
            if task is None:
                task = ActiveTask(assignment, self._web.profile, self._outbox.report_soon)
                self._tasks[task.id] = task
            elif is_edited:
                task.edit(assignment, self._web.profile)
        except Exception as error:
            if isinstance(error, OSError) and is_shortage(error):
                raise  # the task is not at fault, and a new engine will have what this one lacks
            self._reject_task(assignment, error)
            return False
        if assignment.outage and not task.outage:
            self._hosts.clear_failures()
        task.outage, task.session = assignment.outage, assignment.session
        task.has_known_pages = assignment.has_known_pages
        if is_edited:
            self._frontier.apply_edit(task)
        return is_edited

    def _load_renderer(self) -> None:
        """Imports and sets up the code for rendering, which most engines never need."""
        from scraperd.engine.render.stage import Renderer

        self._renderer = Renderer(self._robots)
        self._stages.rendering = self._renderer.stages()

    def _reject_task(self, assignment: messages.Assignment, error: Exception) -> None:
        """Gives up a task whose options cannot be compiled, so that the other tasks can go on."""
        reason = str(error) if isinstance(error, BadInput) else f"{type(error).__name__}: {error!s:.200}"
        self._rejections[assignment.id] = messages.Rejection(assignment.id, assignment.options, reason)
        if task := self._tasks.get(assignment.id):
            self._drop_task(task)

    def _drop_task(self, task: ActiveTask) -> None:
        self._set_open(task, False)
        del self._tasks[task.id]

    def _set_open(self, task: ActiveTask, is_open: bool) -> None:
        if task.is_open != is_open:
            task.is_open = is_open
            (self._frontier.open if is_open else self._frontier.close)(task)

    def _open_and_close_tasks(self) -> None:
        """Starts or stops scheduling each task, as the plan and the lease say, and cancels disallowed requests.

        A request to a host whose shard has moved to another engine gets the plan's grace period first.
        """
        self._had_lease = has_lease = self._has_lease()
        for assignment in self._plan.tasks:
            if task := self._tasks.get(assignment.id):
                self._set_open(task, assignment.open and has_lease)
        self._set_thread_limits(self._tasks)
        now = time.monotonic()
        for fetcher in self._pool.running:
            assert fetcher.queue is not None
            if not has_lease or self._tasks.get(fetcher.queue.task.id) is not fetcher.queue.task:
                self._unplanned[fetcher] = fetcher.attempt, now
            elif not self._hosts.owns(fetcher.queue.host.key) and fetcher not in self._unplanned:
                self._unplanned[fetcher] = fetcher.attempt, now + self._plan.grace
        self._cancel_overdue_requests()

    def _enforce_deadlines(self) -> None:
        """Reacts when the lease runs out or is renewed, and when the grace period of a request ends."""
        if self._has_lease() != self._had_lease:
            self._open_and_close_tasks()
        elif self._unplanned:
            self._cancel_overdue_requests()

    def _cancel_overdue_requests(self) -> None:
        self._unplanned = {fetcher: pair for fetcher, pair in self._unplanned.items() if fetcher.attempt is pair[0]}
        for fetcher, (_, deadline) in self._unplanned.items():
            if deadline <= time.monotonic():
                self._pool.kill(fetcher)

    # Threads and reports

    def _apply_backpressure(self) -> None:
        """Withholds threads and memory from all tasks while the outbox is full, and gives them back afterwards."""
        if self._outbox.is_full != self._is_backed_up:
            self._is_backed_up = self._outbox.is_full
            self._memory.set_paused(self._is_backed_up)
            self._set_thread_limits(self._tasks)

    def _set_thread_limits(self, task_ids: Iterable[int]) -> None:
        for task_id in task_ids:
            self._tasks[task_id].threads.set_limit(0 if self._is_backed_up else self._grant.threads.get(task_id, 0))

    def _new_report(self) -> messages.Report:
        """Returns a report of the engine's state and its tasks' loads. The outbox adds the outcomes to it."""
        unplanned = sum(fetcher.attempt is attempt for fetcher, (attempt, _) in self._unplanned.items())
        # The supervisor rotates scarce threads among the engines over time, so a task that lacks some keeps saying so.
        if repeat_shortage := time.monotonic() - self._shortage_reported_at >= messages.HEARTBEAT_SECONDS / 2:
            self._shortage_reported_at = time.monotonic()
        tasks = self._tasks.values()
        loads = {task.id: task.take_load() for task in tasks if task.needs_report(or_lacks_threads=repeat_shortage)}
        browser = self._renderer.tabs.view() if self._renderer else None
        report = messages.Report(self._plan.serial, self._grant.serial, unplanned, loads, [], [], [], browser)
        report.rejections = list(self._rejections.values())  # repeated until the task is stopped, in case one is lost
        return report


def _exit_on_crash(loop: Callable[[], None]) -> None:
    """Runs one of the engine's loops, and exits the process if it crashes.

    An engine without that loop would only hang, whereas the supervisor replaces an engine that exits.
    """
    try:
        loop()
    except ConnectionError:
        pass  # the supervisor is gone, which `serve` notices too
    except Exception:
        traceback.print_exc()
        os._exit(1)
