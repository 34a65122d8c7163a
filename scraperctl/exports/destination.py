"""Where an export goes: to stdout, to another stream, to a file, or to a PostgreSQL server."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal, cast

from scraperctl.exports.files import check_writable, is_stream, whole_file
from scraperd.model.errors import BadInput
from scraperd.model.secrets import Secrets, hide_in_message
from scraperd.system.secrets import SecretReader

_HOST = r"(?:\[[^\]@/]*\]|[^:@/?,\[]*)(?::[0-9]*)?"
# This is stricter than libpq, which takes a part of a password with a bare @ or / for the host, and then prints it.
_POSTGRESQL_URL = re.compile(
    rf"postgres(?:ql)?://(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?[^@]*)?"
)
_MEANT_AS_A_DATABASE = re.compile(r"://|^\s*postgres(?:ql)?:|(?:^|\s)(?:dbname|password)=", re.IGNORECASE)


@dataclass(frozen=True)
class Destination:
    """The place that an export is written to. A stream is a pipe or a device, which has no old content to protect."""

    kind: Literal["stdout", "stream", "file", "postgresql"]
    address: str = field(default="", repr=False)  # as given with -o, so it may hold a password
    is_terminal: bool = False
    secrets: Secrets = field(default_factory=dict, repr=False)  # those that a database's URL refers to
    is_partial: bool = False  # the rows are a bad run's, so they go beside the last good ones
    # If set, it is called with the status of a new file that is complete, just before that takes the old one's place.
    before_replacing: Callable[[os.stat_result], object] | None = None

    @property
    def path(self) -> str:
        return self.address + ".partial" * self.is_partial

    @property
    def name(self) -> str:
        """The destination as messages show it, with no password."""
        if self.kind == "postgresql" and (url := _POSTGRESQL_URL.fullmatch(self.address)):
            user = f"{url['user']}@" if url["user"] else ""
            return hide_in_message(self.secrets, f"postgresql://{user}{url['place']}")
        return self.path or "stdout"

    @property
    def is_compressed(self) -> bool:
        return self.kind != "postgresql" and self.address.lower().endswith(".gz")

    @property
    def keeps_content(self) -> bool:
        """Whether the destination holds the last export until the next one is complete."""
        return self.kind in ("file", "postgresql")

    def check(self) -> None:
        """Raises BadInput if the file or stream cannot be written, so that this is known before any work is done."""
        if self.kind in ("stream", "file"):
            check_writable(self.address)

    @contextmanager
    def open_raw(self) -> Iterator[BinaryIO]:
        """Opens the destination with no compression. A file is replaced only if the block ends without an error."""
        with nullcontext(sys.stdout.buffer) if self.kind == "stdout" else whole_file(self.path) as out:
            yield out
            if self.before_replacing and self.kind == "file":
                out.flush()
                self.before_replacing(os.fstat(out.fileno()))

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


def parse_destination(address: str | None, *, stdout_is_terminal: bool, folder: Path = Path()) -> Destination:
    """Returns the destination that -o names. It is stdout if there is no -o.

    A database's URL may refer to secrets, or be one. `folder` is where the paths of their files start.
    """
    if address is None or address == "-":
        return Destination("stdout", is_terminal=stdout_is_terminal)
    reader = SecretReader(folder)
    if _POSTGRESQL_URL.fullmatch(url := reader.url(address)):
        return Destination("postgresql", url, secrets=reader.secrets)
    if reader.secrets or _MEANT_AS_A_DATABASE.search(address):  # it is not quoted, because it may hold a password
        raise BadInput(
            "an output is a file, or a URL of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "In a user name or a password, write @ as %40, / as %2F and ? as %3F"
        )
    if is_stream(address):
        return Destination("stream", address, stdout_is_terminal and address == "/dev/stdout")
    return Destination("file", address)
