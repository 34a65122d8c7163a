"""Serves the control socket. Whatever a client does, only its connection suffers."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from operator import or_

import gevent
from gevent.pool import Pool
from gevent.socket import socket

from scraperd.model.errors import Refused, ScraperdError, Unavailable
from scraperd.model.limits import MAX_CLIENTS
from scraperd.supervisor.control.caller import Caller, Handlers
from scraperd.system.log import logger


class ControlServer:
    def __init__(self, listener: socket, handlers: Handlers, before_each: Callable[[], None]) -> None:
        self._listener, self._handlers, self._before_each = listener, handlers, before_each
        self._requests = reduce(or_, handlers)
        self._clients = Pool(MAX_CLIENTS)

    def accept_forever(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of descriptors; the client waits in the backlog
                gevent.sleep(0.1)
                continue
            if self._clients.full():
                with connection:
                    _send_error(
                        Caller(connection), Unavailable(f"the daemon has {MAX_CLIENTS} clients, which is its limit")
                    )
            else:
                self._clients.spawn(self._answer, connection)

    def drop_clients(self) -> None:
        self._clients.kill(timeout=1)

    def _answer(self, connection: socket) -> None:
        with connection:
            caller = Caller(connection)
            try:
                request = caller.request(self._requests)
                self._before_each()
                caller.send("reply", self._handlers[type(request)](caller, request))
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
