"""Unpacks a list from gzip, bzip2, xz or zip, and distinguishes a workbook from text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from scraperd.model.errors import BadInput
from scraperd.model.limits import KIB, MIB
from scraperd.model.text import format_size

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK_BYTES = 64 * KIB
MAX_ARCHIVE_BYTES = 512 * MIB  # a zip or a workbook is read from its end, so it is copied to a scratch file
_MAX_LAYERS = 3
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class Workbook(NamedTuple):
    """A workbook that was copied to a temporary file."""

    file: IO[bytes]  # a real file, at its start


class _PushbackStream(io.RawIOBase):
    """A stream that first repeats the bytes that were already read from it, because a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._head.read(len(view)) or _read(self._rest, len(view))
        view[: len(data)] = data
        return len(data)


@contextmanager
def unpacked(file: IO[bytes]) -> Iterator[Workbook | Iterator[bytes]]:
    """Removes each layer of compression, and gives either a workbook or the chunks of a text."""
    with ExitStack() as stack:
        for _ in range(_MAX_LAYERS + 1):
            head = _read(file, 10)
            file = io.BufferedReader(_PushbackStream(head, file), CHUNK_BYTES)
            if head.startswith(b"\x1f\x8b"):
                file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
            elif re.match(rb"BZh[1-9]1AY&SY", head):
                file = stack.enter_context(bz2.open(file))
            elif head.startswith(b"\xfd7zXZ\0"):
                file = stack.enter_context(lzma.open(file))
            elif head.startswith((_ZIP, _OLD_EXCEL)):
                copy = stack.enter_context(_temporary_copy(file))
                if not head.startswith(_ZIP) or (member := _only_member(copy, stack)) is None:
                    copy.seek(0)
                    yield Workbook(copy)
                    return
                file = member
            else:
                yield _chunks(file)
                return
        raise BadInput(f"it is compressed more than {_MAX_LAYERS} times over; unpack it first")


def _read(file: IO[bytes], size: int) -> bytes:
    try:
        return file.read(size)
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise BadInput(f"its compressed data is cut short or damaged ({error}); get the file again") from None


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := _read(file, CHUNK_BYTES):
        yield chunk
        if len(chunk) < CHUNK_BYTES:  # a terminal ends its input once, and would be waited for again
            return


@contextmanager
def _temporary_copy(file: IO[bytes]) -> Iterator[IO[bytes]]:
    with TemporaryFile() as copy:
        for chunk in _chunks(file):
            copy.write(chunk)
            if copy.tell() > MAX_ARCHIVE_BYTES:
                raise BadInput(f"a zip or a workbook may have {format_size(MAX_ARCHIVE_BYTES)}; use CSV, or gzip")
        copy.flush()
        yield copy


def _only_member(file: IO[bytes], stack: ExitStack) -> IO[bytes] | None:
    """Opens the single file in a zip. Returns None if the zip is a workbook."""
    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if _WORKBOOK_PARTS.intersection(names):
            return None
        if len(names) != 1:
            raise BadInput(f"it is a zip of {len(names)} files, not a list or a workbook; unpack it, or save it as CSV")
        return stack.enter_context(archive.open(names[0]))
    except (zipfile.BadZipFile, RuntimeError, ValueError, EOFError, OverflowError) as error:
        raise BadInput(f"it is a zip or a workbook that is damaged or has a password ({error})") from None
