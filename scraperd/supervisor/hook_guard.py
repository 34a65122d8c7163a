"""A script that leads a hook's process group, and kills the group when the supervisor is gone or its lease is over.

A supervisor that is dead or frozen cannot do that itself, and the hook would go on beside its next run. Each line on
stdin is the lease's new end, on CLOCK_BOOTTIME. Only the standard library is imported, so that it starts at once.
"""

import os
import select
import signal
import time


def main() -> None:
    until = float("inf")
    while (left := until - time.clock_gettime(time.CLOCK_BOOTTIME)) > 0:
        if select.select([0], [], [], min(left, 0.5))[0]:
            if not (lines := os.read(0, 65536).split()):
                break
            until = float(lines[-1])
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
