"""Runs the process that learns selectors from sample pages, since the supervisor itself parses no page."""

import os
import subprocess
import sys
from collections.abc import Callable

import gevent
import msgspec
from gevent.lock import BoundedSemaphore

from scraperd.model.errors import Unavailable
from scraperd.model.limits import MAX_LEARNING_PROCESSES, MAX_LEARNING_SECONDS
from scraperd.protocol.learning import LearningRequest, Suggestion
from scraperd.system.memory_file import create_memory_file

_POLL_SECONDS = 0.02
_processes = BoundedSemaphore(MAX_LEARNING_PROCESSES)


def learn_in_a_process(request: LearningRequest, check_wanted: Callable[[], None]) -> Suggestion:
    """Learns selectors in a child process, and returns that process's answer.

    `check_wanted` is called meanwhile, and may raise in order to end the process.
    """
    command = [sys.executable, "-P", "-m", "scraperd.page.learner", str(os.getpid())]
    try:
        # With pipes in place of these files, a read or a write could block the supervisor.
        with (
            _processes,
            os.fdopen(create_memory_file("samples"), "w+b") as question,
            os.fdopen(create_memory_file("suggestion"), "w+b") as answer,
        ):
            question.write(msgspec.msgpack.encode(request))
            question.seek(0)
            with subprocess.Popen(command, stdin=question, stdout=answer) as process:
                try:
                    while process.poll() is None:
                        gevent.sleep(_POLL_SECONDS)
                        check_wanted()
                finally:
                    process.kill()
            answer.seek(0)
            if not process.returncode:
                return msgspec.json.decode(answer.read(), type=Suggestion)
    except OSError as error:
        raise Unavailable(f"the daemon could not start the process that learns selectors: {error.strerror}") from None
    if process.returncode < 0:
        return Suggestion(failure=f"Learning from these pages took too much memory, or over {MAX_LEARNING_SECONDS} s.")
    return Suggestion(failure="Learning from these pages crashed. The daemon's log has the details.")
