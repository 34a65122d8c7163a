"""Writes files so that the whole of one appears, or nothing changes."""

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
    with explained(path):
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
    with explained(path):
        if (descriptor := _descriptor(path)) is not None:
            os.fstat(descriptor)
        elif not _is_special(path):
            with _opened(Path(os.path.realpath(path)).parent) as folder, _draft(folder):
                pass


def check_folder(path: str) -> None:
    """Refuses now a folder that could not be made or written in."""
    with explained(path):
        whole = Path(path).absolute()
        with _opened(next(filter(os.path.lexists, [whole, *whole.parents]))) as folder, _draft(folder):
            pass


def write_within(folder: int, name: str, content: bytes) -> None:
    """A symbolic link of that name is replaced, and not followed. Nothing is synced, since files come in thousands."""
    with _draft(folder) as (file, draft):
        file.write(content)
        file.flush()
        _publish(file, folder, draft, name)


def is_stream(path: str) -> bool:
    """Whether it is a pipe or a device, which has no last good content to keep."""
    return bool(re.match("/dev/(std|fd/)|/proc/", path)) or (Path(path).exists() and not Path(path).is_file())


@contextmanager
def explained(path: str) -> Iterator[None]:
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
    with _opened(target.parent) as folder, _draft(folder) as (file, draft):
        with suppress(FileNotFoundError, PermissionError):
            old = target.stat()
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            os.fchown(file.fileno(), -1, old.st_gid)
            os.fchown(file.fileno(), old.st_uid, -1)
        yield file
        file.flush()
        os.fsync(file.fileno())
        _publish(file, folder, draft, target.name)
        with suppress(OSError), ExitStack() as stack:  # not every folder can be read or synced
            stack.callback(os.close, readable := os.open(".", os.O_RDONLY, dir_fd=folder))
            os.fsync(readable)


def _publish(file: BinaryIO, folder: int, draft: str, name: str) -> None:
    if not os.access(draft, os.F_OK, dir_fd=folder):
        os.link(f"/proc/self/fd/{file.fileno()}", draft, dst_dir_fd=folder)
    os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    folder = os.open(path, os.O_PATH | os.O_DIRECTORY)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def _draft(folder: int) -> Iterator[tuple[BinaryIO, str]]:
    """A new file, and a name for it in the folder. Where it can, it has no name yet, so a kill leaves nothing."""
    name = f".scraperctl-{os.urandom(8).hex()}.tmp"
    try:
        try:
            descriptor = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666, dir_fd=folder)
        except OSError:
            descriptor = os.open(name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666, dir_fd=folder)
        with os.fdopen(descriptor, "wb") as file:
            yield file, name
    finally:
        with suppress(OSError):
            os.unlink(name, dir_fd=folder)
