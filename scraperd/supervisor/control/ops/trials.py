"""The op `try`, which fetches one URL and shows each step."""

import re
import time

import msgspec

from scraperd.model.bodies import check_places, places_in
from scraperd.model.errors import BadInput, Refused
from scraperd.model.joiner import Joiner, listed_joiner
from scraperd.model.options import Options, shown_options
from scraperd.model.result import Entry, Result, ResultRow, result_viewer
from scraperd.model.task import UNUSABLE_OPTIONS, Task
from scraperd.model.urls import fill_template
from scraperd.protocol import messages
from scraperd.store import intake, records, results
from scraperd.store.base import Store, as_json
from scraperd.supervisor.configuration import ConfigFile, new_options
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.halts import Halts
from scraperd.supervisor.pacing import POLL_SECONDS, Bell
from scraperd.supervisor.upkeep.janitor import Janitor


class TrialOps:
    def __init__(self, file: ConfigFile, store: Store, halts: Halts, janitor: Janitor, queue_changed: Bell) -> None:
        self._file = file
        self._store = store
        self._halts = halts
        self._janitor = janitor
        self._queue_changed = queue_changed

    def try_url(self, caller: Caller, request: messages.Try) -> str:
        """A task of one URL that needs no slot and is never listed. It waits for its host's permits like any other."""
        options = new_options(self._file.config, request.options)
        options = msgspec.structs.replace(options, retries=0, keep_pages=False, offline=False, source=None, since=None)
        row = _row_for(request.url.strip(), options)
        if not row.name:
            raise BadInput(f"{request.url[:200]} is no http or https URL")
        if self._halts.reason:
            raise Refused(f"work is halted: {self._halts.reason}")
        with self._janitor.unlisted_task("try", options, for_queue=False) as task:
            self._store.write(intake.start_trial, task, row)
            while True:
                rows = self._store.read(results.in_order, task.id, 0, 1)
                if (now := self._store.read(records.load, task.id)) is None:
                    raise Refused("this node lost its lease meanwhile, or a node cannot do this. Their logs say which.")
                if now.stopped_because and now.stopped_because.startswith(UNUSABLE_OPTIONS):
                    raise Refused(now.stopped_because)
                if rows or now.stopped_because:
                    break
                self._queue_changed.wait(POLL_SECONDS)
                caller.check_is_there()
        found = rows[0] if rows else _not_logged_in(row, now)
        steps = [*(now.login.steps if now.login else ()), *(found.result.steps or ())]
        return msgspec.json.encode({"result": result_viewer(shown_options(options))(found), "steps": steps}).decode()


def _row_for(given: str, options: Options) -> Joiner:
    """A whole URL is tried as it is, and anything else as a value of the list."""
    places, template = places_in(options.body), options.url_template
    if template is None or (re.match("https?://", given, re.IGNORECASE) and not places):
        check_places(options.body, ())
        return listed_joiner(given)
    if not places:
        return listed_joiner(fill_template(template, given))
    columns = {options.column or "value": given}
    check_places(options.body, columns)
    return listed_joiner(fill_template(template, given), as_json(columns), value=given)


def _not_logged_in(row: Joiner, task: Task) -> ResultRow:
    result = Result(int(time.time()), 0, 0, error="login", detail=task.stopped_because)
    return ResultRow(1, 1, msgspec.json.decode(row.entry, type=Entry), None, result)
