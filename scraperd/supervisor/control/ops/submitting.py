"""Ops that bring URLs in. A list goes to a scratch file, then out of sight into the store, and then counts at once."""

import msgspec

from scraperd.model.errors import BadInput, Refused
from scraperd.model.options import Options
from scraperd.model.task import Task
from scraperd.model.text import printable
from scraperd.protocol import messages
from scraperd.protocol.views import Intake
from scraperd.store import intake, queue, records
from scraperd.store.base import Store
from scraperd.store.changes import baseline
from scraperd.supervisor.configuration import ConfigFile, new_options, reviser
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.loader import Loader
from scraperd.supervisor.control.receiving import Received, receive_list
from scraperd.supervisor.control.task_views import TaskViews
from scraperd.supervisor.flow.planner import Planner
from scraperd.supervisor.upkeep.chores import Chores

MAX_NAME_CHARS = 200


class SubmittingOps:
    def __init__(
        self, file: ConfigFile, store: Store, views: TaskViews, loader: Loader, chores: Chores, planner: Planner
    ) -> None:
        self._file = file
        self._store = store
        self._views = views
        self._loader = loader
        self._chores = chores
        self._planner = planner

    def add(self, caller: Caller, request: messages.Add) -> Intake:
        options = new_options(self._file.config, request.options)
        if options.offline:
            raise BadInput("--offline works only with `copy`, on a task that had --keep-pages")
        if options.carry and not options.source:
            raise BadInput("--carry needs --from, with the task and the field that name the URLs")
        if request.stopped and request.now:
            raise BadInput("--stopped and --now cannot go together")
        self._store.read(queue.check_name_is_free, options.name)  # before a long upload, and again when it counts
        warnings = self._check_since(options)
        name = printable(request.default_name or "")[:MAX_NAME_CHARS].strip() or "list"
        with self._loader.scratch() as scratch:
            if options.source:
                source, field = self._store.read(intake.find_chain_source, options)
                options = msgspec.structs.replace(options, source=f"{source.id}:{field}")
                name, received = f"{source.name} {field}"[:MAX_NAME_CHARS], Received([], [])
            else:
                received = receive_list(caller, scratch, options)
            name = options.name or (f"list {name}" if name.isdigit() else name)
            with self._loader.built(caller, scratch, name, options, received.columns, for_queue=True) as task:
                self._store.write(intake.publish, task, caller.who, stopped=request.stopped, now=request.now)
        return self._views.intake(
            task.id, scratch.distinct, scratch.lines - scratch.distinct, scratch.bad, warnings + received.warnings
        )

    def append(self, caller: Caller, request: messages.Append) -> Intake:
        task = self._store.read(queue.find_editable, request.task, "append to")
        return self._hand_over(caller, task, task.options, None)

    def edit(self, caller: Caller, request: messages.Edit) -> Intake:
        revise = reviser(self._file.config, request)
        if request.urls:
            task = self._store.read(queue.find_editable, request.task, "edit")
            return self._hand_over(caller, task, revise(task.options), revise)
        task = self._store.write(queue.edit, request.task, revise, caller.who)
        self._planner.refresh()
        return self._views.intake(task.id, 0, 0, 0)

    def copy(self, caller: Caller, request: messages.Copy) -> Intake:
        source = self._store.read(records.find, request.task)
        inherited = msgspec.structs.replace(source.options, name=None, offline=False)
        options = reviser(self._file.config, request)(inherited)
        if (options.source, options.column, options.url_template) != (
            inherited.source,
            inherited.column,
            inherited.url_template,
        ):
            raise BadInput("a copy has the URLs of its original, so --from, --column and --url-template cannot change")
        if not source.waits_for or options.offline:  # else the copy waits for the same task
            options = msgspec.structs.replace(options, source=None)
        self._store.read(queue.check_name_is_free, options.name)
        warnings = self._check_since(options)
        name = options.name or f"{source.name[: MAX_NAME_CHARS - 5]} copy"
        copied = self._loader.copied_offline if options.offline else self._loader.copied
        with copied(caller, source, name, options) as task:
            self._store.write(intake.publish, task, caller.who, stopped=request.stopped)
        return self._views.intake(task.id, task.total, 0, 0, warnings)

    def _check_since(self, options: Options) -> list[str]:
        if options.since is None or self._store.read(baseline.find, options.since):
            return []
        return [f"no task named {options.since} has completed yet, so everything will be new."]

    def _hand_over(self, caller: Caller, task: Task, options: Options, revise: queue.OptionsEditor | None) -> Intake:
        if options.offline:
            raise Refused(f"{task.label} is offline, so it cannot take new URLs")
        with self._loader.scratch() as scratch:
            received = receive_list(caller, scratch, options)
            with self._loader.built(caller, scratch, "", Options(), received.columns, for_queue=False) as staged:
                chore = self._store.write(intake.attach_list, staged, task.id, caller.who, revise)
                chore = self._chores.finish(chore) or chore
        return self._views.intake(task.id, chore.changed, scratch.lines - chore.changed, chore.bad, received.warnings)
