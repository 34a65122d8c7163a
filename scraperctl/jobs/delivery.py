"""Gets the changes of each good run to an output once, however the client of that run ended.

The daemon keeps a run's changes until a client reports them as written. A client could be killed between putting its
file in place and that report. So it first leaves a receipt, by which the next client can recognize that very file.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

from scraperctl.client import Client
from scraperctl.exports.plan import Export


class Delivery:
    """The writing of one good run's changes, together with those of earlier runs that reached no output."""

    def __init__(self, client: Client, task: int) -> None:
        runs = client.patiently(lambda: client.undelivered(task))
        self._client, self._task = client, task
        self.earlier = [run["task"] for run in runs if not _is_in_place(run["receipt"])]
        if written := [run["task"] for run in runs if run["task"] not in self.earlier]:
            client.patiently(lambda: client.delivered(written))  # now, since this run may replace their file

    def with_receipt(self, export: Export) -> Export:
        """Returns the export, made to leave a receipt just before its file is put in place."""

        def leave_receipt(status: os.stat_result) -> None:
            self._report(_receipt(Path(export.destination.path).absolute(), status))

        return replace(export, destination=replace(export.destination, before_replacing=leave_receipt))

    def confirm(self) -> None:
        """Tells the daemon that the changes have been written."""
        self._report(None)

    def _report(self, receipt: str | None) -> None:
        self._client.patiently(lambda: self._client.delivered([*self.earlier, self._task], receipt))


def _receipt(path: Path, status: os.stat_result) -> str:
    return json.dumps([str(path), status.st_ino, status.st_size, status.st_mtime_ns])


def _is_in_place(receipt: str | None) -> bool:
    """Returns whether a receipt's file is at its path. In any doubt it is not, so that no change is lost."""
    try:
        path = Path(json.loads(receipt or "")[0])
        return _receipt(path, path.stat()) == receipt
    except (OSError, ValueError, TypeError, LookupError):
        return False
