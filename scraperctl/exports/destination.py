"""Where an export goes: to stdout, to another stream, or to a file."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import BinaryIO, Literal, cast

from scraperctl.exports.files import check_writable, is_stream, whole_file


@dataclass(frozen=True)
class Destination:
    """The place that an export is written to. A stream is a pipe or a device, which has no old content to protect."""

    kind: Literal["stdout", "stream", "file"]
    address: str = ""  # as given with -o
    is_terminal: bool = False
    is_partial: bool = False  # the rows are a bad run's, so they go beside the last good ones

    @property
    def path(self) -> str:
        return self.address + ".partial" * self.is_partial

    @property
    def name(self) -> str:
        """The destination as messages show it."""
        return self.path or "stdout"

    @property
    def is_compressed(self) -> bool:
        return self.address.lower().endswith(".gz")

    @property
    def keeps_content(self) -> bool:
        """Whether it holds the last export until the next one is complete."""
        return self.kind == "file"

    def as_partial(self) -> "Destination":
        """Returns where a bad run's rows go instead. A stream is returned unchanged."""
        return replace(self, is_partial=True) if self.keeps_content else self

    def check(self) -> None:
        """Raises BadInput if the destination cannot be written, so that this is known before any work is done."""
        if self.kind != "stdout":
            check_writable(self.address)

    def open_raw(self) -> AbstractContextManager[BinaryIO]:
        """Opens the destination with no compression. A file is replaced only if the block ends without an error."""
        return nullcontext(sys.stdout.buffer) if self.kind == "stdout" else whole_file(self.path)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Opens the destination like `open_raw`, but through gzip if its name ends in .gz."""
        with self.open_raw() as out:
            if self.is_compressed:
                from gzip import GzipFile

                with GzipFile(filename="", mode="wb", fileobj=out, compresslevel=4, mtime=0) as compressed:
                    yield cast(BinaryIO, compressed)
            else:
                yield out
            out.flush()


def parse_destination(address: str | None, *, stdout_is_terminal: bool) -> Destination:
    """Returns the destination that -o names. It is stdout if there is no -o."""
    if address is None or address == "-":
        return Destination("stdout", is_terminal=stdout_is_terminal)
    if is_stream(address):
        return Destination("stream", address, stdout_is_terminal and address == "/dev/stdout")
    return Destination("file", address)
