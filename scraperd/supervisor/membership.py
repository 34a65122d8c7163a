"""Keeps this node in the cluster of daemons that share a store: renews its lease, and takes and releases shards."""

import math
from collections.abc import Callable

import gevent
from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.model.urls import SHARDS
from scraperd.store import nodes
from scraperd.store.base import Store
from scraperd.supervisor.config import ConfigFile
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.halts import RETRY_SECONDS, Halts
from scraperd.supervisor.planner import Planner
from scraperd.supervisor.recorder import Recorder
from scraperd.system.log import logger
from scraperd.system.process import uptime

RENEW_SECONDS = 1.0
LEASE_MARGIN = 2.0  # engines stop this long before the database would let another node in
HANDOVER_GRACE = 1.5  # for requests in flight on shards that go to another node
STOP_GRACE = 4.0  # for requests in flight when the engines are stopped


class Membership:
    """Decides which shards of hosts this node's engines may fetch from, and until when.

    On PostgreSQL, the node renews a lease every second, and holds a share of the shards in proportion to its engines.
    On SQLite it is the only node, so it holds every shard and its lease never ends.
    """

    def __init__(
        self, file: ConfigFile, store: Store, halts: Halts, fleet: Fleet, planner: Planner, recorder: Recorder
    ) -> None:
        self._file, self._store, self._halts = file, store, halts
        self._fleet, self._planner, self._recorder = fleet, planner, recorder
        self.lease_end = -math.inf  # on the clock of `uptime`
        self._applied_revision = 0
        self._due, self._needs_acknowledging = Event(), Event()

    def renew_soon(self) -> None:
        """Makes `maintain` run without waiting for its timer. It is called when the nodes or the config change."""
        self._due.set()

    def acknowledge_soon(self) -> None:
        self._needs_acknowledging.set()

    def maintain_forever(self) -> None:
        while True:
            self._due.wait(RETRY_SECONDS if self._halts.reason else RENEW_SECONDS if self._store.shared else None)
            self._due.clear()
            self.maintain()

    def maintain(self) -> None:
        """Starts the configured number of engines, joins the cluster if need be, and renews the lease.

        A failure halts work.
        """
        try:
            if len(self._fleet.engine_slots) != self._file.engines:
                self.stop_fetching()
                self._fleet.start_engines(self._file.engines)
            if self._store.node is None:
                config = self._file.config
                self._store.node = self._store.write(nodes.join, self._file.engines, config.max_active_tasks)
            self._renew()
        except Unavailable as error:
            self._halts.set("lease", str(error))
        except OSError as error:  # out of descriptors or memory
            self._halts.set("lease", f"the engines cannot be set up ({error.strerror})")
        else:
            self._halts.set("lease", None)

    def _renew(self) -> None:
        """Renews the lease, gives the engines the node's new shards, and releases those beyond its share."""
        if not self._store.shared:
            self._extend_lease(math.inf)
            self._add_new_shards(set(range(SHARDS)))
            return
        asked_at = uptime()
        engines = 0 if self._halts.low_disk else self._file.engines  # others can serve its hosts meanwhile
        standing = self._store.lease(nodes.renew, engines, self._applied_revision)
        if standing is None:
            self._rejoin()
            return
        if standing.revision != self._applied_revision:
            self.acknowledge_soon()
        if uptime() >= self.lease_end:
            self._planner.wait_until_applied()  # other nodes did not wait for this one, so its plan may be stale
        self._extend_lease(asked_at + nodes.LEASE_SECONDS - LEASE_MARGIN)
        self._add_new_shards(standing.shards)
        if (surplus := len(standing.shards) - standing.share) > 0:
            shards = self._fleet.release_shards(surplus, HANDOVER_GRACE)
            if self._recorder.flush(seconds=3):
                self._store.lease(nodes.release, shards)

    def _extend_lease(self, until: float) -> None:
        self.lease_end = until
        self._fleet.extend_lease(until)

    def _add_new_shards(self, shards: set[int]) -> None:
        if new := shards - self._fleet.shards:
            self._planner.refresh()
            self._fleet.add_shards(new, self._planner.takeover())

    def _rejoin(self) -> None:
        """Prepares to join as a new member after a lost lease: kills the engines, and drops uncommitted outcomes."""
        logger.warning("this node's lease ran out and its hosts went to others; joining again")
        self._extend_lease(-math.inf)
        self._fleet.kill_engines()
        self._recorder.discard()
        self._store.node = None
        self.renew_soon()

    def stop_fetching(self) -> None:
        """Gives the requests in flight a few seconds to finish, commits their outcomes, and ends the engines."""
        self._fleet.release_shards(len(self._fleet.shards), STOP_GRACE)
        self._recorder.flush(seconds=3)
        self._fleet.kill_engines()

    def leave(self) -> None:
        """Leaves the cluster at shutdown, so that other nodes can take the shards before the lease runs out."""
        self._extend_lease(-math.inf)
        if self._store.shared and self._store.node is not None:
            try:
                with gevent.Timeout(3, Unavailable("the database does not answer")):
                    self._store.lease(nodes.leave)
            except Unavailable as error:
                logger.warning("others take over only when the lease runs out: %s", error)

    def acknowledge_forever(self) -> None:
        """Publishes each new revision of the queue once this node's engines have applied it.

        Other nodes wait for that in `wait_for_all_nodes`.
        """
        while self._needs_acknowledging.wait():
            self._needs_acknowledging.clear()
            try:
                self._applied_revision = self._planner.wait_until_applied()
            except Unavailable:
                continue  # the next renewal notices
            self.renew_soon()

    def wait_for_all_nodes(self, check_connected: Callable[[], None]) -> None:
        """Waits until the engines of every live node have applied the queue's present state.

        `pause`, `stop` and `delete` call this, so that no request starts after they have replied. `check_connected`
        raises if the client has gone, which ends the wait.
        """
        revision = self._planner.wait_until_applied()
        while self._store.shared and any(
            node.seen < revision and node.id != self._store.node for node in self._store.read(nodes.live_nodes)
        ):
            check_connected()
            gevent.sleep(0.01)
