"""The process that runs one Chromium for whoever is on the socket at its stdin, and clears up after it.

It reads an `Order`, passes back Chromium's end of the protocol as a descriptor, and then writes a `Bulletin` now and
then. When either side is gone, however it ended, so are Chromium and its profile. An engine starts it as a child, or
under systemd connects to its unit.
"""

import fcntl
import os
import pwd
import select
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil

from scraperd.browser.program import command
from scraperd.model.limits import MAX_TAB_MEMORY

LOOK_SECONDS = 0.5
_PREFIX = "scraperd-browser-"
_PASSED_ON = ("PATH", "LANG", "TZ")
_ON_ITS_PIPE = 'exec "$@" 3<&0 4>&0 </dev/null'  # Chromium reads descriptor 3, and writes to 4


class Order(msgspec.Struct):
    program: str
    sandbox: bool


class Bulletin(msgspec.Struct):
    pid: int = 0
    memory: int = 0  # of all its processes, with what they share counted once
    last_words: str = ""  # once it has ended


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt, ConnectionError), socket.socket(fileno=0) as line:
        if asked := line.makefile("rb").readline():
            try:
                last_words = _run(msgspec.json.decode(asked, type=Order), line)
            except OSError as error:
                last_words = str(error)
            _tell(line, Bulletin(last_words=last_words))


def _run(order: Order, line: socket.socket) -> str:
    """Returns the end of what Chromium wrote to its stderr."""
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None  # its sandbox does not start as root
    as_user: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
    its_end, their_end = socket.socketpair()
    with their_end:
        socket.send_fds(line, [b"\n"], [their_end.fileno()])
    with _profile(user) as profile:
        with its_end:
            chromium = subprocess.Popen(
                ["/bin/sh", "-c", _ON_ITS_PIPE, "sh", *command(order.program, profile, sandbox=order.sandbox)],
                stdin=its_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd=profile,
                env={key: os.environ[key] for key in _PASSED_ON if key in os.environ}
                | {"HOME": profile, "TMPDIR": profile},
                start_new_session=True,
                **as_user,
            )
        try:
            return _watch(chromium, line)
        finally:
            family = _family(chromium.pid)
            with suppress(ProcessLookupError):
                os.killpg(chromium.pid, signal.SIGKILL)
            chromium.wait()
            psutil.wait_procs(family, timeout=0.2)


def _watch(chromium: "subprocess.Popen[bytes]", line: socket.socket) -> str:
    assert chromium.stderr is not None
    said, log = b"", chromium.stderr.fileno()
    os.set_blocking(log, False)
    pids: list[int] = []
    while True:
        has_ended = chromium.poll() is not None
        with suppress(BlockingIOError):
            said = (said + os.read(log, 2**20))[-4096:]
        if has_ended:
            return said.decode(errors="replace").strip() or f"it exited with {chromium.returncode}"
        if (present := psutil.pids()) != pids:  # to find a family, psutil reads every process of the machine
            pids, family = present, _family(chromium.pid)
        _tell(line, Bulletin(chromium.pid, _curb_memory(family)))
        if select.select([line], [], [], LOOK_SECONDS)[0]:
            return ""


def _curb_memory(family: list[psutil.Process]) -> int:
    """Kills any process that has grown too large, which a page sees as a crash. Returns the memory of them all."""
    own, shared = 0, 0
    for process in family:
        with suppress(psutil.Error):
            memory = process.memory_info()
            own, shared = own + memory.rss - memory.shared, max(shared, memory.shared)
            if memory.rss > MAX_TAB_MEMORY:
                process.kill()
    return own + shared


def _family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        head = psutil.Process(pid)
        return [head, *head.children(recursive=True)]
    return []


def _tell(line: socket.socket, bulletin: Bulletin) -> None:
    with suppress(BlockingIOError):  # an engine that is frozen must not keep this from its watch
        line.send(msgspec.json.encode(bulletin) + b"\n", socket.MSG_DONTWAIT)


@contextmanager
def _profile(user: pwd.struct_passwd | None) -> Iterator[str]:
    """A folder that is locked while it is in use. One that is not has lost its warden to a SIGKILL, and is removed."""
    within = Path("/tmp" if user else tempfile.gettempdir())  # root's own may be closed to that user
    for old in within.glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(old):
            if any(old.iterdir()):  # else it may be about to be locked
                shutil.rmtree(old)
    folder = tempfile.mkdtemp(prefix=_PREFIX, dir=within)
    try:
        with _locked(Path(folder), wait=True):
            if user:
                os.chown(folder, user.pw_uid, user.pw_gid)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


if __name__ == "__main__":
    main()
