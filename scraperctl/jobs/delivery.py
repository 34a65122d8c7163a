"""Gets the changes of each good run to each output once, however the client of that run ended.

The daemon keeps a run's changes until a client reports them as written. A client could be killed between writing an
output and that report. So it first leaves a receipt with the daemon, by which the next client can recognize the very
file, or the database's transaction. A pipe keeps nothing that could be recognized.
"""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from scraperctl.client import Client
from scraperctl.exports.plan import Export, WriteMark


class _Receipt(msgspec.Struct):
    """How far the writing of one run's changes had come. An output is named by its `Output.identity`."""

    written: list[str] = []  # the outputs that have them
    output: str = ""  # the one that was about to get them
    is_last: bool = False  # no other output was left
    path: str | None = None  # its file, unless it is on a database server
    proof: str = ""  # what that file's status, or the mark in that database, is once it has them
    is_database: bool = False


class Delivery:
    """The writing of one good run's changes, together with those of earlier runs that did not reach every output."""

    def __init__(self, client: Client, task: int, exports: Mapping[str, Export]) -> None:
        """Works out what earlier clients wrote. `exports` has this run's exports of changes, by their outputs."""
        self._client, self._task, self._exports = client, task, exports
        self._written: dict[int, list[str]] = {}  # by run, oldest first, the outputs that have its changes
        for run in client.patiently(lambda: client.undelivered(task)):
            receipt = _decoded(run["receipt"])
            is_written = self._was_written(receipt)
            if is_written and receipt.is_last:
                self._report([run["task"]], None)  # now, since this run may replace the proof
            else:
                self._written[run["task"]] = receipt.written + [receipt.output] * is_written
                if is_written:
                    self._report([run["task"]], _Receipt(self._written[run["task"]]))
        self._written[task] = []

    def write(self, write_export: Callable[[Export, list[int]], None]) -> None:
        """Has the outputs written. The function takes an export, and the earlier runs whose changes come first."""
        for output in self._exports:
            self._write_output(output, write_export)
        self._report([*self._written], None)

    def _write_output(self, output: str, write_export: Callable[[Export, list[int]], None]) -> None:
        export, is_last = self._exports[output], output == [*self._exports][-1]
        owed = [run for run, written in self._written.items() if output not in written]
        destination = export.destination
        path = str(Path(destination.path).absolute()) if destination.kind == "file" else None

        def leave_receipts(proof: str) -> None:
            for run in owed:
                self._report([run], _Receipt(self._written[run], output, is_last, path, proof, export.writes_in_place))

        if export.writes_in_place:
            leave_receipts(token := os.urandom(16).hex())
            export = replace(export, mark=WriteMark(output, token))
        else:
            destination = replace(destination, before_replacing=lambda status: leave_receipts(_proof_of(status)))
            export = replace(export, destination=destination)
        write_export(replace(export, skips_delivered=True), owed[:-1])
        for run in () if is_last else owed:
            self._written[run].append(output)
            self._report([run], _Receipt(self._written[run]))

    def _report(self, runs: list[int], receipt: _Receipt | None) -> None:
        text = None if receipt is None else json.dumps(msgspec.to_builtins(receipt))  # it must be ASCII
        self._client.patiently(lambda: self._client.delivered(runs, text))

    def _was_written(self, receipt: _Receipt) -> bool:
        """Returns whether a receipt's output got the changes. In any doubt it did not, so that no change is lost."""
        if not receipt.is_database:
            with suppress(OSError, ValueError):
                return receipt.path is not None and _proof_of(Path(receipt.path).stat()) == receipt.proof
            return False
        if (export := self._exports.get(receipt.output)) is None or not export.writes_in_place:
            return False
        if receipt.path:  # it may have had another date or id
            export = replace(export, destination=replace(export.destination, address=receipt.path))
        return bool(export.format.load("has_mark")(export, WriteMark(receipt.output, receipt.proof)))


def _decoded(text: str | None) -> _Receipt:
    """Reads a receipt. Another program may have left any text."""
    with suppress(ValueError, RecursionError, msgspec.ValidationError):
        return msgspec.convert(json.loads(text or "{}"), _Receipt)
    return _Receipt()


def _proof_of(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
