"""Runs a hook, which is a command from the config's `[hooks]` that a task names, as in `--on-complete`."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

import gevent

from scraperd.model.text import format_duration
from scraperd.store.background import HOOK_SUCCEEDED
from scraperd.supervisor import hook_guard
from scraperd.system.memory_file import create_memory_file
from scraperd.system.process import die_with, uptime


def run_hook(
    command: Sequence[str], stdin: str, env: dict[str, str], seconds: float, lease_end: Callable[[], float]
) -> str | None:
    """Runs the command for at most `seconds`, and returns how it ended, in words for the task's log.

    Returns None if a problem of this node interrupted it, such as the end of its lease, so that it must run again. A
    second process, `hook_guard.py`, kills the hook if the supervisor dies or freezes.
    """
    try:
        script = [sys.executable, "-I", "-S", hook_guard.__file__]
        guard = subprocess.Popen(script, bufsize=0, stdin=subprocess.PIPE, process_group=0)
    except OSError:
        return None
    supervisor, sent_lease_end = os.getpid(), lease_end()

    def register_with_guard() -> None:
        """Runs in the child before the command starts, so that the hook is never running without a guard."""
        die_with(supervisor)
        _update_guard(guard, os.getpid(), sent_lease_end)

    with guard:
        try:
            # With a pipe for stdin, the write could block on a hook that does not read it.
            with os.fdopen(create_memory_file("task"), "w+b") as task:
                task.write(stdin.encode() + b"\n")
                task.seek(0)
                hook = subprocess.Popen(
                    command, stdin=task, env=os.environ | env, process_group=0, preexec_fn=register_with_guard
                )
        except OSError as error:
            return f"could not start: {command[0]}: {error.strerror}" if error.filename else None
        deadline = monotonic() + seconds
        try:
            while (status := hook.poll()) is None and uptime() < lease_end():
                if monotonic() > deadline:
                    return f"was killed after {format_duration(seconds)} (hook_timeout)"
                if sent_lease_end != lease_end():
                    _update_guard(guard, hook.pid, sent_lease_end := lease_end())
                gevent.sleep(0.05)
        finally:
            if hook.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(hook.pid, signal.SIGKILL)
                hook.wait()
            guard.kill()  # processes that a finished hook has left behind may go on running
    if status is None or (status == -signal.SIGKILL and uptime() >= sent_lease_end):
        return None
    if status < 0:
        return f"was killed by signal {-status}"
    return f"failed with exit code {status}" if status else HOOK_SUCCEEDED


def _update_guard(guard: subprocess.Popen[bytes], group: int, lease_end: float) -> None:
    """Tells the guard which process group to kill, and when the lease ends."""
    assert guard.stdin
    with suppress(BrokenPipeError):
        guard.stdin.write(b"%d %r\n" % (group, lease_end))
