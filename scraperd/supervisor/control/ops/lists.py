"""Ops that bring URLs in. A list goes to a scratch file, then out of sight into the store, and then counts at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from scraperd.model.errors import BadInput, Refused
from scraperd.model.joiner import Joiner, listed_joiner
from scraperd.model.limits import MAX_LINE_CHARS
from scraperd.model.options import Options, shown_options
from scraperd.model.task import Task
from scraperd.model.text import printable
from scraperd.model.urls import fill_template
from scraperd.protocol import messages
from scraperd.protocol.views import Intake
from scraperd.store import building, queue, records
from scraperd.store.base import as_json
from scraperd.store.scratch import LOADS, Scratch
from scraperd.supervisor.configuration import new_options
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.ops.steering import reviser
from scraperd.supervisor.daemon import Daemon
from scraperd.supervisor.fleet.gauges import slowest_host
from scraperd.supervisor.pacing import Stride

MAX_INPUT_COLUMNS = 2000
ROWS_PER_TURN = 500
SHORT_LIST, FEW_PAGES = 10_000, 100  # these are taken even with less than min_free_disk
MAX_NAME_CHARS = 200
_decode_columns = msgspec.json.Decoder(dict[str, Any]).decode


def add(daemon: Daemon, caller: Caller, request: messages.Add) -> Intake:
    options = new_options(daemon.file.config, request.options)
    if options.offline:
        raise BadInput("--offline works only with `copy`, on a task that had --keep-pages")
    if request.stopped and request.now:
        raise BadInput("--stopped and --now cannot go together")
    daemon.store.read(queue.check_name_is_free, options.name)  # before a long upload, and again when it counts
    name = printable(request.default_name or "")[:MAX_NAME_CHARS].strip() or "list"
    with Scratch(daemon.state_dir) as scratch:
        if options.source:
            source, field = daemon.store.read(building.source_of, options.source)
            options = msgspec.structs.replace(options, source=f"{source.id}:{field}")
            name, columns = f"{source.name} {field}"[:MAX_NAME_CHARS], []
        else:
            columns = _receive(caller, scratch, options)
        name = options.name or (f"list {name}" if name.isdigit() else name)
        with _built(daemon, caller, scratch, name, options, columns, for_queue=True) as task:
            daemon.store.write(building.publish, task, caller.who, stopped=request.stopped, now=request.now)
    return _intake(daemon, task.id, scratch.distinct, scratch.lines - scratch.distinct, scratch.bad)


def append(daemon: Daemon, caller: Caller, request: messages.Append) -> Intake:
    task = daemon.store.read(queue.unfinished, request.task, "append to")
    return _hand_over(daemon, caller, task, task.options, None)


def edit(daemon: Daemon, caller: Caller, request: messages.Edit) -> Intake:
    revise = reviser(daemon, request)
    if request.urls:
        task = daemon.store.read(queue.unfinished, request.task, "edit")
        return _hand_over(daemon, caller, task, revise(task.options), revise)
    task = daemon.store.write(queue.edit, request.task, revise, caller.who)
    daemon.dispatcher.refresh()
    return _intake(daemon, task.id, 0, 0, 0)


def copy(daemon: Daemon, caller: Caller, request: messages.Copy) -> Intake:
    source = daemon.store.read(records.find, request.task)
    inherited = msgspec.structs.replace(source.options, name=None, offline=False)
    options = reviser(daemon, request)(inherited)
    if (options.source, options.column, options.url_template) != (
        inherited.source,
        inherited.column,
        inherited.url_template,
    ):
        raise BadInput("a copy has the URLs of its original, so --from, --column and --url-template cannot change")
    if not source.waits_for or options.offline:  # else the copy waits for the same task
        options = msgspec.structs.replace(options, source=None)
    daemon.store.read(queue.check_name_is_free, options.name)
    name = options.name or f"{source.name[: MAX_NAME_CHARS - 5]} copy"
    with (_copied_offline if options.offline else _copied)(daemon, caller, source, name, options) as task:
        daemon.store.write(building.publish, task, caller.who, stopped=request.stopped)
    return _intake(daemon, task.id, task.total, 0, 0)


@contextmanager
def _copied(daemon: Daemon, caller: Caller, source: Task, name: str, options: Options) -> Iterator[Task]:
    with Scratch(daemon.state_dir) as scratch:
        stride, after = Stride(most=ROWS_PER_TURN), -1
        while after:
            with stride.step() as rows:
                after, joiners = daemon.store.read(building.listed_part, source.id, after, rows)
            scratch.add(joiners)
            caller.check_is_there()
        daemon.store.read(records.find, source.id)  # a task that is being purged gave only a part
        scratch.sort()
        with _built(daemon, caller, scratch, name, options, source.input_columns, for_queue=True) as task:
            yield task


@contextmanager
def _copied_offline(daemon: Daemon, caller: Caller, source: Task, name: str, options: Options) -> Iterator[Task]:
    if not (source.options.keep_pages or source.options.offline):
        raise Refused(f"{source.label} has no kept pages. Only a task with --keep-pages can be copied --offline.")
    with daemon.janitor.unlisted_task(name, options, for_queue=True) as task:
        task.input_columns, stride = source.input_columns, Stride(first=8, least=1)
        while True:
            with stride.step() as rows:
                numbers = daemon.store.write(building.copy_kept_part, task, source.id, task.last_n, rows)
            if not numbers:
                break
            task.total += len(numbers)
            task.last_n = task.last_ticket = numbers[-1]
            caller.check_is_there()
            if task.total > FEW_PAGES:
                daemon.check_room()
        yield task


def _hand_over(daemon: Daemon, caller: Caller, task: Task, options: Options, revise: queue.Revise | None) -> Intake:
    if options.offline:
        raise Refused(f"{task.label} is offline, so it cannot take new URLs")
    with Scratch(daemon.state_dir) as scratch:
        columns = _receive(caller, scratch, options)
        with _built(daemon, caller, scratch, "", Options(), columns, for_queue=False) as staged:
            chore = daemon.store.write(building.hand_over, staged, task.id, caller.who, revise)
            chore = daemon.chores.finish(chore) or chore
    return _intake(daemon, task.id, chore.changed, scratch.lines - chore.changed, chore.bad)


def _receive(caller: Caller, scratch: Scratch, options: Options) -> list[str]:
    """Takes the client's list into the scratch file. Returns the names of its other columns."""
    names: dict[str, Any] = {}
    template = options.url_template

    def joiner(row: str | tuple[str, str]) -> Joiner:
        url, columns = (row, None) if isinstance(row, str) else (row[0], _canonical(row[1], names))
        return listed_joiner(fill_template(template, url.strip()) if template and url.strip() else url, columns)

    for rows in caller.rows(shown_options(options)):
        for start in range(0, len(rows), ROWS_PER_TURN):
            scratch.add([joiner(row) for row in rows[start : start + ROWS_PER_TURN]])
    scratch.sort()
    if scratch.bad == scratch.distinct:
        hint = " For a list of ids or keywords, use --url-template." if scratch.bad and not template else ""
        raise BadInput(f"the list holds no URL.{hint}")
    return list(names)


def _canonical(text: str, names: dict[str, Any]) -> str | None:
    try:
        columns = _decode_columns(text)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise BadInput(f"a row's columns are no JSON object: {error}") from None
    names.update(columns)
    if len(names) > MAX_INPUT_COLUMNS or len(text) > 8 * MAX_LINE_CHARS:
        raise BadInput(f"the list has over {MAX_INPUT_COLUMNS} columns, or a row of over {MAX_LINE_CHARS} characters")
    return as_json(columns) if columns else None


@contextmanager
def _built(
    daemon: Daemon,
    caller: Caller,
    scratch: Scratch,
    name: str,
    options: Options,
    columns: list[str],
    *,
    for_queue: bool,
) -> Iterator[Task]:
    with daemon.janitor.unlisted_task(name, options, for_queue=for_queue) as task:
        task.total = task.last_n = task.last_ticket = scratch.distinct
        task.busiest, task.input_columns = scratch.busiest, columns
        for load in LOADS if for_queue else LOADS[:1]:  # a list that is handed over needs only its URLs
            _load(daemon, caller, scratch, task, load)
        yield task


def _load(daemon: Daemon, caller: Caller, scratch: Scratch, task: Task, load: str) -> None:
    """Each part is read while the one before it is written."""
    stride, read = Stride(first=256, least=16 if task.input_columns else 1000), 256
    if not scratch.distinct:  # a chained task, whose URLs come later
        return
    upcoming = scratch.batch(load, 0, read)
    while (part := upcoming()) != "[]":
        if scratch.distinct > SHORT_LIST:
            daemon.check_room()
        with stride.step() as rows:
            upcoming = scratch.batch(load, read, rows)
            read += rows
            daemon.store.write(building.load_part, task, load, part)
        caller.check_is_there()


def _intake(daemon: Daemon, task_id: int, taken: int, merged: int, bad: int) -> Intake:
    task, position = daemon.store.read(queue.show, task_id)
    slowest = slowest_host(task, daemon.file.config.hosts, notes={})
    return Intake(task=daemon.view(task, position), taken=taken, merged=merged, bad=bad, slowest=slowest)
