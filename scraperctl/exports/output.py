"""-o FILE: the whole file appears, or nothing changes."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scraperd.model.errors import BadInput
from scraperd.model.text import printable

_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


@contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. A pipe or a device is written as it goes."""
    with _explained(path):
        if (descriptor := _descriptor(path)) is not None:
            with os.fdopen(os.dup(descriptor), "wb") as file:  # opening it anew would undo the shell's >>
                yield file
        elif _is_special(path):
            with Path(path).open("wb") as file:
                yield file
        else:
            with _replacing(Path(os.path.realpath(path))) as file:
                yield file


def check_writable(path: str) -> None:
    """Refuses now a path that `whole_file` would refuse once the work is done."""
    with _explained(path):
        if (descriptor := _descriptor(path)) is not None:
            os.fstat(descriptor)
        elif not _is_special(path):
            with _draft(Path(os.path.realpath(path)).parent):
                pass


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough, which is no fault
    except OSError as error:
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror or error
        raise BadInput(printable(f"cannot write {path}: {reason}")) from None


def _descriptor(path: str) -> int | None:
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path)
    return int(found[1]) if found else _STREAMS.get(path)


def _is_special(path: str) -> bool:
    """Whether it is a pipe or a device. What may not be written raises, though a rename could replace it."""
    if path.endswith("/") or Path(path).is_dir():
        raise OSError(errno.EISDIR, "it is a folder; name a file")
    try:
        mode = Path(path).stat().st_mode
    except FileNotFoundError:
        return False
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return not stat.S_ISREG(mode)


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    with _draft(target.parent) as (file, folder, name):
        with suppress(FileNotFoundError, PermissionError):
            old = target.stat()
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            os.fchown(file.fileno(), -1, old.st_gid)
            os.fchown(file.fileno(), old.st_uid, -1)
        yield file
        file.flush()
        os.fsync(file.fileno())
        if not os.access(name, os.F_OK, dir_fd=folder):
            os.link(f"/proc/self/fd/{file.fileno()}", name, dst_dir_fd=folder)
        os.replace(name, target.name, src_dir_fd=folder, dst_dir_fd=folder)
        with suppress(OSError), ExitStack() as stack:  # not every folder can be read or synced
            stack.callback(os.close, readable := os.open(".", os.O_RDONLY, dir_fd=folder))
            os.fsync(readable)


@contextmanager
def _draft(parent: Path) -> Iterator[tuple[BinaryIO, int, str]]:
    """A new file, its folder, and a name for it there. Where it can, it has no name yet, so a kill leaves nothing."""
    name = f".scraperctl-{os.urandom(8).hex()}.tmp"
    folder = os.open(parent, os.O_PATH | os.O_DIRECTORY)
    try:
        try:
            descriptor = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666, dir_fd=folder)
        except OSError:
            descriptor = os.open(name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666, dir_fd=folder)
        with os.fdopen(descriptor, "wb") as file:
            yield file, folder, name
    finally:
        with suppress(OSError):
            os.unlink(name, dir_fd=folder)
        os.close(folder)
