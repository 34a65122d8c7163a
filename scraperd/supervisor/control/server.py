"""Serves the control socket until the daemon is told to stop. Whatever a client does, only its connection suffers."""

import signal
from contextlib import suppress
from functools import reduce
from operator import or_

import gevent
from gevent.pool import Pool
from gevent.socket import socket

from scraperd import __version__
from scraperd.model.errors import Refused, ScraperdError, Unavailable
from scraperd.model.limits import MAX_CLIENTS
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.metrics import MetricsListener
from scraperd.supervisor.control.ops import HANDLERS
from scraperd.supervisor.daemon import Daemon
from scraperd.system.log import logger
from scraperd.system.systemd import Notifier

STATUS_SECONDS = 2.0
_REQUESTS = reduce(or_, HANDLERS)


def serve(daemon: Daemon, listener: socket) -> int:
    """Returns the exit code."""
    notifier, clients = Notifier(), Pool(MAX_CLIENTS)
    gevent.signal_handler(signal.SIGHUP, _reload, daemon)
    for number in (signal.SIGTERM, signal.SIGINT):
        gevent.signal_handler(number, daemon.stopping.set)
    daemon.on_reload = MetricsListener(daemon).apply
    daemon.on_reload()
    daemon.start()
    acceptor = daemon.spawn(_accept, daemon, listener, clients)
    logger.info("scraperd %s listens on %s, with the store %s", __version__, daemon.socket, daemon.store.description)
    notifier.notify("READY=1", _status_line(daemon))
    daemon.spawn(_reassure, daemon, notifier)

    daemon.stopping.wait()
    logger.info("stopping")
    notifier.notify("STOPPING=1")
    acceptor.kill()
    daemon.stop()
    clients.kill(timeout=1)
    gevent.spawn(daemon.store.close).join(3)
    logger.info("stopped")
    return daemon.exit_code


def _reload(daemon: Daemon) -> None:
    with suppress(Refused):  # it is in the log
        daemon.reload()


def _reassure(daemon: Daemon, notifier: Notifier) -> None:
    seconds = min(STATUS_SECONDS, (notifier.watchdog_seconds or float("inf")) / 3)
    while True:
        gevent.sleep(seconds)
        notifier.notify(*(["WATCHDOG=1"] if notifier.watchdog_seconds else []), _status_line(daemon))


def _status_line(daemon: Daemon) -> str:
    if halted := daemon.dispatcher.halted:
        return f"STATUS=Halted: {halted}"
    tasks = [task for task in daemon.dispatcher.snapshot.tasks if task.stage == "listed"]
    progress = [f"{task.label}: {task.status}, {task.total - task.pending} of {task.total}" for task in tasks[:5]]
    return f"STATUS={'; '.join(progress) or 'Idle'}"


def _accept(daemon: Daemon, listener: socket, clients: Pool) -> None:
    while True:
        try:
            connection, _ = listener.accept()
        except OSError:  # out of descriptors; the client waits in the backlog
            gevent.sleep(0.1)
            continue
        if clients.full():
            with connection:
                _send_error(
                    Caller(connection), Unavailable(f"the daemon has {MAX_CLIENTS} clients, which is its limit")
                )
        else:
            clients.spawn(_answer, daemon, connection)


def _answer(daemon: Daemon, connection: socket) -> None:
    with connection:
        caller = Caller(connection)
        try:
            request = caller.request(_REQUESTS)
            caller.send("reply", HANDLERS[type(request)](daemon, caller, request))
        except (EOFError, ConnectionError):
            pass
        except ScraperdError as error:
            _send_error(caller, error)
        except Exception as error:
            logger.error("a fault in scraperd, while answering a client", exc_info=True)
            _send_error(caller, Refused(f"the daemon failed at this ({error!r:.200}); its log has more"))


def _send_error(caller: Caller, error: ScraperdError) -> None:
    with suppress(OSError):
        caller.send("error", {"kind": error.kind, "message": str(error)})
