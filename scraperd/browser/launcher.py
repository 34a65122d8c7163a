"""Finds Chromium, and runs it from a small parent process that cleans up after it.

An engine starts the launcher as a child process, or under systemd connects to its unit, `scraperd-browser`. Either way,
the launcher's stdin is a socket. It reads a `LaunchSpec` from that socket, passes back a descriptor for the DevTools
protocol, and then writes a `BrowserStatus` twice a second. When the engine or Chromium ends, even by SIGKILL, the
launcher kills all of Chromium's processes and removes its profile.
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

from scraperd.model.config import Browser
from scraperd.model.errors import Refused
from scraperd.model.limits import MAX_TAB_MEMORY

POLL_SECONDS = 0.5
_PROFILE_PREFIX = "scraperd-browser-"
_INHERITED_VARIABLES = ("PATH", "LANG", "TZ")
_EXEC_WITH_PIPE = 'exec "$@" 3<&0 4>&0 </dev/null'  # Chromium reads descriptor 3, and writes to 4.
_PROGRAM_NAMES = ("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser", "google-chrome")

# These flags block the traffic that cannot be intercepted: WebSocket, WebTransport, WebRTC, prefetching, and
# Chromium's calls to its own services.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
_UNWANTED_FEATURES = (
    # Each of these makes a new process or frame for a tab's next page.
    "BackForwardCache",
    "ProactivelySwapBrowsingInstance",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "IsolateSandboxedIframes",
    "OriginKeyedProcessesByDefault",
    # These would use the network, or change what is asked of it.
    "HttpsUpgrades",
    "MediaRouter",
    "WebRtcHideLocalIpsWithMdns",
)
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    *_NO_NETWORK,
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
    # In a separate process, the network service could crash unnoticed and lose the pages' cookies and requests.
    "--enable-features=NetworkServiceInProcess2",
    "--disable-site-isolation-trials",  # Frames stay in their tab's process, so their requests are intercepted too.
    "--block-new-web-contents",
    "--deny-permission-prompts",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-gpu",
    "--mute-audio",
    "--no-first-run",
)


def find_program(settings: Browser) -> str:
    """Returns the path of the configured Chromium, or of the first on the PATH. Raises Refused if there is none."""
    if found := next(filter(None, map(shutil.which, [settings.program] if settings.program else _PROGRAM_NAMES)), None):
        return found
    problem = f"there is no program {settings.program}" if settings.program else "none is on the daemon's PATH"
    raise Refused(
        f"rendering needs Chromium, and {problem}. Install the package chromium-headless-shell, "
        "or name another Chromium as `program` under [browser] in the config"
    )


def _command_line(program: str, profile: str, *, sandbox: bool) -> list[str]:
    return [program, *_FLAGS, *([] if sandbox else ["--no-sandbox"]), f"--user-data-dir={profile}"]


class LaunchSpec(msgspec.Struct):
    """The first message from an engine to the launcher, which says what to run."""

    program: str
    sandbox: bool


class BrowserStatus(msgspec.Struct):
    """The launcher's periodic report on its Chromium."""

    pid: int = 0
    memory: int = 0  # The bytes of all its processes, with shared memory counted once.
    exit_message: str = ""  # The end of its stderr, once it has exited.


def main() -> None:
    """Runs one Chromium for the client at stdin, and then tells the client why it ended."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt, ConnectionError), socket.socket(fileno=0) as connection:
        if first_line := connection.makefile("rb").readline():
            try:
                exit_message = _run(msgspec.json.decode(first_line, type=LaunchSpec), connection)
            except OSError as error:
                exit_message = str(error)
            _send_status(connection, BrowserStatus(exit_message=exit_message))


def _run(spec: LaunchSpec, connection: socket.socket) -> str:
    """Starts Chromium and waits until it or the client is gone. Returns the end of what Chromium wrote to stderr."""
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None  # Chromium's sandbox does not start as root.
    as_user: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
    chromium_end, client_end = socket.socketpair()
    with client_end:
        socket.send_fds(connection, [b"\n"], [client_end.fileno()])
    with _temporary_profile(user) as profile:
        with chromium_end:
            chromium = subprocess.Popen(
                ["/bin/sh", "-c", _EXEC_WITH_PIPE, "sh", *_command_line(spec.program, profile, sandbox=spec.sandbox)],
                stdin=chromium_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd=profile,
                env={key: os.environ[key] for key in _INHERITED_VARIABLES if key in os.environ}
                | {"HOME": profile, "TMPDIR": profile},
                start_new_session=True,
                **as_user,
            )
        try:
            return _monitor(chromium, connection)
        finally:
            processes = _process_tree(chromium.pid)
            with suppress(ProcessLookupError):
                os.killpg(chromium.pid, signal.SIGKILL)
            chromium.wait()
            psutil.wait_procs(processes, timeout=0.2)


def _monitor(chromium: "subprocess.Popen[bytes]", connection: socket.socket) -> str:
    """Reports Chromium's status and limits its memory. Returns its last output, or "" if the client left."""
    assert chromium.stderr is not None
    stderr_tail, log = b"", chromium.stderr.fileno()
    os.set_blocking(log, False)
    pids: set[int] = set()
    processes: list[psutil.Process] = []
    while True:
        has_ended = chromium.poll() is not None
        with suppress(BlockingIOError):
            stderr_tail = (stderr_tail + os.read(log, 2**20))[-4096:]
        if has_ended:
            return stderr_tail.decode(errors="replace").strip() or f"it exited with {chromium.returncode}"
        earlier, pids = pids, set(psutil.pids())
        if not processes or _has_changed(processes, started=pids - earlier, ended=earlier - pids):
            processes = _process_tree(chromium.pid)  # This reads every process of the machine.
        _send_status(connection, BrowserStatus(chromium.pid, _enforce_memory_limit(processes)))
        if select.select([connection], [], [], POLL_SECONDS)[0]:
            return ""


def _has_changed(tree: list[psutil.Process], *, started: set[int], ended: set[int]) -> bool:
    """Returns whether a process of the tree has ended, or has started another."""
    members = {process.pid for process in tree}
    for pid in started - members:
        with suppress(psutil.Error):
            if psutil.Process(pid).ppid() in members:
                return True
    return bool(members & ended)


def _enforce_memory_limit(processes: list[psutil.Process]) -> int:
    """Kills any process that has grown too large, which a page sees as a crash. Returns the processes' total memory."""
    own, shared = 0, 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_info()
            own, shared = own + memory.rss - memory.shared, max(shared, memory.shared)
            if memory.rss > MAX_TAB_MEMORY:
                process.kill()
    return own + shared


def _process_tree(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []


def _send_status(connection: socket.socket, status: BrowserStatus) -> None:
    with suppress(BlockingIOError):  # A frozen engine must not block the launcher.
        connection.send(msgspec.json.encode(status) + b"\n", socket.MSG_DONTWAIT)


@contextmanager
def _temporary_profile(user: pwd.struct_passwd | None) -> Iterator[str]:
    """Creates a folder for Chromium's profile, and removes it afterwards.

    The folder is locked while it is in use. An unlocked one was left by a launcher that got SIGKILL, so it is removed
    here too.
    """
    parent = Path("/tmp" if user else tempfile.gettempdir())  # Root's TMPDIR may be closed to that user.
    for old in parent.glob(f"{_PROFILE_PREFIX}*"):
        with suppress(OSError), _locked(old):
            if any(old.iterdir()):  # An empty one may be new, and about to be locked.
                shutil.rmtree(old)
    folder = tempfile.mkdtemp(prefix=_PROFILE_PREFIX, dir=parent)
    try:
        with _locked(Path(folder), wait=True):
            if user:
                os.chown(folder, user.pw_uid, user.pw_gid)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Holds a lock on the folder. Unless `wait` is set, it raises OSError if another process has the lock."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


if __name__ == "__main__":
    main()
