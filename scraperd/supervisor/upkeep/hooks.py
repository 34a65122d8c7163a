"""Runs a command of the config for a task that has completed."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

import gevent

from scraperd.model.units import show_duration
from scraperd.supervisor.upkeep import hook_guard
from scraperd.system.clock import uptime
from scraperd.system.lifeline import die_with
from scraperd.system.memory_file import create_memory_file


def run_hook(
    command: Sequence[str], stdin: str, env: dict[str, str], seconds: float, lease_end: Callable[[], float]
) -> str | None:
    """Returns how it ended, in words; None if it was cut short by this node's trouble and must run again."""
    try:
        script = [sys.executable, "-I", "-S", hook_guard.__file__]
        guard = subprocess.Popen(script, bufsize=0, stdin=subprocess.PIPE, process_group=0)
    except OSError:
        return None
    supervisor, told = os.getpid(), lease_end()

    def tie() -> None:
        """In the child, so that there is no moment at which the hook runs unguarded."""
        die_with(supervisor)
        _tell(guard, os.getpid(), told)

    with guard:
        try:
            # A file in memory, not a pipe: a hook need not read it, and we need not wait for that.
            with os.fdopen(create_memory_file("task"), "w+b") as task:
                task.write(stdin.encode() + b"\n")
                task.seek(0)
                hook = subprocess.Popen(command, stdin=task, env=os.environ | env, process_group=0, preexec_fn=tie)
        except OSError as error:
            return f"could not start: {command[0]}: {error.strerror}" if error.filename else None
        deadline = monotonic() + seconds
        try:
            while (status := hook.poll()) is None and uptime() < lease_end():
                if monotonic() > deadline:
                    return f"was killed after {show_duration(seconds)} (hook_timeout)"
                if told != lease_end():
                    _tell(guard, hook.pid, told := lease_end())
                gevent.sleep(0.05)
        finally:
            if hook.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(hook.pid, signal.SIGKILL)
                hook.wait()
            guard.kill()  # what a hook that ended has left running is its own affair
    if status is None or (status == -signal.SIGKILL and uptime() >= told):
        return None
    if status < 0:
        return f"was killed by signal {-status}"
    return f"failed with exit code {status}" if status else "succeeded"


def _tell(guard: subprocess.Popen[bytes], group: int, lease_end: float) -> None:
    assert guard.stdin
    with suppress(BrokenPipeError):
        guard.stdin.write(b"%d %r\n" % (group, lease_end))
