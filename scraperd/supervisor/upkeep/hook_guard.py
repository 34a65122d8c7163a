"""A script that kills a hook's process group when the supervisor is gone or its lease is over.

A supervisor that is dead or frozen cannot do that itself, and the hook would go on beside its next run. Each line on
stdin has the group, and the lease's end on CLOCK_BOOTTIME. It imports only the standard library, to start at once.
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
