"""An engine's entry point. The supervisor runs `python -m scraperd.engine SUPERVISOR_PID SOCKET_FD MARKER_FD`."""

import gc
import signal
import sys

from gevent import config, monkey

from scraperd.system.process import die_with, keep_spare_memory


def main() -> None:
    """Patches the standard library for gevent before the engine's modules are imported, and serves the supervisor."""
    supervisor, socket_fd, marker_fd = map(int, sys.argv[1:])
    die_with(supervisor)
    for meant_for_the_supervisor in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(meant_for_the_supervisor, signal.SIG_IGN)
    config.track_greenlet_tree = False  # costs time and memory for each fetcher
    monkey.patch_all()

    from gevent.socket import socket

    from scraperd.engine.core import Engine
    from scraperd.protocol.parse_marker import ParseMarker

    engine = Engine(socket(fileno=socket_fd), ParseMarker(marker_fd))
    # Modules never die, and a fetch leaves few cycles, so the collector need not look often.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    keep_spare_memory()
    engine.serve()


if __name__ == "__main__":
    main()
