"""A script that kills a hook's process group when the supervisor is gone or its lease has ended.

A dead or frozen supervisor cannot do that itself, and the hook would still be running when it is started again. Each
line on stdin has the process group, and the end of the lease on CLOCK_BOOTTIME. The script imports only the standard
library, so that it starts quickly.
"""

import os
import select
import signal
import time
from contextlib import suppress


def main() -> None:
    group, until = 0, float("inf")
    while (left := until - time.clock_gettime(time.CLOCK_BOOTTIME)) > 0:
        if select.select([0], [], [], min(left, 0.5))[0]:
            if not (words := os.read(0, 2**20).split()):
                break
            group, until = int(words[-2]), float(words[-1])
    if group:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
