"""The handlers that give the daemon URLs to fetch: `add`, `append`, `edit`, `copy` and `try`."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from scraperd.model.bodies import check_placeholders
from scraperd.model.columns import InputColumnNames, result_viewer
from scraperd.model.entry import Entry, NewUrl, new_listed_url
from scraperd.model.errors import BadInput, Refused
from scraperd.model.limits import MAX_LEVELS
from scraperd.model.options import Options, apply_options, check_list_columns, declared_with, shown_options
from scraperd.model.result import Result, ResultRow
from scraperd.model.secrets import hide_in_column, hide_in_message, hide_in_url
from scraperd.model.settings import Trait
from scraperd.model.task import UNUSABLE_OPTIONS, Task
from scraperd.model.text import printable
from scraperd.model.urls import digest, fill_template
from scraperd.protocol import messages
from scraperd.protocol.views import Intake
from scraperd.store import intake, queue, records, recovery
from scraperd.store.base import as_json
from scraperd.store.changes import baseline
from scraperd.supervisor.config import new_options, options_editor
from scraperd.supervisor.control.context import OpContext
from scraperd.supervisor.control.lists import ReceivedList, listed_row, receive_list
from scraperd.supervisor.control.server import ClientConnection
from scraperd.supervisor.greenlets import POLL_SECONDS

MAX_NAME_CHARS = 200


def add(context: OpContext, client: ClientConnection, request: messages.AddRequest) -> Intake:
    """Creates a task from the client's list, or one that will take its URLs from another task's results."""
    options = new_options(context.config_file.config, request.options)
    if options.offline:
        raise BadInput("--offline works only with `copy`, on a task that had --keep-pages")
    if options.carry and not options.source:
        raise BadInput("--carry needs --from, with the task and the field that name the URLs")
    if request.stopped and request.now:
        raise BadInput("--stopped and --now cannot go together")
    recovers = request.recover and options.name is not None and not request.stopped
    if recovers:
        context.waiters.check_nobody_waits(options.name or "")
    else:
        context.store.read(queue.check_name_is_free, options.name)  # fail before a long upload; `publish` checks again
    warnings = _check_since(context, options)
    name = printable(request.default_name or "")[:MAX_NAME_CHARS].strip() or "list"
    with context.loader.new_scratch() as scratch:
        if options.source:
            source, field = context.store.read(intake.find_chain_source, options)
            options = msgspec.structs.replace(options, source=f"{source.id}:{field}")
            name, received = f"{source.name} {field}"[:MAX_NAME_CHARS], ReceivedList([], [])
        else:
            received = receive_list(client, scratch, options)
        name = options.name or (f"list {name}" if name.isdigit() else name)
        job_digest, owes_changes = digest(options, received.digest), request.owes_changes
        if recovers and (
            task := context.store.write(recovery.take_over, name, job_digest, client.user, owes_changes=owes_changes)
        ):
            return {**context.views.intake(task.id, 0, 0, 0), "taken_over": True}
        with context.loader.build(client, scratch, name, options, received.columns, for_queue=True) as task:
            task.job_digest = job_digest
            if not recovers:
                context.store.write(intake.publish, task, client.user, stopped=request.stopped, now=request.now)
            elif old := context.store.write(
                recovery.publish_run, task, client.user, now=request.now, owes_changes=owes_changes
            ):
                warnings.append(f"task {old} was an unfinished run of {name} that nobody waited for, and is deleted.")
    return context.views.intake(
        task.id, scratch.distinct, scratch.lines - scratch.distinct, scratch.bad, warnings + received.warnings
    )


def hold(context: OpContext, client: ClientConnection, request: messages.HoldRequest) -> None:
    context.waiters.hold(request.name, request.token, client)


def append(context: OpContext, client: ClientConnection, request: messages.AppendRequest) -> Intake:
    task = context.store.read(queue.find_editable, request.task, "append to")
    return _append_or_replace(context, client, task, task.options, None)


def edit(context: OpContext, client: ClientConnection, request: messages.EditRequest) -> Intake:
    """Changes a task's options, and replaces its list if the client sends a new one."""
    edit_options = options_editor(context.config_file.config, request)
    if request.urls:
        task = context.store.read(queue.find_editable, request.task, "edit")
        return _append_or_replace(context, client, task, edit_options(task.options), edit_options)
    task = context.store.write(queue.edit, request.task, edit_options, client.user)
    context.planner.refresh()
    return context.views.intake(task.id, 0, 0, 0)


def copy(context: OpContext, client: ClientConnection, request: messages.CopyRequest) -> Intake:
    """Creates a task with another task's URLs, or with its kept pages if the copy is `--offline`."""
    source = context.store.read(records.find, request.task)
    inherited = msgspec.structs.replace(source.options, name=None, offline=False)
    options = options_editor(context.config_file.config, request)(inherited)
    for declared in declared_with(Trait.DEFINES_LIST):
        if getattr(options, declared.attribute) != getattr(inherited, declared.attribute):
            raise BadInput(f"a copy has the URLs of its original, so {declared.flag} cannot change")
    if not source.waits_for or options.offline:  # else the copy waits for the same task
        options = msgspec.structs.replace(options, source=None)
    context.store.read(queue.check_name_is_free, options.name)
    warnings = _check_since(context, options)
    name = options.name or f"{source.name[: MAX_NAME_CHARS - 5]} copy"
    build_copy = context.loader.build_offline_copy if options.offline else context.loader.build_copy
    with build_copy(client, source, name, options) as task:
        context.store.write(intake.publish, task, client.user, stopped=request.stopped)
    return context.views.intake(task.id, task.total, 0, 0, warnings)


def _check_since(context: OpContext, options: Options) -> list[str]:
    """Returns warnings about options that need an earlier run, --since or --name, where that is missing."""
    has_no_baseline = options.since is not None and not context.store.read(baseline.find, options.since)
    warnings = {
        f"{options.since} has had no good run yet, so everything will be new.": has_no_baseline,
        "--on-change has no effect without --since.": options.on_change and options.since is None,
        "--compare-runs has no effect without --name.": options.compare_runs and options.name is None,
        "--keep-runs has no effect without --name.": options.keep_runs and options.name is None,
    }
    return [warning for warning, applies in warnings.items() if applies]


def _append_or_replace(
    context: OpContext, client: ClientConnection, task: Task, options: Options, edit_options: queue.OptionsEditor | None
) -> Intake:
    """Loads the client's list into an unlisted task, and waits while background work moves the URLs into `task`.

    With `edit_options`, the list replaces the task's own and the options change. Without it, the list is appended.
    """
    if options.offline:
        raise Refused(f"{task.label} is offline, so it cannot take new URLs")
    with context.loader.new_scratch() as scratch:
        received = receive_list(client, scratch, options)
        with context.loader.build(client, scratch, "", Options(), received.columns, for_queue=False) as staged:
            work = context.store.write(intake.attach_list, staged, task.id, client.user, edit_options)
            work = context.background.finish(work) or work
    return context.views.intake(task.id, work.changed, scratch.lines - work.changed, work.bad, received.warnings)


def try_url(context: OpContext, client: ClientConnection, request: messages.TryRequest) -> str:
    """Fetches one URL, and returns its result and the steps that led there, as JSON.

    The URL runs as an unlisted task that needs no slot, so it waits for its host's permits like any other. For
    a job, the first link of each level is fetched too.
    """
    options = new_options(context.config_file.config, request.options)
    options = apply_options(options, {"retries": 0, "keep_pages": False}, unset=("offline", "from", "since"))
    names = InputColumnNames()
    if request.columns is None:
        row = hide_in_url(options.secrets, _url_to_try(request.url.strip(), options))
    else:
        row = listed_row((request.url, request.columns), options, names)
        check_list_columns(options, names.known)
    if not row.name:
        raise BadInput(f"{hide_in_message(options.secrets, request.url)[:200]} is no http or https URL")
    with finished_trial(context, client, [row], options, list(names.known)) as (now, rows):
        return _explained(now, rows or [_login_failure_row(row, now)])


def _explained(trial: Task, rows: list[ResultRow]) -> str:
    """Returns the reply to `try`. For a job it is about the last page that was reached, and `levels` has them all."""
    view = result_viewer(shown_options(trial.options))
    pages = [{"result": view(row), "steps": row.result.steps or []} for row in rows]
    pages[0]["steps"] = [*(trial.login.steps if trial.login else ()), *pages[0]["steps"]]
    return msgspec.json.encode(pages[-1] | {"levels": pages} if trial.options.levels else pages[0]).decode()


@contextmanager
def finished_trial(
    context: OpContext, client: ClientConnection, urls: list[NewUrl], options: Options, columns: Sequence[str] = ()
) -> Iterator[tuple[Task, list[ResultRow]]]:
    """Fetches a few URLs in an unlisted task, and yields that task and its results. It is purged afterwards.

    The results are in the order of the URLs. Some are missing if the task has stopped, as after a failed login.
    """
    if context.halts.reason:
        raise Refused(f"work is halted: {context.halts.reason}")
    with context.purger.unlisted_task("try", options, for_queue=False) as task:
        context.store.write(intake.start_trial, task, urls, list(columns))
        while True:
            if (now := context.store.read(records.load, task.id)) is None:
                raise Refused("this node lost its lease meanwhile, or a node cannot do this. Their logs say which.")
            if now.stopped_because and now.stopped_because.startswith(UNUSABLE_OPTIONS):
                raise Refused(now.stopped_because)
            if not now.pending or now.stopped_because:
                break
            context.queue_changed.wait(POLL_SECONDS)
            client.check_connected()
        rows: list[ResultRow] = []
        while batch := context.store.read(records.results_in_order, task.id, rows[-1].n if rows else 0, MAX_LEVELS):
            rows += batch
        yield now, rows


def _url_to_try(given: str, options: Options) -> NewUrl:
    """Builds the row for the argument of `try`. Any value that is not a whole URL fills `--url-template`."""
    places, template = options.placeholders, options.url_template
    if template is None or (re.match("https?://", given, re.IGNORECASE) and not places):
        check_placeholders(options.templates, ())
        return new_listed_url(given)
    if not places:
        return new_listed_url(fill_template(template, given))
    columns = {options.column or "value": hide_in_column(options.secrets, given)}
    check_placeholders(options.templates, columns)
    return new_listed_url(fill_template(template, given), as_json(columns), value=given)


def _login_failure_row(row: NewUrl, task: Task) -> ResultRow:
    """Builds the result for a URL that was never fetched because the login failed."""
    result = Result(int(time.time()), 0, 0, error="login", detail=task.stopped_because)
    return ResultRow(1, 1, msgspec.json.decode(row.entry, type=Entry), None, result)
