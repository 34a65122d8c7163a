"""This node's place among those that share the store: its lease, and its share of the shards."""

import math
from collections.abc import Callable

import gevent
from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.model.urls import SHARDS
from scraperd.store import nodes
from scraperd.store.base import Store
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.flow.planner import Planner
from scraperd.supervisor.flow.recorder import Recorder
from scraperd.supervisor.halts import RETRY_SECONDS, Halts
from scraperd.system.clock import uptime
from scraperd.system.log import logger

RENEW_SECONDS = 1.0
LEASE_MARGIN = 2.0  # engines stop this long before the database would let another node in
HANDOVER_GRACE = 1.5  # for requests in flight on shards that go to another node
STOP_GRACE = 4.0  # likewise, when the engines are to end


class Membership:
    def __init__(
        self, file: ConfigFile, store: Store, halts: Halts, fleet: Fleet, planner: Planner, recorder: Recorder
    ) -> None:
        self._file, self._store, self._halts = file, store, halts
        self._fleet, self._planner, self._recorder = fleet, planner, recorder
        self.lease_end = -math.inf  # on the clock of `uptime`
        self._seen = 0
        self._due, self._unseen = Event(), Event()

    def review(self) -> None:
        """To be called when the nodes or the config have changed."""
        self._due.set()

    def acknowledge_soon(self) -> None:
        self._unseen.set()

    def keep_forever(self) -> None:
        while True:
            self._due.wait(RETRY_SECONDS if self._halts.reason else RENEW_SECONDS if self._store.shared else None)
            self._due.clear()
            self.keep()

    def keep(self) -> None:
        try:
            if len(self._fleet.seats) != self._file.engines:
                self.stop_fetching()
                self._fleet.open_seats(self._file.engines)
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
        if not self._store.shared:
            self._extend(math.inf)
            self._gain(set(range(SHARDS)))
            return
        asked_at = uptime()
        engines = 0 if self._halts.low_disk else self._file.engines  # others can serve its hosts meanwhile
        standing = self._store.lease(nodes.renew, engines, self._seen)
        if standing is None:
            self._start_over()
            return
        if standing.revision != self._seen:
            self.acknowledge_soon()
        if uptime() >= self.lease_end:
            self._planner.settle()  # others have not waited for this node, so its plan may be out of date
        self._extend(asked_at + nodes.LEASE_SECONDS - LEASE_MARGIN)
        self._gain(standing.shards)
        if (surplus := len(standing.shards) - standing.share) > 0:
            shards = self._fleet.give_up(surplus, HANDOVER_GRACE)
            if self._recorder.flush(seconds=3):
                self._store.lease(nodes.release, shards)

    def _extend(self, until: float) -> None:
        self.lease_end = until
        self._fleet.extend_lease(until)

    def _gain(self, shards: set[int]) -> None:
        if new := shards - self._fleet.shards:
            self._planner.refresh()
            self._fleet.gain(new, self._planner.takeover())

    def _start_over(self) -> None:
        logger.warning("this node's lease ran out and its hosts went to others; joining again")
        self._extend(-math.inf)
        self._fleet.close_seats()
        self._recorder.discard()
        self._store.node = None
        self.review()

    def stop_fetching(self) -> None:
        """Lets requests finish, commits their outcomes, and ends the engines."""
        self._fleet.give_up(len(self._fleet.shards), STOP_GRACE)
        self._recorder.flush(seconds=3)
        self._fleet.close_seats()

    def leave(self) -> None:
        """Hands the shards over at once."""
        self._extend(-math.inf)
        if self._store.shared and self._store.node is not None:
            try:
                with gevent.Timeout(3, Unavailable("the database does not answer")):
                    self._store.lease(nodes.leave)
            except Unavailable as error:
                logger.warning("others take over only when the lease runs out: %s", error)

    def acknowledge_forever(self) -> None:
        """Lets other nodes see which of the queue's changes this one's engines act on."""
        while self._unseen.wait():
            self._unseen.clear()
            try:
                self._seen = self._planner.settle()
            except Unavailable:
                continue  # the next renewal notices
            self.review()

    def settle_everywhere(self, is_wanted: Callable[[], None]) -> None:
        """Returns once every live node acts on the queue as it is now. `is_wanted` raises if nobody waits any more."""
        revision = self._planner.settle()
        while self._store.shared and any(
            node.seen < revision and node.id != self._store.node for node in self._store.read(nodes.live_nodes)
        ):
            is_wanted()
            gevent.sleep(0.01)
