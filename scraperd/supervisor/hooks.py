"""Runs a command of the config for a task that has completed."""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic

import gevent

from scraperd.model.units import show_duration
from scraperd.protocol.lifeline import die_with


def run_hook(
    command: Sequence[str], stdin: str, env: dict[str, str], seconds: float, may_go_on: Callable[[], bool]
) -> str | None:
    """Returns how it ended, in words; None if it was cut short by this node's trouble and must run again."""
    try:
        # A file in memory, not a pipe: a hook need not read it, and we need not wait for that.
        with os.fdopen(os.memfd_create("task"), "w+b") as task:
            task.write(stdin.encode() + b"\n")
            task.seek(0)
            process = subprocess.Popen(
                command,
                stdin=task,
                env=os.environ | env,
                process_group=0,
                preexec_fn=partial(die_with, os.getpid()),
            )
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        return f"could not start: {command[0]}: {error.strerror}"
    except OSError as error:
        return f"could not start: {error.strerror}" if error.filename else None
    deadline = monotonic() + seconds
    try:
        while (status := process.poll()) is None:
            if not may_go_on():
                return None
            if monotonic() > deadline:
                return f"was killed after {show_duration(seconds)} (hook_timeout)"
            gevent.sleep(0.05)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    if status < 0:
        return f"was killed by signal {-status}"
    return f"failed with exit code {status}" if status else "succeeded"
