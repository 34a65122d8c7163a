"""An engine's entry point. The supervisor runs `python -m scraperd.engine SUPERVISOR_PID SOCKET_FD MARKER_FD`."""

import gc
import signal
import sys

from scraperd.system.process import die_with, keep_spare_memory, loading_code


def main() -> None:
    """Makes this process die with the supervisor, and then imports the engine and serves the supervisor."""
    supervisor, socket_fd, marker_fd = map(int, sys.argv[1:])
    die_with(supervisor)
    for meant_for_the_supervisor in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(meant_for_the_supervisor, signal.SIG_IGN)
    with loading_code():
        from gevent import config
        from gevent.socket import socket

        from scraperd.engine.core import Engine
        from scraperd.protocol.parse_marker import ParseMarker

    config.track_greenlet_tree = False  # costs time and memory for each fetcher
    gc.set_threshold(20_000, 20, 20)  # a fetch leaves few cycles, so the collector need not look often
    keep_spare_memory()
    Engine(socket(fileno=socket_fd), ParseMarker(marker_fd)).serve()


if __name__ == "__main__":
    main()
