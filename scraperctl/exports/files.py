"""Writes files atomically, so that the whole new file appears or nothing changes. Also provides temporary files."""

import errno
import os
import re
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scraperd.model.errors import BadInput
from scraperd.model.text import printable

_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


@contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    """Opens a new file that replaces `path` if the block has no error. A pipe or a device is written directly."""
    with write_errors_explained(path):
        if (descriptor := _descriptor(path)) is not None:
            with os.fdopen(os.dup(descriptor), "wb") as file:  # opening it anew would undo the shell's >>
                yield file
        elif _is_special(path):
            with Path(path).open("wb") as file:
                yield file
        else:
            with _replacing(Path(os.path.realpath(path))) as file:
                yield file


def keep_copy(path: str, copy: str) -> None:
    """Copies a file with its permissions. It does nothing if there is no such file, or if the copy exists already."""
    if Path(path).is_file() and not os.path.lexists(copy):
        with whole_file(copy) as out, Path(path).open("rb") as original:
            with suppress(PermissionError):  # some file systems have no permissions
                os.fchmod(out.fileno(), stat.S_IMODE(os.fstat(original.fileno()).st_mode))
            shutil.copyfileobj(original, out)


def check_writable(path: str) -> None:
    """Raises BadInput for a path that `whole_file` would refuse, so that this is known before the work is done."""
    with write_errors_explained(path):
        if (descriptor := _descriptor(path)) is not None:
            os.fstat(descriptor)
        elif not _is_special(path):
            with _open_folder(Path(os.path.realpath(path)).parent) as folder, new_draft(folder):
                pass


def check_folder(path: str) -> None:
    """Raises BadInput for a folder that could not be created or written in."""
    with write_errors_explained(path):
        whole = Path(path).absolute()
        with _open_folder(next(filter(os.path.lexists, [whole, *whole.parents]))) as folder, new_draft(folder):
            pass


def is_stream(path: str) -> bool:
    """Returns whether the path is a pipe or a device, which has no old content to protect."""
    return bool(re.match("/dev/(std|fd/)|/proc/", path)) or (Path(path).exists() and not Path(path).is_file())


@contextmanager
def write_errors_explained(path: str) -> Iterator[None]:
    """Turns an OSError in the block into a BadInput that names the path and the cause."""
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has closed the pipe, which is not an error
    except OSError as error:
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror or error
        raise BadInput(printable(f"cannot write {path}: {reason}")) from None


def _descriptor(path: str) -> int | None:
    """Returns the file descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, or else None."""
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path)
    return int(found[1]) if found else _STREAMS.get(path)


def _is_special(path: str) -> bool:
    """Returns whether the path is a pipe or a device. Raises for a read-only file, though a rename could replace it."""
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
    """Opens a draft with the target's mode and owner. After the block, it is synced and takes the target's name."""
    with _open_folder(target.parent) as folder, new_draft(folder) as (file, draft):
        with suppress(FileNotFoundError, PermissionError):
            old = target.stat()
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            os.fchown(file.fileno(), -1, old.st_gid)
            os.fchown(file.fileno(), old.st_uid, -1)
        yield file
        publish(file, folder, draft, target.name)
    sync_folder(target.parent)


def publish(file: BinaryIO, folder: int, draft: str, name: str) -> None:
    """Syncs a finished draft and gives it its final name. A symbolic link of that name is replaced, not followed."""
    file.flush()
    os.fsync(file.fileno())
    if not os.access(draft, os.F_OK, dir_fd=folder):
        os.link(f"/proc/self/fd/{file.fileno()}", draft, dst_dir_fd=folder)
    os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)


def sync_folder(path: Path) -> None:
    """Makes the folder's new names survive a power cut, if it can be read and its file system can sync it."""
    with suppress(OSError), ExitStack() as stack:
        stack.callback(os.close, folder := os.open(path, os.O_RDONLY | os.O_DIRECTORY))
        os.fsync(folder)


@contextmanager
def _open_folder(path: Path) -> Iterator[int]:
    folder = os.open(path, os.O_PATH | os.O_DIRECTORY)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def new_draft(folder: int) -> Iterator[tuple[BinaryIO, str]]:
    """Opens a new file in the folder, and gives it with a temporary name.

    Where the file system allows it, the file is not linked under that name yet, so a killed process leaves nothing
    behind.
    """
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


def write_via_temporary_file(destination: AbstractContextManager[BinaryIO], build: Callable[[Path], None]) -> None:
    """Has `build` write a file in a temporary folder, and copies that file to the destination.

    This is for a format whose library must seek, because the destination may be a pipe or be compressed.
    """
    with destination as out, tempfile.TemporaryDirectory(prefix="scraperctl-") as folder:
        path = Path(folder, "export")
        try:
            build(path)
        except (OSError, sqlite3.OperationalError) as error:
            raise temporary_space_error(error) from None
        with path.open("rb") as file:
            shutil.copyfileobj(file, out)


@contextmanager
def temporary_database(schema: str) -> Iterator[sqlite3.Connection]:
    """Opens a database for what an export cannot hold in memory. Its file has no name, so a kill leaves nothing."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; {schema}")
            yield database
    except sqlite3.OperationalError as error:
        raise temporary_space_error(error) from None


def temporary_space_error(error: Exception) -> BadInput:
    reason = getattr(error, "strerror", None) or error
    return BadInput(f"cannot write the export's temporary files: {reason}. Set TMPDIR to a folder with room.")
