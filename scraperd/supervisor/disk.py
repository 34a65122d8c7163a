"""Halts the work, and refuses long lists, while the state folder's disk is short of room or the store is gone."""

from pathlib import Path

import psutil

from scraperd.model.errors import Unavailable
from scraperd.model.units import show_size
from scraperd.store.base import Store
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.halts import Halts


class Disk:
    def __init__(self, folder: Path, file: ConfigFile, halts: Halts, store: Store) -> None:
        self._folder, self._file, self._halts, self._store = folder, file, halts, store

    def check_store(self) -> None:
        self._halts.set("displaced", complaint := self._store.displaced())
        if complaint:  # writes are then tried until they work, and each try empties the store's log
            self._halts.write_failed(Unavailable(complaint))

    def check(self) -> None:
        self.check_store()
        folder = self._folder
        try:
            free, least = psutil.disk_usage(str(folder)).free, self._file.config.min_free_disk
        except OSError as error:
            self._halts.set("low_disk", f"the disk at {folder} cannot be read ({error.strerror})")
            return
        reason = f"the disk at {folder} has {show_size(free)} free, less than min_free_disk ({show_size(least)})"
        self._halts.set("low_disk", reason if free < least else None)

    def check_room(self) -> None:
        """For long lists, which could fill the disk so that not even `delete` would work."""
        self.check()
        if (reason := self._halts.low_disk) and not self._store.shared:
            raise Unavailable(f"{reason}. Nothing was added; make room, or delete a task.")
