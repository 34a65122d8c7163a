"""Builds a task out of sight, in short steps, so that its list can then count all at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scraperd.model.errors import Refused
from scraperd.model.limits import MIB
from scraperd.model.options import Options
from scraperd.model.task import Task
from scraperd.store import intake, records
from scraperd.store.base import Store
from scraperd.store.scratch import LOAD_QUERIES, ROWS_PER_INSERT, ScratchFile
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.disk import Disk
from scraperd.supervisor.pacing import Stride
from scraperd.supervisor.upkeep.janitor import Janitor

SHORT_LIST, SHORT_LIST_BYTES, FEW_PAGES = 10_000, 16 * MIB, 100  # these are taken even with less than min_free_disk


class Loader:
    """Unless the caller's block publishes the task or hands it over, the task is purged afterwards."""

    def __init__(self, store: Store, janitor: Janitor, disk: Disk, state_dir: Path) -> None:
        self._store = store
        self._janitor = janitor
        self._disk = disk
        self._state_dir = state_dir

    def scratch(self) -> ScratchFile:
        """A file in which to merge and sort a list."""
        return ScratchFile(self._state_dir)

    @contextmanager
    def built(
        self,
        caller: Caller,
        scratch: ScratchFile,
        name: str,
        options: Options,
        columns: list[str],
        *,
        for_queue: bool,
    ) -> Iterator[Task]:
        with self._janitor.unlisted_task(name, options, for_queue=for_queue) as task:
            task.total = task.last_n = task.last_ticket = scratch.distinct
            task.busiest, task.input_columns = scratch.busiest, columns
            for load in (
                LOAD_QUERIES if for_queue else LOAD_QUERIES[:1]
            ):  # a list that is handed over needs only its URLs
                self._load(caller, scratch, task, load)
            yield task

    @contextmanager
    def copied(self, caller: Caller, source: Task, name: str, options: Options) -> Iterator[Task]:
        with self.scratch() as scratch:
            stride, after = Stride(most=ROWS_PER_INSERT), -1
            while after:
                with stride.step() as rows:
                    after, joiners = self._store.read(intake.read_listed_urls, source.id, after, rows, options)
                scratch.add(joiners)
                caller.check_is_there()
            self._store.read(records.find, source.id)  # a task that is being purged gave only a part
            scratch.sort()
            with self.built(caller, scratch, name, options, source.input_columns, for_queue=True) as task:
                yield task

    @contextmanager
    def copied_offline(self, caller: Caller, source: Task, name: str, options: Options) -> Iterator[Task]:
        if not (source.options.keeps_bodies or source.options.offline):
            raise Refused(f"{source.label} has no kept pages. Only a task with --keep-pages can be copied --offline.")
        with self._janitor.unlisted_task(name, options, for_queue=True) as task:
            task.input_columns, stride = source.input_columns, Stride(first=8, least=1)
            while True:
                with stride.step() as rows:
                    numbers = self._store.write(intake.copy_kept_pages, task, source.id, task.last_n, rows)
                if not numbers:
                    break
                task.total += len(numbers)
                task.last_n = task.last_ticket = numbers[-1]
                caller.check_is_there()
                if task.total > FEW_PAGES:
                    self._disk.check_room()
            yield task

    def _load(self, caller: Caller, scratch: ScratchFile, task: Task, load: str) -> None:
        """Each part is read while the one before it is written."""
        stride = Stride(first=256, least=16 if task.input_columns else 1000)
        if not scratch.distinct:  # a chained task, whose URLs come later
            return
        upcoming, read = scratch.batch(load, 0, 256), 0
        while read < scratch.distinct:
            read, part = upcoming()
            if scratch.distinct > SHORT_LIST or scratch.size > SHORT_LIST_BYTES:
                self._disk.check_room()
            with stride.step() as rows:
                upcoming = scratch.batch(load, read, rows)
                self._store.write(intake.insert_batch, task, load, part)
            caller.check_is_there()
