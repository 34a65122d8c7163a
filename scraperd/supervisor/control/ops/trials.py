"""The op `try`, which fetches one URL and shows each step."""

import msgspec

from scraperd.model.errors import BadInput, Refused
from scraperd.model.options import shown_options
from scraperd.model.result import result_viewer
from scraperd.model.urls import fill_template, parse_listed
from scraperd.protocol import messages
from scraperd.store import building, records, results
from scraperd.store.base import Store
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
        options = msgspec.structs.replace(options, retries=0, keep_pages=False, offline=False, source=None)
        url = fill_template(options.url_template, request.url) if options.url_template else request.url.strip()
        if parse_listed(url) is None:
            raise BadInput(f"{url[:200]} is no http or https URL")
        if self._halts.reason:
            raise Refused(f"work is halted: {self._halts.reason}")
        with self._janitor.unlisted_task("try", options, for_queue=False) as task:
            self._store.write(building.start_trial, task, url)
            while not (rows := self._store.read(results.in_order, task.id, 0, 1)):
                if self._store.read(records.load, task.id) is None:
                    raise Refused(
                        "this node lost its lease meanwhile, or a node cannot do this. The nodes' logs say which."
                    )
                self._queue_changed.wait(POLL_SECONDS)
                caller.check_is_there()
        result = result_viewer(shown_options(options))(rows[0])
        return msgspec.json.encode({"result": result, "steps": rows[0].result.steps or []}).decode()
