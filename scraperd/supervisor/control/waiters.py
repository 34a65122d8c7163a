"""Tracks the clients that are running a job or waiting for a task, so that `run` can recognize an abandoned task.

A client counts for as long as its connection is open. So a killed one stops counting at once, with no timeout.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gevent

from scraperd.model.errors import Unavailable
from scraperd.store import recovery
from scraperd.store.base import Store
from scraperd.supervisor.control.server import ClientConnection

_CHECK_SECONDS = 1.0


class Waiters:
    """The clients of this node that have reserved a job's name or are waiting for a task.

    In a cluster, reserved names are also recorded in the store, so that other nodes see them.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._holders: dict[str, ClientConnection] = {}
        self._waiting: defaultdict[int, set[ClientConnection]] = defaultdict(set)

    @contextmanager
    def waiting_for(self, task: int, client: ClientConnection) -> Iterator[None]:
        self._waiting[task].add(client)
        try:
            yield
        finally:
            self._waiting[task].discard(client)
            if not self._waiting[task]:
                del self._waiting[task]

    def check_nobody_waits(self, name: str) -> None:
        """Refuses if a command such as `wait` is waiting for the unfinished task of this name."""
        task = self._store.read(recovery.unfinished_run, name)
        if task and any(client.is_connected for client in self._waiting.get(task.id, ())):
            raise self._store.read(recovery.refusal, name)

    def hold(self, name: str, token: str, client: ClientConnection) -> None:
        """Reserves a job's name for the client, confirms that to it, and returns when it disconnects.

        It refuses if another client has the name. `token` identifies the client, so that it gets the name back at once
        after its node has died.
        """
        if (holder := self._holders.get(name)) and holder.is_connected:
            raise self._store.read(recovery.refusal, name)
        self._holders[name] = client
        try:
            node = self._record(name, token)
            with suppress(ConnectionError):
                client.send("chunk", True)
            while not client.wait_for_close(_CHECK_SECONDS):
                if node != self._store.node:  # this node has joined the cluster anew
                    with suppress(Unavailable):
                        node = self._record(name, token)
        finally:
            if self._holders.get(name) is client:
                del self._holders[name]
        while self._store.shared and name not in self._holders:
            with suppress(Unavailable):
                self._store.write(recovery.release_name, name, token)
                return
            gevent.sleep(_CHECK_SECONDS)

    def _record(self, name: str, token: str) -> int | None:
        """Records in the store that a client holds a name, so that other nodes see it. Returns this node's id."""
        node = self._store.node
        if self._store.shared:
            self._store.write(recovery.hold_name, name, token)
        return node
