"""The daemon's log: one line on stderr for each event, with a priority prefix when stderr is systemd's journal."""

import logging
import os
import time
from contextlib import suppress

from scraperd.model.text import format_time, printable

logger = logging.getLogger("scraperd")
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _Handler(logging.Handler):
    """Writes each record at once. It ignores write errors, so that logging to a full disk cannot stop the daemon."""

    def __init__(self) -> None:
        super().__init__()
        self._to_journal = _stderr_is_journal()

    def emit(self, record: logging.LogRecord) -> None:
        if self._to_journal:
            start = f"<{_PRIORITIES[record.levelno]}>"
        else:
            start = f"{format_time(int(time.time()))} {record.levelname.lower()}: "
        lines = [record.getMessage()]
        if record.exc_info:
            lines += logging.Formatter().formatException(record.exc_info).splitlines()
        with suppress(OSError):
            os.write(2, "".join(f"{start}{printable(line)}\n" for line in lines).encode())


def _stderr_is_journal() -> bool:
    with suppress(OSError):
        status = os.fstat(2)
        return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
    return False


def set_up(*, quiet: bool, verbose: bool) -> None:
    logger.addHandler(_Handler())
    logger.propagate = False
    logger.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)
